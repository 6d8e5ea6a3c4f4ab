/* Inputs in the precision under test. Each lasts until the test ends. */
#ifndef BSVD_TESTS_INPUTS_H
#define BSVD_TESTS_INPUTS_H

#include "algebra.h"
#include "support/families.h"

/* One matrix, row by row; one vector; one square diagonal matrix. */
#define MATRIX(rows, cols, ...) from_rows(rows, cols, (const double[(rows) * (cols)]){__VA_ARGS__})
#define VECTOR(length, ...) MATRIX(length, 1, __VA_ARGS__)
#define DIAGONAL(side, ...) scaled_columns(identity(1, side, side), VECTOR(side, __VA_ARGS__))

matrices from_rows(int64_t rows, int64_t cols, const double *entries);
matrices filled(int64_t count, int64_t rows, int64_t cols, double value);
matrices zeros_like(matrices m);
matrices identity(int64_t count, int64_t rows, int64_t cols);

/* These three have the same bits on every machine. */
matrices generated(family kind, family_scale scale, int64_t count, shape size, uint64_t seed);
matrices gaussian(int64_t count, int64_t rows, int64_t cols, uint64_t seed);

/* Neighbours that take different paths. In order: Gaussian, slow to converge, rank-deficient, a
 * family that the seed picks, one with a NaN, subnormal, zeros of both signs, then every family
 * at every scale in turn. */
matrices assorted(int64_t count, shape size, uint64_t seed);

/* Matrices with the singular values `values` (count x k x 1) between random orthogonal factors. */
matrices with_values(matrices values, shape size, uint64_t seed);

/* Square matrices, in turn: as given; symmetric and singular; of rank one and semidefinite; and
 * that plus the identity. */
matrices with_structure(matrices a);

/* Exactly symmetric matrices with the eigenvalues `values` (count x n x 1). */
matrices with_eigenvalues(matrices values, uint64_t seed);

/* Neighbours, in turn: one whose columns' squares do not fit in one scale, a shear with a value far
 * below its entries, that with a zero row, and one with no small value. */
matrices with_tiny_values(int64_t count, shape size);

/* One tall or square matrix of each structure that defeats a guess from the Gram matrix, or needs a
 * second one. STEEP_STEPS has three levels of values, and GRADED_BLOCKS small ones that its entries
 * determine. */
enum { STEEP_STEPS = 2, GRADED_BLOCKS = 5 };
matrices hard_to_guess(shape size);

/* From Gaussian matrices, some that one sweep does not finish. After a guess that takes clustered
 * values, or above SMALL_SIDE columns two that nearly coincide. */
matrices needing_sweeps(matrices a);

/* Matrices whose values are evenly spaced from 2 down towards 1. */
matrices well_separated(int64_t count, shape size, uint64_t seed);

/* [[4,1,0],[1,3,1],[0,1,2]], and factors that put its squares out of the type's range. */
enum { EXTREME_FACTORS = 4 };
matrices tridiagonal(void);
double extreme_factor(int number);

#endif
