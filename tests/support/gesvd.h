/* LAPACK's gesvd as oracle and peer: LAPACKE over OpenBLAS, on one thread. */
#ifndef BSVD_SUPPORT_GESVD_H
#define BSVD_SUPPORT_GESVD_H

#include "matrices.h"

/* New thin factors of `a`, computed in its own precision. A matrix that is not finite is kept from
 * LAPACK, and gets NaN and BSVD_STATUS_NOT_FINITE; one that gesvd gives up on gets
 * BSVD_STATUS_NOT_CONVERGED. `seconds`, unless NULL, receives the time spent in LAPACK, without
 * the transposes to and from its column-major order. */
factors gesvd_factors(const matrices *a, double *seconds);

#endif
