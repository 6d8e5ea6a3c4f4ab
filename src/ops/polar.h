/* The polar decomposition A = Q P: the map of ops/maps.h where f is 1, and P = V S V'.
 *
 * P = Q' A, so with G = sym(gP), gA is Q G plus the gradient for gQ + A G. For a tall or square A
 * all of that lies within C, through V' G V. A wide one comes transposed, and takes G U instead. */
#ifndef BSVD_OPS_POLAR_H
#define BSVD_OPS_POLAR_H

#include "ops/maps.h"

enum {
    TILE_P = OWN_TILES, /* or its cotangent */
    TILE_P_RIGHT,       /* TILE_RIGHT times S; or that cotangent times TILE_RIGHT */
    TILE_P_INNER        /* V' G V */
};

/* For the nearest rotation too. */
CONSTEXPR void plan_polar(geometry_plan *plan) {
    const geometry_form form = plan->form;
    const int64_t side = right_length(form);
    place_map(plan);
    if (form.backward)
        add_cotangent(plan, TILE_X);
    if (form.with_p && form.backward) {
        place_tile(plan, TILE_P, side, side);
        place_result(plan, TILE_P_RIGHT, TILE_P, side, form.n);
        overlay_tile(plan, TILE_P_INNER, TILE_P, form.n, form.n);
        add_input_as(plan, TILE_P, DIRECT);
    }
    const int64_t thresholds = plan->size;
    add_thresholds(plan, form.start == FROM_SIGNED_SVD ? LAST_SUM : LAST_VALUE);
    if (!form.with_p || form.backward)
        return;
    /* A forward is done with the thresholds before it starts on P. */
    const int64_t end = plan->size;
    plan->size = thresholds;
    place_tile(plan, TILE_P_RIGHT, side, form.n);
    if (form.wide)
        place_tile(plan, TILE_P, side, side);
    else
        place_result(plan, TILE_P, TILE_P_RIGHT, side, side);
    add_output(plan, TILE_P);
    plan->size = plan->size > end ? plan->size : end;
}

/* Q is not unique if a value is zero. */
INLINE void check_polar(geometry_state *st) {
    if (!begin_single_step(st))
        return;
    UNROLL_IF_FIXED
    for (idx j = 0; j < value_count(st); j++)
        st->found.not_unique =
            st->found.not_unique | lane_at_most(value_at(st, j), tau_of(st, j, j, 0));
}

INLINE void find_p(geometry_state *st) {
    compose(st, TILE_P, TILE_RIGHT, TILE_S, TILE_RIGHT, TILE_P_RIGHT);
    /* Exactly symmetric, and back in A's unit. */
    const tile p = tile_named(st, TILE_P);
    if (!begin_step(st, p))
        return;
    FOR_OWN_DIAGONAL(j, st, p.cols) {
        AT(p, j, j) = AT(p, j, j) * matrix_unit(st);
    }
    FOR_OWN_PAIRS(i, j, st, p.cols) {
        AT(p, j, i) = AT(p, i, j) = AT(p, i, j) * matrix_unit(st);
    }
}

INLINE void polar_forward(geometry_state *st) {
    check_polar(st);
    if (st->plan->form.with_p)
        find_p(st);
    multiply_factors(st, TILE_X);
}

/* The skew part of C_ij, from twice that of B_ij. */
INLINE lane skew_term(geometry_state *st, idx i, idx j, lane skew, lane alarm) {
    return pair_term(skew, midpoint(value_at(st, i), value_at(st, j)), tau_of(st, i, j, 0), alarm,
                     &st->found.dropped);
}

INLINE lane polar_alarm(const geometry_state *st) {
    lane largest = per_unit(st, st->largest[DIVIDED]);
    if (st->plan->form.with_p)
        largest = lane_fma(st->largest[DIRECT], value_at(st, 0), largest);
    return alarm_level(st, largest);
}

INLINE void project_p_cotangent(geometry_state *st) {
    const tile p = tile_named(st, TILE_P), p_right = tile_named(st, TILE_P_RIGHT);
    if (begin_step(st, p))
        FOR_OWN_PAIRS(i, j, st, p.cols) {
            AT(p, j, i) = AT(p, i, j) = midpoint(AT(p, i, j), AT(p, j, i));
        }
    multiply(st, p_right, PRODUCT_SET, p, tile_named(st, TILE_RIGHT));
    if (!st->plan->form.wide)
        multiply(st, tile_named(st, TILE_P_INNER), PRODUCT_SET, transpose_of(st, TILE_V), p_right);
}

INLINE lane term_of_p(const geometry_state *st, idx i, idx j) {
    const geometry_form form = st->plan->form;
    return form.with_p && !form.wide ? AT(tile_named(st, TILE_P_INNER), i, j) : lane_zero();
}

INLINE void polar_coefficients(geometry_state *st, tile c) {
    const lane alarm = polar_alarm(st);
    FOR_OWN_DIAGONAL(j, st, c.cols) {
        AT(c, j, j) = term_of_p(st, j, j);
    }
    FOR_OWN_PAIRS(i, j, st, c.cols) {
        const lane of_p = term_of_p(st, i, j);
        lane skew = AT(c, i, j) - AT(c, j, i);
        if (st->plan->form.with_p)
            skew = lane_fma(value_at(st, i) - value_at(st, j), of_p, skew);
        set_pair(c, i, j, pair_of(of_p, skew_term(st, i, j, skew, alarm)));
    }
}

INLINE void polar_backward(geometry_state *st) {
    const bool has_wide_p = st->plan->form.with_p && st->plan->form.wide;
    const tile p_right = tile_named(st, TILE_P_RIGHT);
    check_polar(st);
    if (st->plan->form.with_p)
        project_p_cotangent(st);
    const tile outer = cotangent_times_v(st);
    if (begin_step(st, outer))
        FOR_OWN_ENTRIES(i, j, st, outer) {
            const lane x = per_unit(st, AT(outer, i, j));
            AT(outer, i, j) = has_wide_p ? lane_fma(AT(p_right, i, j), value_at(st, j), x) : x;
        }
    const tile inner = project_on_u(st);
    if (begin_outside_step(st)) {
        const lane alarm = polar_alarm(st);
        FOR_OWN_ENTRIES(i, j, st, outer) {
            lane term = outside_term(AT(outer, i, j), value_at(st, j), tau_of(st, j, j, 0), alarm,
                                     &st->found.dropped);
            if (has_wide_p)
                term = term + AT(p_right, i, j);
            AT(outer, i, j) = term;
        }
    }
    if (begin_step(st, inner))
        polar_coefficients(st, inner);
    assemble_gradient(st);
}

#endif
