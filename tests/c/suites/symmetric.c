/* eigh's backward, and functions of symmetric matrices. geometry_gradients.c has the differences of
 * the latter. */
#include "suites.h"

#include "harness/definitions.h"
#include "harness/differences.h"

#define STEP 1e-6

static const int sides[] = {1, 2, 3, 4, 7, 13, 35};

/* From -1 up in steps of 2 / n, with the first `tied` equal. */
static matrices matrix_with_ties(int n, int tied) {
    describe("%dx%d, %d equal values", n, n, tied);
    const matrices values = filled(1, n, 1, -1);
    for (int i = tied; i < n; i++)
        set(values, 0, i, 0, 2.0 * i / n - 1);
    return with_eigenvalues(values, 401);
}

static problem backward_with(problem eigh, matrices grad_w, matrices grad_v) {
    eigh.grad_w = grad_w;
    eigh.grad_v = grad_v;
    return problem_from(OP_EIGH_BACKWARD, eigh);
}

static matrices gradient_without_alarm(problem backward) {
    const problem p = solve(backward);
    expect_status(p, 0);
    expect_same_bits("grad_a", p.grad_a, transposed(p.grad_a));
    return p.grad_a;
}

static matrices weights_like(matrices m) {
    return converted(converted(gaussian(1, m.rows, m.cols, 402), BSVD_FLOAT32), m.dtype);
}

/* A loss of a solved eigh whose first `tied` values are equal. It also gives its backward. */
typedef double loss_function(problem eigh, int tied, problem *backward);

static double linear_loss(problem eigh, int tied, problem *backward) {
    (void)tied;
    *backward = backward_with(eigh, weights_like(eigh.w), weights_like(eigh.v));
    return inner_product(backward->grad_w, eigh.w, 0) + inner_product(backward->grad_v, eigh.v, 0);
}

static double sum_of_exponentials(problem eigh, int tied, problem *backward) {
    (void)tied;
    const matrices terms = copied(eigh.w);
    FOR_ENTRIES(terms, index, i, j) { set(terms, index, i, j, exp(get(terms, index, i, j))); }
    *backward = backward_with(eigh, terms, ABSENT);
    return inner_product(terms, filled(1, terms.rows, 1, 1), 0);
}

/* <G, the projector onto the vectors of the equal values>. */
static double projector_loss(problem eigh, int tied, problem *backward) {
    const matrices chosen = filled(1, eigh.w.rows, 1, 0);
    for (int j = 0; j < tied; j++)
        set(chosen, 0, j, 0, 1);
    const matrices pulled =
        product(symmetric_part(weights_like(eigh.v)), scaled_columns(eigh.v, chosen));
    *backward = backward_with(eigh, ABSENT, scaled(pulled, 2));
    return inner_product(pulled, eigh.v, 0);
}

static matrices gradient_of_loss(loss_function *loss, matrices a, int tied) {
    problem backward;
    loss(solve(eigh_of(a)), tied, &backward);
    return gradient_without_alarm(backward);
}

/* Against central differences in float64, and against float64 in float32. */
static void check_loss(loss_function *loss, matrices a, int tied) {
    const matrices gradient = gradient_of_loss(loss, a, tied);
    if (in_float32()) {
        expect_relatively_near("grad_a", gradient,
                               gradient_of_loss(loss, converted(a, BSVD_FLOAT64), tied), 1e-5);
        return;
    }
    const matrices directions = directions_for(a);
    for (int64_t d = 0; d < directions.count; d++) {
        const matrices move = symmetric_part(matrices_view(&directions, d, 1));
        problem unused;
        const double above = loss(solve(eigh_of(combined(1, a, STEP, move))), tied, &unused);
        const double below = loss(solve(eigh_of(combined(1, a, -STEP, move))), tied, &unused);
        expect_slope("grad_a", gradient, directions, d, (above - below) / (2 * STEP));
    }
}

START_TEST(any_loss_at_distinct_values) {
    check_loss(linear_loss, matrix_with_ties(sides[_i], 1), 1);
}
END_TEST

START_TEST(a_symmetric_function_and_a_projector_at_equal_values) {
    const int n = sides[_i];
    for (int tied = 2; tied <= n; tied++) {
        if (tied > 3 && tied < n - 1)
            continue;
        const matrices a = matrix_with_ties(n, tied);
        check_loss(sum_of_exponentials, a, tied);
        detail("the projector");
        if (tied < n)
            check_loss(projector_loss, a, tied);
    }
}
END_TEST

START_TEST(any_other_loss_at_equal_values_is_finite_and_reported) {
    problem backward;
    linear_loss(solve(eigh_of(matrix_with_ties(sides[_i], 2))), 2, &backward);
    backward = solve(backward);
    expect_status(backward, BSVD_STATUS_DROPPED_TERM);
    require(frobenius_norm(backward.grad_a, 0) < 10 * sides[_i] * sides[_i], "grad_a is huge");
}
END_TEST

START_TEST(the_sum_of_the_values_at_a_multiple_of_the_identity) {
    const problem eigh = solve(eigh_of(DIAGONAL(3, 3, 3, 3)));
    expect_same_bits("grad_a",
                     gradient_without_alarm(backward_with(eigh, VECTOR(3, 1, 1, 1), ABSENT)),
                     identity(1, 3, 3));
}
END_TEST

/* Of 2x2 matrices with V = I. */
static const struct {
    const char *loss;
    double w[2], grad_w[2], grad_v[4];
    bool has_grad_w;
    int32_t status;
} alarms[] = {
    {"an entry of V", {1, 1}, {0}, {0, 1, 0, 0}, false, BSVD_STATUS_DROPPED_TERM},
    {"entry (0, 1) of V V'", {1, 1}, {0}, {0, 1, 1, 0}, false, 0},
    {"entry (0, 1) of V W V'", {-1, -1}, {0, 0}, {0, -1, -1, 0}, true, BSVD_STATUS_DROPPED_TERM},
    {"entry (0, 0) of V log(W) V'", {1, 1}, {1, 0}, {0}, true, BSVD_STATUS_DROPPED_TERM},
    {"the sum of V W V' at zero", {0, 0}, {1, 1}, {0}, true, BSVD_STATUS_DROPPED_TERM},
    {"the trace", {2, 2}, {1, 1}, {0}, true, 0},
    {"anything at opposite values", {-1, 1}, {1, 2}, {1, 2, 3, 4}, true, 0},
    {"anything at one zero value", {0, 1}, {1, 2}, {1, 2, 3, 4}, true, 0}};

static problem backward_at_diagonal(matrices w, matrices grad_w, matrices grad_v) {
    return backward_with((problem){.w = w, .v = identity(1, w.rows, w.rows)}, grad_w, grad_v);
}

START_TEST(a_lost_term_is_reported) {
    describe("%s", alarms[_i].loss);
    const matrices grad_w = alarms[_i].has_grad_w ? from_rows(2, 1, alarms[_i].grad_w) : ABSENT;
    const problem p = solve(backward_at_diagonal(from_rows(2, 1, alarms[_i].w), grad_w,
                                                 from_rows(2, 2, alarms[_i].grad_v)));
    expect_status(p, alarms[_i].status);
    expect_finite("grad_a", p.grad_a);
}
END_TEST

START_TEST(the_noise_rule_can_be_turned_off) {
    problem p =
        backward_at_diagonal(VECTOR(2, 1, 1.5), ABSENT, MATRIX(2, 2, 0, 1 + 2 * eps(), 1, 0));
    expect_same_bits("grad_a", gradient_without_alarm(p), filled(1, 2, 2, 0));
    p.options.flags = BSVD_NO_NOISE_RULE;
    expect_same_bits("grad_a", gradient_without_alarm(p), MATRIX(2, 2, 0, 2 * eps(), 2 * eps(), 0));
}
END_TEST

START_TEST(a_tie_rtol_is_relative_to_the_largest_magnitude) {
    const matrices grad_v = filled(1, 3, 3, 0);
    set(grad_v, 0, 1, 2, 1);
    const problem p = backward_at_diagonal(VECTOR(3, -100, 1, 2), ABSENT, grad_v);
    expect_same_bits("grad_a", gradient_without_alarm(with_tie_rtol(p, 0.009)),
                     symmetric_part(grad_v));
    const problem tied = solve(with_tie_rtol(p, 0.011));
    expect_status(tied, BSVD_STATUS_DROPPED_TERM);
    expect_same_bits("grad_a", tied.grad_a, zeros_like(grad_v));
}
END_TEST

/* A heavy row, of either sign, and a block far below its rounding. The gradient within the block is
 * that of the block alone. With a coupling, the rows of the block are long too, but the matrix is
 * semidefinite; that changes the block by 2^-20. */
START_TEST(small_values_of_a_graded_matrix_are_not_tied) {
    const double small = eps() * eps(), sign = _i == 1 ? -1 : 1;
    const double coupling = _i == 2 ? eps() / 1024 : 0;
    const matrices part = scaled(MATRIX(2, 2, 3, 1, 1, 1), small);
    const matrices a =
        MATRIX(3, 3, 3 * small, small, coupling, small, small, coupling, coupling, coupling, sign);
    const matrices pull = MATRIX(2, 2, 1, 2, -3, 1), grad_v = filled(1, 3, 3, 0);
    FOR_ENTRIES(pull, index, i, j) { set(grad_v, 0, i, j + (sign < 0), get(pull, index, i, j)); }
    const matrices whole = gradient_without_alarm(backward_with(solve(eigh_of(a)), ABSENT, grad_v));
    const matrices alone =
        gradient_without_alarm(backward_with(solve(eigh_of(part)), ABSENT, pull));
    expect_relatively_near("grad_a", scaled(block(whole, 0, 0, 2, 2), small), scaled(alone, small),
                           coupling > 0 ? 1e-5 : 8 * eps());
}
END_TEST

START_TEST(the_scale_of_the_values_changes_only_that_of_the_gradient) {
    const double factor = ldexp(1, (in_float32() ? 90 : 900) * (_i ? 1 : -1));
    problem p;
    projector_loss(solve(eigh_of(matrix_with_ties(4, 2))), 2, &p);
    const matrices expected = scaled(gradient_without_alarm(p), 1 / factor);
    p.w = scaled(p.w, factor);
    expect_same_bits("grad_a", gradient_without_alarm(p), expected);
}
END_TEST

/* ---- Functions ---- */

static tangent exponential(double w) { return (tangent){exp(w), exp(w)}; }
static tangent root(double w) { return (tangent){sqrt(w), 0.5 / sqrt(w)}; }
static tangent floored_log(double w) { return (tangent){log(fmax(w, 1e-3)), w > 1e-3 ? 1 / w : 0}; }
static tangent square(double w) { return (tangent){w * w, 2 * w}; }
static tangent ramp(double w) { return (tangent){fmax(w, 0), w > 0}; }

static problem function_of(matrices a, tangent (*f)(double)) {
    return with_function(geometry_of(OP_HERMITIAN_BACKWARD, a, 0), f);
}

static matrices result_of(problem backward) {
    const problem p = solve(forward_for(backward));
    expect_status(p, 0);
    expect_same_bits("y", p.y, transposed(p.y));
    return p.y;
}

START_TEST(known_functions) {
    expect_near("exp", result_of(function_of(DIAGONAL(2, -1, -2), exponential)),
                DIAGONAL(2, 0.367879, 0.135335), 1e-6);
    const matrices laplacian = MATRIX(3, 3, 2, -1, -1, -1, 4, -3, -1, -3, 4);
    expect_near("log", block(result_of(function_of(laplacian, floored_log)), 0, 0, 1, 3),
                MATRIX(1, 3, -1.570177, -2.668789, -2.668789), 2e-6);
    problem p = function_of(identity(1, 2, 2), root);
    p.grad_y = MATRIX(2, 2, 0, 1, 0, 0);
    expect_same_bits("grad_a", gradient_without_alarm(p), MATRIX(2, 2, 0, 0.25, 0.25, 0));
}
END_TEST

/* Its gradient is G A + A G, for the symmetric part G of the cotangent. */
START_TEST(the_square_is_the_product) {
    const shape size = {sides[_i], sides[_i]};
    describe("%dx%d", size.rows, size.cols);
    const matrices all = symmetric_part(with_structure(gaussian(4, size.rows, size.cols, 403)));
    for (int index = 0; index < all.count; index++) {
        detail("matrix %d", index);
        const matrices a = matrices_view(&all, index, 1);
        const problem p = function_of(a, square);
        expect_relatively_near("y", result_of(p), product(a, a), rounding(size));
        expect_near("grad_a", gradient_without_alarm(p),
                    scaled(symmetric_part(product(symmetric_part(p.grad_y), a)), 2),
                    rounding(size) * frobenius_norm(a, 0) * frobenius_norm(p.grad_y, 0));
    }
}
END_TEST

/* Its zero values come out with either sign, which is a corner of f and no jump. */
START_TEST(the_projection_of_a_singular_matrix_drops_no_term) {
    const matrices a = with_eigenvalues(cycled(VECTOR(4, 0, 0, 0, _i ? 1 : 1e6), 0, 50), 404);
    const problem p = function_of(a, ramp);
    expect_relatively_near("y", result_of(p), a, 8 * eps());
    expect_finite("grad_a", gradient_without_alarm(p));
}
END_TEST

START_TEST(a_jump_at_a_tie_drops_a_term) {
    problem p = function_of(DIAGONAL(2, -1, -1), square);
    p.values = VECTOR(2, 0, 1);
    expect_status(solve(p), BSVD_STATUS_DROPPED_TERM);
}
END_TEST

START_TEST(a_function_of_a_graded_matrix_keeps_its_quotients) {
    const double small = eps() * eps();
    problem p = function_of(DIAGONAL(3, 1, small, 4 * small), root);
    p.grad_y = MATRIX(3, 3, 0, 0, 0, 0, 0, 1, 0, 1, 0);
    expect_relatively_near("grad_a", gradient_without_alarm(p), scaled(p.grad_y, 1 / (3 * eps())),
                           2 * eps());
}
END_TEST

void symmetric_tests(TCase *tests) {
    tcase_add_loop_test(tests, any_loss_at_distinct_values, 0, LENGTH(sides));
    tcase_add_loop_test(tests, a_symmetric_function_and_a_projector_at_equal_values, 1,
                        LENGTH(sides));
    tcase_add_loop_test(tests, any_other_loss_at_equal_values_is_finite_and_reported, 1,
                        LENGTH(sides));
    tcase_add_test(tests, the_sum_of_the_values_at_a_multiple_of_the_identity);
    tcase_add_loop_test(tests, a_lost_term_is_reported, 0, LENGTH(alarms));
    tcase_add_test(tests, the_noise_rule_can_be_turned_off);
    tcase_add_test(tests, a_tie_rtol_is_relative_to_the_largest_magnitude);
    tcase_add_loop_test(tests, small_values_of_a_graded_matrix_are_not_tied, 0, 3);
    tcase_add_loop_test(tests, the_scale_of_the_values_changes_only_that_of_the_gradient, 0, 2);
    tcase_add_test(tests, known_functions);
    tcase_add_loop_test(tests, the_square_is_the_product, 0, LENGTH(sides));
    tcase_add_loop_test(tests, the_projection_of_a_singular_matrix_drops_no_term, 0, 2);
    tcase_add_test(tests, a_jump_at_a_tie_drops_a_term);
    tcase_add_test(tests, a_function_of_a_graded_matrix_keeps_its_quotients);
}
