/* The Jacobian of a spectral function, and its projection. */
#include "suites.h"

#include "harness/definitions.h"

#define STEP 4e-6

static const struct {
    shape size;
    uint32_t flags;
} modes[] = {{{1, 1}, 0},           {{2, 2}, 0}, {{2, 2}, BSVD_SIGNED}, {{3, 3}, 0},
             {{3, 3}, BSVD_SIGNED}, {{3, 2}, 0}, {{2, 3}, 0},           {{5, 1}, 0},
             {{4, 4}, BSVD_SIGNED}, {{4, 6}, 0}, {{2, 33}, 0}};

enum { DISTINCT, TWO_EQUAL, ALL_EQUAL, ZERO_VALUES, PATTERNS };

/* Signed factors come of both signs of the determinant, but for a mirror of equal values, where the
 * usual f jumps. */
static matrices matrix_of(int mode, int pattern) {
    const shape size = modes[mode].size;
    describe("%dx%d, flags %u, pattern %d", size.rows, size.cols, modes[mode].flags, pattern);
    const matrices values = filled(1, short_side(size), 1, 1.5);
    for (int i = pattern == TWO_EQUAL ? 2 : 1; i < values.rows && pattern != ALL_EQUAL; i++)
        set(values, 0, i, 0, pattern == ZERO_VALUES ? 0 : 1.5 / (1 + i));
    const matrices a = with_values(values, size, 411), mirror = filled(1, size.cols, 1, 1);
    if (modes[mode].flags && (determinant(a, 0) < 0) != (pattern == DISTINCT))
        set(mirror, 0, 0, 0, -1);
    return scaled_columns(a, mirror);
}

static matrices row_as_matrix(matrices jacobian, int64_t row, shape size) {
    return (matrices){entry_at(jacobian, 0, row, 0), jacobian.dtype, 1, size.rows, size.cols};
}

/* A column is the change of Y with one entry of A. */
static void check_differences(problem p, matrices a) {
    const int64_t entries = a.rows * a.cols;
    const matrices units = {identity(1, entries, entries).data, a.dtype, entries, a.rows, a.cols};
    matrices ends[2];
    for (int side = 0; side < 2; side++) {
        const problem forward = {.op = OP_SPECTRAL, .options = p.options, .slopes = p.slopes};
        const matrices moved = combined(1, cycled(a, 0, entries), side ? STEP : -STEP, units);
        ends[side] = solve(with_matrix(forward, moved)).y;
    }
    const matrices changes = combined(0.5 / STEP, ends[1], -0.5 / STEP, ends[0]);
    expect_relatively_near("jacobian", transposed(p.jacobian),
                           (matrices){changes.data, a.dtype, 1, entries, entries}, 1e-8);
}

static void check_jacobian(problem unsolved, matrices a) {
    const problem p = solve(unsolved);
    expect_status(p, 0);
    if (!in_float32()) {
        check_differences(p, a);
        return;
    }
    const problem wide =
        with_matrix(problem_converted(p, BSVD_FLOAT64), converted(a, BSVD_FLOAT64));
    expect_relatively_near("jacobian", p.jacobian, solve(wide).jacobian, 1e-5);
}

START_TEST(at_distinct_equal_and_zero_values) {
    for (int pattern = 0; pattern < PATTERNS; pattern++) {
        const matrices a = matrix_of(_i, pattern);
        const problem p = geometry_of(OP_JACOBIAN, a, modes[_i].flags);
        check_jacobian(p, a);
        detail("coupled");
        if (p.s.rows > 1)
            check_jacobian(with_coupled_function(p), a);
    }
}
END_TEST

START_TEST(the_largest_has_the_backward_in_its_rows) {
    static const shape sizes[] = {{16, 16}, {1, 256}, {64, 4}};
    const shape size = sizes[_i];
    describe("%dx%d", size.rows, size.cols);
    const matrices a = gaussian(1, size.rows, size.cols, 412);
    const matrices jacobian = solve(geometry_of(OP_JACOBIAN, a, 0)).jacobian;
    problem backward = geometry_of(OP_SPECTRAL_BACKWARD, a, 0);
    for (int row = 0; row < LARGEST_JACOBIAN_SIDE; row += 51) {
        backward.grad_y = zeros_like(a);
        set(backward.grad_y, 0, row / size.cols, row % size.cols, 1);
        expect_near("a row", row_as_matrix(jacobian, row, size), solve(backward).grad_a, 8 * eps());
    }
}
END_TEST

/* Each of its quotients takes both signs. */
static tangent wave(double s) { return (tangent){sin(4 * s), 4 * cos(4 * s)}; }

START_TEST(the_projection_is_the_nearest_semidefinite_matrix) {
    for (int pattern = 0; pattern < PATTERNS; pattern++) {
        problem p = geometry_of(OP_JACOBIAN, matrix_of(_i, pattern), modes[_i].flags);
        p = with_function(p, wave);
        expect_projection(p);
        detail("coupled");
        p.slopes = gaussian(1, p.s.rows, p.s.rows, 413 + (uint64_t)pattern);
        expect_projection(p);
    }
}
END_TEST

START_TEST(the_scale_of_f_changes_only_that_of_the_projection) {
    const double factor = ldexp(1, (in_float32() ? 80 : 900) * (_i ? 1 : -1));
    problem p = geometry_of(OP_JACOBIAN, gaussian(5, 3, 3, 414), BSVD_PROJECT);
    p.slopes = gaussian(5, 3, 3, 415);
    const matrices expected = scaled(solve(p).jacobian, factor);
    p.values = scaled(p.values, factor);
    p.slopes = scaled(p.slopes, factor);
    expect_same_bits("jacobian", solve(p).jacobian, expected);
}
END_TEST

static tangent arap_stress(double s) { return (tangent){s - 1, 1}; }

/* The Hessian of |A - R|^2 / 2 is the identity, but for 1 - 2 / (s_0 + s_1) on the twist. */
static const struct {
    double s[2], twist;
    uint32_t flags;
    int32_t status;
} elements[] = {{{3, 1}, 0.5, 0, 0},
                {{1, 1}, 0, 0, 0},
                {{0.5, 0.5}, -1, 0, 0},
                {{0.5, 0.5}, 0, BSVD_PROJECT, 0},
                {{5, -1}, 0.5, BSVD_PROJECT, 0},
                {{1, -1}, 0, BSVD_PROJECT, 0},
                {{0, 0}, 0, BSVD_PROJECT, 0},
                {{1, -1}, 1, 0, BSVD_STATUS_DROPPED_TERM}};

START_TEST(the_hessian_of_arap) {
    const double *s = elements[_i].s, twist = elements[_i].twist;
    describe("diag(%g, %g), flags %u", s[0], s[1], elements[_i].flags);
    problem p = geometry_of(OP_JACOBIAN, DIAGONAL(2, s[0], s[1]), BSVD_SIGNED | elements[_i].flags);
    p = solve(with_function(p, arap_stress));
    expect_status(p, elements[_i].status);
    const double own = (1 + twist) / 2, cross = (1 - twist) / 2;
    expect_near("jacobian", p.jacobian,
                MATRIX(4, 4, 1, 0, 0, 0, 0, own, cross, 0, 0, cross, own, 0, 0, 0, 0, 1), eps());
}
END_TEST

START_TEST(the_projection_keeps_a_jump_upwards) {
    problem p = geometry_of(OP_JACOBIAN, identity(1, 2, 2), BSVD_PROJECT);
    p.values = p.slopes = VECTOR(2, 1, 0);
    expect_status(solve(p), BSVD_STATUS_DROPPED_TERM);
}
END_TEST

/* Hencky's stress, f = (2 log s + sum log s) / s. */
START_TEST(an_isotropic_stress_at_the_identity) {
    problem p = geometry_of(OP_JACOBIAN, identity(1, 2, 2), _i ? BSVD_PROJECT : 0);
    p.values = VECTOR(2, 0, 0);
    p.slopes = MATRIX(2, 2, 3, 1, 1, 3);
    expect_near("jacobian", solve(p).jacobian,
                MATRIX(4, 4, 3, 0, 0, 1, 0, 1, 1, 0, 0, 1, 1, 0, 1, 0, 0, 3), 8 * eps());
}
END_TEST

void jacobian_tests(TCase *tests) {
    tcase_add_loop_test(tests, at_distinct_equal_and_zero_values, 0, LENGTH(modes));
    tcase_add_loop_test(tests, the_largest_has_the_backward_in_its_rows, 0, 3);
    tcase_add_loop_test(tests, the_projection_is_the_nearest_semidefinite_matrix, 0, LENGTH(modes));
    tcase_add_loop_test(tests, the_scale_of_f_changes_only_that_of_the_projection, 0, 2);
    tcase_add_loop_test(tests, the_hessian_of_arap, 0, LENGTH(elements));
    tcase_add_test(tests, the_projection_keeps_a_jump_upwards);
    tcase_add_loop_test(tests, an_isotropic_stress_at_the_identity, 0, 2);
}
