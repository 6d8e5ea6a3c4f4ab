/* Estimates and thresholds need only a real's high word, its top 32 bits: all of a float32, and 21
 * significant bits of a float64. A GPU holds those in one register, or in the instruction itself,
 * and compares them without its float64 unit. For magnitudes below 2^1017. */
#ifndef BSVD_LANE_HIGH_WORD_H
#define BSVD_LANE_HIGH_WORD_H

#include "lane/lane.h"

#define LOW_WORD BY_PRECISION(0U, UINT64_C(0xffffffff))

INLINE lane high_word(lane x) { return lane_of(bits_of(x) & ~LOW_WORD); }
INLINE lane high_word_constant(real x) { return high_word(lane_set(x)); }

/*     high_word_less(a, b)      high_word(a) < high_word(b), for a >= 0; false if a is infinite
 *     high_word_negative(x)     x < 0, for an x that is not subnormal
 *     high_word_max(a, b)       the larger of a >= 0 and |b|, but for the low word
 */
#if defined(__CUDACC__) && BSVD_REAL_BITS == 64
INLINE float as_single(lane x) { return __int_as_float(__double2hiint(x)); }
INLINE mask high_word_less(lane a, lane b) { return as_single(a) < as_single(b); }
INLINE mask high_word_negative(lane x) { return as_single(x) < 0; }

INLINE lane high_word_max(lane a, lane b) {
    return __hiloint2double(__float_as_int(fmaxf(as_single(a), fabsf(as_single(b)))), 0);
}
#else
INLINE mask high_word_less(lane a, lane b) { return lane_less(lane_of(bits_of(a) | LOW_WORD), b); }

INLINE mask high_word_negative(lane x) { return lane_less(x, lane_zero()); }
INLINE lane high_word_max(lane a, lane b) { return lane_max(a, lane_abs(b)); }
#endif

#endif
