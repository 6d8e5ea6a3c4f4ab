/* What the operations on a symmetric A = V diag(w) V' share. They are those of ops/maps.h where U
 * is V, and TILE_S holds w. They divide only by gaps, so zero and opposite values are ordinary.
 *
 * Rounding moves value j by about eps r_j:
 *
 *     r_j = the sum over k of V_kj^2 g_k, or |w_j| if that is more
 *
 * g_k is |A_kk| for a semidefinite matrix, and the length of row k for any other. The threshold is
 * tau_j = 4 sqrt(n) eps r_j. So the small values of a graded matrix are apart, as in
 * factor/ties.h. */
#ifndef BSVD_OPS_SYMMETRIC_H
#define BSVD_OPS_SYMMETRIC_H

#include "ops/maps.h"

/* The columns of TILE_LINES. For each row of A they have eps times what the positive values add to
 * its diagonal entry, what the negative ones take from it, and its length. */
enum { POSITIVE_PART, NEGATIVE_PART, ROW_LENGTH, ROW_MEASURES };

/* Adds w and V as the first inputs, or V alone in a forward, and TILE_X as the first output. */
CONSTEXPR void place_symmetric_map(geometry_plan *plan) {
    const int64_t n = plan->form.n;
    place_tile(plan, TILE_V, n, n);
    overlay_tile(plan, TILE_U, TILE_V, n, n);
    if (plan->form.backward) {
        place_tile(plan, TILE_S, n, 1);
        place_tile(plan, TILE_TAUS, n, 1);
        place_tile(plan, TILE_LINES, n, ROW_MEASURES);
        place_map_gradient(plan);
        add_input(plan, TILE_S);
    } else {
        place_tile(plan, TILE_SPARE, n, n);
        place_result(plan, TILE_X, TILE_SPARE, n, n);
    }
    add_input(plan, TILE_V);
    add_output(plan, TILE_X);
}

INLINE lane largest_eigenvalue(const geometry_state *st) {
    return largest_magnitude(entry_of(st, TILE_S, 0), value_count(st));
}

/* If not, 0 serves for every threshold. Values that do not ascend count as narrow. */
INLINE bool needs_own_thresholds(const geometry_state *st) {
    if (st->task->tie_rtol >= 0)
        return false;
    const lane widest = widest_threshold(largest_eigenvalue(st), value_count(st));
    mask found = mask_none();
    UNROLL_IF_FIXED
    for (idx j = 1; j < value_count(st); j++)
        found = found | is_narrow(value_at(st, j) - value_at(st, j - 1), widest);
    return mask_needs(found);
}

INLINE void measure_row(const geometry_state *st, idx k) {
    const tile v = tile_named(st, TILE_V), rows = tile_named(st, TILE_LINES);
    lane positive = lane_zero(), negative = lane_zero();
    UNROLL_IF_FIXED
    for (idx j = 0; j < v.cols; j++) {
        const lane part = AT(v, k, j) * AT(v, k, j) * (lane_set(REAL_EPS) * value_at(st, j));
        positive = positive + lane_max(part, lane_zero());
        negative = negative + lane_max(-part, lane_zero());
    }
    AT(rows, k, POSITIVE_PART) = positive;
    AT(rows, k, NEGATIVE_PART) = negative;
    AT(rows, k, ROW_LENGTH) = line_rounding(v, k, entry_of(st, TILE_S, 0), v.cols);
}

/* eps r_j. A semidefinite matrix may have values of the wrong sign that are only rounding error, so
 * a sign counts if it makes up half the digits of a diagonal entry. */
INLINE lane eigenvalue_rounding(const geometry_state *st, idx j) {
    const tile v = tile_named(st, TILE_V), rows = tile_named(st, TILE_LINES);
    lane by_diagonal = lane_zero(), by_lengths = lane_zero();
    mask has_positive = mask_none(), has_negative = mask_none();
    UNROLL_IF_FIXED
    for (idx k = 0; k < v.rows; k++) {
        const lane positive = AT(rows, k, POSITIVE_PART), negative = AT(rows, k, NEGATIVE_PART);
        const lane least = lane_set(HALF_THE_DIGITS * REAL_EPS) * (positive + negative);
        has_positive = has_positive | lane_less(least, positive);
        has_negative = has_negative | lane_less(least, negative);
        const lane weight = AT(v, k, j) * AT(v, k, j);
        by_diagonal = lane_fma(weight, positive + negative, by_diagonal);
        by_lengths = lane_fma(weight, AT(rows, k, ROW_LENGTH), by_lengths);
    }
    return lane_max(lane_select(has_positive & has_negative, by_lengths, by_diagonal),
                    lane_set(REAL_EPS) * lane_abs(value_at(st, j)));
}

/* Fills TILE_TAUS, for own_tau. A given tie_rtol is in them. */
INLINE void find_eigenvalue_thresholds(geometry_state *st) {
    const tile taus = tile_named(st, TILE_TAUS);
    if (begin_step(st, taus) && needs_own_thresholds(st))
        FOR_OWN_ENTRIES(k, unused, st, taus) {
            measure_row(st, k);
        }
    if (!begin_step(st, taus))
        return;
    const bool by_own = needs_own_thresholds(st);
    const lane largest = largest_eigenvalue(st), widest = widest_threshold(largest, taus.rows);
    const lane width = lane_set(TIE_WIDTH) * lane_sqrt(lane_set((real)taus.rows));
    FOR_OWN_ENTRIES(j, unused, st, taus) {
        AT(taus, j, 0) = lane_set(st->task->tie_rtol < 0 ? 0 : (real)st->task->tie_rtol) * largest;
        if (by_own)
            AT(taus, j, 0) = lane_min(width * eigenvalue_rounding(st, j), widest);
    }
}

#endif
