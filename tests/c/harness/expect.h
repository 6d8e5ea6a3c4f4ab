/* Checks on results. Each names the first entry or matrix that is wrong. */
#ifndef BSVD_TESTS_EXPECT_H
#define BSVD_TESTS_EXPECT_H

#include "call.h"

void expect_same_bits(const char *name, matrices actual, matrices expected);

/* Each entry is within `tolerance`. A single expected matrix stands for the whole batch. */
void expect_near(const char *name, matrices actual, matrices expected, double tolerance);

/* As expect_near, with `fraction` of the Frobenius norm of each expected matrix as the tolerance.
 */
void expect_relatively_near(const char *name, matrices actual, matrices expected, double fraction);
void expect_finite(const char *name, matrices m);
void expect_all_nan(const char *name, matrices m);

/* The same bits in every output that `actual` has. */
void expect_same_outputs(problem actual, problem expected);

/* The same, but a status may lack DROPPED_TERM where the expected one has it. */
void expect_same_but_for_fewer_alarms(problem actual, problem expected);

/* Solving a solved problem again, in another way, gives the same bits. */
void expect_repeats(problem solved, setup how);

void expect_status(problem solved, int32_t status); /* of every matrix */

/* Whether every output that the problem has is finite, for one matrix. */
bool outputs_are_finite(problem solved, int64_t index);

/* NOT_FINITE and INVALID come with NaN in every entry; otherwise OVERFLOW comes exactly with an
 * output that is not finite. */
void expect_status_fits_outputs(problem solved);

/* LAPACK's three ratios, the order of S and the sign rule, with a status of 0; under BSVD_SIGNED,
 * the determinants too. A matrix that is not finite has NaN outputs and says so. */
void expect_valid_svd(problem solved);

/* That too, with errors of at most `factor` times gesvd's, and values that agree with gesvd's. */
void expect_as_accurate_as_gesvd(problem solved, double factor);

/* `code` is `expected`, and the message names `word` before it says what was expected. */
void expect_error(bsvd_code code, bsvd_code expected, const char *word);

/* The call, with `args` in place of its own, gives that error and writes nothing. */
void expect_refused(const call *c, const arguments *args, bsvd_code expected, const char *word);

/* Each singular value is within `tolerance` of itself. */
void expect_each_value(problem p, matrices exact, double tolerance);

#endif
