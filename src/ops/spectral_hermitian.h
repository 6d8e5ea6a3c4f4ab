/* Y = V diag(f(w)) V' of a symmetric matrix, from given factors, the values of f and its Jacobian.
 * This is ops/spectral.h where U is V. Only the symmetric part of the cotangent counts, so of the
 * three quotients only that over a gap is left. */
#ifndef BSVD_OPS_SPECTRAL_HERMITIAN_H
#define BSVD_OPS_SPECTRAL_HERMITIAN_H

#include "ops/spectral.h"
#include "ops/symmetric.h"

CONSTEXPR void plan_hermitian(geometry_plan *plan) {
    place_symmetric_map(plan);
    add_values(plan);
    if (plan->form.backward)
        add_spectral_cotangent(plan);
}

INLINE void hermitian_forward(geometry_state *st) {
    compose_map(st, TILE_VALUES);
    mirror_upper_triangle(st, TILE_X);
}

INLINE void hermitian_backward(geometry_state *st) {
    const lane alarm = alarm_level(st, st->largest[0]);
    find_eigenvalue_thresholds(st);
    find_rounding_of_f(st);
    cotangent_times_v(st);
    const tile c = project_on_u(st);
    find_grad_values(st, c);
    if (begin_step(st, c)) {
        FOR_OWN_DIAGONAL(j, st, c.cols) {
            AT(c, j, j) = spectral_diagonal(st, j);
        }
        FOR_OWN_PAIRS(i, j, st, c.cols) {
            AT(c, j, i) = AT(c, i, j) = times_quotient(st, midpoint(AT(c, i, j), AT(c, j, i)),
                                                       quotient_over_gap(st, i, j), alarm);
        }
    }
    assemble_gradient(st);
    mirror_upper_triangle(st, TILE_X);
}

#endif
