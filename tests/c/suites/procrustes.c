/* What only a fit of point clouds has: weights, degenerate clouds, and a distant origin. */
#include "suites.h"

#include "harness/definitions.h"
#include "harness/victim.h"

enum { SPAN = 256, NOT_UNIQUE = BSVD_STATUS_NOT_UNIQUE };

/* Points by dimensions. A span of points is summed at a time, and SPAN spans are merged at a time.
 */
static const shape clouds[] = {{8, 2},   {9, 3},    {20, 1},  {20, 4},   {100, 3},
                               {257, 2}, {1000, 3}, {800, 7}, {70000, 3}};

/* A loop over the clouds takes each with and then without a scale, but the last only with. */
static problem fit_of(int number) {
    const shape size = clouds[number / 2];
    const uint32_t flags = number % 2 ? 0 : BSVD_FIT_SCALE;
    describe("%dx%d, flags %u", size.rows, size.cols, flags);
    const int count = size.rows > 1000 ? 2 : 5;
    return geometry_of(OP_PROCRUSTES_BACKWARD, gaussian(count, size.rows, size.cols, 261), flags);
}

static matrices moved(matrices points, double distance) {
    const matrices out = copied(points);
    FOR_ENTRIES(out, index, i, j) {
        set(out, index, i, j, get(out, index, i, j) + distance * (j % 2 ? -0.7 : 1));
    }
    return out;
}

START_TEST(an_exact_motion_is_recovered) {
    problem p = forward_for(fit_of(_i));
    const int d = (int)p.x.cols;
    const double c = p.options.flags ? 2.5 : 1, tolerance = 2 * rounding((shape){d, d});
    const matrices turn = solve(geometry_of(OP_ROTATION, gaussian(1, d, d, 262), 0)).rotation;
    p.y = moved(scaled(product(p.x, transposed(turn)), c), 3);
    p = solve(p);
    expect_status(p, 0);
    expect_near("rotation", p.rotation, turn, tolerance);
    expect_near("scale", p.scale, MATRIX(1, 1, c), c * tolerance);
    expect_near("translation", p.translation, transposed(moved(filled(1, 1, d, 0), 3)),
                3 * tolerance);
}
END_TEST

/* The sum of products less the product of sums would keep no digit of the covariance. */
START_TEST(far_from_the_origin) {
    const double distance = in_float32() ? 1e4 : 1e3;
    problem p = fit_of(_i);
    p.x = moved(p.x, distance);
    p.y = moved(p.y, -2 * distance);
    expect_best_fit(solve(forward_for(p)));
    if (!in_float32())
        return;
    const problem narrow = solve(p), wide = solve(problem_converted(p, BSVD_FLOAT64));
    expect_relatively_near("grad_x", narrow.grad_x, wide.grad_x, 1e-5);
    expect_relatively_near("grad_y", narrow.grad_y, wide.grad_y, 1e-5);
    expect_relatively_near("grad_weights", narrow.grad_weights, wide.grad_weights, 1e-5);
}
END_TEST

START_TEST(huge_and_tiny_coordinates_and_weights) {
    const problem usual = problem_cycled(forward_for(fit_of(_i)), 0, 1);
    for (int i = 0; i < 4; i++) {
        const double length = i % 2 ? 1e30 : 1e-30, weight = i / 2 ? 1e30 : 1e-30;
        detail("coordinates of %g, weights of %g", length, weight);
        expect_best_fit(solve(procrustes_of(scaled(usual.x, length), scaled(usual.y, length),
                                            scaled(usual.weights, weight), usual.options.flags)));
    }
}
END_TEST

/* Of a long cloud, the first span and a later one, or the first SPAN spans; and every third point.
 */
static bool is_ignored(int64_t point, int64_t points) {
    const int64_t span = point / SPAN;
    return point % 3 == 0 || (points > 3 * SPAN && (span == 0 || span == 2)) ||
           (points > SPAN * SPAN && span < SPAN);
}

static matrices with_ignored_points(matrices m, double value) {
    const matrices out = copied(m);
    FOR_ENTRIES(out, index, i, j) {
        if (is_ignored(i, m.rows))
            set(out, index, i, j, value);
    }
    return out;
}

START_TEST(a_point_of_weight_zero_is_ignored) {
    problem clean = fit_of(_i);
    clean.weights = with_ignored_points(clean.weights, _i % 2 ? 0.0 : -0.0);
    clean = solve(clean);
    const problem forward = solve(forward_for(clean));
    expect_best_fit(forward);
    expect_status(clean, 0);
    expect_same_bits("grad_x", clean.grad_x, with_ignored_points(clean.grad_x, 0));
    expect_same_bits("grad_y", clean.grad_y, with_ignored_points(clean.grad_y, 0));

    const double strays[] = {NAN, -INFINITY, dtype_max(precision)};
    for (int i = 0; i < LENGTH(strays); i++) {
        detail("points at %g", strays[i]);
        problem p = clean;
        p.x = with_ignored_points(p.x, strays[i]);
        p.y = with_ignored_points(p.y, strays[i]);
        expect_same_outputs(solve(forward_for(p)), forward);
        p = solve(p);
        expect_status(p, 0);
        expect_finite("grad_weights", p.grad_weights);
        if (isfinite(strays[i]))
            p.grad_weights = with_ignored_points(p.grad_weights, 0);
        problem expected = clean;
        expected.grad_weights = with_ignored_points(clean.grad_weights, 0);
        expect_same_outputs(p, expected);
    }
}
END_TEST

/* A GPU has a kernel for each number of dimensions up to 8, and a shorter way for whole spans
 * without weights, which takes a cloud with a short span only if it is long. One cloud is not
 * finite, and another is subnormal. */
START_TEST(absent_weights_are_ones) {
    const int d = _i, counts[] = {5, SPAN / 2, SPAN - 1, 2 * SPAN, 2 * SPAN + 40, 410 * SPAN + 40};
    for (int i = 0; i < LENGTH(counts) - !(on_gpu() && d == 3); i++) {
        const int n = counts[i];
        describe("%dx%d", n, d);
        const matrices x = moved(gaussian(5, n, d, 274), 3), y = gaussian(5, n, d, 275);
        set(y, 1, 2, 0, i % 2 ? NAN : -INFINITY);
        for (int entry = 0; entry < n * d; entry++)
            set(x, 3, entry / d, entry % d,
                get(y, 0, entry / d, entry % d) * dtype_min(precision) / 8);
        const problem p = solve(procrustes_of(x, y, ABSENT, BSVD_FIT_SCALE));
        expect_repeats(p, (setup){.context = &baseline});
        expect_same_outputs(solve(procrustes_of(x, y, filled(5, n, 1, 1), BSVD_FIT_SCALE)), p);
    }
}
END_TEST

static void check_bad_points(problem clean) {
    const int64_t n = clean.x.rows, victim = victim_index(clean);
    const struct {
        int64_t first, end;
        double weight;
        int32_t status;
    } cases[] = {{0, 1, -1, BSVD_STATUS_INVALID},
                 {n - 1, n, -dtype_min(precision) * eps(), BSVD_STATUS_INVALID},
                 {0, n, 0, BSVD_STATUS_INVALID},
                 {0, n, -1, BSVD_STATUS_INVALID},
                 {n - 2, n - 1, NAN, BSVD_STATUS_NOT_FINITE}};
    for (int i = 0; i < LENGTH(cases); i++) {
        detail("%s, case %d", operation_name(clean.op), i);
        problem p = clean;
        p.weights = copied(p.weights);
        for (int64_t point = cases[i].first; point < cases[i].end; point++)
            set(p.weights, victim, point, 0, cases[i].weight);
        expect_only_victim_lost(p, clean, cases[i].status);
    }
    check_not_finite(clean, ARG_Y);
}

START_TEST(bad_points) { check_both_directions(fit_of(2 * _i + _i % 2), check_bad_points); }
END_TEST

static problem checked_fit(matrices x, matrices y, uint32_t flags, int32_t status) {
    const problem p = solve(procrustes_of(x, y, ABSENT, flags)), backward = solve(backward_for(p));
    expect_status(p, status);
    expect_best_fit(p);
    for (int64_t index = 0; index < x.count; index++)
        require((status_of(backward, index) & ~(status ? BSVD_STATUS_DROPPED_TERM : 0)) == status,
                "status[%ld] of the backward is %d", index, status_of(backward, index));
    expect_status_fits_outputs(backward);
    return p;
}

/* Points that span only `rank` dimensions, which are not along the axes. */
static matrices flat_cloud(int64_t points, int d, int rank) {
    return moved(product(gaussian(3, points, rank, 263),
                         with_values(filled(3, rank, 1, 1), (shape){rank, d}, 264)),
                 1);
}

static matrices mirrored(matrices points) {
    const matrices mirror = filled(points.count, points.cols, 1, 1);
    for (int64_t index = 0; index < points.count; index++)
        set(mirror, index, 0, 0, -1);
    return scaled_columns(points, mirror);
}

static const shape degenerate[] = {{3, 2}, {3, 3}, {20, 3}, {300, 3}, {20, 4}, {300, 7}};

/* A cloud in a hyperplane can be turned onto its mirror image. */
START_TEST(coplanar_points_fit_by_a_rotation) {
    const int n = degenerate[_i].rows, d = degenerate[_i].cols;
    describe("%dx%d", n, d);
    const matrices x = flat_cloud(n, d, d - 1), y = mirrored(x);
    const problem p = checked_fit(x, y, BSVD_FIT_SCALE, 0);
    expect_near("scale", p.scale, MATRIX(1, 1, 1), rounding(degenerate[_i]));
    detail("not coplanar");
    const matrices solid = gaussian(3, n + d, d, 265);
    checked_fit(solid, mirrored(solid), BSVD_FIT_SCALE, 0);
}
END_TEST

START_TEST(collinear_points_leave_a_turn_open) {
    const int n = degenerate[_i].rows, d = degenerate[_i].cols;
    describe("%dx%d", n, d);
    const matrices line = flat_cloud(n, d, 1);
    const int32_t status = d > 2 ? NOT_UNIQUE : 0;
    checked_fit(line, mirrored(line), 0, status);
    checked_fit(line, mirrored(line), BSVD_FIT_SCALE, status);
}
END_TEST

/* A third has no exact sum, so a mean that is not taken with care would leave a spread. */
START_TEST(points_that_coincide) {
    static const int counts[] = {1, 3, 20, 1000};
    const int d = _i;
    for (int i = 0; i < LENGTH(counts); i++) {
        describe("%dx%d", counts[i], d);
        const matrices same = filled(3, counts[i], d, 1.0 / 3),
                       other = gaussian(3, counts[i], d, 266);
        checked_fit(same, other, 0, d > 1 ? NOT_UNIQUE : 0);
        detail("with a scale");
        const problem p = checked_fit(same, other, BSVD_FIT_SCALE, NOT_UNIQUE);
        expect_same_bits("scale", p.scale, filled(3, 1, 1, 1));
        detail("in y");
        checked_fit(other, same, BSVD_FIT_SCALE, d > 1 || counts[i] == 1 ? NOT_UNIQUE : 0);
    }
}
END_TEST

START_TEST(the_translation_fits_where_the_scale_underflows) {
    const double far = in_float32() ? 0x1p90 : 0x1p600;
    problem p = forward_for(fit_of(2));
    const problem usual = solve(p);
    p.x = scaled(p.x, far);
    p.y = scaled(p.y, 1 / far);
    expect_same_bits("translation", solve(p).translation, scaled(usual.translation, 1 / far));
}
END_TEST

/* A turn about the line moves neither the points nor their mean. */
START_TEST(the_translation_of_a_line_through_the_origin_drops_nothing) {
    const matrices x = product(moved(gaussian(20, 9, 1, 271), 5), gaussian(20, 1, 3, 272));
    problem p = geometry_of(OP_PROCRUSTES_BACKWARD, x, 0);
    p.y = product(x, gaussian(20, 3, 3, 273));
    p.grad_rotation = zeros_like(p.grad_rotation);
    expect_status(solve(p), NOT_UNIQUE);
}
END_TEST

void procrustes_tests(TCase *tests) {
    tcase_add_test(tests, the_translation_fits_where_the_scale_underflows);
    tcase_add_test(tests, the_translation_of_a_line_through_the_origin_drops_nothing);
    const int fits = (int)smaller(2 * AFFORDABLE(clouds), 2 * LENGTH(clouds) - 1);
    tcase_add_loop_test(tests, an_exact_motion_is_recovered, 0, fits);
    tcase_add_loop_test(tests, far_from_the_origin, 0, fits);
    tcase_add_loop_test(tests, huge_and_tiny_coordinates_and_weights, 0, fits);
    tcase_add_loop_test(tests, a_point_of_weight_zero_is_ignored, 0, fits);
    tcase_add_loop_test(tests, absent_weights_are_ones, 1, 10);
    tcase_add_loop_test(tests, bad_points, 0, AFFORDABLE(clouds));
    tcase_add_loop_test(tests, coplanar_points_fit_by_a_rotation, 0, LENGTH(degenerate));
    tcase_add_loop_test(tests, collinear_points_leave_a_turn_open, 0, LENGTH(degenerate));
    tcase_add_loop_test(tests, points_that_coincide, 1, 5);
}
