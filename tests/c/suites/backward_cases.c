/* Losses with a known gradient, at inputs where other SVD libraries give NaN or a wrong one. */
#include "suites.h"

static void expect_gradient(problem backward, matrices expected, double tolerance) {
    const problem p = solve(backward);
    expect_near("grad_a", p.grad_a, expected, tolerance);
    expect_status(p, 0);
}

static matrices skew(matrices m) { return combined(0.5, m, -0.5, transposed(m)); }

START_TEST(polar_factor_at_the_identity) {
    const int side = _i <= SMALL_SIDE + 1 ? _i : 65;
    describe("%dx%d", side, side);
    const matrices weights = gaussian(3, side, side, 51);
    expect_gradient(polar_loss(solve(svd_of(identity(3, side, side))), weights), skew(weights),
                    4 * eps());
}
END_TEST

/* No backward can recover the symmetric part off the diagonal here: its cotangents are zero. */
START_TEST(reconstruction_at_the_identity) {
    const matrices weights = gaussian(1, 4, 4, 52), expected = skew(weights);
    for (int i = 0; i < 4; i++)
        set(expected, 0, i, i, get(weights, 0, i, i));
    const problem p = solve(reconstruction_loss(solve(svd_of(identity(1, 4, 4))), weights));
    expect_near("grad_a", p.grad_a, expected, 4 * eps());
    expect_status(p, BSVD_STATUS_DROPPED_TERM);
}
END_TEST

/* The last two values are far apart, though both are within rounding error of the first. */
START_TEST(small_values_beside_a_large_one) {
    const matrices a = DIAGONAL(3, 0.125 / eps(), 1, 0.5);
    const matrices entry = MATRIX(3, 3, 0, 0, 0, 0, 0, 1, 0, 0, 0);
    const matrices of_turn = scaled(skew(entry), 4.0 / 3);
    const problem f = solve(svd_of(a));
    expect_gradient(reconstruction_loss(f, entry), entry, 2 * eps());
    expect_gradient(polar_loss(f, entry), of_turn, eps());
    const problem given = {.a = a, .grad_q = entry, .grad_rotation = entry};
    expect_gradient(problem_from(OP_POLAR_BACKWARD, given), of_turn, eps());
    expect_gradient(problem_from(OP_ROTATION_BACKWARD, given), of_turn, eps());
}
END_TEST

START_TEST(frobenius_norm_at_equal_values) {
    const matrices a = DIAGONAL(4, 1, 1, 2, 3), expected = scaled(a, 1 / sqrt(15));
    expect_gradient(reconstruction_loss(solve(svd_of(a)), expected), expected, 4 * eps());
}
END_TEST

/* With the cotangents of U and Vh absent, and then zero. */
static void expect_gradient_of_largest_value(matrices a, matrices expected, double tolerance) {
    const problem f = solve(svd_of(a));
    const matrices first = identity(1, f.s.rows, 1);
    expect_gradient(backward_of(f, ABSENT, first, ABSENT), expected, tolerance);
    expect_gradient(backward_of(f, zeros_like(f.u), first, zeros_like(f.vh)), expected, tolerance);
}

START_TEST(largest_value_beside_equal_zeros) {
    expect_gradient_of_largest_value(filled(1, 5, 5, 1), filled(1, 5, 5, 0.2), eps());
    expect_gradient_of_largest_value(filled(1, 25, 4, 1), filled(1, 25, 4, 0.1), eps());
    expect_gradient_of_largest_value(filled(1, 100, 4, 1), filled(1, 100, 4, 0.05), eps());
    expect_gradient_of_largest_value(filled(1, 2, 5000, 1), filled(1, 2, 5000, 0.01), eps());
    expect_gradient_of_largest_value(filled(1, 40, 40, 1), filled(1, 40, 40, 0.025), eps());
    expect_gradient_of_largest_value(DIAGONAL(3, 1, 0, 0), DIAGONAL(3, 1, 0, 0), 0);
}
END_TEST

START_TEST(zero_cotangents_give_exactly_zero) {
    const problem f =
        solve(full_svd_of(assorted(4, _i < 10 ? (shape){_i, 10 - _i} : (shape){70, 35}, 53)));
    const matrices zero = zeros_like(f.a);
    expect_gradient(backward_of(f, ABSENT, ABSENT, ABSENT), zero, 0);
    expect_gradient(backward_of(f, zeros_like(f.u), zeros_like(f.s), zeros_like(f.vh)), zero, 0);
}
END_TEST

/* Under A -> cA, the gradient from U and Vh goes as 1 / c, and that from S stays. */
START_TEST(extreme_scales) {
    static const int heights[] = {3, 70, 4100};
    const double factor = extreme_factor(_i % EXTREME_FACTORS);
    const int rows = heights[_i / EXTREME_FACTORS];
    describe("%dx3 times %g", rows, factor);
    const matrices a = product(identity(1, rows, 3), tridiagonal());
    const problem plain = solve(svd_of(a)), extreme = solve(svd_of(scaled(a, factor)));
    const matrices weights = gaussian(1, rows, 3, 54), slopes = VECTOR(3, 1, -2, 0.5);
    const double tolerance = 16 * eps();

    expect_gradient(backward_of(extreme, ABSENT, slopes, ABSENT),
                    solve(backward_of(plain, ABSENT, slopes, ABSENT)).grad_a, tolerance);
    expect_gradient(polar_loss(extreme, weights),
                    scaled(solve(polar_loss(plain, weights)).grad_a, 1 / factor),
                    tolerance / factor);
    expect_gradient(reconstruction_loss(extreme, weights), weights, 2 * tolerance);
}
END_TEST

void backward_cases_tests(TCase *tests) {
    tcase_add_loop_test(tests, polar_factor_at_the_identity, 1, SMALL_SIDE + 3);
    tcase_add_test(tests, reconstruction_at_the_identity);
    tcase_add_test(tests, small_values_beside_a_large_one);
    tcase_add_test(tests, frobenius_norm_at_equal_values);
    tcase_add_test(tests, largest_value_beside_equal_zeros);
    tcase_add_loop_test(tests, zero_cotangents_give_exactly_zero, 1, 11);
    tcase_add_loop_test(tests, extreme_scales, 0, 3 * EXTREME_FACTORS);
}
