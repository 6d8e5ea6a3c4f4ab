/* Thin and full factors, subsets of the outputs, and signed mode. */
#include "suites.h"

static const shape shapes[] = {{1, 1},   {2, 2},   {3, 3},   {6, 6},   {9, 9},   {17, 17},
                               {32, 32}, {4, 1},   {3, 2},   {9, 3},   {32, 5},  {20, 12},
                               {1, 4},   {2, 3},   {8, 9},   {3, 32},  {15, 26}, {33, 1},
                               {50, 3},  {4, 65},  {100, 9}, {32, 40}, {600, 3}, {2, 4100},
                               {34, 34}, {40, 60}, {70, 34}, {65, 65}, {66, 70}, {131, 65}};

static const shape signed_shapes[] = {{33, 33}, {41, 41}, {53, 53}, {64, 64}, {65, 65}, {100, 100}};

static matrices assorted_of_shape(int number) {
    describe("%dx%d", shapes[number].rows, shapes[number].cols);
    return assorted(is_costly(shapes[number]) ? 5 : 9, shapes[number], (uint64_t)number);
}

static void expect_leading_part(problem part, problem full) {
    full.u = block(full.u, 0, 0, full.u.rows, part.u.cols);
    full.vh = block(full.vh, 0, 0, part.vh.rows, full.vh.cols);
    expect_same_outputs(part, full);
}

START_TEST(thin_factors_lead_the_full_ones) {
    const matrices a = assorted_of_shape(_i);
    const problem full = solve(full_is_cheap(shapes[_i]) ? full_svd_of(a) : svd_of(a));
    expect_valid_svd(full);
    expect_leading_part(solve(svd_of(a)), full);
}
END_TEST

static void check_subsets(problem all) {
    static const argument outputs[] = {ARG_U, ARG_S, ARG_VH, ARG_STATUS};
    for (int skipped = 1; skipped < 1 << LENGTH(outputs); skipped++) {
        problem some = all;
        for (int i = 0; i < LENGTH(outputs); i++)
            if (skipped >> i & 1)
                some.arg[outputs[i]] = ABSENT;
        detail("flags %u, u %ldx%ld, s %ld, vh %ldx%ld, status %d", all.options.flags, some.u.rows,
               some.u.cols, some.s.rows, some.vh.rows, some.vh.cols, is_present(some.status));
        expect_repeats(some, (setup){0});
    }
}

START_TEST(a_skipped_output_changes_no_other) {
    const matrices a = assorted_of_shape(_i);
    check_subsets(solve(svd_of(a)));
    if (full_is_cheap(shapes[_i]))
        check_subsets(solve(other_svd_of(a)));
}
END_TEST

START_TEST(a_backward_may_skip_either_output) {
    const problem both = solve(random_backward_of(solve(svd_of(assorted_of_shape(_i))), 1));
    problem gradient_only = both, status_only = both;
    gradient_only.status = ABSENT;
    status_only.grad_a = ABSENT;
    expect_repeats(gradient_only, (setup){0});
    expect_repeats(status_only, (setup){0});
}
END_TEST

START_TEST(signed_mode_gives_rotations) {
    const int side = _i <= SMALL_SIDE ? _i : signed_shapes[_i - SMALL_SIDE - 1].rows;
    describe("%dx%d", side, side);
    const problem p = solve(signed_svd_of(gaussian(side < 64 ? 12 : 5, side, side, 21)));
    expect_valid_svd(p);
    for (int64_t index = 0; index < p.a.count; index++)
        require((get(p.s, index, side - 1, 0) < 0) == (determinant(p.a, index) < 0),
                "the last of s[%ld] lacks the sign of det A", index);
}
END_TEST

START_TEST(signed_mode_on_reflections_and_singular_matrices) {
    const problem reflection = solve(signed_svd_of(DIAGONAL(3, 3, 2, -1)));
    expect_near("s", reflection.s, VECTOR(3, 3, 2, -1), 0);
    expect_near("u vh", product(reflection.u, reflection.vh), identity(1, 3, 3), 0);
    expect_near("s", solve(signed_svd_of(VECTOR(1, -2))).s, VECTOR(1, -2), 0);

    expect_valid_svd(solve(signed_svd_of(DIAGONAL(3, 1, 1, -1))));
    expect_valid_svd(solve(signed_svd_of(DIAGONAL(3, -1, -1, -1))));
    expect_valid_svd(solve(signed_svd_of(MATRIX(2, 2, 0, 1, 1, 0))));
    for (int side = 1; side <= 10; side++) {
        describe("%dx%d", side, side);
        expect_valid_svd(solve(signed_svd_of(assorted(46, (shape){side, side}, 22))));
    }
}
END_TEST

START_TEST(the_first_of_equal_entries_is_positive) {
    const problem p = solve(svd_of(MATRIX(1, 4, -1, 1, 1, -1)));
    expect_near("vh", p.vh, MATRIX(1, 4, 0.5, -0.5, -0.5, 0.5), eps());
    expect_near("u", p.u, VECTOR(1, -1), eps());
}
END_TEST

/* Two equal entries of opposite sign lead a long row, where threads or blocks share the search. */
START_TEST(the_first_of_equal_entries_is_positive_in_a_long_row) {
    static const int lengths[] = {40, 500, 4000, 70000};
    const int length = lengths[_i];
    const matrices a = filled(6, 1, length, 0.125);
    describe("1x%d", length);
    for (int64_t index = 0; index < a.count; index++) {
        set(a, index, 0, 1 + index * length / 7, index % 2 ? 1 : -1);
        set(a, index, 0, length - 1 - index, index % 2 ? -1 : 1);
    }
    const problem p = solve(svd_of(a));
    expect_valid_svd(p);
    for (int64_t index = 0; index < a.count; index++)
        require(get(p.vh, index, 0, 1 + index * length / 7) ==
                    -get(p.vh, index, 0, length - 1 - index),
                "vh[%ld] has no tie", index);
}
END_TEST

void factors_tests(TCase *tests) {
    tcase_add_loop_test(tests, thin_factors_lead_the_full_ones, 0, AFFORDABLE(shapes));
    tcase_add_loop_test(tests, a_skipped_output_changes_no_other, 0, AFFORDABLE(shapes));
    tcase_add_loop_test(tests, a_backward_may_skip_either_output, 0, AFFORDABLE(shapes));
    tcase_add_loop_test(tests, signed_mode_gives_rotations, 1,
                        SMALL_SIDE + 1 + AFFORDABLE(signed_shapes));
    tcase_add_test(tests, signed_mode_on_reflections_and_singular_matrices);
    tcase_add_test(tests, the_first_of_equal_entries_is_positive);
    tcase_add_loop_test(tests, the_first_of_equal_entries_is_positive_in_a_long_row, 0, 4);
}
