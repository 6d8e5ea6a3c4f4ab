/* The tie thresholds of factor/ties.h, as steps of a recipe. They are worked out only for a matrix
 * in which a gap that the operation divides by is narrow. */
#ifndef BSVD_OPS_THRESHOLDS_H
#define BSVD_OPS_THRESHOLDS_H

#include "ops/fit.h"

INLINE idx null_index(const geometry_state *st) { return (idx)right_length(st->plan->form) - 1; }

INLINE mask has_narrow_gap(const geometry_state *st) {
    const geometry_form form = st->plan->form;
    const idx last = form.kind == KIND_NULL_VECTOR ? null_index(st) : value_count(st) - 1;
    const lane widest = widest_of(st);
    if (form.kind == KIND_PINV || form.kind == KIND_SPECTRAL)
        return any_is_narrow(entry_of(st, TILE_S, 0), value_count(st));
    if (form.kind == KIND_POLAR)
        return last < 0 ? mask_none() : is_narrow(value_at(st, last), widest);
    if (last < 1)
        return mask_none();
    const lane least = value_at(st, last);
    return is_narrow(value_at(st, last - 1) + (is_rotation(form) ? least : -least), widest);
}

/* Whether the rounding of a 16-bit input could be all that there is to a value. */
INLINE mask may_be_input_rounding(const geometry_state *st) {
    const bsvd_dtype type = st->task->input_type;
    if (st->plan->form.kind != KIND_PINV || !is_half(type) || st->task->pinv_rtol >= 0)
        return mask_none();
    const idx last = value_count(st) - 1;
    return last < 0 ? mask_none()
                    : is_narrow(value_at(st, last), lane_set(type_eps(type)) * value_at(st, 0));
}

/* Whether any step reads TILE_LINES. The pseudo-inverse itself takes no thresholds. */
INLINE mask needs_lines(const geometry_state *st) {
    if (st->plan->form.kind == KIND_PINV && !st->plan->form.backward)
        return may_be_input_rounding(st);
    return may_be_input_rounding(st) | has_narrow_gap(st);
}

/* Entry i of that. */
INLINE lane rounding_of_line(const geometry_state *st, idx i) {
    const idx n = value_count(st);
    const tile u = tile_named(st, TILE_U), v = tile_named(st, TILE_V);
    return line_rounding(i < n ? v : u, i < n ? i : i - n, entry_of(st, TILE_S, 0), n);
}

/* Entry j of TILE_TAUS. A given tie_rtol takes the place of these where they are read. */
INLINE lane threshold_of_value(const geometry_state *st, idx j) {
    if (st->plan->form.kind == KIND_FIT)
        return fit_threshold(st, j);
    if (!mask_needs(has_narrow_gap(st)))
        return lane_zero();
    return own_threshold(tile_named(st, TILE_U), tile_named(st, TILE_V), entry_of(st, TILE_S, 0), j,
                         entry_of(st, TILE_LINES, 0), (idx)st->plan->form.m, value_count(st),
                         widest_of(st));
}

/* That of a pair of values, of which the second may be a zero of the padding. */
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

/* The level above which a dropped entry of the cotangent, in another orthonormal basis, is more
 * than rounding error. */
INLINE lane cotangent_alarm(const geometry_state *st) {
    lane largest = st->largest[MAIN_COTANGENT];
    if (st->plan->form.kind == KIND_FIT)
        largest = largest + largest_from_translation(st);
    largest = related(st, largest);
    if (st->plan->form.with_p)
        largest = lane_fma(st->largest[P_COTANGENT], value_at(st, 0), largest);
    const lane entries = lane_set((real)st->true_rows * (real)(value_count(st) + 1));
    const lane ratio = lane_max(lane_set(OUTSIDE_NOISE) * lane_sqrt(entries),
                                alarm_ratio(st->task->cotangent_type));
    return lane_set(REAL_EPS) * ratio * largest;
}

#endif
