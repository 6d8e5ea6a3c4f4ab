#include "cuda_peers.h"

#include "support/device.h"

#include <cusolverDn.h>

/* Slow to make, so kept until the program ends. */
static cusolverDnHandle_t handle;
static gesvdjInfo_t parameters;

static const cusolverEigMode_t VECTORS = CUSOLVER_EIG_MODE_VECTOR;

static bool succeeded(cusolverStatus_t status, const char *call) {
    return status == CUSOLVER_STATUS_SUCCESS ||
           device_fail("%s failed with cusolverStatus_t %d", call, (int)status);
}

/* Calls the routine of the right precision. */
#define CALL(c, routine, ...)                                                                      \
    succeeded((c)->dtype == BSVD_FLOAT32 ? cusolverDnS##routine(handle, VECTORS, __VA_ARGS__)      \
                                         : cusolverDnD##routine(handle, VECTORS, __VA_ARGS__),     \
              #routine)

/* The arguments that a query and its run both start with. */
#define GESVDJ_BATCHES(c) (c)->m, (c)->n, (c)->a, (c)->m, (c)->s, (c)->u, (c)->m, (c)->v, (c)->n
#define GESVDA_BATCHES(c)                                                                          \
    (c)->n, (c)->m, (c)->n, (c)->a, (c)->m, (long long)(c)->m *(c)->n, (c)->s, (c)->n, (c)->u,     \
        (c)->m, (long long)(c)->m *(c)->n, (c)->v, (c)->n, (long long)(c)->n *(c)->n

bool cusolver_workspace(const bsvd_context *context, const cusolver_svd *call, size_t *bytes) {
    int lwork = 0;
    const bool ok =
        (handle || succeeded(cusolverDnCreate(&handle), "cusolverDnCreate")) &&
        (parameters ||
         succeeded(cusolverDnCreateGesvdjInfo(&parameters), "cusolverDnCreateGesvdjInfo")) &&
        succeeded(cusolverDnSetStream(handle, context->stream), "cusolverDnSetStream") &&
        (call->driver == GESVDJ ? CALL(call, gesvdjBatched_bufferSize, GESVDJ_BATCHES(call), &lwork,
                                       parameters, call->count)
                                : CALL(call, gesvdaStridedBatched_bufferSize, GESVDA_BATCHES(call),
                                       &lwork, call->count));
    *bytes = (size_t)lwork * dtype_size(call->dtype);
    return ok && (lwork >= 0 || device_fail("the workspace is too large for a 32-bit size"));
}

bool cusolver_run(const bsvd_context *context, const cusolver_svd *call) {
    void *work = context->workspace;
    const int lwork = (int)(context->workspace_bytes / dtype_size(call->dtype));
    if (call->driver == GESVDJ)
        return CALL(call, gesvdjBatched, GESVDJ_BATCHES(call), work, lwork, call->info, parameters,
                    call->count);
    /* NULL spares it the residuals, which are slow. */
    return CALL(call, gesvdaStridedBatched, GESVDA_BATCHES(call), work, lwork, call->info, NULL,
                call->count);
}
