/* The smallest square matrices, each size with its own copy of the code. */
#include "cpu/kernels/groups.h"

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
