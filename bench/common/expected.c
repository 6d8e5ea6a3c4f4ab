#include "expected.h"

#include "support/lapack_factors.h"

#include <lapacke.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define ENTRY(m, i, j) ((double *)(m).data)[(i) * (m).cols + (j)]

double spectral_function(double s) { return copysign(log1p(fabs(s)), s); }
double spectral_slope(double s) { return 1 / (1 + fabs(s)); }

static matrices zeros(int64_t rows, int64_t cols) {
    return (matrices){checked_alloc(rows * cols, sizeof(double)), BSVD_FLOAT64, 1, rows, cols};
}

/* A B, or A' B. */
static matrices product(matrices a, bool transpose, matrices b) {
    const matrices c = zeros(transpose ? a.cols : a.rows, b.cols);
    for (int64_t i = 0; i < c.rows; i++)
        for (int64_t j = 0; j < c.cols; j++) {
            long double sum = 0;
            for (int64_t p = 0; p < b.rows; p++)
                sum += (long double)(transpose ? ENTRY(a, p, i) : ENTRY(a, i, p)) * ENTRY(b, p, j);
            ENTRY(c, i, j) = (double)sum;
        }
    return c;
}

static void scale_row(matrices m, int64_t row, double factor) {
    for (int64_t j = 0; j < m.cols; j++)
        ENTRY(m, row, j) *= factor;
}

/* U diag(S) Vh, after the caller has changed S. It frees the factors. */
static matrices recomposed(factors *f) {
    for (int64_t p = 0; p < f->s.rows; p++)
        scale_row(f->vh, p, ENTRY(f->s, p, 0));
    const matrices whole = product(f->u, false, f->vh);
    factors_free(f);
    return whole;
}

/* +1 or -1, whichever turns a row of Vh towards vector `index` of those that `hints` holds. */
static double sign_towards(matrices vh, int64_t row, matrices hints, int64_t index) {
    hints.rows = hints.rows * hints.cols / vh.cols;
    hints.cols = vh.cols;
    double dot = 0;
    for (int64_t j = 0; j < vh.cols; j++)
        dot += ENTRY(vh, row, j) * matrices_get(&hints, 0, index, j);
    return copysign(1, dot);
}

void expected_svd(const matrices *slots, matrices *outputs) {
    const factors f = gesvd_factors(&slots[IN_A], NULL);
    for (int64_t p = 0; p < f.s.rows; p++) {
        const double sign = sign_towards(f.vh, p, slots[OUT_VH], p);
        scale_row(f.vh, p, sign);
        for (int64_t i = 0; i < f.u.rows; i++)
            ENTRY(f.u, i, p) *= sign;
    }
    outputs[0] = f.u;
    outputs[1] = f.s;
    outputs[2] = f.vh;
    free(f.status);
}

static matrices values_of(factors f) {
    const matrices values = matrices_converted(&f.s, BSVD_FLOAT64);
    factors_free(&f);
    return values;
}

void expected_svdvals(const matrices *slots, matrices *outputs) {
    outputs[0] = values_of(gesvd_factors(&slots[IN_A], NULL));
}

/* Of A's symmetric part, so that central differences give the symmetric gradient. */
static factors eigen_factors(matrices a) {
    for (int64_t i = 0; i < a.rows; i++)
        for (int64_t j = 0; j < i; j++)
            ENTRY(a, i, j) = ENTRY(a, j, i) = ENTRY(a, i, j) / 2 + ENTRY(a, j, i) / 2;
    return syevd_factors(&a, NULL);
}

void expected_eigh(const matrices *slots, matrices *outputs) {
    factors f = eigen_factors(slots[IN_A]);
    matrices hints = matrices_transposed(&slots[OUT_U]);
    for (int64_t p = 0; p < f.s.rows; p++)
        scale_row(f.vh, p, sign_towards(f.vh, p, hints, p));
    outputs[0] = matrices_transposed(&f.vh);
    outputs[1] = values_of(f);
    matrices_free(&hints);
}

void expected_eigvalsh(const matrices *slots, matrices *outputs) {
    outputs[0] = values_of(eigen_factors(slots[IN_A]));
}

void expected_matmul(const matrices *slots, matrices *outputs) {
    outputs[0] = product(slots[IN_A], false, slots[IN_B]);
}

void expected_covariance(const matrices *slots, matrices *outputs) {
    outputs[0] = product(slots[IN_A], true, slots[IN_B]);
}

static double determinant_sign(matrices square) {
    const lapack_int n = (lapack_int)square.rows;
    matrices lu = matrices_converted(&square, BSVD_FLOAT64);
    lapack_int *pivots = checked_alloc(n, sizeof *pivots);
    LAPACKE_dgetrf_work(LAPACK_COL_MAJOR, n, n, lu.data, n, pivots);
    double sign = 1;
    for (lapack_int p = 0; p < n; p++)
        sign *= copysign(1, pivots[p] == p + 1 ? ENTRY(lu, p, p) : -ENTRY(lu, p, p));
    free(pivots);
    matrices_free(&lu);
    return sign;
}

static matrices rotation_of(matrices a) {
    factors f = gesvd_factors(&a, NULL);
    for (int64_t p = 0; p < a.rows; p++)
        ENTRY(f.s, p, 0) = p + 1 < a.rows ? 1 : determinant_sign(f.u) * determinant_sign(f.vh);
    return recomposed(&f);
}

void expected_rotation(const matrices *slots, matrices *outputs) {
    outputs[0] = rotation_of(slots[IN_A]);
}

void expected_polar(const matrices *slots, matrices *outputs) {
    factors f = gesvd_factors(&slots[IN_A], NULL);
    outputs[0] = product(f.u, false, f.vh);
    outputs[1] = product(outputs[0], true, slots[IN_A]);
    factors_free(&f);
}

void expected_null_vector(const matrices *slots, matrices *outputs) {
    const matrices a = slots[IN_A];
    /* Rows of zeros make the thin Vh of a wide matrix the full one. */
    matrices padded = zeros(a.rows > a.cols ? a.rows : a.cols, a.cols);
    memcpy(padded.data, a.data, matrices_bytes(&a));
    factors f = gesvd_factors(&padded, NULL);
    const double sign = sign_towards(f.vh, a.cols - 1, slots[OUT_0], 0);
    outputs[0] = zeros(a.cols, 1);
    for (int64_t j = 0; j < a.cols; j++)
        ENTRY(outputs[0], j, 0) = sign * ENTRY(f.vh, a.cols - 1, j);
    factors_free(&f);
    matrices_free(&padded);
}

void expected_pinv(const matrices *slots, matrices *outputs) {
    factors f = gesvd_factors(&slots[IN_A], NULL);
    const double cutoff = (double)f.s.rows * dtype_eps(slots[OUT_0].dtype) * ENTRY(f.s, 0, 0);
    for (int64_t p = 0; p < f.s.rows; p++)
        ENTRY(f.s, p, 0) = ENTRY(f.s, p, 0) > cutoff ? 1 / ENTRY(f.s, p, 0) : 0;
    matrices transposed = recomposed(&f);
    outputs[0] = matrices_transposed(&transposed);
    matrices_free(&transposed);
}

static matrices mapped(factors f) {
    for (int64_t p = 0; p < f.s.rows; p++)
        ENTRY(f.s, p, 0) = spectral_function(ENTRY(f.s, p, 0));
    return recomposed(&f);
}

void expected_spectral(const matrices *slots, matrices *outputs) {
    outputs[0] = mapped(gesvd_factors(&slots[IN_A], NULL));
}

void expected_hermitian(const matrices *slots, matrices *outputs) {
    outputs[0] = mapped(eigen_factors(slots[IN_A]));
}

/* Subtracts the mean from the points, and returns it. */
static matrices centre(matrices points) {
    const matrices mean = zeros(points.cols, 1);
    for (int64_t j = 0; j < points.cols; j++) {
        long double sum = 0;
        for (int64_t i = 0; i < points.rows; i++)
            sum += ENTRY(points, i, j);
        ENTRY(mean, j, 0) = (double)(sum / (long double)points.rows);
        for (int64_t i = 0; i < points.rows; i++)
            ENTRY(points, i, j) -= ENTRY(mean, j, 0);
    }
    return mean;
}

void expected_procrustes(const matrices *slots, matrices *outputs) {
    const matrices x = slots[IN_A], y = slots[IN_B];
    matrices of_x = centre(x), of_y = centre(y), covariance = product(y, true, x);
    outputs[0] = rotation_of(covariance);
    outputs[1] = product(outputs[0], false, of_x);
    for (int64_t i = 0; i < x.cols; i++)
        ENTRY(outputs[1], i, 0) = ENTRY(of_y, i, 0) - ENTRY(outputs[1], i, 0);
    matrices_free(&of_x);
    matrices_free(&of_y);
    matrices_free(&covariance);
}
