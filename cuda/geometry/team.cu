// The geometry operations up to 32 x 32, fused: a team takes the SVD, and then the operation's
// steps on the factors where they lie in shared memory. One kernel of each size serves all
// operations.
#include "cuda/runtime/launchers.cuh"
#include "cuda/svd/team.cuh"
#include "ops/run.h"

namespace PRECISION {
namespace {

struct geometry_params {
    int64_t first_block;
    geometry_plan plan;
    geometry_task task;
    svd_task svd;
    team_layout teams;
    staged_batch<MAX_INPUTS, MAX_OUTPUTS> io;
};

// A signed SVD is square, and an operation without an SVD takes the smallest class.
CONSTEXPR unsigned kinds_for(int rows, int cols) {
    unsigned kinds = 0;
    for (int kind = 0; kind < KIND_COUNT; kind++) {
        const geometry_start start = start_of_kind((geometry_kind)kind);
        if (start == FROM_GIVEN_FACTORS ? rows == 8 : start != FROM_SIGNED_SVD || rows == cols)
            kinds |= 1U << kind;
    }
    return kinds;
}

template <int ROWS, int COLS, bool GUESSES>
__global__ void __launch_bounds__(most_block_threads(team_class{ROWS, COLS, GUESSES}),
                                  least_blocks(team_class{ROWS, COLS, GUESSES}))
    geometry_team_kernel(const __grid_constant__ geometry_params p) {
    constexpr unsigned KINDS = kinds_for(ROWS, COLS);
    const warp_share share = share_of(p.io, p.first_block);
    const membership me = join_team(p.teams, share);
    geometry_state st = geometry_state_of(me.team, &p.plan, &p.task, me.slot, (int)p.plan.form.m);
#pragma unroll 1
    for (int k = 1; k < p.plan.input_count; k++)
        clear_if_absent(me.team, tile_named(&st, p.plan.inputs[k]), p.io.inputs[k]);
    stage<LOAD>(p.io.inputs, p.io.batch, share, p.plan.input_count);

    real svd_status = 0;
    if (takes_svd(p.plan.form)) {
        svd_state svd = svd_state_in(&st);
        svd_status = decompose_in_team<ROWS, COLS, GUESSES>(me.team, svd, p.svd);
        take_svd_results(&st, svd.input.scale, svd_status);
    }
    __builtin_assume(p.plan.form.m <= WARP_SIDE && p.plan.form.n <= WARP_SIDE);
    write_team_status(p.io.status, share, me, run_geometry(&st, KINDS, svd_status));
    stage<STORE>(p.io.outputs, p.io.batch, share, p.plan.output_count);
}

template <kernel_family FAMILY>
kernel_with<geometry_params> kernel_in(kernel_class chosen) {
    return kernel_of<geometry_params, FAMILY>(
        chosen, [](auto c) { return geometry_team_kernel<c.ROWS, c.COLS, FAMILY == OP_GUESS>; });
}

// Threads without columns idle through the sweeps, which costs more than having few warps does.
constexpr int SWEEPS_BUDGET = 36 << 10;

} // namespace

cudaError_t geometry_team(const geometry_job &job, kernel_class chosen, cudaStream_t stream) {
    const geometry_form form = job.form;
    const team_class sizes = {chosen.rows, chosen.cols, chosen.family == OP_GUESS};
    geometry_params p = {};
    p.plan = plan_for(form, true, guess_room(sizes));
    p.task = job.task;
    p.svd = svd_task_for(form, &job.task, REAL_DTYPE);
    p.teams.slot_reals = (int)p.plan.size;
    const int wanted =
        takes_svd(form) ? least_threads(sizes, form.n) : product_threads(form.m, form.n);
    form_teams(p.io, p.teams, job.batch, job.status, wanted, split_for(sizes),
               (int)p.plan.at[TILE_U].pitch, takes_svd(form) ? SWEEPS_BUDGET : WARP_BUDGET);
    const auto plan_copy = [&](const operand &x, int name) {
        const tile_place at = p.plan.at[name];
        return plan_in_slot(x, job.batch,
                            {(int)at.offset, (int)at.rows, (int)at.cols, (int)at.pitch}, p.teams,
                            p.io.matrices);
    };
    for (int k = 0; k < p.plan.input_count; k++)
        p.io.inputs[k] = plan_copy(job.inputs[k], p.plan.inputs[k]);
    for (int k = 0; k < p.plan.output_count; k++)
        p.io.outputs[k] = plan_copy(job.outputs[k], p.plan.outputs[k]);
    return launch_teams(sizes.guesses ? kernel_in<OP_GUESS>(chosen) : kernel_in<OP_TEAM>(chosen), p,
                        sizes, stream);
}

} // namespace PRECISION
