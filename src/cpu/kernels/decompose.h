/* The SVD of matrices that lie in dense tiles, for the SVD itself and for the geometry. */
#ifndef BSVD_CPU_KERNELS_DECOMPOSE_H
#define BSVD_CPU_KERNELS_DECOMPOSE_H

#include "cpu/kernels/across.h"
#include "cpu/kernels/lookahead.h"
#include "factor/jacobi.h"
#include "factor/small/space.h"
#include "factor/svd_state.h"
#include "factor/tall_qr.h"

/* How many states to decompose side by side. Larger matrices have more rotations in a step. */
INLINE int states_for(int64_t matrices, int64_t m, int64_t n) {
    int count = LANE_WIDTH == 1 || n >= GUESS_COLS ? 1 : n > 4 ? 2 : MAX_STATES;
    while (count > 1 && !fit_in_cache(count * (m + n) * n))
        count /= 2;
    const int64_t groups = divide_up(matrices, LANE_WIDTH);
    return groups < count ? (int)groups : count;
}

/* Tells the compiler, and the static analyser, what a count of states can be. */
INLINE void assume_state_count(int count) {
    if (count < 1 || count > MAX_STATES)
        __builtin_unreachable();
}

/* Roughly, in instructions, with `cols` left vectors. */
INLINE int64_t decomposition_cost(int64_t m, int64_t n, int64_t cols) {
    if (!takes_qr(m, n))
        return 20 * n * n * (m + n + 8) + (6 * cols + 3 * LANE_WIDTH) * m * cols;
    return 40 * n * n * (n + 4) +
           (m < 1 << 20 ? m : 1 << 20) * (cols < 1024 ? cols : 1024) * (8 * n + 6 * LANE_WIDTH);
}

/* What makes a decomposition faster, and changes no result. */
typedef struct thread_resources {
    const across_kernels *across; /* for scalar lanes; NULL if there are none, or they do not pay */
    void *scratch;                /* theirs, and the guess's */
    lookahead *ahead;             /* for SIMD lanes, and a tall QR */

    /* If this has data, it is an A of more than WARP_SIDE columns, which is then not in `w`. */
    strided unpacked;
} thread_resources;

INLINE bool uses_across(const across_kernels *across, int64_t n) {
    return LANE_WIDTH == 1 && across && n >= SORTING_COLS;
}

INLINE int64_t guess_scratch_size(int64_t m, int64_t n) {
    const int rows = round_up((int)m, MOST_HELD), cols = round_up((int)n, MOST_HELD);
    return small_shared_size(rows, cols) + small_own_size(rows, cols);
}

/* In lanes. */
INLINE int64_t resources_size(const across_kernels *across, int64_t m, int64_t n) {
    const int64_t rows = takes_qr(m, n) ? n : m;
    const bool takes_any = uses_across(across, n) || n > WARP_SIDE;
    const int64_t of_across = takes_any ? across_scratch_size(rows, n) : 0;
    const int64_t of_guess = takes_small_guess(n) ? guess_scratch_size(rows, n) : 0;
    return of_across > of_guess ? of_across : of_guess;
}

/* Cuts its memory off the front of a thread's scratch, where that is aligned for any lane. */
INLINE thread_resources take_resources(lane **scratch, const across_kernels *across,
                                       lookahead *ahead, idx m, idx n) {
    lookahead_clear(ahead);
    const thread_resources resources = {
        .across = uses_across(across, n) ? across : NULL, .scratch = *scratch, .ahead = ahead};
    *scratch += resources_size(across, m, n);
    return resources;
}

/* From A in each state's `w` to the factors, `input` and the status, for a shape that takes no QR.
 * From GUESS_COLS columns on there is one state, and only scalar lanes take more than WARP_SIDE. */
void KERNEL(decompose)(svd_state *states, int count, const svd_task *task,
                       thread_resources resources, lane *statuses);

/* From A in `w` to U there, W in `v`, `input`, and whether that is `unsettled`. Returns where U is
 * not orthonormal. */
mask KERNEL(start_from_guess)(svd_state *st, lane *scratch);

/* All of factor/small/eigh.h. */
lane KERNEL(eigh_from_guess)(const svd_state *given, const svd_task *task, lane *scratch);

INLINE int64_t eigh_guess_scratch_size(int64_t n) {
    const int64_t cols = round_up((int)n, MOST_HELD);
    return guess_scratch_size(n, n) + cols * (cols + 1);
}

enum { FIXED_SIDE = 4 };
INLINE bool is_fixed_size(int64_t m, int64_t n) { return m == n && n >= 2 && n <= FIXED_SIDE; }

/* KERNEL(decompose) over SIMD lanes, for such a size. */
void KERNEL(decompose_fixed)(svd_state *states, int count, const svd_task *task, lookahead *ahead,
                             lane *statuses);

/* Likewise eigh_by_sweeps. */
void KERNEL(eigh_fixed)(svd_state *states, int count, idx apart, const svd_task *task,
                        lookahead *ahead, lane *statuses);

/* And the steps of the SVD's backward, where both factors have a cotangent. */
lane KERNEL(backward_fixed)(idx side, const geometry_task *task, lane *slot);

/* A shape that takes a QR. A goes in `a`, and `small` gets the right vectors and the values. */
typedef struct tall_state {
    lane largest;
    svd_state small;
    const across_kernels *across; /* for scalar lanes; NULL if there are none */
    lane *weights;                /* n lanes, and for those 2 VECTORS_AT_ONCE times as many */
    reflectors q;
    tile a;
    tile pivot_rows; /* the U of factor/graded.h */
} tall_state;

INLINE int64_t tall_scratch_size(int64_t m, int64_t n) {
    const int64_t y_and_weights =
        LANE_WIDTH == 1 ? MOST_POSITIONS + (tall_pitch(m) + 2 * VECTORS_AT_ONCE) * n : (m + 1) * n;
    return y_and_weights + 2 * n * n + svd_scratch_size(n, false);
}

void KERNEL(start_tall)(tall_state *st, lane *scratch, idx m, tile v, lane *values,
                        const across_kernels *across);

/* Returns the status. */
lane KERNEL(decompose_tall)(tall_state *st, const svd_task *task, thread_resources resources);

/* The columns of the left factor from `first` on. This also gives the
 * matching columns of V their signs, if the signs come from here. */
void KERNEL(left_vectors)(const tall_state *st, const svd_task *task, idx first, tile into);

#endif
