// Products with a short side. They move more bytes than they do FMAs, and the cache supplies what
// little reuse there is, so each thread reads straight from global memory. It takes a few entries
// of one column, evenly spread, so that neighbouring threads touch neighbouring addresses.
#include "matmul.cuh"

namespace PRECISION {
namespace {

constexpr int THREADS = 256, ENTRIES = 4;

template <bool MANY_CHUNKS, bool HALVES>
__global__ void __launch_bounds__(THREADS)
    matmul_direct_kernel(const __grid_constant__ matmul_params p) {
    const int64_t index = (p.first_block + blockIdx.x) * THREADS + threadIdx.x;
    if (index >= p.pieces)
        return;
    const piece at = piece_at(p, index);
    const char *a = at.a + at.down * p.a.row_stride, *b = at.b + at.across * p.b.col_stride;
    const int64_t a_step = p.down.value * p.a.row_stride;
    bool inside[ENTRIES];
    UNROLL
    for (int i = 0; i < ENTRIES; i++)
        inside[i] = at.down + i * p.down.value < p.c.rows;

    entry_sum<MANY_CHUNKS> sums[ENTRIES];
    for (int64_t chunk = 0; chunk < (MANY_CHUNKS ? divide_up(p.a.cols, CHUNK) : 1); chunk++) {
        const int length = chunk_length(p.a.cols, chunk);
#pragma unroll 4
        for (int l = 0; l < length; l++, a += p.a.col_stride, b += p.b.row_stride) {
            const real factor = fetch<HALVES>(b, p.b.dtype);
            UNROLL
            for (int i = 0; i < ENTRIES; i++)
                if (inside[i])
                    sums[i].add(fetch<HALVES>(a + i * a_step, p.a.dtype), factor);
        }
        UNROLL
        for (auto &sum : sums)
            sum.end_chunk(chunk);
    }
    char *c = at.c + at.down * p.c.row_stride + at.across * p.c.col_stride;
    UNROLL
    for (int i = 0; i < ENTRIES; i++)
        if (inside[i])
            store_element(c + i * p.down.value * p.c.row_stride, p.c.dtype, 0, sums[i].total());
}

} // namespace

cudaError_t matmul_direct(const matmul_job &job, cudaStream_t stream) {
    matmul_params p = matmul_params_of(job, ENTRIES, 1);
    const auto kernel = has_halves(job)      ? matmul_direct_kernel<true, MAY_HAVE_HALVES>
                        : job.a.cols > CHUNK ? matmul_direct_kernel<true, false>
                                             : matmul_direct_kernel<false, false>;
    return launch(kernel, p, divide_up(p.pieces, THREADS), THREADS, 0, stream);
}

} // namespace PRECISION
