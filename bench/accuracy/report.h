/* The three forms of output. Each prints to stdout as the trials finish. */
#ifndef BSVD_ACCURACY_REPORT_H
#define BSVD_ACCURACY_REPORT_H

#include "verdict.h"

typedef struct report {
    void (*begin)(const machine *m, const options *o);
    void (*add)(const trial *t, const verdict *v);
    void (*end)(const int64_t tally[OUTCOME_COUNT]); /* how many trials had each outcome */
} report;

extern const report REPORT_TABLE, REPORT_SUMMARY, REPORT_JSON;

#endif
