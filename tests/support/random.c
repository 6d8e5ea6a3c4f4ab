/* Steele, Lea and Flood's SplitMix64, and Marsaglia's polar method on top of it. */
#include "random.h"

#include "portable_math.h"

#include <math.h>

static uint64_t scramble(uint64_t x) {
    x = (x ^ (x >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    x = (x ^ (x >> 27)) * UINT64_C(0x94d049bb133111eb);
    return x ^ (x >> 31);
}

rng rng_new(uint64_t seed, uint64_t stream) {
    rng from_seed = {seed};
    return (rng){scramble(rng_bits(&from_seed) ^ stream)};
}

uint64_t rng_bits(rng *r) {
    r->state += UINT64_C(0x9e3779b97f4a7c15);
    return scramble(r->state);
}

int64_t rng_below(rng *r, int64_t limit) { return (int64_t)(rng_bits(r) % (uint64_t)limit); }

double rng_uniform(rng *r) { return (double)(rng_bits(r) >> 11) * 0x1p-53; }

double rng_gaussian(rng *r) {
    for (;;) {
        const double x = 2 * rng_uniform(r) - 1;
        const double y = 2 * rng_uniform(r) - 1;
        const double square = x * x + y * y;
        if (square > 0 && square < 1)
            return x * sqrt(-2 * portable_log(square) / square);
    }
}
