/* A checked call, as the API hands it to a back end. Batch dimensions are merged and shared by all
 * operands, the batch is not empty, and a wide problem is transposed into a tall one. A job's
 * `dtype` is the one that it is computed in. */
#ifndef BSVD_JOB_H
#define BSVD_JOB_H

#include <stdbool.h>
#include <stdint.h>

#include "bsvd.h"
#include "shapes.h"

typedef struct batch_shape {
    int64_t count;
    int dims; /* at least 1; the last varies fastest */
    int64_t size[BSVD_MAX_BATCH_DIMS];
} batch_shape;

typedef struct operand {
    void *data; /* NULL if absent or empty; `rows` and `cols` hold all the same */
    bsvd_dtype dtype;
    int64_t rows, cols;
    int64_t row_stride, col_stride;
    int64_t batch_stride[BSVD_MAX_BATCH_DIMS];
} operand;

typedef struct svd_task {
    bool wide;      /* the caller's Vh is w', not v' */
    bool is_signed; /* only for a square matrix that is not empty */
    bool needs_w;   /* a factor can be needed though not asked for: signs come from Vh */
    bool needs_v;
    bool any_signs;       /* the sign rule may be skipped */
    bool keeps_scale;     /* the values stay as core/scale.h scales the matrix */
    bool last_extra_only; /* after a QR, column n of w is the last column of the full factor */
    int max_sweeps;
    bsvd_dtype input_type;  /* in which the sign rule compares */
    bsvd_dtype values_type; /* which S may overflow */
} svd_task;

/* a = w diag(s) v', where a is m x n with m >= n, w is m x n or m x m, and s is one column. */
typedef struct svd_job {
    bsvd_dtype dtype;
    batch_shape batch;
    operand a, w, s, v;
    const void *outer_largest; /* see svd_state; NULL, or one real for each matrix */
    int32_t *status;
    svd_task task;
} svd_job;

typedef struct backward_task {
    bool has_vectors; /* whether u or v has a cotangent */
    bool has_grad_s;
    bool has_all; /* whether u, s and v all have one */
    bool noise_rule;
    bsvd_dtype cotangent_type; /* the narrowest of the inputs' */
    bsvd_dtype result_type;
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

/* Within the library: c = a b, c += a b or c -= a b. */
typedef enum product_mode { PRODUCT_SET, PRODUCT_ADD, PRODUCT_SUBTRACT } product_mode;

/* The type of an absent operand is 0. */
SHARED_RULE bool is_asked_for(bsvd_dtype type) { return (int)type != 0; }

static inline int element_size(bsvd_dtype type) {
    return type == BSVD_FLOAT64 ? 8 : type == BSVD_FLOAT32 ? 4 : 2;
}

static inline operand operand_part(operand x, int64_t first_row, int64_t first_col, int64_t rows,
                                   int64_t cols) {
    const int64_t offset = first_row * x.row_stride + first_col * x.col_stride;
    x.data =
        x.data && rows > 0 && cols > 0 ? (char *)x.data + offset * element_size(x.dtype) : NULL;
    x.rows = rows;
    x.cols = cols;
    return x;
}

/* The library's own memory as an operand, with the matrices `stride` elements apart. */
static inline operand operand_over(void *data, bsvd_dtype type, const batch_shape *batch,
                                   int64_t rows, int64_t cols, int64_t row_stride,
                                   int64_t col_stride, int64_t stride) {
    operand x = {rows > 0 && cols > 0 ? data : NULL, type, rows, cols, row_stride, col_stride, {0}};
    for (int d = batch->dims - 1; d >= 0; stride *= batch->size[d--])
        x.batch_stride[d] = stride;
    return x;
}

static inline operand operand_transposed(operand x) {
    operand flipped = x;
    flipped.rows = x.cols;
    flipped.cols = x.rows;
    flipped.row_stride = x.col_stride;
    flipped.col_stride = x.row_stride;
    return flipped;
}

/* A batch of vectors, given as columns or as rows. */
static inline operand operand_column(operand x) { return x.cols == 1 ? x : operand_transposed(x); }

/* c' = b' a' has the same bits, so a back end may take whichever way round suits it. */
static inline matmul_job matmul_transposed(const matmul_job *job) {
    matmul_job flipped = *job;
    flipped.a = operand_transposed(job->b);
    flipped.b = operand_transposed(job->a);
    flipped.c = operand_transposed(job->c);
    return flipped;
}

/* The task as nearly every caller has it. A kernel for that alone sets it again, in constants. */
static inline bool is_usual(svd_task task, bsvd_dtype type) {
    return task.needs_w && task.needs_v && !task.is_signed && !task.any_signs &&
           !task.keeps_scale && task.input_type == type && task.values_type == type;
}

SHARED_RULE svd_task as_usual(svd_task task, bsvd_dtype type) {
    task.needs_w = task.needs_v = true;
    task.is_signed = task.any_signs = task.keeps_scale = false;
    task.input_type = task.values_type = type;
    return task;
}

/* The same task for the transposed matrix. */
SHARED_RULE svd_task task_mirrored(svd_task task) {
    svd_task mirrored = task;
    mirrored.wide = !task.wide;
    mirrored.needs_w = task.needs_v;
    mirrored.needs_v = task.needs_w;
    return mirrored;
}

/* Which column of the full factor is column j of w. */
SHARED_RULE int64_t full_column(const svd_task *task, int64_t j, int64_t m, int64_t n) {
    return task->last_extra_only && j == n ? m - 1 : j;
}

/* The task for the R of a tall matrix. A wide one takes its signs from the long vectors later. */
static inline svd_task task_for_r(svd_task task) {
    task.needs_v = task.needs_v || task.needs_w;
    task.wide = false;
    return task;
}

#endif
