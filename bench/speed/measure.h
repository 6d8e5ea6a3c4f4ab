/* One contender on one task: its batch is sized, its result checked, and then it is timed. */
#ifndef BSVD_SPEED_MEASURE_H
#define BSVD_SPEED_MEASURE_H

#include "common/outcome.h"
#include "job.h"
#include "spread.h"

typedef struct result {
    const contender *who;
    outcome outcome;            /* MISSED is a wrong result, which only a peer is timed with */
    char problem[MESSAGE_SIZE]; /* why it has not PASSED; or empty */
    int64_t count;              /* matrices in a call */
    int samples;                /* 0 if it was not timed */
    spread seconds;             /* for one matrix */
    double error;
    size_t workspace_bytes;
} result;

result measure(const contender *who, const task *t);

#endif
