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

#define AVX512_ALIGN BY_PRECISION(_mm512_alignr_epi32, _mm512_alignr_epi64)

INLINE lane lane_from_next(lane x) { return (lane)AVX512_ALIGN((__m512i)x, (__m512i)x, 1); }

INLINE lane lane_from_previous(lane x) {
    return (lane)AVX512_ALIGN((__m512i)x, (__m512i)x, BY_PRECISION(15, 7));
}

INLINE lane zip_low(lane a, lane b) { return AVX512(unpacklo)(a, b); }
INLINE lane zip_high(lane a, lane b) { return AVX512(unpackhi)(a, b); }

INLINE lane load_pieces(const real *at, int64_t step) {
    __m512 x = _mm512_castps128_ps512(_mm_loadu_ps((const float *)at));
    x = _mm512_insertf32x4(x, _mm_loadu_ps((const float *)(at + step)), 1);
    x = _mm512_insertf32x4(x, _mm_loadu_ps((const float *)(at + 2 * step)), 2);
    return (lane)_mm512_insertf32x4(x, _mm_loadu_ps((const float *)(at + 3 * step)), 3);
}

INLINE void store_pieces(real *at, int64_t step, lane x) {
    _mm_storeu_ps((float *)at, _mm512_castps512_ps128((__m512)x));
    _mm_storeu_ps((float *)(at + step), _mm512_extractf32x4_ps((__m512)x, 1));
    _mm_storeu_ps((float *)(at + 2 * step), _mm512_extractf32x4_ps((__m512)x, 2));
    _mm_storeu_ps((float *)(at + 3 * step), _mm512_extractf32x4_ps((__m512)x, 3));
}

#endif
