/* Every shape from 1x1 to 32x32 is decomposed correctly, and with the baseline's bits. */
#include "suites.h"

enum { DISTINCT = 5 };

/* Enough copies to fill a SIMD group or a GPU's block, and to start another. */
static void expect_baseline_bits(const char *what, problem reference, shape size) {
    detail("%s", what);
    const int64_t count = size.rows * size.cols <= 36 ? 263 : 18;
    expect_repeats(problem_cycled(reference, 0, count), (setup){0});
}

static void check_shape(shape size) {
    describe("%dx%d", size.rows, size.cols);
    const uint64_t seed = (uint64_t)size.rows * 35 + (uint64_t)size.cols;
    const matrices a = assorted(DISTINCT, size, seed);
    const bool square = size.rows == size.cols;
    const problem full = solve_on_baseline(full_svd_of(a));
    const problem other = square ? solve_on_baseline(signed_svd_of(a)) : thin_part(full);
    if (on_portable()) {
        expect_valid_svd(full);
        expect_valid_svd(other);
        return;
    }
    expect_baseline_bits("full", full, size);
    expect_baseline_bits(square ? "signed" : "thin", other, size);
    expect_baseline_bits("backward of full", solve_on_baseline(random_backward_of(full, seed)),
                         size);
    expect_baseline_bits(square ? "backward of signed" : "backward of thin",
                         solve_on_baseline(random_backward_of(other, seed)), size);
}

START_TEST(shapes_with_this_many_rows) {
    for (int cols = 1; cols <= SMALL_SIDE; cols++)
        check_shape((shape){_i, cols});
}
END_TEST

/* These have code of their own where every argument is dense. */
static const shape favoured[] = {{2, 2}, {3, 3}, {4, 4}, {9, 3}, {3, 9}, {8, 8}, {16, 16}};

START_TEST(favoured_shapes_in_every_order) {
    static const layout orders[] = {ROW_MAJOR, COL_MAJOR, BATCH_INNERMOST, UNALIGNED};
    const shape size = favoured[_i];
    describe("%dx%d", size.rows, size.cols);
    problem p = problem_cycled(solve_on_baseline(svd_of(assorted(11, size, 36))), 0, 163);
    for (int k = 0; k < LENGTH(orders) * LENGTH(orders); k++) {
        const setup how = {.inputs = orders[k / LENGTH(orders)],
                           .outputs = orders[k % LENGTH(orders)]};
        detail("%s input, %s outputs", layout_name(how.inputs), layout_name(how.outputs));
        expect_repeats(p, how);
    }
    detail("u alone");
    p.s = p.vh = ABSENT;
    expect_repeats(p, (setup){0});
}
END_TEST

void every_shape_tests(TCase *tests) {
    tcase_add_loop_test(tests, favoured_shapes_in_every_order, 0, LENGTH(favoured));
    tcase_add_loop_test(tests, shapes_with_this_many_rows, 1, SMALL_SIDE + 1);
}
