/* A backward is linear in its cotangents. Where a number on its way could overflow or underflow
 * though the gradient fits, it multiplies a matrix's cotangents by a power of two, and the gradient
 * by the inverse. That power can be beyond the type's range, so a `shift` is its square root. For
 * any other matrix the shift is 1.
 *
 * Sizes are compared by their exponents, which are whole numbers in lanes. */
#ifndef BSVD_OPS_HEADROOM_H
#define BSVD_OPS_HEADROOM_H

#include "factor/ranges.h"
#include "factor/scale.h"

enum {
    TOP_EXPONENT = BY_PRECISION(127, 1023),
    LOW_EXPONENT = 2 * FRACTION_BITS - TOP_EXPONENT, /* below it, rounding errors underflow */
    ZERO_EXPONENT = -16 * TOP_EXPONENT,
    MOST_HEADROOM = 32
};

/* All subnormal numbers, and zero, have -TOP_EXPONENT. */
INLINE lane exponent_of(lane x) {
    const lane whole = lane_set(1 / REAL_EPS);
    return lane_of(bits_of(lane_abs(x)) >> FRACTION_BITS | bits_of(whole)) -
           lane_set(1 / REAL_EPS + TOP_EXPONENT);
}

/* The same, but no factor brings zero into range. */
INLINE lane cotangent_exponent(lane x) {
    return lane_select(lane_equal(x, lane_zero()), lane_set(ZERO_EXPONENT), exponent_of(x));
}

/* That of the nearest whole exponent, within the normal numbers. */
INLINE lane power_of_two(lane exponent) {
    const lane limit = lane_set(TOP_EXPONENT - 1);
    const lane within = lane_min(lane_max(exponent, -limit), limit);
    return lane_of(bits_of(within + lane_set(1 / REAL_EPS + TOP_EXPONENT)) << FRACTION_BITS);
}

/* As ldexp, for any whole exponent. */
INLINE lane times_power(lane x, lane exponent) {
    const lane third = power_of_two(exponent * lane_set((real)1 / 3));
    return x * third * third * power_of_two(exponent - lane_set(2) * exponent_of(third));
}

INLINE lane shift_for(lane exponent) { return power_of_two(lane_set((real)0.5) * exponent); }
INLINE mask is_shifted(lane shift) { return mask_not(lane_equal(shift, lane_one())); }
INLINE lane shifted(lane shift, lane x) { return x * shift * shift; }
INLINE lane unshifted(lane shift, lane x) { return shifted(inverse_unit(shift), x); }

/* The bits by which the sums of a backward can exceed their terms, for a longer side of `rows`. */
INLINE lane headroom_for(int64_t rows) {
    const lane side = exponent_of(lane_set((real)rows));
    return lane_min(side + side + lane_set(8), lane_set(MOST_HEADROOM));
}

INLINE mask lacks_headroom(lane exponent, int64_t rows) {
    return lane_less(lane_set(TOP_EXPONENT) - headroom_for(rows), exponent);
}

/* The least magnitude that is not zero, starting from REAL_MAX. */
INLINE lane lesser_value(lane least, lane s) {
    return lane_select(lane_equal(s, lane_zero()), least, lane_min(least, lane_abs(s)));
}

INLINE lane least_value(const lane *s, idx count) {
    lane least = lane_set(REAL_MAX);
    UNROLL_IF_FIXED
    for (idx j = 0; j < count; j++)
        least = lesser_value(least, s[j]);
    return least;
}

/* The most that division by a value, a gap or a sum can add to an exponent. */
INLINE lane division_gain(lane least) { return lane_set(FRACTION_BITS) - exponent_of(least); }

/* The backwards of the SVD and of eigh form nothing that is far above both the cotangents and the
 * gradient, so the headroom is all the shift that they take. These say whether they do: from the
 * largest cotangent of the vectors, and from that of the values. */
INLINE mask vectors_need_shift(lane largest, lane least, int64_t rows) {
    return lacks_headroom(exponent_of(largest) + lane_max(division_gain(least), lane_zero()), rows);
}

INLINE mask values_need_shift(lane largest, int64_t rows) {
    return lacks_headroom(exponent_of(largest), rows);
}

INLINE lane headroom_shift(int64_t rows) { return shift_for(-headroom_for(rows)); }

/* Neither does while no cotangent is above the first of these and no value but zero below the
 * second. Then no exponents are needed. */
#define ORDINARY_COTANGENT BY_PRECISION(0x1p32F, 0x1p460)
#define ORDINARY_VALUE BY_PRECISION(0x1p-39F, 0x1p-460)

INLINE mask is_huge(lane cotangent) {
    return lane_less(lane_set(ORDINARY_COTANGENT), lane_abs(cotangent));
}

INLINE mask is_minute(lane s) {
    return lane_less(lane_abs(s), lane_set(ORDINARY_VALUE)) & mask_not(lane_equal(s, lane_zero()));
}

/* Whether a column can have a huge entry, from eps times its length. */
INLINE mask may_be_huge(lane noise) {
    return lane_less(lane_set(REAL_EPS / 2 * ORDINARY_COTANGENT), noise);
}

#endif
