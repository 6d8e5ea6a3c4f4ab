/* One batch through every solver, and what came of it. */
#ifndef BSVD_ACCURACY_TRIAL_H
#define BSVD_ACCURACY_TRIAL_H

#include "common/machine.h"
#include "options.h"
#include "support/measures.h"

/* The promises that each matrix's outputs keep or break. */
typedef enum rule { RULE_DESCENDING, RULE_SIGNS, RULE_STATUS, RULE_NAN, RULE_COUNT } rule;

typedef struct breaches {
    int64_t count, first; /* how many matrices, and the index of the first */
} breaches;

/* The error of A rebuilt from bsvd's factors by one matmul. NaN stands for not measured. */
typedef struct rebuilt {
    double error;
    uint64_t hash;
    char failure[MESSAGE_SIZE];
} rebuilt;

/* One solver's results. Errors are the batch's worst, in eps; NaN stands for not measured. */
typedef struct result {
    const char *solver, *device;
    char failure[MESSAGE_SIZE]; /* why there are no results; or empty */
    svd_errors errors;
    value_errors values;
    int64_t not_finite, not_converged, overflowed; /* matrices with each status */
    double nanoseconds;                            /* for one matrix */
    int64_t timed_count;
    /* For bsvd alone: */
    uint64_t hash;
    breaches broken[RULE_COUNT];
    rebuilt product;
} result;

typedef struct trial {
    const char *input; /* a file's path or a family's name */
    matrices a;        /* borrowed; a refused batch may have no data, and an unread one no type */
    double factor;     /* the multiple of gesvd's errors that bsvd is allowed */
    bool graded;       /* whether each singular value must be accurate relative to itself */
    char refusal[MESSAGE_SIZE]; /* why nothing ran; or empty */

    /* Matrices that are kept from the peers, the errors and the times. */
    int64_t not_finite, too_large;
    /* bsvd on each device, then gesvd, then cuSOLVER if it was tried. */
    result results[MAX_DEVICES + 2];
    int devices, result_count;
    rebuilt cublas, cublas_tf32;
} trial;

/* Sets `refusal` and returns false if there is nothing to run or the library refuses the shape.
 * It needs no data. */
bool trial_admit(trial *t, const machine *m);

/* Fills in the results of an admitted trial. */
void trial_run(trial *t, const machine *m, const options *o);

static inline const result *trial_gesvd(const trial *t) { return &t->results[t->devices]; }

#endif
