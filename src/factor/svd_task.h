/* What is wanted of the SVD of a tall or square matrix. */
#ifndef BSVD_FACTOR_SVD_TASK_H
#define BSVD_FACTOR_SVD_TASK_H

#include "bsvd.h"
#include "factor/shapes.h"

typedef struct svd_task {
    bool wide;      /* the caller's Vh is w', not v' */
    bool is_signed; /* only for a square matrix that is not empty */
    bool needs_w;   /* a factor can be needed though not asked for: signs come from Vh */
    bool needs_v;
    bool any_signs;       /* the sign rule may be skipped */
    bool keeps_scale;     /* the values stay as factor/scale.h scales the matrix */
    bool last_extra_only; /* after a QR, column n of w is the last column of the full factor */
    int max_sweeps;
    bsvd_dtype input_type;  /* in which the sign rule compares */
    bsvd_dtype values_type; /* which S may overflow */
} svd_task;

/* The task as nearly every caller has it. A kernel for that alone sets it again, in constants. */
static inline bool is_usual(svd_task task, bsvd_dtype type) {
    return task.needs_w && task.needs_v && !task.is_signed && !task.any_signs &&
           !task.keeps_scale && task.input_type == type && task.values_type == type;
}

HOST_DEVICE svd_task as_usual(svd_task task, bsvd_dtype type) {
    task.needs_w = task.needs_v = true;
    task.is_signed = task.any_signs = task.keeps_scale = false;
    task.input_type = task.values_type = type;
    return task;
}

/* The same task for the transposed matrix. */
HOST_DEVICE svd_task task_mirrored(svd_task task) {
    svd_task mirrored = task;
    mirrored.wide = !task.wide;
    mirrored.needs_w = task.needs_v;
    mirrored.needs_v = task.needs_w;
    return mirrored;
}

/* Which column of the full factor is column j of w. */
HOST_DEVICE int64_t full_column(const svd_task *task, int64_t j, int64_t m, int64_t n) {
    return task->last_extra_only && j == n ? m - 1 : j;
}

/* The task for the R of a tall matrix. A wide one takes its signs from the long vectors later. */
static inline svd_task task_for_r(svd_task task) {
    task.needs_v = task.needs_v || task.needs_w;
    task.wide = false;
    return task;
}

#endif
