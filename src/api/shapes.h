/* The checks of the matrices' shapes, and the turning of a wide problem into a tall one. */
#ifndef BSVD_API_SHAPES_H
#define BSVD_API_SHAPES_H

#include "api/call.h"

/* Of a square matrix on the long side that takes workspace: a wide matrix's P, or the cotangent of
 * a full factor. Its entries, and those of the workspace, can then be counted in 64 bits. */
enum { MAX_SQUARE_SIDE = 1 << 26 };

/* An absent argument passes. `reason` ends the sentence "expected 3 x 3 ...". */
bsvd_code bsvd_expect_shape(const argument *x, int64_t rows, int64_t cols, const char *reason);

/* The numbers behind a parameter's `sides`, and the arguments that gave them. */
typedef struct call_sides {
    int64_t m, n;
    const char *source;
} call_sides;

/* Checks an argument against its `sides`. A vector may be a row or a column, and a factor thin or
 * full. */
bsvd_code bsvd_expect_sides(const argument *x, const call_sides *sides);

/* The same for every argument. */
bsvd_code bsvd_expect_all_sides(const call *c, call_sides sides);

/* Checks that the size is one that the kernels take. `source` begins the message. */
bsvd_code bsvd_expect_supported(const call *c, const char *source, int64_t m, int64_t n);

/* Both, for a decomposition of the first argument. Its outputs may have 16 bits only if it has. */
bsvd_code bsvd_expect_decomposition(const call *c);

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
