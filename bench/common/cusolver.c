#include "gpu_peers.h"

#include "support/device.h"

#include <cusolverDn.h>
#include <stdlib.h>

enum { GESVDJ_MAX_SIDE = 32 };
/* Its interface has 64 bits, but cuSOLVER's sizes within may not, so this leaves a margin. */
enum { XSYEV_MAX_BATCH = CUSOLVER_MAX_BATCH / 2 };

/* Slow to make, so kept until the program ends. */
static cusolverDnHandle_t handle;
static gesvdjInfo_t parameters;
static syevjInfo_t syevj_parameters;

static const cusolverEigMode_t VECTORS = CUSOLVER_EIG_MODE_VECTOR;
static const cublasFillMode_t LOWER = CUBLAS_FILL_MODE_LOWER;

static bool succeeded(cusolverStatus_t status, const char *function) {
    return status == CUSOLVER_STATUS_SUCCESS ||
           device_fail("%s failed with cusolverStatus_t %d", function, (int)status);
}

static bool prepare(const job *j) {
    return device_synchronize(&j->context) &&
           (handle || succeeded(cusolverDnCreate(&handle), "cusolverDnCreate")) &&
           (parameters ||
            succeeded(cusolverDnCreateGesvdjInfo(&parameters), "cusolverDnCreateGesvdjInfo")) &&
           (syevj_parameters ||
            succeeded(cusolverDnCreateSyevjInfo(&syevj_parameters), "cusolverDnCreateSyevjInfo")) &&
           succeeded(cusolverDnSetStream(handle, j->context.stream), "cusolverDnSetStream");
}

/* Calls the routine of the right precision. */
#define CALL(routine, ...)                                                                         \
    succeeded(j->t.a.dtype == BSVD_FLOAT32 ? cusolverDnS##routine(handle, VECTORS, __VA_ARGS__)    \
                                           : cusolverDnD##routine(handle, VECTORS, __VA_ARGS__),   \
              #routine)

/* The arguments that a query and its call both start with. */
#define GESVDJ_BATCHES m, n, a, m, s, u, m, v, n
#define SYEVJ_BATCHES LOWER, n, a, n, s
#define GESVDA_BATCHES                                                                             \
    n, m, n, a, m, (long long)m *n, s, n, u, m, (long long)m *n, v, n, (long long)n *n

static bool run_cusolver(job *j, size_t *workspace_bytes) {
    /* cuSOLVER reads a row-major A as its transpose, whose U and V are the V and U of A. */
    const bool transposed = j->operands[IN_A].order == ROW_MAJOR, jacobi = j->who == &GESVDJ;
    const bool eigh = j->who == &SYEVJ;
    const int m = (int)(transposed ? j->t.a.cols : j->t.a.rows), count = (int)j->count;
    const int n = (int)(transposed ? j->t.a.rows : j->t.a.cols);
    void *a = j->slots[IN_A].data, *u = j->slots[transposed ? OUT_VH : OUT_U].data;
    void *s = j->slots[OUT_S].data, *v = j->slots[transposed ? OUT_U : OUT_VH].data;
    const size_t size = dtype_size(j->t.a.dtype);
    if (workspace_bytes) {
        int lwork = 0;
        const bool ok =
            prepare(j) &&
            (eigh ? CALL(syevjBatched_bufferSize, SYEVJ_BATCHES, &lwork, syevj_parameters, count)
             : jacobi ? CALL(gesvdjBatched_bufferSize, GESVDJ_BATCHES, &lwork, parameters, count)
                      : CALL(gesvdaStridedBatched_bufferSize, GESVDA_BATCHES, &lwork, count));
        *workspace_bytes = (size_t)lwork * size;
        return ok && (lwork >= 0 || device_fail("the workspace is too large for a 32-bit size"));
    }
    void *work = j->context.workspace;
    const int lwork = (int)(j->context.workspace_bytes / size);
    if (eigh)
        return CALL(syevjBatched, SYEVJ_BATCHES, work, lwork, j->status, syevj_parameters, count);
    if (jacobi)
        return CALL(gesvdjBatched, GESVDJ_BATCHES, work, lwork, j->status, parameters, count);
    /* NULL spares it the residuals, which are slow. */
    return CALL(gesvdaStridedBatched, GESVDA_BATCHES, work, lwork, j->status, NULL, count);
}

static bool run_xsyev(job *j, size_t *workspace_bytes) {
#if CUSOLVER_VERSION >= 11701
    static cusolverDnParams_t options;
    static void *host; /* a second workspace */
    static size_t host_bytes;
    const cudaDataType type = j->t.a.dtype == BSVD_FLOAT32 ? CUDA_R_32F : CUDA_R_64F;
    const int64_t n = j->t.a.rows;
    void *a = j->slots[IN_A].data, *w = j->slots[OUT_S].data;
    if (!workspace_bytes)
        return succeeded(cusolverDnXsyevBatched(handle, options, VECTORS, LOWER, n, type, a, n,
                                                type, w, type, j->context.workspace,
                                                j->context.workspace_bytes, host, host_bytes,
                                                j->status, j->count),
                         "XsyevBatched");
    if (!prepare(j) ||
        !(options || succeeded(cusolverDnCreateParams(&options), "cusolverDnCreateParams")) ||
        !succeeded(cusolverDnXsyevBatched_bufferSize(handle, options, VECTORS, LOWER, n, type, a, n,
                                                     type, w, type, workspace_bytes, &host_bytes,
                                                     j->count),
                   "XsyevBatched_bufferSize"))
        return false;
    free(host);
    host = checked_alloc(1, host_bytes);
    return true;
#else
    (void)j, (void)workspace_bytes;
    return device_fail("XsyevBatched needs cuSOLVER 11.7.1 or later");
#endif
}

static bool suits_syev(const task *t) { return t->on->runs_gpu_peers && is_forward(t, KIND_EIGH); }
static bool suits_gesvda(const task *t) { return t->on->runs_gpu_peers && is_forward(t, KIND_SVD); }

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
const solver SYEVJ = {"syevj",
                      run_cusolver,
                      suits_syev,
                      use_column_major,
                      .overwrites_input = true,
                      .largest_batch = CUSOLVER_MAX_BATCH};
const solver XSYEV = {"xsyev",
                      run_xsyev,
                      suits_syev,
                      use_column_major,
                      .overwrites_input = true,
                      .largest_batch = XSYEV_MAX_BATCH};
