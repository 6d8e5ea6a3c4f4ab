/* Lanes of 256 bits, for AVX2 with FMA. */
#ifndef BSVD_LANE_AVX2_H
#define BSVD_LANE_AVX2_H

#include <immintrin.h>

#include "lane/real.h"

#define AVX2(name) BY_PRECISION(_mm256_##name##_ps, _mm256_##name##_pd)

typedef BY_PRECISION(__m256, __m256d) lane;
#include "lane/vector.h"
typedef lane_bits mask;

INLINE lane lane_set(real x) { return AVX2(set1)(x); }
INLINE lane lane_fma(lane a, lane b, lane c) { return AVX2(fmadd)(a, b, c); }
INLINE lane lane_sqrt(lane x) { return AVX2(sqrt)(x); }
INLINE lane lane_min(lane a, lane b) { return AVX2(min)(a, b); }
INLINE lane lane_max(lane a, lane b) { return AVX2(max)(a, b); }
INLINE mask lane_less(lane a, lane b) { return bits_of(AVX2(cmp)(a, b, _CMP_LT_OQ)); }
INLINE mask lane_equal(lane a, lane b) { return bits_of(AVX2(cmp)(a, b, _CMP_EQ_OQ)); }
INLINE lane lane_select(mask m, lane a, lane b) { return AVX2(blendv)(b, a, lane_of(m)); }
INLINE mask mask_not(mask m) { return ~m; }
INLINE bool mask_any(mask m) { return AVX2(movemask)(lane_of(m)) != 0; }

#endif
