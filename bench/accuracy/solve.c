#include "solve.h"

#include "support/clock.h"
#include "support/device.h"
#include "support/lapack_factors.h"

#include <math.h>

task factor_task(device *on, const matrices *a, const options *o) {
    return (task){on,
                  on->threads,
                  operation_named(o->eigh ? "eigh" : "svd"),
                  FORWARD,
                  LAYOUTS,
                  *a,
                  .max_sweeps = o->max_sweeps};
}

static bool call_once(job *j) {
    return job_load(j, j->t.a.count, 1) && job_call(j) && device_synchronize(&j->context);
}

bool solve_factors(const solver *who, const task *t, factors *f) {
    job j = job_new(who, t);
    const bool ok =
        call_once(&j) && operand_read(&j.context, &j.operands[OUT_U], 0, &f->u) &&
        operand_read(&j.context, &j.operands[OUT_S], 0, &f->s) &&
        (t->op->symmetric || operand_read(&j.context, &j.operands[OUT_VH], 0, &f->vh)) &&
        device_copy(&j.context, f->status, j.status, (size_t)j.count * sizeof *j.status);
    if (t->op->symmetric) {
        matrices_free(&f->vh);
        f->vh = matrices_transposed(&f->u);
    }
    for (int64_t b = 0; ok && !who->is_bsvd && b < j.count; b++)
        f->status[b] = f->status[b] == 0 ? 0 : BSVD_STATUS_NOT_CONVERGED;
    return ok;
}

bool solve_product(const solver *who, device *on, const factors *f, const matrices *product) {
    matrices us = matrices_new(f->u.dtype, f->u.count, f->u.rows, f->u.cols);
    for (int64_t b = 0; b < us.count; b++)
        for (int64_t i = 0; i < us.rows; i++)
            for (int64_t j = 0; j < us.cols; j++)
                matrices_set(&us, b, i, j,
                             matrices_get(&f->u, b, i, j) * matrices_get(&f->s, b, j, 0));
    job j = job_new(
        who, &(task){on, on->threads, operation_named("matmul"), FORWARD, LAYOUTS, us, .b = f->vh});
    const bool ok = call_once(&j) && operand_read(&j.context, &j.operands[OUT_0], 0, product);
    matrices_free(&us);
    return ok;
}

/* The least of several samples, after one that warms up. */
static bool best_seconds(bool (*sample)(void *, double *), void *argument, double *seconds) {
    double latest;
    if (!sample(argument, &latest))
        return false;
    *seconds = INFINITY;
    const double start = clock_seconds();
    for (int taken = 1; sample(argument, &latest); taken++) {
        *seconds = fmin(*seconds, latest);
        if (clock_seconds() - start > (taken < 3 ? 1.0 : 0.05))
            return true;
    }
    return false;
}

static bool sample_job(void *argument, double *seconds) {
    job *j = argument;
    return (!j->who->overwrites_input || job_load(j, j->count, 1)) &&
           device_time(&j->context, job_call, j, 1, seconds);
}

bool time_solver(const solver *who, const task *t, int64_t count, double *seconds) {
    job j = job_new(who, t);
    return job_load(&j, count, 1) && best_seconds(sample_job, &j, seconds);
}

static bool sample_lapack(void *argument, double *seconds) {
    const task *t = argument;
    factors f = (t->op->symmetric ? syevd_factors : gesvd_factors)(&t->a, seconds);
    factors_free(&f);
    return true;
}

double time_lapack(const task *t) {
    double seconds = NAN;
    best_seconds(sample_lapack, (void *)t, &seconds);
    return seconds;
}
