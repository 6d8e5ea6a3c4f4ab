/* A lane of width one: the portable CPU path, and a CUDA thread. */
#ifndef BSVD_LANE_SCALAR_H
#define BSVD_LANE_SCALAR_H

#include <string.h>

#include "lane/real.h"

#define BSVD_LANE_IS_SCALAR

typedef real lane;
typedef real_bits lane_bits;
typedef bool mask;

INLINE lane lane_set(real x) { return x; }
INLINE lane lane_fma(lane a, lane b, lane c) { return BY_PRECISION(fmaf, fma)(a, b, c); }
INLINE lane lane_sqrt(lane x) { return BY_PRECISION(sqrtf, sqrt)(x); }
INLINE lane lane_abs(lane x) { return BY_PRECISION(fabsf, fabs)(x); }
INLINE mask lane_less(lane a, lane b) { return a < b; }
INLINE mask lane_equal(lane a, lane b) { return a == b; }
INLINE lane lane_select(mask m, lane a, lane b) { return m ? a : b; }
INLINE mask mask_not(mask m) { return !m; }

INLINE lane_bits bits_of(lane x) {
    lane_bits bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

INLINE lane lane_of(lane_bits bits) {
    lane x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

INLINE real lane_total(lane x) { return x; }

#if defined(__CUDACC__) && BSVD_REAL_BITS == 32
INLINE lane lane_min(lane a, lane b) { return fminf(a, b); }
INLINE lane lane_max(lane a, lane b) { return fmaxf(a, b); }
#else
INLINE lane lane_min(lane a, lane b) { return a < b ? a : b; }
INLINE lane lane_max(lane a, lane b) { return a > b ? a : b; }
#endif

#ifndef __CUDACC__ /* the GPU's is in team/warp.h */
INLINE bool mask_any(mask m) { return m; }
#endif

#endif
