// The SVD of the smallest matrices. Each fits in one thread's registers, so the sweeps need neither
// memory nor shuffles, and the kernel runs near the speed at which its bytes can be moved.
#include <algorithm>

#include "cuda/io/packed.cuh"
#include "cuda/io/per_thread.cuh"
#include "cuda/runtime/launchers.cuh"
#include "factor/factors.h"
#include "factor/jacobi.h"

namespace PRECISION {
namespace {

struct svd_params {
    int64_t first_block;
    int rows;
    svd_task task;
    const real *outer_largest;
    staged_batch<1, 3> io;
};

// The blocks that a multiprocessor must have room for. Left alone, the compiler squeezes a kernel
// that has rare paths, until the registers of its sweeps share banks or spill.
constexpr int least_blocks(int reals, [[maybe_unused]] bool packed) {
    const int registers = BY_PRECISION(40 + reals, 48 + 2 * reals);
    const int blocks = (64 << 10) / (THREAD_KERNEL_WARPS * WARP * registers);
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
    if (blocks > 8)
        return 8;
#endif
    return BY_PRECISION(true, packed) ? blocks : 0;
}

// A PACKED kernel is for the usual task, on operands that cuda/io/packed.cuh can move. With FULL,
// the left factor is square. Those of its columns that only the padding has are not written.
template <int ROWS, int COLS, bool FULL, bool PACKED>
__global__ void __launch_bounds__(THREAD_KERNEL_WARPS *WARP,
                                  least_blocks(ROWS *(FULL ? ROWS : COLS) + COLS * COLS, PACKED))
    svd_thread_kernel(const __grid_constant__ svd_params p) {
    static_assert(ROWS <= CHAIN_ROWS, "padding would change the order of sums");
    const warp_share share = share_of(p.io, p.first_block);
    if (share.count <= 0)
        return;
    const bool packed = PACKED && share.count == WARP;

    svd_task task = PACKED ? as_usual(p.task, REAL_DTYPE) : p.task;
    task.wide = task.wide && ROWS != COLS;
    constexpr int LEFT = FULL ? ROWS : COLS;
    real w[ROWS * LEFT], v[COLS * COLS], values[COLS], scratch[ROWS * (COLS + 1)];
    svd_state st;
    st.w = tile_of(w, ROWS, LEFT, ROWS);
    st.v = tile_of(v, COLS, COLS, COLS);
    st.values = values;
    st.scratch = scratch;
    st.outer_largest =
        !PACKED && p.outer_largest ? p.outer_largest + share.first + own_matrix(share) : nullptr;
    st.true_rows = ROWS == COLS ? ROWS : p.rows;
    const tile thin = tile_part(st.w, 0, 0, ROWS, COLS), s = tile_of(values, COLS, 1, COLS);
    if (packed) {
        move_packed<LOAD, ROWS, COLS>(thin, p.io.inputs[0], share);
    } else {
        stage<LOAD>(p.io.inputs, p.io.batch, share);
        read_tile(thin, p.io.inputs[0], share, p.rows);
    }
    jacobi(&st, &task);
    write_thread_status(p.io.status, share, finish_factors(team_of_one(), &st, &task));

    warp_sync();
    if (packed) {
        move_packed<STORE, ROWS, LEFT>(st.w, p.io.outputs[0], share);
        move_packed<STORE, COLS, 1>(s, p.io.outputs[1], share);
        move_packed<STORE, COLS, COLS>(st.v, p.io.outputs[2], share);
        return;
    }
    write_tile(thin, p.io.outputs[0], share, p.rows);
    UNROLL
    for (int j = COLS; j < LEFT; j++)
        if (j < p.rows)
            write_tile(tile_part(st.w, 0, j, ROWS, 1), p.io.outputs[0], share, p.rows, j);
    write_tile(s, p.io.outputs[1], share, COLS);
    write_tile(st.v, p.io.outputs[2], share, COLS);
    stage<STORE>(p.io.outputs, p.io.batch, share);
}

template <kernel_family FAMILY>
kernel_with<svd_params> kernel_in(kernel_class chosen) {
    return kernel_of<svd_params, FAMILY>(chosen, [](auto c) {
        return svd_thread_kernel<c.ROWS, c.COLS, FAMILY == SVD_FULL, FAMILY == SVD_DENSE>;
    });
}

bool can_go_packed(const svd_job &job, const staged_batch<1, 3> &io) {
    return job.w.cols == job.a.cols && is_usual(job.task, job.dtype) && !job.outer_largest &&
           can_pack(io.inputs[0]) && can_pack(io.outputs[0]) && can_pack(io.outputs[1]) &&
           can_pack(io.outputs[2]);
}

} // namespace

cudaError_t svd_thread(const svd_job &job, kernel_class chosen, cudaStream_t stream) {
    svd_params params;
    params.rows = (int)job.a.rows;
    params.task = job.task;
    params.outer_largest = (const real *)job.outer_largest;
    plan_per_thread(params.io, {&job.a}, {&job.w, &job.s, &job.v}, job.batch, job.status);
    auto kernel =
        chosen.family == SVD_FULL ? kernel_in<SVD_FULL>(chosen) : kernel_in<SVD_THREAD>(chosen);
    const kernel_class dense = find_exact_class(SVD_DENSE, job.a.rows, job.a.cols);
    if (dense.family && can_go_packed(job, params.io)) {
        kernel = kernel_in<SVD_DENSE>(dense);
        params.io.warp_reals =
            std::max(params.io.warp_reals, WARP * dense_pitch(dense.rows * dense.cols));
    }
    return launch_warps(kernel, params, THREAD_KERNEL_WARPS, stream);
}

} // namespace PRECISION
