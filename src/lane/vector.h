/* What the SIMD instruction sets share through the compiler's vector extension. The including file
 * has defined `lane`. */
#ifndef BSVD_LANE_VECTOR_H
#define BSVD_LANE_VECTOR_H

typedef real_bits lane_bits __attribute__((vector_size(sizeof(lane))));

INLINE lane_bits bits_of(lane x) { return (lane_bits)x; }
INLINE lane lane_of(lane_bits bits) { return (lane)bits; }
INLINE lane lane_abs(lane x) { return lane_of(bits_of(x) & (~(real_bits)0 >> 1)); }

#endif
