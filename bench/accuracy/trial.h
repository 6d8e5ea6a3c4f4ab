/* One batch through every solver, and what came of it. */
#ifndef BSVD_ACCURACY_TRIAL_H
#define BSVD_ACCURACY_TRIAL_H

#include "common/report.h"
#include "options.h"
#include "support/measures.h"

enum { MAX_PROBLEMS = 12 };

/* The promises that each matrix's outputs keep, whatever their errors. */
typedef enum rule { RULE_ORDER, RULE_SIGNS, RULE_STATUS, RULE_NAN, RULE_COUNT } rule;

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
    struct {
        int64_t count, first; /* how many matrices break the rule, and the index of the first */
    } broken[RULE_COUNT];
    rebuilt product;
} result;

typedef struct trial {
    const char *input; /* a file's path or a family's name */
    matrices a;        /* borrowed; a refused batch may have no data, and an unread one no type */
    double factor;     /* the multiple of LAPACK's errors that bsvd is allowed */
    bool eigh;         /* in place of the SVD; `a` is then symmetric */
    bool graded;       /* whether each singular value must be accurate relative to itself */

    /* Matrices that are kept from the peers, the errors and the times. */
    int64_t not_finite, too_large;
    /* bsvd on each device, then LAPACK, then cuSOLVER if it was tried. */
    result results[MAX_ITEMS + 2];
    int devices, result_count;
    rebuilt cublas, cublas_tf32;

    /* The verdict on bsvd, with the first few reasons if it has not PASSED. */
    outcome outcome;
    char problems[MAX_PROBLEMS][MESSAGE_SIZE];
    int problem_count;
    /* The error that is largest beside its bound, or NULL, and that error over the bound. */
    const char *closest;
    double of_bound;
} trial;

/* Fills in the results, but not the verdict. */
void trial_run(trial *t, machine *m, const options *o);

static inline const result *trial_lapack(const trial *t) { return &t->results[t->devices]; }

#endif
