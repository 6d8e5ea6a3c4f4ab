#include <inttypes.h>

#include "api/shapes.h"
#include "batch/error.h"

enum { U, S, VH, GRAD_U, GRAD_S, GRAD_VH, GRAD_A };

static bsvd_code check(call *c, int64_t *workspace) {
    const argument *given = c->arguments;
    const bsvd_batch *u = given[U].batch, *vh = given[VH].batch;
    const int64_t m = u->rows, n = vh->cols;
    TRY(bsvd_expect_all_sides(c, (call_sides){m, n, "the rows of u and the columns of vh"}));
    TRY(bsvd_expect_supported(c, "u and vh are factors of a matrix that is", m, n));
    TRY(bsvd_expect_shape(&given[GRAD_U], m, u->cols, "as u is"));
    TRY(bsvd_expect_shape(&given[GRAD_VH], vh->rows, n, "as vh is"));
    const tall_shape tall = bsvd_tall_shape(m, n, given[GRAD_U].batch, given[GRAD_VH].batch);
    if (tall.left_cols > MAX_SQUARE_SIDE && c->matrices > 0)
        return bsvd_fail(BSVD_ERROR_UNSUPPORTED,
                         "%s is %" PRId64 " x %" PRId64
                         "; expected a side of at most 2^26, or thin factors",
                         given[m < n ? GRAD_VH : GRAD_U].name, tall.m, tall.m);
    if (c->rules)
        *workspace = c->rules->backward(tall.m, tall.n, tall.left_cols, c->matrices);
    return BSVD_OK;
}

/* The type that the gradient may overflow, also where only the status is asked for. */
static bsvd_dtype result_type(const call *c) {
    const argument *model = c->arguments[GRAD_A].batch ? &c->arguments[GRAD_A] : c->half;
    return model ? model->batch->dtype : c->dtype;
}

static bsvd_code run(const call *c) {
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

const operation_steps bsvd_svd_backward_steps = {check, run, false};
