/* The null vector v, which is the right vector of the last value s. With g_k = v_k' gv:
 *
 *     gA = -sum over the other k of g_k (s_k u_k v' + s u v_k') / ((s_k - s) (s_k + s))
 *
 * No two of the other values meet, so their ties do no harm. A v would cancel, and is not formed.
 * The s of a wide matrix is zero. */
#ifndef BSVD_OPS_NULL_VECTOR_H
#define BSVD_OPS_NULL_VECTOR_H

#include "ops/thresholds.h"

enum {
    TILE_LAST = OWN_TILES, /* v, among the factors */
    TILE_NULL,             /* v as the output, or its cotangent */
    TILE_ALONG_RIGHT,      /* the g_k */
    TILE_ALONG_LAST        /* v' gv */
};

/* If the matrix is wide, U' gA V has one row, that of v. */
CONSTEXPR void plan_null_vector(geometry_plan *plan) {
    const geometry_form form = plan->form;
    const int64_t inner_rows = form.wide ? 1 : form.n;
    place_factors(plan);
    overlay_columns(plan, TILE_LAST, form.wide ? TILE_LEFT : TILE_V, left_columns(form) - 1, 1);
    if (form.backward) {
        place_tile(plan, TILE_INNER, inner_rows, form.n);
        place_result(plan, TILE_SPARE, TILE_INNER, inner_rows, form.n);
        if (form.wide)
            place_tile(plan, TILE_X, form.m, form.n);
        else
            place_result(plan, TILE_X, TILE_U, form.m, form.n);
        place_tile(plan, TILE_ALONG_RIGHT, form.n, 1);
        place_tile(plan, TILE_ALONG_LAST, 1, 1);
        place_tile(plan, TILE_NULL, right_length(form), 1);
        add_cotangent(plan, TILE_NULL);
    } else {
        place_tile(plan, TILE_NULL, right_length(form), 1);
    }
    add_output(plan, form.backward ? (int)TILE_X : (int)TILE_NULL);
    add_thresholds(plan, LAST_GAP);
}

/* For value k and the last one. A given tie_rtol is relative to the last but one. */
INLINE lane null_tau(const geometry_state *st, idx k) {
    return tau_of(st, k, null_index(st), null_index(st) - 1);
}

/* Values within their own rounding error count whatever the tie_rtol. */
INLINE mask null_is_tied(const geometry_state *st) {
    const idx last = null_index(st);
    if (last > value_count(st))
        return mask_not(mask_none());
    mask tied = mask_none();
    UNROLL_IF_FIXED
    for (idx k = 0; k < last; k++)
        tied = tied | lane_at_most(value_at(st, k) - value_at(st, last),
                                   lane_max(null_tau(st, k), own_tau(st, k, last)));
    return tied;
}

INLINE void check_null_vector(geometry_state *st) {
    if (begin_single_step(st))
        st->found.not_unique = null_is_tied(st);
}

INLINE void null_vector_forward(geometry_state *st) {
    check_null_vector(st);
    copy_tile(st, tile_named(st, TILE_NULL), tile_named(st, TILE_LAST));
}

INLINE lane null_alarm(const geometry_state *st) {
    return alarm_level(st, per_unit(st, st->largest[DIVIDED]));
}

/* Entry (i, j) of U' gA V. */
INLINE lane null_coefficient(geometry_state *st, idx i, idx j) {
    const idx last = null_index(st), row = st->plan->form.wide ? last : i;
    if ((row == last) == (j == last))
        return lane_zero();
    const idx k = j == last ? row : j;
    const lane s_k = value_at(st, k), s = value_at(st, last);
    const lane over_gap = pair_term(*entry_of(st, TILE_ALONG_RIGHT, k), midpoint(s_k, -s),
                                    null_tau(st, k), null_alarm(st), &st->found.dropped);
    if (st->plan->form.wide)
        return -over_gap;
    const lane sum = lane_select(lane_less(lane_zero(), s_k), s_k + s, lane_one());
    return -(over_gap * (value_at(st, row) / sum));
}

/* What is left of gv outside the factor's columns and v would turn v within the null space. */
INLINE void check_rest_of_cotangent(geometry_state *st) {
    const tile rest = tile_named(st, TILE_NULL), along_last = tile_named(st, TILE_ALONG_LAST);
    multiply(st, along_last, PRODUCT_SET, transpose_of(st, TILE_LAST), rest);
    multiply(st, rest, PRODUCT_SUBTRACT, tile_named(st, TILE_U), tile_named(st, TILE_ALONG_RIGHT));
    multiply(st, rest, PRODUCT_SUBTRACT, tile_named(st, TILE_LAST), along_last);
    if (begin_step(st, rest))
        FOR_OWN_ENTRIES(i, j, st, rest) {
            st->found.dropped =
                st->found.dropped | lane_less(null_alarm(st), lane_abs(AT(rest, i, j)));
        }
}

INLINE void null_vector_backward(geometry_state *st) {
    const geometry_form form = st->plan->form;
    const tile grad_v = tile_named(st, TILE_NULL), inner = tile_named(st, TILE_INNER);
    check_null_vector(st);
    scale_cotangent(st, grad_v);
    multiply(st, tile_named(st, TILE_ALONG_RIGHT), PRODUCT_SET, transpose_of(st, TILE_RIGHT),
             grad_v);
    if (begin_step(st, inner))
        FOR_OWN_ENTRIES(i, j, st, inner) {
            AT(inner, i, j) = null_coefficient(st, i, j);
        }
    multiply(st, tile_named(st, TILE_SPARE), PRODUCT_SET, inner, transpose_of(st, TILE_V));
    multiply(st, tile_named(st, TILE_X), PRODUCT_SET,
             tile_named(st, form.wide ? (int)TILE_LAST : (int)TILE_U), tile_named(st, TILE_SPARE));
    if (form.wide && form.m > form.n + 1)
        check_rest_of_cotangent(st);
}

#endif
