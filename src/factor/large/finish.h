/* The end of the SVD of a matrix with more than WARP_SIDE columns. For scalar lanes.
 *
 * factor/large/svd.h leaves the left factor orthonormal, and the values in the lengths of the right
 * one's columns. So in an svd_state `w` is n x n, `v` is m x n, and the task, which these functions
 * take as the caller has it, is mirrored. */
#ifndef BSVD_FACTOR_LARGE_FINISH_H
#define BSVD_FACTOR_LARGE_FINISH_H

#include "factor/factors.h"
#include "factor/large/space.h"

/* Finds the values, and returns what is missing of the right factor, if that is needed: the vectors
 * of the zero values. */
INLINE completion find_large_values(team_t team, svd_state *st, const svd_task *task,
                                    svd_outcome outcome) {
    const int n = (int)st->v.cols;
    const svd_task mirrored = task_mirrored(*task);
    int known = n;
    st->input = traits_from(outcome.input);
    st->unsettled = outcome.unsettled;
    if (!st->input.not_finite) {
        st->unsettled = find_values(team, st, &mirrored);
        while (mirrored.needs_w && known > 0 && st->values[known - 1] == 0)
            known--;
    }
    const int pitch = (int)st->w.col_step;
    const completion missing = {
        {st->w.data, pitch}, {st->w.data + (idx)known * pitch, pitch}, n, known, n - known};
    return missing;
}

/* Then finishes the thin factors, and returns the status. */
INLINE lane finish_large(team_t team, const svd_state *st, const svd_task *task) {
    const svd_task mirrored = task_mirrored(*task);
    team_sync(team);
    if (!st->input.not_finite)
        return finish_complete(team, st, &mirrored, st->unsettled);
    tile_spoil(team, st->w, true);
    tile_spoil(team, st->v, true);
    tile_spoil(team, tile_of(st->values, 1, st->v.cols, 1), true);
    team_sync(team);
    return BSVD_STATUS_NOT_FINITE;
}

/* What is missing of a full left factor, whose extra columns go to `extra`. */
INLINE completion missing_extra_columns(const svd_state *st, tile extra) {
    const completion missing = {{st->v.data, (int)st->v.col_step},
                                {extra.data, (int)extra.col_step},
                                (int)st->v.rows,
                                (int)st->v.cols,
                                st->input.not_finite ? 0 : (int)extra.cols};
    return missing;
}

INLINE void finish_extra_columns(team_t team, const svd_state *st, const svd_task *task,
                                 tile extra) {
    FOR_SHARE(j, team, st->input.not_finite ? 0 : extra.cols) {
        lane *column = column_of(extra, j);
        apply_sign(task->wide ? sign_of_largest(column, extra.rows, task->input_type) : 1, column,
                   extra.rows);
    }
    if (st->input.not_finite)
        tile_spoil(team, extra, true);
    team_sync(team);
}

#endif
