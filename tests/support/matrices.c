#include "matrices.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static _Noreturn void out_of_memory(double bytes) {
    fprintf(stderr, "out of memory: could not allocate %.3g bytes\n", bytes);
    exit(EXIT_OUT_OF_MEMORY);
}

void *checked_alloc(int64_t count, size_t item_size) {
    void *memory = count > 0 && item_size > 0 ? calloc((size_t)count, item_size) : calloc(1, 1);
    if (!memory)
        out_of_memory((double)count * (double)item_size);
    return memory;
}

static const struct {
    const char *name;
    double eps, min, max;
} DTYPES[] = {
    [BSVD_FLOAT32] = {"float32", FLT_EPSILON, FLT_MIN, FLT_MAX},
    [BSVD_FLOAT64] = {"float64", DBL_EPSILON, DBL_MIN, DBL_MAX},
    [BSVD_FLOAT16] = {"float16", 0x1p-10, 0x1p-14, 0x1.ffcp15},
    [BSVD_BFLOAT16] = {"bfloat16", 0x1p-7, FLT_MIN, 0x1.fep127},
};

const char *dtype_name(bsvd_dtype dtype) { return DTYPES[dtype].name; }
double dtype_eps(bsvd_dtype dtype) { return DTYPES[dtype].eps; }
double dtype_min(bsvd_dtype dtype) { return DTYPES[dtype].min; }
double dtype_max(bsvd_dtype dtype) { return DTYPES[dtype].max; }

matrices matrices_new(bsvd_dtype dtype, int64_t count, int64_t rows, int64_t cols) {
    const double bytes = (double)count * (double)rows * (double)cols * (double)dtype_size(dtype);
    if (bytes > 0x1p62)
        out_of_memory(bytes);
    matrices m = {NULL, dtype, count, rows, cols};
    m.data = checked_alloc(1, matrices_bytes(&m));
    memset(m.data, 0xff, matrices_bytes(&m)); /* a quiet NaN in every type */
    return m;
}

void matrices_free(matrices *m) {
    free(m->data);
    *m = (matrices){0};
}

size_t matrices_bytes(const matrices *m) {
    return (size_t)m->count * (size_t)m->rows * (size_t)m->cols * dtype_size(m->dtype);
}

bool matrix_is_finite(const matrices *m, int64_t index) {
    for (int64_t i = 0; i < m->rows; i++)
        for (int64_t j = 0; j < m->cols; j++)
            if (!isfinite(matrices_get(m, index, i, j)))
                return false;
    return true;
}

matrices matrices_view(const matrices *m, int64_t first, int64_t count) {
    matrices view = *m;
    view.count = first;
    view.data = (char *)m->data + matrices_bytes(&view);
    view.count = count;
    return view;
}

static matrices copy_entries(const matrices *m, bsvd_dtype dtype, bool transpose) {
    const matrices copy =
        matrices_new(dtype, m->count, transpose ? m->cols : m->rows, transpose ? m->rows : m->cols);
    for (int64_t b = 0; b < m->count; b++)
        for (int64_t i = 0; i < m->rows; i++)
            for (int64_t j = 0; j < m->cols; j++)
                matrices_set(&copy, b, transpose ? j : i, transpose ? i : j,
                             matrices_get(m, b, i, j));
    return copy;
}

matrices matrices_converted(const matrices *m, bsvd_dtype dtype) {
    return copy_entries(m, dtype, false);
}

matrices matrices_transposed(const matrices *m) { return copy_entries(m, m->dtype, true); }

void matrices_mirror(const matrices *m) {
    for (int64_t b = 0; b < m->count; b++)
        for (int64_t i = 0; i < m->rows; i++)
            for (int64_t j = 0; j < i; j++)
                matrices_set(m, b, j, i, matrices_get(m, b, i, j));
}

matrices matrices_symmetric(const matrices *m) {
    const matrices copy = matrices_converted(m, m->dtype);
    matrices_mirror(&copy);
    return copy;
}

matrices matrices_selected(const matrices *m, const bool *keep) {
    int64_t kept = 0;
    for (int64_t b = 0; b < m->count; b++)
        kept += keep[b];
    const matrices selected = matrices_new(m->dtype, kept, m->rows, m->cols);
    for (int64_t b = 0, next = 0; b < m->count; b++) {
        if (!keep[b])
            continue;
        const matrices from = matrices_view(m, b, 1), to = matrices_view(&selected, next++, 1);
        memcpy(to.data, from.data, matrices_bytes(&from));
    }
    return selected;
}

factors factors_new(const matrices *a, bool full) {
    const int64_t k = a->rows < a->cols ? a->rows : a->cols;
    factors f;
    f.u = matrices_new(a->dtype, a->count, a->rows, full ? a->rows : k);
    f.s = matrices_new(a->dtype, a->count, k, 1);
    f.vh = matrices_new(a->dtype, a->count, full ? a->cols : k, a->cols);
    f.status = checked_alloc(a->count, sizeof *f.status);
    for (int64_t b = 0; b < a->count; b++)
        f.status[b] = -1;
    return f;
}

void factors_free(factors *f) {
    matrices_free(&f->u);
    matrices_free(&f->s);
    matrices_free(&f->vh);
    free(f->status);
    f->status = NULL;
}
