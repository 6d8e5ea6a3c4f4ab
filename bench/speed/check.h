/* Whether a call gave the right answer, judged from a sample of its batch. This catches a wrong
 * result; bsvd-accuracy holds the right ones to their bounds. */
#ifndef BSVD_SPEED_CHECK_H
#define BSVD_SPEED_CHECK_H

#include "job.h"

typedef struct finding {
    double error;      /* relative, and the worst of the sample; NaN if nothing could be judged */
    const char *fault; /* what is wrong; or NULL */
} finding;

/* Judges the job's first batch, which must have been called last. False if it cannot be read. */
bool check(const job *j, finding *found);

#endif
