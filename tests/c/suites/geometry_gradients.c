/* The geometry's gradients, at distinct and at equal values: against central differences in
 * float64, and against float64 in float32. */
#include "suites.h"

#include "harness/differences.h"

static void check_differences(problem backward, matrices a) {
    static const argument inputs[] = {ARG_A, ARG_VALUES, ARG_X, ARG_Y, ARG_WEIGHTS};
    for (int i = 0; i < LENGTH(inputs); i++)
        if (is_output(backward.op, gradient_of(inputs[i])))
            expect_differences(backward, inputs[i],
                               inputs[i] == ARG_A ? a : backward.arg[inputs[i]]);
}

/* `grad_values` depends on the basis at a tie, so it is left to the differences. */
static void check_against_float64(problem narrow, matrices a) {
    const problem wide =
        solve(with_matrix(problem_converted(narrow, BSVD_FLOAT64), converted(a, BSVD_FLOAT64)));
    FOR_PARAMETERS(narrow.op, each) {
        if (each->role == OUTPUT && each->which != ARG_GRAD_VALUES)
            expect_relatively_near(argument_name(each->which), narrow.arg[each->which],
                                   wide.arg[each->which], 1e-5);
    }
}

/* `unsolved` is a backward of the one matrix `a`. */
static void check_gradients(problem unsolved, matrices a) {
    const problem backward = solve(unsolved);
    expect_status(backward, 0);
    (in_float32() ? check_against_float64 : check_differences)(backward, a);
}

static void check_matrix(trial t, matrices a) {
    check_gradients(geometry_of(backward_op(t.op), a, t.flags), a);
}

/* From 2 down towards 1, with the first `tied` equal, and a last one of 1/2. */
static matrices values_with_ties(int k, int tied) {
    const matrices values = filled(1, k, 1, 2);
    for (int i = tied; i < k; i++)
        set(values, 0, i, 0, i == k - 1 ? 0.5 : 2 - (double)i / k);
    return values;
}

static matrices with_determinant_sign(matrices a, double sign) {
    const matrices mirror = filled(1, a.cols, 1, 1);
    set(mirror, 0, 0, 0, copysign(1, sign * determinant(a, 0)));
    return scaled_columns(a, mirror);
}

static void check_ties(trial t, int tied) {
    const int k = short_side(t.size);
    const matrices a = with_values(values_with_ties(k, tied), t.size, 241);
    detail("%d equal values", tied);
    if (t.op != OP_ROTATION && !(t.flags & BSVD_SIGNED)) {
        check_matrix(t, a);
        return;
    }
    check_matrix(t, with_determinant_sign(a, 1));
    detail("%d equal values, mirrored", tied);
    if (tied < k)
        check_matrix(t, with_determinant_sign(a, -1));
}

START_TEST(at_distinct_and_equal_values) {
    const trial t = trial_of(_i);
    const int k = short_side(t.size);
    if (t.op == OP_PROCRUSTES) {
        check_matrix(t, gaussian(1, t.size.rows, t.size.cols, 242));
        return;
    }
    if (!is_determined(t)) {
        const problem p = solve(gaussian_trial(t));
        expect_status(p, BSVD_STATUS_NOT_UNIQUE | BSVD_STATUS_DROPPED_TERM);
        expect_finite("grad_a", p.grad_a);
        return;
    }
    /* A null vector needs a last value that is alone. */
    const int most = t.op == OP_NULL_VECTOR && t.size.cols == k && k > 1 ? k - 1 : k;
    for (int tied = 1; tied <= most; tied++)
        if (tied <= 3 || tied == most)
            check_ties(t, tied);
    detail("the identity");
    const matrices one = identity(1, t.size.rows, t.size.cols);
    set(one, 0, k - 1, k - 1, most < k ? 0.5 : 1);
    check_matrix(t, one);
}
END_TEST

static const shape shapes[] = {{3, 3}, {4, 4}, {9, 3}, {4, 7}, {8, 8}, {40, 4}, {4, 40}, {34, 34}};

/* A matrix whose last `small` values are `value`. */
static matrices ending_in(shape size, int small, double value) {
    describe("%dx%d, %d values of %g", size.rows, size.cols, small, value);
    const matrices values = values_with_ties(short_side(size), 1);
    for (int i = 1; i <= small; i++)
        set(values, 0, values.rows - i, 0, value);
    return with_values(values, size, 243);
}

START_TEST(at_zero_values) {
    const shape size = shapes[_i];
    const matrices singular = ending_in(size, 1, 0);
    if (size.rows == size.cols)
        check_matrix((trial){.op = OP_ROTATION}, singular);
    if (size.rows >= size.cols)
        check_matrix((trial){.op = OP_NULL_VECTOR}, singular);
    check_matrix((trial){.op = OP_SPECTRAL}, singular);
    check_matrix((trial){.op = OP_SPECTRAL}, ending_in(size, 2, 0));
}
END_TEST

START_TEST(of_a_function_that_couples_the_values) {
    const shape size = shapes[_i];
    const matrices inputs[] = {ending_in(size, 1, 0.5), ending_in(size, 2, 0.5),
                               ending_in(size, 2, 0), identity(1, size.rows, size.cols)};
    for (int i = 0; i < LENGTH(inputs); i++) {
        describe("%dx%d, case %d", size.rows, size.cols, i);
        check_gradients(with_coupled_function(geometry_of(OP_SPECTRAL_BACKWARD, inputs[i], 0)),
                        inputs[i]);
    }
}
END_TEST

/* Each pattern repeats to fill the matrix: opposite, zero and equal eigenvalues. */
START_TEST(of_a_function_of_a_symmetric_matrix) {
    static const int sides[] = {1, 2, 3, 4, 7, 35};
    static const double patterns[][4] = {
        {-2, 0.5, 1, -0.25}, {1, -1, 0, 2}, {-1, -1, 2, 2}, {1, 0, 0, 0}, {1, 1, 1, 1}};
    const matrices values = filled(1, sides[_i], 1, 0);
    for (int k = 0; k < LENGTH(patterns); k++) {
        describe("%dx%d, pattern %d", sides[_i], sides[_i], k);
        FOR_ENTRIES(values, index, i, j) { set(values, index, i, j, patterns[k][i % 4]); }
        const matrices a = with_eigenvalues(values, 248);
        const problem p = geometry_of(OP_HERMITIAN_BACKWARD, a, 0);
        check_gradients(p, a);
        detail("coupled");
        if (a.rows > 1)
            check_gradients(with_coupled_function(p), a);
    }
}
END_TEST

START_TEST(of_a_truncated_inverse) {
    for (int i = 0; i < 4; i++) {
        const matrices a = ending_in(shapes[_i], 1 + i % 2, i < 2 ? 0 : 0.25);
        check_gradients(with_pinv_rtol(geometry_of(OP_PINV_BACKWARD, a, 0), 0.2), a);
    }
}
END_TEST

/* Pairs of opposite points on the axes, whose covariance has the values' squares. */
static matrices cross_of(matrices values) {
    const matrices x = filled(1, 2 * values.rows, values.rows, 0);
    for (int64_t i = 0; i < x.rows; i++)
        set(x, 0, i, i / 2, get(values, 0, i / 2, 0) * (i % 2 ? -1 : 1));
    return x;
}

/* The weights of an exact fit have no gradient to check. Moving opposite points alike spoils the
 * fit, and leaves the covariance as it is. */
static void check_fit(matrices x, matrices exact) {
    const matrices y = copied(exact), moves = gaussian(1, x.cols, x.cols, 247);
    FOR_ENTRIES(y, index, i, j) {
        set(y, index, i, j, get(y, index, i, j) + get(moves, 0, i / 2, j));
    }
    for (uint32_t flags = 0; flags <= BSVD_FIT_SCALE; flags += BSVD_FIT_SCALE)
        check_gradients(backward_for(procrustes_of(x, y, filled(1, x.rows, 1, 1), flags)), x);
}

START_TEST(of_a_fit_at_equal_values) {
    const int d = _i;
    const matrices orthogonal = with_values(filled(1, d, 1, 1), (shape){d, d}, 244);
    for (int tied = 1; tied <= d; tied++) {
        const matrices x = cross_of(values_with_ties(d, tied));
        describe("%d dimensions, %d equal values", d, tied);
        check_fit(x, x);
        detail("turned");
        check_fit(x, product(x, with_determinant_sign(orthogonal, 1)));
        detail("mirrored");
        if (tied < d)
            check_fit(x, product(x, with_determinant_sign(orthogonal, -1)));
    }
}
END_TEST

/* A weight cannot go below zero, so the differences are one-sided, of the second order. */
START_TEST(of_a_weight_of_zero) {
    static const shape clouds[] = {{9, 2}, {9, 3}, {20, 4}, {300, 3}};
    const shape size = clouds[_i / 2];
    describe("%dx%d", size.rows, size.cols);
    const problem p = geometry_of(OP_PROCRUSTES_BACKWARD, gaussian(1, size.rows, size.cols, 245),
                                  _i % 2 ? BSVD_FIT_SCALE : 0);
    const matrices direction = zeros_like(p.weights);
    for (int64_t i = 0; i < size.rows; i += 4) {
        set(direction, 0, i, 0, get(p.weights, 0, i, 0));
        set(p.weights, 0, i, 0, 0);
    }
    const problem backward = solve(p), at = solve(forward_for(p));
    const problem near = solve_moved(p, ARG_WEIGHTS, p.weights, direction, RELATIVE_STEP);
    const problem far = solve_moved(p, ARG_WEIGHTS, p.weights, direction, 2 * RELATIVE_STEP);
    const double change = 4 * change_of_loss(p, at, near) - change_of_loss(p, at, far);
    expect_slope("grad_weights", backward.grad_weights, direction, 0, change / (2 * RELATIVE_STEP));
    expect_differences(backward, ARG_X, p.x);
    expect_differences(backward, ARG_Y, p.y);
}
END_TEST

/* Through the SVD's own backward, a gap near tau would cost most of the digits. */
START_TEST(a_rotation_in_float32_at_every_gap) {
    for (int digits = 1; digits <= 9; digits++) {
        const double gap = digits < 9 ? pow(10, -digits) : 0;
        describe("a gap of %g", gap);
        const matrices values = VECTOR(3, 1, 1 - gap, _i ? 1 - 2 * gap : 0.5);
        const matrices a = with_values(cycled(values, 0, 200), (shape){3, 3}, 246);
        for (int64_t index = 0; index < a.count; index++) {
            const matrices proper = with_determinant_sign(cycled(a, index, 1), 1);
            memcpy(entry_at(a, index, 0, 0), proper.data, matrices_bytes(&proper));
        }
        check_matrix((trial){.op = OP_ROTATION}, a);
    }
}
END_TEST

void geometry_gradients_tests(TCase *tests) {
    tcase_add_loop_test(tests, at_distinct_and_equal_values, 0, trial_count());
    tcase_add_loop_test(tests, at_distinct_and_equal_values, all_trials() - 1, all_trials());
    tcase_add_loop_test(tests, at_zero_values, 0, AFFORDABLE(shapes));
    tcase_add_loop_test(tests, of_a_function_that_couples_the_values, 0, AFFORDABLE(shapes));
    tcase_add_loop_test(tests, of_a_function_of_a_symmetric_matrix, 0, 6);
    tcase_add_loop_test(tests, of_a_truncated_inverse, 0, AFFORDABLE(shapes));
    tcase_add_loop_test(tests, of_a_fit_at_equal_values, 2, 6);
    if (in_float32())
        tcase_add_loop_test(tests, a_rotation_in_float32_at_every_gap, 0, 2);
    else
        tcase_add_loop_test(tests, of_a_weight_of_zero, 0, 8);
}
