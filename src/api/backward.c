#include <inttypes.h>

#include "api/factor_shapes.h"
#include "batch/error.h"

enum { U, S, VH, GRAD_U, GRAD_S, GRAD_VH, GRAD_A, ARGUMENT_COUNT };

static bsvd_code check(call *c, const bsvd_context *context, const bsvd_options *options) {
    TRY(bsvd_call_begin(c, context, options));
    const argument *given = c->arguments;
    const bsvd_batch *u = given[U].batch, *vh = given[VH].batch;
    const int64_t m = u->rows, n = vh->cols;
    TRY(bsvd_expect_factors(c, "u and vh are factors of a matrix that is", m, n, &given[U],
                            &given[S], &given[VH]));
    TRY(bsvd_expect_shape(&given[GRAD_U], m, u->cols, "as u is"));
    TRY(bsvd_expect_vector(&given[GRAD_S], m < n ? m : n, "singular value"));
    TRY(bsvd_expect_shape(&given[GRAD_VH], vh->rows, n, "as vh is"));
    TRY(bsvd_expect_shape(&given[GRAD_A], m, n, "from the rows of u and the columns of vh"));
    const tall_shape tall = bsvd_tall_shape(m, n, given[GRAD_U].batch, given[GRAD_VH].batch);
    if (tall.left_cols > MAX_SQUARE_SIDE && c->matrices > 0)
        return bsvd_fail(BSVD_ERROR_UNSUPPORTED,
                         "%s is %" PRId64 " x %" PRId64
                         "; expected a side of at most 2^26, or thin factors",
                         given[m < n ? GRAD_VH : GRAD_U].name, tall.m, tall.m);
    return bsvd_call_size_workspace(
        c, c->rules ? c->rules->backward(tall.m, tall.n, tall.left_cols, c->matrices) : 0);
}

/* The type that the gradient may overflow, also where only the status is asked for. */
static bsvd_dtype result_type(const call *c) {
    const argument *model = c->arguments[GRAD_A].batch ? &c->arguments[GRAD_A] : c->half;
    return model ? model->batch->dtype : c->dtype;
}

static bsvd_code run(call *c) {
    TRY(bsvd_call_open(c));
    if (!bsvd_call_writes(c))
        return BSVD_OK;
    const operand *x = c->operands;
    const int64_t m = x[U].rows, n = x[VH].cols;
    const uint32_t flags = c->options.flags;
    backward_job job = {.dtype = c->dtype,
                        .batch = c->batch,
                        .grad_a = m < n ? operand_transposed(x[GRAD_A]) : x[GRAD_A],
                        .status = c->status,
                        .task = {.has_vectors = x[GRAD_U].data || x[GRAD_VH].data,
                                 .has_grad_s = x[GRAD_S].data,
                                 .has_all = x[GRAD_U].data && x[GRAD_S].data && x[GRAD_VH].data,
                                 .cotangent_type = narrowest_input(c),
                                 .noise_rule = !(flags & BSVD_NO_NOISE_RULE),
                                 .result_type = result_type(c),
                                 .tie_rtol = optional(c, BSVD_TIE_RTOL_SET, c->options.tie_rtol)}};
    bsvd_tall_factors(m, n, &x[U], &x[S], &x[VH], &(tall_factors){&job.u, &job.s, &job.v});
    bsvd_tall_factors(m, n, &x[GRAD_U], &x[GRAD_S], &x[GRAD_VH],
                      &(tall_factors){&job.grad_u, &job.grad_s, &job.grad_v});
    job.u.cols = job.grad_u.cols;
    job.grad_a.rows = job.u.rows;
    job.grad_a.cols = job.v.cols;
    return c->runner->backward(&c->context, &job);
}

/* Serves the call and its query, which make the same checks. */
static bsvd_code serve(const bsvd_context *context, const bsvd_batch *const x[ARGUMENT_COUNT],
                       int32_t *status, const bsvd_options *options, bool is_query, size_t *bytes) {
    const argument given[ARGUMENT_COUNT] = {
        {"u", x[U], ARG_REQUIRED},        {"s", x[S], ARG_REQUIRED}, {"vh", x[VH], ARG_REQUIRED},
        {"grad_u", x[GRAD_U], 0},         {"grad_s", x[GRAD_S], 0},  {"grad_vh", x[GRAD_VH], 0},
        {"grad_a", x[GRAD_A], ARG_OUTPUT}};
    call c;
    c.arguments = given;
    c.count = ARGUMENT_COUNT;
    c.status = status;
    TRY(check(&c, context, options));
    return is_query ? bsvd_call_answer(&c, bytes) : run(&c);
}

bsvd_code bsvd_svd_backward(const bsvd_context *context, const bsvd_batch *u, const bsvd_batch *s,
                            const bsvd_batch *vh, const bsvd_batch *grad_u,
                            const bsvd_batch *grad_s, const bsvd_batch *grad_vh,
                            const bsvd_batch *grad_a, int32_t *status,
                            const bsvd_options *options) {
    const bsvd_batch *const given[] = {u, s, vh, grad_u, grad_s, grad_vh, grad_a};
    return bsvd_report(__func__, serve(context, given, status, options, false, NULL));
}

bsvd_code bsvd_svd_backward_workspace(const bsvd_context *context, const bsvd_batch *u,
                                      const bsvd_batch *s, const bsvd_batch *vh,
                                      const bsvd_batch *grad_u, const bsvd_batch *grad_s,
                                      const bsvd_batch *grad_vh, const bsvd_batch *grad_a,
                                      const bsvd_options *options, size_t *bytes) {
    const bsvd_batch *const given[] = {u, s, vh, grad_u, grad_s, grad_vh, grad_a};
    return bsvd_report(__func__, serve(context, given, NULL, options, true, bytes));
}
