/* The tie thresholds of factor/ties.h, as steps of a geometry operation. They are worked out only
 * for a matrix in which a number that the operation divides by is small. */
#ifndef BSVD_OPS_THRESHOLDS_H
#define BSVD_OPS_THRESHOLDS_H

#include "ops/state.h"

INLINE lane widest_of(const geometry_state *st) {
    return widest_threshold(lane_abs(value_at(st, 0)), value_count(st));
}

INLINE idx null_index(const geometry_state *st) { return (idx)right_length(st->plan->form) - 1; }

INLINE mask has_small_divisor(const geometry_state *st) {
    const divisors which = st->plan->smallest;
    if (which == NO_DIVISORS)
        return mask_none();
    const idx last = which == LAST_GAP ? null_index(st) : value_count(st) - 1;
    const lane widest = widest_of(st);
    if (which == EVERY_GAP)
        return any_is_narrow(entry_of(st, TILE_S, 0), value_count(st));
    if (which == LAST_VALUE)
        return last < 0 ? mask_none() : is_narrow(value_at(st, last), widest);
    if (last < 1)
        return mask_none();
    const lane least = value_at(st, last);
    return is_narrow(value_at(st, last - 1) + (which == LAST_SUM ? least : -least), widest);
}

/* Whether the rounding of a 16-bit input could be all that there is to a value. */
INLINE mask may_be_input_rounding(const geometry_state *st) {
    const bsvd_dtype type = st->task->input_type;
    if (!st->plan->judges_input_rounding || !is_half(type) || st->task->pinv_rtol >= 0)
        return mask_none();
    const idx last = value_count(st) - 1;
    return last < 0 ? mask_none()
                    : is_narrow(value_at(st, last), lane_set(type_eps(type)) * value_at(st, 0));
}

/* The body of the step over TILE_LINES. */
INLINE void fill_line_rounding(const geometry_state *st) {
    const idx n = value_count(st);
    const tile lines = tile_named(st, TILE_LINES);
    const tile u = tile_named(st, TILE_U), v = tile_named(st, TILE_V);
    FOR_OWN_ENTRIES(i, j, st, lines) {
        AT(lines, i, j) =
            line_rounding(i < n ? v : u, i < n ? i : i - n, entry_of(st, TILE_S, 0), n);
    }
}

INLINE void find_line_rounding(geometry_state *st) {
    if (begin_step(st, tile_named(st, TILE_LINES)) &&
        mask_needs(may_be_input_rounding(st) | has_small_divisor(st)))
        fill_line_rounding(st);
}

/* The sum of the squares of what the rounding of some lines adds to value j. */
INLINE lane squared_shares(tile factor, idx j, const lane *of_lines, idx first, idx end) {
    lane sum = lane_zero();
    UNROLL_IF_FIXED
    for (idx i = first; i < end; i++) {
        const lane share = AT(factor, i, j) * of_lines[i];
        sum = lane_fma(share, share, sum);
    }
    return sum;
}

/* The root of that for all lines. A short factor takes no loop, so it can stay in registers. */
INLINE lane typical_rounding(tile factor, idx j, const lane *of_lines) {
    if (factor.rows <= CHUNK)
        return lane_sqrt(squared_shares(factor, j, of_lines, 0, factor.rows));
    sum_tree tree;
    tree_clear(&tree);
    for (idx first = 0; first < factor.rows; first += CHUNK) {
        const idx end = at_most(first + CHUNK, factor.rows);
        tree_add(&tree, squared_shares(factor, j, of_lines, first, end), first / CHUNK);
    }
    return lane_sqrt(tree_total(&tree));
}

INLINE lane threshold_from_lines(const geometry_state *st, idx j) {
    return own_threshold(tile_named(st, TILE_U), tile_named(st, TILE_V), entry_of(st, TILE_S, 0), j,
                         entry_of(st, TILE_LINES, 0), (idx)st->plan->form.m, value_count(st),
                         widest_of(st));
}

/* From TILE_LINES. A given tie_rtol takes the place of these where they are read. */
INLINE void find_taus(geometry_state *st) {
    const tile taus = tile_named(st, TILE_TAUS);
    if (!begin_step(st, taus))
        return;
    const bool needed = mask_needs(has_small_divisor(st));
    FOR_OWN_ENTRIES(i, j, st, taus) {
        AT(taus, i, j) = lane_zero();
        if (needed)
            AT(taus, i, j) = threshold_from_lines(st, i);
    }
}

/* The threshold of a pair of values, of which the second may be a zero of the padding. */
INLINE lane own_tau(const geometry_state *st, idx i, idx j) {
    const idx n = value_count(st);
    return lane_max(i < n ? *entry_of(st, TILE_TAUS, i) : lane_zero(),
                    j < n ? *entry_of(st, TILE_TAUS, j) : lane_zero());
}

/* The same, unless a tie_rtol is given: then that times value `model`. */
INLINE lane tau_of(const geometry_state *st, idx i, idx j, idx model) {
    if (st->task->tie_rtol < 0)
        return own_tau(st, i, j);
    return lane_set((real)st->task->tie_rtol) * lane_abs(value_at(st, model));
}

/* The level above which a dropped entry of a cotangent, in another orthonormal basis, is more than
 * rounding error. `largest` is the cotangent's largest magnitude. */
INLINE lane alarm_level(const geometry_state *st, lane largest) {
    const lane entries = lane_set((real)st->true_rows * (real)(value_count(st) + 1));
    const lane ratio = lane_max(lane_set(OUTSIDE_NOISE) * lane_sqrt(entries),
                                alarm_ratio(st->task->cotangent_type));
    return lane_set(REAL_EPS) * ratio * largest;
}

#endif
