/* However its rows are picked, a set has the bits that they give as a dense matrix on a CPU. */
#include "suites.h"

static const setup plainly = {0};

/* 2 to 4 dimensions stay in a GPU's registers. */
static const int dimensions[] = {3, 2, 4, 1, 5, 13};

static uint32_t flags_for(int turn) {
    return (turn % 2 ? BSVD_FIT_SCALE : 0) | (turn % 5 == 4 ? BSVD_NO_CENTER : 0);
}

/* Each operation takes each selector in 3 dimensions, and one in the others. */
START_TEST(mixed_lengths) {
    const int turn = _i / SET_OPERATIONS, dims = dimensions[larger(turn - BY_BOTH, 0)];
    const grouping g = {set_operation(_i), flags_for(_i), dims, (turn + _i) % SELECTORS,
                        .style = _i % 8};
    solve_and_check_sets(sets_of(g, boundary_sizes(dims > 5 ? 257 : 513)), plainly);
}
END_TEST

/* The width of a matrix of indices tells the host how long a set can be. */
START_TEST(every_width_of_indices) {
    static const int widths[] = {1, 3, 8, 9, 16, 30, 33, 65, 129, 256};
    for (int i = 0; i < LENGTH(widths); i++) {
        const int k = widths[i], turn = _i + i;
        const grouping g = {set_operation(_i), flags_for(turn), dimensions[turn % 3], BY_INDICES,
                            .style = turn % 8 & ~(turn % 3 ? HOLES : 0)};
        solve_and_check_sets(
            sets_of(g, cycled_sizes(SET_SIZES(k, k, k / 2 + 1, k, 1), k < 10 ? 37 : 6)), plainly);
    }
}
END_TEST

/* pca and the null vector merge 32 spans at a time, and Procrustes 256. In 3 dimensions that takes
 * a sample of 4096 rows or more. */
START_TEST(each_level_of_merging) {
    const struct {
        grouping g;
        set_sizes sizes;
    } cases[] = {
        {{OP_PCA, 0, 3, BY_BOTH, .style = HOLES}, SET_SIZES(8192, 5, 8193, 300)},
        {{OP_PCA, 0, 5, BY_OFFSETS, .style = WIDE_INTEGERS}, SET_SIZES(700, 8193)},
        {{OP_NULL_VECTOR_OF_SETS, 0, 4, BY_INDICES, .style = HOLES}, SET_SIZES(8193, 8, 256)},
        {{OP_PROCRUSTES_OF_SETS, BSVD_FIT_SCALE, 3, BY_BOTH, .style = HOLES},
         SET_SIZES(4095, 4096, 9, 4700)},
        {{OP_PROCRUSTES_OF_SETS, 0, 3, BY_OFFSETS, .style = UNWEIGHTED}, SET_SIZES(4096, 4095)},
        {{OP_PROCRUSTES_OF_SETS, 0, 2, BY_OFFSETS, .style = 0}, SET_SIZES(300, 65537, 3)},
        {{OP_PCA, 0, 2, BY_OFFSETS, .style = UNWEIGHTED}, SET_SIZES(3, 262145, 300)}};
    solve_and_check_sets(sets_of(cases[_i].g, cases[_i].sizes), plainly);
}
END_TEST

START_TEST(many_dimensions) {
    const grouping g = {set_operation(_i), 0, _i < SET_OPERATIONS ? 33 : 70, _i % SELECTORS,
                        .style = HOLES};
    solve_and_check_sets(sets_of(g, SET_SIZES(5, 260)), plainly);
}
END_TEST

START_TEST(without_a_selection_each_table_is_a_set) {
    static const shape sizes[] = {{5, 3}, {30, 2}, {100, 4}, {256, 3}, {600, 3}, {9, 1}, {300, 6}};
    for (int i = 0; i < LENGTH(sizes); i++) {
        describe("%dx%d", sizes[i].rows, sizes[i].cols);
        const matrices a = assorted(SAMPLE_MATRICES, sizes[i], 401);
        problem p = geometry_of(backward_op(set_operation(_i)), a, flags_for(i));
        p.weights = i % 3 == 1 ? ABSENT : p.weights;
        solve_and_check_sets(p, plainly);
    }
}
END_TEST

/* Tables of every scale and rank, and one with a NaN. */
START_TEST(batches_of_tables) {
    for (int style = ASSORTED; style <= (ASSORTED | ONE_SELECTION); style += ONE_SELECTION) {
        const grouping g = {set_operation(_i),   flags_for(_i),    dimensions[_i % 5],
                            _i / SET_OPERATIONS, style | (_i % 4), .tables = SAMPLE_MATRICES};
        solve_and_check_sets(sets_of(g, SET_SIZES(6, 260, 20)), plainly);
    }
}
END_TEST

static void expect_in_any_layout(problem solved) {
    for (layout order = COL_MAJOR; order < BROADCAST; order++) {
        detail("%s, %s", operation_name(solved.op), layout_name(order));
        expect_repeats(
            solved,
            (setup){.inputs = order, .outputs = order % (BROADCAST - 1) + 1, .nested = order % 2});
    }
}

/* Nested, the tables and the results have four batch dimensions of other sizes. */
START_TEST(strides_change_no_bit) {
    const grouping g = {set_operation(_i),   0,      _i % 4 ? 3 : 5,
                        _i / SET_OPERATIONS, _i % 4, .tables = NESTING};
    const problem p = sets_of(g, _i % 4 == 2 ? SET_SIZES(4, 258) : SET_SIZES(4, 11));
    expect_in_any_layout(solve_on_baseline(forward_for(p)));
    expect_in_any_layout(solve_on_baseline(p));
}
END_TEST

START_TEST(weights_of_one_are_as_none) {
    const grouping g = {set_operation(_i), BSVD_FIT_SCALE, dimensions[_i % 5], _i / SET_OPERATIONS,
                        .style = UNWEIGHTED | HOLES};
    const problem none = sets_of(g, SET_SIZES(3, 20, 300, 100));
    problem ones = none;
    ones.weights = filled(1, none.grad_weights.rows, none.grad_weights.cols, 1);
    expect_same_outputs(solve(forward_for(ones)), solve(forward_for(none)));
    expect_same_outputs(solve(ones), solve(none));
}
END_TEST

static void expect_each_may_be_skipped(problem solved) {
    FOR_PARAMETERS(solved.op, each) {
        if (each->role != OUTPUT)
            continue;
        detail("without %s", argument_name(each->which));
        problem p = solved;
        p.arg[each->which] = p.status = ABSENT;
        expect_repeats(p, plainly);
    }
}

START_TEST(a_skipped_output_changes_no_other) {
    const grouping g = {set_operation(_i), 0, 3, _i / SET_OPERATIONS, .shared_rows = 50};
    const problem p = sets_of(g, SET_SIZES(5, 270, 40));
    expect_each_may_be_skipped(solve(forward_for(p)));
    expect_each_may_be_skipped(solve(p));
}
END_TEST

START_TEST(sixteen_bit_types) {
    const grouping g = {set_operation(_i),   flags_for(_i), dimensions[_i % 5],
                        _i / SET_OPERATIONS, _i % 4,        .shared_rows = _i % 4 == 1 ? 100 : 0};
    const problem p = sets_of(g, SET_SIZES(9, 1, 257, 33, 4));
    solve_and_check_sets(problem_converted(p, _i % 2 ? BSVD_FLOAT16 : BSVD_BFLOAT16), plainly);
}
END_TEST

void sets_tests(TCase *tests) {
    const int each_way = SET_OPERATIONS * SELECTORS;
    tcase_add_loop_test(tests, mixed_lengths, 0, SET_OPERATIONS * (LENGTH(dimensions) + BY_BOTH));
    tcase_add_loop_test(tests, every_width_of_indices, 0, SET_OPERATIONS);
    tcase_add_loop_test(tests, each_level_of_merging, 0, on_portable() ? 5 : 7);
    tcase_add_loop_test(tests, many_dimensions, 0, SET_OPERATIONS + !on_portable());
    tcase_add_loop_test(tests, without_a_selection_each_table_is_a_set, 0, SET_OPERATIONS);
    tcase_add_loop_test(tests, batches_of_tables, 0, each_way);
    tcase_add_loop_test(tests, strides_change_no_bit, 0, each_way);
    tcase_add_loop_test(tests, weights_of_one_are_as_none, 0, each_way);
    tcase_add_loop_test(tests, a_skipped_output_changes_no_other, 0, each_way);
    if (in_float32())
        tcase_add_loop_test(tests, sixteen_bit_types, 0, each_way);
}
