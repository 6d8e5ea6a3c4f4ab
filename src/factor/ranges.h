/* The thresholds of the factorisations. Most keep their squares within the range of the type. */
#ifndef BSVD_FACTOR_RANGES_H
#define BSVD_FACTOR_RANGES_H

#include "factor/scale.h"

enum { FRACTION_BITS = BY_PRECISION(FLT_MANT_DIG, DBL_MANT_DIG) - 1 };

/* A squared length that is no larger counts as zero. */
#define LEAST_SQUARE BY_PRECISION(0x1p-120F, 0x1p-1000)

/* A vector that has decayed to this is zero from there on. Subnormal numbers are slow on a CPU. */
#define LEAST_COMPONENT BY_PRECISION(0x1p-56F, 0x1p-500)

/* What is left of a pivoted QR is lifted by QR_LIFT once its longest column's square is below
 * QR_LIFT_BELOW. So squares stay in range while the entries go down to the least normal number. */
#define QR_LIFT BY_PRECISION(0x1p50F, 0x1p500)
#define QR_LIFT_BELOW BY_PRECISION(0x1p-24F, 0x1p-100)
#define QR_LEAST_SCALE BY_PRECISION(0x1p-100F, 0x1p-1000)

/* A pivoted QR ends at a square below this, given the least magnitude in the scaled matrix, zero
 * included. Rounding the entries can move any value by eps times that, so none below it is
 * determined. Repeated rows or columns would else leave ever smaller errors to resolve. */
INLINE lane noise_square(lane least) {
    const lane noise = least * lane_set(REAL_EPS / 16);
    return noise * noise;
}

/* A pivoted QR exchanges two rows if a column's first entry is so much smaller than another. The
 * reflector would else mix a row that has no part in the column into those that have. That keeps
 * the small values of a sparse matrix, such as a bidiagonal one (after Powell and Reid). */
enum { ROW_PIVOT_RATIO = 32 };

/* It does so only if some entry is zero or nearly. In a random matrix that would only cost time. */
INLINE mask may_be_sparse(lane noise) {
    return lane_less(noise, noise_square(lane_set(SCALE_TOP * (real)0x1p-20)));
}

/* In a blocked reduction, a reflector whose tau is above LIFTED_TAU is made longer by this. */
#define REFLECTOR_LIFT BY_PRECISION(0x1p60F, 0x1p500)
#define LIFTED_TAU BY_PRECISION(0x1p40F, 0x1p64)

/* A tridiagonal matrix counts as positive definite if its pivots are above this. */
#define LEAST_PIVOT BY_PRECISION(0x1p-48F, 0x1p-480)

/* The squares of a matrix's entries are in range if its eigenvalues are below this. */
#define EIGENVALUE_TOP BY_PRECISION(0x1p58F, 0x1p498)

#endif
