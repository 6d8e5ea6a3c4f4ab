/* bsvd for one 2x2, 3x3 or 4x4 matrix, inside your own kernel or loop. It needs no library but
 * libm, and works in C11, C++17, CUDA and NVRTC. Each function gives the bits and the status of the
 * batched call of the same name in bsvd.h, under that call's default options.
 *
 * These are the functions for 3x3 floats. The others have 2 or 4 for the 3, and d for doubles:
 *
 *   int32_t bsvd_svd3f(const float a[9], float u[9], float s[3], float vh[9], uint32_t flags);
 *   int32_t bsvd_eigh3f(const float a[9], float w[3], float v[9]);
 *   int32_t bsvd_polar3f(const float a[9], float q[9], float p[9]);
 *   int32_t bsvd_nearest_rotation3f(const float a[9], float r[9]);
 *
 *   int32_t bsvd_svd3f_backward(const float u[9], const float s[3], const float vh[9],
 *                               const float grad_u[9], const float grad_s[3],
 *                               const float grad_vh[9], float grad_a[9], uint32_t flags);
 *   int32_t bsvd_eigh3f_backward(const float w[3], const float v[9], const float grad_w[3],
 *                                const float grad_v[9], float grad_a[9], uint32_t flags);
 *   int32_t bsvd_polar3f_backward(const float a[9], const float grad_q[9], const float grad_p[9],
 *                                 float grad_a[9]);
 *   int32_t bsvd_nearest_rotation3f_backward(const float a[9], const float grad_r[9],
 *                                            float grad_a[9]);
 *
 * Matrices are row by row. The result is 0 or an OR of bsvd_status_flags. A NULL output is skipped,
 * a NULL gradient of an output stands for zeros, and an output may be the same array as an input.
 * `flags` is 0 or an OR of BSVD_SIGNED, for the SVD, and BSVD_NO_NOISE_RULE, for a backward. Any
 * other bit gives NaN and BSVD_STATUS_INVALID.
 *
 * A GPU thread may call them alone, whatever the rest of its warp does.
 *
 * SPDX-License-Identifier: MIT */
#ifndef BSVD_INLINE_H
#define BSVD_INLINE_H

#if !defined(__GNUC__) && !defined(__CUDACC_RTC__)
#error "bsvd/inline.h needs GCC, Clang, nvcc or NVRTC"
#elif defined(__cplusplus) && __cplusplus < 201703L
#error "bsvd/inline.h needs C++17 or later"
#elif defined(__FAST_MATH__) || __FINITE_MATH_ONLY__ || defined(__ASSOCIATIVE_MATH__) ||           \
    defined(__RECIPROCAL_MATH__) || defined(__NO_SIGNED_ZEROS__)
#error "bsvd/inline.h cannot keep its bits under fast-math: add -fno-fast-math for this file"
#else

#ifndef __CUDACC_RTC__ /* which has no standard headers */
#include <stdbool.h>
#ifdef __x86_64__
#include <xmmintrin.h>
#else
#include <fenv.h>
#endif

#include <bsvd.h>
#endif

#ifdef __cplusplus
static_assert(sizeof 0.1 == sizeof(double), "bsvd/inline.h cannot take single-precision constants");
#endif

#ifdef __CUDACC__
#define BSVD_INLINE static __host__ __device__ __forceinline__
#else
#define BSVD_INLINE static inline
#endif

#include <bsvd/inline_source.h> /* the library's own arithmetic, under names that start with bsvd_ */

#endif
#endif
