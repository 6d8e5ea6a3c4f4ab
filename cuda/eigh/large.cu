// `eigh` of more than WARP_SIDE columns: factor/large/eigh.h by a block.
#include "cuda/svd/blocks.cuh"
#include "factor/eigh.h"
#include "factor/large/eigh.h"

namespace PRECISION {
namespace {

// From V in `hot`, by columns with an odd pitch, to the outputs. One copy of this serves every
// kernel.
OUTLINE void finish(const large_params &p, svd_space space, svd_outcome outcome, int64_t matrix) {
    const team_t team = whole_block();
    const int n = space.n;
    svd_state st;
    st.input = traits_from(outcome.input);
    st.unsettled = outcome.unsettled;
    st.v = tile_of(space.hot.data, n, n, n | 1);
    st.values = vector_in(&space, KEPT_DIAGONAL);
    const real status = finish_eigh(team, st, p.task);
    if (p.status && team.rank == 0)
        p.status[matrix] = (int32_t)status;
    store_tile(team, st.v, nullptr, p.v, matrix, 0, 0);
    store_tile(team, tile_of(st.values, n, 1, n), nullptr, p.s, matrix, 0, 0);
}

template <int SIDE>
__global__ void __launch_bounds__(MOST_THREADS)
    eigh_large_kernel(const __grid_constant__ large_params p) {
    for_own_matrices<SIDE>(p, [&](team_t team, svd_space &space, int64_t matrix) INLINE_LAMBDA {
        const svd_outcome outcome =
            decompose_symmetric(team, &space, p.task.max_sweeps, {space.hot.data, space.n | 1},
                                vector_in(&space, KEPT_DIAGONAL));
        finish(p, space, outcome, matrix);
    });
}

} // namespace

cudaError_t eigh_large(const svd_job &job, real *memory, int64_t spare, cudaStream_t stream) {
    svd_job upper = job;
    upper.a = operand_transposed(job.a);
    return launch_blocks(upper, memory, spare, stream,
                         [](auto side) { return eigh_large_kernel<side.value>; });
}

} // namespace PRECISION
