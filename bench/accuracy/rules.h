/* What each matrix's outputs must be like, whatever their errors. */
#ifndef BSVD_ACCURACY_RULES_H
#define BSVD_ACCURACY_RULES_H

#include "trial.h"

/* A new array that marks the matrices whose errors can be measured: those that are finite and
 * whose largest singular value fits the type. The rest are counted in `t`. */
bool *rules_classify(trial *t);

/* Counts the matrices whose thin factors or status break each rule. */
void rules_check(const matrices *a, const bool *ordinary, const factors *f,
                 breaches broken[RULE_COUNT]);

#endif
