// The SVD of more than WARP_SIDE columns: factor/large/svd.h by a block.
#include "cuda/svd/blocks.cuh"
#include "factor/large/completion.h"
#include "factor/large/finish.h"
#include "factor/large/svd.h"

namespace PRECISION {
namespace {

// There is no room for copies of the factors, so this finds the determinants after they are stored,
// and stores their last columns again.
INLINE void store_as_rotations(team_t team, const svd_state &st, const large_params &p,
                               int64_t matrix) {
    const int n = st.v.cols;
    const tile last_w = tile_part(st.w, 0, n - 1, n, 1), last_v = tile_part(st.v, 0, n - 1, n, 1);
    const tile saved_w = tile_of(st.scratch, n, 1, n), saved_v = tile_of(st.scratch + n, n, 1, n);
    tile_copy(team, saved_w, last_w);
    tile_copy(team, saved_v, last_v);
    const real of_w = orientation(team, st.w), of_v = orientation(team, st.v);
    tile_copy(team, last_w, saved_w);
    tile_copy(team, last_v, saved_v);
    make_rotations(team, &st, of_w, of_v);
    store_tile(team, last_w, nullptr, p.v, matrix, 0, n - 1);
    store_tile(team, last_v, nullptr, p.w, matrix, 0, n - 1);
    store_tile(team, tile_of(st.values + n - 1, 1, 1, 1), nullptr, p.s, matrix, n - 1, 0);
}

OUTLINE void complete(team_t team, svd_space space, completion missing) {
    if (missing.found_cols > 0)
        complete_basis(team, space, missing);
}

// From W in `hot` and U in cold[2], both by columns with an odd pitch, to the outputs. One copy of
// this serves every kernel.
OUTLINE void finish(const large_params &p, svd_space space, svd_outcome outcome, int64_t matrix) {
    const team_t team = whole_block();
    const int m = space.m, n = space.n;
    svd_state st;
    st.w = tile_of(space.hot.data, n, n, n | 1);
    st.v = tile_of(space.cold[2].data, m, n, m | 1);
    st.values = vector_in(&space, SQUARES_OF_W);
    st.scratch = vector_in(&space, PANELS);
    st.outer_largest = p.outer_largest ? p.outer_largest + matrix : nullptr;
    svd_task task = p.task;
    task.is_signed = false;
    complete(team, space, find_large_values(team, &st, &task, outcome));

    // Where nothing more is made of the factors, they get their signs as they are stored.
    real *signs = nullptr;
    if ((task.needs_w || task.needs_v) && !task.any_signs && !p.task.is_signed && p.w.x.cols == n &&
        !st.input.not_finite) {
        const svd_task mirrored = task_mirrored(task);
        signs = st.scratch;
        task.any_signs = true;
        team_sync(team);
        FOR_SHARE(j, team, n) { signs[j] = sign_for_column(&st, &mirrored, j); }
    }
    const real status = finish_large(team, &st, &task);
    if (p.status && team.rank == 0)
        p.status[matrix] = (int32_t)status;
    store_tile(team, st.w, signs, p.v, matrix, 0, 0);
    store_tile(team, tile_of(st.values, n, 1, n), nullptr, p.s, matrix, 0, 0);
    store_tile(team, st.v, signs, p.w, matrix, 0, 0);

    const tile extra = tile_of(space.cold[1].data, m, (int)p.w.x.cols - n, m | 1);
    if (extra.cols > 0) {
        complete(team, space, missing_extra_columns(&st, extra));
        finish_extra_columns(team, &st, &task, extra);
        store_tile(team, extra, nullptr, p.w, matrix, 0, n);
    }
    if (p.task.is_signed && !st.input.not_finite)
        store_as_rotations(team, st, p, matrix);
}

// The output `w` may be the very memory of `a`.
template <int SIDE>
__global__ void __launch_bounds__(MOST_THREADS)
    svd_large_kernel(const __grid_constant__ large_params p) {
    for_own_matrices<SIDE>(p, [&](team_t team, svd_space &space, int64_t matrix) INLINE_LAMBDA {
        const svd_outcome outcome =
            decompose_matrix(team, &space, p.task.max_sweeps, {nullptr, space.m | 1},
                             {space.hot.data, space.n | 1}, vector_in(&space, SQUARES_OF_W));
        finish(p, space, outcome, matrix);
    });
}

} // namespace

// Slots enough for the largest GPU, and room to align them. A larger batch never needs more for
// each matrix.
int64_t svd_large_workspace(int64_t m, int64_t n, int64_t count, int64_t spare) {
    constexpr int64_t FIXED_REALS = (768 << 20) / sizeof(real),
                      THREADS_AT_ONCE = 192 * MOST_THREADS;
    if (count == 0)
        return 0;
    const int64_t slot = slot_size((int)m, (int)n),
                  slots = THREADS_AT_ONCE / least_block_threads((int)m, (int)n);
    return std::min(
        {slot + VECTOR, divide_up(slots * slot + VECTOR, count), FIXED_REALS / count + spare});
}

cudaError_t svd_large(const svd_job &job, real *memory, int64_t spare, cudaStream_t stream) {
    return launch_blocks(job, memory, spare, stream,
                         [](auto side) { return svd_large_kernel<side.value>; });
}

} // namespace PRECISION
