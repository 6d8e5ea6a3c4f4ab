/* One-sided Jacobi on matrices that each lie whole in one lane: from A to the orthogonal columns
 * of W, longest first.
 *
 * An angle is one long chain of dependent operations, and a CPU looks only about two such chains
 * ahead. So several pairs, of several groups if the matrices are small, go through each short stage
 * together. Rotations of different columns commute, so their order changes no bit. */
#ifndef BSVD_FACTOR_JACOBI_H
#define BSVD_FACTOR_JACOBI_H

#include <stddef.h>

#include "factor/order.h"
#include "factor/rotation.h"
#include "factor/sum.h"
#include "factor/svd_state.h"
#include "lane/prefetch.h"

enum { PAIRS_AT_ONCE = 4, SEATS_AT_ONCE = 2 * PAIRS_AT_ONCE, MAX_STATES = LANE_WIDTH > 1 ? 8 : 1 };

/* Whether so many lanes fit in the first cache of most processors. */
INLINE bool fit_in_cache(int64_t lanes) { return lanes * (int64_t)sizeof(lane) <= 32 << 10; }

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

INLINE void measure_columns(const lane *w, idx m, idx n, lane *squares) {
    UNROLL
    for (idx j = 0; j < n; j++)
        squares[j] = column_dot(w + j * m, w + j * m, m);
}

/* A state that is not settled yet. */
typedef struct open_group {
    lane floor;
    progress sweep;
    lane *w, *v, *squares;
    svd_state *st;
} open_group;

/* The groups' tiles have no gaps. */
typedef struct jacobi_work {
    open_group *groups;
    int count;
    idx m, n, v_rows; /* W is m x n */
    bool needs_v;
    bool is_one_matrix; /* in every position; unlike a group, it often has a pair to skip */
    lookahead *ahead;   /* for groups in SIMD lanes */
} jacobi_work;

/* Two columns, and what each group has worked out for them. */
typedef struct meeting {
    lane dots[MAX_STATES], tangents[MAX_STATES];
    rotation turns[MAX_STATES];
    bool skipped;
} meeting;

typedef enum pair_stage { FIND_DOT, FIND_TANGENT, PLAN, ROTATE } pair_stage;

/* The short stages of the smallest matrices, and of scalar lanes, go with the next. */
INLINE pair_stage taken_with(pair_stage which) {
    const pair_stage first = LANE_WIDTH == 1 ? PLAN : HAS_FIXED_SIZES ? FIND_TANGENT : FIND_DOT;
    return which > first ? which : first;
}

INLINE void take_stage(pair_stage which, jacobi_work work, int k, meeting *pair, idx x, idx y,
                       precedence longer) {
    open_group *g = &work.groups[k];
    lane *wx = g->w + x * work.m, *wy = g->w + y * work.m, *v = g->v, *squares = g->squares;
    if (which == taken_with(FIND_DOT)) {
        pair->dots[k] = column_dot(wx, wy, work.m);
        if (work.is_one_matrix)
            pair->skipped = !mask_any(is_skew(rough_cosine(pair->dots[k], squares[x], squares[y])));
    }
    if (work.is_one_matrix && pair->skipped)
        return;
    if (which == taken_with(FIND_TANGENT))
        pair->tangents[k] = half_tangent(pair->dots[k], squares[y] - squares[x]);
    if (which == PLAN) {
        lane xx = lane_held(squares[x]), yy = lane_held(squares[y]);
        pair->turns[k] = plan_from_tangent(pair->dots[k], pair->tangents[k], &xx, &yy, g->floor,
                                           longer, &g->sweep);
        squares[x] = xx;
        squares[y] = yy;
    } else if (which == ROTATE) {
        const rotation turn = pair->turns[k];
        rotate_columns(turn, longer != LONGER_ANYWHERE, wx, wy, work.m);
        if (work.needs_v)
            rotate_columns(turn, longer != LONGER_ANYWHERE, v + x * work.v_rows,
                           v + y * work.v_rows, work.v_rows);
    }
}

/* The pairs of a step whose left seats are `first`, `first` + 2, ... up to `end`. */
typedef struct pair_range {
    idx *seated; /* which column has each seat */
    idx step, first, end;
} pair_range;

/* Copies of the code for each group would only crowd the instruction cache. */
INLINE void take_stage_for_all(pair_stage which, jacobi_work work, pair_range at, meeting *pair) {
    if (LANE_WIDTH > 1 && !work.is_one_matrix)
        lookahead_advance(work.ahead);
    UNROLL_IF_FIXED
    for (idx seat = at.first; seat < at.end; seat += 2, pair++) {
        const idx x = at.seated[seat], y = at.seated[seat + 1];
        if (which == ROTATE) {
            at.seated[seat] = y;
            at.seated[seat + 1] = x;
        }
        if (y == work.n)
            continue;
        ROLLED
        for (int k = 0; k < work.count; k++)
            take_stage(which, work, k, pair, x, y, precedence_at(seat, at.step, work.n));
    }
}

INLINE void rotate_pairs(jacobi_work work, pair_range at) {
    meeting pairs[PAIRS_AT_ONCE];
    UNROLL_FULLY
    for (int which = taken_with(FIND_DOT); which <= ROTATE; which++)
        take_stage_for_all((pair_stage)which, work, at, pairs);
}

/* A pair waits only for its two neighbours in the step before. So where the matrices overflow the
 * first cache, the sweep goes in bands of seats that slide left by one in each step, and so take in
 * one new column. */
INLINE void rotate_all_pairs(jacobi_work work) {
    const idx seats = seats_for(work.n);
    const idx band =
        LANE_WIDTH == 1 || fit_in_cache((work.m + work.n) * work.n) ? 2 * seats : SEATS_AT_ONCE;
    idx seated[BY_PLATFORM(WARP_SIDE, SEATS_AT_ONCE)];
    UNROLL
    for (idx seat = 0; seat < seats; seat++)
        seated[seat] = seat;
    for (idx start = 0; start < 2 * seats; start += band) {
        UNROLL
        for (idx step = 0; step < seats; step++) {
            const idx end = start + band - step < seats ? start + band - step : seats - 1;
            for (idx first = start > step ? start - step : step % 2; first < end;
                 first += SEATS_AT_ONCE) {
                const pair_range at = {seated, step, first,
                                       first + SEATS_AT_ONCE < end ? first + SEATS_AT_ONCE : end};
                rotate_pairs(work, at);
            }
        }
    }
}

/* Sweeps the groups, and returns how many of them stay open. An infinite floor freezes the matrices
 * that are settled. */
INLINE int sweep_groups(jacobi_work work) {
    work.count = MAX_STATES > 1 ? work.count : 1;
    ROLLED
    for (int k = 0; k < work.count; k++) {
        open_group *g = &work.groups[k];
        svd_state *st = g->st;
        g->w = st->w.data;
        g->v = st->v.data;
        g->squares = st->values;
        measure_columns(g->w, work.m, work.n, g->squares);
        g->floor = lane_select(st->unsettled, st->input.floor, lane_set(REAL_INF));
        g->sweep = progress_start();
        st->sweeps = st->sweeps + lane_keep(st->unsettled, lane_one());
    }
    rotate_all_pairs(work);
    int left = 0;
    ROLLED
    for (int k = 0; k < work.count; k++) {
        svd_state *st = work.groups[left].st = work.groups[k].st;
        st->unsettled = unsettled(work.groups[k].sweep);
        left += mask_any(st->unsettled);
    }
    return left;
}

/* Longest first; equal columns keep their order. Where one was given up, factor/tiny.h reads W. */
INLINE void sort_columns(svd_state *st, const svd_task *task) {
    measure_columns(st->w.data, st->w.rows, st->v.cols, st->values);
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

/* All of it, for one matrix in registers. */
INLINE void jacobi(svd_state *st, const svd_task *task) {
    const idx m = st->w.rows, n = st->v.cols;
    survey_and_scale(st, tile_part(st->w, 0, 0, m, n));
    set_identity(st->v);
    open_group open;
    open.st = st;
    const jacobi_work work = {&open, 1, m, n, n, task->needs_v, BY_PLATFORM(true, false), NULL};
    bool again = true;
    for (int sweep = 0; again && sweep < task->max_sweeps; sweep++)
        again = sweep_groups(work) > 0;
    sort_columns(st, task);
}

#endif
