// core/qr.h's expand_column for the thin left factor of many columns. A warp takes a few columns,
// and a thread one row of each chunk of them. The top of Y passes through shared memory in squares.
#include "core/qr.h"
#include "launchers.cuh"
#include "leader.cuh"
#include "piece.cuh"
#include "reduce.cuh"
#include "view.cuh"

namespace PRECISION {
namespace {

constexpr int COLS = 8, MOST_WARPS = 8;
static_assert(TRIANGLE_CHUNK == WARP, "a thread has one row of a chunk");

using row_part = reals<COLS>;

struct weights_params {
    int64_t first_block;
    divisor blocks_each; // of a matrix
    view w;
    int n;
    qr_arrays qr;
};

// Entry (i, l) of the three triangles: Y' above the diagonal, and the array's own above and below.
enum triangle { TRANSPOSED, UPPER, LOWER };

struct triangle_walk {
    reflectors q;
    real (*square)[WARP + 1]; // by l, and then by i
    row_part *x;              // the warp's columns

    __device__ void load(triangle which, int first_i, int first_l) const {
        const int down = (int)threadIdx.x % WARP;
        __syncthreads();
#pragma unroll 4
        for (int across = (int)threadIdx.x / WARP; across < WARP;
             across += (int)blockDim.x / WARP) {
            const int row = (which == TRANSPOSED ? first_l : first_i) + down;
            const int col = (which == TRANSPOSED ? first_i : first_l) + across;
            const bool counts = max(row, col) < q.count && (which == UPPER ? row < col : row > col);
            (which == TRANSPOSED ? square[down][across] : square[across][down]) =
                counts ? Y_AT(q, row, col) : 0;
        }
        __syncthreads();
    }

    __device__ void add_term(row_part &sums, int first_l, int l) const {
        const real factor = square[l][threadIdx.x % WARP];
        const row_part term = x[first_l + l];
        UNROLL
        for (int c = 0; c < COLS; c++)
            sums.at[c] = lane_fma(factor, term.at[c], sums.at[c]);
    }

    // The sums of this thread's row, over the chunks from `last` back to `first`.
    __device__ row_part sum(triangle which, int first_i, int first, int last) const {
        row_part totals = {};
        ROLLED
        for (int first_l = last; first_l >= first; first_l -= WARP) {
            load(which, first_i, first_l);
            row_part sums = {};
#pragma unroll 8
            for (int l = WARP - 1; l >= 0; l--)
                add_term(sums, first_l, l);
            UNROLL
            for (int c = 0; c < COLS; c++)
                totals.at[c] = totals.at[c] + sums.at[c];
        }
        return totals;
    }
};

// From the left vectors of R in `qr.r` to their weights h there, and the first n rows of w.
__global__ void __launch_bounds__(MOST_WARPS *WARP)
    weights_kernel(const __grid_constant__ weights_params p) {
    extern __shared__ int4 dynamic_shared[];
    __shared__ real square[WARP][WARP + 1];
    const int n = p.n, last = (n - 1) & -WARP, rank = (int)threadIdx.x % WARP,
              warp = (int)threadIdx.x / WARP;
    int64_t matrix = p.first_block + blockIdx.x;
    const int first_j =
        ((int)split_off(matrix, p.blocks_each) * ((int)blockDim.x / WARP) + warp) * COLS;
    row_part *x = (row_part *)dynamic_shared + warp * (last + WARP);
    const triangle_walk walk = {{p.qr.y + matrix * p.qr.y_stride, p.qr.y_pitch, n}, square, x};
    real *top = p.qr.r + (matrix * n + first_j) * n;
    const auto for_row = [&](int i, auto visit) {
        UNROLL
        for (int c = 0; c < COLS; c++)
            if (i < n && first_j + c < n)
                visit(c, top[i + c * n]);
    };

    for (int i = rank; i < last + WARP; i += WARP) {
        row_part own = {};
        for_row(i, [&](int c, real entry) { own.at[c] = entry; });
        x[i] = own;
    }
    for (int first = 0; first <= last; first += WARP) {
        const row_part sums = walk.sum(TRANSPOSED, first, first, last);
        __syncwarp();
        UNROLL
        for (int c = 0; c < COLS; c++)
            x[first + rank].at[c] += sums.at[c];
    }
    for (int first = last; first >= 0; first -= WARP) {
        const int i = first + rank;
        const row_part later = walk.sum(UPPER, first, first + WARP, last), along = x[i];
        const real tau = i < n ? Y_AT(walk.q, i, i) : 0;
        row_part sums = {};
        walk.load(UPPER, first, first);
        for (int l = min(WARP, n - first) - 1; l >= 0; l--) {
            row_part h;
            UNROLL
            for (int c = 0; c < COLS; c++)
                h.at[c] = -(tau * (along.at[c] + (later.at[c] + sums.at[c])));
            if (l == rank)
                x[i] = h;
            __syncwarp();
            walk.add_term(sums, first, l);
        }
    }
    const int64_t start = p.w.start(matrix);
    for (int first = 0; first <= last; first += WARP) {
        const int i = first + rank;
        const row_part sums = walk.sum(LOWER, first, 0, first), h = x[i];
        for_row(i, [&](int c, real &entry) {
            p.w.set_from(start, i, first_j + c, lane_canonical(entry + (h.at[c] + sums.at[c])));
            entry = h.at[c];
        });
    }
}

struct signs_params {
    int64_t first_block;
    divisor cols;
    view w, v;
    bsvd_dtype type;
};

// A block takes a column of w as it was stored, and its partner in v.
__global__ void __launch_bounds__(MOST_LEADER_THREADS)
    signs_kernel(const __grid_constant__ signs_params p) {
    const team crew = whole_block();
    int64_t matrix = p.first_block + blockIdx.x;
    const int64_t j = split_off(matrix, p.cols), start = p.w.start(matrix);
    const auto entry = [&](int64_t i) { return p.w.get_from(start, i, j); };
    if (!(find_leader(crew, 0, p.w.x.rows, p.type, entry) < 0))
        return;
    for (int64_t i = crew.rank; i < p.w.x.rows; i += crew.size)
        p.w.set_from(start, i, j, lane_canonical(-entry(i)));
    FOR_SHARE(i, crew, p.v.x.rows) {
        p.v.set(matrix, i, j, lane_canonical(-p.v.get(matrix, i, j)));
    }
}

} // namespace

// The signs of a wide matrix need w as it is stored.
bool expand_takes_blocks(const svd_job &job) {
    const bool shows_signs =
        job.w.data && (job.w.dtype == REAL_DTYPE || job.w.dtype == job.task.input_type);
    return job.a.cols > 16 && (shows_signs || !job.task.wide);
}

cudaError_t weights_in_blocks(const svd_job &job, const qr_arrays &arrays, cudaStream_t stream) {
    const int n = (int)job.a.cols, warp_bytes = (int)(divide_up(n, WARP) * WARP * sizeof(row_part));
    const int all = (int)divide_up(n, COLS);
    const int most = std::min(MOST_WARPS, (int)(SHARED_LIMIT * 3 / 4) / warp_bytes);
    const int blocks = (int)divide_up(all, most), warps = (int)divide_up(all, blocks);
    weights_params p = {0, divisor_of(blocks), view_of(job.w, job.batch), n, arrays};
    return launch(weights_kernel, p, job.batch.count * blocks, warps * WARP,
                  (size_t)warps * warp_bytes, stream);
}

cudaError_t signs_from_long_vectors(const svd_job &job, cudaStream_t stream) {
    const int64_t n = job.a.cols;
    signs_params p = {0, divisor_of(n), view_of(job.w, job.batch), view_of(job.v, job.batch),
                      job.task.input_type};
    const int threads = (int)std::clamp<int64_t>(chains_for(job.a.rows), WARP, MOST_LEADER_THREADS);
    return launch(signs_kernel, p, job.batch.count * n, threads, 0, stream);
}

} // namespace PRECISION
