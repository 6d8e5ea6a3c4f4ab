#include <inttypes.h>

#include "api/shapes.h"
#include "batch/error.h"

enum { A, W, V };

static bsvd_code check(call *c, int64_t *workspace) {
    const argument *given = c->arguments;
    const int64_t m = given[A].batch->rows, n = given[A].batch->cols;
    if (m != n)
        return bsvd_fail(BSVD_ERROR_SHAPE,
                         "a is %" PRId64 " x %" PRId64 "; expected a square matrix", m, n);
    TRY(bsvd_expect_decomposition(c));
    if (c->rules)
        *workspace = c->rules->svd(n, n, n, c->matrices);
    return BSVD_OK;
}

static bsvd_code run(const call *c) {
    const argument *given = c->arguments;
    const operand *x = c->operands;
    /* Leaving the values out must not change the status, so then they count as having V's type. */
    const int model = given[W].batch ? W : given[V].batch ? V : A;
    const svd_job job = {.dtype = c->dtype,
                         .batch = c->batch,
                         .a = x[A],
                         .s = operand_column(x[W]),
                         .v = x[V],
                         .status = c->status,
                         .task = {.needs_v = x[V].data != NULL,
                                  .max_sweeps = sweep_limit(c, x[A].cols),
                                  .input_type = x[A].dtype,
                                  .values_type = given[model].batch->dtype}};
    return c->runner->eigh(&c->context, &job);
}

const operation_steps bsvd_eigh_steps = {check, run, false};
