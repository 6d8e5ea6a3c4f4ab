/* How every solver is timed. Failures are described by device_error. */
#ifndef BSVD_ACCURACY_TIMING_H
#define BSVD_ACCURACY_TIMING_H

#include "support/matrices.h"

/* The least of several samples, after one that warms up. */
bool best_seconds(bool (*sample)(void *job, double *seconds), void *job, double *seconds);

/* New device memory with `count` matrices: those of `a`, which is not empty, over and over. */
void *device_tiled(const bsvd_context *context, const matrices *a, int64_t count);

#endif
