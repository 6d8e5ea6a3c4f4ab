/* Runs a solver on matrices in host memory. device_error describes a failure. */
#ifndef BSVD_ACCURACY_SOLVE_H
#define BSVD_ACCURACY_SOLVE_H

#include "common/job.h"

task svd_task(device *on, const matrices *a, int32_t max_sweeps);

/* Writes thin factors and statuses into `f`, which factors_new made. */
bool solve_svd(const solver *who, const task *t, const factors *f);

/* Rebuilds A as a user would, as (U * S) Vh in working precision. */
bool solve_product(const solver *who, device *on, const factors *f, const matrices *product);

/* The best time of one call on the task's matrices, repeated or cut to `count`. */
bool time_solver(const solver *who, const task *t, int64_t count, double *seconds);
double time_gesvd(const matrices *a);

#endif
