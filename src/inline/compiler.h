/* Keeps the arithmetic as it is written, whatever flags the caller compiles with.
 *
 *     GCC       takes options for each function
 *     Clang     ignores its pragma against contraction under -ffp-contract=fast, but fuses nothing
 *               that may trap; on AArch64 it does, and only lane_rounded stops it
 *     a GPU     has inline/ptx_lane.h
 *
 * All functions are inline, since an unoptimised build would else compile the unused ones too. */
#ifndef BSVD_INLINE_COMPILER_H
#define BSVD_INLINE_COMPILER_H

#include "inline/standard.h"

#define BSVD_FIXED_SIZES

#include "factor/shapes.h"
#include "lane/real.h"

#undef OUTLINE
#if defined(__CUDA_ARCH__)
#define OUTLINE static inline __device__ __attribute__((noinline))
#define END_STRICT_ARITHMETIC
#elif defined(__clang__)
#define OUTLINE static inline __attribute__((noinline))
#undef ROLLED /* it would keep even a loop of one turn, and so its arrays in memory */
#define ROLLED
#if defined(__x86_64__) || __clang_major__ >= 16
_Pragma("float_control(precise, on, push)") _Pragma("clang fp contract(off) exceptions(maytrap)")
#define END_STRICT_ARITHMETIC _Pragma("float_control(pop)")
#else /* there the pragmas would last beyond the header */
#define END_STRICT_ARITHMETIC
#endif
#else
#undef INLINE
#define INLINE                                                                                     \
    static inline __attribute__((                                                                  \
        __optimize__("no-fast-math", "fp-contract=off", "no-math-errno", "no-trapping-math")))
#define OUTLINE INLINE __attribute__((noinline))
#define END_STRICT_ARITHMETIC
#endif

#ifdef __cplusplus
#define CONSTANT static constexpr
#define CHECK_CONSTANT(holds) static_assert(holds, "")
#else
#define CONSTANT const
#define CHECK_CONSTANT(holds)
#endif

#endif
