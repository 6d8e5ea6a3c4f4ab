#include <inttypes.h>

#include "api/factor_shapes.h"
#include "batch/error.h"

enum { A, U, S, VH, ARGUMENT_COUNT };

static bsvd_code check(call *c, const bsvd_context *context, const bsvd_options *options) {
    TRY(bsvd_call_begin(c, context, options));
    const argument *given = c->arguments;
    const int64_t m = given[A].batch->rows, n = given[A].batch->cols;
    if ((c->options.flags & BSVD_SIGNED) && m != n)
        return bsvd_fail(BSVD_ERROR_SHAPE,
                         "a is %" PRId64 " x %" PRId64 "; expected a square matrix for BSVD_SIGNED",
                         m, n);
    if (c->half && c->half != &given[A])
        return bsvd_fail(BSVD_ERROR_TYPE, "%s has 16 bits; expected float32, as a is",
                         c->half->name);
    TRY(bsvd_expect_factors(c, "a is", m, n, &given[U], &given[S], &given[VH]));
    const tall_shape tall = bsvd_tall_shape(m, n, given[U].batch, given[VH].batch);
    return bsvd_call_size_workspace(
        c, c->rules ? c->rules->svd(tall.m, tall.n, tall.left_cols, c->matrices) : 0);
}

/* Leaving S out must not change the status, so then it counts as having a factor's type. */
static bsvd_dtype values_type(const call *c) {
    const argument *x = c->arguments;
    const int model = x[S].batch ? S : x[U].batch ? U : x[VH].batch ? VH : A;
    return x[model].batch->dtype;
}

static bsvd_code run(call *c) {
    TRY(bsvd_call_open(c));
    if (!bsvd_call_writes(c))
        return BSVD_OK;
    const operand *x = c->operands;
    const int64_t m = x[A].rows, n = x[A].cols;
    const bool wide = m < n, is_signed = (c->options.flags & BSVD_SIGNED) && n > 0;
    const bool needs_u = x[U].data || is_signed, needs_vh = x[VH].data || needs_u;
    svd_job job; /* filled in place, as an initialiser would clear and copy the operands */
    job.dtype = c->dtype;
    job.batch = c->batch;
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

/* Serves the call and its query, which make the same checks. */
static bsvd_code serve(const bsvd_context *context, const bsvd_batch *a, const bsvd_batch *u,
                       const bsvd_batch *s, const bsvd_batch *vh, int32_t *status,
                       const bsvd_options *options, bool is_query, size_t *bytes) {
    const argument given[ARGUMENT_COUNT] = {
        {"a", a, ARG_REQUIRED}, {"u", u, ARG_OUTPUT}, {"s", s, ARG_OUTPUT}, {"vh", vh, ARG_OUTPUT}};
    call c;
    c.arguments = given;
    c.count = ARGUMENT_COUNT;
    c.status = status;
    TRY(check(&c, context, options));
    return is_query ? bsvd_call_answer(&c, bytes) : run(&c);
}

bsvd_code bsvd_svd(const bsvd_context *context, const bsvd_batch *a, const bsvd_batch *u,
                   const bsvd_batch *s, const bsvd_batch *vh, int32_t *status,
                   const bsvd_options *options) {
    return bsvd_report(__func__, serve(context, a, u, s, vh, status, options, false, NULL));
}

bsvd_code bsvd_svd_workspace(const bsvd_context *context, const bsvd_batch *a, const bsvd_batch *u,
                             const bsvd_batch *s, const bsvd_batch *vh, const bsvd_options *options,
                             size_t *bytes) {
    return bsvd_report(__func__, serve(context, a, u, s, vh, NULL, options, true, bytes));
}
