/* Problems of the geometry operations. Each is made from one batch of matrices, so that a test can
 * be written once for all of them. */
#ifndef BSVD_TESTS_GEOMETRY_H
#define BSVD_TESTS_GEOMETRY_H

#include "call.h"

/* An unsolved problem with every argument present, and the same bits on every machine. Cotangents
 * are Gaussian. A spectral function gets the factors of `a`, signed if `flags` says so, and one
 * smooth f with f(0) = 0. Points have uneven weights, and no selection. Procrustes takes `a` as its
 * `x`, and a `y` that is `x` turned, enlarged and moved, with noise. An operation on symmetric
 * matrices takes the symmetric part of `a`. */
problem geometry_of(operation op, matrices a, uint32_t flags);

matrices uneven_weights(int64_t count, int64_t rows, int64_t cols);

/* The same cotangents, `y` and weights around another `a`. */
problem with_matrix(problem p, matrices a);

/* A spectral function's backward with an f that couples the values, whose slopes are its Jacobian.
 * with_matrix keeps that f. */
problem with_coupled_function(problem p);

/* f(s) and its slope. */
typedef struct tangent {
    double value, slope;
} tangent;

/* The same with the values and slopes of an f that takes each value alone. */
problem with_function(problem p, tangent (*f)(double));

/* `op` with the options of `given` and those of its arguments that `op` takes as inputs. */
problem problem_from(operation op, problem given);

/* The forward with the inputs of a backward, and the reverse, with Gaussian cotangents. */
problem forward_for(problem backward);
problem backward_for(problem forward);

problem procrustes_of(matrices x, matrices y, matrices weights, uint32_t flags);

problem with_tie_rtol(problem p, double rtol);
problem with_pinv_rtol(problem p, double rtol);
problem with_cotangents_scaled(problem p, double factor);

#endif
