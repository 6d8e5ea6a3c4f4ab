/* The SVD of groups in SIMD lanes. It makes the rotations of factor/jacobi.h, in another order.
 * Rotations of different columns commute, so the bits are the same.
 *
 * An angle is one long chain of dependent operations, and the processor looks only about two such
 * chains ahead. So several pairs, of several groups if the matrices are small, go through each
 * short stage together. */
#ifndef BSVD_CPU_KERNELS_SWEEP_H
#define BSVD_CPU_KERNELS_SWEEP_H

#include "cpu/kernels/decompose.h"
#include "factor/factors.h"
#include "factor/jacobi.h"

/* Each stage needs its own code, but copies for each group would only crowd the instruction cache.
 * So would copies for each pair, except in the smallest matrices. Their dot products are too short
 * for a stage of their own. */
#define EACH_STAGE _Pragma("GCC unroll 4")
#ifdef BSVD_FIXED_SIZES
#define EACH_PAIR UNROLL
#define FIRST_STAGE FIND_TANGENT
#else
#define EACH_PAIR ROLLED
#define FIRST_STAGE FIND_DOT
#endif

enum { SEATS_AT_ONCE = 2 * PAIRS_AT_ONCE };

/* A group that is not settled yet. */
typedef struct open_group {
    lane floor;
    progress sweep;
    lane *w, *v, *squares;
    svd_state *st;
} open_group;

typedef struct sweep_work {
    open_group *groups;
    int count;
    idx m, n, v_rows; /* W is m x n */
    bool needs_v;
    lookahead *ahead;
} sweep_work;

/* Two columns, and what each group has worked out for them. */
typedef struct meeting {
    lane dots[MAX_STATES], tangents[MAX_STATES];
    rotation turns[MAX_STATES];
} meeting;

typedef enum stage { FIND_DOT, FIND_TANGENT, PLAN, ROTATE, STAGE_COUNT } stage;

INLINE void take_stage(stage which, sweep_work work, int k, meeting *pair, idx x, idx y,
                       precedence longer) {
    open_group *g = &work.groups[k];
    lane *wx = g->w + x * work.m, *wy = g->w + y * work.m, *v = g->v, *squares = g->squares;
    if (which == FIRST_STAGE)
        pair->dots[k] = column_dot(wx, wy, work.m);
    if (which == FIND_TANGENT) {
        pair->tangents[k] = half_tangent(pair->dots[k], squares[y] - squares[x]);
    } else if (which == PLAN) {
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

/* The pairs of a step whose left seats are `first`, `first` + 2, ... up to `end`. `seated` says
 * which column has each seat. */
INLINE void rotate_seats(sweep_work work, idx *seated, idx step, idx first, idx end) {
    meeting pairs[PAIRS_AT_ONCE];
    EACH_STAGE
    for (int which = FIRST_STAGE; which < STAGE_COUNT; which++) {
        lookahead_advance(work.ahead);
        meeting *pair = pairs;
        EACH_PAIR
        for (idx seat = first; seat < end; seat += 2, pair++) {
            const idx x = seated[seat], y = seated[seat + 1];
            if (which == ROTATE) {
                seated[seat] = y;
                seated[seat + 1] = x;
            }
            if (y == work.n)
                continue;
            ROLLED
            for (int k = 0; k < work.count; k++)
                take_stage((stage)which, work, k, pair, x, y, precedence_at(seat, step, work.n));
        }
    }
}

/* A pair waits only for its two neighbours in the step before. So where the matrices overflow the
 * first cache, the sweep goes in bands of seats that slide left by one in each step, and so take in
 * one new column. */
INLINE void rotate_all_pairs(sweep_work work) {
    const idx seats = seats_for(work.n);
    const bool fits = fit_in_cache(1, work.m, work.n);
    const idx band = fits ? 2 * seats : SEATS_AT_ONCE;
    idx seated[WARP_SIDE];
    UNROLL
    for (idx seat = 0; seat < seats; seat++)
        seated[seat] = seat;
    for (idx start = 0; start < 2 * seats; start += band) {
        UNROLL
        for (idx step = 0; step < seats; step++) {
            const idx end = start + band - step < seats ? start + band - step : seats - 1;
            for (idx first = start > step ? start - step : step % 2; first < end;
                 first += SEATS_AT_ONCE)
                rotate_seats(work, seated, step, first,
                             first + SEATS_AT_ONCE < end ? first + SEATS_AT_ONCE : end);
        }
    }
}

/* Sweeps the groups, and returns how many of them stay open. */
INLINE int sweep_groups(sweep_work work) {
    ROLLED
    for (int k = 0; k < work.count; k++) {
        open_group *g = &work.groups[k];
        svd_state dense = dense_state(g->st, work.m, work.n, work.n);
        measure_columns(&dense);
        g->w = dense.w.data;
        g->v = dense.v.data;
        g->squares = dense.values;
        g->floor = open_sweep(g->st);
        g->sweep = progress_start();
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

INLINE sweep_work as_square(sweep_work work, idx side) {
    work.m = work.n = work.v_rows = side;
    return work;
}

/* Short columns spend much of their time on their loops, so the commonest get their own code. */
INLINE int sweep_by_size(sweep_work work) {
    if (work.m == 8 && work.n == 8)
        return sweep_groups(as_square(work, 8));
    if (work.n == 16 && work.v_rows == 16)
        return sweep_groups(as_square(work, 16));
    return sweep_groups(work);
}

/* The smallest sizes must see their constants. */
#ifdef BSVD_FIXED_SIZES
INLINE
#else
OUTLINE
#endif
void settle_groups(sweep_work work, int max_sweeps) {
    for (int sweep = 0; work.count > 0 && sweep < max_sweeps; sweep++)
        work.count = sweep_by_size(work);
}

/* Returns the status. The smallest matrices finish in copies, which can stay in registers. */
INLINE lane finish_group(svd_state given, const svd_task *task) {
    const team_t team = team_of_one();
    svd_state st = given;
#ifdef BSVD_FIXED_SIZES
    lane w[FIXED_SIDE * FIXED_SIDE], v[FIXED_SIDE * FIXED_SIDE], values[FIXED_SIDE];
    st.w.data = w;
    st.v.data = v;
    st.values = values;
    tile_copy(team, st.w, given.w);
    tile_copy(team, st.v, given.v);
#endif
    sort_columns(&st, task);
    const lane status = finish_factors(team, &st, task);
#ifdef BSVD_FIXED_SIZES
    tile_copy(team, given.w, st.w);
    tile_copy(team, given.v, st.v);
    tile_copy(team, tile_of(given.values, st.v.cols, 1, 0), tile_of(values, st.v.cols, 1, 0));
#endif
    return status;
}

/* As KERNEL(decompose), with the sizes apart so that they can be constants. `w` has `cols`. */
INLINE void decompose_groups(svd_state *states, int count, svd_task task, lookahead *ahead,
                             lane *statuses, idx m, idx n, idx cols) {
    open_group groups[MAX_STATES];
    ROLLED
    for (int k = 0; k < count; k++) {
        survey_and_scale(&states[k], tile_of(states[k].w.data, m, n, m));
        set_identity(tile_of(states[k].v.data, n, n, n));
        groups[k].st = &states[k];
    }
    sweep_work work = {groups, count, m, n, n, task.needs_v, ahead};
    settle_groups(work, task.max_sweeps);
    ROLLED
    for (int k = 0; k < count; k++)
        statuses[k] = finish_group(dense_state(&states[k], m, n, cols), &task);
}

#endif
