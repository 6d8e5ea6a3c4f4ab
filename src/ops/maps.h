/* The gradient of a map Y = U f(S) V' of a tall or square A, entry by entry. With B = U' gY V:
 *
 *     gA = (U C + (gY V - U B) diag(q)) V',   q_i = f_i / s_i
 *     C_ii = the sum over j of B_jj df_j / ds_i
 *     C_ij = sym(B)_ij (f_j - f_i) / (s_j - s_i) + skew(B)_ij (f_j + f_i) / (s_j + s_i)
 *
 * The first quotient is known in closed form for the polar factor and the pseudo-inverse, and has a
 * limit otherwise. So equal values do no harm. */
#ifndef BSVD_OPS_MAPS_H
#define BSVD_OPS_MAPS_H

#include "ops/pinv.h"
#include "ops/polar.h"
#include "ops/spectral.h"

/* x over the square of a value that the pseudo-inverse keeps. */
INLINE lane over_square(const geometry_state *st, lane x, idx j) {
    const lane inverse = *entry_of(st, TILE_VALUES, j);
    return over_value(st, x * inverse, inverse);
}

/* Entry (i, j) of gY V - U B, times q_j. */
INLINE lane outside_entry(const geometry_state *st, idx i, idx j, lane x, mask *dropped) {
    if (st->plan->form.kind == KIND_PINV)
        return over_square(st, x, j);
    if (st->plan->form.kind == KIND_SPECTRAL)
        return spectral_outside(st, j, x, dropped);
    return polar_outside(st, i, j, x, dropped);
}

INLINE lane diagonal_coefficient(const geometry_state *st, idx j, lane b) {
    switch (st->plan->form.kind) {
    case KIND_PINV:
        return -over_square(st, b, j);
    case KIND_SPECTRAL:
        return spectral_diagonal(st, j);
    case KIND_FIT:
        return trace_pull(st);
    default:
        return p_coefficient(st, j, j);
    }
}

/* Turns entries (i, j) and (j, i) of B into those of C, where i <= j. */
INLINE void find_coefficients(const geometry_state *st, tile inner, idx i, idx j, mask *dropped) {
    entry_pair c = {AT(inner, i, j), AT(inner, j, i)};
    if (i == j)
        c.upper = c.lower = diagonal_coefficient(st, j, c.upper);
    else if (st->plan->form.kind == KIND_PINV)
        c = pinv_pair(st, i, j, c, dropped);
    else if (st->plan->form.kind == KIND_SPECTRAL)
        c = spectral_pair(st, i, j, c, dropped);
    else
        c = polar_pair(st, i, j, c, dropped);
    AT(inner, i, j) = c.upper;
    AT(inner, j, i) = c.lower;
}

#endif
