/* A sum to which any threads add in any order, with the same bits. One pass over the terms finds
 * their largest exponent. A second rounds each to a fixed point that lies 8 bits (float64: 9) below
 * the last bit of the largest, and adds it as an integer. A single term comes out as it went in.
 * There is room for 2^31 terms. */
#ifndef BSVD_BATCH_FIXED_SUM_H
#define BSVD_BATCH_FIXED_SUM_H

#include <string.h>

#include "factor/ranges.h"

enum {
    LIMBS = BY_PRECISION(1, 2),
    LIMB_BITS = 31, /* of the lower limb of a term */
    GUARD_BITS = BY_PRECISION(8, 9),
    INFINITE_RANK = BY_PRECISION(255, 2047) /* and NaN has one more */
};

/* It starts as zeros. */
typedef struct fixed_sum {
    unsigned long long limbs[LIMBS]; /* the highest first, in two's complement */
    unsigned top;                    /* the largest rank */
} fixed_sum;

#ifdef __CUDACC__
INLINE void add_at_once(unsigned long long *sum, unsigned long long x) { atomicAdd(sum, x); }

INLINE void raise_at_once(unsigned *top, unsigned x) {
    if (x > *(volatile unsigned *)top)
        atomicMax(top, x);
}
#else
/* NOLINTBEGIN(readability-non-const-parameter): the builtins write through them */
INLINE void add_at_once(unsigned long long *sum, unsigned long long x) {
    __atomic_fetch_add(sum, x, __ATOMIC_RELAXED);
}

INLINE void raise_at_once(unsigned *top, unsigned x) {
    unsigned seen = __atomic_load_n(top, __ATOMIC_RELAXED);
    while (x > seen &&
           !__atomic_compare_exchange_n(top, &seen, x, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
    }
}
/* NOLINTEND(readability-non-const-parameter) */
#endif

/* The first pass, or if `adds` the second. Beside an infinity, only the signs of such count. A
 * thread that `is_alone` needs no atomics. */
INLINE void take_term(fixed_sum *sum, real term, bool adds, bool is_alone) {
    const real_bits hidden = (real_bits)1 << FRACTION_BITS;
    real_bits bits;
    memcpy(&bits, &term, sizeof bits);
    if (term == 0)
        return;
    const unsigned stored = (unsigned)(bits >> FRACTION_BITS) & INFINITE_RANK;
    const unsigned rank = stored == 0 ? 1 : stored + (term != term);
    if (!adds) {
        if (is_alone)
            sum->top = rank > sum->top ? rank : sum->top;
        else
            raise_at_once(&sum->top, rank);
        return;
    }
    const unsigned shift = sum->top - rank;
    if (shift > FRACTION_BITS + GUARD_BITS + 1 || (sum->top >= INFINITE_RANK && shift > 0))
        return;
    const uint64_t digits = (uint64_t)((bits & (hidden - 1)) | (stored ? hidden : 0)) << GUARD_BITS;
    const uint64_t sign = -(uint64_t)(bits >> (BSVD_REAL_BITS - 1));
    const uint64_t fixed = (digits + (UINT64_C(1) << shift >> 1)) >> shift;
    UNROLL
    for (int k = 0; k < LIMBS; k++) {
        const uint64_t limb = k == 0 ? fixed >> (LIMBS - 1) * LIMB_BITS : fixed % (1U << LIMB_BITS);
        const uint64_t with_sign = (limb ^ sign) - sign;
        if (is_alone)
            sum->limbs[k] += with_sign;
        else
            add_at_once(&sum->limbs[k], with_sign);
    }
}

/* As an output: without -0, and with the one NaN. */
INLINE real total_of(const fixed_sum *sum) {
    real total = (real)(int64_t)sum->limbs[0];
    if (LIMBS > 1) {
        const int64_t low = (int64_t)sum->limbs[LIMBS - 1], limb = INT64_C(1) << LIMB_BITS;
        const int64_t high = (int64_t)sum->limbs[0] + low / limb;
        total = (real)high * (real)limb + (real)(low % limb);
    }
    if (sum->top > INFINITE_RANK || (sum->top == INFINITE_RANK && total == 0)) {
        const lane nan = lane_nan();
        memcpy(&total, &nan, sizeof total);
        return total;
    }
    if (sum->top == INFINITE_RANK)
        return total * REAL_INF;
    const int exponent = (int)sum->top - INFINITE_RANK / 2 - FRACTION_BITS - GUARD_BITS;
    return BY_PRECISION(ldexpf, ldexp)(total, exponent) + 0;
}

#endif
