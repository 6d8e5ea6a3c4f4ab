/* A checked call, as the API hands it to a back end. Batch dimensions are merged and shared by all
 * operands, the batch is not empty, and a wide problem is transposed into a tall one. A job's
 * `dtype` is the one that it is computed in. */
#ifndef BSVD_BATCH_JOB_H
#define BSVD_BATCH_JOB_H

#include "batch/operand.h"
#include "ops/form.h"
#include "ops/points/records.h"

/* a = w diag(s) v', where a is m x n with m >= n, w is m x n or m x m, and s is one column. In
 * a job for `eigh`, a = v diag(s) v', and w is absent. Its workspace is that of the SVD. */
typedef struct svd_job {
    bsvd_dtype dtype;
    batch_shape batch;
    operand a, w, s, v;
    const void *outer_largest; /* see svd_state; NULL, or one real for each matrix */
    int32_t *status;
    svd_task task;
    void *largest; /* NULL; or on a GPU, a QR leaves its `outer_largest` here */
} svd_job;

/* c = a b, and c is not empty. */
typedef struct matmul_job {
    bsvd_dtype dtype;
    batch_shape batch;
    operand a, b, c;
} matmul_job;

/* The operands are in the order of the public function's arguments, and vectors are columns. */
typedef struct geometry_job {
    bsvd_dtype dtype;
    batch_shape batch;
    operand inputs[MAX_INPUTS], outputs[MAX_OUTPUTS];
    int32_t *status;
    geometry_form form;
    geometry_task task;
} geometry_job;

typedef enum points_pass { SUM_POINTS, MERGE_SUMMARIES, FIND_GRADIENTS } points_pass;

/* Summaries, their gradients and frames are the rows of their operands. */
typedef struct points_job {
    bsvd_dtype dtype;
    batch_shape batch;
    points_pass pass;
    bool repeats;       /* the summaries of a cloud whose frames are not new are there already */
    int64_t rows, dims; /* of the points, or of `known` when merging */
    operand points[ROW_PARTS];    /* absent weights are ones */
    operand frames;               /* absent ones are none */
    operand known;                /* the summaries to merge, or the cloud's own for the gradients */
    operand grad_summary;         /* for the gradients */
    operand summaries;            /* written by the other two passes: one for each span */
    operand gradients[ROW_PARTS]; /* if one overflows, that is added to `status` */
    int32_t *status;
} points_job;

/* c' = b' a' has the same bits, so a back end may take whichever way round suits it. */
static inline matmul_job matmul_transposed(const matmul_job *job) {
    matmul_job flipped = *job;
    flipped.a = operand_transposed(job->b);
    flipped.b = operand_transposed(job->a);
    flipped.c = operand_transposed(job->c);
    return flipped;
}

#endif
