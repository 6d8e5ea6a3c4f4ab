// Products with two long sides, where FMAs outnumber bytes. A block takes a square of c and passes
// slabs of a and b through shared memory. Each thread keeps up to 8 x 4 entries in registers, so
// that each wide load feeds eight FMAs or more.
#include "cuda/io/piece.cuh"
#include "cuda/matmul/common.cuh"
#include "cuda/runtime/launchers.cuh"

namespace PRECISION {
namespace {

constexpr int WIDE = 4, DEPTH = 32;
static_assert(CHUNK % DEPTH == 0, "a slab must not straddle two chunks");

using piece = reals<VECTOR>;

// SIDE rows of a, or columns of b, at DEPTH inner positions. One piece of padding spreads the
// writes of a transposing copy over the banks.
template <int SIDE, int THREADS, bool HALVES>
struct slab {
    piece at[DEPTH][SIDE / VECTOR + 1];

    __device__ real &entry(int inner, int side) { return ((real *)at[inner])[side]; }

    // Entries past `sides` or `depth` are left as they were. Threads go along the
    // smaller stride, eight at a time if that is the inner one: whole sectors of memory, and no
    // conflict of banks.
    __device__ void load(const void *from, bsvd_dtype type, int64_t start, int64_t side_stride,
                         int64_t inner_stride, int sides, int depth) {
        const int thread = (int)threadIdx.x;
        const bool in_pieces = !HALVES && side_stride == 1 &&
                               (inner_stride | sides) % VECTOR == 0 &&
                               (uintptr_t)((const real *)from + start) % sizeof(piece) == 0;
        if (in_pieces)
            copy<piece, SIDE, THREADS * VECTOR / SIDE>(from, type, start, 1, inner_stride, sides,
                                                       depth, thread * VECTOR % SIDE,
                                                       thread * VECTOR / SIDE);
        else if (llabs(side_stride) <= llabs(inner_stride))
            copy<real, SIDE, THREADS / SIDE>(from, type, start, side_stride, inner_stride, sides,
                                             depth, thread % SIDE, thread / SIDE);
        else
            copy<real, THREADS / 8, 8>(from, type, start, side_stride, inner_stride, sides, depth,
                                       thread / 8, thread % 8);
    }

    template <typename Piece, int SIDE_STEP, int INNER_STEP>
    __device__ void copy(const void *from, bsvd_dtype type, int64_t start, int64_t side_stride,
                         int64_t inner_stride, int sides, int depth, int first_side,
                         int first_inner) {
        const int size = HALVES && is_half(type) ? 2 : (int)sizeof(real);
        UNROLL
        for (int s = 0; s < SIDE / SIDE_STEP; s++) {
            const int side = first_side + s * SIDE_STEP;
            const char *source = (const char *)from +
                                 (start + side * side_stride + first_inner * inner_stride) * size;
            UNROLL
            for (int l = 0; l < DEPTH / INNER_STEP;
                 l++, source += INNER_STEP * inner_stride * size) {
                const int inner = first_inner + l * INNER_STEP;
                if (side >= sides || inner >= depth)
                    continue;
                if (HALVES)
                    entry(inner, side) = load_element(source, type, 0);
                else
                    __pipeline_memcpy_async(&entry(inner, side), source, sizeof(Piece));
            }
        }
    }
};

// A thread's rows or columns come in pieces, evenly spread over the side.
template <int SIDE, int EACH>
INLINE int spread(int first_piece, int i) {
    return (first_piece + i / VECTOR * (SIDE / EACH)) * VECTOR + i % VECTOR;
}

template <int SIDE, int TALL, int LEVELS, bool HALVES>
__global__ void __launch_bounds__(SIDE / TALL * SIDE / WIDE)
    matmul_tiled_kernel(const __grid_constant__ matmul_params p) {
    constexpr int ACROSS = SIDE / WIDE, THREADS = SIDE / TALL * ACROSS;
    __shared__ slab<SIDE, THREADS, HALVES> slabs[2];
    auto &a = slabs[0], &b = slabs[1];
    const portion at = portion_at<HALVES>(p, p.first_block + blockIdx.x);
    const int64_t top = at.down * SIDE, left = at.across * SIDE, inner = p.a.cols;
    const int rows = (int)min(p.c.rows - top, (int64_t)SIDE);
    const int cols = (int)min(p.c.cols - left, (int64_t)SIDE);
    // Each four threads take a square. A wide load is twice as quick when they read two addresses.
    const int thread = (int)threadIdx.x;
    const int my_row = thread / (2 * ACROSS) * 2 + thread % 2, my_col = thread / 2 % ACROSS;

    entry_sum<LEVELS> sums[TALL * WIDE];
    for (int64_t start = 0; start < inner; start += DEPTH) {
        const int depth = (int)min(inner - start, (int64_t)DEPTH);
        a.load(at.a, p.a.dtype, top * p.a.row_stride + start * p.a.col_stride, p.a.row_stride,
               p.a.col_stride, rows, depth);
        b.load(at.b, p.b.dtype, left * p.b.col_stride + start * p.b.row_stride, p.b.col_stride,
               p.b.row_stride, cols, depth);
        wait_for_loads<THREADS>();
#pragma unroll 8
        for (int l = 0; l < depth; l++) {
            piece of_a[TALL / VECTOR], of_b[WIDE / VECTOR];
            UNROLL
            for (int i = 0; i < TALL; i += VECTOR)
                of_a[i / VECTOR] = a.at[l][spread<SIDE, TALL>(my_row, i) / VECTOR];
            UNROLL
            for (int j = 0; j < WIDE; j += VECTOR)
                of_b[j / VECTOR] = b.at[l][spread<SIDE, WIDE>(my_col, j) / VECTOR];
            UNROLL
            for (int e = 0; e < TALL * WIDE; e++)
                sums[e].add(of_a[e / WIDE / VECTOR].at[e / WIDE % VECTOR],
                            of_b[e % WIDE / VECTOR].at[e % VECTOR]);
        }
        block_sync();
        if ((start + DEPTH) % CHUNK == 0 || start + DEPTH >= inner) {
            UNROLL
            for (auto &sum : sums)
                sum.end_chunk(start / CHUNK);
        }
    }

    // Pieces that are not aligned go by way of the slabs, so that a warp still writes whole lines.
    const int64_t corner = top * p.c.row_stride + left * p.c.col_stride;
    const bool in_pieces = !HALVES && p.c.col_stride == 1 &&
                           (p.c.row_stride | cols) % VECTOR == 0 &&
                           (uintptr_t)((real *)at.c + corner) % sizeof(piece) == 0;
    UNROLL
    for (int e = 0; e < TALL * WIDE; e += VECTOR) {
        const int row = spread<SIDE, TALL>(my_row, e / WIDE),
                  col = spread<SIDE, WIDE>(my_col, e % WIDE);
        piece totals;
        UNROLL
        for (int j = 0; j < VECTOR; j++)
            totals.at[j] = sums[e + j].total();
        if (!in_pieces)
            slabs[row / DEPTH].at[row % DEPTH][col / VECTOR] = totals;
        else if (row < rows && col < cols)
            ((piece *)((real *)at.c + corner + row * p.c.row_stride))[col / VECTOR] = totals;
    }
    if (in_pieces)
        return;
    block_sync();
    static_assert(SIDE <= 2 * DEPTH, "the slabs must hold the square");
    int64_t offset = corner + thread / SIDE * p.c.row_stride + thread % SIDE * p.c.col_stride;
#pragma unroll 4
    for (int row = thread / SIDE; row < rows && thread % SIDE < cols; row += THREADS / SIDE) {
        store_element(at.c, HALVES ? p.c.dtype : REAL_DTYPE, offset,
                      slabs[row / DEPTH].entry(row % DEPTH, thread % SIDE));
        offset += THREADS / SIDE * p.c.row_stride;
    }
}

template <int SIDE, int LEVELS, bool HALVES>
cudaError_t launch_tiled(const matmul_job &job, cudaStream_t stream) {
    constexpr int TALL = LEVELS > 1 ? 4 : SIDE / 8;
    matmul_params p = matmul_params_of(job, SIDE, SIDE);
    return launch(matmul_tiled_kernel<SIDE, TALL, LEVELS, HALVES>, p, p.portions,
                  SIDE / TALL * SIDE / WIDE, 0, stream);
}

template <int SIDE>
cudaError_t launch_side(const matmul_job &job, cudaStream_t stream) {
    if (has_halves(job) || job.a.cols > CHUNK * CHUNK)
        return launch_tiled<SIDE, TREE_LEVELS, MAY_HAVE_HALVES>(job, stream);
    return job.a.cols > CHUNK ? launch_tiled<SIDE, 1, false>(job, stream)
                              : launch_tiled<SIDE, 0, false>(job, stream);
}

// The part of the squares that lies within c.
double filling(const operand &c, int side) {
    const auto along = [&](int64_t length) {
        return (double)length / side / (double)divide_up(length, side);
    };
    return along(c.rows) * along(c.cols);
}

} // namespace

// Emptier squares waste more than the staged kernel's narrow loads do.
bool fills_tiles(const matmul_job &job) { return filling(job.c, 32) > 0.4; }

cudaError_t matmul_tiled(const matmul_job &job, cudaStream_t stream) {
    const bool large = filling(job.c, 64) > 0.8 * filling(job.c, 32);
    return large ? launch_side<64>(job, stream) : launch_side<32>(job, stream);
}

} // namespace PRECISION
