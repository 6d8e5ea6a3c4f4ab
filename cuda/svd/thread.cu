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

using kernel_class = size_class<void (*)(svd_params)>;

template <int ROWS, int COLS, bool FULL = false>
constexpr kernel_class sized = {ROWS, COLS, svd_thread_kernel<ROWS, COLS, FULL, false>};

template <int ROWS, int COLS>
constexpr kernel_class packed = {ROWS, COLS, svd_thread_kernel<ROWS, COLS, false, true>};

constexpr kernel_class CLASSES[] = {
    sized<4, 1>, sized<16, 1>, sized<2, 2>,  sized<4, 2>, sized<8, 2>, sized<16, 2>, sized<3, 3>,
    sized<6, 3>, sized<9, 3>,  sized<16, 3>, sized<4, 4>, sized<8, 4>, sized<5, 5>,  sized<6, 6>};
constexpr kernel_class FULL_CLASSES[] = {sized<4, 2, true>, sized<4, 3, true>, sized<9, 3, true>};
constexpr kernel_class PACKED_CLASSES[] = {packed<2, 2>, packed<3, 3>, packed<4, 4>, packed<9, 3>};

const kernel_class *class_for(const svd_job &job) {
    return job.w.cols == job.a.cols ? find_class(CLASSES, job.a.rows, job.a.cols, true)
                                    : find_class(FULL_CLASSES, job.a.rows, job.a.cols, true);
}

const kernel_class *packed_class_for(const svd_job &job, const staged_batch<1, 3> &io) {
    const kernel_class *found = find_class(PACKED_CLASSES, job.a.rows, job.a.cols, true);
    const bool fits = found && found->rows == job.a.rows && job.w.cols == job.a.cols &&
                      can_pack(io.inputs[0]) && can_pack(io.outputs[0]) &&
                      can_pack(io.outputs[1]) && can_pack(io.outputs[2]);
    return fits && is_usual(job.task, job.dtype) && !job.outer_largest ? found : nullptr;
}

} // namespace

bool svd_thread_fits(const svd_job &job) { return class_for(job) != nullptr; }

cudaError_t svd_thread(const svd_job &job, cudaStream_t stream) {
    svd_params params;
    params.rows = (int)job.a.rows;
    params.task = job.task;
    params.outer_largest = (const real *)job.outer_largest;
    plan_per_thread(params.io, {&job.a}, {&job.w, &job.s, &job.v}, job.batch, job.status);
    const kernel_class *chosen = packed_class_for(job, params.io);
    if (chosen)
        params.io.warp_reals =
            std::max(params.io.warp_reals, WARP * dense_pitch(chosen->rows * chosen->cols));
    else
        chosen = class_for(job);
    return launch_warps(chosen->kernel, params, THREAD_KERNEL_WARPS, stream);
}

} // namespace PRECISION
