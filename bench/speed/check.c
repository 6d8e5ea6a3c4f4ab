#include "check.h"

#include "support/device.h"
#include "support/measures.h"
#include "tolerances.h"

#include <math.h>
#include <stdlib.h>

enum {
    /* A result with one of these is one of many, or has no value to compare. */
    EXCUSED = BSVD_STATUS_NOT_UNIQUE | BSVD_STATUS_OVERFLOW | BSVD_STATUS_DROPPED_TERM
};

static void record(finding *worst, finding latest) {
    worst->error = fmax(worst->error, latest.error);
    if (!worst->fault)
        worst->fault = latest.fault;
}

static finding judge_factors(bool eigh, const matrices *slots) {
    const factors f = {.u = slots[OUT_U], .s = slots[OUT_S], .vh = slots[OUT_VH]};
    const svd_errors e =
        eigh ? measure_eigh(&slots[IN_A], &f.s, &f.u) : measure_svd(&slots[IN_A], &f);
    const char *order = eigh ? values_ascend(&f.s, 0) ? NULL : "w does not ascend"
                        : values_descend(&f.s, 0) ? NULL
                                                  : "S does not descend";
    return (finding){fmax(e.reconstruction, e.orthogonality) * dtype_eps(f.s.dtype),
                     e.residual_ratio > WRONG_RATIO              ? "the factors do not give A"
                     : fmax(e.u_ratio, e.vh_ratio) > WRONG_RATIO ? "the factors are not orthogonal"
                                                                 : order};
}

static bool gives_factors(const operation *op) {
    return op->kind == KIND_SVD || op->kind == KIND_EIGH;
}

static void judge(const task *t, const matrices *slots, finding *found) {
    if (t->passes & FORWARD)
        record(found, gives_factors(t->op) ? judge_factors(t->op->symmetric, slots)
                                           : compare(t->op, FORWARD, slots));
    if (t->passes & BACKWARD)
        record(found, compare(t->op, BACKWARD, slots));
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
    for (slot which = IN_B; ok && which < GIVEN_U; which++) {
        const operand *x = &j->operands[which];
        if (x->all.dtype) {
            part[which] = matrices_new(x->all.dtype, count, x->all.rows, x->all.cols);
            ok = operand_read(&j->context, x, first, &part[which]);
        }
    }
    for (int64_t b = 0; ok && b < count; b++) {
        for (slot which = 0; which < GIVEN_U; which++)
            if (part[which].dtype)
                one[which] = matrices_view(&part[which], b, 1);
        /* A may have been overwritten, so it comes from the pool. */
        const matrices pool = task_pool(&j->t, IN_A);
        one[IN_A] = matrices_view(&pool, (first + b) % pool.count, 1);
        if (may_overflow(&one[IN_A]))
            continue;
        if (j->who->is_bsvd ? status[b] & ~EXCUSED : status[b])
            record(found, (finding){NAN, "a status reports a failure"});
        if (!j->who->is_bsvd || !(status[b] & EXCUSED))
            judge(&j->t, one, found);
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
                         (t->passes == FORWARD && gives_factors(t->op) ? 1 << 17 : 1 << 12) /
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
