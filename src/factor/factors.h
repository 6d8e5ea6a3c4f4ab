/* From sorted orthogonal columns to the finished factors and the status. */
#ifndef BSVD_FACTOR_FACTORS_H
#define BSVD_FACTOR_FACTORS_H

#include "bsvd.h"
#include "factor/basis.h"
#include "factor/order.h"
#include "factor/svd_state.h"
#include "factor/tiny.h"

INLINE bool has_zero_value(const svd_state *st) {
    return st->v.cols > 0 && mask_any(lane_equal(st->values[st->v.cols - 1], lane_zero()));
}

/* From squared lengths to values and left vectors. Returns whether the sweeps ran out. */
INLINE mask find_values(team_t team, const svd_state *st, const svd_task *task) {
    const bool gave_up = st->v.cols > 1 && has_zero_value(st);
    team_sync(team);
    if (__builtin_expect(gave_up, false)) {
        const mask wanted = has_remainder(team, st);
        if (mask_any(wanted))
            return st->unsettled | find_tiny_values(team, st, task, wanted);
    }
    normalise_columns(team, tile_part(st->w, 0, 0, st->w.rows, st->v.cols), st->values,
                      task->needs_w);
    return st->unsettled;
}

INLINE void complete_if_missing(team_t team, const svd_state *st, idx j) {
    const lane length = j < st->v.cols ? st->values[j] : lane_zero();
    const mask missing = lane_equal(length, lane_zero()) & mask_not(st->input.not_finite);
    if (mask_any(missing))
        complete_column(team, st->w, j, st->true_rows, missing, st->scratch);
}

/* Supplies the left vectors of zero values, and the extra ones of a full factor, from `first` on.
 */
INLINE void complete_columns(team_t team, const svd_state *st, idx first) {
    if (__builtin_expect(st->v.cols < st->w.cols || has_zero_value(st), false)) {
        if (keeps_tiles_in_registers(team)) {
            UNROLL
            for (idx j = first; j < st->w.cols; j++)
                complete_if_missing(team, st, j);
        } else {
            ROLLED
            for (idx j = first; j < st->w.cols; j++)
                complete_if_missing(team, st, j);
        }
    }
    team_sync(team);
}

/* The sign rule is on the rows of Vh, which are the columns of `w` if the input was wide. */
INLINE lane sign_for_column(const svd_state *st, const svd_task *task, idx j) {
    if (task->wide)
        return sign_of_largest(column_of(st->w, j), st->w.rows, task->input_type);
    if (j < st->v.cols)
        return sign_of_largest(column_of(st->v, j), st->v.rows, task->input_type);
    return lane_one();
}

INLINE void fix_signs(team_t team, const svd_state *st, const svd_task *task) {
    UNROLL
    FOR_SHARE(j, team, st->w.cols) {
        const lane sign = sign_for_column(st, task, j);
        if (task->needs_w)
            apply_sign(sign, column_of(st->w, j), st->w.rows);
        if (task->needs_v && j < st->v.cols)
            apply_sign(sign, column_of(st->v, j), st->v.rows);
    }
    team_sync(team);
}

/* Makes both factors rotations, given their determinants, at the cost of the last value's sign. */
INLINE void make_rotations(team_t team, const svd_state *st, lane left, lane right) {
    const idx last = st->v.cols - 1;
    if (team.rank == 0) {
        apply_sign(left, column_of(st->w, last), st->w.rows);
        apply_sign(right, column_of(st->v, last), st->v.rows);
        apply_sign(left * right, &st->values[last], 1);
    }
    team_sync(team);
}

INLINE lane orientation_of_copy(team_t team, tile q, lane *scratch) {
    const tile copy = tile_of(scratch, q.cols, q.cols, q.cols);
    tile_copy(team, copy, q);
    return orientation(team, copy);
}

/* Returns whether a value overflows. */
INLINE mask unscale_values(team_t team, const svd_state *st, const svd_task *task) {
    mask overflow = mask_none();
    UNROLL
    FOR_SHARE(j, team, st->v.cols) {
        lane value = st->values[j];
        if (st->outer_largest || !task->keeps_scale)
            value = unscaled(st->input.scale, value);
        if (st->outer_largest && !task->keeps_scale)
            value = unscaled(scaling_for(lane_abs(*st->outer_largest)), value);
        st->values[j] = value + lane_zero();
        overflow = overflow | overflows(value, task->values_type);
    }
    team_sync(team);
    return team_any(team, overflow);
}

/* Whether the rotations have cost `v` more orthogonality than LAPACK's would have lost. That takes
 * many sweeps, as when the rows are graded. */
INLINE mask needs_reorthogonalising(const svd_state *st) {
    enum { HARMLESS_SWEEPS = 8 };
    return lane_less(lane_set(HARMLESS_SWEEPS), st->sweeps);
}

INLINE void reorthogonalise_if_needed(team_t team, const svd_state *st, const svd_task *task) {
    const mask wanted = needs_reorthogonalising(st);
    if (task->needs_v && st->v.cols >= SORTING_COLS && mask_any(wanted))
        reorthogonalise(team, st->v, wanted, st->scratch);
}

/* From the values and complete factors on. */
INLINE lane finish_complete(team_t team, const svd_state *st, const svd_task *task, mask ran_out) {
    if ((task->needs_w || task->needs_v) && !task->any_signs)
        fix_signs(team, st, task);
    if (task->is_signed) {
        const lane left = orientation_of_copy(team, st->w, st->scratch);
        make_rotations(team, st, left, orientation_of_copy(team, st->v, st->scratch));
    }
    const mask overflow = unscale_values(team, st, task), bad = st->input.not_finite;
    if (mask_any(bad)) {
        tile_spoil(team, st->w, bad);
        tile_spoil(team, st->v, bad);
        tile_spoil(team, tile_of(st->values, 1, st->v.cols, 1), bad);
        team_sync(team);
    }
    return status_of(bad, status_flag(ran_out, BSVD_STATUS_NOT_CONVERGED) +
                              status_flag(overflow, BSVD_STATUS_OVERFLOW));
}

INLINE lane finish_orthogonal(team_t team, const svd_state *st, const svd_task *task) {
    const mask ran_out = find_values(team, st, task);
    if (task->needs_w)
        complete_columns(team, st, 0);
    return finish_complete(team, st, task, ran_out);
}

/* Finishes the values and the factors that the task needs, and returns the status. */
INLINE lane finish_factors(team_t team, const svd_state *st, const svd_task *task) {
    reorthogonalise_if_needed(team, st, task);
    return finish_orthogonal(team, st, task);
}

/* After a guess the left factor is the orthonormal one, and the values are the lengths of the right
 * one's columns. The sweeps then see this state, and the task mirrored. */
INLINE svd_state state_mirrored(const svd_state *st) {
    svd_state mirror = *st;
    mirror.w = st->v;
    mirror.v = tile_part(st->w, 0, 0, st->w.rows, st->v.cols);
    mirror.true_rows = st->v.rows;
    return mirror;
}

/* As finish_orthogonal, for such a state. */
INLINE lane finish_mirrored(team_t team, const svd_state *st, const svd_task *task) {
    const svd_state mirror = state_mirrored(st);
    const svd_task mirrored = task_mirrored(*task);
    const mask ran_out = find_values(team, &mirror, &mirrored);
    if (task->needs_v)
        complete_columns(team, &mirror, 0);
    if (task->needs_w)
        complete_columns(team, st, st->v.cols);
    return finish_complete(team, st, task, ran_out);
}

#endif
