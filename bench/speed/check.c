#include "check.h"

#include "support/device.h"
#include "support/measures.h"
#include "tolerances.h"

#include <math.h>
#include <stdlib.h>

/* A result with one of these is one of many, or has no value to compare. */
enum { EXCUSED = BSVD_STATUS_NOT_UNIQUE | BSVD_STATUS_OVERFLOW | BSVD_STATUS_DROPPED_TERM };

static void record(finding *worst, finding latest) {
    worst->error = fmax(worst->error, latest.error);
    if (!worst->fault)
        worst->fault = latest.fault;
}

static finding judge_factors(const matrices *a, svd_errors e, const char *order_fault) {
    return (finding){fmax(e.reconstruction, e.orthogonality) * dtype_eps(a->dtype),
                     e.residual_ratio > WRONG_RATIO              ? "the factors do not give A"
                     : fmax(e.u_ratio, e.vh_ratio) > WRONG_RATIO ? "the factors are not orthogonal"
                                                                 : order_fault};
}

/* A random combination of a Jacobian's rows is a gradient of `spectral`. */
static finding judge_jacobian(const matrices *a, const matrices *jacobian) {
    matrices weights =
        family_generate(FAMILY_GAUSSIAN, SCALE_UNIT, a->dtype, 1, a->rows, a->cols, 0);
    matrices gradient = matrices_new(BSVD_FLOAT64, 1, a->rows, a->cols);
    for (int64_t j = 0; j < jacobian->cols; j++) {
        double sum = 0;
        for (int64_t i = 0; i < jacobian->rows; i++)
            sum += matrices_get(&weights, 0, 0, i) * matrices_get(jacobian, 0, i, j);
        matrices_set(&gradient, 0, 0, j, sum);
    }
    const matrices slots[SLOT_COUNT] = {[IN_A] = *a, [GRAD_A] = gradient, [GRAD_OUT_0] = weights};
    const finding found = compare(operation_named("spectral"), BACKWARD, slots);
    matrices_free(&weights);
    matrices_free(&gradient);
    return found;
}

static finding judge_forward(const task *t, const matrices *slots) {
    const matrices *a = &slots[IN_A], *u = &slots[OUT_U], *s = &slots[OUT_S];
    switch (t->op->kind) {
    case KIND_SVD:
        return judge_factors(a, measure_svd(a, &(factors){*u, *s, .vh = slots[OUT_VH]}),
                             values_descend(s, 0) ? NULL : "S does not descend");
    case KIND_EIGH:
        return judge_factors(a, measure_eigh(a, s, u),
                             values_ascend(s, 0) ? NULL : "w does not ascend");
    case KIND_MATCH:
        return judge_factors(
            a, measure_svd(a, &(factors){*u, slots[GIVEN_S], .vh = slots[GIVEN_VH]}), NULL);
    case KIND_JACOBIAN:
        return judge_jacobian(a, &slots[OUT_0]);
    default:
        return compare(t->op, FORWARD, slots);
    }
}

/* Whether S, or a product with Gaussian numbers, may be too large for the type. Then infinity is
 * the right answer, and a later pass rightly reports it. */
static bool may_overflow(const matrices *a) {
    const double limit = dtype_max(a->dtype) / 16 / (double)(a->rows * a->cols);
    for (int64_t at = 0; at < a->rows * a->cols; at++)
        if (fabs(matrices_get(a, 0, 0, at)) > limit)
            return true;
    return false;
}

static bool check_part(const job *j, int64_t first, int64_t count, finding *found) {
    matrices part[SLOT_COUNT] = {{0}}, one[SLOT_COUNT] = {{0}};
    int32_t *status = checked_alloc(count, sizeof *status);
    bool ok = device_copy(&j->context, status, j->status + first, (size_t)count * sizeof *status);
    for (slot which = IN_B; ok && which < SLOT_COUNT; which++) {
        const operand *x = &j->operands[which];
        if (x->all.dtype) {
            part[which] = matrices_new(x->all.dtype, count, x->all.rows, x->all.cols);
            ok = operand_read(&j->context, x, first, &part[which]);
        }
    }
    for (int64_t b = 0; ok && b < count; b++) {
        for (slot which = 0; which < SLOT_COUNT; which++)
            if (part[which].dtype)
                one[which] = matrices_view(&part[which], b, 1);
        /* A may have been overwritten, so it comes from the pool. */
        const matrices pool = task_pool(&j->t, IN_A);
        one[IN_A] = matrices_view(&pool, (first + b) % pool.count, 1);
        if (may_overflow(&one[IN_A]))
            continue;
        if (j->who->is_bsvd ? status[b] & ~EXCUSED : status[b])
            record(found, (finding){NAN, "a status reports a failure"});
        if (j->who->is_bsvd && status[b] & EXCUSED)
            continue;
        if (j->t.passes & FORWARD)
            record(found, judge_forward(&j->t, one));
        if (j->t.passes & BACKWARD)
            record(found, compare(j->t.op, BACKWARD, one));
    }
    for (slot which = 0; which < SLOT_COUNT; which++)
        matrices_free(&part[which]);
    free(status);
    return ok;
}

/* As many matrices as can be checked in about a millisecond. Factors are cheap to check, but any
 * other result takes several decompositions by LAPACK. */
static int64_t sample_size(const task *t) {
    const double m = (double)t->a.rows, n = (double)t->a.cols, work = m * n * fmin(m, n);
    return (int64_t)fmax(work > 1e6 ? 1 : 2,
                         (is_forward(t, KIND_SVD) || is_forward(t, KIND_EIGH) ? 1 << 17 : 1 << 12) /
                             (work + 256));
}

/* The sample is both ends of the batch, since kernels most often go wrong at its end. */
bool check(const job *j, finding *found) {
    *found = (finding){NAN, NULL};
    const int64_t wanted = sample_size(&j->t), size = wanted < j->count ? wanted : j->count;
    const int64_t head = size / 2, tail = size - head;
    return (head == 0 || check_part(j, 0, head, found)) &&
           check_part(j, j->count - tail, tail, found);
}
