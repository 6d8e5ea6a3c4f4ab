/* Whether a call gave the right answer, judged from a sample of its batch. This catches a wrong
 * result; bsvd-accuracy holds the right ones to their bounds. */
#ifndef BSVD_SPEED_CHECK_H
#define BSVD_SPEED_CHECK_H

#include "common/job.h"

typedef struct finding {
    double error;      /* relative, and the worst of the sample; NaN if nothing could be judged */
    const char *fault; /* what is wrong; or NULL */
} finding;

/* Judges the job's first batch, which must have been called last. False if it cannot be read. */
bool check(const job *j, finding *found);

/* Judges one pass of one problem by the operation's formula, with a tolerance that follows its
 * condition. `slots` holds one matrix each. A gradient is compared with central differences along
 * one random direction, which resolve about 1e-9. */
finding compare(const operation *op, pass p, const matrices *slots);

#endif
