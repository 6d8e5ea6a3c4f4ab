/* Jacobi on the CPU, for matrices of any size. */
#include "cpu/kernels/decompose.h"

#include "core/factors.h"
#include "core/jacobi.h"

#ifdef BSVD_LANE_IS_SCALAR
#include "core/precondition.h"

static void orthogonalise_and_polish(svd_state *st, const svd_task *task, assistance help) {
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

/* From the scaled W and the first V on. */
static lane solve(const svd_state *given, const svd_task *task, assistance help) {
    svd_state st = *given;
    st.w.row_step = st.v.row_step = 1; /* for the vectoriser to see */
    if (help.across && !st.input.not_finite) {
        orthogonalise_and_polish(&st, task, help);
    } else {
        orthogonalise(&st, task);
        polish_if_worn(gangs_of_one(team_of_one()), &st, task);
    }
    return finish_polished(team_of_one(), &st, task);
}

static lane decompose_large(svd_state *given, const svd_task *task, assistance help) {
    const workforce alone = gangs_of_one(team_of_one());
    const svd_task mirrored = task_mirrored(*task);
    const idx m = given->w.rows, n = given->v.cols;
    svd_state st = *given;
    st.w = tile_of(given->v.data, n, n, n);
    st.v = tile_of(given->w.data, m, n, m);
    st.true_rows = n;
    survey_and_scale(&st, st.v);
    idx order[MAX_SHORT_SIDE];
    if (st.input.not_finite) {
        tile_spoil(alone.crew, st.w, true);
    } else if (precondition_if_graded(alone, &st, order, mirrored.needs_v)) {
        /* That was all. */
    } else if (help.across) {
        order_columns(alone, st.v, st.values, order);
        help.across->precondition((dense_matrix){st.v.data, m, n}, st.w.data, order,
                                  mirrored.needs_v, help.scratch);
    } else {
        precondition(alone, &st, order, mirrored.needs_v);
    }
    const real status = solve(&st, &mirrored, help);
    add_extra_columns(alone.crew, given->w, n, task, st.input.not_finite, st.scratch);
    given->input = st.input;
    return status;
}

void KERNEL(decompose)(svd_state *states, int count, const svd_task *task, assistance help,
                       lane *statuses) {
    (void)count;
    const idx m = states->w.rows, n = states->v.cols;
    if (n > WARP_SIDE) {
        *statuses = decompose_large(states, task, help);
        return;
    }
    states->true_rows = m;
    survey_and_scale(states, tile_of(states->w.data, m, n, m));
    set_identity(states->v);
    *statuses = solve(states, task, help);
}
#else
#include "cpu/kernels/sweep.h"

void KERNEL(decompose)(svd_state *states, int count, const svd_task *task, assistance help,
                       lane *statuses) {
    assume_state_count(count);
    const idx m = states->w.rows, n = states->v.cols;
    if (m == n && n >= 2 && n <= FIXED_SIDE)
        KERNEL(decompose_fixed)(states, count, task, help.ahead, statuses);
    else
        decompose_groups(states, count, *task, help.ahead, statuses, m, n, states->w.cols);
}
#endif
