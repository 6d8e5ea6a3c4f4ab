// Chooses the kernel for a job. All give the same bits, so this is about speed alone.
#include "kernels.h"
#include "launch.cuh"

namespace PRECISION {
namespace {

cudaError_t svd(const svd_job *job, cudaStream_t stream) {
    return svd_thread_fits(*job) ? svd_thread(*job, stream) : svd_group(*job, stream);
}

cudaError_t backward(const backward_job *job, cudaStream_t stream) {
    return backward_thread_fits(*job) ? backward_thread(*job, stream)
                                      : backward_group(*job, stream);
}

cudaError_t matmul(const matmul_job *given, cudaStream_t stream) {
    // Neighbouring threads take neighbouring columns of c, which had better be adjacent in memory.
    const operand &c = given->c;
    const bool by_columns = c.rows > 1 && c.cols > 1 && llabs(c.row_stride) < llabs(c.col_stride);
    const matmul_job job = by_columns ? matmul_transposed(given) : *given;
    const int64_t rows = job.c.rows, cols = job.c.cols, inner = job.a.cols;
    const bool few_outputs = job.batch.count * rows * cols <= 1 << 16;
    if (inner >= 512 && (few_outputs || (rows <= 4 && cols <= 4)))
        return matmul_long(job, stream);
    if (rows > 16 && cols > 16 && inner >= 8)
        return matmul_tiled(job, stream);
    return matmul_direct(job, stream);
}

} // namespace
} // namespace PRECISION

const cuda_kernels *BY_PRECISION(bsvd_cuda_kernels_f32, bsvd_cuda_kernels_f64)(void) {
    static const cuda_kernels kernels = {PRECISION::svd, PRECISION::backward, PRECISION::matmul};
    return &kernels;
}
