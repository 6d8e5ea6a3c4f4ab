/* float16 and bfloat16, which are storage only: everything is computed in float32. The conversions
 * round to nearest even, and are spelled out because processors differ on NaN and subnormals. */
#ifndef BSVD_LANE_HALF_H
#define BSVD_LANE_HALF_H

#include "bsvd.h"
#include "lane/lane.h"

#define REAL_DTYPE BY_PRECISION(BSVD_FLOAT32, BSVD_FLOAT64)

INLINE bool is_half(bsvd_dtype type) {
    return BSVD_REAL_BITS == 32 && (type == BSVD_FLOAT16 || type == BSVD_BFLOAT16);
}

/* The spacing of the type's numbers at 1. */
INLINE real type_eps(bsvd_dtype type) {
    if (!is_half(type))
        return REAL_EPS;
    return type == BSVD_FLOAT16 ? 0x1p-10F : 0x1p-7F;
}

/* The largest real that is still finite when stored as `type`. */
INLINE lane storable_limit(bsvd_dtype type) {
    if (!is_half(type))
        return lane_set(REAL_MAX);
    return lane_set(type == BSVD_FLOAT16 ? 0x1.ffdffep15F : 0x1.fefffep127F);
}

INLINE mask overflows(lane x, bsvd_dtype type) {
    return mask_not(lane_at_most(lane_abs(x), storable_limit(type)));
}

INLINE lane round_off_bits(lane x, int dropped) {
    const lane_bits bits = bits_of(x);
    const real_bits unit = (real_bits)1 << dropped;
    return lane_of((bits + (unit / 2 - 1) + (bits >> dropped & 1)) & ~(unit - 1));
}

/* |x| rounded to the precision of `type`. Adding 1/2 rounds to the spacing of subnormal float16. */
INLINE lane stored_magnitude(lane x, bsvd_dtype type) {
    const lane size = lane_abs(x), half = lane_set((real)0.5);
    if (!is_half(type))
        return size;
    if (type == BSVD_BFLOAT16)
        return round_off_bits(size, 16);
    return lane_select(lane_less(size, lane_set(0x1p-14F)), size + half - half,
                       round_off_bits(size, 13));
}

#if BSVD_REAL_BITS == 32
/* Times this, a float16's value has the float16's own bits in a float32, 13 places up. */
#define FLOAT16_REBIAS 0x1p-112F

/* The 16 bits that stand for x, in the low half. Zero and NaN have no sign. */
INLINE lane_bits half_bits(lane x, bsvd_dtype type) {
    const lane size = stored_magnitude(x, type);
    const lane_bits sign =
        bits_of(lane_keep(lane_less(lane_zero(), size) & lane_equal(x, x), x)) >> 16 & 0x8000U;
    const lane finite = size * lane_set(type == BSVD_BFLOAT16 ? 1 : FLOAT16_REBIAS);
    const lane special = lane_select(lane_equal(x, x), lane_set(REAL_INF), lane_nan());
    const lane chosen = lane_select(overflows(x, type), special, finite);
    return sign | (bits_of(chosen) >> (type == BSVD_BFLOAT16 ? 16 : 13) & 0x7fffU);
}

INLINE lane half_value(lane_bits bits, bsvd_dtype type) {
    if (type == BSVD_BFLOAT16)
        return lane_of(bits << 16);
    const lane shifted = lane_of((bits & 0x7fffU) << 13);
    const lane finite = shifted * lane_set(1 / FLOAT16_REBIAS);
    const lane special = lane_of(bits_of(shifted) | bits_of(lane_set(REAL_INF)));
    const lane size = lane_select(lane_less(finite, lane_set(0x1p16F)), finite, special);
    return lane_of(bits_of(size) | (bits & 0x8000U) << 16);
}
#endif

#endif
