/* A trial held against bsvd's bounds. The peers are not judged. */
#ifndef BSVD_ACCURACY_VERDICT_H
#define BSVD_ACCURACY_VERDICT_H

#include "common/outcome.h"
#include "trial.h"

enum { MAX_PROBLEMS = 12 };

typedef struct verdict {
    outcome outcome;
    /* The error that is largest beside its bound. `closest` is NULL if none was measured. */
    const char *closest;
    double of_bound;
    /* Why the outcome is not PASSED: the first few reasons. */
    char problems[MAX_PROBLEMS][MESSAGE_SIZE];
    int problem_count;
} verdict;

void judge(const trial *t, verdict *v);

#endif
