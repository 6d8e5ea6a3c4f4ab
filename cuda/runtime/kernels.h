/* The launchers, as the C side of the CUDA back end sees them. The .cu files are compiled once for
 * each precision. */
#ifndef BSVD_CUDA_RUNTIME_KERNELS_H
#define BSVD_CUDA_RUNTIME_KERNELS_H

#include <cuda_runtime_api.h>

#include "batch/backend.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct cuda_kernels {
    cudaError_t (*svd)(const svd_job *job, void *workspace, cudaStream_t stream);
    cudaError_t (*eigh)(const svd_job *job, void *workspace, cudaStream_t stream);
    cudaError_t (*matmul)(const matmul_job *job, void *workspace, cudaStream_t stream);
    cudaError_t (*geometry)(const geometry_job *job, void *workspace, cudaStream_t stream);
    cudaError_t (*points)(const points_job *job, void *workspace, cudaStream_t stream);
    workspace_rules workspaces;
} cuda_kernels;

const cuda_kernels *bsvd_cuda_kernels_f32(void);
const cuda_kernels *bsvd_cuda_kernels_f64(void);

#ifdef __cplusplus
}
#endif

#endif
