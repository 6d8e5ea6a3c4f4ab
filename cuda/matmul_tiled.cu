// Products with two long sides, where FMAs outnumber bytes. A block takes a square of c and passes
// slabs of a and b through shared memory. Each thread keeps 4 x 4 entries in registers, so that two
// wide loads feed sixteen FMAs.
#include <cuda_pipeline_primitives.h>

#include "matmul.cuh"

namespace PRECISION {
namespace {

constexpr int EACH = 4, DEPTH = 32;
static_assert(CHUNK % DEPTH == 0, "a slab must not straddle two chunks");

struct alignas(16) strip {
    real entry[EACH];
};

// SIDE rows of a, or columns of b, at DEPTH inner positions. One strip of padding spreads the
// writes of a transposing copy over the banks.
template <int SIDE, bool HALVES>
struct slab {
    static constexpr int STRIPS = SIDE / EACH, THREADS = STRIPS * STRIPS;
    strip at[DEPTH][STRIPS + 1];

    // Entries past `sides` or `depth` are zeros. Threads go along the smaller stride, eight at a
    // time if that is the inner one: a whole sector of memory, and no conflict of banks.
    __device__ void load(const void *from, bsvd_dtype type, int64_t start, int64_t side_stride,
                         int64_t inner_stride, int64_t sides, int depth) {
        const int thread = (int)threadIdx.x;
        if (llabs(side_stride) <= llabs(inner_stride))
            copy<SIDE, THREADS / SIDE>(from, type, start, side_stride, inner_stride, sides, depth,
                                       thread % SIDE, thread / SIDE);
        else
            copy<THREADS / 8, 8>(from, type, start, side_stride, inner_stride, sides, depth,
                                 thread / 8, thread % 8);
    }

    template <int SIDE_STEP, int INNER_STEP>
    __device__ void copy(const void *from, bsvd_dtype type, int64_t start, int64_t side_stride,
                         int64_t inner_stride, int64_t sides, int depth, int first_side,
                         int first_inner) {
        UNROLL
        for (int s = 0; s < SIDE / SIDE_STEP; s++) {
            const int side = first_side + s * SIDE_STEP;
            int64_t source = start + side * side_stride + first_inner * inner_stride;
            UNROLL
            for (int l = 0; l < DEPTH / INNER_STEP; l++, source += INNER_STEP * inner_stride) {
                const int inner = first_inner + l * INNER_STEP;
                real *into = &at[inner][side / EACH].entry[side % EACH];
                if (side >= sides || inner >= depth)
                    *into = 0;
                else if (HALVES)
                    *into = fetch<HALVES>(from, type, source);
                else
                    __pipeline_memcpy_async(into, (const real *)from + source, sizeof(real));
            }
        }
    }
};

template <int SIDE, bool MANY_CHUNKS, bool HALVES>
__global__ void __launch_bounds__(SIDE / EACH * SIDE / EACH)
    matmul_tiled_kernel(const __grid_constant__ matmul_params p) {
    __shared__ slab<SIDE, HALVES> a, b;
    const piece at = piece_at<HALVES>(p, p.first_block + blockIdx.x);
    const int64_t top = at.down * SIDE, left = at.across * SIDE, inner = p.a.cols;
    const int my_row = (int)threadIdx.x / a.STRIPS, my_col = (int)threadIdx.x % a.STRIPS;

    entry_sum<MANY_CHUNKS> sums[EACH * EACH];
    for (int64_t start = 0; start < inner; start += DEPTH) {
        const int depth = (int)min(inner - start, (int64_t)DEPTH);
        a.load(at.a, p.a.dtype, top * p.a.row_stride + start * p.a.col_stride, p.a.row_stride,
               p.a.col_stride, p.c.rows - top, depth);
        b.load(at.b, p.b.dtype, left * p.b.col_stride + start * p.b.row_stride, p.b.col_stride,
               p.b.row_stride, p.c.cols - left, depth);
        __pipeline_commit();
        __pipeline_wait_prior(0);
        __syncthreads();
#pragma unroll 8
        for (int l = 0; l < DEPTH; l++) {
            const strip rows = a.at[l][my_row], cols = b.at[l][my_col];
            UNROLL
            for (int e = 0; e < EACH * EACH; e++)
                sums[e].add(rows.entry[e / EACH], cols.entry[e % EACH]);
        }
        __syncthreads();
        if ((start + DEPTH) % CHUNK == 0 || start + DEPTH >= inner) {
            UNROLL
            for (auto &sum : sums)
                sum.end_chunk(start / CHUNK);
        }
    }

    const int64_t first_row = top + my_row * EACH, first_col = left + my_col * EACH;
    UNROLL
    for (int i = 0; i < EACH; i++) {
        if (first_row + i >= p.c.rows)
            break;
        const int64_t c = (first_row + i) * p.c.row_stride + first_col * p.c.col_stride;
        strip totals;
        UNROLL
        for (int j = 0; j < EACH; j++)
            totals.entry[j] = sums[i * EACH + j].total();
        if (!is_half(p.c.dtype) && p.c.col_stride == 1 && first_col + EACH <= p.c.cols &&
            (uintptr_t)((real *)at.c + c) % 16 == 0) {
            *(strip *)((real *)at.c + c) = totals;
            continue;
        }
        UNROLL
        for (int j = 0; j < EACH; j++)
            if (first_col + j < p.c.cols)
                store_element(at.c, p.c.dtype, c + j * p.c.col_stride, totals.entry[j]);
    }
}

template <int SIDE>
cudaError_t launch_tiled(const matmul_job &job, cudaStream_t stream) {
    matmul_params p = matmul_params_of(job, SIDE, SIDE);
    const auto kernel = job.a.cols > CHUNK ? matmul_tiled_kernel<SIDE, true, false>
                                           : matmul_tiled_kernel<SIDE, false, false>;
    return launch(has_halves(job) ? matmul_tiled_kernel<SIDE, true, MAY_HAVE_HALVES> : kernel, p,
                  p.pieces, slab<SIDE, false>::THREADS, 0, stream);
}

} // namespace

cudaError_t matmul_tiled(const matmul_job &job, cudaStream_t stream) {
    const bool large = job.c.rows > 32 && job.c.cols > 32;
    return large ? launch_tiled<64>(job, stream) : launch_tiled<32>(job, stream);
}

} // namespace PRECISION
