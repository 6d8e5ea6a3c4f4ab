/* Procrustes loses no digits to the shape of a cloud, or to uneven weights. */
#include "suites.h"

/* In float64, whatever the precision under test. */
static matrices random_turns(int count, int d, uint64_t seed) {
    const matrices a = converted(gaussian(count, d, d, seed), BSVD_FLOAT64);
    return solve(geometry_of(OP_ROTATION, a, 0)).rotation;
}

static matrices turned_by(matrices turns, matrices points) {
    return product(converted(points, BSVD_FLOAT64), transposed(turns));
}

/* `points` in some position, and those turned. Their rounding moves the best fit by about eps times
 * `ratio`, and float32 finds that fit as float64 does. */
static void check_fit(matrices points, matrices weights, double ratio) {
    const int count = (int)points.count, d = (int)points.cols;
    const matrices turns = random_turns(count, d, 331);
    const matrices x = turned_by(random_turns(count, d, 332), points), y = turned_by(turns, x);
    const problem p =
        solve(procrustes_of(converted(x, precision), converted(y, precision), weights, 0));
    expect_status(p, 0);
    expect_near("rotation", p.rotation, turns, (4 * d + 2 * ratio) * eps());
    if (!in_float32())
        return;
    const problem wide = solve(problem_converted(p, BSVD_FLOAT64));
    expect_near("rotation", p.rotation, wide.rotation, 2 * d * eps());
    const problem backward = solve(backward_for(p));
    const problem exact = solve(problem_converted(backward, BSVD_FLOAT64));
    expect_status(backward, 0);
    /* A heavy point's gradient is its weight times a distance that is known to eps squared. */
    const double heaviest = is_present(weights) ? get(weights, 0, 0, 0) : 1;
    const double tolerance = (16 + ratio + heaviest * eps()) * eps();
    expect_relatively_near("grad_x", backward.grad_x, exact.grad_x, tolerance);
    expect_relatively_near("grad_y", backward.grad_y, exact.grad_y, tolerance);
}

/* Points on (length t, 0.5 sin 20t, 0.2 cos 13t, ...). */
static matrices trajectory(shape size, double length) {
    const matrices points = kept_batch(matrices_new(BSVD_FLOAT64, 3, size.rows, size.cols));
    FOR_ENTRIES(points, index, i, j) {
        const double t = (double)i / (size.rows - 1);
        const double wave = j == 1 ? 0.5 * sin(20 * t) : 0.2 * cos((double)(13 * j - 13) * t);
        set(points, index, i, j, j == 0 ? length * t : wave);
    }
    return points;
}

/* The longest takes its first frames from a sample. */
static const shape clouds[] = {{20, 2}, {20, 3}, {1000, 3}, {20, 4}, {300, 7}, {5000, 3}};

START_TEST(a_nearly_straight_trajectory) {
    static const double lengths[] = {1e3, 1e4, 1e5, 1e12};
    for (int i = 0; i < LENGTH(lengths) - in_float32(); i++) {
        describe("%dx%d, %g long", clouds[_i].rows, clouds[_i].cols, lengths[i]);
        check_fit(trajectory(clouds[_i], lengths[i]), ABSENT, lengths[i]);
    }
}
END_TEST

/* The sample has every 78th point from the first on, and those are round. */
START_TEST(a_long_cloud_whose_sample_misleads) {
    const matrices points = gaussian(3, 5000, 3, 333);
    for (int64_t index = 0; index < points.count; index++) {
        for (int64_t i = 1; i < points.rows; i += 2)
            set(points, index, i, 0, 1e4 * get(points, index, i, 0));
    }
    check_fit(points, ABSENT, 1e4);
}
END_TEST

static matrices cross(int count, double first, double others) {
    return cycled(MATRIX(6, 3, first, 0, 0, 0, others, 0, 0, 0, others, -first, 0, 0, 0, -others, 0,
                         0, 0, -others),
                  0, count);
}

/* The turn about the long arm is (y_2 x_1 - y_1 x_2) summed, over the sum of those squares. */
START_TEST(the_gradient_of_a_turn_about_a_long_arm) {
    const matrices x = cross(1, 1000, 0.5);
    problem p = backward_for(procrustes_of(x, x, ABSENT, 0));
    p.grad_rotation = MATRIX(3, 3, 0, 0, 0, 0, 0, 0, 0, 1, 0);
    p.grad_translation = p.grad_scale = ABSENT;
    p = solve(p);
    const matrices expected = product(x, MATRIX(3, 3, 0, 0, 0, 0, 0, 1, 0, -1, 0));
    expect_status(p, 0);
    expect_near("grad_y", p.grad_y, expected, 2 * eps());
    expect_near("grad_x", p.grad_x, scaled(expected, -1), 2 * eps());
    check_fit(cross(20, 1000, 0.5), ABSENT, 2000);
}
END_TEST

START_TEST(one_pair_of_points_outweighs_the_others) {
    static const double heavy[] = {1e4, 1e8, 1e12};
    const double w = heavy[_i];
    describe("weights of %g, 2 and 1", w);
    check_fit(cross(20, 1, 1), cycled(VECTOR(6, w, 2, 1, w, 2, 1), 0, 20), 0);
}
END_TEST

/* All its thickness is the rounding of its coordinates, which grows with their size. */
START_TEST(a_straight_line_leaves_a_turn_open_far_from_the_origin) {
    static const double distances[] = {0, 10, 1000};
    const int n = clouds[_i].rows, d = clouds[_i].cols;
    for (int i = 0; i < LENGTH(distances); i++) {
        describe("%dx%d at %g", n, d, distances[i]);
        const matrices line = scaled_columns(trajectory(clouds[_i], 1), identity(3, d, 1));
        const matrices far = combined(1, line, distances[i], filled(3, n, d, 1 / sqrt(d)));
        const matrices x = turned_by(random_turns(3, d, 334), far);
        const matrices y = turned_by(random_turns(3, d, 335), far);
        expect_status(
            solve(procrustes_of(converted(x, precision), converted(y, precision), ABSENT, 0)),
            d > 2 ? BSVD_STATUS_NOT_UNIQUE : 0);
    }
}
END_TEST

void thin_clouds_tests(TCase *tests) {
    tcase_add_loop_test(tests, a_nearly_straight_trajectory, 0, LENGTH(clouds));
    tcase_add_test(tests, a_long_cloud_whose_sample_misleads);
    tcase_add_test(tests, the_gradient_of_a_turn_about_a_long_arm);
    tcase_add_loop_test(tests, one_pair_of_points_outweighs_the_others, 0, 3);
    tcase_add_loop_test(tests, a_straight_line_leaves_a_turn_open_far_from_the_origin, 0,
                        LENGTH(clouds));
}
