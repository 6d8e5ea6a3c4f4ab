/* gesvdjBatched overwrites a column-major A, and gives column-major U (m x m) and V (n x n). Read
 * row by row, those are U' and Vh. */
#include "gpu_peers.h"

#include "support/device.h"
#include "timing.h"

#include <cusolverDn.h>

enum { MAX_SIDE = 32 };
enum { INPUT, A, U, S, V, INFO, WORK, BUFFERS };

typedef struct job {
    const bsvd_context *context;
    bsvd_dtype dtype;
    int m, n, count, lwork;
    gesvdjInfo_t parameters;
    void *buffer[BUFFERS];
    size_t bytes[BUFFERS];
} job;

static cusolverDnHandle_t handle; /* slow to make, so kept until the program ends */

static bool succeeded(cusolverStatus_t status, const char *call) {
    return status == CUSOLVER_STATUS_SUCCESS ||
           device_fail("%s failed with cusolverStatus_t %d", call, (int)status);
}

static bool query_work(job *j) {
    void *const *p = j->buffer;
    return succeeded(j->dtype == BSVD_FLOAT32
                         ? cusolverDnSgesvdjBatched_bufferSize(
                               handle, CUSOLVER_EIG_MODE_VECTOR, j->m, j->n, p[A], j->m, p[S], p[U],
                               j->m, p[V], j->n, &j->lwork, j->parameters, j->count)
                         : cusolverDnDgesvdjBatched_bufferSize(
                               handle, CUSOLVER_EIG_MODE_VECTOR, j->m, j->n, p[A], j->m, p[S], p[U],
                               j->m, p[V], j->n, &j->lwork, j->parameters, j->count),
                     "gesvdjBatched_bufferSize");
}

static bool job_run(void *argument) {
    const job *j = argument;
    void *const *p = j->buffer;
    return succeeded(
        j->dtype == BSVD_FLOAT32
            ? cusolverDnSgesvdjBatched(handle, CUSOLVER_EIG_MODE_VECTOR, j->m, j->n, p[A], j->m,
                                       p[S], p[U], j->m, p[V], j->n, p[WORK], j->lwork, p[INFO],
                                       j->parameters, j->count)
            : cusolverDnDgesvdjBatched(handle, CUSOLVER_EIG_MODE_VECTOR, j->m, j->n, p[A], j->m,
                                       p[S], p[U], j->m, p[V], j->n, p[WORK], j->lwork, p[INFO],
                                       j->parameters, j->count),
        "gesvdjBatched");
}

static bool job_open(job *j, const bsvd_context *context, const matrices *a, int64_t count) {
    *j = (job){.context = context, .dtype = a->dtype};
    if (a->rows > MAX_SIDE || a->cols > MAX_SIDE)
        return device_fail("gesvdjBatched stops at %dx%d", MAX_SIDE, MAX_SIDE);
    const int m = j->m = (int)a->rows, n = j->n = (int)a->cols;
    j->count = (int)count;
    const size_t item = dtype_size(a->dtype), items = (size_t)count * item;
    j->bytes[A] = items * (size_t)(m * n);
    j->bytes[U] = items * (size_t)(m * m);
    j->bytes[S] = items * (size_t)(m < n ? m : n);
    j->bytes[V] = items * (size_t)(n * n);
    j->bytes[INFO] = (size_t)count * sizeof(int);

    const matrices used = matrices_view(a, 0, count < a->count ? count : a->count);
    matrices columns = matrices_transposed(&used);
    j->buffer[INPUT] = device_tiled(context, &columns, count);
    matrices_free(&columns);
    for (int i = A; i <= INFO && j->buffer[i - 1]; i++)
        j->buffer[i] = device_alloc(context, j->bytes[i]);

    if (!j->buffer[INFO] || !(handle || succeeded(cusolverDnCreate(&handle), "cusolverDnCreate")) ||
        !succeeded(cusolverDnSetStream(handle, context->stream), "cusolverDnSetStream") ||
        !succeeded(cusolverDnCreateGesvdjInfo(&j->parameters), "cusolverDnCreateGesvdjInfo") ||
        !query_work(j))
        return false;
    j->buffer[WORK] = device_alloc(context, (size_t)j->lwork * item);
    return j->buffer[WORK] != NULL;
}

static bool job_close(job *j) {
    for (int i = 0; i < BUFFERS; i++)
        device_free(j->context, j->buffer[i]);
    return !j->parameters ||
           succeeded(cusolverDnDestroyGesvdjInfo(j->parameters), "cusolverDnDestroyGesvdjInfo");
}

static bool job_sample(void *argument, double *seconds) {
    const job *j = argument;
    return device_copy(j->context, j->buffer[A], j->buffer[INPUT], j->bytes[A]) &&
           device_time(j->context, job_run, argument, seconds);
}

/* Fills `thin` from the leading part of a square factor, or of its transpose. */
static bool fetch_factor(const job *j, int which, int side, bool transpose, const matrices *thin) {
    matrices full = matrices_new(j->dtype, j->count, side, side);
    const bool ok = device_download(j->context, full.data, j->buffer[which], j->bytes[which]);
    for (int64_t b = 0; b < thin->count; b++)
        for (int64_t row = 0; row < thin->rows; row++)
            for (int64_t col = 0; col < thin->cols; col++)
                matrices_set(thin, b, row, col,
                             matrices_get(&full, b, transpose ? col : row, transpose ? row : col));
    matrices_free(&full);
    return ok;
}

bool run_cusolver(const bsvd_context *context, const matrices *a, const factors *f) {
    job j;
    double seconds;
    const bool ok = job_open(&j, context, a, a->count) && job_sample(&j, &seconds) &&
                    fetch_factor(&j, U, j.m, true, &f->u) &&
                    fetch_factor(&j, V, j.n, false, &f->vh) &&
                    device_download(context, f->s.data, j.buffer[S], j.bytes[S]) &&
                    device_download(context, f->status, j.buffer[INFO], j.bytes[INFO]);
    for (int64_t b = 0; ok && b < a->count; b++)
        f->status[b] = f->status[b] == 0 ? 0 : BSVD_STATUS_NOT_CONVERGED;
    return job_close(&j) && ok;
}

bool run_cusolver_timed(const bsvd_context *context, const matrices *a, int64_t count,
                        double *seconds) {
    job j;
    const bool ok = job_open(&j, context, a, count) && best_seconds(job_sample, &j, seconds);
    return job_close(&j) && ok;
}
