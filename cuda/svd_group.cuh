// The SVD of up to 32 x 32 by a team within a warp, for matrices too large for one thread. The team
// does the sweeps in registers. The sorted columns then go back to shared memory, where it finishes
// the factors with the code that the CPU uses.
#ifndef BSVD_CUDA_SVD_GROUP_CUH
#define BSVD_CUDA_SVD_GROUP_CUH

#include "core/factors.h"
#include "per_group.cuh"
#include "ring.cuh"

namespace PRECISION {

// Two columns of up to 80 words fit in a thread with ease. Up to 96 are still better than giving a
// matrix a whole warp.
CONSTANT_RULE int split_for(int rows, int cols) {
    return (rows + cols) * sizeof(real) > (cols > WARP / 2 ? 96 : 80) * sizeof(float) ? 2 : 1;
}

template <typename Column>
INLINE void start_column(Column &x, survey &seen, const svd_state &st, int j, int first_row) {
    read_part<Column::STEP>(x.w, st.w, j, st.v.cols, first_row);
    survey_column(&seen, x.w, Column::W_PART);
    UNROLL
    for (int i = 0; i < Column::V_PART; i++)
        x.v[i] = first_row + i * Column::STEP == j ? 1 : 0;
}

// On a multiprocessor, where each block is one warp.
#if defined(__CUDA_ARCH__) && (__CUDA_ARCH__ < 800 || (__CUDA_ARCH__ > 800 && __CUDA_ARCH__ < 890))
constexpr int MOST_BLOCKS = 16;
#else
constexpr int MOST_BLOCKS = 24;
#endif

// The warps that a multiprocessor must have room for. Left alone, the compiler spends registers
// freely on the largest classes, and too few warps remain to cover the latency of the angle.
constexpr int least_warps(int rows, int cols) {
    const int registers = 2 * (rows + cols) / split_for(rows, cols) * (int)sizeof(real) / 4 + 56;
    const int warps = registers > 168   ? 8
                      : registers > 128 ? 12
                      : registers > 96  ? 16
                      : registers > 80  ? 20
                                        : 24;
    return warps < MOST_BLOCKS ? warps : MOST_BLOCKS;
}

// A warp's share of shared memory, where registers leave room for few warps anyway.
constexpr int shared_for(int rows, int cols) {
    return least_warps(rows, cols) > 8 ? WARP_BUDGET : 26 << 10;
}

// The least threads for a matrix of so many columns, in a class that splits its rows so.
inline int sweeping_threads(int64_t cols, int split) {
    return (cols > 0 ? (int)(cols + 1) / 2 : 1) * split;
}

// From A in `st.w` to the factors. Returns the status. A matrix of up to CHAIN_ROWS rows must find
// its class among those of up to that many.
template <int ROWS, int COLS>
INLINE real decompose_in_team(team crew, svd_state &st, const svd_task &task) {
    constexpr int SPLIT = split_for(ROWS, COLS);
    static_assert(SPLIT == 1 || ROWS > CHAIN_ROWS, "each thread must hold a whole chain");
    __builtin_assume(st.w.rows <= ROWS && st.v.rows <= COLS);

    const seating seats = take_seats(crew.rank / SPLIT, crew.rank % SPLIT, st.v.cols, SPLIT);
    column<ROWS, COLS, SPLIT> x, y;
    survey seen = survey_start();
    start_column(x, seen, st, seats.seat, seats.first_row);
    start_column(y, seen, st, seats.seat + 1, seats.first_row);
    st.input = survey_result(team_survey(crew, seen), st.v.cols);
    scale_column(st.input.scale, x.w, x.W_PART);
    scale_column(st.input.scale, y.w, y.W_PART);
    run_sweeps<COLS>(crew, x, y, seats, st, task);
    write_sorted(crew, x, y, seats, st);
    return finish_factors(crew, &st, &task);
}

} // namespace PRECISION

#endif
