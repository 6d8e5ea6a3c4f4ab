// The QR of the graded matrices of a batch, by factor/graded.h, over what the plain QR left, for
// shapes that are too long for registers. A thread clears most matrices by their first rows. Its
// block then takes the others, one at a time.
#include <algorithm>

#include "cuda/io/view.cuh"
#include "cuda/qr/steps.cuh"
#include "cuda/runtime/launchers.cuh"
#include "factor/graded.h"

namespace PRECISION {
namespace {

constexpr int MOST_THREADS = 512, THREADS_TO_FILL_CARD = 1 << 17;

struct graded_params {
    int64_t first_block;
    view a;
    qr_arrays out;
    real *spare; // n x n for each matrix, or null to take shared memory
    int64_t chains;
    int matrices; // to a block
    bool sums_are_shared;
};

struct scaled_input {
    const view &x;
    int64_t start;
    scaling by;

    __device__ scaled_input(const graded_params &p, int64_t matrix)
        : x(p.a), start(p.a.start(matrix)), by(scaling_for(p.out.largest[matrix])) {}
};

INLINE real matrix_entry(scaled_input a, idx i, idx j) {
    return scaled(a.by, a.x.get_from(a.start, i, j));
}

INLINE bool may_be_graded(const graded_params &p, int64_t matrix) {
    const idx n = p.a.x.cols, rows = min(p.a.x.rows, 4 * n + 16);
    if (!can_be_graded(p.out.largest[matrix]))
        return false;
    const scaled_input a(p, matrix);
    for (idx j = 0; j < n; j++)
        if (column_size(team_of_one(), a, rows, j) <= FAINT_ENTRY)
            return true;
    return is_graded(team_of_one(), a, rows, n);
}

INLINE void factorise_if_graded(team_t team, const graded_params &p, int64_t matrix) {
    extern __shared__ int4 dynamic_shared[];
    const idx m = p.a.x.rows, n = p.a.x.cols, sums_size = n * sums_per_column(p.chains);
    const scaled_input a(p, matrix);
    if (!is_graded(team, a, m, n))
        return;
    const reflectors q = {p.out.y + matrix * p.out.y_stride, p.out.y_pitch, (int)n};
    const tile l = tile_of(q.y, m, n, q.pitch), r = tile_of(p.out.r + matrix * n * n, n, n, n);
    real *shared = (real *)dynamic_shared;
    real *sums = p.sums_are_shared ? shared : p.out.sums + matrix * sums_size;
    const tile u = tile_of(
        p.spare ? p.spare + matrix * n * n : shared + (p.sums_are_shared ? sums_size : 0), n, n, n);
    for (idx j = 0; j < n; j++)
        FOR_SHARE(i, team, m) { AT(l, i, j) = matrix_entry(a, i, j); }
    eliminate(team, l, u, r.data, sums, true);
    factorise(team, q, m, p.chains, sums, r.data);
    restore_scales(team, r, u, true);
    if (team.rank == 0)
        p.out.largest[matrix] = marked_if_graded(p.out.largest[matrix], true);
}

__global__ void __launch_bounds__(MOST_THREADS, 2)
    qr_graded_kernel(const __grid_constant__ graded_params p) {
    __shared__ bool suspects[MOST_THREADS];
    const team_t team = whole_block();
    const int64_t first = (p.first_block + blockIdx.x) * p.matrices;
    suspects[team.rank] = team.rank < p.matrices && first + team.rank < p.a.batch.count &&
                          may_be_graded(p, first + team.rank);
    if (!team_any(team, suspects[team.rank]))
        return;
    for (int place = 0; place < p.matrices; place++)
        if (suspects[place])
            factorise_if_graded(team, p, first + place);
}

} // namespace

cudaError_t qr_of_graded(const operand &a, const batch_shape &batch, const qr_arrays &out,
                         real *spare, cudaStream_t stream) {
    const int64_t m = a.rows, n = a.cols, chains = chains_for(m);
    const int threads = (int)std::clamp<int64_t>(4 * chains, 2 * WARP, MOST_THREADS);
    const int matrices =
        (int)std::min<int64_t>(divide_up(batch.count, THREADS_TO_FILL_CARD / threads), threads);
    graded_params p = {0, view_of(a, batch), out, spare, chains, matrices, qr_sums_size(m, n) == 0};
    const int64_t reals =
        (p.sums_are_shared ? n * sums_per_column(chains) : 0) + (spare ? 0 : n * n);
    return launch(qr_graded_kernel, p, divide_up(batch.count, matrices), threads,
                  reals * sizeof(real), stream);
}

} // namespace PRECISION
