#include "verdict.h"

#include "support/bounds.h"
#include "support/reference.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>

/* Whether the largest singular value is beyond the type, or so near that rounding may take it
 * there. The sum of the magnitudes is an upper bound, which settles it for nearly every matrix. */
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

bool *find_measurable(trial *t) {
    bool *measurable = checked_alloc(t->a.count, sizeof *measurable);
    for (int64_t b = 0; b < t->a.count; b++) {
        if (!matrix_is_finite(&t->a, b))
            t->not_finite++;
        else if (too_large(&t->a, b))
            t->too_large++;
        else
            measurable[b] = true;
    }
    return measurable;
}

static void require(bool kept, result *r, rule which, int64_t index) {
    if (!kept && r->broken[which].count++ == 0)
        r->broken[which].first = index;
}

void check_rules(const trial *t, const bool *measurable, const factors *f, result *r) {
    const matrices *a = &t->a;
    for (int64_t b = 0; b < a->count; b++) {
        int32_t status = 0;
        if (measurable[b] || matrix_is_finite(a, b)) {
            require((t->eigh ? values_ascend : values_descend)(&f->s, b), r, RULE_ORDER, b);
            require(signs_follow_rule(&f->vh, b, f->vh.rows), r, RULE_SIGNS, b);
            if (!measurable[b] && !matrix_is_finite(&f->s, b))
                status = BSVD_STATUS_OVERFLOW;
        } else {
            require(factors_are_nan(f, b), r, RULE_NAN, b);
            status = BSVD_STATUS_NOT_FINITE;
        }
        require(f->status[b] == status, r, RULE_STATUS, b);
    }
}

void add_problem(trial *t, outcome o, const char *format, ...) {
    if (o > t->outcome)
        t->outcome = o;
    if (t->problem_count == MAX_PROBLEMS)
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(t->problems[t->problem_count++], MESSAGE_SIZE, format, arguments);
    va_end(arguments);
}

static void judge_errors(trial *t, const result *r) {
    const svd_errors *ours = &r->errors, *lapack = &trial_lapack(t)->errors;
    const double ratio_bound = nextafter(BOUND_LAPACK_RATIO, 0);
    const struct {
        const char *name;
        double error, bound;
    } checks[] = {
        {"reconstruction", ours->reconstruction,
         bound_from_gesvd(lapack->reconstruction, t->factor)},
        {"orthogonality", ours->orthogonality, bound_from_gesvd(lapack->orthogonality, t->factor)},
        {"LAPACK's residual ratio", ours->residual_ratio, ratio_bound},
        {"LAPACK's ratio for U", ours->u_ratio, ratio_bound},
        {"LAPACK's ratio for Vh", ours->vh_ratio, ratio_bound},
        {"relative error of S", t->graded ? r->values.of_itself : NAN, BOUND_GRADED_VALUES},
    };
    for (size_t i = 0; i < sizeof checks / sizeof *checks; i++) {
        const double error = checks[i].error, bound = checks[i].bound;
        if (isnan(error))
            continue;
        const double of_bound = isinf(error) ? INFINITY : error / bound;
        if (!t->closest || of_bound > t->of_bound) {
            t->closest = checks[i].name;
            t->of_bound = of_bound;
        }
        if (error > bound || isinf(error))
            add_problem(t, MISSED, "%s: %s is %.4g, and its bound %.4g", r->device, checks[i].name,
                        error, bound);
    }
}

static void judge_rules(trial *t, const result *r) {
    const char *const violations[RULE_COUNT] = {
        [RULE_ORDER] = t->eigh ? "w does not ascend" : "S does not descend",
        [RULE_SIGNS] = t->eigh ? "V breaks the sign rule" : "Vh breaks the sign rule",
        [RULE_STATUS] = "the status is not the expected one",
        [RULE_NAN] = "input that is not finite gives outputs other than NaN",
    };
    for (int i = 0; i < RULE_COUNT; i++)
        if (r->broken[i].count > 0)
            add_problem(t, MISSED,
                        "%s: %s for %" PRId64 " of the matrices, first at index %" PRId64,
                        r->device, violations[i], r->broken[i].count, r->broken[i].first);
}

void judge(trial *t) {
    const result *first = NULL;
    for (const result *r = t->results; r < t->results + t->devices; r++) {
        if (r->failure[0] || r->product.failure[0]) {
            add_problem(t, FAILED, "%s: %s", r->device,
                        r->failure[0] ? r->failure : r->product.failure);
            continue;
        }
        if (first && r->hash == first->hash) {
            if (r->product.hash != first->product.hash)
                add_problem(t, MISSED, "%s: bsvd_matmul's bits differ from those on %s", r->device,
                            first->device);
            continue;
        }
        if (first)
            add_problem(t, MISSED, "%s: the hash differs from that on %s", r->device,
                        first->device);
        else
            first = r;
        judge_errors(t, r);
        judge_rules(t, r);
    }
}
