#include "cuda_peers.h"

#include "support/device.h"

#include <cublas_v2.h>

static bool succeeded(cublasStatus_t status, const char *call) {
    return status == CUBLAS_STATUS_SUCCESS ||
           device_fail("%s: %s", call, cublasGetStatusString(status));
}

static bool multiply(const bsvd_context *context, const bsvd_batch *a, const bsvd_batch *b,
                     const bsvd_batch *c, cublasComputeType_t compute_float32) {
    static cublasHandle_t handle; /* slow to make, so kept until the program ends */
    if (a->rows > INT32_MAX || a->cols > INT32_MAX || b->cols > INT32_MAX)
        return device_fail("the matrices are too large for 32-bit sizes");
    const int m = (int)a->rows, k = (int)a->cols, n = (int)b->cols;
    const bool single = c->dtype == BSVD_FLOAT32, transposed = a->col_stride != 1;
    const cudaDataType type = single ? CUDA_R_32F : CUDA_R_64F;
    const float one_float = 1;
    const double one_double = 1, zero = 0; /* zero in either type */
    const void *one = single ? (const void *)&one_float : &one_double;
    /* cuBLAS is column-major, so it is given C' = B' A'. */
    return (handle || (succeeded(cublasCreate(&handle), "cublasCreate") &&
                       succeeded(cublasSetStream(handle, context->stream), "cublasSetStream"))) &&
           succeeded(cublasGemmStridedBatchedEx(
                         handle, CUBLAS_OP_N, transposed ? CUBLAS_OP_T : CUBLAS_OP_N, n, m, k, one,
                         b->data, type, n, b->batch_stride[0], a->data, type, transposed ? m : k,
                         a->batch_stride[0], &zero, c->data, type, n, c->batch_stride[0],
                         (int)c->batch_size[0], single ? compute_float32 : CUBLAS_COMPUTE_64F,
                         CUBLAS_GEMM_DEFAULT),
                     "cublasGemmStridedBatchedEx");
}

bool multiply_by_cublas(const bsvd_context *context, const bsvd_batch *a, const bsvd_batch *b,
                        const bsvd_batch *c) {
    return multiply(context, a, b, c, CUBLAS_COMPUTE_32F);
}

bool multiply_by_cublas_tf32(const bsvd_context *context, const bsvd_batch *a, const bsvd_batch *b,
                             const bsvd_batch *c) {
    return multiply(context, a, b, c, CUBLAS_COMPUTE_32F_FAST_TF32);
}
