/* Gradients of spectral functions that are steep, have corners or jumps, or couple their values. */
#include "suites.h"

static tangent logarithm(double s) { return (tangent){log(s), 1 / s}; }
static tangent root(double s) { return (tangent){sqrt(s), 0.5 / sqrt(s)}; }
static tangent above_one(double s) { return (tangent){s > 1 ? s : 0, s > 1}; }
static tangent at_most_one(double s) { return (tangent){fmin(s, 1), s < 1}; }

static double as_rounded(double x) { return get(MATRIX(1, 1, x), 0, 0, 0); }
static tangent careless_log1p(double s) { return (tangent){log(as_rounded(1 + s)), 1 / (1 + s)}; }

static tangent wide_log1p(double s) {
    return (tangent){100 * log(as_rounded(1 + s / 100)), 1 / (1 + s / 100)};
}

static tangent careless_expm1(double s) { return (tangent){as_rounded(exp(s)) - 1, exp(s)}; }

static tangent scaled_expm1(double s) {
    return (tangent){0.3 * careless_expm1(s).value, 0.3 * exp(s)};
}

static tangent offset(double s) { return (tangent){s + 0.83 * eps(), 1}; }
static tangent shrunk(double s) { return (tangent){fmax(s - eps() / 2, 0), s > eps() / 2}; }
static tangent square(double s) { return (tangent){s * s, 2 * s}; }

static tangent clamped(double s) {
    return (tangent){fmin(fmax(s, 0.999), 1.001), fabs(s - 1) < 0.001};
}

static tangent sigmoid(double s) {
    const double value = 1 / (1 + exp(-2000 * (s - 1)));
    return (tangent){value, 2000 * value * (1 - value)};
}

static problem backward_with(tangent (*f)(double), matrices a) {
    return with_function(geometry_of(OP_SPECTRAL_BACKWARD, a, 0), f);
}

/* The gradient of entry (i, j) of the result. */
static matrices gradient_of_entry(problem p, int i, int j) {
    p.grad_y = zeros_like(p.grad_y);
    set(p.grad_y, 0, i, j, 1);
    p = solve(p);
    expect_status(p, 0);
    return p.grad_a;
}

/* Of a diagonal matrix: the derivative of entry (1, 2) by that entry. The digits are as many as
 * float32 leaves of the gap. */
static const struct {
    tangent (*f)(double);
    double values[3], slope, tolerance;
} quotients[] = {{logarithm, {1e6, 1, 0.1}, 0.232584, 1e-6},
                 {root, {1, 1e-6, 1e-8}, 999.1, 0.001},
                 {above_one, {2, 1.001, 0.999}, 250.5, 0.01},
                 {clamped, {2, 1.002, 0.998}, 0.75, 1e-4},
                 {sigmoid, {2, 1.002, 0.998}, 120.753, 0.005},
                 {sigmoid, {2, 1 + 0x1p-12, 1 - 0x1p-12}, 245.3986, 0.005},
                 {at_most_one, {2, 1 + 0xfp-13, 1 - 0x1p-13}, 0.5307926, 1e-6}};

START_TEST(a_true_quotient_is_never_clipped) {
    const double *s = quotients[_i].values;
    const problem p = backward_with(quotients[_i].f, DIAGONAL(3, s[0], s[1], s[2]));
    expect_near("grad_a", block(gradient_of_entry(p, 1, 2), 1, 2, 1, 1),
                MATRIX(1, 1, quotients[_i].slope), quotients[_i].tolerance);
}
END_TEST

/* The values are far apart for their own size, but within the rounding of 1 + s. */
START_TEST(rounding_inside_f_is_no_quotient) {
    const double s = 0x1p-10;
    const problem p = backward_with(careless_log1p, DIAGONAL(2, s + eps() / 8, s));
    expect_near("grad_a", block(gradient_of_entry(p, 0, 1), 0, 1, 1, 1),
                MATRIX(1, 1, (1 / (1 + s) + log1p(s) / s) / 2), eps() / s);
    const problem wide = backward_with(wide_log1p, DIAGONAL(2, 1 + 25 * eps(), 1));
    expect_near("grad_a", block(gradient_of_entry(wide, 0, 1), 0, 1, 1, 1),
                MATRIX(1, 1, (1 / 1.01 + 100 * log1p(0.01)) / 2), 100 * eps());
}
END_TEST

/* In eps. */
static const double tiny_pairs[][2] = {{0.01, 0.003}, {0.7, 0.3}, {1.25, 1.25}, {3.3, 3.3},
                                       {2, 0.5},      {5.6, 5.4}, {4.1, 0},     {97.3, 11.9}};

static matrices tall_diagonal(const double *in_eps) {
    return MATRIX(3, 2, in_eps[0] * eps(), 0, 0, in_eps[1] * eps(), 0, 0);
}

/* Each f is straight there to within 100 eps, so all three quotients are its slope. */
START_TEST(tiny_values_that_pass_through_one) {
    tangent (*const functions[])(double) = {careless_log1p, careless_expm1, scaled_expm1};
    for (int k = 0; k < LENGTH(functions); k++) {
        describe("function %d", k);
        const problem p = solve(backward_with(functions[k], tall_diagonal(tiny_pairs[_i])));
        expect_relatively_near("grad_a", p.grad_a, scaled(p.grad_y, functions[k](0).slope),
                               100 * eps());
        expect_status(p, 0);
    }
}
END_TEST

START_TEST(tiny_values_keep_their_true_quotients) {
    tangent (*const functions[])(double) = {root, offset, shrunk, square};
    const matrices a = tall_diagonal(tiny_pairs[_i]);
    const double s = get(a, 0, 0, 0), t = get(a, 0, 1, 1);
    for (int k = 0; k < LENGTH(functions) && t > 0; k++) {
        describe("function %d", k);
        const problem p = backward_with(functions[k], a);
        const double f = functions[k](s).value, g = functions[k](t).value;
        const double even = s > t ? (f - g) / (s - t) : functions[k](s).slope;
        const double odd = (f + g) / (s + t), tolerance = 100 * eps() * (even + odd);
        expect_near("grad_a", gradient_of_entry(p, 0, 1),
                    MATRIX(3, 2, 0, (even + odd) / 2, (even - odd) / 2, 0, 0, 0), tolerance);
        expect_near("grad_a", gradient_of_entry(p, 2, 0), MATRIX(3, 2, 0, 0, 0, 0, f / s, 0),
                    tolerance);
    }
}
END_TEST

START_TEST(a_truncation_between_close_values) {
    problem p = geometry_of(OP_SPECTRAL_BACKWARD, DIAGONAL(2, 1.003, 1), 0);
    p.values = VECTOR(2, 1.003, 0);
    p.slopes = VECTOR(2, 1, 0);
    expect_near("grad_a", gradient_of_entry(p, 0, 1), MATRIX(2, 2, 0, 167.417, 166.916, 0), 0.005);
}
END_TEST

START_TEST(a_jump_at_a_tie_drops_a_term) {
    problem p = geometry_of(OP_SPECTRAL_BACKWARD, identity(1, 2, 2), 0);
    p.values = p.slopes = VECTOR(2, 1, 0);
    expect_status(solve(p), BSVD_STATUS_DROPPED_TERM);
}
END_TEST

/* The root's slope is half its quotient, which counts only if the entries determine the value. */
START_TEST(the_root_of_a_tiny_value) {
    const double tiny = eps() / 8, size = 1 / sqrt(tiny);
    const problem graded = backward_with(root, MATRIX(3, 2, 1, 0, 0, tiny, 0, 0));
    expect_near("grad_a", gradient_of_entry(graded, 2, 1), MATRIX(3, 2, 0, 0, 0, 0, 0, size),
                2 * eps() * size);
    const problem dense = backward_with(root, MATRIX(3, 2, 1, 1, 1, 1 + 2 * eps(), 1, 1));
    expect_status(solve(dense), BSVD_STATUS_DROPPED_TERM);
}
END_TEST

/* f = s / sum(s). */
START_TEST(values_over_their_sum) {
    problem p = geometry_of(OP_SPECTRAL_BACKWARD, DIAGONAL(2, 3, 1), 0);
    p.values = VECTOR(2, 0.75, 0.25);
    p.slopes = scaled(MATRIX(2, 2, 1, -3, -1, 3), 1.0 / 16);
    expect_near("grad_a", gradient_of_entry(p, 0, 0), DIAGONAL(2, 1.0 / 16, -3.0 / 16), eps());
}
END_TEST

/* Hencky's stress, f = (2 log s + sum log s) / s, has the tangent of linear elasticity there. */
START_TEST(an_isotropic_stress_at_the_identity) {
    static const int sides[] = {2, 3, 7, 35};
    const int n = sides[_i];
    describe("%dx%d", n, n);
    const matrices one = identity(1, n, n);
    problem p = geometry_of(OP_SPECTRAL_BACKWARD, one, 0);
    p.values = filled(1, n, 1, 0);
    p.slopes = combined(2, one, 1, filled(1, n, n, 1));
    p = solve(p);
    const matrices shear = combined(1, p.grad_y, 1, transposed(p.grad_y));
    const matrices expected = combined(1, shear, inner_product(p.grad_y, one, 0), one);
    expect_relatively_near("grad_a", p.grad_a, expected, 4 * eps());
    expect_status(p, 0);
}
END_TEST

START_TEST(a_diagonal_jacobian_gives_what_its_diagonal_does) {
    static const shape shapes[] = {{2, 2}, {3, 3}, {5, 9}, {40, 6}};
    const shape size = shapes[_i];
    describe("%dx%d", size.rows, size.cols);
    problem p = solve(geometry_of(OP_SPECTRAL_BACKWARD, assorted(4, size, 311), 0));
    p.slopes = scaled_columns(identity(4, p.s.rows, p.s.rows), p.slopes);
    expect_repeats(p, (setup){0});
}
END_TEST

void spectral_tests(TCase *tests) {
    tcase_add_loop_test(tests, a_true_quotient_is_never_clipped, 0, LENGTH(quotients));
    tcase_add_test(tests, rounding_inside_f_is_no_quotient);
    tcase_add_loop_test(tests, tiny_values_that_pass_through_one, 0, LENGTH(tiny_pairs));
    tcase_add_loop_test(tests, tiny_values_keep_their_true_quotients, 0, LENGTH(tiny_pairs));
    tcase_add_test(tests, a_truncation_between_close_values);
    tcase_add_test(tests, a_jump_at_a_tie_drops_a_term);
    tcase_add_test(tests, the_root_of_a_tiny_value);
    tcase_add_test(tests, values_over_their_sum);
    tcase_add_loop_test(tests, an_isotropic_stress_at_the_identity, 0, 4);
    tcase_add_loop_test(tests, a_diagonal_jacobian_gives_what_its_diagonal_does, 0, 4);
}
