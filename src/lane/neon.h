/* Lanes of 128 bits, for AArch64. */
#ifndef BSVD_LANE_NEON_H
#define BSVD_LANE_NEON_H

#include <arm_neon.h>

#include "lane/real.h"

#define NEON(name) BY_PRECISION(name##_f32, name##_f64)

typedef BY_PRECISION(float32x4_t, float64x2_t) lane;
typedef BY_PRECISION(uint32x4_t, uint64x2_t) mask;
#include "lane/vector.h"

INLINE lane lane_set(real x) { return NEON(vdupq_n)(x); }
INLINE lane lane_fma(lane a, lane b, lane c) { return NEON(vfmaq)(c, a, b); }
INLINE lane lane_sqrt(lane x) { return NEON(vsqrtq)(x); }
INLINE lane lane_min(lane a, lane b) { return NEON(vminq)(a, b); }
INLINE lane lane_max(lane a, lane b) { return NEON(vmaxq)(a, b); }
INLINE mask lane_less(lane a, lane b) { return NEON(vcltq)(a, b); }
INLINE mask lane_equal(lane a, lane b) { return NEON(vceqq)(a, b); }
INLINE lane lane_select(mask m, lane a, lane b) { return NEON(vbslq)(m, a, b); }
INLINE mask mask_not(mask m) { return ~m; }
INLINE bool mask_any(mask m) { return vmaxvq_u32((uint32x4_t)m) != 0; }

INLINE lane lane_from_next(lane x) { return NEON(vextq)(x, x, 1); }
INLINE lane lane_from_previous(lane x) { return NEON(vextq)(x, x, BY_PRECISION(3, 1)); }
INLINE lane zip_low(lane a, lane b) { return NEON(vzip1q)(a, b); }
INLINE lane zip_high(lane a, lane b) { return NEON(vzip2q)(a, b); }

INLINE lane load_pieces(const real *at, int64_t step) {
    (void)step;
    return NEON(vld1q)(at);
}

INLINE void store_pieces(real *at, int64_t step, lane x) {
    (void)step;
    NEON(vst1q)(at, x);
}

#endif
