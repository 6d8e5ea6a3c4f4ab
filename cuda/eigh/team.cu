// `eigh` of up to 32 x 32 from a guess, with a team of threads for each matrix.
#include "cuda/runtime/launchers.cuh"
#include "cuda/svd/team_class.cuh"
#include "factor/small/eigh.h"

namespace PRECISION {
namespace {

// A slot has the spare tile, through which A comes and V goes, then the values, and then the space.
struct eigh_params {
    int64_t first_block;
    int n;
    svd_task task;
    team_layout teams;
    staged_batch<1, 2> io;
};

constexpr team_class class_of_side(int side) { return {side, side, true, side > 24 ? 8 : WARP}; }

template <int SIDE>
__global__ void __launch_bounds__(most_block_threads(class_of_side(SIDE)),
                                  least_blocks(class_of_side(SIDE)))
    eigh_team_kernel(const __grid_constant__ eigh_params p) {
    constexpr int HELD = 2 / split_for({SIDE, SIDE, true}), PITCH = SIDE | 1;
    const warp_share share = share_of(p.io, p.first_block);
    stage<LOAD>(p.io.inputs, p.io.batch, share);
    const membership me = join_team(p.teams, share);
    __builtin_assume(p.n >= EIGH_GUESS_COLS && p.n <= SIDE);
    svd_state st;
    st.w = st.v = tile_of(me.slot, p.n, p.n, PITCH);
    st.values = me.slot + SIDE * PITCH;
    real own[small_own_size(SIDE, HELD)] = {};
    const small_space space =
        small_space_in(aligned_in_slot(st.values + SIDE), own, p.n, p.n, SIDE, SIDE, HELD);
    const real status =
        small_eigh(me.team, &space, tile_of(me.slot, SIDE, SIDE, PITCH), st, p.task);
    write_team_status(p.io.status, share, me, status);
    stage<STORE>(p.io.outputs, p.io.batch, share);
}

} // namespace

cudaError_t eigh_team(const svd_job &job, kernel_class chosen, cudaStream_t stream) {
    // Threads without columns idle through the guess, so a warp takes all the matrices that it can.
    constexpr int BUDGET = 32 << 10;
    const team_class sizes = class_of_side(chosen.cols);
    eigh_params p = {};
    p.n = (int)job.a.cols;
    p.task = job.task;
    const slot_tile square = {0, p.n, p.n, sizes.rows | 1};
    const slot_tile values = {square.pitch * sizes.cols, p.n, 1, sizes.rows};
    p.teams.slot_reals = values.offset + sizes.cols + guess_room(sizes);
    form_teams(p.io, p.teams, job.batch, job.status, least_threads(sizes, p.n), split_for(sizes),
               square.pitch, BUDGET);
    p.io.inputs[0] = plan_in_slot(job.a, job.batch, square, p.teams, p.io.matrices);
    p.io.outputs[0] = plan_in_slot(job.s, job.batch, values, p.teams, p.io.matrices);
    p.io.outputs[1] = plan_in_slot(job.v, job.batch, square, p.teams, p.io.matrices);
    const auto kernel =
        kernel_of<eigh_params, EIGH_TEAM>(chosen, [](auto c) { return eigh_team_kernel<c.COLS>; });
    return launch_teams(kernel, p, sizes, stream);
}

} // namespace PRECISION
