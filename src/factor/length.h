/* The length of a vector at any scale. */
#ifndef BSVD_FACTOR_LENGTH_H
#define BSVD_FACTOR_LENGTH_H

#include "factor/scale.h"

INLINE lane strided_largest(const lane *x, idx step, idx count) {
    lane largest = lane_zero();
    UNROLL
    for (idx i = 0; i < count; i++)
        largest = lane_max(largest, lane_abs(x[i * step]));
    return largest;
}

INLINE lane largest_magnitude(const lane *x, idx count) { return strided_largest(x, 1, count); }

INLINE lane add_square(lane sum, scaling by, lane x) {
    const lane entry = scaled(by, x);
    return lane_fma(entry, entry, sum);
}

INLINE lane length_from(lane sum, scaling by, real factor) {
    return unscaled(by, lane_sqrt(sum) * lane_set(factor));
}

/* `factor` times the length, by one chain of FMAs. */
INLINE lane strided_length(const lane *x, idx step, idx rows, real factor) {
    const scaling by = scaling_for(strided_largest(x, step, rows));
    lane sum = lane_zero();
    UNROLL
    for (idx i = 0; i < rows; i++)
        sum = add_square(sum, by, x[i * step]);
    return length_from(sum, by, factor);
}

INLINE lane segment_length(const lane *x, idx rows, real factor) {
    return strided_length(x, 1, rows, factor);
}

#endif
