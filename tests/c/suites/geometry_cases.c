/* Matrices whose geometry is known, and where it is not unique. */
#include "suites.h"

#include "harness/definitions.h"

enum { NOT_UNIQUE = BSVD_STATUS_NOT_UNIQUE, DROPPED = BSVD_STATUS_DROPPED_TERM };

static const int sides[] = {2, 3, 4, 7, 16, 32, 35};

static problem solved(operation op, matrices a) {
    detail("%s", operation_name(op));
    return solve(geometry_of(op, a, 0));
}

static int side_of(int number) {
    describe("%dx%d", sides[number], sides[number]);
    return sides[number];
}

/* n, n - 1, ..., 3 on the diagonal, and then the two given entries. */
static matrices diagonal_ending(int n, double last_but_one, double last) {
    const matrices a = identity(1, n, n);
    for (int i = 0; i < n; i++)
        set(a, 0, i, i, i == n - 1 ? last : i == n - 2 ? last_but_one : n - i);
    return a;
}

START_TEST(the_identity_is_exact) {
    const int n = _i < LENGTH(sides) ? side_of(_i) : 1;
    const matrices one = identity(3, n, n);
    const problem rotation = solved(OP_ROTATION, one), polar = solved(OP_POLAR, one),
                  pinv = solved(OP_PINV, one);
    expect_same_bits("rotation", rotation.rotation, one);
    expect_same_bits("q", polar.q, one);
    expect_same_bits("p", polar.p, one);
    expect_same_bits("inverse", pinv.inverse, one);
    expect_status(rotation, 0);
    expect_status(polar, 0);
    expect_status(pinv, 0);
    expect_status(solved(OP_NULL_VECTOR, one), n > 1 ? NOT_UNIQUE : 0);
}
END_TEST

START_TEST(gradients_at_the_identity) {
    const int n = side_of(_i);
    const matrices one = identity(3, n, n);
    const problem rotation = solved(OP_ROTATION_BACKWARD, one);
    const matrices g = rotation.grad_rotation;
    expect_near("grad_a", rotation.grad_a, combined(0.5, g, -0.5, transposed(g)), 4 * eps());
    expect_status(rotation, 0);

    const problem polar = solved(OP_POLAR_BACKWARD, one);
    const matrices same = combined(0.5, polar.grad_p, 0.5, polar.grad_q);
    const matrices turned_over = transposed(combined(0.5, polar.grad_p, -0.5, polar.grad_q));
    expect_near("grad_a", polar.grad_a, combined(1, same, 1, turned_over), 8 * eps());
    expect_status(polar, 0);

    const problem pinv = solved(OP_PINV_BACKWARD, one);
    expect_near("grad_a", pinv.grad_a, scaled(pinv.grad_inverse, -1), 4 * eps());
    expect_status(pinv, 0);
}
END_TEST

START_TEST(one_by_one) {
    const matrices a = {VECTOR(3, 4, -0.5, 0).data, precision, 3, 1, 1}, ones = filled(3, 1, 1, 1);
    const problem rotation = solved(OP_ROTATION, a), null_vector = solved(OP_NULL_VECTOR, a);
    expect_same_bits("rotation", rotation.rotation, ones);
    expect_same_bits("v", null_vector.v, ones);
    expect_status(rotation, 0);
    expect_status(null_vector, 0);
    expect_same_bits("grad_a", solve(backward_for(rotation)).grad_a, zeros_like(a));
    expect_same_bits("grad_a", solve(backward_for(null_vector)).grad_a, zeros_like(a));

    const problem polar = solved(OP_POLAR, MATRIX(1, 1, -0.5));
    expect_same_bits("q", polar.q, MATRIX(1, 1, -1));
    expect_same_bits("p", polar.p, MATRIX(1, 1, 0.5));
    expect_same_bits("inverse", solved(OP_PINV, MATRIX(1, 1, -0.5)).inverse, MATRIX(1, 1, -2));
}
END_TEST

START_TEST(a_reflection_is_undone_along_the_smallest_value) {
    const int n = side_of(_i);
    for (int last = -1; last <= 0; last++) {
        const problem p = solved(OP_ROTATION, diagonal_ending(n, 2, last));
        expect_same_bits("rotation", p.rotation, identity(1, n, n));
        expect_status(p, 0);
        expect_status(solve(backward_for(p)), 0);
    }
    const problem polar = solved(OP_POLAR, diagonal_ending(n, 2, -1));
    expect_same_bits("p", polar.p, diagonal_ending(n, 2, 1));
    expect_polar(polar);
}
END_TEST

/* The result is one of the best, and the gradient is finite. Zero cotangents drop nothing. */
static void check_not_unique(operation op, matrices a, void (*expect)(problem), bool drops) {
    const problem p = solved(op, a), backward = solve(backward_for(p));
    expect_status(p, NOT_UNIQUE);
    expect(p);
    expect_status(backward, drops ? NOT_UNIQUE | DROPPED : NOT_UNIQUE);
    expect_finite("grad_a", backward.grad_a);

    const problem unused = solve(with_cotangents_scaled(backward, 0));
    expect_status(unused, NOT_UNIQUE);
    expect_same_bits("grad_a", unused.grad_a, zeros_like(a));
}

START_TEST(a_rotation_that_is_not_unique) {
    const int n = side_of(_i);
    const matrices turn = solved(OP_ROTATION, gaussian(1, n, n, 231)).rotation;
    const matrices cases[] = {diagonal_ending(n, 1, -1), product(turn, diagonal_ending(n, 1, -1)),
                              diagonal_ending(n, 0, 0), filled(1, n, n, n > 2), filled(1, n, n, 0)};
    for (int i = 0; i < LENGTH(cases); i++) {
        describe("%dx%d, case %d", n, n, i);
        check_not_unique(OP_ROTATION, cases[i], expect_nearest_rotation, true);
    }
}
END_TEST

static const shape shapes[] = {{2, 2}, {3, 3},  {9, 3},  {3, 5},  {12, 7},
                               {8, 9}, {50, 3}, {3, 41}, {35, 34}};

static shape shape_of(int number) {
    describe("%dx%d", shapes[number].rows, shapes[number].cols);
    return shapes[number];
}

/* Of a square matrix of rank n - 1, Q has two values, each with a derivative. */
START_TEST(a_matrix_of_ones_or_zeros) {
    const shape size = shape_of(_i);
    const int m = size.rows, n = size.cols;
    const matrices ones = filled(1, m, n, 1), zeros = zeros_like(ones);
    check_not_unique(OP_POLAR, ones, expect_polar, m * n > 4);
    check_not_unique(OP_POLAR, zeros, expect_polar, true);
    check_not_unique(OP_NULL_VECTOR, zeros, expect_null_vector, true);
    expect_null_vector(solved(OP_NULL_VECTOR, ones));

    const problem pinv = solved(OP_PINV, ones), of_zero = solved(OP_PINV, zeros);
    expect_relatively_near("inverse", pinv.inverse, filled(1, n, m, 1.0 / (m * n)), rounding(size));
    expect_same_bits("inverse", of_zero.inverse, transposed(zeros));
    expect_status(pinv, 0);
    expect_status(of_zero, 0);
    expect_status(solve(backward_for(pinv)), 0);
    expect_same_bits("grad_a", solve(backward_for(of_zero)).grad_a, zeros);
}
END_TEST

START_TEST(known_null_vectors) {
    const double sixth = 1 / sqrt(6);
    const problem p = solved(OP_NULL_VECTOR, MATRIX(2, 3, 1, 3, 5, 2, 4, 6));
    expect_near("v", p.v, VECTOR(3, -sixth, 2 * sixth, -sixth), 8 * eps());
    expect_status(p, 0);
    check_not_unique(OP_NULL_VECTOR, DIAGONAL(4, 3, 1, 2, -1), expect_null_vector, true);
    check_not_unique(OP_NULL_VECTOR, gaussian(1, 3, 6, 232), expect_null_vector, true);
}
END_TEST

/* The last two are far below the rounding error of the largest value. */
START_TEST(a_null_vector_tells_tiny_values_apart) {
    const int n = side_of(_i);
    const double tiny = eps() / 1024;
    const problem p = solved(OP_NULL_VECTOR, diagonal_ending(n, 2 * tiny, tiny));
    expect_same_bits("v", p.v, block(identity(1, n, n), 0, n - 1, n, 1));
    expect_status(p, 0);

    const problem backward = solve(backward_for(p));
    const double slope = -2 * get(backward.grad_v, 0, n - 2, 0) / (3 * tiny);
    expect_status(backward, 0);
    expect_relatively_near("grad_a", block(backward.grad_a, n - 2, n - 1, 1, 1),
                           MATRIX(1, 1, slope), 4 * eps());
}
END_TEST

/* The last two values are rounding error, and far apart for their size. */
START_TEST(a_null_space_of_two_dimensions_is_not_unique) {
    const shape size = shape_of(_i);
    const int rank = size.cols - 2 < size.rows ? size.cols - 2 : size.rows;
    const matrices a =
        product(gaussian(40, size.rows, rank, 234), gaussian(40, rank, size.cols, 235));
    expect_status(solved(OP_NULL_VECTOR, a), NOT_UNIQUE);
}
END_TEST

START_TEST(tie_rtol_sets_what_is_unique) {
    const int n = side_of(_i);
    const struct {
        operation op;
        matrices a;
        double edge; /* the gap over the value that tau is taken from */
    } cases[] = {{OP_ROTATION, diagonal_ending(n, 2, -1.75), 0.25 / n},
                 {OP_POLAR, diagonal_ending(n, 2, 0.25), 0.25 / n},
                 {OP_NULL_VECTOR, diagonal_ending(n, 2, 1.75), 0.125}};
    for (int i = 0; i < LENGTH(cases); i++) {
        const problem usual = solved(cases[i].op, cases[i].a);
        expect_status(usual, 0);
        expect_repeats(with_tie_rtol(usual, 0), (setup){0});
        expect_repeats(with_tie_rtol(usual, 0.99 * cases[i].edge), (setup){0});
        problem tied = solve(with_tie_rtol(usual, 1.01 * cases[i].edge));
        expect_status(tied, NOT_UNIQUE);
        require(status_of(solve(backward_for(tied)), 0) & NOT_UNIQUE,
                "the backward finds it unique");
        tied.status = ABSENT;
        expect_same_outputs(tied, usual);
    }
    const problem exact_tie = geometry_of(OP_ROTATION, diagonal_ending(n, 1, -1), 0);
    expect_status(solve(with_tie_rtol(exact_tie, 0)), NOT_UNIQUE);
}
END_TEST

/* Ones on the diagonal, but for the last entry. */
static matrices ones_and(shape size, double last) {
    const matrices a = identity(1, size.rows, size.cols);
    set(a, 0, short_side(size) - 1, short_side(size) - 1, last);
    return a;
}

/* A negative `rtol` stands for the default. */
static void check_cutoff(shape size, double last, double rtol, bool is_kept) {
    detail("%g at a cutoff of %g", last, rtol);
    const problem unsolved = geometry_of(OP_PINV, ones_and(size, last), 0);
    const problem p = solve(rtol < 0 ? unsolved : with_pinv_rtol(unsolved, rtol));
    const matrices expected = ones_and(turned(size), is_kept ? 1 / last : 0);
    expect_relatively_near("inverse", p.inverse, expected, 2 * eps());
    expect_status(p, 0);
}

START_TEST(pinv_cuts_values_up_to_its_cutoff) {
    const shape size = shape_of(_i);
    const bool takes_qr = size.rows > 32 || size.cols > 32;
    const double usual = fmax(short_side(size), takes_qr ? 4 : 0) * eps();
    check_cutoff(size, usual * 1.01, -1, true);
    check_cutoff(size, usual * 0.99, -1, false);
    check_cutoff(size, 0.25, 0.25, false);
    check_cutoff(size, 0.25, 0.2499, true);
    check_cutoff(size, 0x1p-60, 0, true);
    check_cutoff(size, 0, 0, false);

    static const double everything[] = {1, 1e300};
    for (int i = 0; i < LENGTH(everything); i++) {
        detail("a cutoff of %g", everything[i]);
        const matrices a = gaussian(3, size.rows, size.cols, 233);
        const problem p = solve(with_pinv_rtol(geometry_of(OP_PINV, a, 0), everything[i]));
        expect_same_bits("inverse", p.inverse, zeros_like(p.inverse));
        expect_same_bits("grad_a", solve(backward_for(p)).grad_a, zeros_like(a));
        expect_status(p, 0);
    }
}
END_TEST

START_TEST(pinv_drops_a_term_at_a_tie_across_its_cutoff) {
    const matrices a = DIAGONAL(3, 2, 1 + 4 * eps(), 1);
    const problem p = solve(with_pinv_rtol(geometry_of(OP_PINV_BACKWARD, a, 0), 0.5));
    expect_status(p, DROPPED);
    expect_finite("grad_a", p.grad_a);
    expect_status(solve(forward_for(p)), 0);
    expect_status(solve(with_tie_rtol(p, eps())), 0);
    expect_status(solve(with_pinv_rtol(p, 0.25)), 0);
}
END_TEST

/* The SVD's own backward loses the symmetric part of this gradient at equal and at zero values. */
START_TEST(the_spectral_function_that_gives_a_back) {
    const shape size = shape_of(_i);
    const matrices inputs[] = {identity(1, size.rows, size.cols),
                               filled(1, size.rows, size.cols, 1),
                               filled(1, size.rows, size.cols, 0), ones_and(size, -1)};
    for (int i = 0; i < LENGTH(inputs) * (size.rows == size.cols ? 2 : 1); i++) {
        detail("case %d", i);
        const matrices a = inputs[i % LENGTH(inputs)];
        problem p = geometry_of(OP_SPECTRAL_BACKWARD, a, i < LENGTH(inputs) ? 0 : BSVD_SIGNED);
        p.values = p.s;
        p.slopes = filled(1, p.s.rows, 1, 1);
        p = solve(p);
        expect_relatively_near("y", solve(forward_for(p)).y, a, rounding(size));
        expect_relatively_near("grad_a", p.grad_a, p.grad_y, rounding(size));
        expect_status(p, 0);
    }
}
END_TEST

START_TEST(pinv_of_a_large_matrix_keeps_a_small_gradient) {
    const double large = in_float32() ? 0x1p76 : 0x1p540, small = large * 0x1p-16;
    problem p = geometry_of(OP_PINV_BACKWARD, DIAGONAL(2, large, small), 0);
    p.grad_inverse = filled(1, 2, 2, in_float32() ? 1 : 0x1p40);
    const double expected = -get(p.grad_inverse, 0, 1, 1) / small / small;
    expect_relatively_near("grad_a", block(solve(p).grad_a, 1, 1, 1, 1), MATRIX(1, 1, expected),
                           eps());
}
END_TEST

void geometry_cases_tests(TCase *tests) {
    tcase_add_loop_test(tests, the_identity_is_exact, 0, LENGTH(sides) + 1);
    tcase_add_loop_test(tests, gradients_at_the_identity, 0, LENGTH(sides));
    tcase_add_test(tests, one_by_one);
    tcase_add_loop_test(tests, a_reflection_is_undone_along_the_smallest_value, 0, LENGTH(sides));
    tcase_add_loop_test(tests, a_rotation_that_is_not_unique, 0, LENGTH(sides));
    tcase_add_loop_test(tests, a_matrix_of_ones_or_zeros, 0, LENGTH(shapes));
    tcase_add_test(tests, known_null_vectors);
    tcase_add_loop_test(tests, a_null_vector_tells_tiny_values_apart, 0, LENGTH(sides));
    tcase_add_loop_test(tests, a_null_space_of_two_dimensions_is_not_unique, 0, LENGTH(shapes));
    tcase_add_loop_test(tests, tie_rtol_sets_what_is_unique, 0, LENGTH(sides));
    tcase_add_loop_test(tests, pinv_cuts_values_up_to_its_cutoff, 0, LENGTH(shapes));
    tcase_add_test(tests, pinv_drops_a_term_at_a_tie_across_its_cutoff);
    tcase_add_loop_test(tests, the_spectral_function_that_gives_a_back, 0, LENGTH(shapes));
    tcase_add_test(tests, pinv_of_a_large_matrix_keeps_a_small_gradient);
}
