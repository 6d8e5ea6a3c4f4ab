/* A decomposition's errors, worked out in long double, whose range holds any double's square. */
#ifndef BSVD_SUPPORT_MEASURES_H
#define BSVD_SUPPORT_MEASURES_H

#include "matrices.h"

/* All are in units of the element type's eps, and infinite where a factor holds NaN. A norm of A
 * counts as at least the smallest normal number, below which S cannot be stored to eps, and its
 * 1-norm as sqrt(m) times that, which is what a column of U can add up to. */
typedef struct svd_errors {
    double reconstruction; /* |A - U S Vh| / |A|, in Frobenius norms */
    double orthogonality;  /* the larger of |U'U - I| and |Vh Vh' - I|, in Frobenius norms */
    double residual_ratio; /* LAPACK's ratios, in 1-norms: |A - U S Vh| / (n |A|), */
    double u_ratio;        /* |U'U - I| / m */
    double vh_ratio;       /* and |Vh Vh' - I| / n */
} svd_errors;

/* The worst of each error over the finite matrices of `a`. The factors may be thin or full. */
svd_errors measure_svd(const matrices *a, const factors *f);

/* The same for A = V diag(w) V', where only the lower triangles of `a` are read. */
svd_errors measure_eigh(const matrices *a, const matrices *w, const matrices *v);

/* The worst |A - B| / |A| over the finite matrices of `a`, in Frobenius norms and eps. */
double measure_difference(const matrices *a, const matrices *b);

/* In eps, and infinite for NaN. A divisor counts as at least the smallest normal number. */
typedef struct value_errors {
    double of_largest; /* |s - exact| over the largest exact value */
    double of_itself;  /* |s - exact| over that exact value */
} value_errors;

/* The worst errors of `s` against `exact` (from reference_values), where that is not NaN. */
value_errors measure_values(const matrices *s, const long double *exact);

/* Whether the values of one matrix descend and none is negative or NaN. */
bool values_descend(const matrices *s, int64_t index);

/* Whether the values of one matrix ascend and none is NaN. */
bool values_ascend(const matrices *w, int64_t index);

/* Whether, in each of the first `rows` rows of one Vh, the entry of largest magnitude (the first,
 * on a tie) is positive. */
bool signs_follow_rule(const matrices *vh, int64_t index, int64_t rows);

/* Whether every entry of U, S and Vh of one matrix is NaN. */
bool factors_are_nan(const factors *f, int64_t index);

#endif
