/* The pseudo-inverse, transposed: the map of ops/maps.h where f is 1 / s, or 0 below a cutoff. */
#ifndef BSVD_OPS_PINV_H
#define BSVD_OPS_PINV_H

#include "ops/maps.h"

enum { TILE_INVERSES = OWN_TILES };

CONSTEXPR void plan_pinv(geometry_plan *plan) {
    place_composed_map(plan);
    place_tile(plan, TILE_INVERSES, plan->form.n, 1);
    plan->judges_input_rounding = true;
    add_thresholds(plan, plan->form.backward ? EVERY_GAP : NO_DIVISORS);
    if (plan->form.backward)
        add_cotangent(plan, TILE_X);
}

/* How large the rounding of a 16-bit input can make a value that should be zero. It is about half
 * of this, by the columns or by the rows, of which there are m / n for each column. */
INLINE lane input_rounding(const geometry_state *st, idx j) {
    const mask possible = may_be_input_rounding(st);
    if (!mask_needs(possible))
        return lane_zero();
    const idx n = value_count(st);
    const lane *of_lines = entry_of(st, TILE_LINES, 0);
    const lane of_rows = typical_rounding(tile_named(st, TILE_U), j, of_lines + n) *
                         lane_sqrt(lane_set((real)st->true_rows / (real)n));
    const lane least = lane_min(typical_rounding(tile_named(st, TILE_V), j, of_lines), of_rows);
    return lane_keep(possible, least * lane_set(type_eps(st->task->input_type) / REAL_EPS));
}

/* The default, in eps. A QR leaves up to 2.5 eps of rounding however few the columns are. */
INLINE real cutoff_ratio(const geometry_state *st) {
    return (real)(st->true_rows > WARP_SIDE && value_count(st) < 4 ? 4 : value_count(st));
}

/* f(s). A backward leaves A's unit out of it. */
INLINE void invert_values(geometry_state *st) {
    const tile inverses = tile_named(st, TILE_INVERSES);
    if (!begin_step(st, inverses))
        return;
    const double rtol = st->task->pinv_rtol;
    const real ratio = rtol < 0 ? cutoff_ratio(st) * REAL_EPS : (real)rtol;
    FOR_OWN_ENTRIES(i, j, st, inverses) {
        const lane cutoff = lane_max(lane_set(ratio) * value_at(st, 0), input_rounding(st, i));
        const mask kept = lane_less(cutoff, value_at(st, i));
        const lane inverse = lane_one() / lane_select(kept, value_at(st, i), lane_one());
        AT(inverses, i, j) =
            lane_keep(kept, st->plan->form.backward ? inverse : per_unit(st, inverse));
    }
}

INLINE void pinv_forward(geometry_state *st) {
    invert_values(st);
    compose_map(st, TILE_INVERSES);
}

/* x times an inverted value, with the second unit. A large unit goes with the inverse and a small
 * one comes last, so that nothing overflows unless the result does. */
INLINE lane over_value(const geometry_state *st, lane x, lane inverse) {
    const lane factor = per_unit(st, lane_one());
    return x * (inverse * lane_min(factor, lane_one())) * lane_max(factor, lane_one());
}

/* x over the square of a value that the pseudo-inverse keeps. */
INLINE lane over_square(const geometry_state *st, lane x, idx j) {
    const lane inverse = *entry_of(st, TILE_INVERSES, j);
    return over_value(st, x * inverse, inverse);
}

/* The terms in the gap and the sum are those between a value that is kept and one that is cut. */
INLINE entry_pair pinv_pair(geometry_state *st, idx i, idx j, entry_pair b, lane alarm) {
    const lane s_i = value_at(st, i), s_j = value_at(st, j);
    const lane f_i = *entry_of(st, TILE_INVERSES, i), f_j = *entry_of(st, TILE_INVERSES, j);
    const mask i_is_cut = lane_equal(f_i, lane_zero()), j_is_cut = lane_equal(f_j, lane_zero());
    const mask straddles = (i_is_cut | j_is_cut) & mask_not(i_is_cut & j_is_cut);
    const lane tau = tau_of(st, i, j, i);
    const lane half_gap = midpoint(s_i, -s_j);
    mask lost = mask_none();
    const entry_pair across =
        pair_of(pair_term(midpoint(b.upper, b.lower), lane_select(i_is_cut, -half_gap, half_gap),
                          tau, alarm, &lost),
                pair_term(midpoint(b.upper, -b.lower), midpoint(s_i, s_j), tau, alarm, &lost));
    st->found.dropped = st->found.dropped | (lost & straddles);
    const lane f = lane_select(i_is_cut, f_j, f_i);
    const entry_pair c = {
        over_value(st, lane_select(straddles, across.upper, -(b.lower * f_j)), f),
        over_value(st, lane_select(straddles, across.lower, -(b.upper * f_j)), f)};
    return c;
}

INLINE void pinv_backward(geometry_state *st) {
    invert_values(st);
    scale_cotangent(st, tile_named(st, TILE_X));
    const tile outer = cotangent_times_v(st), c = project_on_u(st);
    if (begin_outside_step(st))
        FOR_OWN_ENTRIES(i, j, st, outer) {
            AT(outer, i, j) = over_square(st, AT(outer, i, j), j);
        }
    if (begin_step(st, c)) {
        const lane alarm = alarm_level(st, per_unit(st, st->largest[DIVIDED]));
        FOR_OWN_DIAGONAL(j, st, c.cols) {
            AT(c, j, j) = -over_square(st, AT(c, j, j), j);
        }
        FOR_OWN_PAIRS(i, j, st, c.cols) {
            set_pair(c, i, j, pinv_pair(st, i, j, pair_at(c, i, j), alarm));
        }
    }
    assemble_gradient(st);
}

#endif
