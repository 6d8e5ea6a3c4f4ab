/* What the arithmetic takes from the standard headers. NVRTC has none, and elsewhere their names
 * would not match the prefixed ones (cmake/inline.cmake). */
#ifndef BSVD_INLINE_STANDARD_H
#define BSVD_INLINE_STANDARD_H

typedef unsigned char uint8_t;
typedef int int32_t;
typedef unsigned uint32_t;
typedef long long int64_t;
typedef unsigned long long uint64_t;
typedef unsigned long uintptr_t;

#define INT64_C(x) ((int64_t)(x))
#define UINT64_C(x) ((uint64_t)(x))

#define FLT_MANT_DIG 24
#define FLT_EPSILON 0x1p-23F
#define FLT_MIN 0x1p-126F
#define FLT_MAX 0x1.fffffep127F
#define DBL_MANT_DIG 53
#define DBL_EPSILON 0x1p-52
#define DBL_MIN 0x1p-1022
#define DBL_MAX 0x1.fffffffffffffp1023

#ifdef __cplusplus
#define NULL nullptr
#else
#define NULL ((void *)0)
#endif

#ifdef __CUDA_ARCH__
#define INFINITY __int_as_float(0x7f800000)
#else
#define INFINITY __builtin_inff()
#define FLT_EVAL_METHOD __FLT_EVAL_METHOD__
#define memcpy __builtin_memcpy
#define fmaf __builtin_fmaf
#define fma __builtin_fma
#define sqrtf __builtin_sqrtf
#define sqrt __builtin_sqrt
#define fabsf __builtin_fabsf
#define fabs __builtin_fabs
#endif

#endif
