// The SVD of matrices too large for one thread. Each thread holds two columns of W and of V in
// registers, so a rotation needs no sum across threads, and in the odd-even order of core/order.h
// only one column changes threads in a step, by shuffle. Where that would take too many registers,
// two threads split the rows. The sorted columns then go to shared memory, where the team finishes
// the factors with the code that the CPU uses.
#include "core/factors.h"
#include "core/order.h"
#include "core/rotation.h"
#include "per_group.cuh"

namespace PRECISION {
namespace {

struct svd_params {
    int64_t first_block;
    svd_task task;
    team_layout teams;
    slot_tile w, v, values, scratch;
    staged_batch<1, 3> io;
};

// One thread's part of a column: every SPLIT-th row.
template <int ROWS, int COLS, int SPLIT>
struct column {
    static_assert(SPLIT == 1 || ROWS > ONE_CHAIN_ROWS, "each thread must hold a whole chain");
    static constexpr int THREADS = SPLIT, W_PART = ROWS / SPLIT, V_PART = COLS / SPLIT;
    real w[W_PART], v[V_PART];
    real square; // of the length of w
};

// Which two seats a thread has, and the threads that have the seats around them. One that has none
// is its own neighbour, and holds zeros.
struct seating {
    int seat, first_row;
    bool seated, last;
    int next, previous, opposite;
};

INLINE seating take_seats(team crew, int cols, int split) {
    const int thread = (int)threadIdx.x, pairs = seats_for(cols) / 2, pair = crew.rank / split;
    if (pair >= pairs)
        return {2 * pair, 0, false, false, thread, thread, thread};
    const int around = (pairs - 1) * split;
    return {2 * pair,
            crew.rank % split,
            true,
            pair == pairs - 1,
            pair == pairs - 1 ? thread - around : thread + split,
            pair == 0 ? thread + around : thread - split,
            thread + around - 2 * pair * split};
}

template <typename Column>
INLINE real dot(const Column &x, const Column &y) {
    if (Column::THREADS == 1)
        return column_dot(x.w, y.w, Column::W_PART);
    const real part = chain_dot(x.w, y.w, 0, Column::W_PART, 1);
    return part + __shfl_xor_sync(WHOLE_WARP, part, 1);
}

// Combines a value over the team, by an operation for which repeats do not matter.
template <typename Combine>
INLINE real over_team(team crew, real value, Combine combine) {
    const int thread = (int)threadIdx.x;
    for (int hop = 1; hop < crew.size; hop *= 2) {
        const int ahead = crew.rank + hop < crew.size ? hop : hop - crew.size;
        const int source = crew.rank == TEAM_BYSTANDER ? thread : thread + ahead;
        value = combine(value, __shfl_sync(WHOLE_WARP, value, source));
    }
    return value;
}

INLINE real team_max(team crew, real value) {
    return over_team(crew, value, [](real a, real b) { return lane_max(a, b); });
}

template <typename Column>
INLINE void read_column(Column &x, const svd_state &st, int j, int first_row) {
    UNROLL
    for (int i = 0; i < Column::W_PART; i++) {
        const int row = first_row + i * Column::THREADS;
        x.w[i] = j < st.v.cols && row < st.w.rows ? AT(st.w, row, j) : 0;
    }
    UNROLL
    for (int i = 0; i < Column::V_PART; i++)
        x.v[i] = first_row + i * Column::THREADS == j ? 1 : 0;
}

template <typename Column>
INLINE input_traits survey_and_scale(team crew, Column &x, Column &y) {
    survey seen = survey_start();
    survey_column(&seen, x.w, Column::W_PART);
    survey_column(&seen, y.w, Column::W_PART);
    seen.largest = team_max(crew, seen.largest);
    seen.smallest = -team_max(crew, -seen.smallest);
    seen.probe = team_any(crew, probe_failed(seen.probe)) ? lane_nan() : 0;
    const input_traits input = survey_result(seen);
    scale_column(input.scale, x.w, Column::W_PART);
    scale_column(input.scale, y.w, Column::W_PART);
    return input;
}

// Two steps. After each rotation the two columns change seats, which costs nothing: x and y merely
// change their meaning. In the odd step the last thread holds the two ends of the row, which
// neither rotate nor change seats.
template <typename Column>
INLINE void two_steps(Column &x, Column &y, const seating &me, real floor, bool needs_v,
                      progress &sweep) {
    const auto even_step = [&](rotation turn, real *left, real *right, int count) {
        UNROLL
        for (int i = 0; i < count; i++) {
            rotate_entries(turn, &left[i], &right[i]);
            right[i] = __shfl_sync(WHOLE_WARP, right[i], me.next);
        }
    };
    const auto pass_on = [&](real &left, real &right) {
        const real leaving = me.last ? right : left;
        right = me.last ? left : right;
        left = __shfl_sync(WHOLE_WARP, leaving, me.previous);
    };
    const auto odd_step = [&](rotation turn, real *left, real *right, int count) {
        UNROLL
        for (int i = 0; i < count; i++) {
            rotate_entries(turn, &left[i], &right[i]);
            pass_on(left[i], right[i]);
        }
    };
    const rotation even = plan_rotation(dot(x, y), &x.square, &y.square, floor, &sweep);
    y.square = __shfl_sync(WHOLE_WARP, y.square, me.next);
    even_step(even, x.w, y.w, Column::W_PART);
    const rotation odd =
        plan_rotation(dot(x, y), &x.square, &y.square, me.last ? REAL_INF : floor, &sweep);
    pass_on(x.square, y.square);
    odd_step(odd, x.w, y.w, Column::W_PART);
    if (needs_v) {
        even_step(even, x.v, y.v, Column::V_PART);
        odd_step(odd, x.v, y.v, Column::V_PART);
    }
}

// A sweep leaves the row of seats reversed.
INLINE void turn_around(real *left, real *right, int count, int opposite) {
    UNROLL
    for (int i = 0; i < count; i++) {
        const real arriving = __shfl_sync(WHOLE_WARP, right[i], opposite);
        right[i] = __shfl_sync(WHOLE_WARP, left[i], opposite);
        left[i] = arriving;
    }
}

// Returns whether the matrix is still unsettled, and leaves the columns' lengths measured.
template <typename Column>
INLINE bool run_sweeps(team crew, Column &x, Column &y, const seating &me, const svd_state &st,
                       const svd_task &task) {
    bool open = !st.input.not_finite;
    for (int sweeps = 0;; sweeps++) {
        x.square = dot(x, x);
        y.square = dot(y, y);
        if (sweeps == task.max_sweeps || !mask_any(open))
            return open;
        const real floor = open ? st.input.floor : REAL_INF;
        progress sweep = progress_start();
#pragma unroll 1
        for (int step = 0; step < st.v.cols; step += 2)
            two_steps(x, y, me, floor, task.needs_v, sweep);
        turn_around(x.w, y.w, Column::W_PART, me.opposite);
        if (task.needs_v)
            turn_around(x.v, y.v, Column::V_PART, me.opposite);
        open = unsettled({team_max(crew, sweep.cosine), team_max(crew, sweep.sine)});
    }
}

// Writes column j at its place: longest first, and equal columns in their order.
template <typename Column>
INLINE void write_sorted(const Column &x, const svd_state &st, int j, int first_row) {
    if (j >= st.v.cols)
        return;
    const real square = st.scratch[j];
    int place = 0;
    for (int other = 0; other < st.v.cols; other++)
        place += other < j ? st.scratch[other] >= square : st.scratch[other] > square;
    if (first_row == 0)
        st.values[place] = square;
    UNROLL
    for (int i = 0; i < Column::W_PART; i++)
        if (first_row + i * Column::THREADS < st.w.rows)
            AT(st.w, first_row + i * Column::THREADS, place) = x.w[i];
    UNROLL
    for (int i = 0; i < Column::V_PART; i++)
        if (first_row + i * Column::THREADS < st.v.rows)
            AT(st.v, first_row + i * Column::THREADS, place) = x.v[i];
}

template <int ROWS, int COLS, int SPLIT>
__global__ void __launch_bounds__(WARP) svd_group_kernel(const __grid_constant__ svd_params p) {
    const warp_share share = share_of(p.io, p.first_block);
    stage<LOAD>(p.io.inputs, p.io.batch, share);
    const membership me = join_team(p.teams, share);
    svd_state st;
    st.w = tile_in(me, p.w);
    st.v = tile_in(me, p.v);
    st.values = tile_in(me, p.values).data;
    st.scratch = tile_in(me, p.scratch).data;
    st.true_rows = st.w.rows;

    const seating seats = take_seats(me.crew, st.v.cols, SPLIT);
    column<ROWS, COLS, SPLIT> x, y;
    read_column(x, st, seats.seat, seats.first_row);
    read_column(y, st, seats.seat + 1, seats.first_row);
    st.input = survey_and_scale(me.crew, x, y);
    st.unsettled = run_sweeps(me.crew, x, y, seats, st, p.task);

    if (seats.seated && seats.first_row == 0) {
        st.scratch[seats.seat] = above_floor(x.square, st.input.floor);
        st.scratch[seats.seat + 1] = above_floor(y.square, st.input.floor);
    }
    team_sync(me.crew);
    write_sorted(x, st, seats.seat, seats.first_row);
    write_sorted(y, st, seats.seat + 1, seats.first_row);
    team_sync(me.crew);
    write_team_status(p.io.status, share, me, finish_factors(me.crew, &st, &p.task));
    stage<STORE>(p.io.outputs, p.io.batch, share);
}

// Two columns of up to 64 words fit in a thread.
constexpr int split_for(int rows, int cols) {
    return (rows + cols) * sizeof(real) > 64 * sizeof(float) ? 2 : 1;
}

using kernel_class = size_class<void (*)(svd_params)>;

template <int ROWS, int COLS>
constexpr kernel_class sized = {ROWS, COLS, svd_group_kernel<ROWS, COLS, split_for(ROWS, COLS)>};

// A matrix of up to ONE_CHAIN_ROWS rows must find its class among those of up to that many.
constexpr kernel_class CLASSES[] = {sized<8, 8>,  sized<10, 10>, sized<12, 4>,  sized<12, 12>,
                                    sized<16, 4>, sized<16, 8>,  sized<16, 16>, sized<20, 20>,
                                    sized<24, 4>, sized<24, 12>, sized<24, 24>, sized<28, 28>,
                                    sized<32, 4>, sized<32, 8>,  sized<32, 16>, sized<32, 32>};

} // namespace

cudaError_t svd_group(const svd_job &job, cudaStream_t stream) {
    const int rows = (int)job.a.rows, cols = (int)job.a.cols;
    const kernel_class &chosen = *find_class(CLASSES, rows, cols, false);
    const int split = split_for(chosen.rows, chosen.cols), pairs = cols > 0 ? (cols + 1) / 2 : 1;
    svd_params p = {};
    p.task = job.task;
    p.w = add_tile(p.teams, rows, job.w.cols);
    p.v = add_tile(p.teams, cols, cols);
    p.values = add_tile(p.teams, cols, 1);
    p.scratch = add_tile(p.teams, svd_scratch_size(rows, job.task.is_signed), 1);
    form_teams(p.io, p.teams, job.batch, job.status, pairs * split, split, p.w.pitch);
    p.io.inputs[0] = plan_in_slot(job.a, job.batch, p.w, p.teams, p.io.matrices);
    p.io.outputs[0] = plan_in_slot(job.w, job.batch, p.w, p.teams, p.io.matrices);
    p.io.outputs[1] = plan_in_slot(job.s, job.batch, p.values, p.teams, p.io.matrices);
    p.io.outputs[2] = plan_in_slot(job.v, job.batch, p.v, p.teams, p.io.matrices);
    return launch_warps(chosen.kernel, p, 1, stream);
}

} // namespace PRECISION
