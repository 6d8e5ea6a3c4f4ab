#include "rules.h"

#include "support/bounds.h"
#include "support/reference.h"

#include <math.h>
#include <stdlib.h>

/* Whether the largest singular value is beyond the type, or so near that rounding may take it
 * there. The sum of the magnitudes bounds it, and spares nearly every matrix the reference. */
static bool too_large(const matrices *a, int64_t index) {
    const long double limit = dtype_max(a->dtype) * (1 - BOUND_GRADED_VALUES * dtype_eps(a->dtype));
    long double sum = 0;
    for (int64_t i = 0; i < a->rows; i++)
        for (int64_t j = 0; j < a->cols; j++)
            sum += fabs(matrices_get(a, index, i, j));
    if (sum <= limit)
        return false;
    const matrices one = matrices_view(a, index, 1);
    long double *values = reference_values(&one);
    const bool beyond = values[0] > limit;
    free(values);
    return beyond;
}

bool *rules_classify(trial *t) {
    bool *ordinary = checked_alloc(t->a.count, sizeof *ordinary);
    for (int64_t b = 0; b < t->a.count; b++) {
        if (!matrix_is_finite(&t->a, b))
            t->not_finite++;
        else if (too_large(&t->a, b))
            t->too_large++;
        else
            ordinary[b] = true;
    }
    return ordinary;
}

static void require(bool kept, breaches *broken, int64_t index) {
    if (!kept && broken->count++ == 0)
        broken->first = index;
}

void rules_check(const matrices *a, const bool *ordinary, const factors *f,
                 breaches broken[RULE_COUNT]) {
    for (int64_t b = 0; b < a->count; b++) {
        int32_t status = 0;
        if (ordinary[b] || matrix_is_finite(a, b)) {
            require(values_descend(&f->s, b), &broken[RULE_DESCENDING], b);
            require(signs_follow_rule(&f->vh, b, f->vh.rows), &broken[RULE_SIGNS], b);
            if (!ordinary[b] && !matrix_is_finite(&f->s, b))
                status = BSVD_STATUS_OVERFLOW;
        } else {
            require(factors_are_nan(f, b), &broken[RULE_NAN], b);
            status = BSVD_STATUS_NOT_FINITE;
        }
        require(f->status[b] == status, &broken[RULE_STATUS], b);
    }
}
