// The SVD of up to 64 x 64, with the matrix in registers. A warp is a ring of up to 32 pairs of
// columns, and the warps of a block split the rows. They meet once a step, to add their chains.
#include "svd_block.cuh"

#include "launchers.cuh"
#include "precondition.cuh"

namespace PRECISION {
namespace {

// Two float64 tiles of the largest class would pass the shared memory that every GPU has. The
// second then lies in dynamic shared memory if there is enough, and else in the workspace.
CONSTANT_RULE bool right_is_static(int64_t side) { return side <= BY_PRECISION(BLOCK_SIDE, 48); }

template <int SIDE, int WARPS, int BLOCKS>
__global__ void __launch_bounds__(WARPS *WARP, BLOCKS)
    svd_block_kernel(const __grid_constant__ block_params p) {
    constexpr int PITCH = SIDE + 1;
    __shared__ __align__(16) real left[SIDE * PITCH];
    __shared__ real right[right_is_static(SIDE) ? SIDE * PITCH : 1];
    __shared__ typename across_warps<WARPS>::meeting meetings[2];
    __shared__ block_vectors<SIDE, SIDE> vectors;
    const int64_t matrix = p.first_block + blockIdx.x;
    const int m = (int)p.a.x.rows, n = (int)p.a.x.cols;
    const team crew = {(int)threadIdx.x, WARPS * WARP, TEAM_IN_BLOCK, 0};
    __builtin_assume(n > WARP_SIDE && m >= n && m <= SIDE && crew.rank < crew.size);

    const auto orthogonalise = [&](svd_state &st, const svd_task &task) {
        const seating me = take_seats(crew.rank % WARP, crew.rank / WARP, n, 1);
        column<SIDE, SIDE, WARPS> x, y;
        const auto read = [&](auto &of_x, auto &of_y, tile from) {
            read_part<WARPS>(of_x, from, me.seat, n, me.first_row);
            read_part<WARPS>(of_y, from, me.seat + 1, n, me.first_row);
        };
        across_warps<WARPS> split = {meetings};
        const preconditioner<SIDE / WARPS, WARPS> in_registers = {split, st, x.v, y.v};
        const bool is_plain =
            !st.input.not_finite &&
            !precondition_if_graded(gangs_of_one(crew), &st, vectors.order, task.needs_v);
        read(x.v, y.v, st.v);
        if (is_plain)
            in_registers.precondition(vectors.order, task.needs_v);
        read(x.w, y.w, st.w);
        run_sweeps<SIDE>(whole_warp(), x, y, split, me, st, task);

        svd_state padded = st;
        padded.v.rows = SIDE;
        write_sorted(crew, x, y, me, padded);
        if (task.needs_v) {
            read(x.v, y.v, padded.v);
            in_registers.polish(padded.v);
        }
    };
    extern __shared__ int4 dynamic_shared[];
    const tile w = right_is_static(SIDE) ? tile_of(right, n, n, PITCH)
                   : p.tiles.right       ? tile_of(p.tiles.right + matrix * p.tiles.stride, n, n, n)
                                         : tile_of((real *)dynamic_shared, n, n, PITCH);
    decompose_in_block(crew, p, matrix, tile_of(left, m, n, PITCH), w, vectors, orthogonalise);
}

template <int SIDE, int WARPS, int BLOCKS>
cudaError_t launch_blocks(const svd_job &job, const large_tiles &tiles, cudaStream_t stream) {
    block_params p = block_params_of(job, tiles);
    const auto kernel = svd_block_kernel<SIDE, WARPS, BLOCKS>;
    int bytes = 0, room = 0;
    if (!right_is_static(SIDE)) {
        const cudaError_t error = claim_shared_memory(kernel, &room);
        if (error != cudaSuccess)
            return error;
        const int wanted = (int)(job.a.cols * (SIDE + 1) * sizeof(real));
        if (wanted <= room) {
            bytes = wanted;
            p.tiles.right = nullptr;
        }
    }
    return launch(kernel, p, job.batch.count, WARPS * WARP, bytes, stream);
}

} // namespace

int64_t svd_block_workspace(int64_t m, int64_t n) { return right_is_static(m) ? 0 : n * n; }

cudaError_t svd_block(const svd_job &job, const large_tiles &tiles, cudaStream_t stream) {
    if (job.a.rows <= 40)
        return launch_blocks<40, 2, BY_PRECISION(8, 4)>(job, tiles, stream);
    if (job.a.rows <= 48)
        return launch_blocks<48, 2, BY_PRECISION(6, 4)>(job, tiles, stream);
    if (job.a.rows <= 56)
        return launch_blocks<56, BY_PRECISION(2, 4), BY_PRECISION(6, 3)>(job, tiles, stream);
    return launch_blocks<BLOCK_SIDE, 4, BY_PRECISION(4, 3)>(job, tiles, stream);
}

} // namespace PRECISION
