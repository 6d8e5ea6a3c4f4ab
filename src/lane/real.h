/* The precision of one compilation: every kernel is compiled once with BSVD_REAL_BITS=32 and once
 * with 64. */
#ifndef BSVD_LANE_REAL_H
#define BSVD_LANE_REAL_H

#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>

#if defined(__FAST_MATH__) || __FINITE_MATH_ONLY__ || FLT_EVAL_METHOD == 1 || FLT_EVAL_METHOD == 2
#error "bsvd needs IEEE arithmetic in the declared type: no fast-math and no excess precision"
#endif

/* BY_PRECISION picks its first argument for float32 and its second for float64. */
#if BSVD_REAL_BITS == 32
#define BY_PRECISION(single, wide) single
#elif BSVD_REAL_BITS == 64
#define BY_PRECISION(single, wide) wide
#else
#error "BSVD_REAL_BITS must be 32 or 64"
#endif

typedef BY_PRECISION(float, double) real;
typedef BY_PRECISION(uint32_t, uint64_t) real_bits;

/* BY_PLATFORM picks its first argument for the CPU and its second for the GPU. */
#ifdef __CUDACC__
#define BY_PLATFORM(cpu, gpu) gpu
#else
#define BY_PLATFORM(cpu, gpu) cpu
#endif

/* A size or position within a tile. A GPU's integers have 32 bits, so the build asks for more only
 * for the kernels that have whole long matrices as tiles. */
#ifdef BSVD_LONG_TILES
typedef int64_t idx;
#else
typedef BY_PLATFORM(int64_t, int) idx;
#endif

#define REAL_EPS BY_PRECISION(FLT_EPSILON, DBL_EPSILON)
#define REAL_MAX BY_PRECISION(FLT_MAX, DBL_MAX)
#define REAL_MIN BY_PRECISION(FLT_MIN, DBL_MIN)
#define REAL_INF ((real)INFINITY)

/* On the GPU an array stays in registers only if every index is a constant, which takes inlining
 * and full unrolling. OUTLINE is for the loops over long sides, which need one copy only. */
#ifdef __CUDACC__
#define INLINE static __device__ __forceinline__
#define OUTLINE [[maybe_unused]] static __device__ __noinline__
#define OUTLINE_ON_CPU INLINE /* a call would cost the kernel around it registers and speed */
#define UNROLL _Pragma("unroll")
#define UNROLL_FULLY UNROLL /* on the CPU too */
#define ROLLED _Pragma("unroll 1")
#else
#if defined(__NO_INLINE__) || defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define INLINE static inline /* to force it would make such a build take minutes */
#else
#define INLINE static inline __attribute__((always_inline))
#endif
#define OUTLINE static __attribute__((noinline, unused))
#define OUTLINE_ON_CPU OUTLINE
#define UNROLL_FULLY _Pragma("GCC unroll 16")
#define ROLLED _Pragma("GCC unroll 1")
#endif

/* The build marks the files whose tiles have constant sizes, which on the CPU are at most 6. That
 * changes only which loops are unrolled. */
#ifdef BSVD_FIXED_SIZES
enum { HAS_FIXED_SIZES = true };
#else
enum { HAS_FIXED_SIZES = false };
#endif
#if defined(__CUDACC__) && !defined(BSVD_FIXED_SIZES)
#define UNROLL_IF_FIXED ROLLED /* nvcc would make four copies */
#else
#define UNROLL_IF_FIXED UNROLL
#endif
/* Clang would unroll before it knows the sizes, and take minutes. */
#if !defined(__CUDACC__) && !defined(__clang__) && defined(BSVD_FIXED_SIZES)
#define UNROLL _Pragma("GCC unroll 6")
#elif !defined(__CUDACC__)
#define UNROLL
#endif

#endif
