/* The shape rules that the SVD, its backward and the geometry share. */
#ifndef BSVD_API_FACTOR_SHAPES_H
#define BSVD_API_FACTOR_SHAPES_H

#include "api/call.h"

/* Of a square matrix on the long side that takes workspace: a wide matrix's P, or the cotangent of
 * a full factor. Its entries, and those of the workspace, can then be counted in 64 bits. */
enum { MAX_SQUARE_SIDE = 1 << 26 };

/* Checks that u, s and vh, where present, are thin or full factors of an m x n matrix, and that
 * the size is one that the kernels take. `source` names the arguments that gave m and n. */
bsvd_code bsvd_expect_factors(const call *c, const char *source, int64_t m, int64_t n,
                              const argument *u, const argument *s, const argument *vh);

/* The second of those checks alone. */
bsvd_code bsvd_expect_supported(const call *c, const char *source, int64_t m, int64_t n);

/* The shape of the tall one of A and A', and the columns of its left factor: u or vh, thin if that
 * is absent. */
typedef struct tall_shape {
    int64_t m, n, left_cols;
} tall_shape;

tall_shape bsvd_tall_shape(int64_t m, int64_t n, const bsvd_batch *u, const bsvd_batch *vh);

/* Where the operands go, as a back end takes them for the tall one of A and A'. */
typedef struct tall_factors {
    operand *left;   /* U, or Vh' if A is wide */
    operand *values; /* one column */
    operand *right;  /* Vh', or U if A is wide */
} tall_factors;

void bsvd_tall_factors(int64_t m, int64_t n, const operand *u, const operand *s, const operand *vh,
                       const tall_factors *into);

#endif
