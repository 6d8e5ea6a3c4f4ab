/* bsvd's thin SVD of a batch in host memory, on any device. device_error describes a failure. */
#ifndef BSVD_ACCURACY_RUN_BSVD_H
#define BSVD_ACCURACY_RUN_BSVD_H

#include "support/matrices.h"

/* Whether the library takes batches of this shape and type. The data is not read. */
bool run_bsvd_accepts(const bsvd_context *context, const matrices *a);

/* Writes into `f`, which factors_new made. */
bool run_bsvd(const bsvd_context *context, const bsvd_options *settings, const matrices *a,
              const factors *f);

/* The time of one call on `a`, repeated to `count` matrices. */
bool run_bsvd_timed(const bsvd_context *context, const bsvd_options *settings, const matrices *a,
                    int64_t count, double *seconds);

#endif
