/* The vocabulary that the arithmetic is written in. A `lane` holds one real from each of LANE_WIDTH
 * matrices, and a `mask` one truth value from each. Lanes take + - * / and masks take & |.
 *
 * Every instruction set provides these, and all give the same bits:
 *
 *     lane_set(x)             x in every position
 *     lane_fma(a, b, c)       a * b + c, rounded once
 *     lane_sqrt, lane_abs
 *     lane_min, lane_max      unspecified if an argument is NaN
 *     lane_less, lane_equal   false if an argument is NaN
 *     lane_select(m, a, b)    a where m holds, else b
 *     mask_not(m)
 *     mask_any(m)             for skipping work only: the neighbours' answers are in it
 *     bits_of, lane_of        to and from `lane_bits`, unsigned integers that take + - & | ^ << >>
 */
#ifndef BSVD_LANE_LANE_H
#define BSVD_LANE_LANE_H

#include "lane/real.h"

#if defined(BSVD_LANE_AVX512)
#include "lane/avx512.h"
#elif defined(BSVD_LANE_AVX2)
#include "lane/avx2.h"
#elif defined(BSVD_LANE_NEON)
#include "lane/neon.h"
#else
#include "lane/scalar.h"
#endif

#define LANE_WIDTH ((int)(sizeof(lane) / sizeof(real)))

INLINE lane lane_zero(void) { return lane_set(0); }
INLINE lane lane_one(void) { return lane_set(1); }
INLINE mask mask_none(void) { return lane_less(lane_zero(), lane_zero()); }

INLINE mask lane_at_most(lane a, lane b) { return lane_less(a, b) | lane_equal(a, b); }

/* mask_any without the GPU's vote, for a branch that threads may take alone. */
INLINE bool mask_needs(mask m) { return BY_PLATFORM(mask_any(m), m); }

/* `x`, in a register. GCC would rather load an x86 vector again for each FMA than copy it. */
INLINE lane lane_held(lane x) {
#if defined(BSVD_LANE_AVX512) || defined(BSVD_LANE_AVX2)
    __asm__("" : "+v"(x));
#endif
    return x;
}

/* A product that is about to be added. Where bsvd/inline.h cannot turn off contraction, this keeps
 * the two apart. Its test finds any sum that lacks it. */
INLINE lane lane_rounded(lane x) {
#if defined(BSVD_INLINE_COMPILER_H) && defined(__clang__) && defined(__aarch64__) &&               \
    !defined(__CUDA_ARCH__)
    __asm__("" : "+w"(x));
#endif
    return x;
}

/* `x` where `keep` holds, else +0. */
INLINE lane lane_keep(mask keep, lane x) { return lane_select(keep, x, lane_zero()); }

/* The one NaN that the library writes. Those that arithmetic makes differ between processors. */
INLINE lane lane_nan(void) {
    return lane_of(bits_of(lane_set(REAL_INF)) | bits_of(lane_set((real)1.5)));
}

/* `x` as an output: with that NaN for any other, and +0 for -0. */
INLINE lane lane_canonical(lane x) {
    return lane_select(lane_equal(x, x), x + lane_zero(), lane_nan());
}

#endif
