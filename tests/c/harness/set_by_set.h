/* What a call with a selection must give, from a dense call on a CPU for each of its sets. */
#ifndef BSVD_TESTS_SET_BY_SET_H
#define BSVD_TESTS_SET_BY_SET_H

#include "expect.h"

/* The selection may hold anything. Each set has the status and the bits of its dense call, or is
 * INVALID. So has the gradient of a row or a weight that is picked once. Any other is the sum of
 * its terms, to within an eps of the largest and of that sum. */
void expect_set_by_set(problem solved);

/* Solves the forward of `backward` and then that, checks both, and gives the solved backward. */
problem solve_and_check_sets(problem backward, setup how);

#endif
