#include <inttypes.h>

#include "api/shapes.h"
#include "batch/error.h"

enum { U, S, VH, GRAD_U, GRAD_S, GRAD_VH, GRAD_A };

static geometry_form form_of(const call *c) {
    const bsvd_batch *grad_u = c->arguments[GRAD_U].batch, *grad_vh = c->arguments[GRAD_VH].batch;
    const int64_t m = c->arguments[U].batch->rows, n = c->arguments[VH].batch->cols;
    geometry_form form = form_for(KIND_SVD, true, m, n);
    form.has_grad_u = (form.wide ? grad_vh : grad_u) != NULL;
    form.has_grad_v = (form.wide ? grad_u : grad_vh) != NULL;
    form.is_full = bsvd_tall_shape(m, n, grad_u, grad_vh).left_cols > form.n;
    return form;
}

static bsvd_code check(call *c, int64_t *workspace) {
    const argument *given = c->arguments;
    const bsvd_batch *u = given[U].batch, *vh = given[VH].batch;
    const int64_t m = u->rows, n = vh->cols;
    TRY(bsvd_expect_all_sides(c, (call_sides){m, n, "the rows of u and the columns of vh"}));
    TRY(bsvd_expect_supported(c, "u and vh are factors of a matrix that is", m, n));
    TRY(bsvd_expect_shape(&given[GRAD_U], m, u->cols, "as u is"));
    TRY(bsvd_expect_shape(&given[GRAD_VH], vh->rows, n, "as vh is"));
    const geometry_form form = form_of(c);
    if (form.is_full && form.m > MAX_SQUARE_SIDE && c->matrices > 0)
        return bsvd_fail(BSVD_ERROR_UNSUPPORTED,
                         "%s is %" PRId64 " x %" PRId64
                         "; expected a side of at most 2^26, or thin factors",
                         given[m < n ? GRAD_VH : GRAD_U].name, form.m, form.m);
    if (c->rules)
        *workspace = c->rules->geometry(form, c->matrices);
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
    geometry_job job = {.form = form_of(c)};
    operand *in = job.inputs, *grad_a = job.outputs;
    bsvd_tall_factors(m, n, &x[U], &x[S], &x[VH], &(tall_factors){&in[U], &in[S], &in[VH]});
    bsvd_tall_factors(m, n, &x[GRAD_U], &x[GRAD_S], &x[GRAD_VH],
                      &(tall_factors){&in[GRAD_U], &in[GRAD_S], &in[GRAD_VH]});
    in[U].cols = left_columns(job.form);
    *grad_a = m < n ? operand_transposed(x[GRAD_A]) : x[GRAD_A];
    grad_a->rows = job.form.m;
    grad_a->cols = job.form.n;
    bsvd_complete_geometry_job(c, &job);
    job.task.output_types[0] = result_type(c);
    job.task.has_grad_s = x[GRAD_S].data;
    job.task.has_all = x[GRAD_U].data && x[GRAD_S].data && x[GRAD_VH].data;
    return c->runner->geometry(&c->context, &job);
}

const operation_steps bsvd_svd_backward_steps = {check, run, false};
