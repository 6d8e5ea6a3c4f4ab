// The SVD of more than 64 columns. The tiles lie in shared memory as far as they fit, and else in
// the workspace. A block takes a matrix, and each gang of it a pair of columns at a time, with a
// thread for each chain.
#include "core/rotation.h"
#include "launchers.cuh"
#include "svd_block.cuh"

namespace PRECISION {
namespace {

constexpr int MOST_THREADS = 1024;

__host__ __device__ int gang_size(int64_t rows) {
    return chains_for(rows) < WARP ? (int)chains_for(rows) : WARP;
}

// A member's entries are all loaded before any is stored, a few at a time.
INLINE void rotate_share(team gang, rotation turn, real *x, real *y, int rows) {
    constexpr int AT_ONCE = 8;
    for (int first = gang.rank; first < rows; first += AT_ONCE * gang.size) {
        real left[AT_ONCE], right[AT_ONCE];
        UNROLL
        for (int r = 0, i = first; r < AT_ONCE; r++, i += gang.size) {
            left[r] = i < rows ? x[i] : 0;
            right[r] = i < rows ? y[i] : 0;
        }
        UNROLL
        for (int r = 0, i = first; r < AT_ONCE; r++, i += gang.size) {
            rotate_entries(turn, &left[r], &right[r]);
            if (i < rows) {
                (turn.exchange ? y : x)[i] = left[r];
                (turn.exchange ? x : y)[i] = right[r];
            }
        }
    }
}

INLINE void rotate_pair(team gang, const svd_state &st, int seat, int step, bool needs_v,
                        progress &sweep) {
    const int cols = st.v.cols, seats = seats_for(cols);
    const int x = column_at(seat, step, seats), y = column_at(seat + 1, step, seats);
    if (y >= cols)
        return;
    real xx = st.values[x], yy = st.values[y];
    const real dot = gang_dot(gang, column_of(st.w, x), column_of(st.w, y), st.w.rows);
    const rotation turn =
        plan_rotation(dot, &xx, &yy, st.input.floor, precedence_at(seat, step, cols), &sweep);
    if (turn.half_tan == 0 && !turn.exchange)
        return;
    if (gang.rank == 0) {
        st.values[x] = xx;
        st.values[y] = yy;
    }
    rotate_share(gang, turn, column_of(st.w, x), column_of(st.w, y), st.w.rows);
    if (needs_v)
        rotate_share(gang, turn, column_of(st.v, x), column_of(st.v, y), st.v.rows);
}

// One thread turns the places into a list of exchanges, which each thread makes in its own rows.
INLINE void sort_in_place(team crew, const svd_state &st, int *places) {
    const int n = st.v.cols;
    FOR_SHARE(j, crew, n) { st.scratch[j] = above_floor(st.values[j], st.input.floor); }
    team_sync(crew);
    FOR_SHARE(j, crew, n) {
        const int place = place_among(st.scratch, n, j);
        st.values[place] = st.scratch[j];
        places[place] = j;
    }
    team_sync(crew);
    // The column that belongs at j has moved on with each exchange at the place where it was.
    for (int j = 0; crew.rank == 0 && j < n; j++)
        while (places[j] < j)
            places[j] = places[places[j]];
    team_sync(crew);
    FOR_SHARE(row, crew, st.w.rows + st.v.rows) {
        const tile t = row < st.w.rows ? st.w : st.v;
        const int i = row < st.w.rows ? row : row - st.w.rows;
        for (int j = 0; j < n; j++)
            exchange_if(true, &AT(t, i, j), &AT(t, i, places[j]), 1);
    }
    team_sync(crew);
}

struct general_params {
    int64_t first_block;
    block_params block;
    int left_pitch, right_pitch; // in shared memory, or 0
};

__global__ void __launch_bounds__(MOST_THREADS)
    svd_general_kernel(const __grid_constant__ general_params params) {
    extern __shared__ int4 dynamic_shared[];
    const block_params &p = params.block;
    __shared__ block_vectors<2 * MAX_SHORT_SIDE, MAX_SHORT_SIDE> vectors;
    const int64_t matrix = params.first_block + blockIdx.x;
    const int m = (int)p.a.x.rows, n = (int)p.a.x.cols, size = gang_size(m);
    const team crew = whole_block();
    const unsigned members = WHOLE_WARP >> (WARP - size) << (crew.rank % WARP / size * size);
    const workforce all = {crew,
                           {crew.rank / size, crew.size / size, TEAM_IN_BLOCK, 0},
                           {crew.rank % size, size, TEAM_IN_WARP, members}};

    const auto orthogonalise = [&](svd_state &st, const svd_task &task) {
        if (!st.input.not_finite && !precondition_if_graded(all, &st, vectors.order, task.needs_v))
            precondition(all, &st, vectors.order, task.needs_v);
        st.unsettled = !st.input.not_finite;
        for (int done = 0;; done++) {
            st.sweeps = (real)done;
            measure_tile(all, st.w, st.values);
            if (done == task.max_sweeps || !st.unsettled)
                break;
            progress sweep = progress_start();
            for (int step = 0; step < seats_for(n); step++) {
                FOR_SHARE(pair, all.gangs, seats_for(n) / 2 - step % 2) {
                    rotate_pair(all.gang, st, 2 * pair + step % 2, step, task.needs_v, sweep);
                }
                team_sync(crew);
            }
            st.unsettled = unsettled({team_max(crew, sweep.cosine), team_max(crew, sweep.sine)});
        }
        sort_in_place(crew, st, vectors.order);
        polish_if_worn(all, &st, &task);
    };
    const auto place = [&](real *in_shared, int pitch, real *in_workspace, int rows) {
        return pitch > 0 ? tile_of(in_shared, rows, n, pitch)
                         : tile_of(in_workspace + matrix * p.tiles.stride, rows, n, rows);
    };
    real *shared = (real *)dynamic_shared;
    decompose_in_block(crew, p, matrix,
                       place(shared + params.right_pitch * n, params.left_pitch, p.tiles.left, m),
                       place(shared, params.right_pitch, p.tiles.right, n), vectors, orthogonalise);
}

} // namespace

cudaError_t svd_general(const svd_job &job, const large_tiles &tiles, cudaStream_t stream) {
    const int m = (int)job.a.rows, n = (int)job.a.cols, gang = gang_size(m);
    int room = 0;
    const cudaError_t error = claim_shared_memory(svd_general_kernel, &room);
    if (error != cudaSuccess)
        return error;

    // The gangs of a warp take every second column. This pitch puts those in different banks.
    general_params p = {0, block_params_of(job, tiles), 0, 0};
    size_t bytes = 0;
    const auto fit = [&](int rows, int64_t cols) {
        const int pitch = (int)divide_up(rows, gang) * gang + gang / 2;
        const size_t total = bytes + pitch * cols * sizeof(real);
        bytes = total <= (size_t)room ? total : bytes;
        return bytes == total ? pitch : 0;
    };
    p.right_pitch = fit(n, n);
    p.left_pitch = fit(m, job.w.cols);

    const int64_t wanted = divide_up(n, 2) * gang, rounds = divide_up(wanted, MOST_THREADS);
    const int threads = (int)divide_up(wanted, rounds * WARP) * WARP;
    return launch(svd_general_kernel, p, job.batch.count, threads, bytes, stream);
}

} // namespace PRECISION
