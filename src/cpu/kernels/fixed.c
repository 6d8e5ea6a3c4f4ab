/* The smallest square matrices, each size with its own copy of the code. */
#include "cpu/kernels/groups.h"
#include "factor/eigh.h"
#include "ops/run.h"

void KERNEL(decompose_fixed)(svd_state *states, int count, const svd_task *task, lookahead *ahead,
                             lane *statuses) {
    assume_state_count(count);
    if (states->v.cols == 2)
        decompose_groups(states, count, *task, ahead, statuses, 2, 2, 2);
    else if (states->v.cols == 3)
        decompose_groups(states, count, *task, ahead, statuses, 3, 3, 3);
    else
        decompose_groups(states, count, *task, ahead, statuses, 4, 4, 4);
}

void KERNEL(eigh_fixed)(svd_state *states, int count, idx apart, const svd_task *task,
                        lookahead *ahead, lane *statuses) {
    assume_state_count(count);
    if (states->v.cols == 2)
        eigh_by_sweeps(states, count, apart, 2, *task, ahead, statuses);
    else if (states->v.cols == 3)
        eigh_by_sweeps(states, count, apart, 3, *task, ahead, statuses);
    else
        eigh_by_sweeps(states, count, apart, 4, *task, ahead, statuses);
}

INLINE lane backward_of_side(idx side, const geometry_task *task, lane *slot) {
    geometry_form form = form_for(KIND_SVD, true, side, side);
    form.has_grad_u = form.has_grad_v = true;
    const geometry_plan plan = plan_for(form, BY_COLUMNS, 0);
    geometry_state st = geometry_state_of(team_of_one(), &plan, task, slot, side);
    return run_geometry(&st, 1U << KIND_SVD, lane_zero());
}

/* With the planning inlined too, the plan is a constant. */
__attribute__((flatten)) lane KERNEL(backward_fixed)(idx side, const geometry_task *task,
                                                     lane *slot) {
    if (side == 2)
        return backward_of_side(2, task, slot);
    return side == 3 ? backward_of_side(3, task, slot) : backward_of_side(4, task, slot);
}
