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
/* The multiple of syevd's worst error that bsvd_eigh is allowed, on any input. */
#define BOUND_EIGH_FACTOR 1.0

/* The multiple of gesvd's worst error that a family is allowed. For Gaussian matrices with no side
 * above 32 that is 1, or a half from 12 columns on. For the rest it is 1.5. */
static inline double bound_family_factor(family kind, int64_t rows, int64_t cols) {
    if (kind != FAMILY_GAUSSIAN || rows > 32 || cols > 32)
        return 1.5;
    return rows >= 12 && cols >= 12 ? 0.5 : 1;
}

/* The most that a batch's worst error may be, given LAPACK's on the same matrices. */
static inline double bound_from_gesvd(double lapack_error, double factor) {
    const double bound = factor * lapack_error;
    return bound > BOUND_ALWAYS_PASSES ? bound : BOUND_ALWAYS_PASSES;
}

#endif
