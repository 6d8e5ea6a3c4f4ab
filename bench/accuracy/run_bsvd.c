#include "run_bsvd.h"

#include "support/device.h"
#include "timing.h"

enum { A, U, S, VH, BATCHES };

/* The arguments of one call, in the device's memory. */
typedef struct job {
    bsvd_context context;
    const bsvd_options *settings;
    bsvd_batch batch[BATCHES];
    size_t bytes[BATCHES], status_bytes;
    int32_t *status;
} job;

/* Works out every size, and allocates nothing. */
static bool job_plan(job *j, const bsvd_context *context, const bsvd_options *settings,
                     const matrices *a, int64_t count) {
    *j = (job){*context, settings, .status_bytes = (size_t)count * sizeof *j->status};
    const int64_t m = a->rows, n = a->cols, k = m < n ? m : n;
    const int64_t shapes[BATCHES][2] = {{m, n}, {m, k}, {k, 1}, {k, n}};
    for (int i = 0; i < BATCHES; i++) {
        const matrices shape = {NULL, a->dtype, count, shapes[i][0], shapes[i][1]};
        j->batch[i] = matrices_batch(&shape);
        j->bytes[i] = matrices_bytes(&shape);
    }
    return library_succeeded(bsvd_svd_workspace(context, &j->batch[A], &j->batch[U], &j->batch[S],
                                                &j->batch[VH], settings,
                                                &j->context.workspace_bytes));
}

static bool job_allocate(job *j, const matrices *a) {
    const bsvd_context *on = &j->context;
    j->batch[A].data = device_tiled(on, a, j->batch[A].batch_size[0]);
    for (int i = U; i < BATCHES && j->batch[i - 1].data; i++)
        j->batch[i].data = device_alloc(on, j->bytes[i]);
    j->status = j->batch[VH].data ? device_alloc(on, j->status_bytes) : NULL;
    if (!j->status || on->workspace_bytes == 0)
        return j->status != NULL;
    j->context.workspace = device_alloc(on, on->workspace_bytes);
    return on->workspace != NULL;
}

static void job_free(job *j) {
    for (int i = 0; i < BATCHES; i++)
        device_free(&j->context, j->batch[i].data);
    device_free(&j->context, j->status);
    device_free(&j->context, j->context.workspace);
}

static bool job_run(void *argument) {
    const job *j = argument;
    return library_succeeded(bsvd_svd(&j->context, &j->batch[A], &j->batch[U], &j->batch[S],
                                      &j->batch[VH], j->status, j->settings));
}

static bool job_sample(void *argument, double *seconds) {
    return device_time(&((job *)argument)->context, job_run, argument, seconds);
}

/* Copies the outputs to the device or from it. */
static bool job_exchange(const job *j, const factors *f, bool upload) {
    void *const host[] = {f->u.data, f->s.data, f->vh.data, f->status};
    void *const there[] = {j->batch[U].data, j->batch[S].data, j->batch[VH].data, j->status};
    const size_t bytes[] = {j->bytes[U], j->bytes[S], j->bytes[VH], j->status_bytes};
    for (size_t i = 0; i < sizeof host / sizeof *host; i++)
        if (!(upload ? device_upload(&j->context, there[i], host[i], bytes[i])
                     : device_download(&j->context, host[i], there[i], bytes[i])))
            return false;
    return true;
}

bool run_bsvd_accepts(const bsvd_context *context, const matrices *a) {
    job j;
    return job_plan(&j, context, NULL, a, a->count);
}

bool run_bsvd(const bsvd_context *context, const bsvd_options *settings, const matrices *a,
              const factors *f) {
    job j;
    /* The upload puts NaN in every output, so that an entry that is not written shows. */
    const bool ok = job_plan(&j, context, settings, a, a->count) && job_allocate(&j, a) &&
                    job_exchange(&j, f, true) && job_run(&j) && device_synchronize(context) &&
                    job_exchange(&j, f, false);
    job_free(&j);
    return ok;
}

bool run_bsvd_timed(const bsvd_context *context, const bsvd_options *settings, const matrices *a,
                    int64_t count, double *seconds) {
    job j;
    const bool ok = job_plan(&j, context, settings, a, count) && job_allocate(&j, a) &&
                    best_seconds(job_sample, &j, seconds);
    job_free(&j);
    return ok;
}
