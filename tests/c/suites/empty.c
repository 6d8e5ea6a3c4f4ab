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

void empty_tests(TCase *tests) {
    tcase_add_loop_test(tests, an_empty_batch_writes_nothing, 0, OP_COUNT);
    tcase_add_loop_test(tests, a_full_factor_of_nothing_is_the_identity, 0, LENGTH(shapes));
    tcase_add_test(tests, a_product_over_nothing_is_zero);
}
