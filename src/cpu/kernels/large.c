#include "cpu/kernels/large.h"

#ifndef BSVD_LANE_IS_SCALAR

/* Never called, but a build that does not optimise still refers to it. */
lane KERNEL(decompose_large)(const svd_state *given, const svd_task *task) {
    (void)given, (void)task;
    __builtin_trap();
}

#else

#include "core/factors.h"
#include "core/jacobi.h"
#include "core/precondition.h"

lane KERNEL(decompose_large)(const svd_state *given, const svd_task *task) {
    const workforce alone = gangs_of_one(team_of_one());
    const svd_task mirrored = task_mirrored(*task);
    const idx m = given->w.rows, n = given->v.cols;
    svd_state st = *given;
    st.w = given->v;
    st.v = tile_part(given->w, 0, 0, m, n);
    st.true_rows = n;
    survey_and_scale(&st, st.v);
    idx order[MAX_SHORT_SIDE];
    if (st.input.not_finite)
        tile_spoil(alone.crew, st.w, true);
    else
        precondition(alone, &st, order, mirrored.needs_v);
    orthogonalise(&st, 1, &mirrored);
    const real status = finish_factors(alone, &st, &mirrored);
    add_extra_columns(alone.crew, given->w, n, task, st.input.not_finite, st.scratch);
    return status;
}

#endif
