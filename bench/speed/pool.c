#include "pool.h"

#include "support/random.h"

/* Too many for a branch predictor to learn. */
enum { POOL_ENTRIES = 1 << 18 };
/* A prime, so that the matrices and points of two variants do not line up. */
enum { VARIANT_STEP = 4099 };

int64_t pool_count(int64_t entries, int64_t rows, int64_t cols) {
    return 1 + entries / (rows * cols);
}

matrices pool_gaussian(bsvd_dtype dtype, int64_t rows, int64_t cols, int variant, uint64_t seed) {
    static matrices runs[2];
    matrices *run = &runs[dtype == BSVD_FLOAT64];
    const int64_t count = pool_count(POOL_ENTRIES, rows, cols);
    const int64_t first = (int64_t)variant * VARIANT_STEP, needed = first + count * rows * cols;
    if (needed > run->count) {
        matrices_free(run);
        *run = matrices_new(dtype, needed + POOL_ENTRIES, 1, 1);
        rng random = rng_new(seed, 0);
        for (int64_t i = 0; i < run->count; i++)
            matrices_set(run, i, 0, 0, rng_gaussian(&random));
    }
    return (matrices){matrices_view(run, first, 0).data, dtype, count, rows, cols};
}
