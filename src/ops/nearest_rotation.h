/* The nearest rotation: the polar factor Q, from the signed SVD of a square matrix. */
#ifndef BSVD_OPS_NEAREST_ROTATION_H
#define BSVD_OPS_NEAREST_ROTATION_H

#include "ops/polar.h"

/* Where the last value and another add up to zero. */
INLINE mask rotation_is_tied(const geometry_state *st) {
    const idx last = value_count(st) - 1;
    mask tied = mask_none();
    UNROLL_IF_FIXED
    for (idx j = 0; j < last; j++)
        tied = tied | lane_at_most(value_at(st, j) + value_at(st, last), tau_of(st, j, last, 0));
    return tied;
}

INLINE void check_rotation(geometry_state *st) {
    if (begin_single_step(st))
        st->found.not_unique = rotation_is_tied(st);
}

INLINE void rotation_forward(geometry_state *st) {
    check_rotation(st);
    multiply_factors(st, TILE_X);
}

/* The body of the step from B to C. */
INLINE void rotation_coefficients(geometry_state *st, tile c, lane diagonal, lane alarm) {
    FOR_OWN_DIAGONAL(j, st, c.cols) {
        AT(c, j, j) = diagonal;
    }
    FOR_OWN_PAIRS(i, j, st, c.cols) {
        set_pair(c, i, j,
                 pair_of(lane_zero(), skew_term(st, i, j, AT(c, i, j) - AT(c, j, i), alarm)));
    }
}

INLINE void rotation_backward(geometry_state *st) {
    check_rotation(st);
    scale_cotangent(st, cotangent_times_v(st));
    const tile inner = project_on_u(st);
    if (begin_step(st, inner))
        rotation_coefficients(st, inner, lane_zero(),
                              alarm_level(st, per_unit(st, st->largest[DIVIDED])));
    assemble_gradient(st);
}

#endif
