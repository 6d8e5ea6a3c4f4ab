/* What each operation should give, in float64 from LAPACK's factors. None of it calls bsvd. */
#ifndef BSVD_COMMON_EXPECTED_H
#define BSVD_COMMON_EXPECTED_H

#include "operations.h"

/* The function that `spectral` is timed with, and its slope. It is odd and rising, so its Jacobian
 * is positive definite, and it cannot overflow. */
double spectral_function(double s);
double spectral_slope(double s);

formula expected_svd, expected_svdvals, expected_eigh, expected_eigvalsh, expected_matmul,
    expected_covariance, expected_rotation, expected_polar, expected_null_vector, expected_spectral,
    expected_hermitian, expected_procrustes;

/* The cutoff is that of the type in slots[OUT_0]. */
formula expected_pinv;

#endif
