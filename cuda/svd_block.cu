// The SVD of up to 64 x 64, with the sweeps in registers. A warp is a ring of up to 32 pairs of
// columns, and four warps split the rows. They meet once a step, to add their chains.
#include "svd_block.cuh"

#include "ring.cuh"

namespace PRECISION {
namespace {

constexpr int WARPS = 4;

// Two float64 tiles would pass the shared memory that every GPU has.
constexpr bool RIGHT_IS_SHARED = BY_PRECISION(true, false);

// The sums of two steps take turns, so that one barrier a step is enough.
struct across_warps {
    real (*chains)[WARPS][WARP];
    int turn = 0;

    __device__ real add(real chain) {
        const int pair = (int)threadIdx.x % WARP;
        real(*sums)[WARP] = chains[turn ^= 1];
        sums[threadIdx.x / WARP][pair] = chain;
        __syncthreads();
        return (sums[0][pair] + sums[1][pair]) + (sums[2][pair] + sums[3][pair]);
    }
};

template <int SIDE>
__global__ void __launch_bounds__(WARPS *WARP, BY_PRECISION(4, 2))
    svd_block_kernel(const __grid_constant__ block_params p) {
    constexpr int PITCH = SIDE + 1;
    __shared__ real left[SIDE * PITCH], right[RIGHT_IS_SHARED ? SIDE * PITCH : 1];
    __shared__ real chains[2][WARPS][WARP];
    __shared__ block_vectors<SIDE, SIDE> vectors;
    const int64_t matrix = p.first_block + blockIdx.x;
    const int m = (int)p.a.x.rows, n = (int)p.a.x.cols;
    const team crew = whole_block();

    const auto sweeps = [&](svd_state &st, const svd_task &task) {
        const seating me = take_seats(crew.rank % WARP, crew.rank / WARP, n, 1);
        column<SIDE, SIDE, WARPS> x, y;
        read_part<WARPS>(x.w, st.w, me.seat, n, me.first_row);
        read_part<WARPS>(y.w, st.w, me.seat + 1, n, me.first_row);
        read_part<WARPS>(x.v, st.v, me.seat, n, me.first_row);
        read_part<WARPS>(y.v, st.v, me.seat + 1, n, me.first_row);
        across_warps split = {chains};
        run_sweeps<SIDE>(whole_warp(), x, y, split, me, st, task);
        write_sorted(crew, x, y, me, st);
    };
    decompose_in_block(gangs_of_one(crew), p, matrix, tile_of(left, m, n, PITCH),
                       RIGHT_IS_SHARED ? tile_of(right, n, n, PITCH)
                                       : tile_of(p.tiles.right + matrix * p.tiles.stride, n, n, n),
                       vectors, sweeps);
}

using kernel_class = size_class<void (*)(block_params)>;

template <int SIDE>
constexpr kernel_class sized = {SIDE, SIDE, svd_block_kernel<SIDE>};

constexpr kernel_class CLASSES[] = {sized<40>, sized<52>, sized<BLOCK_SIDE>};

} // namespace

int64_t svd_block_workspace(int64_t n) { return RIGHT_IS_SHARED ? 0 : n * n; }

cudaError_t svd_block(const svd_job &job, const large_tiles &tiles, cudaStream_t stream) {
    block_params p = block_params_of(job, tiles);
    return launch(find_class(CLASSES, job.a.rows, job.a.cols, false)->kernel, p, job.batch.count,
                  WARPS * WARP, 0, stream);
}

} // namespace PRECISION
