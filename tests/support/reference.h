/* Singular values by a plain one-sided Jacobi in long double, which shares no code with bsvd. */
#ifndef BSVD_SUPPORT_REFERENCE_H
#define BSVD_SUPPORT_REFERENCE_H

#include "matrices.h"

/* A new array of count x min(rows, cols) descending values, for the caller to free; NaN for a
 * matrix that is not finite. For a tall or square matrix that is well-conditioned but for the
 * scale of its columns, even the smallest value is accurate relative to itself. */
long double *reference_values(const matrices *a);

#endif
