/* The long double arithmetic that the error measures and the reference values share. */
#ifndef BSVD_SUPPORT_WIDE_H
#define BSVD_SUPPORT_WIDE_H

#include "matrices.h"

#include <float.h>

_Static_assert(LDBL_MANT_DIG >= 64 && LDBL_MAX_EXP >= 16384,
               "float64 errors are measured in a long double that is wider than double");

/* Copies one matrix to `to`, row by row or, if `by_column`, column by column. */
static inline void wide_load(long double *to, const matrices *m, int64_t index, bool by_column) {
    for (int64_t i = 0; i < m->rows; i++)
        for (int64_t j = 0; j < m->cols; j++)
            to[by_column ? j * m->rows + i : i * m->cols + j] = matrices_get(m, index, i, j);
}

static inline long double wide_dot(const long double *x, const long double *y, int64_t length) {
    /* One chain of a million terms would lose more than float64's eps, even in long double. */
    const int64_t half = length / 2;
    if (length > 512)
        return wide_dot(x, y, half) + wide_dot(x + half, y + half, length - half);
    long double sum = 0;
    for (int64_t i = 0; i < length; i++)
        sum += x[i] * y[i];
    return sum;
}

#endif
