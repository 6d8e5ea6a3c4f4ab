/* One-sided Jacobi on matrices that each lie whole in one lane: from A to the orthogonal columns
 * of W, longest first. cuda/svd_group.cu does the same with the columns spread over threads. */
#ifndef BSVD_CORE_JACOBI_H
#define BSVD_CORE_JACOBI_H

#include "core/order.h"
#include "core/rotation.h"
#include "core/sum.h"
#include "core/svd_state.h"

/* A rotation is one long chain of dependent operations. A step has few of them in a small matrix,
 * so the CPU passes several states, whose chains overlap. */
enum { MAX_STATES = 4 };

INLINE void jacobi_start(svd_state *st) {
    survey seen = survey_start();
    UNROLL
    for (int j = 0; j < st->v.cols; j++)
        survey_column(&seen, column_of(st->w, j), st->w.rows);
    st->input = survey_result(seen);
    st->unsettled = mask_not(st->input.not_finite);
    UNROLL
    for (int j = 0; j < st->v.cols; j++) {
        scale_column(st->input.scale, column_of(st->w, j), st->w.rows);
        UNROLL
        for (int i = 0; i < st->v.rows; i++)
            AT(st->v, i, j) = lane_set(i == j ? 1 : 0);
    }
}

INLINE void measure_columns(svd_state *st) {
    UNROLL
    for (int j = 0; j < st->v.cols; j++)
        st->values[j] = column_dot(column_of(st->w, j), column_of(st->w, j), st->w.rows);
}

/* The pairs of a step are disjoint. All its angles come first, so that they overlap. */
INLINE void jacobi_step(svd_state *states, int count, bool needs_v, int step, const lane *floors,
                        progress *sweeps) {
    const int cols = states->v.cols, seats = seats_for(cols);
    rotation turns[MAX_SIDE / 2][MAX_STATES];
    UNROLL
    for (int pass = 0; pass < 2; pass++) {
        UNROLL
        for (int seat = step % 2; seat + 1 < seats; seat += 2) {
            const int x = column_at(seat, step, seats), y = column_at(seat + 1, step, seats);
            UNROLL
            for (int k = 0; k < count && y < cols; k++) {
                const svd_state *st = &states[k];
                lane *wx = column_of(st->w, x), *wy = column_of(st->w, y);
                rotation *turn = &turns[seat / 2][k];
                if (pass == 0) {
                    *turn = plan_rotation(column_dot(wx, wy, st->w.rows), &st->values[x],
                                          &st->values[y], floors[k], &sweeps[k]);
                    continue;
                }
                rotate_columns(*turn, wx, wy, st->w.rows);
                if (needs_v)
                    rotate_columns(*turn, column_of(st->v, x), column_of(st->v, y), cols);
            }
        }
    }
}

/* Returns whether any matrix needs another. */
INLINE bool jacobi_sweep(svd_state *states, int count, bool needs_v) {
    lane floors[MAX_STATES];
    progress sweeps[MAX_STATES];
    UNROLL
    for (int k = 0; k < count; k++) {
        measure_columns(&states[k]);
        floors[k] = lane_select(states[k].unsettled, states[k].input.floor, lane_set(REAL_INF));
        sweeps[k] = progress_start();
    }
    UNROLL
    for (int step = 0; step < seats_for(states->v.cols); step++)
        jacobi_step(states, count, needs_v, step, floors, sweeps);
    mask again = mask_none();
    UNROLL
    for (int k = 0; k < count; k++) {
        states[k].unsettled = unsettled(sweeps[k]);
        again = again | states[k].unsettled;
    }
    return mask_any(again);
}

INLINE void exchange_if(mask swap, lane *x, lane *y, int rows) {
    UNROLL
    for (int i = 0; i < rows; i++) {
        const lane first = lane_select(swap, y[i], x[i]);
        y[i] = lane_select(swap, x[i], y[i]);
        x[i] = first;
    }
}

/* Longest first; equal columns keep their order. */
INLINE void sort_columns(svd_state *st, const svd_task *task) {
    measure_columns(st);
    UNROLL
    for (int j = 0; j < st->v.cols; j++)
        st->values[j] = above_floor(st->values[j], st->input.floor);
    UNROLL
    for (int last = 1; last < st->v.cols; last++) {
        UNROLL
        for (int j = last; j > 0; j--) {
            const mask swap = lane_less(st->values[j - 1], st->values[j]);
            exchange_if(swap, &st->values[j - 1], &st->values[j], 1);
            if (task->needs_w)
                exchange_if(swap, column_of(st->w, j - 1), column_of(st->w, j), st->w.rows);
            if (task->needs_v)
                exchange_if(swap, column_of(st->v, j - 1), column_of(st->v, j), st->v.rows);
        }
    }
}

INLINE void jacobi(svd_state *states, int count, const svd_task *task) {
    UNROLL
    for (int k = 0; k < count; k++)
        jacobi_start(&states[k]);
    bool again = true;
    for (int sweep = 0; again && sweep < task->max_sweeps; sweep++)
        again = jacobi_sweep(states, count, task->needs_v);
    UNROLL
    for (int k = 0; k < count; k++)
        sort_columns(&states[k], task);
}

#endif
