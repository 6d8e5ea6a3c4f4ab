/* A checked call, as the API hands it to a back end. Batch dimensions are merged and shared by all
 * operands, the batch is not empty, and a wide problem is transposed into a tall one. */
#ifndef BSVD_JOB_H
#define BSVD_JOB_H

#include <stdbool.h>
#include <stdint.h>

#include "bsvd.h"

/* The longest side that the SVD and its backward take. */
enum { MAX_SIDE = 32 };

typedef struct batch_shape {
    int64_t count;
    int dims; /* at least 1; the last varies fastest */
    int64_t size[BSVD_MAX_BATCH_DIMS];
} batch_shape;

typedef struct operand {
    void *data; /* NULL if absent or empty; `rows` and `cols` hold all the same */
    int64_t rows, cols;
    int64_t row_stride, col_stride;
    int64_t batch_stride[BSVD_MAX_BATCH_DIMS];
} operand;

typedef struct svd_task {
    bool wide;      /* the caller's Vh is w', not v' */
    bool is_signed; /* only for a square matrix that is not empty */
    bool needs_w;   /* a factor can be needed though not asked for: signs come from Vh */
    bool needs_v;
    int max_sweeps;
} svd_task;

/* a = w diag(s) v', where a is m x n with m >= n, w is m x n or m x m, and s is one column. */
typedef struct svd_job {
    bsvd_dtype dtype;
    batch_shape batch;
    operand a, w, s, v;
    int32_t *status;
    svd_task task;
} svd_job;

typedef struct backward_task {
    bool has_vectors; /* whether u or v has a cotangent */
    bool noise_rule;
    double tie_rtol; /* negative for the default */
} backward_task;

/* grad_a is m x n with m >= n. `u` has extra columns only if they have a cotangent. */
typedef struct backward_job {
    bsvd_dtype dtype;
    batch_shape batch;
    operand u, s, v, grad_u, grad_s, grad_v, grad_a;
    int32_t *status;
    backward_task task;
} backward_job;

/* c = a b, and c is not empty. */
typedef struct matmul_job {
    bsvd_dtype dtype;
    batch_shape batch;
    operand a, b, c;
} matmul_job;

static inline int64_t divide_up(int64_t a, int64_t b) { return a / b + (a % b != 0); }

static inline operand operand_transposed(operand x) {
    operand flipped = x;
    flipped.rows = x.cols;
    flipped.cols = x.rows;
    flipped.row_stride = x.col_stride;
    flipped.col_stride = x.row_stride;
    return flipped;
}

/* c' = b' a' has the same bits, so a back end may take whichever way round suits it. */
static inline matmul_job matmul_transposed(const matmul_job *job) {
    matmul_job flipped = *job;
    flipped.a = operand_transposed(job->b);
    flipped.b = operand_transposed(job->a);
    flipped.c = operand_transposed(job->c);
    return flipped;
}

/* The lanes of scratch that core/factors.h needs for a matrix of this many rows. */
static inline int svd_scratch_size(int rows, bool is_signed) {
    return rows * (is_signed && rows > 2 ? rows : 2);
}

#endif
