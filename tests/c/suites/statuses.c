/* A bad matrix gets a status, and hurts only itself. */
#include "suites.h"

#include "harness/victim.h"

static const shape shapes[] = {{1, 1},    {2, 2},   {3, 3},   {9, 3},   {4, 7},   {8, 8},
                               {19, 14},  {32, 32}, {50, 3},  {4, 70},  {100, 9}, {600, 3},
                               {3, 4100}, {33, 34}, {70, 34}, {65, 65}, {65, 131}};

static problem clean_svd(int number, problem (*make)(matrices)) {
    const shape size = shapes[number];
    describe("%dx%d", size.rows, size.cols);
    return solve(make(
        cycled(gaussian(3, size.rows, size.cols, 31), 0, size.rows * size.cols > 1024 ? 4 : 19)));
}

START_TEST(not_finite_in_a_forward) { check_not_finite(clean_svd(_i, other_svd_of), ARG_A); }
END_TEST

START_TEST(not_finite_in_a_backward) {
    const problem thin = solve(random_backward_of(clean_svd(_i, svd_of), 32));
    const problem other = solve(random_backward_of(clean_svd(_i, other_svd_of), 32));
    for (argument input = ARG_U; input <= ARG_GRAD_VH; input++) {
        check_not_finite(thin, input);
        check_not_finite(other, input);
    }
}
END_TEST

START_TEST(a_value_too_large_for_the_type_is_infinite) {
    problem p = clean_svd(_i, svd_of);
    const problem clean = p;
    p.a = copied(p.a);
    const matrices victim = matrices_view(&p.a, victim_index(p), 1);
    FOR_ENTRIES(victim, index, i, j) {
        set(victim, index, i, j, copysign(dtype_max(precision), get(victim, index, i, j)));
    }
    p = solve(p);
    expect_same_outputs(neighbours_of(p), neighbours_of(clean));

    problem in_range = solve(svd_of(scaled(victim, 0x1p-10)));
    expect_valid_svd(in_range);
    in_range.s = scaled(in_range.s, 0x1p10);
    in_range.status = victim_of(p).status;
    expect_same_outputs(victim_of(p), in_range);
    expect_status(victim_of(p), BSVD_STATUS_OVERFLOW);
}
END_TEST

START_TEST(the_largest_number_does_not_overflow) {
    const double top = dtype_max(precision);
    const problem p = solve(svd_of(DIAGONAL(3, top / 4, -top, top / 2)));
    expect_valid_svd(p);
    expect_near("s", p.s, VECTOR(3, top, top / 2, top / 4), 0);
}
END_TEST

START_TEST(a_gradient_too_large_for_the_type_says_so) {
    const double tiny = dtype_min(precision);
    const shape size = shapes[_i];
    describe("%dx%d", size.rows, size.cols);
    const problem forward = solve(svd_of(scaled(well_separated(2, size, 33), tiny)));
    const matrices grad_u = scaled(gaussian(2, forward.u.rows, forward.u.cols, 34), 1e6);
    expect_status(solve(backward_of(forward, grad_u, ABSENT, ABSENT)), BSVD_STATUS_OVERFLOW);
}
END_TEST

START_TEST(the_sweep_limit_is_reported) {
    problem p = clean_svd(_i, svd_of);
    const problem unlimited = p;
    p.options.max_sweeps = 1000;
    expect_same_outputs(solve(p), unlimited);

    p.options.max_sweeps = 1;
    p.a = needing_sweeps(p.a);
    const matrices diagonal = matrices_view(&p.a, victim_index(p), 1);
    FOR_ENTRIES(diagonal, index, i, j) { set(diagonal, index, i, j, i == j ? (double)i + 1 : 0); }
    p = solve(p);
    expect_valid_svd(victim_of(p));
    expect_status(neighbours_of(p), BSVD_STATUS_NOT_CONVERGED);
    expect_finite("u", p.u);
    expect_finite("s", p.s);
    expect_finite("vh", p.vh);
    expect_repeats(p, (setup){.context = &baseline});
}
END_TEST

void statuses_tests(TCase *tests) {
    tcase_add_loop_test(tests, not_finite_in_a_forward, 0, AFFORDABLE(shapes));
    tcase_add_loop_test(tests, not_finite_in_a_backward, 0, AFFORDABLE(shapes));
    tcase_add_loop_test(tests, a_value_too_large_for_the_type_is_infinite, 1, AFFORDABLE(shapes));
    tcase_add_test(tests, the_largest_number_does_not_overflow);
    tcase_add_loop_test(tests, a_gradient_too_large_for_the_type_says_so, 1, AFFORDABLE(shapes));
    /* One sweep is enough for one or two columns. */
    tcase_add_loop_test(tests, the_sweep_limit_is_reported, 2, AFFORDABLE(shapes));
}
