// `eigh` of the smallest matrices, each in one thread's registers.
#include "cuda/io/packed.cuh"
#include "cuda/io/per_thread.cuh"
#include "cuda/runtime/launchers.cuh"
#include "factor/eigh.h"

namespace PRECISION {
namespace {

// Up to this side the copies are much of the work, and dense operands take cuda/io/packed.cuh.
constexpr int PACKED_SIDE = 4;

struct eigh_params {
    int64_t first_block;
    bool can_go_packed;
    svd_task task;
    staged_batch<1, 2> io;
};

template <int SIDE>
__global__ void __launch_bounds__(THREAD_KERNEL_WARPS *WARP)
    eigh_thread_kernel(const __grid_constant__ eigh_params p) {
    const warp_share share = share_of(p.io, p.first_block);
    if (share.count <= 0)
        return;
    const bool packed = SIDE <= PACKED_SIDE && p.can_go_packed && share.count == WARP;
    real a[SIDE * SIDE], v[SIDE * SIDE], values[SIDE], status;
    svd_state st;
    st.w = tile_of(a, SIDE, SIDE, SIDE);
    st.v = tile_of(v, SIDE, SIDE, SIDE);
    st.values = values;
    if (packed) {
        move_packed<LOAD, SIDE, SIDE>(st.w, p.io.inputs[0], share);
    } else {
        stage<LOAD>(p.io.inputs, p.io.batch, share);
        read_tile(st.w, p.io.inputs[0], share, SIDE);
    }
    eigh_by_sweeps(&st, 1, 0, SIDE, p.task, nullptr, &status);
    write_thread_status(p.io.status, share, status);

    warp_sync();
    const tile w = tile_of(values, SIDE, 1, SIDE);
    if (packed) {
        move_packed<STORE, SIDE, 1>(w, p.io.outputs[0], share);
        move_packed<STORE, SIDE, SIDE>(st.v, p.io.outputs[1], share);
        return;
    }
    write_tile(w, p.io.outputs[0], share, SIDE);
    write_tile(st.v, p.io.outputs[1], share, SIDE);
    stage<STORE>(p.io.outputs, p.io.batch, share);
}

} // namespace

cudaError_t eigh_thread(const svd_job &job, kernel_class chosen, cudaStream_t stream) {
    eigh_params params;
    params.task = job.task;
    staged_batch<1, 2> &io = params.io;
    plan_per_thread(io, {&job.a}, {&job.s, &job.v}, job.batch, job.status);
    params.can_go_packed =
        job.a.data && can_pack(io.inputs[0]) && can_pack(io.outputs[0]) && can_pack(io.outputs[1]);
    io.warp_reals = std::max(io.warp_reals, WARP * dense_pitch(chosen.rows * chosen.cols));
    const auto kernel = kernel_of<eigh_params, EIGH_THREAD>(
        chosen, [](auto c) { return eigh_thread_kernel<c.COLS>; });
    return launch_warps(kernel, params, THREAD_KERNEL_WARPS, stream);
}

} // namespace PRECISION
