/* Holds a trial to bsvd's bounds and rules. The peers are not judged. */
#ifndef BSVD_ACCURACY_VERDICT_H
#define BSVD_ACCURACY_VERDICT_H

#include "trial.h"

/* A new array that marks the matrices whose errors can be measured: those that are finite and
 * whose largest singular value fits the type. The rest are counted in `t`. */
bool *find_measurable(trial *t);

/* Counts in `r` the matrices whose thin factors or status break each rule. */
void check_rules(const trial *t, const bool *measurable, const factors *f, result *r);

/* Makes the outcome at least this bad, and records the reason with printf's formats. */
void add_problem(trial *t, outcome o, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Fills in the verdict from the results. */
void judge(trial *t);

#endif
