/* Jacobi on the CPU, for matrices of any size. */
#include "cpu/kernels/decompose.h"

#include "cpu/kernels/groups.h"

#ifdef BSVD_LANE_IS_SCALAR
#include "factor/large/finish.h"

static void sweep_across(svd_state *st, const svd_task *task, thread_resources resources) {
    const idx n = st->v.cols;
    across_state own = {.w = {st->w.data, st->w.rows, n},
                        .v = {st->v.data, task->needs_v ? st->v.rows : 0, n},
                        .values = st->values,
                        .floor = st->input.floor};
    resources.across->orthogonalise(&own, task->max_sweeps, resources.scratch);
    st->sweeps = (real)own.sweeps;
    st->unsettled = own.unsettled;
    if (task->needs_v && needs_reorthogonalising(st))
        resources.across->reorthogonalise(own.v, resources.scratch);
}

static void complete(dense_matrix a, completion missing, thread_resources resources) {
    if (missing.found_cols > 0)
        (resources.across ? resources.across->complete_large
                          : KERNEL(complete_large))(a, missing, resources.scratch);
}

static lane decompose_large(svd_state *given, const svd_task *task, thread_resources resources) {
    const team_t alone = team_of_one();
    const idx m = given->w.rows, n = given->v.cols;
    const dense_matrix a = {given->w.data, m, n};
    const strided input = resources.unpacked.data ? resources.unpacked : (strided){a.data, 1, m};
    const svd_outcome outcome =
        (resources.across ? resources.across->decompose_large : KERNEL(decompose_large))(
            input, a, given->v.data, given->values, task->max_sweeps, resources.scratch);
    svd_state st = *given;
    st.w = tile_of(given->v.data, n, n, n);
    st.v = tile_of(a.data, m, n, m);
    complete(a, find_large_values(alone, &st, task, outcome), resources);
    const real status = finish_large(alone, &st, task);
    const tile extra = tile_of(a.data + m * n, m, given->w.cols - n, m);
    complete(a, missing_extra_columns(&st, extra), resources);
    finish_extra_columns(alone, &st, task, extra);
    given->input = st.input;
    return status;
}
#endif

/* From the scaled W and the first V to sorted orthogonal columns. */
static void sweep_and_sort(svd_state *st, const svd_task *task, thread_resources resources) {
#ifdef BSVD_LANE_IS_SCALAR
    if (resources.across && st->unsettled) {
        sweep_across(st, task, resources);
        return;
    }
#endif
    open_group open = {.st = st};
    const jacobi_work work = {&open,      mask_any(st->unsettled), st->w.rows, st->v.cols,
                              st->v.rows, task->needs_v,           false,      resources.ahead};
    settle_any_size(work, task->max_sweeps);
    sort_columns(st, task);
    reorthogonalise_if_needed(team_of_one(), st, task);
}

static void decompose_by_sweeps(svd_state *states, int count, const svd_task *task,
                                thread_resources resources, lane *statuses) {
    assume_state_count(count);
    const idx m = states->w.rows, n = states->v.cols;
#ifdef BSVD_LANE_IS_SCALAR
    survey_and_scale(states, tile_of(states->w.data, m, n, m));
    svd_state st = dense_state(states, m, n, states->w.cols);
    set_identity(st.v);
    sweep_and_sort(&st, task, resources);
    *statuses = finish_orthogonal(team_of_one(), &st, task);
#else
    if (is_fixed_size(m, n))
        KERNEL(decompose_fixed)(states, count, task, resources.ahead, statuses);
    else
        decompose_groups(states, count, *task, resources.ahead, statuses, m, n, states->w.cols);
#endif
}

static lane decompose_from_guess(svd_state *given, const svd_task *task,
                                 thread_resources resources) {
    const mask failed = KERNEL(start_from_guess)(given, resources.scratch);
    svd_state st = dense_state(given, given->w.rows, given->v.cols, given->w.cols);
    svd_state mirror = state_mirrored(&st);
    const svd_task mirrored = task_mirrored(*task);
    sweep_and_sort(&mirror, &mirrored, resources);
    st.unsettled = mirror.unsettled | failed;
    return finish_mirrored(team_of_one(), &st, task);
}

void KERNEL(decompose)(svd_state *states, int count, const svd_task *task,
                       thread_resources resources, lane *statuses) {
    if (states->v.cols < GUESS_COLS)
        decompose_by_sweeps(states, count, task, resources, statuses);
#ifdef BSVD_LANE_IS_SCALAR
    else if (states->v.cols > WARP_SIDE)
        *statuses = decompose_large(states, task, resources);
#endif
    else
        *statuses = decompose_from_guess(states, task, resources);
}
