/* gesvdjBatched overwrites a column-major A, and gives column-major U (m x m) and V (n x n). Read
 * row by row, those are U' and Vh. */
#include "run_cusolver.h"

#include "support/device.h"
#include "timing.h"

enum { INPUT, A, U, S, V, INFO, WORK, BUFFERS };

typedef struct job {
    bsvd_context context;
    cusolver_svd call;
    void *buffer[BUFFERS];
    size_t bytes[BUFFERS];
} job;

static bool job_run(void *argument) {
    job *j = argument;
    return cusolver_run(&j->context, &j->call);
}

static bool job_open(job *j, const bsvd_context *context, const matrices *a, int64_t count) {
    *j = (job){.context = *context};
    if (a->rows > GESVDJ_MAX_SIDE || a->cols > GESVDJ_MAX_SIDE)
        return device_fail("gesvdjBatched stops at %dx%d", GESVDJ_MAX_SIDE, GESVDJ_MAX_SIDE);
    const int m = (int)a->rows, n = (int)a->cols;
    const size_t items = (size_t)count * dtype_size(a->dtype);
    j->bytes[A] = items * (size_t)(m * n);
    j->bytes[U] = items * (size_t)(m * m);
    j->bytes[S] = items * (size_t)(m < n ? m : n);
    j->bytes[V] = items * (size_t)(n * n);
    j->bytes[INFO] = (size_t)count * sizeof(int);

    const matrices used = matrices_view(a, 0, count < a->count ? count : a->count);
    matrices columns = matrices_transposed(&used);
    void **p = j->buffer;
    p[INPUT] = device_tiled(context, &columns, count);
    matrices_free(&columns);
    for (int i = A; i <= INFO && p[i - 1]; i++)
        p[i] = device_alloc(context, j->bytes[i]);

    j->call = (cusolver_svd){GESVDJ, a->dtype, m, n, (int)count, p[A], p[U], p[S], p[V], p[INFO]};
    if (!p[INFO] || !cusolver_workspace(context, &j->call, &j->context.workspace_bytes))
        return false;
    j->context.workspace = p[WORK] = device_alloc(context, j->context.workspace_bytes);
    return p[WORK] != NULL;
}

static void job_close(job *j) {
    for (int i = 0; i < BUFFERS; i++)
        device_free(&j->context, j->buffer[i]);
}

static bool job_sample(void *argument, double *seconds) {
    const job *j = argument;
    return device_copy(&j->context, j->buffer[A], j->buffer[INPUT], j->bytes[A]) &&
           device_time(&j->context, job_run, argument, seconds);
}

/* Fills `thin` from the leading part of a square factor, or of its transpose. */
static bool fetch_factor(const job *j, int which, int side, bool transpose, const matrices *thin) {
    matrices full = matrices_new(j->call.dtype, j->call.count, side, side);
    const bool ok = device_download(&j->context, full.data, j->buffer[which], j->bytes[which]);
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
                    fetch_factor(&j, U, j.call.m, true, &f->u) &&
                    fetch_factor(&j, V, j.call.n, false, &f->vh) &&
                    device_download(context, f->s.data, j.buffer[S], j.bytes[S]) &&
                    device_download(context, f->status, j.buffer[INFO], j.bytes[INFO]);
    for (int64_t b = 0; ok && b < a->count; b++)
        f->status[b] = f->status[b] == 0 ? 0 : BSVD_STATUS_NOT_CONVERGED;
    job_close(&j);
    return ok;
}

bool run_cusolver_timed(const bsvd_context *context, const matrices *a, int64_t count,
                        double *seconds) {
    job j;
    const bool ok = job_open(&j, context, a, count) && best_seconds(job_sample, &j, seconds);
    job_close(&j);
    return ok;
}
