/* Chooses the shift of ops/headroom.h for each backward, before its first step. */
#ifndef BSVD_OPS_COTANGENT_SHIFT_H
#define BSVD_OPS_COTANGENT_SHIFT_H

#include "ops/spectral.h"

/* The exponents of the numbers that a backward forms. */
typedef struct exponent_span {
    lane least;   /* that the gradient's digits depend on */
    lane largest; /* among those that can be far above the gradient */
    lane bound;   /* on all others */
} exponent_span;

/* A cotangent of zeros has no digits to lose. */
INLINE lane unless_zero(lane exponent) {
    return lane_keep(lane_less(lane_set((real)0.5 * ZERO_EXPONENT), exponent), exponent);
}

/* The bound can be far too high, so it alone takes no more than the headroom, and makes nothing
 * subnormal. */
INLINE lane shift_within(exponent_span of, int64_t rows) {
    const lane bound = lane_max(of.largest, of.bound);
    const lane up = lane_set(LOW_EXPONENT) - of.least;
    const mask is_high = lacks_headroom(bound, rows);
    if (!mask_needs(is_high | lane_less(lane_zero(), up)))
        return lane_one();
    const lane top = lane_set(TOP_EXPONENT) - headroom_for(rows);
    const lane room = lane_max(of.least + lane_set(TOP_EXPONENT - 2), lane_zero());
    const lane down = -lane_min(headroom_for(rows), room);
    return shift_for(lane_select(is_high, lane_min(top - of.largest, down),
                                 lane_min(lane_max(up, lane_zero()), top - bound)));
}

INLINE lane least_in_slot(const geometry_state *st) {
    return least_value(entry_of(st, TILE_S, 0), value_count(st));
}

/* For the operations that divide a cotangent by A's unit, and then by the values in that unit. */
INLINE exponent_span span_in_units(const geometry_state *st) {
    const lane given = cotangent_exponent(st->largest[DIVIDED]);
    const lane in_unit = given - exponent_of(matrix_unit(st));
    const exponent_span span = {
        unless_zero(lane_min(given, in_unit)),
        lane_max(lane_max(given, in_unit), exponent_of(st->largest[DIRECT])),
        in_unit + division_gain(least_in_slot(st) * values_factor(st))};
    return span;
}

/* The pseudo-inverse does both twice, with the values that it keeps. */
INLINE exponent_span pinv_span(const geometry_state *st) {
    const lane unit = exponent_of(matrix_unit(st));
    const lane given = cotangent_exponent(st->largest[DIVIDED]), in_unit = given - unit;
    const real cutoff = st->task->pinv_rtol < 0 ? REAL_EPS : (real)st->task->pinv_rtol;
    const lane least =
        lane_max(least_in_slot(st), lane_set(cutoff) * value_at(st, 0)) * values_factor(st);
    const exponent_span span = {unless_zero(lane_min(given, in_unit)), in_unit,
                                in_unit + division_gain(least) +
                                    lane_max(-exponent_of(least) - unit, lane_zero())};
    return span;
}

INLINE exponent_span spectral_span(const geometry_state *st) {
    const lane given = cotangent_exponent(st->largest[DIVIDED]);
    const lane of_f = largest_magnitude(entry_of(st, TILE_VALUES, 0), value_count(st));
    const exponent_span span = {unless_zero(given),
                                given + lane_max(exponent_of(st->largest[DIRECT]), lane_zero()),
                                given + exponent_of(of_f) + division_gain(least_in_slot(st))};
    return span;
}

INLINE lane decomposition_shift(const geometry_state *st) {
    const lane of_vectors = st->largest[DIVIDED], of_values = st->largest[DIRECT];
    const lane least = least_in_slot(st);
    if (!mask_needs(is_huge(of_vectors) | is_huge(of_values) | is_minute(least)))
        return lane_one();
    return lane_select(vectors_need_shift(of_vectors, least, st->true_rows) |
                           values_need_shift(of_values, st->true_rows),
                       headroom_shift(st->true_rows), lane_one());
}

CONSTEXPR bool is_spectral(geometry_form form) {
    return form.kind == KIND_SPECTRAL || form.kind == KIND_HERMITIAN;
}

/* The entry of the state's `largest` that an input counts for. The slopes of an f take the place of
 * a direct cotangent. */
CONSTEXPR input_role measure_of(const geometry_plan *plan, int k) {
    return is_spectral(plan->form) && plan->inputs[k] == TILE_SLOPES ? DIRECT
                                                                     : (input_role)plan->roles[k];
}

INLINE lane choose_shift(const geometry_state *st) {
    const geometry_form *form = &st->plan->form;
    if (form->kind == KIND_SVD || form->kind == KIND_EIGH)
        return decomposition_shift(st);
    return shift_within(form->kind == KIND_PINV ? pinv_span(st)
                        : is_spectral(*form)    ? spectral_span(st)
                                                : span_in_units(st),
                        st->true_rows);
}

INLINE void take_shift(geometry_state *st, lane shift) {
    st->shift = shift;
    st->largest[DIVIDED] = shifted(shift, st->largest[DIVIDED]);
    st->largest[DIRECT] = shifted(shift, st->largest[DIRECT]);
}

CONSTEXPR bool takes_shift(const geometry_plan *plan) {
    return plan->form.backward && !plan->is_intermediate;
}

/* By a team, once `largest` is known. Returns whether the inputs need shift_input. */
INLINE bool find_shift(geometry_state *st) {
    if (!takes_shift(st->plan))
        return false;
    const lane shift = choose_shift(st);
    if (__builtin_expect(!team_needs(st->team, is_shifted(shift)), true))
        return false;
    take_shift(st, shift);
    team_sync(st->team);
    return true;
}

INLINE void shift_input(geometry_state *st, int k) {
    if (st->plan->roles[k] == NO_COTANGENT)
        return;
    const tile x = tile_named(st, st->plan->inputs[k]);
    share_entries(st, x);
    FOR_OWN_ENTRIES(i, j, st, x) {
        AT(x, i, j) = shifted(st->shift, AT(x, i, j));
    }
}

INLINE void shift_cotangents(geometry_state *st) {
    if (!find_shift(st))
        return;
    UNROLL_IF_FIXED
    for (int k = 0; k < st->plan->input_count; k++)
        shift_input(st, k);
}

#endif
