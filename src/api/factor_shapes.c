#include "api/factor_shapes.h"

#include <inttypes.h>
#include <stdio.h>

#include "batch/error.h"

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
    TRY(bsvd_expect_vector(s, k, "singular value"));
    TRY(expect_factor(vh, k, n, n));
    return bsvd_expect_supported(c, source, m, n);
}

bsvd_code bsvd_expect_supported(const call *c, const char *source, int64_t m, int64_t n) {
    if ((m < n ? m : n) > MAX_SHORT_SIDE && c->matrices > 0)
        return bsvd_fail(BSVD_ERROR_UNSUPPORTED,
                         "%s %" PRId64 " x %" PRId64 "; expected a shorter side of at most %d",
                         source, m, n, MAX_SHORT_SIDE);
    if (m > MAX_LONG_SIDE || n > MAX_LONG_SIDE)
        return bsvd_fail(BSVD_ERROR_UNSUPPORTED,
                         "%s %" PRId64 " x %" PRId64 "; expected a longer side of at most 2^44",
                         source, m, n);
    return BSVD_OK;
}

tall_shape bsvd_tall_shape(int64_t m, int64_t n, const bsvd_batch *u, const bsvd_batch *vh) {
    if (m < n)
        return (tall_shape){n, m, vh ? vh->rows : m};
    return (tall_shape){m, n, u ? u->cols : n};
}

/* In place: copies of operands that have just been written are slow, and add up in a small call. */
static void set_factor(operand *into, const operand *from, bool transposes, int64_t rows,
                       int64_t cols) {
    *into = *from;
    into->rows = rows;
    into->cols = cols;
    into->row_stride = transposes ? from->col_stride : from->row_stride;
    into->col_stride = transposes ? from->row_stride : from->col_stride;
}

void bsvd_tall_factors(int64_t m, int64_t n, const operand *u, const operand *s, const operand *vh,
                       const tall_factors *into) {
    const bool wide = m < n;
    const int64_t k = wide ? m : n;
    if (wide)
        set_factor(into->left, vh, true, n, vh->data ? vh->rows : k);
    else
        set_factor(into->left, u, false, m, u->data ? u->cols : k);
    set_factor(into->values, s, s->cols != 1, k, 1);
    set_factor(into->right, wide ? u : vh, !wide, k, k);
}
