#include "definitions.h"

#include "inputs.h"
#include "shapes.h"
#include "support/reference.h"

#include <float.h>
#include <math.h>

double rounding(shape size) { return 2 * (short_side(size) + 2) * eps(); }

static matrices wide(matrices m, int64_t index) {
    return converted(matrices_view(&m, index, 1), BSVD_FLOAT64);
}

static const long double *values_of(matrices a) { return keep(reference_values(&a)); }

static double sum_of(const long double *values, int64_t length) {
    long double sum = 0;
    for (int64_t i = 0; i < length; i++)
        sum += values[i];
    return (double)sum;
}

static void expect_number(const char *name, int64_t index, double actual, double expected,
                          double tolerance) {
    require(fabs(actual - expected) <= tolerance,
            "%s of matrix %ld is %.17g, not within %.3g of %.17g", name, index, actual, tolerance,
            expected);
}

static void expect_orthonormal(const char *name, matrices q, double tolerance) {
    const matrices tall = q.rows < q.cols ? transposed(q) : q;
    expect_near(name, product(transposed(tall), tall), identity(1, tall.cols, tall.cols),
                tolerance);
}

/* Value i, of those that the library finds in the precision under test, padded with zeros. */
static double found_value(matrices a, bool is_signed, int i) {
    const matrices given = converted(a, precision);
    const matrices s = solve(is_signed ? signed_svd_of(given) : svd_of(given)).s;
    return i < s.rows ? get(s, 0, i, 0) : 0;
}

/* What must not be zero for the result to be unique, as the library finds it. */
static double found_gap(operation op, matrices a) {
    const int last = (int)(op == OP_POLAR ? smaller(a.rows, a.cols) : a.cols) - 1;
    if (op == OP_POLAR)
        return found_value(a, false, last);
    if (op == OP_NULL_VECTOR)
        return found_value(a, false, last - 1) - found_value(a, false, last);
    return found_value(a, true, last - 1) + found_value(a, true, last);
}

/* No threshold is above 4 sqrt(k) eps of the largest value. A narrower gap counts only if the
 * entries determine it, so that the library has its leading digit, if the reference has that. */
static void expect_uniqueness(problem p, int64_t index, matrices a, double gap, double error) {
    const int32_t status = status_of(p, index);
    const double top = (double)values_of(a)[0];
    const double widest = 4 * sqrt((double)smaller(a.rows, a.cols)) * eps() * top;
    const bool is_narrow = gap <= widest + error;
    const bool is_found = fabs(found_gap(p.op, a) - gap) < gap / 2 + (double)LDBL_EPSILON * top;
    require(status == BSVD_STATUS_NOT_UNIQUE ? is_narrow : status == 0 && (!is_narrow || is_found),
            "status[%ld] is %d at a gap of %.3g, where the widest threshold is %.3g", index, status,
            gap, widest);
}

/* Of all rotations R, the nearest to A has the largest <R, A>: the sum of the signed values. That
 * is flat at its top, so R'A must be symmetric too. Errors are measured against `magnitude`. Gives
 * the sum. */
static double expect_rotation_of(problem p, int64_t index, matrices a, double magnitude) {
    const int n = (int)a.rows;
    const double tolerance = rounding((shape){n, n});
    const matrices r = wide(p.rotation, index), stretch = product(transposed(r), a);
    expect_orthonormal("R'R", r, tolerance);
    require(determinant(r, 0) > 0, "det rotation[%ld] is not +1", index);
    expect_near("R'A", stretch, transposed(stretch), tolerance * magnitude);

    const long double *s = values_of(a);
    const double last = (double)s[n - 1] * (signbit(determinant(a, 0)) ? -1 : 1);
    const double best = sum_of(s, n - 1) + last;
    expect_number("<R, A>", index, inner_product(r, a, 0), best, tolerance * sqrt(n) * magnitude);
    expect_uniqueness(p, index, a, n > 1 ? (double)s[n - 2] + last : INFINITY,
                      12 * eps() * magnitude);
    return best;
}

void expect_nearest_rotation(problem p) {
    for (int64_t index = 0; index < p.a.count; index++) {
        const matrices a = wide(p.a, index);
        expect_rotation_of(p, index, a, (double)values_of(a)[0]);
    }
}

/* A symmetric P = Q'A is semidefinite if its trace is the sum of the values. */
void expect_polar(problem p) {
    const shape size = problem_shape(p);
    const int k = short_side(size);
    expect_same_bits("p", p.p, transposed(p.p));
    for (int64_t index = 0; index < p.a.count; index++) {
        const matrices a = wide(p.a, index), q = wide(p.q, index), stretch = wide(p.p, index);
        const long double *s = values_of(a);
        const double top = (double)s[0], sum = sum_of(s, k);
        expect_orthonormal("Q'Q", q, rounding(size));
        expect_near("Q P", product(q, stretch), a, rounding(size) * top);
        expect_near("p", stretch, product(transposed(q), a), rounding(size) * top);
        expect_number("<Q, A>", index, inner_product(q, a, 0), sum, rounding(size) * sum);
        expect_uniqueness(p, index, a, (double)s[k - 1], 12 * eps() * top);
    }
}

void expect_null_vector(problem p) {
    const shape size = problem_shape(p);
    const int n = size.cols;
    for (int64_t index = 0; index < p.a.count; index++) {
        const matrices a = wide(p.a, index), v = wide(p.v, index);
        const long double *s = values_of(a);
        const double last = n <= size.rows ? (double)s[n - 1] : 0;
        const double next = n > 1 && n - 1 <= size.rows ? (double)s[n - 2] : 0;
        const double error = rounding(size) * (double)s[0];
        expect_number("|v|", index, frobenius_norm(v, 0), 1, rounding(size));
        expect_number("|A v|", index, frobenius_norm(product(a, v), 0), last, error);
        /* Two zeros of the padding are exactly equal. */
        expect_uniqueness(p, index, a, n > 1 ? next - last : INFINITY,
                          n - 1 > size.rows ? 0 : error);
    }
}

void expect_spectral(problem p) {
    expect_status(p, 0);
    for (int64_t index = 0; index < p.y.count; index++) {
        const matrices values = wide(p.values, index);
        expect_near("y", wide(p.y, index),
                    product(scaled_columns(wide(p.u, index), values), wide(p.vh, index)),
                    2 * eps() * frobenius_norm(values, 0));
    }
}

/* A cloud's weighted mean, and its points less that mean, times the roots of their shares of the
 * weight. Points of weight zero become zero. */
typedef struct cloud {
    matrices mean, spread;
} cloud;

static cloud centred(matrices points, matrices weights) {
    const cloud c = {block(transposed(points), 0, 0, points.cols, 1), copied(points)};
    for (int64_t j = 0; j < points.cols; j++) {
        long double total = 0, mean = 0;
        for (int64_t i = 0; i < points.rows; i++) {
            const double w = get(weights, 0, i, 0);
            total += w;
            mean += w > 0 ? w / total * (get(points, 0, i, j) - mean) : 0;
        }
        set(c.mean, 0, j, 0, (double)mean);
        for (int64_t i = 0; i < points.rows; i++) {
            const double w = get(weights, 0, i, 0);
            set(c.spread, 0, i, j,
                w > 0 ? (double)(sqrtl(w / total) * (get(points, 0, i, j) - mean)) : 0);
        }
    }
    return c;
}

void expect_best_fit(problem p) {
    const double tolerance = rounding((shape){(int)p.x.cols, (int)p.x.cols});
    for (int64_t index = 0; index < p.x.count; index++) {
        const matrices weights =
            is_present(p.weights) ? wide(p.weights, index) : filled(1, p.x.rows, 1, 1);
        const cloud x = centred(wide(p.x, index), weights), y = centred(wide(p.y, index), weights);
        const double of_x = frobenius_norm(x.spread, 0), of_y = frobenius_norm(y.spread, 0);
        const bool fits_scale = p.options.flags & BSVD_FIT_SCALE;
        const double c = get(p.scale, index, 0, 0);
        if (fits_scale && of_x == 0) {
            require(status_of(p, index) == BSVD_STATUS_NOT_UNIQUE && c == 1,
                    "points that coincide have status %d and scale %g", status_of(p, index), c);
        } else {
            const double best =
                expect_rotation_of(p, index, product(transposed(y.spread), x.spread), of_x * of_y);
            expect_number("the scale", index, c, fits_scale ? best / of_x / of_x : 1,
                          fits_scale ? tolerance * of_y / of_x : 0);
        }
        const double reach =
            frobenius_norm(y.mean, 0) + of_y + fabs(c) * (frobenius_norm(x.mean, 0) + of_x);
        expect_near("translation", wide(p.translation, index),
                    combined(1, y.mean, -c, product(wide(p.rotation, index), x.mean)),
                    tolerance * reach);
    }
}

/* The eigenvalues' magnitudes add up to the trace only if none is negative. */
static void expect_semidefinite(const char *name, int64_t index, matrices x, double tolerance) {
    const double trace = inner_product(x, identity(1, x.rows, x.cols), 0);
    expect_number(name, index, trace, sum_of(values_of(x), x.rows), tolerance * (double)x.rows);
}

/* X is the nearest semidefinite matrix to a symmetric H exactly if X and X - H are semidefinite,
 * and their product is zero. */
void expect_projection(problem p) {
    p.options.flags &= ~(uint32_t)BSVD_PROJECT;
    const matrices plain = solve(p).jacobian;
    p.options.flags |= BSVD_PROJECT;
    const matrices projected = solve(p).jacobian;
    expect_same_bits("jacobian", projected, transposed(projected));
    for (int64_t index = 0; index < plain.count; index++) {
        const matrices h = symmetric_part(wide(plain, index)), x = wide(projected, index);
        const matrices rest = combined(1, x, -1, h);
        const double size = (double)values_of(wide(plain, index))[0];
        const double tolerance = 2 * rounding(problem_shape(p)) * size;
        expect_semidefinite("the trace of X", index, x, tolerance);
        expect_semidefinite("the trace of X - H", index, rest, tolerance);
        expect_near("X (X - H)", product(x, rest), zeros_like(x), tolerance * size);
    }
}
