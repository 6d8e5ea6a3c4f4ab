/* The sign rule: in each row of Vh, the first entry of largest magnitude is positive. Magnitudes
 * are compared as the input's type would store them, so that the rule holds for 16-bit factors and
 * float32 factors of the same input have the same signs. */
#ifndef BSVD_FACTOR_SIGN_H
#define BSVD_FACTOR_SIGN_H

#include "lane/half.h"

INLINE mask overtakes(lane x, lane largest, bsvd_dtype type) {
    return lane_less(stored_magnitude(largest, type), stored_magnitude(x, type));
}

INLINE lane sign_of(lane x) {
    return lane_select(lane_less(x, lane_zero()), -lane_one(), lane_one());
}

INLINE lane first_largest(const lane *x, idx rows, bsvd_dtype type) {
    lane largest = x[0];
    if (is_half(type)) {
        UNROLL
        for (idx i = 1; i < rows; i++)
            largest = lane_select(overtakes(x[i], largest, type), x[i], largest);
    } else {
        /* A CPU waits less for a size that does not depend on the choice. */
        lane size = lane_abs(largest);
        UNROLL
        for (idx i = 1; i < rows; i++) {
            largest = lane_select(lane_less(size, lane_abs(x[i])), x[i], largest);
            size = BY_PLATFORM(lane_max(size, lane_abs(x[i])), lane_abs(largest));
        }
    }
    return largest;
}

INLINE lane sign_of_largest(const lane *x, idx rows, bsvd_dtype type) {
    return sign_of(first_largest(x, rows, type));
}

/* This also turns -0 into +0: the sign of a zero depends on how long the neighbours took. */
INLINE void apply_sign(lane sign, lane *x, idx rows) {
    UNROLL
    for (idx i = 0; i < rows; i++)
        x[i] = lane_fma(x[i], sign, lane_zero());
}

#endif
