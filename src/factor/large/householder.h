/* Householder reflectors I - tau y y', made one at a time and applied in blocks.
 *
 * y is the column that is being cleared, as it is, but for its first entry. So it carries no
 * rounding error, and needs no pass to scale it. */
#ifndef BSVD_FACTOR_LARGE_HOUSEHOLDER_H
#define BSVD_FACTOR_LARGE_HOUSEHOLDER_H

#include "factor/large/column_sums.h"
#include "factor/large/product.h"
#include "factor/large/space.h"
#include "factor/large/vector.h"
#include "factor/ranges.h"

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
INLINE lane dot_down(row_major a, int j, const real *y, int first, int rows) {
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

INLINE void read_step(lane *entries, row_major a, int i, int j) {
    UNROLL_FULLY
    for (int r = 0; r < ROWS_IN_STEP; r++)
        entries[r] = lane_load(row_of(a, i + r) + j);
}

/* Column k of `ys` is y_k, from the first row of its block on. Up to a whole panel, the columns and
 * taus after the last are zero. */
typedef struct reflector_list {
    row_major ys;
    real *taus;
    int rows, count;
    int block; /* from block_for */
} reflector_list;

/* Enters the panel that starts with reflector k. Its first `count` rows are y's, from a multiple of
 * ROW_CHAINS on, and the rest are cleared. */
STAGE void store_panel(team_t team, reflector_list q, int k, row_major panel, int count) {
    team = afresh(team);
    if (count < PANEL) {
        FOR_SHARE(l, team, PANEL - count) { q.taus[k + count + l] = 0; }
        fill_matrix(team, rows_from(panel, count), PANEL - count, padded(q.rows), 0);
        team_sync(team);
    }
    const int first = round_down(k, ROW_CHAINS), corner = round_down(k, q.block);
    const row_major into = part_of(q.ys, 0, k);
    FOR_GRID(i, l, team, first - corner, PANEL, 1, 1) { row_of(into, corner + i)[l] = 0; }
    FOR_GRID(i, l, team, padded(q.rows) - first, PANEL, RUN, RUN) {
        transpose_square(into, panel, first + i, l);
    }
}

/* For the products of y's, in which equal rows would all round the same way. They have few rows. */
INLINE product_job with_short_chains(product_job p) {
    p.chunk = CHAIN_ROWS;
    p.patch_rows = BY_PLATFORM(PATCH_ROWS, RUN);
    return p;
}

/* With AVX2, a BLOCK of weights would leave no register free. */
enum { WEIGHTS_AT_ONCE = BY_PLATFORM(PANEL, BLOCK) };

/* Turns Y' Z into the weights of so many y's from `first` on, the last first, given Y' Y and the
 * weights of the later ones. */
INLINE void find_some_weights(row_major weights, row_major couplings, const real *taus, int first,
                              int count, int j) {
    lane found[WEIGHTS_AT_ONCE], with[WEIGHTS_AT_ONCE];
    UNROLL_FULLY
    for (int l = 0; l < WEIGHTS_AT_ONCE; l++)
        found[l] = l < PANEL || first + l < count ? lane_load(row_of(weights, first + l) + j)
                                                  : lane_zero();
    IN_RUNS
    for (int later = count - 1; later >= first + WEIGHTS_AT_ONCE; later--) {
        const lane weight = -lane_load(row_of(weights, later) + j);
        spread_run(with, row_of(couplings, later) + first, WEIGHTS_AT_ONCE);
        UNROLL_FULLY
        for (int l = 0; l < WEIGHTS_AT_ONCE; l++)
            found[l] = lane_fma(with[l], weight, found[l]);
    }
    UNROLL_FULLY
    for (int l = WEIGHTS_AT_ONCE - 1; l >= 0; l--) {
        if (l >= PANEL && count == first + PANEL)
            continue;
        found[l] = found[l] * lane_set(taus[first + l]);
        spread_run(with, row_of(couplings, first + l) + first, round_up(l, RUN));
        UNROLL_FULLY
        for (int earlier = 0; earlier < l; earlier++)
            found[earlier] = lane_fma(with[earlier], -found[l], found[earlier]);
    }
    UNROLL_FULLY
    for (int l = 0; l < WEIGHTS_AT_ONCE; l++)
        lane_store(row_of(weights, first + l) + j, found[l]);
}

/* The same for the `count` y's of a block, whose couplings follow its weights. */
INLINE void find_weights(team_t team, row_major weights, const real *taus, int count, int block,
                         int width) {
    const row_major couplings = {row_of(weights, block), block};
    ROLLED
    for (int first = block > WEIGHTS_AT_ONCE ? round_down(count - 1, WEIGHTS_AT_ONCE) : 0;
         first >= 0; first -= WEIGHTS_AT_ONCE)
        FOR_LANES(j, team, 0, padded(width)) {
            find_some_weights(weights, couplings, taus, first, count, j);
        }
}

/* Inlined, this would have too few of a GPU's registers. */
OUTLINE void find_wide_weights(team_t team, row_major weights, const real *taus, int count,
                               int width) {
    find_weights(team, weights, taus, count, WIDE_BLOCK, width);
}

/* For a product whose A is a block of y's. Only a CPU gains from their triangle of zeros. */
INLINE product_job of_reflectors(product_job p, stage_place stage) {
    p.a_is_lower = BY_PLATFORM(true, false);
    return staged(p, stage);
}

/* How many of the first `most` columns are zero in these rows, in a multiple of PADDING. Only a CPU
 * looks. */
INLINE int zero_columns(row_major z, int rows, int most) {
    most *= BY_PLATFORM(1, 0);
    for (int j = 0; j < most; j += LANE_WIDTH) {
        lane_bits any = bits_of(lane_zero());
        for (int i = 0; i < rows; i++)
            any = any | bits_of(lane_load(row_of(z, i) + j));
        if (mask_needs(mask_not(lane_equal(lane_of(any), lane_zero()))))
            return round_down(j, PADDING);
    }
    return most;
}

/* Z = H_0 H_1 ... Z. A narrow block is first copied to the vectors. The vectors of the largest
 * values often end in zeros, which the last reflectors leave as they are. */
STAGE void apply_reflectors(team_t team, const svd_space *s, row_major z, int width,
                            reflector_list q) {
    team = afresh(team);
    const bool is_wide = s->how == STREAMED;
    const int block = block_for(s->how);
    const row_major weights = {is_wide ? s->wide_weights : vector_in(s, PARTIALS),
                               s->vectors.pitch};
    const row_major couplings = {row_of(weights, block), block};
    int skipped = round_down(width - 1, PADDING), seen = q.rows;
    for (int k = round_up(q.count, block) - block; k >= 0; seen = k, k -= block) {
        skipped = zero_columns(rows_from(z, k), seen - k, skipped);
        const int count = lesser(block, round_up(q.count - k, PANEL)), rows = q.rows - k,
                  cols = width - skipped;
        const row_major ys = is_wide ? part_of(q.ys, k, k) : rows_from(couplings, block);
        const row_major below = part_of(z, k, skipped);
        if (!is_wide)
            move_rows(team, ys, part_of(q.ys, k, k), padded(rows), padded(count), NULL, lane_one(),
                      lane_one());
        UNROLL_FULLY
        for (int part = 0; part < 2; part++) {
            product_job dots = part ? product_of(couplings, ys, true, ys, count, count, rows)
                                    : product_of(weights, ys, true, below, count, cols, rows);
            dots.lower_only = part;
            multiply(part ? last_first(team) : team,
                     of_reflectors(with_short_chains(dots), s->stage), C_IS_AB);
        }
        team_sync(team);
        if (is_wide)
            find_wide_weights(team, weights, q.taus + k, count, cols);
        else
            find_weights(team, weights, q.taus + k, count, BLOCK, cols);
        team_sync(team);
        const product_job update = product_of(below, ys, false, weights, rows, cols, count);
        multiply(team, of_reflectors(update, s->stage), C_LESS_AB);
        team_sync(team);
    }
}

#endif
