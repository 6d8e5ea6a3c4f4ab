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

typedef enum points_pass { PLAN_SPANS, SUM_POINTS, MERGE_SUMMARIES, FIND_GRADIENTS } points_pass;

/* Summaries, their gradients or frames. The same fields of all lie side by side. */
typedef struct record_array {
    void *data;
    int64_t fields, pitch; /* an absent one has no fields */
} record_array;

typedef struct span_plan span_plan; /* see batch/selection.h */

/* The clouds are the `sets` of one table after another. An entry is an index, or without indices a
 * row of the table. Operands that go with the entries have them as rows, and have a column for each
 * set, unless offsets cut a single one. */
typedef struct points_job {
    bsvd_dtype dtype;
    batch_shape batch; /* of the tables */
    points_pass pass;
    summary_kind kind;
    int level;
    bool centres, pivots;
    bool samples; /* only the long clouds, by a sample; the others get summaries of zeros */
    bool repeats; /* the summaries of a cloud whose frames are not new are there already */
    int64_t sets, entries, dims;
    int64_t rows;              /* or summaries to merge: of each cloud, or with a plan the most */
    operand points[ROW_PARTS]; /* absent weights are ones */
    operand offsets, indices;
    span_plan *plan; /* NULL where all clouds are alike, and need none */
    int64_t most_slots;
    record_array frames;          /* absent ones are none */
    record_array known;           /* the summaries to merge, or the clouds' own for the gradients */
    record_array grad_summary;    /* for the gradients */
    record_array summaries;       /* written by the sums and the merges: one for each span */
    operand gradients[ROW_PARTS]; /* if one overflows, that is added to `status` */
    int32_t *status;
} points_job;

HOST_DEVICE int64_t cloud_count(const points_job *job) { return job->batch.count * job->sets; }
HOST_DEVICE bool has_offsets(const points_job *job) { return is_asked_for(job->offsets.dtype); }
HOST_DEVICE bool has_indices(const points_job *job) { return is_asked_for(job->indices.dtype); }
HOST_DEVICE bool has_selection(const points_job *job) {
    return has_offsets(job) || has_indices(job);
}

/* Of a cloud, as far as the host can tell. */
static inline int64_t typical_rows(const points_job *job) {
    return has_offsets(job) && job->sets > 0 ? divide_up(job->rows, job->sets) : job->rows;
}

/* c' = b' a' has the same bits, so a back end may take whichever way round suits it. */
static inline matmul_job matmul_transposed(const matmul_job *job) {
    matmul_job flipped = *job;
    flipped.a = operand_transposed(job->b);
    flipped.b = operand_transposed(job->a);
    flipped.c = operand_transposed(job->c);
    return flipped;
}

#endif
