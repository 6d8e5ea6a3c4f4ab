/* Sums down the columns of a matrix.
 *
 * The rows are cut into PARTS stretches. Each is a chain of FMAs, whose sum goes to its own row of
 * `partials`. The chains run upwards if the first row is odd. A factorisation so turns round at
 * each step, and starts with what is still in the caches. */
#ifndef BSVD_FACTOR_LARGE_COLUMN_SUMS_H
#define BSVD_FACTOR_LARGE_COLUMN_SUMS_H

#include "factor/large/row_major.h"

/* PRECISE_SQUARES carries each rounding error on to the next term (Kahan). */
typedef enum summand { TIMES_WEIGHTS, SQUARES, PRECISE_SQUARES, SQUARES_TIMES_WEIGHTS } summand;

INLINE void add_summand(lane *sum, lane *lost, summand what, lane entry, real weight) {
    lane factor = entry;
    if (what == TIMES_WEIGHTS)
        factor = lane_set(weight);
    else if (what == SQUARES_TIMES_WEIGHTS)
        factor = entry * lane_set(weight);
    const lane before = *sum, term = lane_fma(entry, entry, *lost);
    if (what == PRECISE_SQUARES) {
        *sum = before + term;
        *lost = term - (*sum - before);
    } else {
        *sum = lane_fma(factor, entry, before);
    }
}

/* Over `count` rows from `first` on, `step` apart. A GPU loads several before it uses any. */
INLINE void sum_stretch(real *into, const real *column, int pitch, summand what,
                        const real *weights, int first, int count, int step, bool resumes,
                        int lanes) {
    enum { ROWS = BY_PLATFORM(1, 8) };
    lane sums[RUN], lost[RUN];
    UNROLL_FULLY
    for (int c = 0; c < lanes; c++)
        sums[c] = lost[c] = lane_zero();
    if (resumes)
        load_run(sums, into, lanes);
    ROLLED
    for (; count > 0; count -= ROWS, first += ROWS * step) {
        lane entries[ROWS][RUN];
        real factors[ROWS];
        UNROLL_FULLY
        for (int r = 0; r < ROWS; r++) {
            const int i = first + lesser(r, count - 1) * step;
            load_run(entries[r], column + (idx)i * pitch, lanes);
            factors[r] = what == TIMES_WEIGHTS || what == SQUARES_TIMES_WEIGHTS ? weights[i] : 0;
        }
        UNROLL_FULLY
        for (int r = 0; r < ROWS; r++) {
            UNROLL_FULLY
            for (int c = 0; c < lanes; c++)
                if (r < count)
                    add_summand(&sums[c], &lost[c], what, entries[r][c], factors[r]);
        }
    }
    store_run(into, sums, lanes);
}

/* Over the rows from `first_row` up to `rows`, for the columns from `first_col` up to `width`. The
 * caller synchronises. */
INLINE void sum_columns(team_t team, row_major partials, row_major a, summand what,
                        const real *weights, int first_row, int rows, int first_col, int width) {
    enum { SPAN = BY_PLATFORM(RUN * LANE_WIDTH, WIDEST_ACCESS) };
    const int length = (rows - first_row + PARTS - 1) / PARTS, step = first_row % 2 ? -1 : 1;
    const int start = round_down(first_col, BY_PLATFORM(LANE_WIDTH, SPAN));
#ifdef __CUDACC__
    /* Eight neighbours read 128 neighbouring bytes. */
    team = afresh(team);
    const int part = team.rank / 8 % PARTS, top = first_row + part * length;
    const int count = lesser(length, rows - top), first = step > 0 ? top : top + count - 1;
    ROLLED
    for (int j = start + (team.rank / 32 * 8 + team.rank % 8) * SPAN; j < width;
         j += team.size / PARTS * SPAN)
        sum_stretch(row_of(partials, part) + j, a.data + j, a.pitch, what, weights, first, count,
                    step, false, SPAN);
#else
    /* A few rows at a time go from end to end, which the caches can follow. */
    (void)team;
    const int most = what == PRECISE_SQUARES ? length : 16;
    for (int turn = 0; turn < PARTS; turn++) {
        const int part = step > 0 ? turn : PARTS - 1 - turn, top = first_row + part * length;
        const int count = lesser(length, rows - top), first = step > 0 ? top : top + count - 1;
        real *into = row_of(partials, part);
        for (int done = 0; done == 0 || done < count; done += greater(most, 1)) {
            const int from = first + done * step, some = lesser(most, count - done);
            int j = start;
            for (; j + SPAN <= width; j += SPAN)
                sum_stretch(into + j, a.data + j, a.pitch, what, weights, from, some, step,
                            done > 0, RUN);
            for (; j < width; j += LANE_WIDTH)
                sum_stretch(into + j, a.data + j, a.pitch, what, weights, from, some, step,
                            done > 0, 1);
        }
    }
#endif
}

INLINE lane column_sum(row_major partials, int j) {
    return (lane_load(row_of(partials, 0) + j) + lane_load(row_of(partials, 1) + j)) +
           (lane_load(row_of(partials, 2) + j) + lane_load(row_of(partials, 3) + j));
}

/* The squared length of each column, from `first` on in both directions. */
INLINE void measure_matrix(team_t team, real *squares, row_major partials, row_major a,
                           summand what, int first, int rows, int width) {
    sum_columns(team, partials, a, what, NULL, first, rows, first, width);
    team_sync(team);
    FOR_LANES(j, team, first, width) { lane_store(squares + j, column_sum(partials, j)); }
    team_sync(team);
}

#endif
