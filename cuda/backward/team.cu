// The backward of up to 32 x 32 where a full factor's extra columns have a cotangent or a side is
// empty, fused: a team holds a matrix's factors and cotangents in shared memory and runs
// ops/svd_backward.h on them there, so each input is read once and only the gradient is written.
#include "cuda/io/per_team.cuh"
#include "cuda/runtime/launchers.cuh"
#include "ops/svd_backward.h"

namespace PRECISION {
namespace {

enum { U, S, V, GRAD_U, GRAD_S, GRAD_V, INPUTS };

struct backward_params {
    int64_t first_block;
    backward_task task;
    team_layout teams;
    slot_tile inputs[INPUTS], spare, noise, taus, trial;
    staged_batch<INPUTS, 1> io;
};

__global__ void __launch_bounds__(WARP)
    backward_team_kernel(const __grid_constant__ backward_params p) {
    const warp_share share = share_of(p.io, p.first_block);
    const membership me = join_team(p.teams, share);
#pragma unroll 1
    for (int i = GRAD_U; i < INPUTS; i++)
        clear_if_absent(me.team, tile_in(me, p.inputs[i]), p.io.inputs[i]);
    stage<LOAD>(p.io.inputs, p.io.batch, share);
    const backward_state st = {tile_in(me, p.inputs[U]),
                               tile_in(me, p.inputs[GRAD_U]),
                               tile_in(me, p.inputs[V]),
                               tile_in(me, p.inputs[GRAD_V]),
                               tile_in(me, p.spare),
                               tile_in(me, p.inputs[S]).data,
                               tile_in(me, p.inputs[GRAD_S]).data,
                               tile_in(me, p.noise).data,
                               tile_in(me, p.taus).data,
                               tile_in(me, p.trial).data,
                               p.inputs[U].rows > p.inputs[V].rows};
    __builtin_assume(st.u.rows <= WARP_SIDE);
    write_team_status(p.io.status, share, me, backward(me.team, &st, &p.task));
    stage<STORE>(p.io.outputs, p.io.batch, share);
}

} // namespace

cudaError_t backward_team(const backward_job &job, cudaStream_t stream) {
    const operand *const inputs[INPUTS] = {&job.u,      &job.s,      &job.v,
                                           &job.grad_u, &job.grad_s, &job.grad_v};
    const int64_t m = job.u.rows, k = job.v.cols;
    backward_params p = {};
    p.task = job.task;
    for (int i = 0; i < INPUTS; i++)
        p.inputs[i] =
            add_tile(p.teams, inputs[i]->rows, inputs[i]->cols, i == GRAD_V ? job.u.cols : 0);
    p.spare = add_tile(p.teams, k, k);
    p.noise = add_tile(p.teams, job.u.cols, 1);
    p.taus = add_tile(p.teams, tie_scratch_size(m, k), 1);
    p.trial = add_tile(p.teams, m, job.u.cols > k ? 3 : 0);
    form_teams(p.io, p.teams, job.batch, job.status, product_threads(m, k), 1, p.inputs[U].pitch);
    for (int i = 0; i < INPUTS; i++)
        p.io.inputs[i] = plan_in_slot(*inputs[i], job.batch, p.inputs[i], p.teams, p.io.matrices);
    p.io.outputs[0] = plan_in_slot(job.grad_a, job.batch, p.inputs[U], p.teams, p.io.matrices);
    return launch_warps(backward_team_kernel, p, 1, stream);
}

} // namespace PRECISION
