// The SVD of up to 32 x 32, with a team of threads for each matrix. For a geometry operation, the
// same kernel goes on with its steps.
#include "cuda/geometry/steps.cuh"
#include "cuda/runtime/launchers.cuh"
#include "cuda/svd/team.cuh"

namespace PRECISION {
namespace {

struct svd_params {
    int64_t first_block;
    svd_task task;
    const real *outer_largest;
    team_layout teams;
    slot_tile w, v, values, scratch;
    staged_batch<1, 3> io;
    bool has_steps;
    team_steps steps;
};

// Each class gets a copy of this, so only the square ones have the operations on a signed SVD. It
// ends the kernel, so that no register has to outlast the call.
template <bool SQUARE>
OUTLINE void finish_with_steps(const svd_params &__restrict__ p, scaling scale, real svd_status) {
    constexpr unsigned KINDS = ALL_KINDS & ~kinds_from(FROM_GIVEN_FACTORS) &
                               ~kinds_from(FROM_SUMMARY) &
                               ~(SQUARE ? 0 : kinds_from(FROM_SIGNED_SVD));
    __builtin_assume(__isGridConstant(&p));
    const geometry_form &form = p.steps.plan.form;
    __builtin_assume(takes_svd(form) && form.m <= WARP_SIDE && form.n <= WARP_SIDE);
    const warp_share share = share_of(p.io, p.first_block);
    const membership me = join_team(p.teams, share);
    const real status = take_steps<KINDS>(p.steps, p.io.batch, share, me, scale, svd_status);
    write_team_status(p.io.status, share, me, status);
    stage<STORE>(p.io.outputs, p.io.batch, share);
}

// An EXACT kernel is for the usual task at just its size. That unrolls what comes after the sweeps.
template <int ROWS, int COLS, bool GUESSES, bool EXACT>
__global__ void __launch_bounds__(most_block_threads(team_class{ROWS, COLS, GUESSES}),
                                  least_blocks(team_class{ROWS, COLS, GUESSES}))
    svd_team_kernel(const __grid_constant__ svd_params p) {
    const warp_share share = share_of(p.io, p.first_block);
    stage<LOAD>(p.io.inputs, p.io.batch, share);
    membership me = join_team(p.teams, share);
    svd_state st;
    st.w = tile_in(me, p.w);
    st.v = tile_in(me, p.v);
    st.values = tile_in(me, p.values).data;
    st.scratch = tile_in(me, p.scratch).data;
    const int64_t matrix = share.count > 0 ? share.first + me.matrix : 0;
    st.outer_largest = p.outer_largest ? p.outer_largest + matrix : nullptr;
    svd_task task = p.task;
    if (EXACT) {
        me.team.size = COLS / 2 * split_for({ROWS, COLS, GUESSES});
        st.w = tile_of(st.w.data, ROWS, COLS, ROWS | 1);
        st.v = tile_of(st.v.data, COLS, COLS, COLS | 1);
        task = as_usual(task, REAL_DTYPE);
        task.wide = false;
    }
    st.true_rows = st.w.rows;
    const real status = decompose_in_team<ROWS, COLS, GUESSES>(me.team, st, task);
    if (!EXACT && p.has_steps)
        return finish_with_steps<ROWS == COLS>(p, st.input.scale, status);
    write_team_status(p.io.status, share, me, status);
    stage<STORE>(p.io.outputs, p.io.batch, share);
}

template <kernel_family FAMILY>
kernel_with<svd_params> kernel_in(kernel_class chosen) {
    return kernel_of<svd_params, FAMILY>(chosen, [](auto c) {
        constexpr bool EXACT = FAMILY == SVD_EXACT;
        return svd_team_kernel < c.ROWS, c.COLS,
               EXACT ? takes_small_guess(c.COLS) : FAMILY == SVD_GUESS, EXACT > ;
    });
}

kernel_with<svd_params> kernel_for(kernel_class chosen) {
    return chosen.family == SVD_GUESS ? kernel_in<SVD_GUESS>(chosen) : kernel_in<SVD_TEAM>(chosen);
}

} // namespace

cudaError_t svd_team(const svd_job &job, kernel_class chosen, cudaStream_t stream) {
    const int rows = (int)job.a.rows, cols = (int)job.a.cols;
    const team_class sizes = {chosen.rows, chosen.cols, chosen.family == SVD_GUESS};
    svd_params p = {};
    p.task = job.task;
    p.outer_largest = (const real *)job.outer_largest;
    p.w = add_tile(p.teams, rows, job.w.cols);
    p.v = add_tile(p.teams, cols, cols);
    p.values = add_tile(p.teams, cols, 1);
    p.scratch = add_tile(p.teams, svd_scratch_size(rows, false), 1);
    p.teams.slot_reals = std::max(p.teams.slot_reals, guess_room(sizes));
    form_teams(p.io, p.teams, job.batch, job.status, least_threads(sizes, cols), split_for(sizes),
               p.w.pitch, shared_for(sizes));
    p.io.inputs[0] = plan_in_slot(job.a, job.batch, p.w, p.teams, p.io.matrices);
    p.io.outputs[0] = plan_in_slot(job.w, job.batch, p.w, p.teams, p.io.matrices);
    p.io.outputs[1] = plan_in_slot(job.s, job.batch, p.values, p.teams, p.io.matrices);
    p.io.outputs[2] = plan_in_slot(job.v, job.batch, p.v, p.teams, p.io.matrices);
    const kernel_class exact = find_exact_class(SVD_EXACT, rows, cols);
    auto kernel = kernel_for(chosen);
    if (exact.family && is_usual(job.task, job.dtype) &&
        p.teams.size.value == least_threads(sizes, cols))
        kernel = kernel_in<SVD_EXACT>(exact);
    return launch_teams(kernel, p, sizes, stream);
}

cudaError_t geometry_team(const geometry_job &job, kernel_class chosen, cudaStream_t stream) {
    // Threads without columns idle through the sweeps, which costs more than having few warps does.
    constexpr int BUDGET = 36 << 10;
    const team_class sizes = {chosen.rows, chosen.cols, chosen.family == SVD_GUESS};
    svd_params p = {};
    const geometry_plan &plan = p.steps.plan = plan_for(job.form, IN_WARP, guess_room(sizes));
    p.has_steps = true;
    p.task = svd_task_for(job.form, &job.task, REAL_DTYPE);
    p.w = slot_tile_of(plan, TILE_LEFT);
    p.v = slot_tile_of(plan, TILE_V);
    p.values = slot_tile_of(plan, TILE_S);
    p.scratch.offset = (int)plan.svd_scratch;
    p.teams.slot_reals = (int)plan.size;
    form_teams(p.io, p.teams, job.batch, job.status, least_threads(sizes, job.form.n),
               split_for(sizes), p.w.pitch, BUDGET);
    p.io.inputs[0] = plan_in_slot(job.inputs[0], job.batch, p.w, p.teams, p.io.matrices);
    plan_steps(p.steps, p.io, p.teams, job);
    return launch_teams(kernel_for(chosen), p, sizes, stream);
}

} // namespace PRECISION
