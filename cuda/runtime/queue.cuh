// For work that takes a chain of kernels. A step that treats every entry alike gets a thread for
// each.
#ifndef BSVD_CUDA_RUNTIME_QUEUE_CUH
#define BSVD_CUDA_RUNTIME_QUEUE_CUH

#include "cuda/runtime/index.cuh"
#include "cuda/runtime/launchers.cuh"

namespace PRECISION {

// The order in which flags are raised does not matter.
INLINE void raise_if(bool condition, int32_t *flags, int flag) {
    if (condition && !(*(volatile int32_t *)flags & flag))
        atomicOr(flags, flag);
}

template <typename Step>
struct each_params {
    int64_t first_block, total;
    divisor inner, outer;
    bool by_columns;
    Step step;
};

constexpr int EACH_THREADS = 256;

template <typename Step>
__global__ void __launch_bounds__(EACH_THREADS)
    each_kernel(const __grid_constant__ each_params<Step> p) {
    int64_t index = (p.first_block + blockIdx.x) * EACH_THREADS + threadIdx.x;
    if (index >= p.total)
        return;
    const int64_t inner = split_off(index, p.inner), outer = split_off(index, p.outer);
    p.step(index, p.by_columns ? inner : outer, p.by_columns ? outer : inner);
}

// Queues kernels for one batch on one stream. After a failure it skips the rest.
struct launch_queue {
    batch_shape batch;
    cudaStream_t stream;
    cudaError_t error = cudaSuccess;

    // step(matrix, i, j) for every entry. Neighbouring threads go down a column, or along a row.
    template <typename Step>
    void each(int64_t rows, int64_t cols, bool by_columns, Step step) {
        if (error != cudaSuccess || rows == 0 || cols == 0)
            return;
        each_params<Step> p = {0,
                               batch.count * rows * cols,
                               divisor_of(by_columns ? rows : cols),
                               divisor_of(by_columns ? cols : rows),
                               by_columns,
                               step};
        error =
            launch(each_kernel<Step>, p, divide_up(p.total, EACH_THREADS), EACH_THREADS, 0, stream);
    }

    template <typename Params>
    void run(void (*kernel)(Params), Params &params, int64_t blocks, int threads,
             size_t shared_bytes = 0) {
        if (error == cudaSuccess)
            error = launch(kernel, params, blocks, threads, shared_bytes, stream);
    }

    // c = a b, unless c is absent or empty.
    void multiply(const operand &a, const operand &b, const operand &c, real *spans = nullptr) {
        const matmul_job job = {REAL_DTYPE, batch, a, b, c};
        if (error == cudaSuccess && c.data)
            error = matmul(&job, spans, stream);
    }
};

} // namespace PRECISION

#endif
