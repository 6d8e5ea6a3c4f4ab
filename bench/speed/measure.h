/* One case through each solver: its batch is sized, its result checked, and then it is timed. */
#ifndef BSVD_SPEED_MEASURE_H
#define BSVD_SPEED_MEASURE_H

#include "common/report.h"
#include "solvers.h"

#include <math.h>

typedef struct quartiles {
    double low, median, high;
} quartiles;

typedef struct result {
    const solver *who;
    outcome outcome;            /* MISSED is a wrong result, which only a peer is timed with */
    char problem[MESSAGE_SIZE]; /* why it has not PASSED; or empty */
    int64_t count;              /* matrices in a call */
    int samples;                /* 0 if it was not timed */
    quartiles seconds;          /* for one matrix */
    double error;
    size_t workspace_bytes;
} result;

static inline result result_new(const solver *who, outcome o) {
    return (result){who, o, .seconds = {NAN, NAN, NAN}, .error = NAN};
}

typedef struct speed_case {
    const char *section, *input; /* the input is a file's path or a family's name */
    task t;                      /* it has no operation if the input could not be used */
    int64_t count;               /* 0 means a batch that fills the device */
    double seconds;              /* for each solver's timed calls */

    result results[MAX_SOLVERS]; /* bsvd's is the first */
    int result_count;
    outcome outcome;            /* the worst of bsvd's */
    const result *fastest_peer; /* NULL if none was timed */
} speed_case;

/* Prepares a device for --memory, where 0 is the default. device_error describes a failure. */
bool measure_copy_rate(device *on, int64_t mebibytes);

/* The time to move the bytes of one matrix at the copy rate. */
static inline double floor_seconds(const task *t) { return task_bytes(t) / t->on->copy_rate; }

/* Adds the results to a case that has none. `peers` has a bit for each entry of SOLVERS. */
void measure_case(speed_case *c, unsigned peers);

#endif
