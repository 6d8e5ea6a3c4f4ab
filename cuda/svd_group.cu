// The SVD of up to 32 x 32, with a team of threads for each matrix.
#include "launchers.cuh"
#include "svd_group.cuh"

namespace PRECISION {
namespace {

struct svd_params {
    int64_t first_block;
    svd_task task;
    const real *outer_largest;
    team_layout teams;
    slot_tile w, v, values, scratch;
    staged_batch<1, 3> io;
};

// An EXACT kernel is for the usual task at just its size. That unrolls what comes after the sweeps.
template <int ROWS, int COLS, bool EXACT>
__global__ void __launch_bounds__(WARP, least_warps(ROWS, COLS))
    svd_group_kernel(const __grid_constant__ svd_params p) {
    const warp_share share = share_of(p.io, p.first_block);
    stage<LOAD>(p.io.inputs, p.io.batch, share);
    membership me = join_team(p.teams, share);
    svd_state st;
    st.w = tile_in(me, p.w);
    st.v = tile_in(me, p.v);
    st.values = tile_in(me, p.values).data;
    st.scratch = tile_in(me, p.scratch).data;
    st.outer_largest = p.outer_largest ? p.outer_largest + share.first + me.matrix : nullptr;
    svd_task task = p.task;
    if (EXACT) {
        me.crew.size = COLS / 2 * split_for(ROWS, COLS);
        st.w = tile_of(st.w.data, ROWS, COLS, ROWS | 1);
        st.v = tile_of(st.v.data, COLS, COLS, COLS | 1);
        task = as_usual(task, REAL_DTYPE);
        task.wide = false;
    }
    st.true_rows = st.w.rows;
    write_team_status(p.io.status, share, me, decompose_in_team<ROWS, COLS>(me.crew, st, task));
    stage<STORE>(p.io.outputs, p.io.batch, share);
}

using kernel_class = size_class<void (*)(svd_params)>;

template <int ROWS, int COLS>
constexpr kernel_class sized = {ROWS, COLS, svd_group_kernel<ROWS, COLS, false>};

constexpr kernel_class CLASSES[] = {
    sized<7, 7>,   sized<12, 4>,  sized<8, 8>,   sized<9, 9>,   sized<16, 4>,  sized<10, 10>,
    sized<12, 12>, sized<16, 8>,  sized<14, 14>, sized<16, 16>, sized<24, 4>,  sized<18, 18>,
    sized<24, 12>, sized<32, 4>,  sized<20, 20>, sized<32, 8>,  sized<22, 22>, sized<24, 24>,
    sized<32, 16>, sized<28, 28>, sized<32, 32>};

template <int SIDE>
constexpr kernel_class exact = {SIDE, SIDE, svd_group_kernel<SIDE, SIDE, true>};

constexpr kernel_class EXACT_CLASSES[] = {exact<8>, exact<16>};

} // namespace

cudaError_t svd_group(const svd_job &job, cudaStream_t stream) {
    const int rows = (int)job.a.rows, cols = (int)job.a.cols;
    const kernel_class &chosen = *find_class(CLASSES, rows, cols, false);
    const int split = split_for(chosen.rows, chosen.cols);
    svd_params p = {};
    p.task = job.task;
    p.outer_largest = (const real *)job.outer_largest;
    p.w = add_tile(p.teams, rows, job.w.cols);
    p.v = add_tile(p.teams, cols, cols);
    p.values = add_tile(p.teams, cols, 1);
    p.scratch = add_tile(p.teams, svd_scratch_size(rows, job.task.is_signed), 1);
    form_teams(p.io, p.teams, job.batch, job.status, sweeping_threads(cols, split), split,
               p.w.pitch, shared_for(chosen.rows, chosen.cols));
    p.io.inputs[0] = plan_in_slot(job.a, job.batch, p.w, p.teams, p.io.matrices);
    p.io.outputs[0] = plan_in_slot(job.w, job.batch, p.w, p.teams, p.io.matrices);
    p.io.outputs[1] = plan_in_slot(job.s, job.batch, p.values, p.teams, p.io.matrices);
    p.io.outputs[2] = plan_in_slot(job.v, job.batch, p.v, p.teams, p.io.matrices);
    const kernel_class *fixed = find_class(EXACT_CLASSES, rows, cols, true);
    const bool is_exact = fixed && is_usual(job.task, job.dtype) &&
                          p.teams.size.value == sweeping_threads(cols, split);
    return launch_warps(is_exact ? fixed->kernel : chosen.kernel, p, 1, stream);
}

} // namespace PRECISION
