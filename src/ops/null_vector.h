/* The gradient of the null vector v, the right vector of the last value s. With g_k = v_k' gv:
 *
 *     gA = -sum over the other k of g_k (s_k u_k v' + s u v_k') / ((s_k - s) (s_k + s))
 *
 * No two of the other values meet, so their ties do no harm. A v would cancel, and is not formed.
 * The s of a wide matrix is zero. */
#ifndef BSVD_OPS_NULL_VECTOR_H
#define BSVD_OPS_NULL_VECTOR_H

#include "ops/thresholds.h"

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
    UNROLL
    for (idx k = 0; k < last; k++)
        tied = tied | lane_at_most(value_at(st, k) - value_at(st, last),
                                   lane_max(null_tau(st, k), own_tau(st, k, last)));
    return tied;
}

/* Entry (i, j) of U' gA V. A wide matrix comes transposed, and has only the row of v. */
INLINE lane null_coefficient(const geometry_state *st, idx i, idx j, mask *dropped) {
    const idx last = null_index(st), row = st->plan->form.wide ? last : i;
    if ((row == last) == (j == last))
        return lane_zero();
    const idx k = j == last ? row : j;
    const lane s_k = value_at(st, k), s = value_at(st, last);
    const lane over_gap = pair_term(*entry_of(st, TILE_ALONG, k), midpoint(s_k, -s),
                                    null_tau(st, k), cotangent_alarm(st), dropped);
    if (st->plan->form.wide)
        return -over_gap;
    const lane sum = lane_select(lane_less(lane_zero(), s_k), s_k + s, lane_one());
    return -(over_gap * (value_at(st, row) / sum));
}

#endif
