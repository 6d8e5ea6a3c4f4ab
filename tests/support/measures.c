#include "measures.h"

#include "wide.h"

#include <math.h>
#include <stdlib.h>

typedef struct norms {
    long double frobenius, one;
} norms;

/* The norms of a matrix stored row by row. NaN in it makes both NaN. */
static norms norms_of(const long double *x, int64_t rows, int64_t cols) {
    norms result = {sqrtl(wide_dot(x, x, rows * cols)), 0};
    for (int64_t j = 0; j < cols; j++) {
        long double sum = 0;
        for (int64_t i = 0; i < rows; i++)
            sum += fabsl(x[i * cols + j]);
        if (sum > result.one || isnan(sum))
            result.one = sum;
    }
    return result;
}

/* Raises `worst` to error / size, in eps. */
static void keep_worst(double *worst, long double error, long double size, bsvd_dtype dtype) {
    const long double in_eps = error / fmaxl(size, dtype_min(dtype)) / dtype_eps(dtype);
    *worst = in_eps <= DBL_MAX ? fmax(*worst, (double)in_eps) : INFINITY;
}

/* The norms of X X' - I, for the `count` rows of X. */
static norms gram_error(const long double *x, int64_t count, int64_t length, long double *gram) {
    for (int64_t p = 0; p < count; p++)
        for (int64_t q = 0; q <= p; q++)
            gram[p * count + q] = gram[q * count + p] =
                wide_dot(x + p * length, x + q * length, length) - (p == q);
    return norms_of(gram, count, count);
}

static int64_t larger(int64_t x, int64_t y) { return x > y ? x : y; }

svd_errors measure_svd(const matrices *a, const factors *f) {
    const int64_t m = a->rows, n = a->cols, k = f->s.rows, side = larger(f->u.cols, f->vh.rows);
    long double *u = checked_alloc(m * f->u.cols, sizeof *u);
    long double *vh = checked_alloc(f->vh.rows * n, sizeof *vh);
    long double *work = checked_alloc(larger(m * n, side * side), sizeof *work);
    svd_errors worst = {0};
    for (int64_t b = 0; b < a->count; b++) {
        if (!matrix_is_finite(a, b))
            continue;
        wide_load(u, &f->u, b, true);
        wide_load(vh, &f->vh, b, false);
        const norms of_u = gram_error(u, f->u.cols, m, work);
        const norms of_vh = gram_error(vh, f->vh.rows, n, work);
        keep_worst(&worst.orthogonality, of_u.frobenius, 1, a->dtype);
        keep_worst(&worst.orthogonality, of_vh.frobenius, 1, a->dtype);
        keep_worst(&worst.u_ratio, of_u.one, (long double)m, a->dtype);
        keep_worst(&worst.vh_ratio, of_vh.one, (long double)n, a->dtype);

        wide_load(work, a, b, false);
        const norms of_a = norms_of(work, m, n);
        /* Reloaded so that the inner sum runs along memory. */
        wide_load(u, &f->u, b, false);
        wide_load(vh, &f->vh, b, true);
        for (int64_t i = 0; i < m; i++) {
            long double *row = u + i * f->u.cols;
            for (int64_t p = 0; p < k; p++)
                row[p] *= matrices_get(&f->s, b, p, 0);
            for (int64_t j = 0; j < n; j++)
                work[i * n + j] -= wide_dot(row, vh + j * f->vh.rows, k);
        }
        const norms residual = norms_of(work, m, n);
        keep_worst(&worst.reconstruction, residual.frobenius, of_a.frobenius, a->dtype);
        keep_worst(&worst.residual_ratio, residual.one / (long double)larger(n, 1),
                   fmaxl(of_a.one, sqrtl((long double)m) * dtype_min(a->dtype)), a->dtype);
    }
    free(u);
    free(vh);
    free(work);
    return worst;
}

svd_errors measure_eigh(const matrices *a, const matrices *w, const matrices *v) {
    matrices whole = matrices_symmetric(a), vt = matrices_transposed(v);
    const svd_errors worst = measure_svd(&whole, &(factors){.u = *v, .s = *w, .vh = vt});
    matrices_free(&whole);
    matrices_free(&vt);
    return worst;
}

double measure_difference(const matrices *a, const matrices *b) {
    long double *work = checked_alloc(a->rows * a->cols, sizeof *work);
    double worst = 0;
    for (int64_t index = 0; index < a->count; index++) {
        if (!matrix_is_finite(a, index))
            continue;
        wide_load(work, a, index, false);
        const long double size = norms_of(work, a->rows, a->cols).frobenius;
        for (int64_t i = 0; i < a->rows; i++)
            for (int64_t j = 0; j < a->cols; j++)
                work[i * a->cols + j] -= matrices_get(b, index, i, j);
        keep_worst(&worst, norms_of(work, a->rows, a->cols).frobenius, size, a->dtype);
    }
    free(work);
    return worst;
}

value_errors measure_values(const matrices *s, const long double *exact) {
    value_errors worst = {0};
    for (int64_t b = 0; b < s->count; b++, exact += s->rows)
        for (int64_t i = 0; i < s->rows && !isnan(exact[0]); i++) {
            const long double error = fabsl(matrices_get(s, b, i, 0) - exact[i]);
            keep_worst(&worst.of_largest, error, exact[0], s->dtype);
            keep_worst(&worst.of_itself, error, exact[i], s->dtype);
        }
    return worst;
}

bool values_descend(const matrices *s, int64_t index) {
    for (int64_t i = 0; i < s->rows; i++) {
        const double next = i + 1 < s->rows ? matrices_get(s, index, i + 1, 0) : 0;
        if (!(matrices_get(s, index, i, 0) >= next))
            return false;
    }
    return true;
}

bool values_ascend(const matrices *w, int64_t index) {
    for (int64_t i = 0; i < w->rows; i++) {
        const double previous = i > 0 ? matrices_get(w, index, i - 1, 0) : -INFINITY;
        if (!(matrices_get(w, index, i, 0) >= previous))
            return false;
    }
    return true;
}

bool signs_follow_rule(const matrices *vh, int64_t index, int64_t rows) {
    for (int64_t i = 0; i < rows; i++) {
        double largest = 0;
        for (int64_t j = 0; j < vh->cols; j++)
            if (fabs(matrices_get(vh, index, i, j)) > fabs(largest))
                largest = matrices_get(vh, index, i, j);
        if (largest <= 0)
            return false;
    }
    return true;
}

static bool matrix_is_nan(const matrices *m, int64_t index) {
    int64_t nans = 0;
    for (int64_t i = 0; i < m->rows; i++)
        for (int64_t j = 0; j < m->cols; j++)
            nans += isnan(matrices_get(m, index, i, j)) != 0;
    return nans == m->rows * m->cols;
}

bool factors_are_nan(const factors *f, int64_t index) {
    return matrix_is_nan(&f->u, index) && matrix_is_nan(&f->s, index) &&
           matrix_is_nan(&f->vh, index);
}
