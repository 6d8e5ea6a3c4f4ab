#include <inttypes.h>

#include "api/shapes.h"
#include "batch/error.h"

enum { A, U, S, VH };

static bsvd_code check(call *c, int64_t *workspace) {
    const argument *given = c->arguments;
    const int64_t m = given[A].batch->rows, n = given[A].batch->cols;
    if ((c->options.flags & BSVD_SIGNED) && m != n)
        return bsvd_fail(BSVD_ERROR_SHAPE,
                         "a is %" PRId64 " x %" PRId64 "; expected a square matrix for BSVD_SIGNED",
                         m, n);
    TRY(bsvd_expect_decomposition(c));
    const tall_shape tall = bsvd_tall_shape(m, n, given[U].batch, given[VH].batch);
    if (c->rules)
        *workspace = c->rules->svd(tall.m, tall.n, tall.left_cols, c->matrices);
    return BSVD_OK;
}

/* Leaving S out must not change the status, so then it counts as having a factor's type. */
static bsvd_dtype values_type(const call *c) {
    const argument *x = c->arguments;
    const int model = x[S].batch ? S : x[U].batch ? U : x[VH].batch ? VH : A;
    return x[model].batch->dtype;
}

static bsvd_code run(const call *c) {
    const operand *x = c->operands;
    const int64_t m = x[A].rows, n = x[A].cols;
    const bool wide = m < n, is_signed = (c->options.flags & BSVD_SIGNED) && n > 0;
    const bool needs_u = x[U].data || is_signed, needs_vh = x[VH].data || needs_u;
    svd_job job; /* filled in place, as an initialiser would clear and copy the operands */
    job.dtype = c->dtype;
    job.batch = c->batch;
    job.largest = NULL;
    job.a = x[A];
    if (wide)
        job.a = operand_transposed(x[A]);
    bsvd_tall_factors(m, n, &x[U], &x[S], &x[VH], &(tall_factors){&job.w, &job.s, &job.v});
    job.outer_largest = NULL;
    job.status = c->status;
    job.task = (svd_task){.wide = wide,
                          .is_signed = is_signed,
                          .needs_w = wide ? needs_vh : needs_u,
                          .needs_v = wide ? needs_u : needs_vh,
                          .max_sweeps = sweep_limit(c, job.s.rows),
                          .input_type = x[A].dtype,
                          .values_type = values_type(c)};
    return c->runner->svd(&c->context, &job);
}

const operation_steps bsvd_svd_steps = {check, run, false};
