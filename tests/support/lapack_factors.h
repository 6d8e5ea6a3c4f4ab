/* LAPACK's gesvd and syevd on a batch, as oracles and peers. */
#ifndef BSVD_SUPPORT_LAPACK_FACTORS_H
#define BSVD_SUPPORT_LAPACK_FACTORS_H

#include "matrices.h"

/* New thin factors of `a`, computed in its own precision. A matrix that is not finite is kept from
 * LAPACK, and gets NaN and BSVD_STATUS_NOT_FINITE; one that LAPACK gives up on gets
 * BSVD_STATUS_NOT_CONVERGED. `seconds`, unless NULL, receives the time spent in LAPACK, without
 * the transposes to and from its column-major order. */
factors gesvd_factors(const matrices *a, double *seconds);

/* The same for symmetric matrices: `s` has the ascending eigenvalues, `u` is V and `vh` is V'. */
factors syevd_factors(const matrices *a, double *seconds);

#endif
