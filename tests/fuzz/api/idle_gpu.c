#include "idle_gpu.h"

#include "batch/backend.h"
#include "fuzz.h"

#include <inttypes.h>

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap gives these names. */
const backend *__real_bsvd_cuda_backend(void);
const backend *__wrap_bsvd_cuda_backend(void);
/* NOLINTEND(bugprone-reserved-identifier) */

int64_t idle_gpu_jobs;

/* A real rule adds up a few arrays of such sizes in 64 bits, with no check of its own. */
static int64_t array_of(int64_t rows, int64_t cols) {
    insist(rows >= 0 && cols >= 0 && (double)rows * (double)cols <= 0x1p56,
           "a workspace rule is asked about %" PRId64 " x %" PRId64, rows, cols);
    return rows > WARP_SIDE ? rows * cols : 0;
}

static int64_t svd_rule(int64_t m, int64_t n, int64_t w_cols, int64_t count) {
    (void)count;
    return takes_qr(m, n) ? array_of(m, n) : array_of(m, w_cols);
}

static int64_t matmul_rule(int64_t rows, int64_t inner, int64_t cols, int64_t count) {
    (void)count;
    return rows <= 4 && cols <= 4 ? inner / 64 * rows * cols : 0;
}

static int64_t geometry_rule(geometry_form form, int64_t count) {
    (void)count;
    const int64_t side_of_p = form.with_p ? right_length(form) : 0;
    return array_of(form.m, left_columns(form)) + array_of(side_of_p, side_of_p);
}

static int64_t points_rule(const points_job *job) {
    int64_t entries = array_of(SPAN_ROWS, job->dims);
    for (int part = 0; part < ROW_PARTS && has_selection(job); part++)
        entries +=
            array_of(job->gradients[part].rows, job->gradients[part].cols) * job->batch.count;
    return entries * (int64_t)sizeof(double);
}

/* The real rules need no GPU, so a build with CUDA uses those. */
static const workspace_rules *workspaces(bsvd_dtype dtype) {
    static const workspace_rules rough = {svd_rule, matmul_rule, geometry_rule, points_rule};
    const backend *real = __real_bsvd_cuda_backend();
    return real->workspaces ? real->workspaces(dtype) : &rough;
}

static bsvd_code open_anything(bsvd_context *context, const memory_span *spans, int count) {
    (void)context;
    for (int i = 0; i < count; i++)
        insist(spans[i].low && (uintptr_t)spans[i].low < (uintptr_t)spans[i].high,
               "%s wraps round the address space", spans[i].name);
    return BSVD_OK;
}

static bsvd_code take(const bsvd_context *context, const batch_shape *batch) {
    insist(context->backend == BSVD_CUDA, "a job for back end %d", context->backend);
    insist(batch->dims >= 1 && batch->dims <= BSVD_MAX_BATCH_DIMS, "%d dimensions", batch->dims);
    int64_t count = 1;
    for (int d = 0; d < batch->dims; d++)
        count *= batch->size[d];
    insist(count > 0 && count == batch->count, "merged sizes that do not give the count");
    idle_gpu_jobs++;
    return BSVD_OK;
}

static bsvd_code svd(const bsvd_context *context, const svd_job *job) {
    insist(job->a.rows >= job->a.cols && job->a.cols <= MAX_SHORT_SIDE, "a wide or large job");
    return take(context, &job->batch);
}

static bsvd_code matmul(const bsvd_context *context, const matmul_job *job) {
    insist(job->c.data, "a product without entries");
    return take(context, &job->batch);
}

static bsvd_code geometry(const bsvd_context *context, const geometry_job *job) {
    insist(job->form.m >= job->form.n && job->form.n <= MAX_SHORT_SIDE, "a wide or large job");
    return take(context, &job->batch);
}

static bsvd_code points(const bsvd_context *context, const points_job *job) {
    insist(job->rows <= MAX_LONG_SIDE && job->dims <= MAX_SHORT_SIDE, "a large job");
    return take(context, &job->batch);
}

const backend *__wrap_bsvd_cuda_backend(void) {
    static const backend idle = {open_anything, svd, svd, matmul, geometry, points, workspaces};
    return &idle;
}
