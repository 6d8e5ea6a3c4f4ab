// The steps of a geometry operation by a team in a warp, with the tiles in shared memory.
#ifndef BSVD_CUDA_GEOMETRY_STEPS_CUH
#define BSVD_CUDA_GEOMETRY_STEPS_CUH

#include "cuda/io/per_team.cuh"
#include "ops/run.h"

namespace PRECISION {

struct team_steps {
    geometry_plan plan;
    geometry_task task;
    staged inputs[MAX_INPUTS + 2]; // all that is not in the slot yet; the last two for S and V
};

inline slot_tile slot_tile_of(const geometry_plan &plan, int name) {
    const tile_place at = plan.at[name];
    return {(int)at.offset, (int)at.rows, (int)at.cols, (int)at.pitch};
}

// Once `steps.plan` is made and the teams are formed. A, if there is one, is left to the caller.
template <int INPUTS>
void plan_steps(team_steps &steps, staged_batch<INPUTS, MAX_OUTPUTS> &io, const team_layout &teams,
                const geometry_job &job) {
    const geometry_plan &plan = steps.plan;
    const auto copy = [&](const operand &x, int name) {
        return plan_in_slot(x, job.batch, slot_tile_of(plan, name), teams, io.matrices);
    };
    steps.task = job.task;
    for (int k = takes_svd(job.form); k < plan.input_count; k++)
        steps.inputs[k] = copy(job.inputs[k], plan.inputs[k]);
    for (int k = 0; k < plan.output_count; k++)
        io.outputs[k] = copy(job.outputs[k], plan.outputs[k]);
}

// Loads the inputs, and leaves the outputs in the slot. Returns the status.
template <unsigned KINDS>
INLINE real take_steps(const team_steps &steps, const batch_index &batch, warp_share share,
                       const membership &me, scaling scale, real svd_status) {
    geometry_state st =
        geometry_state_of(me.team, &steps.plan, &steps.task, me.slot, (int)steps.plan.form.m);
    take_svd_results(&st, scale, svd_status);
    team_sync(me.team);
#pragma unroll 1
    for (int k = 1; k < steps.plan.input_count; k++)
        clear_if_absent(me.team, tile_named(&st, steps.plan.inputs[k]), steps.inputs[k]);
    stage<LOAD>(steps.inputs, batch, share);
    return run_geometry(&st, KINDS, svd_status);
}

} // namespace PRECISION

#endif
