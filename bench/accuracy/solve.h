/* Runs a solver on matrices in host memory. device_error describes a failure. */
#ifndef BSVD_ACCURACY_SOLVE_H
#define BSVD_ACCURACY_SOLVE_H

#include "common/job.h"
#include "options.h"

/* The decomposition that the options ask for. */
task factor_task(device *on, const matrices *a, const options *o);

/* Writes thin factors and statuses into `f`, which factors_new made. */
bool solve_factors(const solver *who, const task *t, factors *f);

/* Rebuilds A as a user would, as (U * S) Vh in working precision. */
bool solve_product(const solver *who, device *on, const factors *f, const matrices *product);

/* The best time of one call on the task's matrices, repeated or cut to `count`. */
bool time_solver(const solver *who, const task *t, int64_t count, double *seconds);
double time_lapack(const task *t);

#endif
