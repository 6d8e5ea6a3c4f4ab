/* What the programs' reports share: the heading, the tally of outcomes, and the JSON around the
 * entries. A report is written entry by entry, as the run goes. */
#ifndef BSVD_COMMON_REPORT_H
#define BSVD_COMMON_REPORT_H

#include "machine.h"

#include <jansson.h>

/* From best to worst: a run's exit code is that of its worst entry. */
typedef enum outcome { PASSED, REFUSED, FAILED, MISSED, OUTCOME_COUNT } outcome;

extern const char *const OUTCOME_NAMES[OUTCOME_COUNT];

typedef struct report {
    const char *program;
    const char *entries; /* what they are called, such as "batches" */
    FILE *json;          /* where the JSON goes; or NULL */
    int64_t count, tally[OUTCOME_COUNT];
} report;

static inline bool prints_table(const report *r) { return r->json != stdout; }

/* These take over the JSON objects. `heading` has the keys that only this program's report has. */
void report_begin(report *r, const machine *m, const common_options *o, json_t *heading);
void report_add(report *r, outcome result, json_t *entry);

/* Returns the exit code. A report that did not reach stdout is a failure too. */
int report_end(report *r);

/* JSON has no NaN or infinity: not measured is null, and an infinite error the largest double. */
json_t *number_or_null(double x);

/* No text is null. If the text is not UTF-8, as a file's name need not be, only ASCII is kept. */
json_t *text_or_null(const char *text);

/* Three or more significant digits, and an exponent only for very large numbers. */
void print_number(int width, double x);

#endif
