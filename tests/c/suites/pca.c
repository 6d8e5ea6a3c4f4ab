/* The accuracy of pca and of the weighted null vector, in long double and beside gesvd's. */
#include "suites.h"

#include "support/bounds.h"
#include "support/lapack_factors.h"
#include "support/measures.h"
#include "support/reference.h"
#include "support/wide.h"

typedef enum cloud { ROUND, FLAT, THIN, FAR, GRADED, HEAVY, STRAY, TINY, VAST, CLOUDS } cloud;

static const char *const cloud_names[CLOUDS] = {"Gaussian",
                                                "flat",
                                                "thin",
                                                "far from the origin",
                                                "graded",
                                                "one heavy point",
                                                "one light, distant point",
                                                "tiny",
                                                "huge"};

/* Points by dimensions. */
static const shape sizes[] = {
    {7, 1},   {300, 1},  {3, 2},   {20, 2},   {600, 2},  {2, 3},   {4, 3},   {8, 3}, {30, 3},
    {256, 3}, {1000, 3}, {3, 4},   {12, 4},   {130, 4},  {40, 5},  {300, 6}, {4, 7}, {20, 8},
    {8, 9},   {50, 10},  {24, 11}, {270, 12}, {8300, 2}, {70, 33}, {80, 70}};

static double coordinate(cloud kind, double normal, int64_t i, int64_t j, int64_t d) {
    const int grades = in_float32() ? 40 : 330;
    switch (kind) {
    case FLAT:
        return j == d / 2 ? 3.7 : normal;
    case FAR:
        return normal + (j % 2 ? -0.007 : 0.01) / eps();
    case GRADED:
        return ldexp(normal + 1, grades / 2 - (int)(grades * (j * 13 % d) / larger(d - 1, 1)));
    case HEAVY:
        return normal + 5;
    case STRAY:
        return i == 0 ? 1e5 + normal : normal;
    case TINY:
        return normal * sqrt(dtype_min(precision)) / eps();
    case VAST:
        return normal * sqrt(dtype_max(precision)) / 16;
    default:
        return normal;
    }
}

static double weight_factor(cloud kind, int64_t i, int64_t n) {
    if (kind == HEAVY)
        return i == 2 * n / 3 ? 1e12 : ldexp(1, (int)(i * 7 % 17) - 8);
    return kind == TINY ? 1e-30 : kind == VAST ? 1e30 : kind == STRAY && i == 0 ? 1e-10 : 1;
}

/* `each` clouds of every kind. A thin one is turned, and down to eps^(3/4) of its width. */
static problem clouds_of(operation op, shape size, uint32_t flags, int each) {
    const matrices a = gaussian(CLOUDS * each, size.rows, size.cols, 411);
    const matrices widths = filled(each, short_side(size), 1, 0);
    FOR_ENTRIES(widths, index, i, j) {
        set(widths, index, i, j, pow(eps(), 0.75 * (double)i / (double)larger(widths.rows - 1, 1)));
    }
    const matrices thin = with_values(widths, size, 412);
    FOR_ENTRIES(a, index, i, j) {
        const cloud kind = (cloud)(index / each);
        set(a, index, i, j,
            kind == THIN ? get(thin, index % each, i, j)
                         : coordinate(kind, get(a, index, i, j), i, j, size.cols));
    }
    const problem p = geometry_of(op, a, flags);
    FOR_ENTRIES(p.weights, index, i, j) {
        set(p.weights, index, i, j,
            get(p.weights, index, i, j) * weight_factor((cloud)(index / each), i, size.rows));
    }
    return p;
}

static int clouds_of_each_kind(shape size) {
    return (int)larger(1, smaller(1000 / (size.rows * size.cols), 6));
}

/* The matrix whose SVD is wanted: each row less the mean, times the root of its share of the
 * weight. Rows of zeros make it at least square. */
typedef struct centred {
    long double *rows, *mean;
    matrices rounded; /* to float64 */
} centred;

static centred centred_cloud(problem p, int64_t index, bool centres) {
    const matrices a = p.arg[lead_of(p.op)];
    const int64_t n = a.rows, d = a.cols;
    const centred c = {keep(checked_alloc(larger(n, d) * d, sizeof *c.rows)),
                       keep(checked_alloc(d, sizeof *c.mean)),
                       kept_batch(matrices_new(BSVD_FLOAT64, 1, larger(n, d), d))};
    long double *shares = keep(checked_alloc(2 * n, sizeof *shares)), *offsets = shares + n;
    long double total = 0;
    int64_t heaviest = 0;
    wide_load(shares, &p.weights, index, false);
    for (int64_t i = 0; i < n; i++) {
        total += shares[i];
        heaviest = shares[i] > shares[heaviest] ? i : heaviest;
    }
    for (int64_t j = 0; j < d; j++) {
        const long double origin = centres ? get(a, index, heaviest, j) : 0;
        for (int64_t i = 0; i < n; i++)
            offsets[i] = get(a, index, i, j) - origin;
        const long double shift = centres ? wide_dot(shares, offsets, n) / total : 0;
        c.mean[j] = origin + shift;
        for (int64_t i = 0; i < n; i++)
            c.rows[i * d + j] = sqrtl(shares[i] / total) * (offsets[i] - shift);
    }
    FOR_ENTRIES(c.rounded, only, i, j) { set(c.rounded, only, i, j, (double)c.rows[i * d + j]); }
    return c;
}

/* In eps. A change of the rows by `roots` or `axes` eps of the largest root explains the first two.
 */
typedef struct errors {
    double roots, axes, orthogonality;
} errors;

static double worse(double so_far, long double error) {
    return isnan(error) ? INFINITY : fmax(so_far, (double)(error / eps()));
}

/* The rows' coordinates along each axis in turn. */
static long double *along(const centred *c, const long double *axes, int64_t count) {
    const int64_t n = c->rounded.rows, d = c->rounded.cols;
    long double *y = keep(checked_alloc(count * n, sizeof *y));
    for (int64_t j = 0; j < count; j++)
        for (int64_t i = 0; i < n; i++)
            y[j * n + i] = wide_dot(c->rows + i * d, axes + j * d, d);
    return y;
}

static void measure(errors *worst, const centred *c, matrices values, bool squared, matrices axes) {
    const int64_t n = c->rounded.rows, d = c->rounded.cols;
    long double *v = keep(checked_alloc(d * d + d, sizeof *v)), *norms = v + d * d, skew = 0;
    wide_load(v, &axes, 0, false);
    const long double *y = along(c, v, d);
    for (int64_t i = 0; i < d; i++) {
        const long double value = get(values, 0, i, 0);
        norms[i] = sqrtl(wide_dot(y + i * n, y + i * n, n));
        const long double largest = norms[0] + LDBL_MIN;
        worst->roots =
            worse(worst->roots, fabsl((squared ? sqrtl(value) : value) - norms[i]) / largest);
        for (int64_t j = 0; j <= i; j++) {
            const long double dot = wide_dot(v + i * d, v + j * d, d) - (i == j);
            skew += (i == j ? 1 : 2) * dot * dot;
            if (j < i)
                worst->axes = worse(worst->axes, fabsl(wide_dot(y + i * n, y + j * n, n)) /
                                                     largest / (norms[i] + norms[j] + LDBL_MIN));
        }
    }
    worst->orthogonality = worse(worst->orthogonality, sqrtl(skew));
}

static factors kept_gesvd(matrices a) {
    const factors f = gesvd_factors(&a, NULL);
    return (factors){kept_batch(f.u), kept_batch(f.s), kept_batch(f.vh), keep(f.status)};
}

static void expect_mean(matrices mean, const centred *c) {
    const matrices columns = transposed(c->rounded);
    for (int64_t j = 0; j < mean.rows; j++) {
        const double spread = frobenius_norm(block(columns, j, 0, 1, columns.cols), 0);
        require(fabsl(get(mean, 0, j, 0) - c->mean[j]) <= eps() * (fabsl(c->mean[j]) + 8 * spread),
                "mean %ld is %.17g, not %.17Lg", j, get(mean, 0, j, 0), c->mean[j]);
    }
}

/* So the variance across a flat cloud is exactly 0. */
static void expect_each_root(matrices variances, const centred *c) {
    const long double *exact = keep(reference_values(&c->rounded));
    for (int64_t j = 0; j < variances.rows; j++) {
        const long double root = sqrtl(get(variances, 0, j, 0));
        require(fabsl(root - exact[j]) <= BOUND_GRADED_VALUES * eps() * exact[j],
                "root %ld is %.17Lg, not %.17Lg", j, root, exact[j]);
    }
}

static void expect_within(const char *name, double ours, double theirs) {
    require(ours <= bound_from_gesvd(theirs, 1.5), "the error of %s is %.3g eps, and gesvd's %.3g",
            name, ours, theirs);
}

/* gesvd has the advantage of rows that were centred and weighted with a single rounding. */
static void check_kind(problem p, cloud kind, int each) {
    const bool centres = !(p.options.flags & BSVD_NO_CENTER);
    const bool is_tall = p.points.rows >= 2 * p.points.cols;
    errors ours = {0}, theirs = {0};
    detail("%s", cloud_names[kind]);
    for (int64_t index = kind * each; index < (kind + 1) * each; index++) {
        const centred c = centred_cloud(p, index, centres);
        const matrices variances = cycled(p.variances, index, 1);
        const int32_t allowed = kind == ROUND && is_tall ? 0 : BSVD_STATUS_NOT_UNIQUE;
        require(!(status_of(p, index) & ~allowed), "the status is %d", status_of(p, index));
        require(values_descend(&variances, 0), "the variances do not descend");
        require(signs_follow_rule(&p.axes, index, p.axes.rows), "the axes break the sign rule");
        if (centres)
            expect_mean(cycled(p.mean, index, 1), &c);
        if ((kind == GRADED || kind == FLAT) && is_tall && centres)
            expect_each_root(variances, &c);
        const factors peer = kept_gesvd(converted(c.rounded, precision));
        measure(&ours, &c, variances, true, cycled(p.axes, index, 1));
        measure(&theirs, &c, peer.s, false, peer.vh);
    }
    expect_within("the roots", ours.roots, theirs.roots);
    expect_within("the axes", ours.axes, theirs.axes);
    expect_within("orthogonality", ours.orthogonality, theirs.orthogonality);
}

START_TEST(as_accurate_as_gesvd) {
    const shape size = sizes[_i];
    const int each = clouds_of_each_kind(size);
    for (int centres = size.rows * size.cols > 600; centres < 2; centres++) {
        describe("%dx%d%s", size.rows, size.cols, centres ? "" : ", not centred");
        const problem p = solve(clouds_of(OP_PCA, size, centres ? 0 : BSVD_NO_CENTER, each));
        for (cloud kind = 0; kind < CLOUDS; kind++)
            check_kind(p, kind, each);
        if (!centres)
            expect_same_bits("mean", p.mean, zeros_like(p.mean));
    }
}
END_TEST

/* With r = A'A v - |A v|^2 v, a change of A by a few eps must explain the part of r along each of
 * gesvd's vectors. Their own errors are of the second order in that. */
static void check_null_vector(problem p, int64_t index) {
    const centred c = centred_cloud(p, index, false);
    const factors peer = kept_gesvd(c.rounded);
    const int64_t n = c.rounded.rows, d = c.rounded.cols;
    const matrices found = transposed(cycled(p.v, index, 1));
    const double error = BOUND_ALWAYS_PASSES * eps() * get(peer.s, 0, 0, 0);
    long double *v = keep(checked_alloc(d + d * d, sizeof *v)), *others = v + d;
    wide_load(v, &found, 0, false);
    wide_load(others, &peer.vh, 0, false);
    const long double *y = along(&c, v, d + 1), square = wide_dot(y, y, n);

    require(!(status_of(p, index) & ~BSVD_STATUS_NOT_UNIQUE), "status %d", status_of(p, index));
    require(signs_follow_rule(&found, 0, 1), "v breaks the sign rule");
    require(fabs(frobenius_norm(found, 0) - 1) <= BOUND_ALWAYS_PASSES * eps(), "v is not a unit");
    require(sqrtl(square) <= get(peer.s, 0, d - 1, 0) + error, "|A v| is %.17Lg, not %.17g",
            sqrtl(square), get(peer.s, 0, d - 1, 0));
    for (int64_t j = 0; j < d - 1; j++) {
        const long double part =
            wide_dot(y, y + (j + 1) * n, n) - square * wide_dot(v, others + j * d, d);
        require(fabsl(part) <= error * (get(peer.s, 0, j, 0) + sqrtl(square) + error),
                "v leans towards vector %ld, by a residual of %.3Lg", j, part);
    }
}

START_TEST(the_null_vector_is_that_of_gesvd) {
    const shape size = sizes[_i];
    const int each = (clouds_of_each_kind(size) + 1) / 2;
    describe("%dx%d", size.rows, size.cols);
    const problem p = solve(clouds_of(OP_NULL_VECTOR_OF_SETS, size, 0, each));
    for (int64_t index = 0; index < p.a.count; index++) {
        detail("%s", cloud_names[index / each]);
        check_null_vector(p, index);
    }
}
END_TEST

void pca_tests(TCase *tests) {
    const int affordable = LENGTH(sizes) - on_portable();
    tcase_add_loop_test(tests, as_accurate_as_gesvd, 0, affordable);
    tcase_add_loop_test(tests, the_null_vector_is_that_of_gesvd, 0, affordable);
}
