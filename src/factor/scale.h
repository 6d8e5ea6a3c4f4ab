/* Scaling by a power of two, which is exact, so that sums of squares neither overflow nor
 * underflow. */
#ifndef BSVD_FACTOR_SCALE_H
#define BSVD_FACTOR_SCALE_H

#include "lane/lane.h"

/* The largest entry is brought to between SCALE_TOP and twice that. This is high in the range, to
 * leave room below for small columns, and 2^45 such squares can still be added. */
#define SCALE_TOP BY_PRECISION(0x1p40F, 0x1p480)

/* The factor for a tiny matrix does not fit in a real, so it is first lifted by a fixed one. */
#define LIFT_BELOW BY_PRECISION(0x1p-40F, 0x1p-400)
#define LIFT BY_PRECISION(0x1p80F, 0x1p600)

typedef struct scaling {
    lane lift, factor;
} scaling;

/* a / b for powers of two, by subtracting exponents. */
INLINE lane power_ratio(lane a, lane b) {
    return lane_of(bits_of(a) - bits_of(b) + bits_of(lane_one()));
}

INLINE scaling scaling_for(lane largest) {
    scaling by;
    largest = lane_select(lane_less(lane_zero(), largest), largest, lane_one());
    by.lift = lane_select(lane_less(largest, lane_set(LIFT_BELOW)), lane_set(LIFT), lane_one());
    const lane power = lane_of(bits_of(largest * by.lift) & bits_of(lane_set(REAL_INF)));
    by.factor = power_ratio(lane_set(SCALE_TOP), power);
    return by;
}

INLINE lane scaled(scaling by, lane x) { return x * by.lift * by.factor; }

INLINE lane unscaled(scaling by, lane x) {
    return lane_rounded(x * power_ratio(lane_one(), by.factor) * power_ratio(lane_one(), by.lift));
}

/* A power of two near `size`, whose inverse is a normal number too. */
INLINE lane unit_for(lane size) {
    const lane power = lane_of(bits_of(size) & bits_of(lane_set(REAL_INF)));
    return lane_min(lane_max(power, lane_set(REAL_MIN)), lane_set(1 / REAL_MIN));
}

INLINE lane inverse_unit(lane unit) { return power_ratio(lane_one(), unit); }

/* A probe starts at zero, and turns NaN with the first entry that is not finite. */
INLINE lane probe_add(lane probe, lane x) { return lane_fma(x, lane_zero(), probe); }
INLINE mask probe_failed(lane probe) { return mask_not(lane_equal(probe, lane_zero())); }

#endif
