/* The lane of lane/lane.h for a thread of the caller's kernel. Each operation is one instruction,
 * spelled out, so that no flag can fuse it, approximate it or flush its subnormal numbers. nvcc
 * fuses by default, and CuPy flushes. */
#ifndef BSVD_INLINE_PTX_LANE_H
#define BSVD_INLINE_PTX_LANE_H

#include "lane/real.h"

#define BSVD_LANE_SCALAR_H /* this takes its place */

#define PTX_TYPE BY_PRECISION("f32", "f64")
#define PTX_IN(x) BY_PRECISION("f", "d")((x).value)
#define PTX_OUT(x) BY_PRECISION("=f", "=d")((x).value)
#define PTX_1(name, x) asm(name PTX_TYPE " %0, %1;" : PTX_OUT(x) : PTX_IN(x))
#define PTX_2(name, a, b) asm(name PTX_TYPE " %0, %1, %2;" : PTX_OUT(a) : PTX_IN(a), PTX_IN(b))
#define PTX_TEST(name, holds, a, b)                                                                \
    asm(name "u32." PTX_TYPE " %0, %1, %2;" : "=r"(holds) : PTX_IN(a), PTX_IN(b))

struct lane {
    real value;
};
typedef real_bits lane_bits;
typedef bool mask;

/* clang-format off */
INLINE lane operator+(lane a, lane b) { PTX_2("add.rn.", a, b); return a; }
INLINE lane operator-(lane a, lane b) { PTX_2("sub.rn.", a, b); return a; }
INLINE lane operator*(lane a, lane b) { PTX_2("mul.rn.", a, b); return a; }
INLINE lane operator/(lane a, lane b) { PTX_2("div.rn.", a, b); return a; }
INLINE lane operator-(lane x) { PTX_1("neg.", x); return x; }
INLINE lane lane_sqrt(lane x) { PTX_1("sqrt.rn.", x); return x; }
INLINE lane lane_abs(lane x) { PTX_1("abs.", x); return x; }
INLINE mask lane_less(lane a, lane b) { int holds; PTX_TEST("set.lt.", holds, a, b); return holds; }
INLINE mask lane_equal(lane a, lane b) { int holds; PTX_TEST("set.eq.", holds, a, b); return holds; }
/* clang-format on */

INLINE lane lane_fma(lane a, lane b, lane c) {
    asm("fma.rn." PTX_TYPE " %0, %1, %2, %3;" : PTX_OUT(c) : PTX_IN(a), PTX_IN(b), PTX_IN(c));
    return c;
}

INLINE lane lane_set(real x) { return {x}; }
INLINE lane lane_select(mask m, lane a, lane b) { return {m ? a.value : b.value}; }
INLINE mask mask_not(mask m) { return !m; }
INLINE bool mask_any(mask m) { return m; }

#if BSVD_REAL_BITS == 32
/* clang-format off */
INLINE lane lane_min(lane a, lane b) { PTX_2("min.", a, b); return a; }
INLINE lane lane_max(lane a, lane b) { PTX_2("max.", a, b); return a; }
/* clang-format on */
INLINE lane_bits bits_of(lane x) { return __float_as_uint(x.value); }
INLINE lane lane_of(lane_bits bits) { return {__uint_as_float(bits)}; }
#else
INLINE lane lane_min(lane a, lane b) { return lane_select(lane_less(a, b), a, b); }
INLINE lane lane_max(lane a, lane b) { return lane_select(lane_less(b, a), a, b); }
INLINE lane_bits bits_of(lane x) { return (lane_bits)__double_as_longlong(x.value); }
INLINE lane lane_of(lane_bits bits) { return {__longlong_as_double((long long)bits)}; }
#endif

#endif
