#include "algebra.h"

#include <math.h>
#include <string.h>

matrices kept_batch(matrices m) {
    keep(m.data);
    return m;
}

static matrices blank(matrices like, int64_t count, int64_t rows, int64_t cols) {
    return kept_batch(matrices_new(like.dtype, count, rows, cols));
}

matrices converted(matrices m, bsvd_dtype dtype) {
    return kept_batch(matrices_converted(&m, dtype));
}

matrices transposed(matrices m) { return kept_batch(matrices_transposed(&m)); }

matrices symmetric_part(matrices m) {
    const matrices out = copied(m);
    FOR_ENTRIES(m, index, i, j) {
        const double own = get(m, index, i, j), other = get(m, index, j, i);
        set(out, index, i, j, own == other ? own : own / 2 + other / 2);
    }
    return out;
}

matrices block(matrices m, int64_t first_row, int64_t first_col, int64_t rows, int64_t cols) {
    const matrices out = blank(m, m.count, rows, cols);
    FOR_ENTRIES(out, index, i, j) {
        memcpy(entry_at(out, index, i, j), entry_at(m, index, first_row + i, first_col + j),
               dtype_size(m.dtype));
    }
    return out;
}

matrices cycled(matrices m, int64_t first, int64_t count) {
    const matrices out = blank(m, count, m.rows, m.cols);
    const size_t bytes = (size_t)(m.rows * m.cols) * dtype_size(m.dtype);
    for (int64_t index = 0; index < count; index++)
        memcpy(entry_at(out, index, 0, 0), entry_at(m, (first + index) % m.count, 0, 0), bytes);
    return out;
}

matrices copied(matrices m) { return cycled(m, 0, m.count); }

matrices scaled(matrices m, double factor) {
    const matrices out = copied(m);
    FOR_ENTRIES(m, index, i, j) { set(out, index, i, j, factor * get(m, index, i, j)); }
    return out;
}

matrices scaled_columns(matrices m, matrices scales) {
    const matrices out = copied(m);
    FOR_ENTRIES(m, index, i, j) {
        set(out, index, i, j, get(m, index, i, j) * get(scales, index, j, 0));
    }
    return out;
}

matrices combined(double alpha, matrices x, double beta, matrices y) {
    const matrices out = copied(x);
    FOR_ENTRIES(x, index, i, j) {
        set(out, index, i, j, alpha * get(x, index, i, j) + beta * get(y, index, i, j));
    }
    return out;
}

matrices product(matrices a, matrices b) {
    const matrices out = blank(a, larger(a.count, b.count), a.rows, b.cols);
    FOR_ENTRIES(out, index, i, j) {
        const int64_t left = index % a.count, right = index % b.count;
        long double sum = 0;
        for (int64_t k = 0; k < a.cols; k++)
            sum += (long double)get(a, left, i, k) * get(b, right, k, j);
        set(out, index, i, j, (double)sum);
    }
    return out;
}

static long double wide_inner_product(matrices x, matrices y, int64_t index) {
    long double sum = 0;
    for (int64_t i = 0; i < x.rows; i++)
        for (int64_t j = 0; j < x.cols; j++)
            sum += (long double)get(x, index, i, j) * get(y, index, i, j);
    return sum;
}

double inner_product(matrices x, matrices y, int64_t index) {
    return (double)wide_inner_product(x, y, index);
}

double frobenius_norm(matrices m, int64_t index) {
    return (double)sqrtl(wide_inner_product(m, m, index));
}

/* Gaussian elimination with partial pivoting. */
double determinant(matrices m, int64_t index) {
    const matrices work = converted(cycled(m, index, 1), BSVD_FLOAT64);
    double *a = work.data, result = 1;
    const int64_t n = m.rows;
    for (int64_t k = 0; k < n && result != 0; k++) {
        int64_t pivot = k;
        for (int64_t i = k + 1; i < n; i++)
            if (fabs(a[i * n + k]) > fabs(a[pivot * n + k]))
                pivot = i;
        for (int64_t j = k; j < n; j++) {
            const double held = a[k * n + j];
            a[k * n + j] = a[pivot * n + j];
            a[pivot * n + j] = held;
        }
        result *= pivot == k ? a[k * n + k] : -a[k * n + k];
        for (int64_t i = k + 1; i < n; i++)
            for (int64_t j = k + 1; j < n; j++)
                a[i * n + j] -= a[i * n + k] / a[k * n + k] * a[k * n + j];
    }
    return result;
}
