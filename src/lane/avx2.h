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

/* On Intel a blend takes as long as these three, of which the compiler can often drop or share
 * some. */
INLINE lane lane_select(mask m, lane a, lane b) {
    return lane_of((m & bits_of(a)) | (~m & bits_of(b)));
}

INLINE mask mask_not(mask m) { return ~m; }
INLINE bool mask_any(mask m) { return AVX2(movemask)(lane_of(m)) != 0; }

INLINE lane lane_from_next(lane x) {
    return BY_PRECISION(_mm256_permutevar8x32_ps(x, _mm256_setr_epi32(1, 2, 3, 4, 5, 6, 7, 0)),
                        _mm256_permute4x64_pd(x, _MM_SHUFFLE(0, 3, 2, 1)));
}

INLINE lane lane_from_previous(lane x) {
    return BY_PRECISION(_mm256_permutevar8x32_ps(x, _mm256_setr_epi32(7, 0, 1, 2, 3, 4, 5, 6)),
                        _mm256_permute4x64_pd(x, _MM_SHUFFLE(2, 1, 0, 3)));
}

INLINE lane zip_low(lane a, lane b) { return AVX2(unpacklo)(a, b); }
INLINE lane zip_high(lane a, lane b) { return AVX2(unpackhi)(a, b); }

INLINE lane load_pieces(const real *at, int64_t step) {
    return BY_PRECISION(_mm256_loadu2_m128, _mm256_loadu2_m128d)(at + step, at);
}

INLINE void store_pieces(real *at, int64_t step, lane x) {
    BY_PRECISION(_mm256_storeu2_m128, _mm256_storeu2_m128d)(at + step, at, x);
}

#endif
