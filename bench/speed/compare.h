/* One problem's results against its formula, with a tolerance that follows its condition. */
#ifndef BSVD_SPEED_COMPARE_H
#define BSVD_SPEED_COMPARE_H

#include "operations.h"

typedef struct comparison {
    double error; /* relative; NaN where rounding alone would change the answer */
    bool wrong;
} comparison;

/* `slots` holds one matrix each. FORWARD compares the outputs. BACKWARD compares the gradient with
 * central differences along one random direction, which resolve about 1e-9. */
comparison compare(const operation *op, pass p, const matrices *slots);

#endif
