/* Values far below the rounding error of every entry, or whose squares are out of range, which the
 * entries determine all the same. */
#include "suites.h"

/* One for each kernel that has no QR before it, and for each that is preconditioned. */
static const shape shapes[] = {{2, 2}, {3, 3},  {4, 4},   {6, 6},   {9, 3},   {3, 16},
                               {8, 8}, {20, 5}, {32, 32}, {36, 36}, {64, 40}, {65, 65}};

/* `corner` beside ones on the diagonal. Its two values are the largest and the least. */
static void check_corner(shape size, matrices corner, double first, double last) {
    describe("%dx%d, down to %g", size.rows, size.cols, last);
    const matrices a = identity(1, size.rows, size.cols);
    FOR_ENTRIES(corner, index, i, j) { set(a, index, i, j, get(corner, index, i, j)); }
    const problem p = solve(svd_of(a));
    expect_valid_svd(p);
    expect_relatively_near("s", block(p.s, 0, 0, 1, 1), VECTOR(1, first), 2 * eps());
    expect_relatively_near("s", scaled(block(p.s, p.s.rows - 1, 0, 1, 1), 1 / last), VECTOR(1, 1),
                           2 * eps());
}

static void check_shear(shape size) {
    const double shear = in_float32() ? 1e8 : 1e17;
    check_corner(size, MATRIX(2, 2, 1, shear, 0, 1), shear, 1 / shear);
}

START_TEST(known_values) {
    const double large = in_float32() ? 1e14 : 1e150;
    check_corner(shapes[_i], DIAGONAL(2, large, 1 / large), large, 1 / large);
    check_shear(shapes[_i]);
}
END_TEST

START_TEST(after_a_qr) {
    check_shear((shape){50, 3});
    check_shear((shape){600, 9});
}
END_TEST

static problem without_vectors(problem p) {
    p.u = p.vh = ABSENT;
    return p;
}

START_TEST(in_any_company) {
    describe("%dx%d", shapes[_i].rows, shapes[_i].cols);
    const problem p = solve(svd_of(with_tiny_values(shapes[_i].cols > 8 ? 5 : 37, shapes[_i])));
    expect_valid_svd(p);
    expect_repeats(p, (setup){.context = &baseline});
    expect_repeats(without_vectors(p), (setup){0});
    for (int first = 0; first < 5; first++)
        expect_repeats(problem_cycled(p, first, 1), (setup){0});
    /* A QR leaves a column alone once its square is out of range. */
    if (!in_float32() || short_side(shapes[_i]) > SMALL_SIDE)
        return;
    const matrices exact = solve(svd_of(converted(p.a, BSVD_FLOAT64))).s;
    FOR_ENTRIES(exact, index, i, j) {
        const double value = get(exact, index, i, j), found = get(p.s, index, i, j);
        require(fabs(found - value) <= 64 * eps() * value, "value %ld of matrix %ld is %g, not %g",
                i, index, found, value);
    }
}
END_TEST

void tiny_values_tests(TCase *tests) {
    tcase_add_loop_test(tests, known_values, 0, LENGTH(shapes));
    tcase_add_test(tests, after_a_qr);
    tcase_add_loop_test(tests, in_any_company, 0, LENGTH(shapes));
}
