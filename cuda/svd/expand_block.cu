// factor/tall_qr.h's expand_column for the thin left factor of many columns. A warp takes a few
// columns, and a thread half of those, in two rows of each chunk. The top of Y passes through
// shared memory in squares.
#include "cuda/io/piece.cuh"
#include "cuda/io/view.cuh"
#include "cuda/runtime/launchers.cuh"
#include "cuda/svd/argmax.cuh"
#include "factor/tall_qr.h"

namespace PRECISION {
namespace {

constexpr int COLS = 8, OWN_COLS = COLS / 2, MOST_WARPS = 8;
static_assert(TRIANGLE_CHUNK == WARP, "two threads share two rows of a chunk");

using row_part = reals<OWN_COLS>;

struct row_pair {
    row_part rows[2];
};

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
    real (*square)[WARP + 2]; // by l, and then by i
    row_part *columns;        // this thread's, in every second place

    static __device__ int own_row() { return (int)threadIdx.x % WARP & -2; }
    __device__ row_part &x(int i) const { return columns[2 * i]; }

    __device__ void load(triangle which, int first_i, int first_l) const {
        const int down = (int)threadIdx.x % WARP;
        block_sync();
#pragma unroll 4
        for (int across = (int)threadIdx.x / WARP; across < WARP;
             across += (int)blockDim.x / WARP) {
            const int row = (which == TRANSPOSED ? first_l : first_i) + down;
            const int col = (which == TRANSPOSED ? first_i : first_l) + across;
            const bool counts = max(row, col) < q.count && (which == UPPER ? row < col : row > col);
            copy_or_clear(which == TRANSPOSED ? &square[down][across] : &square[across][down],
                          counts ? &Y_AT(q, row, col) : q.y, counts);
        }
        wait_for_loads<MOST_WARPS * WARP>();
    }

    __device__ void add_term(row_pair &sums, int first_l, int l) const {
        const auto factors = (const reals<2, 2 * REAL_BYTES> &)square[l][own_row()];
        const row_part term = x(first_l + l);
        UNROLL
        for (int e = 0; e < COLS; e++) {
            real &sum = sums.rows[e / OWN_COLS].at[e % OWN_COLS];
            sum = lane_fma(factors.at[e / OWN_COLS], term.at[e % OWN_COLS], sum);
        }
    }

    // The sums of this thread's rows, over the chunks from `last` back to `first`.
    __device__ row_pair sum(triangle which, int first_i, int first, int last) const {
        row_pair totals = {};
        ROLLED
        for (int first_l = last; first_l >= first; first_l -= WARP) {
            load(which, first_i, first_l);
            row_pair sums = {};
#pragma unroll 8
            for (int l = WARP - 1; l >= 0; l--)
                add_term(sums, first_l, l);
            UNROLL
            for (int e = 0; e < COLS; e++)
                totals.rows[e / OWN_COLS].at[e % OWN_COLS] +=
                    sums.rows[e / OWN_COLS].at[e % OWN_COLS];
        }
        return totals;
    }
};

// From the left vectors of R in `qr.r` to their weights h there, and the first n rows of w.
__global__ void __launch_bounds__(MOST_WARPS *WARP)
    weights_kernel(const __grid_constant__ weights_params p) {
    extern __shared__ int4 dynamic_shared[];
    __shared__ alignas(PIECE_BYTES) real square[WARP][WARP + 2];
    const int n = p.n, last = (n - 1) & -WARP, own = triangle_walk::own_row(),
              half = (int)threadIdx.x % 2, warp = (int)threadIdx.x / WARP;
    int64_t matrix = p.first_block + blockIdx.x;
    const int first_j =
        ((int)split_off(matrix, p.blocks_each) * ((int)blockDim.x / WARP) + warp) * COLS +
        half * OWN_COLS;
    const triangle_walk walk = {{p.qr.y + matrix * p.qr.y_stride, p.qr.y_pitch, n},
                                square,
                                (row_part *)dynamic_shared + 2 * warp * (last + WARP) + half};
    real *top = p.qr.r + (matrix * n + first_j) * n;
    const auto exists = [&](int i, int c) { return i < n && first_j + c < n; };
    // visit(r, c, i) for this thread's entries in a chunk, where i is the row of r.
    const auto for_own = [&](int first, auto visit) {
        UNROLL
        for (int e = 0; e < COLS; e++)
            visit(e / OWN_COLS, e % OWN_COLS, first + own + e / OWN_COLS);
    };

    for (int first = 0; first <= last; first += WARP)
        for_own(first, [&](int, int c, int i) {
            copy_or_clear(&walk.x(i).at[c], exists(i, c) ? &top[i + c * n] : p.qr.r, exists(i, c));
        });
    for (int first = 0; first <= last; first += WARP) {
        const row_pair sums = walk.sum(TRANSPOSED, first, first, last);
        warp_sync();
        for_own(first, [&](int r, int c, int i) { walk.x(i).at[c] += sums.rows[r].at[c]; });
    }
    for (int first = last; first >= 0; first -= WARP) {
        const int i = first + own;
        const real taus[] = {Y_AT(walk.q, min(i, n - 1), min(i, n - 1)),
                             Y_AT(walk.q, min(i + 1, n - 1), min(i + 1, n - 1))};
        const row_pair later = walk.sum(UPPER, first, first + WARP, last),
                       along = {{walk.x(i), walk.x(i + 1)}};
        row_pair sums = {};
        walk.load(UPPER, first, first);
        for (int l = min(WARP - 1, n - 1 - first) & -2; l >= 0; l -= 2) {
            UNROLL
            for (int r = 1; r >= 0; r--) {
                row_part h;
                UNROLL
                for (int c = 0; c < OWN_COLS; c++)
                    h.at[c] = -(taus[r] *
                                (along.rows[r].at[c] + (later.rows[r].at[c] + sums.rows[r].at[c])));
                if (l == own && i + r < n)
                    walk.x(i + r) = h;
                warp_sync();
                walk.add_term(sums, first, l + r);
            }
        }
    }
    const int64_t start = p.w.start(matrix);
    for (int first = 0; first <= last; first += WARP) {
        row_pair entries = {};
        for_own(first, [&](int r, int c, int i) {
            if (exists(i, c))
                entries.rows[r].at[c] = top[i + c * n];
        });
        const row_pair sums = walk.sum(LOWER, first, 0, first);
        for_own(first, [&](int r, int c, int i) {
            const real h = walk.x(i).at[c];
            if (!exists(i, c))
                return;
            p.w.set_from(start, i, first_j + c,
                         lane_canonical(entries.rows[r].at[c] + (h + sums.rows[r].at[c])));
            top[i + c * n] = h;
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
__global__ void __launch_bounds__(MOST_ARGMAX_THREADS)
    signs_kernel(const __grid_constant__ signs_params p) {
    const team_t team = whole_block();
    int64_t matrix = p.first_block + blockIdx.x;
    const int64_t j = split_off(matrix, p.cols), start = p.w.start(matrix);
    const auto entry = [&](int64_t i) { return p.w.get_from(start, i, j); };
    if (!(find_largest(team, 0, p.w.x.rows, p.type, entry) < 0))
        return;
    for (int64_t i = team.rank; i < p.w.x.rows; i += team.size)
        p.w.set_from(start, i, j, lane_canonical(-entry(i)));
    FOR_SHARE(i, team, p.v.x.rows) {
        p.v.set(matrix, i, j, lane_canonical(-p.v.get(matrix, i, j)));
    }
}

} // namespace

// The signs of a wide matrix need w as it is stored.
bool expand_takes_blocks(const svd_job &job) {
    const bool shows_signs =
        job.w.data && (job.w.dtype == REAL_DTYPE || job.w.dtype == job.task.input_type);
    return job.a.cols > 12 && (shows_signs || !job.task.wide);
}

cudaError_t weights_in_blocks(const svd_job &job, const qr_arrays &arrays, cudaStream_t stream) {
    const int n = (int)job.a.cols, warp_bytes = (int)(divide_up(n, WARP) * WARP * sizeof(row_pair));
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
    const int threads = (int)std::clamp<int64_t>(chains_for(job.a.rows), WARP, MOST_ARGMAX_THREADS);
    return launch(signs_kernel, p, job.batch.count * n, threads, 0, stream);
}

} // namespace PRECISION
