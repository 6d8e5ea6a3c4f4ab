/* Launches every kind of GPU kernel on a small batch, each argument in an allocation of exactly its
 * size, so that compute-sanitizer or AddressSanitizer sees any access past an end. */
#include "suites.h"

/* The longest side of each size class, after a 0. */
static const int class_ends[] = {0, 1, 2, 3, 4, 5, 6, 8, 9, 10, 12, 16, 20, 24, 32};
enum { CLASSES = LENGTH(class_ends) - 1 };

/* Runs a problem dense and strided, and gives the result. */
static problem run_both_ways(const char *what, problem p) {
    detail("%s", what);
    const problem dense = solve_with(p, (setup){.exact = true});
    expect_repeats(dense, (setup){.inputs = REVERSED, .outputs = SPREAD, .exact = true});
    return dense;
}

static void run_without(problem all, argument first, argument second, layout order) {
    detail("without %s and %s", argument_name(first), argument_name(second));
    all.arg[first] = all.arg[second] = ABSENT;
    expect_repeats(all, (setup){.inputs = order, .outputs = order, .exact = true});
}

/* Small matrices get a thread each, so it takes more of them to start a second warp. */
static matrices small_batch(shape size) {
    describe("%dx%d", size.rows, size.cols);
    return cycled(assorted(5, size, 151), 0, size.rows * size.cols <= 64 ? 37 : 5);
}

/* A class's longest sides fill its kernel, and its shortest leave the most padding. */
static void run_class(shape shortest, shape longest, layout order) {
    const problem thin = run_both_ways("thin", svd_of(small_batch(longest)));
    run_both_ways("backward of thin", random_backward_of(thin, 152));
    run_without(thin, ARG_U, ARG_VH, order);

    const matrices a = small_batch(shortest);
    const problem other = a.rows == a.cols ? run_both_ways("signed", signed_svd_of(a))
                                           : run_both_ways("full", full_svd_of(a));
    run_both_ways("backward of signed or full", random_backward_of(other, 153));
    run_without(other, ARG_U, ARG_STATUS, order);
    run_without(other, ARG_VH, ARG_S, order);
    run_both_ways("backward of s alone", backward_of(other, ABSENT, other.s, ABSENT));
}

START_TEST(decompositions) {
    const int row = _i / CLASSES, col = _i % CLASSES;
    const layout order = (row + col) % 2 ? ROW_MAJOR : COL_MAJOR;
    const shape longest = {class_ends[row + 1], class_ends[col + 1]};
    run_class((shape){class_ends[row] + 1, class_ends[col] + 1}, longest, order);
    if (row == col && class_ends[row] + 1 < longest.rows) {
        run_both_ways("tall", full_svd_of(small_batch((shape){longest.rows, longest.cols - 1})));
        run_both_ways("wide", full_svd_of(small_batch((shape){longest.rows - 1, longest.cols})));
    }
}
END_TEST

static const int outer[] = {1, 3, 4, 8, 13, 16, 20, 33, 70}, inner[] = {0, 1, 3, 8, 17, 65, 4100};

START_TEST(products) {
    for (int i = 0; i < LENGTH(outer); i++) {
        const int m = outer[i], k = inner[_i];
        const int cols[] = {m, 3}, count = m * k > 1000 ? 1 : 37;
        for (int j = 0; j < LENGTH(cols); j++) {
            describe("%dx%d by %dx%d", m, k, k, cols[j]);
            run_both_ways("",
                          product_of(gaussian(count, m, k, 154), gaussian(count, k, cols[j], 155)));
        }
    }
}
END_TEST

START_TEST(long_products) {
    const matrices points = gaussian(1, 270001, 2, 156), turn = gaussian(1, 2, 2, 157);
    run_both_ways("many rows", product_of(points, turn));
    run_both_ways("many columns", product_of(turn, transposed(points)));
    run_both_ways("a long sum", product_of(transposed(points), points));
}
END_TEST

START_TEST(empty_sides) {
    run_both_ways("no rows", full_svd_of(filled(3, 0, 5, 0)));
    run_both_ways("no columns", full_svd_of(filled(3, 5, 0, 0)));
}
END_TEST

void kernels_tests(TCase *tests) {
    tcase_add_loop_test(tests, decompositions, 0, CLASSES * CLASSES);
    tcase_add_loop_test(tests, products, 0, LENGTH(inner));
    tcase_add_test(tests, long_products);
    tcase_add_test(tests, empty_sides);
}
