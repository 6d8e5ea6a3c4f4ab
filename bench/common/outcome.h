/* What became of each part of a run, and the exit code that follows. */
#ifndef BSVD_COMMON_OUTCOME_H
#define BSVD_COMMON_OUTCOME_H

#include <stdint.h>

/* From best to worst: a run's exit code is that of its worst part. */
typedef enum outcome { PASSED, REFUSED, FAILED, MISSED, OUTCOME_COUNT } outcome;

const char *outcome_name(outcome o);

/* From how many parts had each outcome. A report that did not reach stdout is a failure too. */
int exit_code(const int64_t tally[OUTCOME_COUNT]);

#endif
