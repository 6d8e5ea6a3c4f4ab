/* Batches without matrices, and matrices without entries. */
#include "suites.h"

static const shape shapes[] = {{0, 7},  {4, 0},  {0, 0},   {0, 1},   {32, 0},
                               {0, 32}, {33, 0}, {0, 100}, {100, 0}, {0, 600}};

/* The header allows NULL for data that has no element. */
static problem solve_with_null_data(problem p) {
    call c = call_new(p, (setup){0});
    for (argument which = 0; which < ARG_COUNT; which++)
        if (is_present(p.arg[which]) && matrices_bytes(&p.arg[which]) == 0)
            c.args.batch[which].data = NULL;
    return call_run(&c);
}

START_TEST(an_empty_batch_writes_nothing) {
    call c = call_new(plain_problem(_i, NESTING, (shape){3, 3}), (setup){.nested = true});
    for (int dim = 0; dim < BSVD_MAX_BATCH_DIMS; dim++) {
        describe("%s, batch dimension %d", operation_name(_i), dim);
        arguments args = c.args;
        for (argument which = 0; which < ARG_COUNT; which++)
            args.batch[which].batch_size[dim] = 0;
        expect_ok(invoke(&args));
        call_expect_untouched(&c);
    }
    call_free(&c);
    solve_with_null_data(plain_problem(_i, 0, (shape){3, 3}));
    solve_with_null_data(plain_problem(_i, 0, (shape){5000, 70}));
}
END_TEST

/* A call that visited each matrix would never end. */
START_TEST(a_huge_batch_without_entries_is_done_at_once) {
    describe("%s", operation_name(_i));
    const operation op = forward_op(_i);
    const char *ones =
        op == OP_NULL_VECTOR || (takes_selection(op) && !is_procrustes(op)) ? "1n" : "1";
    arguments args = {.op = _i, .context = tested, .options = {.size = sizeof args.options}};
    FOR_PARAMETERS(_i, each) {
        const bool rows = strchr(ones, each->form[0]), cols = strchr(ones, each->form[1]);
        if (!rows || !cols)
            args.batch[each->which] = bsvd_row_major(NULL, precision, INT64_C(1) << 44, rows, cols);
    }
    size_t bytes = 0;
    expect_ok(query_workspace(&args, &bytes));
    if (bytes == 0)
        expect_ok(invoke(&args));
    else
        expect_error(invoke(&args), BSVD_ERROR_WORKSPACE, "context.workspace_bytes");
}
END_TEST

START_TEST(a_full_factor_of_nothing_is_the_identity) {
    const shape size = shapes[_i];
    describe("%dx%d", size.rows, size.cols);
    const matrices a = filled(3, size.rows, size.cols, 0);
    expect_status(solve_with_null_data(svd_of(a)), 0);

    const problem full = solve_with_null_data(full_svd_of(a));
    expect_status(full, 0);
    expect_same_bits("u", full.u, identity(3, size.rows, size.rows));
    expect_same_bits("vh", full.vh, identity(3, size.cols, size.cols));
    expect_repeats(full, (setup){.outputs = PADDED});
    expect_status(solve_with_null_data(backward_of(full, ABSENT, full.s, ABSENT)), 0);
    if (full_is_cheap(size))
        expect_status(solve_with_null_data(backward_of(full, full.u, full.s, full.vh)), 0);
}
END_TEST

START_TEST(a_product_over_nothing_is_zero) {
    static const shape outer[] = {{1, 1}, {3, 3}, {70, 40}, {0, 3}, {3, 0}};
    for (int i = 0; i < LENGTH(outer); i++) {
        const int m = outer[i].rows, n = outer[i].cols;
        describe("%dx%d", m, n);
        const problem p = solve_with_null_data(product_of(filled(5, m, 0, 1), filled(5, 0, n, 1)));
        expect_same_bits("c", p.c, filled(5, m, n, 0));
    }
    solve_with_null_data(product_of(filled(2, 0, 4, 1), filled(2, 4, 3, 1)));
    solve_with_null_data(product_of(filled(2, 3, 4, 1), filled(2, 4, 0, 1)));
}
END_TEST

static void expect_zero_outputs(problem unsolved, int32_t status) {
    detail("%s", operation_name(unsolved.op));
    const problem p = solve_with_null_data(unsolved);
    expect_status(p, status);
    FOR_PARAMETERS(p.op, each) {
        const matrices m = p.arg[each->which];
        if (each->role == OUTPUT)
            expect_same_bits(argument_name(each->which), m, zeros_like(m));
    }
}

START_TEST(geometry_of_nothing) {
    const int m = shapes[_i].rows, n = shapes[_i].cols;
    describe("%dx%d", m, n);
    const matrices a = filled(3, m, n, 0);
    for (operation op = FIRST_GEOMETRY; op < OP_COUNT; op++)
        if (forward_op(op) != OP_NULL_VECTOR && !takes_points(op) && (!needs_square(op) || m == n))
            expect_zero_outputs(geometry_of(op, a, 0), 0);
    if (n == 0)
        return;
    detail("the null vector");
    const problem p = solve_with_null_data(geometry_of(OP_NULL_VECTOR, a, 0));
    expect_status(p, n > 1 ? BSVD_STATUS_NOT_UNIQUE : 0);
    expect_same_bits("v", p.v, block(identity(3, n, n), 0, n - 1, n, 1));
    const problem backward = solve_with_null_data(backward_for(p));
    require((status_of(backward, 2) & ~BSVD_STATUS_DROPPED_TERM) == status_of(p, 2),
            "the backward's status is %d", status_of(backward, 2));
}
END_TEST

START_TEST(no_points_are_invalid) {
    static const int dimensions[] = {0, 1, 2, 3, 7, 40};
    for (int i = 0; i < 2 * LENGTH(dimensions); i++) {
        const operation op = OP_PROCRUSTES + i % 2;
        describe("%s in %d dimensions", operation_name(op), dimensions[i / 2]);
        problem p = plain_problem(op, 3, (shape){0, dimensions[i / 2]});
        p.weights = _i ? ABSENT : p.weights;
        p = solve_with_null_data(p);
        expect_status(p, BSVD_STATUS_INVALID);
        expect_status_fits_outputs(p);
    }
}
END_TEST

START_TEST(points_without_coordinates_fit_as_they_are) {
    const problem p =
        solve_with_null_data(geometry_of(OP_PROCRUSTES, filled(3, _i ? 300 : 5, 0, 0), 0));
    expect_status(p, 0);
    expect_same_bits("scale", p.scale, filled(3, 1, 1, 1));
    expect_zero_outputs(backward_for(p), 0);
}
END_TEST

void empty_tests(TCase *tests) {
    tcase_add_loop_test(tests, an_empty_batch_writes_nothing, 0, OP_COUNT);
    tcase_add_loop_test(tests, a_huge_batch_without_entries_is_done_at_once, 0, OP_COUNT);
    tcase_add_loop_test(tests, a_full_factor_of_nothing_is_the_identity, 0, LENGTH(shapes));
    tcase_add_test(tests, a_product_over_nothing_is_zero);
    tcase_add_loop_test(tests, geometry_of_nothing, 0, LENGTH(shapes));
    tcase_add_loop_test(tests, no_points_are_invalid, 0, 2);
    tcase_add_loop_test(tests, points_without_coordinates_fit_as_they_are, 0, 2);
}
