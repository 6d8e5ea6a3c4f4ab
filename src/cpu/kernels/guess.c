/* The guesses for up to WARP_SIDE columns on the CPU, by a team of one. */
#include "cpu/kernels/decompose.h"
#include "factor/small/eigh.h"
#include "factor/small/svd.h"

mask KERNEL(start_from_guess)(svd_state *st, lane *scratch) {
    const team_t alone = team_of_one();
    const int m = (int)st->w.rows, n = (int)st->v.cols;
    if (n < GUESS_COLS || m < n || m > WARP_SIDE) /* for the compiler and the static analyser */
        __builtin_unreachable();
    const int rows = round_up(m, MOST_HELD), cols = round_up(n, MOST_HELD);
    const small_space space = small_space_in(scratch, scratch + small_shared_size(rows, cols), m, n,
                                             rows, cols, MOST_HELD);
    const tile a = tile_of(st->w.data, m, n, m);
    const small_start start = start_from_guess(alone, &space, a);
    tile_copy(alone, a, start.u);
    tile_copy(alone, tile_of(st->v.data, n, n, n), start.w);
    st->input = start.input;
    st->sweeps = lane_zero();
    st->unsettled = start.needs_sweeps;
    return start.failed;
}

lane KERNEL(eigh_from_guess)(const svd_state *given, const svd_task *task, lane *scratch) {
    const int n = (int)given->v.cols, cols = round_up(n, MOST_HELD);
    if (n < EIGH_GUESS_COLS || n > WARP_SIDE)
        __builtin_unreachable();
    lane *own = scratch + small_shared_size(cols, cols);
    const small_space space = small_space_in(scratch, own, n, n, cols, cols, MOST_HELD);
    const tile spare = tile_of(own + small_own_size(cols, cols), cols, cols, cols + 1);
    return small_eigh(team_of_one(), &space, spare, dense_state(given, n, n, n), *task);
}
