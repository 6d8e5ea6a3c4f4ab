/* What the API asks of a back end. */
#ifndef BSVD_BATCH_BACKEND_H
#define BSVD_BATCH_BACKEND_H

#include "batch/job.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The bytes from `low` up to `high` that the argument `name` spans. */
typedef struct memory_span {
    const char *name;
    const char *low, *high;
} memory_span;

/* The reals of workspace for each matrix, from a job's shapes alone. */
typedef struct workspace_rules {
    int64_t (*svd)(int64_t m, int64_t n, int64_t w_cols, int64_t count);
    int64_t (*matmul)(int64_t rows, int64_t inner, int64_t cols, int64_t count);
    int64_t (*geometry)(geometry_form form, int64_t count);
    int64_t (*points_bytes)(const points_job *job); /* for the whole call, from its first sum */
} workspace_rules;

/* `open` checks that a call can run as the context says, on these spans, and fills in the context's
 * defaults. An operation is given the context as `open` left it, and with no workspace unless
 * that is large enough. */
typedef struct backend {
    bsvd_code (*open)(bsvd_context *context, const memory_span *spans, int count);
    bsvd_code (*svd)(const bsvd_context *context, const svd_job *job);
    bsvd_code (*eigh)(const bsvd_context *context, const svd_job *job);
    bsvd_code (*matmul)(const bsvd_context *context, const matmul_job *job);
    bsvd_code (*geometry)(const bsvd_context *context, const geometry_job *job);
    bsvd_code (*points)(const bsvd_context *context, const points_job *job);

    /* For the type that a job is computed in. NULL if the back end takes no workspace. */
    const workspace_rules *(*workspaces)(bsvd_dtype dtype);
} backend;

const backend *bsvd_cpu_backend(void);
const backend *bsvd_cuda_backend(void);

/* The two below exist with and without CUDA. */
bsvd_code bsvd_cuda_count_devices(int32_t *count);

/* Refuses GPU memory. A CPU call must not start CUDA, nor search for the driver each time, so this
 * can tell only if the driver was loaded before the first CPU call, or bsvd has used it since. */
bsvd_code bsvd_cuda_refuse_device_memory(const memory_span *spans, int count);

#ifdef __cplusplus
}
#endif

#endif
