/* G y for a symmetric G, which reads only half of it: a strip of STRIP rows from the diagonal on.
 *
 * The sum down each column of a strip is two chains of FMAs, one for each half of its rows. Right
 * of the diagonal's square, the strip also stands for its transpose. Those sums along its rows are
 * dot products as in factor/large/vector.h, one for each SEGMENT of the columns. */
#ifndef BSVD_FACTOR_LARGE_SYMMETRIC_PRODUCT_H
#define BSVD_FACTOR_LARGE_SYMMETRIC_PRODUCT_H

#include "factor/large/space.h"
#include "factor/large/vector.h"

enum { HALF_STRIP = STRIP / 2, SEGMENT = MAX_SHORT_SIDE / PARTS };

typedef struct symmetric_job {
    row_major g;
    const real *y;
    int first, n; /* the sums are wanted from `first` on, and before it y is zero in its strip */
    row_major row_sums; /* a row for each segment */
    real *strip_sums;   /* of strip_sums_size */
} symmetric_job;

/* G and y must have zeros from n up to this. */
INLINE int symmetric_size(int n) { return round_up(n, BY_PLATFORM(HALF_STRIP, STRIP)); }

/* The sums down the strip that starts in row i, by their columns. Only those from i on exist. */
INLINE real *sums_of_strip(const symmetric_job *p, int i) {
    return p->strip_sums + i / STRIP * (round_up(p->n, STRIP) - (i + STRIP) / 2);
}

#ifdef __CUDACC__
/* From a sum for each of the half-warp's rows in each member, to the total of row `rank` in
 * sums[0]. */
template <int GAP>
INLINE void add_across_half_warp(real *sums, int rank) {
    if constexpr (GAP > 0) {
        UNROLL
        for (int r = 0; r < GAP; r++) {
            const real kept = rank & GAP ? sums[r + GAP] : sums[r];
            sums[r] = kept + shuffle_xor(rank & GAP ? sums[r] : sums[r + GAP], GAP);
        }
        add_across_half_warp<GAP / 2>(sums, rank);
    }
}

/* By a warp, whose half-warps take a half of the strip each. */
INLINE void multiply_segment(const symmetric_job *p, int i, int segment) {
    enum { AT_ONCE = BY_PRECISION(2, 1) };
    const int thread = (int)threadIdx.x % 32, rank = thread % ROW_CHAINS;
    const int top = i + thread / ROW_CHAINS * HALF_STRIP;
    const int end = lesser((segment + 1) * SEGMENT, symmetric_size(p->n));
    real *down = sums_of_strip(p, i), along[HALF_STRIP] = {}, weights[HALF_STRIP];
    load_run(weights, p->y + top, HALF_STRIP);
    ROLLED
    for (int j = greater(i, segment * SEGMENT) + rank; j < end; j += AT_ONCE * ROW_CHAINS) {
        real entries[AT_ONCE][HALF_STRIP];
        const real *column = row_of(p->g, top) + j;
        UNROLL
        for (int e = 0; e < AT_ONCE * HALF_STRIP; e++)
            entries[e % AT_ONCE][e / AT_ONCE] =
                __ldcg(column + e / AT_ONCE * p->g.pitch + e % AT_ONCE * ROW_CHAINS);
        UNROLL
        for (int c = 0, at = j; c < AT_ONCE; c++, at += ROW_CHAINS) {
            const real own = at < i + STRIP ? 0 : p->y[at];
            real sum = 0;
            UNROLL
            for (int r = 0; r < HALF_STRIP; r++) {
                sum = lane_fma(weights[r], entries[c][r], sum);
                along[r] = lane_fma(entries[c][r], own, along[r]);
            }
            sum = sum + shuffle_xor(sum, ROW_CHAINS);
            if (top == i)
                down[at] = sum;
        }
    }
    add_across_half_warp<ROW_CHAINS / 2>(along, rank);
    row_of(p->row_sums, segment)[i + thread] = along[0];
}

/* The caller synchronises. Every second product starts with what the last left in the caches. */
INLINE void multiply_symmetric(team_t team, symmetric_job p) {
    enum { STRIPS = SEGMENT / STRIP };
    team = afresh(team);
    const int first = p.first / STRIP, strips = (p.n + STRIP - 1) / STRIP, warps = team.size / 32;
    const int segments = (strips - 1) / STRIPS + 1 - first / STRIPS;
    int task = shuffle(team.rank / 32, 0);
    ROLLED
    for (int turn = 0; turn < segments; turn++) {
        const int segment = first / STRIPS + (p.first % 2 ? turn : segments - 1 - turn);
        const int count = lesser(strips, (segment + 1) * STRIPS) - first;
        ROLLED
        for (; task < count; task += warps)
            multiply_segment(&p, (first + task) * STRIP, segment);
        task -= count;
    }
}
#else
/* So many of a row's chains, for RUN rows, fill the registers of AVX2. */
enum { CHAINS_TOGETHER = CHAIN_LANES < 2 ? 1 : 2 };

/* Takes RUN rows from i on into the chains `down`, which go on from `so_far`. If there are
 * `row_sums`, it finds those too. */
INLINE void multiply_rows(const symmetric_job *p, int i, int start, int end, const real *so_far,
                          real *down, real *row_sums) {
    const row_major rows = rows_from(p->g, i);
    const real *y = p->y;
    lane along[RUN][CHAIN_LANES], weights[RUN];
    spread_run(weights, y + i, RUN);
    UNROLL_FULLY
    for (int first = 0; first < CHAIN_LANES; first += CHAINS_TOGETHER) {
        UNROLL_FULLY
        for (int e = 0; e < RUN * CHAINS_TOGETHER; e++)
            along[e % RUN][first + e / RUN] = lane_zero();
        ROLLED
        for (idx j = start; j < end; j += ROW_CHAINS) {
            UNROLL_FULLY
            for (int c = first; c < first + CHAINS_TOGETHER; c++) {
                const idx at = j + (idx)c * LANE_WIDTH;
                const lane own = lane_held(lane_load(y + at));
                lane sum = lane_load(so_far + at);
                UNROLL_FULLY
                for (int r = 0; r < RUN; r++) {
                    const lane entry = lane_held(lane_load(row_of(rows, r) + at));
                    sum = lane_fma(weights[r], entry, sum);
                    along[r][c] = lane_fma(entry, own, along[r][c]);
                }
                lane_store(down + at, sum);
            }
        }
    }
    UNROLL_FULLY
    for (int r = 0; r < RUN; r++)
        if (row_sums)
            row_sums[i + r] = add_row_chains(along[r]);
}

STAGE void multiply_symmetric(team_t team, symmetric_job p) {
    (void)team;
    static const lane zeros[MAX_SHORT_SIDE / LANE_WIDTH];
    const int first = round_down(p.first, STRIP), size = symmetric_size(p.n);
    lane lower_half[MAX_SHORT_SIDE / LANE_WIDTH];
    for (int done = 0; first + done < size; done += STRIP) {
        const int i = p.first % 2 ? first + done : round_down(size - 1, STRIP) - done;
        const int past = lesser(i + STRIP, size);
        real *sums = sums_of_strip(&p, i), *lower = (real *)lower_half;
        const int top = greater(i, round_down(p.first, RUN));
        if (top >= i + HALF_STRIP)
            FOR_LANES(j, team, i, size) { lane_store(sums + j, lane_zero()); }
        for (int row = top; row < past; row += RUN) {
            real *down = row < i + HALF_STRIP ? sums : lower;
            const real *so_far = row % HALF_STRIP && row > top ? down : (const real *)zeros;
            multiply_rows(&p, row, i, past, so_far, down, NULL);
            for (int j = past, end; j < size; j = end) {
                end = lesser(round_down(j, SEGMENT) + SEGMENT, size);
                multiply_rows(&p, row, j, end, so_far, down, row_of(p.row_sums, j / SEGMENT));
            }
        }
        if (past > i + HALF_STRIP)
            FOR_LANES(j, team, i, size) {
                lane_store(sums + j, lane_load(sums + j) + lane_load(lower + j));
            }
    }
}
#endif

INLINE void add_lanes(lane *sums, const real *from, int count) {
    UNROLL_FULLY
    for (int c = 0; c < count; c++)
        sums[c] = sums[c] + lane_load(from + (idx)c * LANE_WIDTH);
}

/* So many lanes of G y from j on, within one strip. */
INLINE void symmetric_sums(lane *sums, symmetric_job p, int j, int count) {
    UNROLL_FULLY
    for (int c = 0; c < count; c++)
        sums[c] = lane_zero();
    IN_RUNS
    for (int i = round_down(p.first, STRIP); i <= j; i += STRIP)
        add_lanes(sums, sums_of_strip(&p, i) + j, count);
    const int past = round_down(j, STRIP) + STRIP;
    UNROLL_FULLY
    for (int segment = 0; segment < PARTS; segment++)
        if (segment >= past / SEGMENT && greater(segment * SEGMENT, past) < p.n)
            add_lanes(sums, row_of(p.row_sums, segment) + j, count);
}

#endif
