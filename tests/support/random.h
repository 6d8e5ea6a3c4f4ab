/* Seeded random numbers with the same bits on every machine, compiler and C library. */
#ifndef BSVD_SUPPORT_RANDOM_H
#define BSVD_SUPPORT_RANDOM_H

#include <stdint.h>

typedef struct rng {
    uint64_t state;
} rng;

/* Each pair of a seed and a stream number starts a sequence of its own. */
rng rng_new(uint64_t seed, uint64_t stream);

uint64_t rng_bits(rng *r);
int64_t rng_below(rng *r, int64_t limit); /* 0 to limit - 1; limit is positive */
double rng_uniform(rng *r);               /* in [0, 1) */
double rng_gaussian(rng *r);              /* mean 0, variance 1 */

#endif
