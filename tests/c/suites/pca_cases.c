/* Dense sets of points with known results: ties, weights, the ends of the range, and directions. */
#include "suites.h"

#include "harness/definitions.h"
#include "harness/victim.h"

enum { NOT_UNIQUE = BSVD_STATUS_NOT_UNIQUE };

/* Points by dimensions. */
static const shape sizes[] = {{6, 2}, {30, 3}, {600, 3}, {40, 4}, {9, 1}, {520, 5}};

static problem unweighted(operation op, matrices points) {
    problem p = geometry_of(op, points, 0);
    p.weights = ABSENT;
    return p;
}

/* Each coordinate has half the spread of the one before, so that the axes are well determined. */
static problem cloud_of(operation op, shape size, int count) {
    describe("%s %dx%d", operation_name(op), size.rows, size.cols);
    const matrices a = gaussian(count, size.rows, size.cols, 421);
    FOR_ENTRIES(a, index, i, j) { set(a, index, i, j, ldexp(get(a, index, i, j), -(int)j)); }
    return geometry_of(op, a, 0);
}

/* The points lie 5 and 10 from (1, 2), along (3, 4) and across it. */
START_TEST(a_weighted_cross) {
    problem p = geometry_of(OP_PCA, MATRIX(4, 2, 4, 6, -2, -2, 9, -4, -7, 8), 0);
    p.weights = VECTOR(4, 9, 9, 1, 1);
    p = solve(p);
    expect_status(p, 0);
    expect_near("mean", p.mean, VECTOR(2, 1, 2), 8 * eps());
    expect_near("variances", p.variances, VECTOR(2, 22.5, 10), 4 * 22.5 * eps());
    expect_near("axes", p.axes, MATRIX(2, 2, 0.6, 0.8, 0.8, -0.6), 4 * eps());
}
END_TEST

START_TEST(points_that_coincide) {
    for (int n = 1; n <= 301; n += 100) {
        describe("%dx%d", n, _i);
        const matrices point = gaussian(1, 1, _i, 422);
        const problem p = solve(geometry_of(OP_PCA, product(filled(1, n, 1, 1), point), 0));
        expect_status(p, _i > 1 ? NOT_UNIQUE : 0);
        expect_same_bits("mean", p.mean, transposed(point));
        expect_same_bits("variances", p.variances, filled(1, _i, 1, 0));
        expect_same_bits("axes", p.axes, identity(1, _i, _i));
        const problem backward = solve(backward_for(p));
        expect_finite("grad_points", backward.grad_points);
        expect_finite("grad_weights", backward.grad_weights);
    }
}
END_TEST

START_TEST(equal_roots_are_not_unique) {
    const struct {
        double widths[3], rtol;
        int32_t of_pca, of_null_vector;
    } cases[] = {{{3, 2, 1}, 0, 0, 0},
                 {{3, 2, 0}, 0, 0, 0},
                 {{2, 2, 1}, 0, NOT_UNIQUE, 0},
                 {{2, 1, 1}, 0, NOT_UNIQUE, NOT_UNIQUE},
                 {{1, 0, 0}, 0, NOT_UNIQUE, NOT_UNIQUE},
                 {{2, 1, 1 - 64 * eps()}, 0, 0, 0},
                 {{1, eps() / 64, eps() / 128}, 0, 0, 0},
                 {{10, 2, 1}, 0.09, 0, 0},
                 {{10, 2, 1}, 0.11, NOT_UNIQUE, 0},
                 {{10, 2, 1}, 0.55, NOT_UNIQUE, NOT_UNIQUE}};
    for (int i = 0; i < LENGTH(cases); i++) {
        describe("case %d", i);
        const matrices tips = MATRIX(6, 3, 1, 0, 0, 0, 1, 0, 0, 0, 1, -1, 0, 0, 0, -1, 0, 0, 0, -1);
        const matrices points = scaled_columns(tips, from_rows(3, 1, cases[i].widths));
        problem pca = unweighted(OP_PCA, points), null = unweighted(OP_NULL_VECTOR_OF_SETS, points);
        pca.options.tie_rtol = null.options.tie_rtol = cases[i].rtol;
        expect_status(solve(pca), cases[i].of_pca);
        expect_status(solve(null), cases[i].of_null_vector);
    }
}
END_TEST

static void expect_outputs_near(problem actual, problem expected, double fraction) {
    FOR_PARAMETERS(actual.op, each) {
        if (each->role == OUTPUT && is_present(actual.arg[each->which]))
            expect_relatively_near(argument_name(each->which), actual.arg[each->which],
                                   expected.arg[each->which], fraction);
    }
}

/* No square of these coordinates fits in the type, nor does the sum of the larger weights. */
START_TEST(at_the_ends_of_the_range) {
    const problem usual = solve(cloud_of(set_operation(_i % 2), sizes[_i / 2], 2));
    const argument lead = lead_of(usual.op);
    const double ends[] = {dtype_min(precision) / eps(), ldexp(1, ilogb(dtype_max(precision)) - 3)};
    for (int i = 0; i < 4; i++) {
        const double length = ends[i % 2];
        detail("coordinates of %g, weights of %g", length, ends[i / 2]);
        problem p = usual, expected = usual;
        p.arg[lead] = scaled(p.arg[lead], length);
        p.weights = scaled(p.weights, ends[i / 2]);
        if (p.op == OP_PCA) {
            const problem all = solve(p);
            expect_status(all, length > 1 ? BSVD_STATUS_OVERFLOW : 0);
            expect_same_bits("variances", all.variances,
                             filled(2, p.points.cols, 1, length > 1 ? INFINITY : 0));
            expected.mean = scaled(usual.mean, length);
            p.variances = ABSENT;
        }
        p = solve(p);
        expect_status(p, 0);
        expect_outputs_near(p, expected, 8 * eps());
    }
}
END_TEST

/* Every third point, and of a long cloud the whole first span. */
static matrices with_ignored_points(matrices m, double value) {
    const matrices out = copied(m);
    FOR_ENTRIES(out, index, i, j) {
        if (i % 3 == 0 || (m.rows > 2 * SPAN_ROWS && i < SPAN_ROWS))
            set(out, index, i, j, value);
    }
    return out;
}

START_TEST(a_point_of_weight_zero_is_ignored) {
    problem clean = cloud_of(backward_op(set_operation(_i % 2)), sizes[_i / 2], 2), light = clean;
    const argument lead = lead_of(clean.op), gradient = gradient_of(lead);
    clean.weights = with_ignored_points(clean.weights, _i % 3 ? 0.0 : -0.0);
    light.weights = with_ignored_points(clean.weights, eps() * eps());
    clean = solve(clean);
    const problem forward = solve(forward_for(clean));
    expect_status(clean, 0);
    expect_same_bits("the gradient", clean.arg[gradient],
                     with_ignored_points(clean.arg[gradient], 0));
    expect_outputs_near(forward, solve(forward_for(light)), 64 * eps());
    expect_outputs_near(clean, solve(light), 64 * eps());

    const double strays[] = {NAN, -INFINITY, dtype_max(precision)};
    for (int i = 0; i < LENGTH(strays); i++) {
        detail("points at %g", strays[i]);
        problem p = clean;
        p.arg[lead] = with_ignored_points(p.arg[lead], strays[i]);
        expect_same_outputs(solve(forward_for(p)), forward);
        p = solve(p);
        expect_status(p, 0);
        expect_same_bits("the gradient", p.arg[gradient], clean.arg[gradient]);
        expect_finite("grad_weights", p.grad_weights);
    }
}
END_TEST

static void expect_bad_input_to_hurt_only_itself(problem clean) {
    const int64_t victim = victim_index(clean);
    FOR_PARAMETERS(clean.op, each) {
        if (each->role != OUTPUT)
            check_not_finite(clean, each->which);
    }
    problem p = clean;
    p.weights = copied(clean.weights);
    detail("a negative weight");
    set(p.weights, victim, p.weights.rows - 1, 0, -dtype_min(precision));
    expect_only_victim_lost(p, clean, BSVD_STATUS_INVALID);
    detail("no positive weight");
    for (int64_t i = 0; i < p.weights.rows; i++)
        set(p.weights, victim, i, 0, 0);
    expect_only_victim_lost(p, clean, BSVD_STATUS_INVALID);
}

START_TEST(a_bad_set_hurts_only_itself) {
    static const shape few[] = {{9, 3}, {260, 2}, {12, 5}};
    const problem p = cloud_of(backward_op(set_operation(_i % 2)), few[_i / 2], 3);
    check_both_directions(p, expect_bad_input_to_hurt_only_itself);
}
END_TEST

/* The clouds are far from centred. From 4096 points in 3 dimensions, a sample is taken first. */
START_TEST(directions_fit_by_the_rotation_nearest_to_their_covariance) {
    const shape size = _i < LENGTH(sizes) ? sizes[_i] : (shape){4100, 3};
    describe("%dx%d", size.rows, size.cols);
    const matrices x = combined(1, gaussian(2, size.rows, size.cols, 423), 1,
                                filled(2, size.rows, size.cols, 0.5));
    const problem p =
        solve(geometry_of(OP_PROCRUSTES, x, BSVD_NO_CENTER | (_i % 2 ? BSVD_FIT_SCALE : 0)));
    const matrices weighted = scaled_columns(transposed(converted(x, BSVD_FLOAT64)), p.weights);
    const matrices covariance = transposed(product(weighted, p.y));
    const matrices rotation = solve(geometry_of(OP_ROTATION, covariance, 0)).rotation;
    const double tolerance = 2 * rounding((shape){size.cols, size.cols});
    expect_status(p, 0);
    expect_near("rotation", p.rotation, rotation, tolerance);
    expect_same_bits("translation", p.translation, zeros_like(p.translation));
    for (int64_t index = 0; index < x.count; index++) {
        const double scale = inner_product(rotation, covariance, index) /
                             inner_product(weighted, transposed(x), index);
        expect_near("scale", cycled(p.scale, index, 1), VECTOR(1, _i % 2 ? scale : 1),
                    2 * tolerance);
    }
}
END_TEST

START_TEST(the_cotangent_of_a_centre_that_is_not_fitted_is_ignored) {
    problem p = cloud_of(_i % 2 ? OP_PCA_BACKWARD : OP_PROCRUSTES_BACKWARD, sizes[_i / 2], 2);
    p.options.flags = BSVD_NO_CENTER | BSVD_FIT_SCALE;
    p = solve(p);
    p.grad_mean = p.grad_translation = ABSENT;
    expect_repeats(p, (setup){0});
}
END_TEST

void pca_cases_tests(TCase *tests) {
    tcase_add_test(tests, a_weighted_cross);
    tcase_add_loop_test(tests, points_that_coincide, 1, 6);
    tcase_add_test(tests, equal_roots_are_not_unique);
    tcase_add_loop_test(tests, at_the_ends_of_the_range, 0, 2 * LENGTH(sizes));
    tcase_add_loop_test(tests, a_point_of_weight_zero_is_ignored, 0, 2 * LENGTH(sizes));
    tcase_add_loop_test(tests, a_bad_set_hurts_only_itself, 0, 6);
    tcase_add_loop_test(tests, directions_fit_by_the_rotation_nearest_to_their_covariance, 0,
                        LENGTH(sizes) + 1);
    tcase_add_loop_test(tests, the_cotangent_of_a_centre_that_is_not_fitted_is_ignored, 0,
                        2 * LENGTH(sizes));
}
