/* Gradients against differences, in float64. */
#ifndef BSVD_TESTS_DIFFERENCES_H
#define BSVD_TESTS_DIFFERENCES_H

#include "problem.h"

/* As a fraction of the input's norm. */
#define RELATIVE_STEP 4e-6

/* Every entry of a small matrix in turn, or else a few Gaussian matrices. */
matrices directions_for(matrices a);

/* One matrix `gradient` gives `slope` in direction number `d`, to 1e-7 of its own norm. */
void expect_slope(const char *name, matrices gradient, matrices directions, int64_t d,
                  double slope);

/* The forward of one problem, moved by `step` in each direction. */
problem solve_moved(problem backward, argument input, matrices at, matrices directions,
                    double step);

/* The loss is the sum of the inner products of the outputs with their cotangents. */
double change_of_loss(problem backward, problem from, problem to);

/* A solved backward of one matrix gives such slopes for `input`, whose value is `at`. */
void expect_differences(problem backward, argument input, matrices at);

#endif
