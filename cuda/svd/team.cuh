// The SVD of up to 32 x 32 by a team within a warp, for matrices too large for one thread. The team
// makes the guess, if it takes one, and does the sweeps in registers. The sorted columns then go
// back to shared memory, where it finishes the factors with the code that the CPU uses.
#ifndef BSVD_CUDA_SVD_TEAM_CUH
#define BSVD_CUDA_SVD_TEAM_CUH

#include "cuda/svd/orientation.cuh"
#include "cuda/svd/ring.cuh"
#include "cuda/svd/team_class.cuh"
#include "factor/factors.h"
#include "factor/small/svd.h"

namespace PRECISION {

template <typename Column>
INLINE void start_column(Column &x, survey &seen, const svd_state &st, int j, int first_row) {
    read_part<Column::STEP>(x.w, st.w, j, st.v.cols, first_row);
    survey_column(&seen, x.w, Column::W_PART);
    UNROLL
    for (int i = 0; i < Column::V_PART; i++)
        x.v[i] = first_row + i * Column::STEP == j ? 1 : 0;
}

template <int ROWS, int COLS>
INLINE real decompose_by_sweeps(team_t team, svd_state &st, const svd_task &task) {
    constexpr int SPLIT = split_for({ROWS, COLS, false});
    const seating seats = take_seats(team.rank / SPLIT, team.rank % SPLIT, st.v.cols, SPLIT);
    column<ROWS, COLS, SPLIT> x, y;
    survey seen = survey_start();
    start_column(x, seen, st, seats.seat, seats.first_row);
    start_column(y, seen, st, seats.seat + 1, seats.first_row);
    st.input = survey_result(team_survey(team, seen), st.v.cols);
    st.unsettled = !st.input.not_finite;
    scale_column(st.input.scale, x.w, x.W_PART);
    scale_column(st.input.scale, y.w, y.W_PART);
    run_sweeps<COLS>(team, x, y, seats, st, task);
    write_sorted(team, x, y, seats, st);
    return finish_factors(team, &st, &task);
}

template <int ROWS, int COLS>
INLINE real decompose_from_guess(team_t team, svd_state &st, const svd_task &task) {
    constexpr int SPLIT = split_for({ROWS, COLS, true}), HELD = 2 / SPLIT;
    const int m = st.w.rows, n = st.v.cols;
    __builtin_assume(n >= GUESS_COLS && m >= n);
    real own[small_own_size(ROWS, HELD)] = {};
    const small_space space =
        small_space_in(aligned_in_slot(st.w.data), own, m, n, ROWS, COLS, HELD);
    const small_start start = start_from_guess(team, &space, st.w);
    st.input = start.input;
    st.unsettled = start.needs_sweeps;

    svd_state mirror = state_mirrored(&st);
    const svd_task mirrored = task_mirrored(task);
    const seating seats = take_seats(team.rank / SPLIT, team.rank % SPLIT, n, SPLIT);
    column<COLS, ROWS, SPLIT> x, y;
    const auto read = [&](auto &held, int j) {
        read_part<SPLIT>(held.w, start.w, j, n, seats.first_row);
        read_part<SPLIT>(held.v, start.u, j, n, seats.first_row);
    };
    read(x, seats.seat);
    read(y, seats.seat + 1);
    team_sync(team);
    run_sweeps<COLS>(team, x, y, seats, mirror, mirrored);
    write_sorted(team, x, y, seats, mirror);
    reorthogonalise_if_needed(team, &mirror, &mirrored);
    st.unsettled = mirror.unsettled || start.failed;
    return finish_mirrored(team, &st, &task);
}

// From A in `st.w` to the factors. Returns the status. A W with up to CHAIN_ROWS rows must find its
// class among those of up to that many, and a square one among the square ones.
template <int ROWS, int COLS, bool GUESSES>
INLINE real decompose_in_team(team_t team, svd_state &st, svd_task task) {
    __builtin_assume(st.w.rows <= ROWS && st.v.rows <= COLS);
    const bool is_signed = ROWS == COLS && task.is_signed;
    task.is_signed = false;
    real status = 0;
    if constexpr (GUESSES)
        status = decompose_from_guess<ROWS, COLS>(team, st, task);
    else
        status = decompose_by_sweeps<ROWS, COLS>(team, st, task);
    if (is_signed)
        orient_factors<COLS, 2 / split_for({ROWS, COLS, GUESSES})>(team, st);
    return status;
}

} // namespace PRECISION

#endif
