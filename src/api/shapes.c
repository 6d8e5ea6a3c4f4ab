#include "api/shapes.h"

#include <inttypes.h>
#include <stdio.h>

#include "batch/error.h"

bsvd_code bsvd_expect_shape(const argument *x, int64_t rows, int64_t cols, const char *reason) {
    if (!x->batch || (x->batch->rows == rows && x->batch->cols == cols))
        return BSVD_OK;
    return bsvd_fail(BSVD_ERROR_SHAPE,
                     "%s is %" PRId64 " x %" PRId64 "; expected %" PRId64 " x %" PRId64 " %s",
                     x->name, x->batch->rows, x->batch->cols, rows, cols, reason);
}

static int64_t side_named(char letter, const call_sides *sides) {
    const int64_t m = sides->m, n = sides->n;
    if (letter == 'k')
        return m < n ? m : n;
    if (letter == 'e')
        return m * n;
    return letter == 'm' ? m : letter == 'n' ? n : 1;
}

bsvd_code bsvd_expect_sides(const argument *x, const call_sides *sides) {
    const bsvd_batch *given = x->batch;
    const int64_t rows = side_named(x->sides[0], sides), cols = side_named(x->sides[1], sides);
    if (!given || (given->rows == rows && given->cols == cols))
        return BSVD_OK;
    const bool is_vector = x->sides[1] == '1';
    const bool is_factor = !is_vector && (x->sides[0] == 'k' || x->sides[1] == 'k');
    const int64_t full = rows > cols ? rows : cols;
    if ((is_vector && given->rows == 1 && given->cols == rows) ||
        (is_factor && given->rows == full && given->cols == full))
        return BSVD_OK;
    char reason[80];
    if (is_factor && rows != cols)
        (void)snprintf(reason, sizeof reason, "(thin) or %" PRId64 " x %" PRId64 " (full)", full,
                       full);
    else
        (void)snprintf(reason, sizeof reason, "%sto go with %s",
                       is_vector && rows != 1 ? "or its transpose, " : "", sides->source);
    return bsvd_expect_shape(x, rows, cols, reason);
}

bsvd_code bsvd_expect_all_sides(const call *c, call_sides sides) {
    for (int i = 0; i < c->count; i++)
        TRY(bsvd_expect_sides(&c->arguments[i], &sides));
    return BSVD_OK;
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

bsvd_code bsvd_expect_decomposition(const call *c) {
    const bsvd_batch *a = c->arguments->batch;
    if (c->half && c->half != c->arguments)
        return bsvd_fail(BSVD_ERROR_TYPE, "%s has 16 bits; expected float32, as a is",
                         c->half->name);
    TRY(bsvd_expect_all_sides(c, (call_sides){a->rows, a->cols, "a"}));
    return bsvd_expect_supported(c, "a is", a->rows, a->cols);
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
