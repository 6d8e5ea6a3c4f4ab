// Jacobi sweeps on columns that live in registers. Each thread holds two columns of W and of V, so
// a rotation needs little or no sum across threads, and in the odd-even order of factor/order.h
// only one column changes threads in a step, by shuffle. Where whole columns would take too many
// registers, the rows are split, a chain to each of two neighbouring threads.
#ifndef BSVD_CUDA_SVD_RING_CUH
#define BSVD_CUDA_SVD_RING_CUH

#include "cuda/runtime/launch.cuh"
#include "factor/rotation.h"
#include "factor/sum.h"
#include "factor/svd_state.h"

namespace PRECISION {

// One thread's part of a column: every WAYS-th row.
template <int W_ROWS, int V_ROWS, int WAYS>
struct column {
    static constexpr int STEP = WAYS, W_PART = W_ROWS / WAYS, V_PART = V_ROWS / WAYS;
    real w[W_PART], v[V_PART];
    real square; // of the length of w
};

template <int WAYS, int PART>
INLINE real dot_in_ring(const real (&x)[PART], const real (&y)[PART]) {
    if (WAYS == 1)
        return column_dot(x, y, PART);
    return add_neighbours(chain_dot(x, y, 0, PART, 1), WAYS, WHOLE_WARP);
}

// Which two seats a thread has, and the threads of its warp that have the seats around them. One
// that has none is its own neighbour, and holds zeros.
struct seating {
    int seat, first_row;
    bool seated, last;
    int next, previous, opposite;
};

// Neighbouring pairs of seats are `spacing` threads apart.
INLINE seating take_seats(int pair, int first_row, int cols, int spacing) {
    const int thread = (int)threadIdx.x % WARP, pairs = seats_for(cols) / 2;
    if (pair >= pairs)
        return {2 * pair, first_row, false, false, thread, thread, thread};
    const int around = (pairs - 1) * spacing;
    return {2 * pair,
            first_row,
            true,
            pair == pairs - 1,
            pair == pairs - 1 ? thread - around : thread + spacing,
            pair == 0 ? thread + around : thread - spacing,
            thread + around - 2 * pair * spacing};
}

template <int STEP, int PART>
INLINE void read_part(real (&part)[PART], tile from, int j, int cols, int first_row) {
    UNROLL
    for (int i = 0; i < PART; i++)
        part[i] =
            j < cols && first_row + i * STEP < from.rows ? AT(from, first_row + i * STEP, j) : 0;
}

template <int STEP, int PART>
INLINE void write_part(const real (&part)[PART], tile into, int j, int first_row) {
    UNROLL
    for (int i = 0; i < PART; i++)
        if (first_row + i * STEP < into.rows)
            AT(into, first_row + i * STEP, j) = part[i];
}

// After a rotation the two columns change seats, which costs nothing: left and right merely change
// their meaning. In an even step the one that is then on the left goes to the previous thread.
template <int PART>
INLINE void even_step(rotation turn, bool exchanges, real (&left)[PART], real (&right)[PART],
                      const seating &me) {
    const auto step = [&](bool exchange) {
        UNROLL
        for (int i = 0; i < PART; i++) {
            rotate_entries(turn, &left[i], &right[i]);
            exchange_if(exchange, &left[i], &right[i], 1);
            right[i] = shuffle(right[i], me.next);
        }
    };
    if (exchanges)
        step(turn.exchange);
    else
        step(false);
}

// In an odd step the one on the right goes to the next. The last thread then holds the two ends of
// the row, which neither rotate nor change seats: for it that is one more exchange.
INLINE void pass_on(real &left, real &right, bool exchange, const seating &me) {
    exchange_if(exchange, &left, &right, 1);
    left = shuffle(left, me.previous);
}

template <int PART>
INLINE void odd_step(rotation turn, real (&left)[PART], real (&right)[PART], const seating &me) {
    UNROLL
    for (int i = 0; i < PART; i++) {
        rotate_entries(turn, &left[i], &right[i]);
        pass_on(left[i], right[i], me.last || turn.exchange, me);
    }
}

template <typename Column>
INLINE void two_steps(Column &x, Column &y, const seating &me, real floor, precedence longer,
                      bool needs_v, progress &sweep) {
    const rotation even = plan_rotation(dot_in_ring<Column::STEP>(x.w, y.w), &x.square, &y.square,
                                        floor, longer, &sweep);
    const bool exchanges = mask_any(even.exchange);
    y.square = shuffle(y.square, me.next);
    even_step(even, exchanges, x.w, y.w, me);
    const rotation odd = plan_rotation(dot_in_ring<Column::STEP>(x.w, y.w), &x.square, &y.square,
                                       me.last ? REAL_INF : floor, longer, &sweep);
    pass_on(x.square, y.square, me.last, me);
    odd_step(odd, x.w, y.w, me);
    if (needs_v) {
        even_step(even, exchanges, x.v, y.v, me);
        odd_step(odd, x.v, y.v, me);
    }
}

// A sweep leaves the row of seats reversed.
template <int PART>
INLINE void turn_around(real (&left)[PART], real (&right)[PART], int opposite) {
    UNROLL
    for (int i = 0; i < PART; i++) {
        const real arriving = shuffle(right[i], opposite);
        right[i] = shuffle(left[i], opposite);
        left[i] = arriving;
    }
}

// Sweeps while the state is `unsettled`, counts its `sweeps`, and leaves the columns' lengths
// measured. `ring` is the threads of this warp that work on the matrix, which has at most MOST_COLS
// columns.
template <int MOST_COLS, typename Column>
INLINE void run_sweeps(team_t ring, Column &x, Column &y, const seating &me, svd_state &st,
                       const svd_task &task) {
    const int cols = st.v.cols;
    __builtin_assume(cols <= MOST_COLS);
    bool &open = st.unsettled;
    st.sweeps = 0;
    for (int sweeps = 0;; sweeps++) {
        x.square = dot_in_ring<Column::STEP>(x.w, x.w);
        y.square = dot_in_ring<Column::STEP>(y.w, y.w);
        if (sweeps == task.max_sweeps || !mask_any(open))
            return;
        st.sweeps += open ? 1 : 0;
        const real floor = open ? st.input.floor : REAL_INF;
        progress sweep = progress_start();
#pragma unroll 1
        for (int step = 0; step < cols; step += 2)
            two_steps(x, y, me, floor, precedence_at(me.seat, step, cols), task.needs_v, sweep);
        turn_around(x.w, y.w, me.opposite);
        if (task.needs_v)
            turn_around(x.v, y.v, me.opposite);
        open = team_any(ring, unsettled({team_max(ring, sweep.cosine), sweep.sine}));
    }
}

// Writes the columns to the state's tiles, longest first.
template <typename Column>
INLINE void write_sorted(team_t team, const Column &x, const Column &y, const seating &me,
                         const svd_state &st) {
    if (me.seated && me.first_row == 0) {
        st.scratch[me.seat] = above_floor(x.square, st.input.floor);
        st.scratch[me.seat + 1] = above_floor(y.square, st.input.floor);
    }
    team_sync(team);
    const auto write = [&](const Column &held, int j) {
        if (j >= st.v.cols)
            return;
        const int place = place_among(st.scratch, st.v.cols, j);
        if (me.first_row == 0)
            st.values[place] = st.scratch[j];
        write_part<Column::STEP>(held.w, st.w, place, me.first_row);
        write_part<Column::STEP>(held.v, st.v, place, me.first_row);
    };
    write(x, me.seat);
    write(y, me.seat + 1);
    team_sync(team);
}

} // namespace PRECISION

#endif
