/* The launchers, as the C side of the CUDA back end sees them. The .cu files are compiled once for
 * each precision. */
#ifndef BSVD_CUDA_KERNELS_H
#define BSVD_CUDA_KERNELS_H

#include <cuda_runtime_api.h>

#include "job.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct cuda_kernels {
    cudaError_t (*svd)(const svd_job *job, void *workspace, cudaStream_t stream);
    cudaError_t (*backward)(const backward_job *job, void *workspace, cudaStream_t stream);
    cudaError_t (*matmul)(const matmul_job *job, void *workspace, cudaStream_t stream);

    /* As in `backend`. */
    int64_t (*svd_workspace)(int64_t m, int64_t n, int64_t w_cols);
    int64_t (*backward_workspace)(int64_t m, int64_t n, int64_t u_cols, int64_t count);
    int64_t (*matmul_workspace)(int64_t rows, int64_t inner, int64_t cols, int64_t count);
} cuda_kernels;

const cuda_kernels *bsvd_cuda_kernels_f32(void);
const cuda_kernels *bsvd_cuda_kernels_f64(void);

#ifdef __cplusplus
}
#endif

#endif
