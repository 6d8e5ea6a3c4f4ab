#include "gpu_peers.h"

#include "support/device.h"

#include <cusolverDn.h>

enum { GESVDJ_MAX_SIDE = 32 };

/* Slow to make, so kept until the program ends. */
static cusolverDnHandle_t handle;
static gesvdjInfo_t parameters;

static const cusolverEigMode_t VECTORS = CUSOLVER_EIG_MODE_VECTOR;

static bool succeeded(cusolverStatus_t status, const char *function) {
    return status == CUSOLVER_STATUS_SUCCESS ||
           device_fail("%s failed with cusolverStatus_t %d", function, (int)status);
}

static bool prepare(const job *j) {
    return device_synchronize(&j->context) &&
           (handle || succeeded(cusolverDnCreate(&handle), "cusolverDnCreate")) &&
           (parameters ||
            succeeded(cusolverDnCreateGesvdjInfo(&parameters), "cusolverDnCreateGesvdjInfo")) &&
           succeeded(cusolverDnSetStream(handle, j->context.stream), "cusolverDnSetStream");
}

/* Calls the routine of the right precision. */
#define CALL(routine, ...)                                                                         \
    succeeded(j->t.a.dtype == BSVD_FLOAT32 ? cusolverDnS##routine(handle, VECTORS, __VA_ARGS__)    \
                                           : cusolverDnD##routine(handle, VECTORS, __VA_ARGS__),   \
              #routine)

/* The arguments that a query and its call both start with. */
#define GESVDJ_BATCHES m, n, a, m, s, u, m, v, n
#define GESVDA_BATCHES                                                                             \
    n, m, n, a, m, (long long)m *n, s, n, u, m, (long long)m *n, v, n, (long long)n *n

static bool run_cusolver(job *j, size_t *workspace_bytes) {
    /* cuSOLVER reads a row-major A as its transpose, whose U and V are the V and U of A. */
    const bool transposed = j->operands[IN_A].order == ROW_MAJOR, jacobi = j->who == &GESVDJ;
    const int m = (int)(transposed ? j->t.a.cols : j->t.a.rows), count = (int)j->count;
    const int n = (int)(transposed ? j->t.a.rows : j->t.a.cols);
    void *a = j->slots[IN_A].data, *u = j->slots[transposed ? OUT_VH : OUT_U].data;
    void *s = j->slots[OUT_S].data, *v = j->slots[transposed ? OUT_U : OUT_VH].data;
    const size_t size = dtype_size(j->t.a.dtype);
    if (workspace_bytes) {
        int lwork = 0;
        const bool ok =
            prepare(j) &&
            (jacobi ? CALL(gesvdjBatched_bufferSize, GESVDJ_BATCHES, &lwork, parameters, count)
                    : CALL(gesvdaStridedBatched_bufferSize, GESVDA_BATCHES, &lwork, count));
        *workspace_bytes = (size_t)lwork * size;
        return ok && (lwork >= 0 || device_fail("the workspace is too large for a 32-bit size"));
    }
    void *work = j->context.workspace;
    const int lwork = (int)(j->context.workspace_bytes / size);
    if (jacobi)
        return CALL(gesvdjBatched, GESVDJ_BATCHES, work, lwork, j->status, parameters, count);
    /* NULL spares it the residuals, which are slow. */
    return CALL(gesvdaStridedBatched, GESVDA_BATCHES, work, lwork, j->status, NULL, count);
}

static bool suits_gesvda(const task *t) { return t->on->runs_gpu_peers && is_forward_svd(t); }

static bool suits_gesvdj(const task *t) {
    return suits_gesvda(t) && t->a.rows <= GESVDJ_MAX_SIDE && t->a.cols <= GESVDJ_MAX_SIDE;
}

static void use_full_factors(job *j) {
    use_column_major_with_v(j);
    j->operands[OUT_U].all.cols = j->t.a.rows;
    j->operands[OUT_VH].all.rows = j->t.a.cols;
}

/* gesvda takes no wide matrix, so it is given the transpose. */
static void transpose_if_wide(job *j) {
    use_column_major_with_v(j);
    if (j->t.a.rows < j->t.a.cols)
        j->operands[IN_A].order = ROW_MAJOR;
}

const solver GESVDJ = {"gesvdj",
                       run_cusolver,
                       suits_gesvdj,
                       use_full_factors,
                       .overwrites_input = true,
                       .largest_batch = CUSOLVER_MAX_BATCH};
const solver GESVDA = {"gesvda", run_cusolver, suits_gesvda, transpose_if_wide,
                       .largest_batch = CUSOLVER_MAX_BATCH};
