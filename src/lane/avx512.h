/* Lanes of 512 bits, for AVX-512F with DQ. */
#ifndef BSVD_LANE_AVX512_H
#define BSVD_LANE_AVX512_H

#include <immintrin.h>

#include "lane/real.h"

#define AVX512(name) BY_PRECISION(_mm512_##name##_ps, _mm512_##name##_pd)
#define AVX512_COMPARE BY_PRECISION(_mm512_cmp_ps_mask, _mm512_cmp_pd_mask)

typedef BY_PRECISION(__m512, __m512d) lane;
typedef BY_PRECISION(__mmask16, __mmask8) mask;
#include "lane/vector.h"

INLINE lane lane_set(real x) { return AVX512(set1)(x); }
INLINE lane lane_fma(lane a, lane b, lane c) { return AVX512(fmadd)(a, b, c); }
INLINE lane lane_sqrt(lane x) { return AVX512(sqrt)(x); }
INLINE lane lane_min(lane a, lane b) { return AVX512(min)(a, b); }
INLINE lane lane_max(lane a, lane b) { return AVX512(max)(a, b); }
INLINE mask lane_less(lane a, lane b) { return AVX512_COMPARE(a, b, _CMP_LT_OQ); }
INLINE mask lane_equal(lane a, lane b) { return AVX512_COMPARE(a, b, _CMP_EQ_OQ); }
INLINE lane lane_select(mask m, lane a, lane b) { return AVX512(mask_blend)(m, b, a); }
INLINE mask mask_not(mask m) { return (mask)~m; }
INLINE bool mask_any(mask m) { return m != 0; }

#endif
