#include "gpu_peers.h"

#include "support/device.h"

#include <cublas_v2.h>

static bool succeeded(cublasStatus_t status, const char *function) {
    return status == CUBLAS_STATUS_SUCCESS ||
           device_fail("%s: %s", function, cublasGetStatusString(status));
}

static bool run_cublas(job *j, size_t *workspace_bytes) {
    static cublasHandle_t handle; /* slow to make, so kept until the program ends */
    if (workspace_bytes)
        return true;
    const bsvd_batch left = j->t.op->forward.arguments[0] == TRANSPOSED_A
                                ? bsvd_transposed(j->slots[IN_A])
                                : j->slots[IN_A];
    const bsvd_batch *a = &left, *b = &j->slots[IN_B], *c = &j->slots[OUT_0];
    const cublasComputeType_t compute_float32 = j->who->routine;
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
                       succeeded(cublasSetStream(handle, j->context.stream), "cublasSetStream"))) &&
           succeeded(cublasGemmStridedBatchedEx(
                         handle, CUBLAS_OP_N, transposed ? CUBLAS_OP_T : CUBLAS_OP_N, n, m, k, one,
                         b->data, type, n, b->batch_stride[0], a->data, type, transposed ? m : k,
                         a->batch_stride[0], &zero, c->data, type, n, c->batch_stride[0],
                         (int)c->batch_size[0], single ? compute_float32 : CUBLAS_COMPUTE_64F,
                         CUBLAS_GEMM_DEFAULT),
                     "cublasGemmStridedBatchedEx");
}

static bool is_product(const task *t) {
    return t->on->runs_gpu_peers && t->op->kind == KIND_PRODUCT;
}

const solver CUBLAS = {"cublas", run_cublas, is_product, use_row_major,
                       .routine = CUBLAS_COMPUTE_32F};
const solver CUBLAS_TF32 = {"cublas_tf32", run_cublas, is_product, use_row_major,
                            .routine = CUBLAS_COMPUTE_32F_FAST_TF32};
