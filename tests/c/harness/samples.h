/* Solved problems of every operation, in shapes that take different paths, for tests of what must
 * not change a result. Their matrices are assorted(). */
#ifndef BSVD_TESTS_SAMPLES_H
#define BSVD_TESTS_SAMPLES_H

#include "call.h"

/* The products come first, and then each decomposition, followed by its backward. */
enum { PRODUCT_SAMPLES = 12, SAMPLE_MATRICES = 7 };

/* How many samples the back end under test can afford. */
int sample_count(void);

/* The geometry operations have numbers of their own, each forward followed by its backward. */
enum { FIRST_GEOMETRY_SAMPLE = 100 };
int geometry_samples_end(void);

/* Sample `number`, solved on the back end under test. It becomes the case that failures name. */
problem sample(int number);

/* The same, repeated to a batch that is worth sharing among threads. */
problem large_sample(int number);

/* A few of those, and the back end under test on several threads. */
enum { THREADED_SAMPLES = 10 };
problem threaded_sample(int number);
bsvd_context threaded(void);

/* A small unsolved problem of Gaussian matrices with every argument present. An operation on square
 * matrices takes the shorter side for both, and one on points takes it for the dimension. A
 * Jacobian above the limit becomes one that is just too large for a GPU's shared memory. */
problem plain_problem(operation op, int64_t count, shape size);

#endif
