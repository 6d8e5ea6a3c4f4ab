/* Every shape from 1x1 to 32x32 is decomposed correctly, and with the portable back end's bits. */
#include "suites.h"

enum { DISTINCT = 5 };

/* Enough copies to fill a SIMD group or a GPU's block, and to start another. */
static void expect_portable_bits(const char *what, problem reference, shape size) {
    detail("%s", what);
    const int64_t count = size.rows * size.cols <= 36 ? 263 : 18;
    expect_repeats(problem_cycled(reference, 0, count), (setup){0});
}

static problem thin_part(problem full) {
    full.u = block(full.u, 0, 0, full.u.rows, full.s.rows);
    full.vh = block(full.vh, 0, 0, full.s.rows, full.vh.cols);
    return full;
}

static void check_shape(shape size) {
    describe("%dx%d", size.rows, size.cols);
    const uint64_t seed = (uint64_t)size.rows * 35 + (uint64_t)size.cols;
    const matrices a = assorted(DISTINCT, size, seed);
    const bool square = size.rows == size.cols;
    const problem full = solve_portably(full_svd_of(a));
    const problem other = square ? solve_portably(signed_svd_of(a)) : thin_part(full);
    if (tested.isa == BSVD_ISA_PORTABLE) {
        expect_valid_svd(full);
        expect_valid_svd(other);
        return;
    }
    expect_portable_bits("full", full, size);
    expect_portable_bits(square ? "signed" : "thin", other, size);
    expect_portable_bits("backward of full", solve_portably(random_backward_of(full, seed)), size);
    expect_portable_bits(square ? "backward of signed" : "backward of thin",
                         solve_portably(random_backward_of(other, seed)), size);
}

START_TEST(shapes_with_this_many_rows) {
    for (int cols = 1; cols <= MAX_SIDE; cols++)
        check_shape((shape){_i, cols});
}
END_TEST

void every_shape_tests(TCase *tests) {
    tcase_add_loop_test(tests, shapes_with_this_many_rows, 1, MAX_SIDE + 1);
}
