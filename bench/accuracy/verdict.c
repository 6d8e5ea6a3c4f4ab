#include "verdict.h"

#include "support/bounds.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>

__attribute__((format(printf, 3, 4))) static void add_problem(verdict *v, outcome o,
                                                              const char *format, ...) {
    if (o > v->outcome)
        v->outcome = o;
    if (v->problem_count == MAX_PROBLEMS)
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(v->problems[v->problem_count++], MESSAGE_SIZE, format, arguments);
    va_end(arguments);
}

static void judge_errors(const trial *t, const result *r, verdict *v) {
    const svd_errors *ours = &r->errors, *gesvd = &trial_gesvd(t)->errors;
    const double ratio_bound = nextafter(BOUND_LAPACK_RATIO, 0);
    const struct {
        const char *name;
        double error, bound;
    } checks[] = {
        {"reconstruction", ours->reconstruction,
         bound_from_gesvd(gesvd->reconstruction, t->factor)},
        {"orthogonality", ours->orthogonality, bound_from_gesvd(gesvd->orthogonality, t->factor)},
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
        if (!v->closest || of_bound > v->of_bound) {
            v->closest = checks[i].name;
            v->of_bound = of_bound;
        }
        if (error > bound || isinf(error))
            add_problem(v, MISSED, "%s: %s is %.4g, and its bound %.4g", r->device, checks[i].name,
                        error, bound);
    }
}

static void judge_rules(const result *r, verdict *v) {
    static const char *const BREACHES[RULE_COUNT] = {
        [RULE_DESCENDING] = "S does not descend",
        [RULE_SIGNS] = "Vh breaks the sign rule",
        [RULE_STATUS] = "the status is not the expected one",
        [RULE_NAN] = "input that is not finite gives outputs other than NaN",
    };
    for (int i = 0; i < RULE_COUNT; i++)
        if (r->broken[i].count > 0)
            add_problem(v, MISSED,
                        "%s: %s for %" PRId64 " of the matrices, first at index %" PRId64,
                        r->device, BREACHES[i], r->broken[i].count, r->broken[i].first);
}

void judge(const trial *t, verdict *v) {
    v->outcome = PASSED;
    v->closest = NULL;
    v->of_bound = NAN;
    v->problem_count = 0;
    if (t->refusal[0])
        add_problem(v, REFUSED, "%s", t->refusal);
    const result *first = NULL;
    for (const result *r = t->results; r < t->results + t->devices; r++) {
        if (r->failure[0] || r->product.failure[0]) {
            add_problem(v, FAILED, "%s: %s", r->device,
                        r->failure[0] ? r->failure : r->product.failure);
            continue;
        }
        if (first && r->hash == first->hash) {
            if (r->product.hash != first->product.hash)
                add_problem(v, MISSED, "%s: bsvd_matmul's bits differ from those on %s", r->device,
                            first->device);
            continue;
        }
        if (first)
            add_problem(v, MISSED, "%s: the hash differs from that on %s", r->device,
                        first->device);
        else
            first = r;
        judge_errors(t, r, v);
        judge_rules(r, v);
    }
}
