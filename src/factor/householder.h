/* Householder reflectors I - tau y y', made one at a time and applied in blocks.
 *
 * y is the column that is being cleared, as it is, but for its first entry. So it carries no
 * rounding error, and needs no pass to scale it. */
#ifndef BSVD_FACTOR_HOUSEHOLDER_H
#define BSVD_FACTOR_HOUSEHOLDER_H

#include "factor/column_sums.h"
#include "factor/product.h"
#include "factor/ranges.h"
#include "factor/vector.h"

typedef struct householder {
    lane head;     /* y's first entry */
    lane tau;      /* zero if there was nothing to clear */
    lane diagonal; /* what the column's first entry becomes */
} householder;

/* From the column's first entry, and the squared length of the rest. */
INLINE householder householder_for(real first, real rest, mask needed) {
    const lane corner = lane_set(first), below = lane_set(rest);
    const lane length = lane_sqrt(lane_select(needed, lane_fma(corner, corner, below), lane_one()));
    const lane diagonal = lane_select(lane_less(corner, lane_zero()), length, -length);
    const lane head = corner - diagonal;
    const householder h = {head, lane_keep(needed, lane_set(2) / lane_fma(head, head, below)),
                           lane_select(needed, diagonal, corner)};
    return h;
}

/* The steps that do not wait take a lane of columns each, and these rows at a time. y is zero in
 * the rows that are done. */
enum { ROWS_IN_STEP = 8 };

/* y' A for the lane of columns at j, in RUN chains. */
INLINE lane dot_down(sheet a, int j, const real *y, int first, int rows) {
    lane sums[RUN] = {lane_zero(), lane_zero(), lane_zero(), lane_zero()};
    ROLLED
    for (int i = round_down(first, ROWS_IN_STEP); i < rows; i += ROWS_IN_STEP) {
        lane weights[ROWS_IN_STEP];
        spread_run(weights, y + i, ROWS_IN_STEP);
        UNROLL_FULLY
        for (int r = 0; r < ROWS_IN_STEP; r++)
            sums[r % RUN] = lane_fma(weights[r], lane_load(row_of(a, i + r) + j), sums[r % RUN]);
    }
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

INLINE void read_step(lane *entries, sheet a, int i, int j) {
    UNROLL_FULLY
    for (int r = 0; r < ROWS_IN_STEP; r++)
        entries[r] = lane_load(row_of(a, i + r) + j);
}

/* Takes the terms a_l b_l of the `count` reflectors that wait off `sum`, where a_l is a[l a_pitch]
 * and b_l the lane at b + l b_pitch. A GPU loads them all before it uses any. */
INLINE lane less_pending(lane sum, int count, const real *a, int a_pitch, const real *b,
                         int b_pitch) {
#ifdef __CUDACC__
    lane left[PANEL - 1], right[PANEL - 1];
    UNROLL
    for (int l = 0; l < PANEL - 1; l++) {
        left[l] = l < count ? a[l * a_pitch] : 0;
        right[l] = l < count ? b[l * b_pitch] : 0;
    }
    UNROLL
    for (int l = 0; l < PANEL - 1; l++)
        sum = lane_fma(-left[l], right[l], sum);
#else
    for (int l = 0; l < count; l++)
        sum = lane_fma(-lane_set(a[(idx)l * a_pitch]), lane_load(b + (idx)l * b_pitch), sum);
#endif
    return sum;
}

/* Column k of `ys` is y_k, from the first row of its block on. */
typedef struct reflector_list {
    sheet ys;
    real *taus;
    int rows, count;
} reflector_list;

/* Enters the panel that starts with reflector k. Its first `count` rows are y's, and the rest are
 * cleared. */
STAGE void store_panel(team crew, reflector_list q, int k, sheet panel, int count) {
    crew = afresh(crew);
    if (count < PANEL) {
        FOR_SHARE(l, crew, PANEL - count) { q.taus[k + count + l] = 0; }
        fill_sheet(crew, rows_from(panel, count), PANEL - count, padded(q.rows), 0);
        team_sync(crew);
    }
    const int first = round_down(k, BLOCK);
    const sheet into = {q.ys.data + k, q.ys.pitch};
    FOR_GRID(i, l, crew, padded(q.rows) - first, PANEL, RUN, RUN) {
        transpose_square(into, panel, first + i, l);
    }
}

/* Turns Y' Z into the weights of the y's, the last first, given Y' Y. */
INLINE void find_weights(team crew, sheet weights, sheet couplings, const real *taus, int count,
                         int width) {
    FOR_LANES(j, crew, 0, width) {
        lane found[BLOCK];
        UNROLL_FULLY
        for (int l = 0; l < BLOCK; l++)
            found[l] = l < count ? lane_load(row_of(weights, l) + j) : lane_zero();
        UNROLL_FULLY
        for (int l = BLOCK - 1; l >= 0; l--) {
            if (l >= PANEL && count == PANEL)
                continue;
            found[l] = found[l] * lane_set(taus[l]);
            lane with[BLOCK];
            spread_run(with, row_of(couplings, l), round_up(l, RUN));
            UNROLL_FULLY
            for (int earlier = 0; earlier < l; earlier++)
                found[earlier] = lane_fma(-with[earlier], found[l], found[earlier]);
        }
        UNROLL_FULLY
        for (int l = 0; l < BLOCK; l++)
            lane_store(row_of(weights, l) + j, found[l]);
    }
    team_sync(crew);
}

/* Z = H_0 H_1 ... Z. `weights` is scratch of BLOCK rows, and BLOCK (BLOCK + padded(q.rows)) more
 * reals follow it. */
STAGE void apply_reflectors(team crew, sheet z, int width, reflector_list q, sheet weights) {
    crew = afresh(crew);
    const sheet couplings = {row_of(weights, BLOCK), BLOCK}, ys = rows_from(couplings, BLOCK);
    for (int k = round_up(q.count, BLOCK) - BLOCK; k >= 0; k -= BLOCK) {
        const int count = lesser(BLOCK, round_up(q.count - k, PANEL)), rows = padded(q.rows) - k;
        const sheet block = {row_of(q.ys, k) + k, q.ys.pitch}, below = rows_from(z, k);
        move_rows(crew, ys, block, rows, BY_PLATFORM(BLOCK, count), NULL, lane_one(), lane_one());
        UNROLL_FULLY
        for (int part = 0; part < 2; part++) {
            product_job dots =
                part ? product_of(couplings, ys, true, ys, count, BY_PLATFORM(BLOCK, count), rows)
                     : product_of(weights, ys, true, below, count, width, rows);
            dots.chunk = CHAIN_ROWS; /* equal rows would all round the same way */
            dots.patch_rows = BY_PLATFORM(PATCH_ROWS, RUN);
            multiply(part ? last_first(crew) : crew, dots, C_IS_AB);
        }
        team_sync(crew);
        find_weights(crew, weights, couplings, q.taus + k, count, width);
        multiply(crew, product_of(below, ys, false, weights, rows, width, count), C_LESS_AB);
        team_sync(crew);
    }
}

#endif
