/* From sorted orthogonal columns to the finished factors and the status. */
#ifndef BSVD_CORE_FACTORS_H
#define BSVD_CORE_FACTORS_H

#include "bsvd.h"
#include "core/basis.h"
#include "core/svd_state.h"

/* Turns squared lengths into lengths, and the columns that have one into unit vectors. */
INLINE void normalise_columns(team crew, const svd_state *st, bool needs_w) {
    UNROLL
    FOR_SHARE(j, crew, st->v.cols) {
        const mask alive = lane_less(lane_zero(), st->values[j]);
        const lane length = lane_sqrt(lane_select(alive, st->values[j], lane_one()));
        st->values[j] = lane_keep(alive, length);
        if (!needs_w)
            continue;
        const lane inverse = lane_one() / length;
        UNROLL
        for (int i = 0; i < st->w.rows; i++)
            AT(st->w, i, j) = quotient(AT(st->w, i, j), length, inverse);
    }
    team_sync(crew);
}

/* Supplies the left vectors of zero values, and the extra ones of a full factor. */
INLINE void complete_columns(team crew, const svd_state *st) {
    UNROLL
    for (int j = 0; j < st->w.cols; j++) {
        const lane length = j < st->v.cols ? st->values[j] : lane_zero();
        const mask missing = lane_equal(length, lane_zero()) & mask_not(st->input.not_finite);
        if (mask_any(missing))
            complete_column(crew, st->w, j, st->true_rows, missing, st->scratch);
    }
    team_sync(crew);
}

/* The sign of the first entry of largest magnitude. */
INLINE lane leading_sign(const lane *x, int rows) {
    lane leader = x[0];
    UNROLL
    for (int i = 1; i < rows; i++)
        leader = lane_select(lane_less(lane_abs(leader), lane_abs(x[i])), x[i], leader);
    return lane_select(lane_less(leader, lane_zero()), -lane_one(), lane_one());
}

/* This also turns -0 into +0: the sign of a zero depends on how long the neighbours took. */
INLINE void apply_sign(lane sign, lane *x, int rows) {
    UNROLL
    for (int i = 0; i < rows; i++)
        x[i] = lane_fma(x[i], sign, lane_zero());
}

/* The sign rule is on the rows of Vh, which are the columns of `w` if the input was wide. */
INLINE void fix_signs(team crew, const svd_state *st, const svd_task *task) {
    UNROLL
    FOR_SHARE(j, crew, st->w.cols) {
        const bool paired = j < st->v.cols;
        lane sign = lane_one();
        if (task->wide)
            sign = leading_sign(column_of(st->w, j), st->w.rows);
        else if (paired)
            sign = leading_sign(column_of(st->v, j), st->v.rows);
        if (task->needs_w)
            apply_sign(sign, column_of(st->w, j), st->w.rows);
        if (task->needs_v && paired)
            apply_sign(sign, column_of(st->v, j), st->v.rows);
    }
    team_sync(crew);
}

/* Makes both factors rotations, at the cost of the last value's sign. */
INLINE void make_rotations(team crew, const svd_state *st) {
    const int last = st->v.cols - 1;
    const lane left = orientation(crew, st->w, st->scratch);
    const lane right = orientation(crew, st->v, st->scratch);
    if (crew.rank == 0) {
        apply_sign(left, column_of(st->w, last), st->w.rows);
        apply_sign(right, column_of(st->v, last), st->v.rows);
        apply_sign(left * right, &st->values[last], 1);
    }
    team_sync(crew);
}

/* Finishes the values and the factors that the task needs, and returns the status. */
INLINE lane finish_factors(team crew, const svd_state *st, const svd_task *task) {
    const int count = st->v.cols;
    normalise_columns(crew, st, task->needs_w);
    if (task->needs_w)
        complete_columns(crew, st);
    if (task->needs_w || task->needs_v)
        fix_signs(crew, st, task);
    if (task->is_signed)
        make_rotations(crew, st);

    mask overflow = mask_none();
    UNROLL
    FOR_SHARE(j, crew, count) {
        st->values[j] = unscaled(st->input.scale, st->values[j]) + lane_zero();
        overflow = overflow | lane_less(lane_set(REAL_MAX), lane_abs(st->values[j]));
    }
    overflow = team_any(crew, overflow);
    team_sync(crew);

    const mask bad = st->input.not_finite;
    if (mask_any(bad)) {
        tile_spoil(crew, st->w, bad);
        tile_spoil(crew, st->v, bad);
        tile_spoil(crew, tile_of(st->values, 1, count, 1), bad);
        team_sync(crew);
    }
    return lane_select(bad, lane_set(BSVD_STATUS_NOT_FINITE),
                       status_flag(st->unsettled, BSVD_STATUS_NOT_CONVERGED) +
                           status_flag(overflow, BSVD_STATUS_OVERFLOW));
}

#endif
