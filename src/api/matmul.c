#include "api/call.h"
#include "batch/error.h"

enum { C, A, B, ARGUMENT_COUNT };

static bsvd_code serve(const bsvd_context *context, const bsvd_batch *a, const bsvd_batch *b,
                       const bsvd_batch *product, bool is_query, size_t *bytes) {
    const argument given[ARGUMENT_COUNT] = {{"c", product, ARG_REQUIRED | ARG_OUTPUT},
                                            {"a", a, ARG_REQUIRED | ARG_BROADCASTS},
                                            {"b", b, ARG_REQUIRED | ARG_BROADCASTS}};
    call c;
    c.arguments = given;
    c.count = ARGUMENT_COUNT;
    c.status = NULL;
    TRY(bsvd_call_begin(&c, context, NULL));
    TRY(bsvd_expect_shape(&given[B], a->cols, b->cols, "to match the columns of a"));
    TRY(bsvd_expect_shape(&given[C], a->rows, b->cols, "from the rows of a and the columns of b"));
    const int64_t reals = c.rules ? c.rules->matmul(a->rows, a->cols, b->cols, c.matrices) : 0;
    TRY(bsvd_call_size_workspace(&c, reals));
    if (is_query)
        return bsvd_call_answer(&c, bytes);
    if (c.context.workspace_bytes < c.workspace_bytes)
        c.workspace_bytes = 0;
    TRY(bsvd_call_open(&c));
    if (!bsvd_call_writes(&c))
        return BSVD_OK;
    const matmul_job job = {c.dtype, c.batch, c.operands[A], c.operands[B], c.operands[C]};
    return c.runner->matmul(&c.context, &job);
}

bsvd_code bsvd_matmul(const bsvd_context *context, const bsvd_batch *a, const bsvd_batch *b,
                      const bsvd_batch *c) {
    return bsvd_report(__func__, serve(context, a, b, c, false, NULL));
}

bsvd_code bsvd_matmul_workspace(const bsvd_context *context, const bsvd_batch *a,
                                const bsvd_batch *b, const bsvd_batch *c, size_t *bytes) {
    return bsvd_report(__func__, serve(context, a, b, c, true, bytes));
}
