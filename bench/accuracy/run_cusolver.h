/* cuSOLVER on a batch in host memory. device_error describes a failure. */
#ifndef BSVD_ACCURACY_RUN_CUSOLVER_H
#define BSVD_ACCURACY_RUN_CUSOLVER_H

#include "common/cuda_peers.h"

/* gesvdjBatched, at its default tolerance, on finite matrices. Its full factors are cut down into
 * the thin ones of `f`, which factors_new made. */
bool run_cusolver(const bsvd_context *context, const matrices *a, const factors *f);

/* The time of one call on `a`, repeated or cut to `count` matrices. */
bool run_cusolver_timed(const bsvd_context *context, const matrices *a, int64_t count,
                        double *seconds);

#endif
