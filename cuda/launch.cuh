// What all launchers share. Everything in cuda/ is in a namespace of its precision.
#ifndef BSVD_CUDA_LAUNCH_CUH
#define BSVD_CUDA_LAUNCH_CUH

#include "job.h"
#include "lane/lane.h"

#define PRECISION BY_PRECISION(bsvd_f32, bsvd_f64)

namespace PRECISION {

constexpr int WARP = 32;
constexpr unsigned WHOLE_WARP = ~0U;

// What a block may use of shared memory, on every GPU, without a call that raises the limit.
constexpr size_t SHARED_LIMIT = 48 << 10;

// Each kernel takes one struct, whose `first_block` lets a grid be longer than CUDA allows.
template <typename Params>
cudaError_t launch(void (*kernel)(Params), Params &params, int64_t blocks, int threads,
                   size_t shared_bytes, cudaStream_t stream) {
    void *arguments[] = {&params};
    for (params.first_block = 0; params.first_block < blocks; params.first_block += INT32_MAX) {
        const int64_t left = blocks - params.first_block;
        const dim3 grid(left < INT32_MAX ? (unsigned)left : INT32_MAX);
        const cudaError_t error =
            cudaLaunchKernel((const void *)kernel, grid, threads, arguments, shared_bytes, stream);
        if (error != cudaSuccess)
            return error;
    }
    return cudaSuccess;
}

// The thread kernels have only some shapes, and say whether they have this one.
bool svd_thread_fits(const svd_job &job);
cudaError_t svd_thread(const svd_job &job, cudaStream_t stream);
cudaError_t svd_group(const svd_job &job, cudaStream_t stream);

bool backward_thread_fits(const backward_job &job);
cudaError_t backward_thread(const backward_job &job, cudaStream_t stream);
cudaError_t backward_group(const backward_job &job, cudaStream_t stream);

cudaError_t matmul_direct(const matmul_job &job, cudaStream_t stream);
cudaError_t matmul_tiled(const matmul_job &job, cudaStream_t stream);
cudaError_t matmul_long(const matmul_job &job, cudaStream_t stream);

// A kernel compiled for up to `rows` x `cols`.
template <typename Kernel>
struct size_class {
    int rows, cols;
    Kernel kernel;
};

// The first class that holds the shape, with exactly its columns if `exact_cols`.
template <typename Kernel, size_t COUNT>
const size_class<Kernel> *find_class(const size_class<Kernel> (&classes)[COUNT], int64_t rows,
                                     int64_t cols, bool exact_cols) {
    for (const auto &candidate : classes)
        if (rows <= candidate.rows &&
            (exact_cols ? cols == candidate.cols : cols <= candidate.cols))
            return &candidate;
    return nullptr;
}

} // namespace PRECISION

#endif
