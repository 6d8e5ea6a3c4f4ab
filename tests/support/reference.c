#include "reference.h"

#include "wide.h"

#include <math.h>
#include <stdlib.h>

enum { MAX_SWEEPS = 100 };

/* Makes two vectors orthogonal, and says whether that took a rotation. A vector whose square has
 * fallen to its `noise` is only rounding error, and would otherwise shrink for ever. */
static bool rotate(long double *x, long double *y, int64_t length, long double x_noise,
                   long double y_noise) {
    const long double xx = wide_dot(x, x, length), yy = wide_dot(y, y, length);
    const long double xy = wide_dot(x, y, length);
    if (xx <= x_noise || yy <= y_noise ||
        xy * xy <= (long double)length * LDBL_EPSILON * LDBL_EPSILON * xx * yy)
        return false;
    const long double zeta = (yy - xx) / (2 * xy);
    const long double tangent = copysignl(1, zeta) / (fabsl(zeta) + sqrtl(1 + zeta * zeta));
    const long double cosine = 1 / sqrtl(1 + tangent * tangent), sine = cosine * tangent;
    for (int64_t i = 0; i < length; i++) {
        const long double old_x = x[i];
        x[i] = cosine * old_x - sine * y[i];
        y[i] = sine * old_x + cosine * y[i];
    }
    return true;
}

static int larger_first(const void *left, const void *right) {
    const long double x = *(const long double *)left, y = *(const long double *)right;
    return (x < y) - (x > y);
}

static void jacobi_values(long double *vectors, int64_t k, int64_t length, long double *values) {
    long double *noise = values;
    for (int64_t p = 0; p < k; p++) {
        const long double *x = vectors + p * length;
        noise[p] = LDBL_EPSILON * LDBL_EPSILON * wide_dot(x, x, length);
    }
    bool rotated = true;
    for (int sweep = 0; sweep < MAX_SWEEPS && rotated; sweep++) {
        rotated = false;
        for (int64_t p = 0; p < k; p++)
            for (int64_t q = p + 1; q < k; q++)
                rotated |=
                    rotate(vectors + p * length, vectors + q * length, length, noise[p], noise[q]);
    }
    for (int64_t p = 0; p < k; p++) {
        const long double *x = vectors + p * length;
        values[p] = sqrtl(wide_dot(x, x, length));
    }
    qsort(values, (size_t)k, sizeof *values, larger_first);
}

long double *reference_values(const matrices *a) {
    const bool tall = a->rows >= a->cols;
    const int64_t k = tall ? a->cols : a->rows, length = tall ? a->rows : a->cols;
    long double *values = checked_alloc(a->count * k, sizeof *values);
    long double *vectors = checked_alloc(k * length, sizeof *vectors);
    for (int64_t b = 0; b < a->count; b++) {
        if (matrix_is_finite(a, b)) {
            wide_load(vectors, a, b, tall);
            jacobi_values(vectors, k, length, values + b * k);
        } else {
            for (int64_t i = 0; i < k; i++)
                values[b * k + i] = NAN;
        }
    }
    free(vectors);
    return values;
}
