/* Sets IEEE's default arithmetic for a while: round to nearest, subnormals kept, no traps. Leaving
 * restores the caller's mode and exception flags. */
#ifndef BSVD_LANE_FLOAT_MODE_H
#define BSVD_LANE_FLOAT_MODE_H

#ifndef __cplusplus
_Static_assert(sizeof 0.1 == sizeof(double),
               "bsvd cannot be built with single-precision constants");
#endif

#if defined(__x86_64__)
#include <xmmintrin.h>

/* <fenv.h> would also save the x87 unit, which takes longer than a 3x3 SVD. */
typedef unsigned float_mode;

static inline float_mode float_mode_enter(void) {
    const float_mode saved = _mm_getcsr();
    _mm_setcsr(_MM_MASK_MASK | (saved & _MM_EXCEPT_MASK));
    return saved;
}

static inline void float_mode_leave(float_mode saved) { _mm_setcsr(saved); }

#else
#include <fenv.h>

typedef fenv_t float_mode;

static inline float_mode float_mode_enter(void) {
    float_mode saved;
    (void)fegetenv(&saved);
    (void)fesetenv(FE_DFL_ENV);
    return saved;
}

static inline void float_mode_leave(float_mode saved) { (void)fesetenv(&saved); }

#endif
#endif
