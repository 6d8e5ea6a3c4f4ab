/* Jacobi on the CPU, for matrices of any size. */
#include "cpu/kernels/decompose.h"

#include "factor/factors.h"
#include "factor/jacobi.h"

#ifdef BSVD_LANE_IS_SCALAR
#include "factor/large/finish.h"

/* From the scaled W and the first V to sorted orthogonal columns. */
static void orthogonalise_and_polish(svd_state *st, const svd_task *task, assistance help) {
    if (!st->unsettled) {
        sort_columns(st, task);
        return;
    }
    if (!help.across) {
        orthogonalise(st, task);
        polish_if_worn(team_of_one(), st, task);
        return;
    }
    const idx n = st->v.cols;
    across_state own = {.w = {st->w.data, st->w.rows, n},
                        .v = {st->v.data, task->needs_v ? st->v.rows : 0, n},
                        .values = st->values,
                        .floor = st->input.floor};
    help.across->orthogonalise(&own, task->max_sweeps, help.scratch);
    st->sweeps = (real)own.sweeps;
    st->unsettled = own.unsettled;
    if (task->needs_v && is_worn(st))
        help.across->polish(own.v, help.scratch);
}

static void complete(dense_matrix a, completion missing, assistance help) {
    if (missing.found_cols > 0)
        (help.across ? help.across->complete_large : KERNEL(complete_large))(a, missing,
                                                                             help.scratch);
}

static lane decompose_large(svd_state *given, const svd_task *task, assistance help) {
    const team alone = team_of_one();
    const idx m = given->w.rows, n = given->v.cols;
    const dense_matrix a = {given->w.data, m, n};
    const svd_outcome outcome =
        (help.across ? help.across->decompose_large : KERNEL(decompose_large))(
            a, given->v.data, given->values, task->max_sweeps, help.scratch);
    svd_state st = *given;
    st.w = tile_of(given->v.data, n, n, n);
    st.v = tile_of(a.data, m, n, m);
    complete(a, find_large_values(alone, &st, task, outcome), help);
    const real status = finish_large(alone, &st, task);
    const tile extra = tile_of(a.data + m * n, m, given->w.cols - n, m);
    complete(a, missing_extra_columns(&st, extra), help);
    finish_extra_columns(alone, &st, task, extra);
    given->input = st.input;
    return status;
}

static void decompose_by_sweeps(svd_state *states, int count, const svd_task *task, assistance help,
                                lane *statuses) {
    (void)count;
    const idx m = states->w.rows, n = states->v.cols;
    survey_and_scale(states, tile_of(states->w.data, m, n, m));
    svd_state st = dense_state(states, m, n, states->w.cols);
    set_identity(st.v);
    orthogonalise_and_polish(&st, task, help);
    *statuses = finish_polished(team_of_one(), &st, task);
}
#else
#include "cpu/kernels/sweep.h"

static void orthogonalise_and_polish(svd_state *st, const svd_task *task, assistance help) {
    open_group group = {.st = st};
    const sweep_work work = {&group,     mask_any(st->unsettled), st->w.rows, st->v.cols,
                             st->v.rows, task->needs_v,           help.ahead};
    settle_groups(work, task->max_sweeps);
    sort_columns(st, task);
    polish_if_worn(team_of_one(), st, task);
}

static void decompose_by_sweeps(svd_state *states, int count, const svd_task *task, assistance help,
                                lane *statuses) {
    assume_state_count(count);
    const idx m = states->w.rows, n = states->v.cols;
    if (m == n && n >= 2 && n <= FIXED_SIDE)
        KERNEL(decompose_fixed)(states, count, task, help.ahead, statuses);
    else
        decompose_groups(states, count, *task, help.ahead, statuses, m, n, states->w.cols);
}
#endif

static lane decompose_from_guess(svd_state *given, const svd_task *task, assistance help) {
    const mask failed = KERNEL(start_from_guess)(given, help.scratch);
    svd_state st = dense_state(given, given->w.rows, given->v.cols, given->w.cols);
    svd_state mirror = state_mirrored(&st);
    const svd_task mirrored = task_mirrored(*task);
    orthogonalise_and_polish(&mirror, &mirrored, help);
    st.unsettled = mirror.unsettled | failed;
    return finish_mirrored(team_of_one(), &st, task);
}

void KERNEL(decompose)(svd_state *states, int count, const svd_task *task, assistance help,
                       lane *statuses) {
    if (states->v.cols < GUESS_COLS)
        decompose_by_sweeps(states, count, task, help, statuses);
#ifdef BSVD_LANE_IS_SCALAR
    else if (states->v.cols > WARP_SIDE)
        *statuses = decompose_large(states, task, help);
#endif
    else
        *statuses = decompose_from_guess(states, task, help);
}
