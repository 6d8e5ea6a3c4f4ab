// The backward of the smallest matrices, each in one thread's registers. There is little arithmetic
// for each byte, so what counts is that all six inputs are in flight at once.
#include "core/backward.h"
#include "per_thread.cuh"

namespace PRECISION {
namespace {

struct backward_params {
    int64_t first_block;
    int rows;
    backward_task task;
    staged_batch<6, 1> io;
};

template <int ROWS, int COLS>
__global__ void __launch_bounds__(THREAD_KERNEL_WARPS *WARP)
    backward_thread_kernel(const __grid_constant__ backward_params p) {
    const warp_share share = share_of(p.io, p.first_block);
    if (share.count <= 0)
        return;
    stage<LOAD>(p.io.inputs, p.io.batch, share);

    real u[ROWS * COLS], grad_u[ROWS * COLS], s[COLS], grad_s[COLS], noise[COLS];
    real v[COLS * COLS], grad_v[COLS * COLS], spare[COLS * COLS];
    const backward_state st = {tile_of(u, ROWS, COLS, ROWS),
                               tile_of(grad_u, ROWS, COLS, ROWS),
                               tile_of(v, COLS, COLS, COLS),
                               tile_of(grad_v, COLS, COLS, COLS),
                               tile_of(spare, COLS, COLS, COLS),
                               s,
                               grad_s,
                               noise,
                               nullptr,
                               ROWS > COLS && p.rows > COLS};
    read_tile(st.u, p.io.inputs[0], share, p.rows);
    read_tile(tile_of(s, COLS, 1, COLS), p.io.inputs[1], share, COLS);
    read_tile(st.v, p.io.inputs[2], share, COLS);
    read_tile(st.grad_u, p.io.inputs[3], share, p.rows);
    read_tile(tile_of(grad_s, COLS, 1, COLS), p.io.inputs[4], share, COLS);
    read_tile(st.grad_v, p.io.inputs[5], share, COLS);
    write_thread_status(p.io.status, share, backward(team_of_one(), &st, &p.task));

    __syncwarp();
    write_tile(st.u, p.io.outputs[0], share, p.rows);
    stage<STORE>(p.io.outputs, p.io.batch, share);
}

using kernel_class = size_class<void (*)(backward_params)>;

template <int ROWS, int COLS>
constexpr kernel_class sized = {ROWS, COLS, backward_thread_kernel<ROWS, COLS>};

constexpr kernel_class CLASSES[] = {sized<8, 1>, sized<2, 2>, sized<8, 2>,
                                    sized<3, 3>, sized<9, 3>, sized<4, 4>};

} // namespace

bool backward_thread_fits(const backward_job &job) {
    return job.u.cols == job.v.cols && find_class(CLASSES, job.u.rows, job.v.cols, true);
}

cudaError_t backward_thread(const backward_job &job, cudaStream_t stream) {
    backward_params params;
    params.rows = (int)job.u.rows;
    params.task = job.task;
    plan_per_thread(params.io, {&job.u, &job.s, &job.v, &job.grad_u, &job.grad_s, &job.grad_v},
                    {&job.grad_a}, job.batch, job.status);
    return launch_warps(find_class(CLASSES, job.u.rows, job.v.cols, true)->kernel, params,
                        THREAD_KERNEL_WARPS, stream);
}

} // namespace PRECISION
