#include "api/factor_shapes.h"

#include <inttypes.h>
#include <stdio.h>

#include "error.h"

static bsvd_code expect_factor(const argument *x, int64_t thin_rows, int64_t thin_cols,
                               int64_t side) {
    const bsvd_batch *given = x->batch;
    if (!given || (given->rows == side && given->cols == side) ||
        (given->rows == thin_rows && given->cols == thin_cols))
        return BSVD_OK;
    char reason[80] = "(thin and full alike)";
    if (thin_rows != thin_cols)
        (void)snprintf(reason, sizeof reason, "(thin) or %" PRId64 " x %" PRId64 " (full)", side,
                       side);
    return bsvd_expect_shape(x, thin_rows, thin_cols, reason);
}

bsvd_code bsvd_expect_factors(const call *c, const char *source, int64_t m, int64_t n,
                              const argument *u, const argument *s, const argument *vh) {
    const int64_t k = m < n ? m : n;
    TRY(expect_factor(u, m, k, m));
    TRY(bsvd_expect_vector(s, k));
    TRY(expect_factor(vh, k, n, n));
    if ((m > MAX_SIDE || n > MAX_SIDE) && c->matrices > 0)
        return bsvd_fail(BSVD_ERROR_UNSUPPORTED,
                         "%s %" PRId64 " x %" PRId64 "; expected at most %d rows and %d columns",
                         source, m, n, MAX_SIDE, MAX_SIDE);
    return BSVD_OK;
}

bsvd_code bsvd_answer_query(size_t needed, size_t *bytes) {
    if (!bytes)
        return bsvd_fail(BSVD_ERROR_ARGUMENT, "bytes is NULL; expected a place for the answer");
    *bytes = needed;
    return BSVD_OK;
}

tall_factors bsvd_tall_factors(int64_t m, int64_t n, operand u, operand s, operand vh) {
    const operand v = operand_transposed(vh);
    const int64_t k = m < n ? m : n;
    tall_factors tall = {m < n ? v : u, s.cols == 1 ? s : operand_transposed(s), m < n ? u : v};
    tall.left.rows = m < n ? n : m;
    tall.left.cols = tall.left.data ? tall.left.cols : k;
    tall.values.rows = tall.right.rows = tall.right.cols = k;
    tall.values.cols = 1;
    return tall;
}
