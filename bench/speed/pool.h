/* Gaussian matrices of every shape, cut from one run of numbers that is generated once. */
#ifndef BSVD_SPEED_POOL_H
#define BSVD_SPEED_POOL_H

#include "support/matrices.h"

/* How many matrices of a shape make a pool: about `entries` numbers, and at least one matrix. */
int64_t pool_count(int64_t entries, int64_t rows, int64_t cols);

/* A pool that lasts until the next call. Each `variant` has other matrices. The seed must be the
 * same in every call. */
matrices pool_gaussian(bsvd_dtype dtype, int64_t rows, int64_t cols, int variant, uint64_t seed);

#endif
