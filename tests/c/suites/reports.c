/* Five faults that people have reported against batched linear algebra on GPUs. */
#include "suites.h"

#include "support/random.h"

static matrices times(matrices a, matrices b) { return solve(product_of(a, b)).c; }

/* `float32_error` is scaled to the precision. TF32 is a thousand times worse at these shapes. */
static void expect_full_precision(matrices a, matrices b, double float32_error) {
    expect_near("c", times(a, b), product(a, b), float32_error * eps() / dtype_eps(BSVD_FLOAT32));
}

/* A reconstruction was off by 1.35e-3 on a newer GPU: the size of a TF32 rounding. */
START_TEST(reconstruction_is_not_rounded_to_tf32) {
    const problem p = solve(svd_of(gaussian(100, 9, 3, 111)));
    const matrices back = times(scaled_columns(p.u, p.s), p.vh);
    FOR_ENTRIES(back, index, i, j) {
        const double x = get(back, index, i, j), y = get(p.a, index, i, j);
        require(fabs(x - y) <= 1e-5 + 1e-4 * fabs(y),
                "a[%ld](%ld, %ld) came back as %.9g, not %.9g", index, i, j, x, y);
    }

    describe("exact products");
    const matrices one = VECTOR(1, 1), counting = filled(1, 1, 8192, 0);
    const matrices points = gaussian(1, 1000000, 3, 112);
    FOR_ENTRIES(counting, index, i, j) { set(counting, index, i, j, (double)j); }
    expect_same_bits("c", times(VECTOR(1, 1024.5), one), VECTOR(1, 1024.5));
    expect_same_bits("c", times(one, counting), counting);
    expect_same_bits("c", times(points, identity(1, 3, 3)), points);

    describe("shapes at which cuBLAS takes TF32");
    expect_full_precision(gaussian(16, 64, 64, 113), gaussian(16, 64, 64, 114), 2e-5);
    expect_full_precision(block(points, 0, 0, 100000, 3), gaussian(1, 3, 3, 115), 1e-6);
}
END_TEST

/* A float64 gradient was wrong on the GPU alone, and two ways of asking for it disagreed. */
START_TEST(gradients_agree_across_devices_and_calls) {
    const matrices a = gaussian(100, 9, 3, 116);
    const problem here = solve(random_backward_of(solve(svd_of(a)), 117));
    expect_same_outputs(here,
                        solve_on_baseline(random_backward_of(solve_on_baseline(svd_of(a)), 117)));
    for (int turn = 0; turn < 3; turn++)
        expect_repeats(here, (setup){0});

    /* The mean as a product x w, whose gradient with respect to x is 1 w'. */
    const matrices weights = VECTOR(2, 0.5, 0.5);
    expect_near("the mean", times(MATRIX(1, 2, -0.3, 1), weights), VECTOR(1, 0.35), eps());
    expect_same_bits("its gradient", times(VECTOR(1, 1), transposed(weights)),
                     MATRIX(1, 2, 0.5, 0.5));
}
END_TEST

/* A sum of products, each of which has a zero factor, came out as 5.03. */
START_TEST(products_with_a_zero_factor_sum_to_zero) {
    static const int lengths[] = {800, 8000, 16000, 25600};
    rng r = rng_new(118, 0);
    for (int number = 0; number < LENGTH(lengths); number++) {
        describe("length %d", lengths[number]);
        const matrices ones = filled(3, 1, lengths[number], 1), row = copied(ones);
        FOR_ENTRIES(row, index, i, j) { set(row, index, i, j, (double)rng_below(&r, 2)); }
        expect_same_bits("c", times(row, transposed(combined(1, ones, -1, row))),
                         filled(3, 1, 1, 0));
        expect_same_bits("the count of ones", times(row, transposed(row)),
                         product(row, transposed(ones)));
    }
}
END_TEST

/* Equal inputs with other strides gave other outputs. */
START_TEST(strides_change_no_bit) {
    for (operation op = 0; op < OP_COUNT; op++) {
        const problem p = solve(plain_problem(op, 100, (shape){9, 3}));
        const problem copies = problem_cycled(problem_cycled(p, 0, 1), 0, 100);
        for (layout order = 0; order < LAYOUT_COUNT; order++) {
            describe("%s, %s", operation_name(op), layout_name(order));
            expect_repeats(order == BROADCAST ? copies : p, (setup){.inputs = order});
        }
    }
}
END_TEST

static matrices as_more_rows(matrices m) {
    return (matrices){m.data, m.dtype, 1, m.count * m.rows, m.cols};
}

/* The same input gave other outputs in a larger batch. */
START_TEST(a_larger_batch_changes_no_bit) {
    const problem batch = solve(svd_of(gaussian(300, 9, 3, 119)));
    for (int64_t index = 0; index < batch.a.count; index++)
        expect_repeats(problem_cycled(batch, index, 1), (setup){0});

    static const int repeats[] = {2, 20};
    const matrices rows = gaussian(1, 10, 512, 120), right = gaussian(1, 512, 1536, 121);
    const matrices once = times(rows, right);
    for (int i = 0; i < LENGTH(repeats); i++) {
        describe("%d times", repeats[i]);
        const matrices left = cycled(rows, 0, repeats[i]), expected = cycled(once, 0, repeats[i]);
        expect_same_bits("as a batch, c", times(left, right), expected);
        expect_same_bits("as more rows, c", times(as_more_rows(left), right),
                         as_more_rows(expected));
    }
}
END_TEST

void reports_tests(TCase *tests) {
    tcase_add_test(tests, reconstruction_is_not_rounded_to_tf32);
    tcase_add_test(tests, gradients_agree_across_devices_and_calls);
    tcase_add_test(tests, products_with_a_zero_factor_sum_to_zero);
    tcase_add_test(tests, strides_change_no_bit);
    tcase_add_test(tests, a_larger_batch_changes_no_bit);
}
