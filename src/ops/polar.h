/* The terms of maps.h for the polar factors and the nearest rotation, where f = 1.
 *
 * P = Q' A, so with G = sym(gP), gA is Q G plus the gradient for gQ + A G. For a tall or square A
 * all of that lies within C, through N = V' G V. A wide one comes transposed, and TILE_TIMES holds
 * G U. */
#ifndef BSVD_OPS_POLAR_H
#define BSVD_OPS_POLAR_H

#include "ops/thresholds.h"

INLINE bool has_wide_p(const geometry_state *st) {
    return st->plan->form.with_p && st->plan->form.wide;
}

INLINE lane p_coefficient(const geometry_state *st, idx i, idx j) {
    if (!st->plan->form.with_p || st->plan->form.wide)
        return lane_zero();
    return AT(tile_named(st, TILE_OF_P), i, j);
}

INLINE entry_pair polar_pair(const geometry_state *st, idx i, idx j, entry_pair b, mask *dropped) {
    const lane s_i = value_at(st, i), s_j = value_at(st, j), of_p = p_coefficient(st, i, j);
    lane twist = b.upper - b.lower;
    if (st->plan->form.with_p)
        twist = lane_fma(s_i - s_j, of_p, twist);
    return pair_of(of_p, pair_term(twist, midpoint(s_i, s_j), tau_of(st, i, j, 0),
                                   cotangent_alarm(st), dropped));
}

INLINE lane polar_outside(const geometry_state *st, idx i, idx j, lane x, mask *dropped) {
    const lane term =
        outside_term(x, value_at(st, j), tau_of(st, j, j, 0), cotangent_alarm(st), dropped);
    if (has_wide_p(st))
        return term + AT(tile_named(st, TILE_TIMES), i, j);
    return term;
}

/* Whether the backward would drop a term: at a zero value, or for a rotation a zero sum of two. */
INLINE mask polar_is_tied(const geometry_state *st) {
    const idx last = value_count(st) - 1;
    mask tied = mask_none();
    UNROLL
    for (idx j = 0; j <= last; j++) {
        if (!is_rotation(st->plan->form))
            tied = tied | lane_at_most(value_at(st, j), tau_of(st, j, j, 0));
        else if (j < last)
            tied =
                tied | lane_at_most(value_at(st, j) + value_at(st, last), tau_of(st, j, last, 0));
    }
    return tied;
}

#endif
