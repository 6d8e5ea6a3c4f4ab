/* The properties that define each geometric result, checked in long double and against singular
 * values that share no code with the library. They hold for finite input of any rank. */
#ifndef BSVD_TESTS_DEFINITIONS_H
#define BSVD_TESTS_DEFINITIONS_H

#include "expect.h"

/* The rounding error allowed in an entry of a result of size 1. */
double rounding(shape size);

/* Each takes a solved forward, and checks its statuses too. */
void expect_nearest_rotation(problem p);
void expect_polar(problem p);
void expect_null_vector(problem p);
void expect_spectral(problem p);
void expect_best_fit(problem p);

/* Solves a Jacobian with and without BSVD_PROJECT, and checks the one against the other. */
void expect_projection(problem p);

#endif
