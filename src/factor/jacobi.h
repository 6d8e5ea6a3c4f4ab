/* One-sided Jacobi on matrices that each lie whole in one lane: from A to the orthogonal columns
 * of W, longest first. The larger GPU kernels do the same with the columns spread over threads. */
#ifndef BSVD_FACTOR_JACOBI_H
#define BSVD_FACTOR_JACOBI_H

#include "factor/order.h"
#include "factor/rotation.h"
#include "factor/sum.h"
#include "factor/svd_state.h"

enum { PAIRS_AT_ONCE = 4 };

INLINE void survey_and_scale(svd_state *st, tile a) {
    survey seen = survey_start();
    UNROLL
    for (idx j = 0; j < a.cols; j++)
        survey_column(&seen, column_of(a, j), a.rows);
    st->input = survey_result(seen, a.cols);
    st->sweeps = lane_zero();
    st->unsettled = mask_not(st->input.not_finite);
    UNROLL
    for (idx j = 0; j < a.cols; j++)
        scale_column(st->input.scale, column_of(a, j), a.rows);
}

INLINE void set_identity(tile v) {
    UNROLL
    for (idx j = 0; j < v.cols; j++) {
        UNROLL
        for (idx i = 0; i < v.rows; i++)
            AT(v, i, j) = lane_set(i == j ? 1 : 0);
    }
}

INLINE void measure_columns(svd_state *st) {
    UNROLL
    for (idx j = 0; j < st->v.cols; j++)
        st->values[j] = column_dot(column_of(st->w, j), column_of(st->w, j), st->w.rows);
}

/* The pairs from `first` up to `end` of a step. They are disjoint, so all their angles come first,
 * and overlap. */
INLINE void rotate_pairs(const svd_state *st, bool needs_v, idx step, idx first, idx end,
                         lane floor, progress *sweep) {
    const idx cols = st->v.cols, seats = seats_for(cols);
    rotation turns[PAIRS_AT_ONCE];
    UNROLL
    for (int pass = 0; pass < 2; pass++) {
        UNROLL
        for (idx pair = first; pair < end; pair++) {
            const idx seat = 2 * pair + step % 2;
            const idx x = column_at(seat, step, seats), y = column_at(seat + 1, step, seats);
            const precedence longer = precedence_at(seat, step, cols);
            if (y >= cols)
                continue;
            lane *wx = column_of(st->w, x), *wy = column_of(st->w, y);
            rotation *turn = &turns[pair - first];
            if (pass == 0) {
                *turn = plan_rotation(column_dot(wx, wy, st->w.rows), &st->values[x],
                                      &st->values[y], floor, longer, sweep);
                continue;
            }
            rotate_columns(*turn, longer != LONGER_ANYWHERE, wx, wy, st->w.rows);
            if (needs_v)
                rotate_columns(*turn, longer != LONGER_ANYWHERE, column_of(st->v, x),
                               column_of(st->v, y), st->v.rows);
        }
    }
}

/* Counts a sweep, and returns its floor, which freezes the matrices that are settled. */
INLINE lane open_sweep(svd_state *st) {
    const lane floor = lane_select(st->unsettled, st->input.floor, lane_set(REAL_INF));
    st->sweeps = st->sweeps + lane_keep(st->unsettled, lane_one());
    return floor;
}

/* Returns whether any matrix needs another. */
INLINE bool jacobi_sweep(svd_state *st, bool needs_v) {
    measure_columns(st);
    const lane floor = open_sweep(st);
    progress sweep = progress_start();
    UNROLL
    for (idx step = 0; step < seats_for(st->v.cols); step++) {
        const idx pairs = seats_for(st->v.cols) / 2 - step % 2;
        UNROLL
        for (idx first = 0; first < pairs; first += PAIRS_AT_ONCE)
            rotate_pairs(st, needs_v, step, first,
                         first + PAIRS_AT_ONCE < pairs ? first + PAIRS_AT_ONCE : pairs, floor,
                         &sweep);
    }
    st->unsettled = unsettled(sweep);
    return mask_any(st->unsettled);
}

/* Longest first; equal columns keep their order. Where one was given up, factor/tiny.h reads W. */
INLINE void sort_columns(svd_state *st, const svd_task *task) {
    measure_columns(st);
    mask given_up = mask_none();
    UNROLL
    for (idx j = 0; j < st->v.cols; j++) {
        st->values[j] = above_floor(st->values[j], st->input.floor);
        given_up = given_up | lane_equal(st->values[j], lane_zero());
    }
    const bool moves_w = task->needs_w || mask_any(given_up);
    UNROLL
    for (idx last = 1; last < st->v.cols; last++) {
        UNROLL
        for (idx j = last; j > 0; j--) {
            const mask swap = lane_less(st->values[j - 1], st->values[j]);
            if (st->v.cols >= SORTING_COLS && !mask_any(swap))
                break;
            exchange_if(swap, &st->values[j - 1], &st->values[j], 1);
            if (moves_w)
                exchange_if(swap, column_of(st->w, j - 1), column_of(st->w, j), st->w.rows);
            if (task->needs_v)
                exchange_if(swap, column_of(st->v, j - 1), column_of(st->v, j), st->v.rows);
        }
    }
}

INLINE void orthogonalise(svd_state *st, const svd_task *task) {
    bool again = true;
    for (idx sweep = 0; again && sweep < task->max_sweeps; sweep++)
        again = jacobi_sweep(st, task->needs_v);
    sort_columns(st, task);
}

INLINE void jacobi(svd_state *st, const svd_task *task) {
    survey_and_scale(st, tile_part(st->w, 0, 0, st->w.rows, st->v.cols));
    set_identity(st->v);
    orthogonalise(st, task);
}

#endif
