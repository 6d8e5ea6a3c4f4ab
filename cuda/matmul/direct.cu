// Products with a short side that matmul/staged.cu cannot take: 16-bit operands, huge strides, an
// empty or very long inner side, or a batch whose last dimension is short. The cache supplies what
// little reuse there is, so each thread reads straight from global memory. It takes a few entries
// of one column, evenly spread, so that neighbouring threads touch neighbouring addresses.
#include "cuda/matmul/common.cuh"
#include "cuda/runtime/launchers.cuh"

namespace PRECISION {
namespace {

constexpr int THREADS = 256, ENTRIES = 4, DEPTH = 4;

// Arithmetic on addresses outweighs the rest, so `Offset` is int where a matrix is small enough.
template <typename Offset, int LEVELS, bool HALVES>
__global__ void __launch_bounds__(THREADS, LEVELS ? 2 : BY_PRECISION(4, 2))
    matmul_direct_kernel(const __grid_constant__ matmul_params p) {
    const int64_t index = (p.first_block + blockIdx.x) * THREADS + threadIdx.x;
    if (index >= p.portions)
        return;
    const portion at = portion_at<HALVES>(p, index);
    const Offset rows = (Offset)p.c.rows, inner = (Offset)p.a.cols, apart = (Offset)p.down.value;
    const Offset col = (Offset)at.across;
    Offset starts[ENTRIES]; // An entry past the last row repeats that row.
    UNROLL
    for (int i = 0; i < ENTRIES; i++)
        starts[i] = min((Offset)at.down + i * apart, rows - 1) * (Offset)p.a.row_stride;

    entry_sum<LEVELS> sums[ENTRIES];
#pragma unroll 1
    for (Offset first = 0; first < inner; first += DEPTH) {
        // All loads come before the first use, so that they wait for memory together.
        real left[DEPTH][ENTRIES] = {}, right[DEPTH] = {};
        UNROLL
        for (int l = 0; l < DEPTH; l++) {
            if (first + l >= inner)
                break;
            right[l] =
                fetch<HALVES>(at.b, p.b.dtype,
                              (first + l) * (Offset)p.b.row_stride + col * (Offset)p.b.col_stride);
            UNROLL
            for (int i = 0; i < ENTRIES; i++)
                left[l][i] = fetch<HALVES>(at.a, p.a.dtype,
                                           starts[i] + (first + l) * (Offset)p.a.col_stride);
        }
        UNROLL
        for (int e = 0; e < DEPTH * ENTRIES; e++)
            sums[e % ENTRIES].add(left[e / ENTRIES][e % ENTRIES], right[e / ENTRIES]);
        if (LEVELS > 0 && ((first + DEPTH) % CHUNK == 0 || first + DEPTH >= inner)) {
            UNROLL
            for (auto &sum : sums)
                sum.end_chunk(first / CHUNK);
        }
    }
    UNROLL
    for (int i = 0; i < ENTRIES; i++) {
        const Offset row = (Offset)at.down + i * apart;
        if (row < rows)
            store_element(at.c, HALVES ? p.c.dtype : REAL_DTYPE,
                          row * (Offset)p.c.row_stride + col * (Offset)p.c.col_stride,
                          sums[i].total());
    }
}

template <typename Offset, int LEVELS, bool HALVES>
cudaError_t launch_direct(const matmul_job &job, cudaStream_t stream) {
    matmul_params p = matmul_params_of(job, ENTRIES, 1);
    return launch(matmul_direct_kernel<Offset, LEVELS, HALVES>, p, divide_up(p.portions, THREADS),
                  THREADS, 0, stream);
}

} // namespace

cudaError_t matmul_direct(const matmul_job &job, cudaStream_t stream) {
    if (!is_small(job))
        return launch_direct<int64_t, TREE_LEVELS, MAY_HAVE_HALVES>(job, stream);
    if (has_halves(job) || job.a.cols > CHUNK)
        return launch_direct<int, TREE_LEVELS, MAY_HAVE_HALVES>(job, stream);
    return launch_direct<int, 0, false>(job, stream);
}

} // namespace PRECISION
