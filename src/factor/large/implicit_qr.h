/* The eigenvectors of a tridiagonal matrix by the implicit QR iteration, with Wilkinson's shift.
 * They are orthogonal however close the values. But one member has to find the rotations, each
 * from the last, while the others wait. */
#ifndef BSVD_FACTOR_LARGE_IMPLICIT_QR_H
#define BSVD_FACTOR_LARGE_IMPLICIT_QR_H

#include "factor/chase.h"
#include "factor/large/tridiagonal.h"

/* The rotations of one iteration: number i turns rows i and i + 1. */
typedef struct chase {
    real *cosines, *sines;
    int first, last; /* the rows of its block */
} chase;

/* A CPU applies so many iterations together. Each needs two rows of scratch. */
enum { QUEUED_CHASES = BY_PLATFORM(3 * PANEL / 2, 1) };

INLINE bool is_negligible(tridiagonal t, int i) {
    return mask_needs(splits_block(lane_set(t.e[i]), lane_set(t.d[i]), lane_set(t.d[i + 1])));
}

/* The last i before `end` where is_negligible is `wanted`, or -1. */
INLINE int last_where(team_t team, tridiagonal t, int end, bool wanted) {
    enum { AT_ONCE = BY_PLATFORM(1, 32) };
    for (; end > 0; end -= AT_ONCE) {
        const int i = end - 1 - team.rank % AT_ONCE;
        const bool found = i >= 0 && is_negligible(t, i) == wanted;
        const int last = BY_PLATFORM(found ? i : -1, (int)largest_in_warp(found ? i + 1 : 0) - 1);
        if (last >= 0)
            return last;
    }
    return -1;
}

INLINE void iterate(tridiagonal t, chase turns) {
    const int first = turns.first, last = turns.last;
    chase_state at =
        start_chase(lane_set(t.d[first]), lane_set(t.e[first]), lane_set(t.d[last - 1]),
                    lane_set(t.e[last - 1]), lane_set(t.d[last]));
    ROLLED
    for (int i = first; i < last; i++) {
        const finished_row row = chase_on(&at, lane_set(t.d[i + 1]), lane_set(t.e[i + 1]));
        if (i > first)
            t.e[i - 1] = lane_first(row.before);
        t.d[i] = lane_first(row.diagonal);
        turns.cosines[i] = lane_first(at.cosine);
        turns.sines[i] = lane_first(at.sine);
    }
    t.d[last] = lane_first(at.own);
    t.e[last - 1] = lane_first(at.lead);
    if (first > 0)
        t.e[first - 1] = 0;
}

/* Turns so many lanes from column j on. A GPU reads a few rows before it writes any. */
INLINE void rotate_rows(row_major z, int j, int lanes, chase turns) {
    enum { ROWS = BY_PLATFORM(1, 16), LANES = BY_PLATFORM(RUN, 1) };
    const int first = turns.first, last = turns.last;
    lane upper[LANES], lower[ROWS][LANES];
    UNROLL_FULLY
    for (int c = 0; c < lanes; c++)
        upper[c] = lane_load(row_of(z, first) + j + (idx)c * LANE_WIDTH);
    ROLLED
    for (int i = first; i < last; i += ROWS) {
        UNROLL_FULLY
        for (int e = 0; e < ROWS * lanes; e++) {
            const int below = ROWS > 1 ? lesser(i + e / lanes + 1, last) : i + 1;
            lower[e / lanes][e % lanes] =
                lane_load(row_of(z, below) + j + (idx)(e % lanes) * LANE_WIDTH);
        }
        UNROLL_FULLY
        for (int r = 0; r < ROWS; r++) {
            if (i + r >= last)
                continue;
            const lane cosine = lane_set(turns.cosines[i + r]),
                       sine = lane_held(lane_set(turns.sines[i + r]));
            UNROLL_FULLY
            for (int c = 0; c < lanes; c++) {
                lane_store(row_of(z, i + r) + j + (idx)c * LANE_WIDTH,
                           lane_fma(cosine, upper[c], sine * lower[r][c]));
                upper[c] = lane_fma(-sine, upper[c], cosine * lower[r][c]);
            }
        }
    }
    UNROLL_FULLY
    for (int c = 0; c < lanes; c++)
        lane_store(row_of(z, last) + j + (idx)c * LANE_WIDTH, upper[c]);
}

/* On a CPU they pass over Z in a wave, each a row behind the last, so that a tile of Z takes them
 * all while it is in the first cache. */
INLINE void apply_chases(team_t team, row_major z, int width, const chase *queue, int count) {
#ifdef __CUDACC__
    (void)count;
    FOR_LANES(j, team, 0, width) { rotate_rows(z, j, 1, *queue); }
#else
    enum { HEIGHT = 64, SPAN = RUN * LANE_WIDTH, FEWEST = PADDING / LANE_WIDTH };
    (void)team;
    for (int top = 0; top < width + count; top += HEIGHT)
        for (int j = 0; j < width; j += j + SPAN <= width ? SPAN : PADDING)
            for (int q = 0; q < count; q++) {
                chase part = queue[q];
                part.first = greater(part.first, top - q);
                part.last = lesser(part.last, top + HEIGHT - q);
                if (part.first >= part.last)
                    continue;
                if (j + SPAN <= width)
                    rotate_rows(z, j, RUN, part);
                else
                    rotate_rows(z, j, lesser(FEWEST, RUN), part);
            }
#endif
}

INLINE real unless_faint(real x) { return x < LEAST_COMPONENT && x > -LEAST_COMPONENT ? 0 : x; }

/* The vectors become the columns of Z, in no order. Z has `size` rows, and is the identity past
 * t.n. If the iterations run out, Z is orthogonal all the same. */
STAGE void vectors_by_iteration(team_t team, tridiagonal t, row_major z, int size,
                                row_major scratch) {
    team = afresh(team);
    fill_matrix(team, z, padded(size), padded(size), size);
    team_sync(team);
    /* The rotations would fill zeros with subnormal numbers. This haze is cleared afterwards. */
    FOR_GRID(i, j, team, t.n, padded(t.n), 1, LANE_WIDTH) {
        const lane haze = lane_keep(is_before(j, t.n), lane_set(LEAST_COMPONENT / 64));
        lane_store(row_of(z, i) + j, lane_load(row_of(z, i) + j) + haze);
    }
    chase queue[QUEUED_CHASES];
    int count = 0;
    for (int last = t.n - 1, left = 8 * t.n; left > 0; left--) {
        last = last_where(team, t, last, false) + 1;
        const int first = last_where(team, t, last, true) + 1;
        team_sync(team);
        if (last == 0)
            break;
        const chase turns = {row_of(scratch, 2 * count), row_of(scratch, 2 * count + 1), first,
                             last};
        if (last_first(team).rank == 0)
            iterate(t, turns);
        team_sync(team);
        queue[count] = turns;
        count = (count + 1) % QUEUED_CHASES;
        if (count == 0)
            apply_chases(team, z, padded(t.n), queue, QUEUED_CHASES);
    }
    if (count > 0)
        apply_chases(team, z, padded(t.n), queue, count);
    team_sync(team);
    FOR_SHARE(j, team, t.n) {
        for (int i = 0; i <= j; i++) {
            const real upper = row_of(z, i)[j];
            row_of(z, i)[j] = unless_faint(row_of(z, (int)j)[i]);
            row_of(z, (int)j)[i] = unless_faint(upper);
        }
    }
    team_sync(team);
}

#endif
