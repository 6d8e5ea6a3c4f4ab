/* Seeded families of test matrices, with the same bits on every machine.
 *
 * Committed output hashes depend on these bits: add families at the end, and change none. */
#ifndef BSVD_SUPPORT_FAMILIES_H
#define BSVD_SUPPORT_FAMILIES_H

#include "matrices.h"

typedef enum family {
    FAMILY_GAUSSIAN,
    /* LAPACK's test spectra, between random orthogonal factors. The largest value is 1. */
    FAMILY_ARITHMETIC, /* evenly spaced from 1 to eps */
    FAMILY_GEOMETRIC,  /* in equal ratios from 1 to eps */
    FAMILY_CLUSTERED,  /* two clusters, at 1 and at sqrt(eps), with relative gaps of eps */
    FAMILY_ONE_LARGE,  /* 1, eps, ..., eps */
    FAMILY_ONE_SMALL,  /* 1, ..., 1, eps */
    FAMILY_LOW_RANK,   /* the first half falls from 1 to 1/2, and the rest is 0 */
    /* A matrix of condition 2 whose columns are scaled, in random order, from 1 down to 1e-12
     * (float32) or 1e-100 (float64). */
    FAMILY_GRADED,
    FAMILY_NEAR_IDENTITY, /* I plus Gaussian noise, of a size between eps / 16 and 1 / 16 */
    /* Exactly rank-deficient, wherever the shape leaves room for it. */
    FAMILY_ZERO_ROWS,
    FAMILY_ZERO_COLUMNS,
    FAMILY_EQUAL_COLUMNS,
    FAMILY_SMALL_INTEGERS, /* a product of two thin matrices of integers from -2 to 2 */
    FAMILY_ROW_GRADED,     /* as FAMILY_GRADED, with the rows scaled */
    FAMILY_SUBNORMAL,      /* Gaussian, times a power of two that makes the entries subnormal */
    /* Each entry has its own exponent, from a window that spans an eighth to all of the type's. */
    FAMILY_MIXED_EXPONENTS,
    FAMILY_COUNT,
    /* The rest are for bench/sweeps.py alone. Their hardness differs from matrix to matrix. */
    FAMILY_ANY_SPECTRUM = FAMILY_COUNT, /* any of LAPACK's, with a condition from 1 to eps^-1.25 */
    FAMILY_RANGE_ENDS,                  /* the same, scaled to either end of the type's range */
    FAMILY_GRADED_BOTH_WAYS,            /* Gaussian, with scaled rows, columns or both */
    FAMILY_NEAR_ORTHOGONAL, /* orthogonal or I, plus noise of a size from 1 down to eps^2 */
    FAMILY_BIT_PATTERNS,    /* random bits, with 0 for NaN and infinity */
    FAMILY_SPARSE,          /* Gaussian or mixed exponents, with 10% to 90% zeros */
    FAMILY_TRIANGULAR,
    FAMILY_REPEATED_LINES, /* some rows, some columns or both are copies of the first */
    FAMILY_INTEGERS,       /* independent integers, up to a bound of 1 to 9 */
    FAMILY_END,
    /* These two are for symmetric matrices alone. */
    FAMILY_OPPOSITE_PAIRS, /* pairs x and -x, with x from 1 down to 1/2, and 0 if the size is odd */
    FAMILY_SEMIDEFINITE    /* of any rank, with values in equal ratios from 1 down to sqrt(eps) */
} family;

/* The families that make different symmetric matrices. */
enum { SYMMETRIC_FAMILY_COUNT = 16 };
extern const family SYMMETRIC_FAMILIES[SYMMETRIC_FAMILY_COUNT];

/* The factors of LAPACK's SVD tests: the smallest normal number over eps, and its reciprocal. */
typedef enum family_scale { SCALE_UNIT, SCALE_TINY, SCALE_HUGE, SCALE_COUNT } family_scale;

/* "gaussian", "one-large" and so on, and NULL for FAMILY_END; "", "-tiny" or "-huge". */
const char *family_name(family kind);
const char *family_scale_suffix(family_scale scale);

/* Whether this is a given spectrum with 1 as its largest magnitude, as LAPACK's tests have. */
bool family_is_spectrum(family kind);

/* Whether the family has very small or large entries of its own, and so suits SCALE_UNIT alone. */
bool family_sets_its_scale(family kind);

/* A new batch. A matrix depends on its index but not on `count`. */
matrices family_generate(family kind, family_scale scale, bsvd_dtype dtype, int64_t count,
                         int64_t rows, int64_t cols, uint64_t seed);

/* The same into memory of the caller's. */
void family_fill(void *data, family kind, family_scale scale, bsvd_dtype dtype, int64_t count,
                 int64_t rows, int64_t cols, uint64_t seed);

/* A new batch of exactly symmetric n x n matrices, of one of SYMMETRIC_FAMILIES or any family below
 * FAMILY_COUNT. A spectrum gives the magnitudes of the eigenvalues, which have random signs. What a
 * family does to the rows or to the columns it does to both, so a graded matrix is D B D, with D
 * squared as the scales. */
matrices family_generate_symmetric(family kind, family_scale scale, bsvd_dtype dtype, int64_t count,
                                   int64_t n, uint64_t seed);

#endif
