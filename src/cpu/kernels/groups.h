/* The SVD of several groups by sweeps, side by side. */
#ifndef BSVD_CPU_KERNELS_GROUPS_H
#define BSVD_CPU_KERNELS_GROUPS_H

#include "cpu/kernels/decompose.h"
#include "factor/factors.h"

INLINE jacobi_work as_square(jacobi_work work, idx side) {
    work.m = work.n = work.v_rows = side;
    return work;
}

/* Short columns spend much of their time on their loops, so the commonest get their own code. */
INLINE int sweep_by_size(jacobi_work work) {
    if (LANE_WIDTH > 1 && work.m == 8 && work.n == 8)
        return sweep_groups(as_square(work, 8));
    if (LANE_WIDTH > 1 && work.n == 16 && work.v_rows == 16)
        return sweep_groups(as_square(work, 16));
    return sweep_groups(work);
}

INLINE void settle_groups(jacobi_work work, int max_sweeps) {
    work.is_one_matrix = false;
    for (int sweep = 0; work.count > 0 && sweep < max_sweeps; sweep++)
        work.count = sweep_by_size(work);
}

OUTLINE void settle_any_size(jacobi_work work, int max_sweeps) { settle_groups(work, max_sweeps); }

INLINE lane finish_group(svd_state st, const svd_task *task) {
    sort_columns(&st, task);
    return finish_factors(team_of_one(), &st, task);
}

/* Copies of the smallest matrices can stay in registers. */
INLINE lane finish_in_copies(svd_state given, const svd_task *task) {
    lane w[FIXED_SIDE * FIXED_SIDE], v[FIXED_SIDE * FIXED_SIDE], values[FIXED_SIDE];
    svd_state copy = given;
    copy.w.data = w;
    copy.v.data = v;
    copy.values = values;
    tile_copy(team_of_one(), copy.w, given.w);
    tile_copy(team_of_one(), copy.v, given.v);
    const lane status = finish_group(copy, task);
    copy_columns(&given, &copy);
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
    jacobi_work work = {groups, count, m, n, n, task.needs_v, false, ahead};
    if (HAS_FIXED_SIZES)
        settle_groups(work, task.max_sweeps);
    else
        settle_any_size(work, task.max_sweeps);
    ROLLED
    for (int k = 0; k < count; k++) {
        const svd_state st = dense_state(&states[k], m, n, cols);
        statuses[k] = HAS_FIXED_SIZES ? finish_in_copies(st, &task) : finish_group(st, &task);
    }
}

#endif
