// Products with few entries and a long inner side, such as the covariance of a point cloud. One
// thread for each entry would leave the card idle, so a block takes 4 x 4 entries and sums many
// chunks of each at once; one thread for each entry then feeds those to the tree, in order.
#include "matmul.cuh"

namespace PRECISION {
namespace {

constexpr int SIDE = 4, ENTRIES = SIDE * SIDE, MOST_CHUNKS = 64;

__global__ void __launch_bounds__(ENTRIES *MOST_CHUNKS)
    matmul_long_kernel(const __grid_constant__ matmul_params p) {
    __shared__ real chunk_sums[MOST_CHUNKS][ENTRIES];
    const piece at = piece_at(p, p.first_block + blockIdx.x);
    const int entry = (int)threadIdx.x % ENTRIES, slot = (int)threadIdx.x / ENTRIES;
    const int slots = (int)blockDim.x / ENTRIES;
    const int64_t row = at.down * SIDE + entry / SIDE, col = at.across * SIDE + entry % SIDE;
    const int64_t chunks = (p.a.cols - 1) / CHUNK + 1;
    const bool inside = row < p.c.rows && col < p.c.cols;

    sum_tree tree;
    tree_clear(&tree);
    for (int64_t first = 0; first < chunks; first += slots) {
        const int64_t chunk = first + slot;
        if (inside && chunk < chunks) {
            const real *a = at.a + row * p.a.row_stride + chunk * CHUNK * p.a.col_stride;
            const real *b = at.b + col * p.b.col_stride + chunk * CHUNK * p.b.row_stride;
            const int length = chunk_length(p.a.cols, chunk);
            entry_sum<false> sum;
#pragma unroll 8
            for (int l = 0; l < length; l++, a += p.a.col_stride, b += p.b.row_stride)
                sum.add(__ldg(a), __ldg(b));
            chunk_sums[slot][entry] = sum.chain;
        }
        __syncthreads();
        if (inside && slot == 0)
            for (int i = 0; i < slots && first + i < chunks; i++)
                tree_add(&tree, chunk_sums[i][entry], first + i);
        __syncthreads();
    }
    if (inside && slot == 0)
        at.c[row * p.c.row_stride + col * p.c.col_stride] = tree_total(&tree);
}

} // namespace

cudaError_t matmul_long(const matmul_job &job, cudaStream_t stream) {
    matmul_params p = matmul_params_of(job, SIDE, SIDE);
    const int64_t chunks = divide_up(job.a.cols, CHUNK);
    const int slots = chunks < MOST_CHUNKS ? (int)chunks : MOST_CHUNKS;
    return launch(matmul_long_kernel, p, p.pieces, slots * ENTRIES, 0, stream);
}

} // namespace PRECISION
