/* The accuracy that bsvd promises. Errors are in eps, as measures.h gives them. */
#ifndef BSVD_SUPPORT_BOUNDS_H
#define BSVD_SUPPORT_BOUNDS_H

#include "families.h"

/* A reconstruction or orthogonality error under this always passes. */
#define BOUND_ALWAYS_PASSES 4.0
/* LAPACK's three ratios stay under this. */
#define BOUND_LAPACK_RATIO 5.0
/* Each singular value of a tall or square FAMILY_GRADED matrix is within this of itself. */
#define BOUND_GRADED_VALUES 50.0
/* The multiple of gesvd's worst error that real data is allowed. */
#define BOUND_REAL_DATA_FACTOR 1.0

/* The multiple of gesvd's worst error that a family is allowed: 1 for Gaussian matrices up to
 * 32x32, and 1.5 for the rest. */
static inline double bound_family_factor(family kind, int64_t rows, int64_t cols) {
    return kind == FAMILY_GAUSSIAN && rows <= 32 && cols <= 32 ? 1.0 : 1.5;
}

/* The most that a batch's worst error may be, given gesvd's on the same matrices. */
static inline double bound_from_gesvd(double gesvd_error, double factor) {
    const double bound = factor * gesvd_error;
    return bound > BOUND_ALWAYS_PASSES ? bound : BOUND_ALWAYS_PASSES;
}

#endif
