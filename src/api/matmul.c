#include "api/shapes.h"
#include "batch/error.h"

enum { C, A, B };

static bsvd_code check(call *c, int64_t *workspace) {
    const bsvd_batch *a = c->arguments[A].batch, *b = c->arguments[B].batch;
    TRY(bsvd_expect_shape(&c->arguments[B], a->cols, b->cols, "to match the columns of a"));
    TRY(bsvd_expect_shape(&c->arguments[C], a->rows, b->cols,
                          "from the rows of a and the columns of b"));
    if (c->rules)
        *workspace = c->rules->matmul(a->rows, a->cols, b->cols, c->matrices);
    return BSVD_OK;
}

static bsvd_code run(const call *c) {
    const matmul_job job = {c->dtype, c->batch, c->operands[A], c->operands[B], c->operands[C]};
    return c->runner->matmul(&c->context, &job);
}

const operation_steps bsvd_matmul_steps = {check, run, true};
