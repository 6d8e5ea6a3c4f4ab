// A kernel for a geometry operation's steps alone, on factors that it loads: the caller's, or those
// that the SVD of a tall matrix or a summary has left in the workspace.
#include "cuda/geometry/steps.cuh"

#include "cuda/io/view.cuh"
#include "cuda/runtime/launchers.cuh"
#include "cuda/runtime/queue.cuh"
#include "cuda/runtime/workspace.cuh"

namespace PRECISION {
namespace {

struct svd_arrays {
    real *left, *s, *v, *largest;
    int32_t *statuses;
    real *rest; // the SVD's own workspace
};

svd_arrays lay_out(workspace &space, geometry_form form, int64_t count) {
    svd_arrays arrays;
    arrays.rest = space.take(svd_workspace(form.m, form.n, left_columns(form), count));
    arrays.left = space.take(form.m * left_columns(form));
    arrays.s = space.take(form.n);
    arrays.v = space.take(form.n * form.n);
    arrays.largest = space.take(1);
    arrays.statuses = (int32_t *)space.take(1);
    return arrays;
}

struct steps_params {
    int64_t first_block;
    team_layout teams;
    staged_batch<1, MAX_OUTPUTS> io;
    team_steps steps;
    svd_arrays svd;
};

template <unsigned KINDS>
__global__ void __launch_bounds__(WARP, 16)
    geometry_steps_kernel(const __grid_constant__ steps_params p) {
    const warp_share share = share_of(p.io, p.first_block);
    const membership me = join_team(p.teams, share);
    real largest = 1, svd_status = 0;
    if (takes_svd(p.steps.plan.form)) {
        largest = lane_abs(p.svd.largest[share.first + me.matrix]);
        svd_status = (real)p.svd.statuses[share.first + me.matrix];
    }
    write_team_status(
        p.io.status, share, me,
        take_steps<KINDS>(p.steps, p.io.batch, share, me, scaling_for(largest), svd_status));
    stage<STORE>(p.io.outputs, p.io.batch, share);
}

// Several matrices in a warp share the cost of starting a step, but long ones need the threads. A
// product keeps a team busy if that is a multiple of its blocks across.
int team_size_for(geometry_form form, int slot_reals) {
    const int budget = form.m > WARP_SIDE ? 16 << 10 : 24 << 10;
    const int least = WARP / std::min<int>(affordable_slots(slot_reals, budget), WARP);
    const int64_t across = std::max<int64_t>(divide_up(form.n, BLOCK_COLS), 1);
    return (int)std::min<int64_t>(divide_up(least, across) * across, WARP);
}

// A QR finds this itself. The entries of summaries lie side by side, so a thread can take each.
cudaError_t find_largest(const geometry_job &job, real *largest, cudaStream_t stream) {
    launch_queue queue = {job.batch, stream};
    const view a = view_of(job.inputs[0], job.batch);
    queue.each(1, 1, true, [=] __device__(int64_t matrix, int64_t, int64_t) {
        const int64_t start = a.start(matrix);
        real found = 0;
        for (int64_t j = 0; j < a.x.cols; j++)
            for (int64_t i = 0; i < a.x.rows; i++)
                found = lane_max(found, lane_abs(a.get_from(start, i, j)));
        largest[matrix] = found;
    });
    return queue.error;
}

} // namespace

int64_t geometry_steps_workspace(geometry_form form, int64_t count) {
    workspace space;
    if (takes_svd(form))
        lay_out(space, form, count);
    return space.reals_per_matrix();
}

cudaError_t geometry_steps(const geometry_job &job, void *memory, cudaStream_t stream) {
    const geometry_form form = job.form;
    steps_params p = {};
    const geometry_plan &plan = p.steps.plan = plan_for(form, IN_WARP, 0);
    p.teams.slot_reals = (int)plan.size;
    form_teams(p.io, p.teams, job.batch, job.status, team_size_for(form, (int)plan.size), 1,
               (int)plan.at[TILE_U].pitch, (int)SHARED_LIMIT);
    plan_steps(p.steps, p.io, p.teams, job);
    if (takes_svd(form)) {
        workspace space(memory, job.batch.count);
        p.svd = lay_out(space, form, job.batch.count);
        const bool is_summary = form.start == FROM_SUMMARY;
        const svd_job of_a = {
            REAL_DTYPE,
            job.batch,
            job.inputs[0],
            dense_operand(is_summary ? nullptr : p.svd.left, job.batch, form.m, left_columns(form)),
            dense_operand(p.svd.s, job.batch, form.n, 1),
            dense_operand(p.svd.v, job.batch, form.n, form.n),
            nullptr,
            p.svd.statuses,
            svd_task_for(form, &job.task, REAL_DTYPE),
            p.svd.largest};
        if (const cudaError_t error = svd(&of_a, p.svd.rest, stream))
            return error;
        if (const cudaError_t error =
                is_summary ? find_largest(job, p.svd.largest, stream) : cudaSuccess)
            return error;
        const auto load = [&](int k, const operand &x, int name) {
            p.steps.inputs[k] =
                plan_in_slot(x, job.batch, slot_tile_of(plan, name), p.teams, p.io.matrices);
        };
        load(0, of_a.w, TILE_LEFT);
        load(MAX_INPUTS, of_a.s, TILE_S);
        load(MAX_INPUTS + 1, of_a.v, TILE_V);
    }
    // The SVD's backward is up to a sixth faster in a kernel of its own.
    constexpr unsigned OF_SVD = 1U << KIND_SVD, OF_SUMMARY = kinds_from(FROM_SUMMARY);
    constexpr unsigned OTHERS = ALL_KINDS & ~kinds_from(FROM_SIGNED_SVD) & ~OF_SVD & ~OF_SUMMARY;
    return launch_warps(form.kind == KIND_SVD        ? geometry_steps_kernel<OF_SVD>
                        : form.start == FROM_SUMMARY ? geometry_steps_kernel<OF_SUMMARY>
                                                     : geometry_steps_kernel<OTHERS>,
                        p, 1, stream);
}

} // namespace PRECISION
