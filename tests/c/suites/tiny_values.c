/* Values far below the rounding error of every entry, or whose squares are out of range, which the
 * entries determine all the same. */
#include "suites.h"

/* One for each kernel. The tall ones that take a QR first come last. */
static const shape shapes[] = {
    {2, 2},   {3, 3},   {4, 4},   {6, 6},    {9, 3},    {3, 16},   {8, 8},   {20, 5},  {12, 12},
    {30, 14}, {32, 32}, {36, 36}, {64, 40},  {65, 65},  {33, 2},   {128, 3}, {4, 500}, {100, 9},
    {600, 9}, {40, 32}, {70, 50}, {200, 36}, {9000, 3}, {140, 66}, {300, 20}};

enum { FIRST_WITH_QR = 14 };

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
    if (!in_float32())
        return;
    expect_each_value(p, solve(svd_of(converted(p.a, BSVD_FLOAT64))).s, 64 * eps());
}
END_TEST

/* Row i of `square` goes to a row of its own, and the last is spread over the rest. */
static matrices scattered(matrices square, int rows) {
    const int k = (int)square.cols;
    const matrices placing = filled(square.count, rows, k, 0);
    FOR_ENTRIES(placing, index, i, j) {
        const int64_t place = (i * 101 + index * 7 + 1) % rows;
        set(placing, index, i, j, j < k - 1 ? place == j : (place >= j) / sqrt(rows - k + 1));
    }
    return product(placing, square);
}

/* Orthonormal rows times known values: evenly graded, or with one step. */
START_TEST(graded_rows_keep_their_values) {
    const shape size = shapes[_i];
    describe("%dx%d", size.rows, size.cols);
    const int k = short_side(size), count = k > 8 ? 3 : 19;
    const double range = in_float32() ? 1e12 : 1e100;
    const matrices values = filled(count, k, 1, 0);
    FOR_ENTRIES(values, index, i, j) {
        const double step = 2 * i + 1 < k ? 0 : 1, even = (double)i / (k - 1);
        set(values, index, i, j, pow(range, -(index % 2 ? step : even)) * (2 - even));
    }
    const matrices q = solve(svd_of(gaussian(count, k, k, 362))).vh;
    const matrices a = scattered(transposed(scaled_columns(q, values)), long_side(size));
    const problem p =
        solve(svd_of(converted(size.rows < size.cols ? transposed(a) : a, precision)));
    expect_valid_svd(p);
    expect_each_value(p, values, 50 * eps());
    expect_repeats(p, (setup){.context = &baseline});
    if (long_side(size) <= 100)
        expect_valid_svd(solve(full_svd_of(p.a)));
}
END_TEST

/* Many heavy rows, which reach only the first two columns, and one that reaches all. That one is
 * largest in one of the two or elsewhere, and as heavy as the others or more. */
START_TEST(light_rows_decide_what_heavy_ones_leave_open) {
    const shape size = shapes[_i];
    describe("%dx%d", size.rows, size.cols);
    const int m = long_side(size), k = short_side(size);
    const matrices a = well_separated(k > 8 ? 6 : 19, (shape){m, k}, 365);
    FOR_ENTRIES(a, index, i, j) {
        const double entry = get(a, index, i, j);
        if (i == 1)
            set(a, index, i, j, ldexp(entry + (j == index % 3 ? 3 : 1), index % 2 ? 36 : 30));
        else if (i % 2 == 0 && i >= 2 * k)
            set(a, index, i, j, j < 2 ? ldexp(entry + (j == i / 2 % 2), 30) : 0);
    }
    const problem p = solve(svd_of(a));
    expect_valid_svd(p);
    expect_repeats(p, (setup){.context = &baseline});
    if (in_float32())
        expect_each_value(p, solve(svd_of(converted(a, BSVD_FLOAT64))).s, 1000 * eps());
}
END_TEST

/* The long run of rows nearly depends on the first k, and what is left of it is no rounding error.
 */
START_TEST(rows_that_nearly_cancel_keep_their_value) {
    const int m = 100, k = 10;
    const double rest = 150 * eps();
    const matrices a = filled(1, m, k + 2, 0);
    FOR_ENTRIES(a, index, i, j) {
        if (i < k || i == m - 1)
            set(a, index, i, j, i < k ? j == i || j == k : j == k + 1);
        else if (j <= k)
            set(a, index, i, j, j < k ? (j % 2 ? -0.5 : 0.5) : i % 2 ? -rest : rest);
    }
    const problem p = solve(svd_of(a));
    expect_valid_svd(p);
    const double least = rest * sqrt((m - k - 1.0) / (k + 1));
    require(fabs(get(p.s, 0, k + 1, 0) / least - 1) < 0.05, "the last value is %g, not %g",
            get(p.s, 0, k + 1, 0), least);
}
END_TEST

/* The entries of a bidiagonal matrix determine all its values, and their product is that of its
 * diagonal. Here the rows come in another order. */
START_TEST(bidiagonal_matrices_keep_their_values) {
    static const int sides[] = {8, 12, 21, 32, 40, 70};
    const int k = sides[_i];
    describe("%dx%d", k, k);
    const matrices a = gaussian(k > 32 ? 6 : 19, k, k, 366), diagonal = filled(a.count, k, 1, 0);
    FOR_ENTRIES(a, index, i, j) {
        const int64_t row = (11 * i + index) % k;
        set(a, index, i, j, j == row || j == row + 1 ? exp2(2 * get(a, index, i, j)) : 0);
        if (j == row)
            set(diagonal, index, j, 0, get(a, index, i, j));
    }
    const problem p = solve(svd_of(a));
    expect_valid_svd(p);
    expect_repeats(p, (setup){.context = &baseline});
    for (int64_t index = 0; index < a.count; index++) {
        long double ratio = 1;
        for (int j = 0; j < k; j++)
            ratio *= (long double)get(p.s, index, j, 0) / get(diagonal, index, j, 0);
        require(fabsl(ratio - 1) <= 50 * eps(), "the product of matrix %ld's values is off by %Lg",
                index, ratio - 1);
    }
}
END_TEST

/* As in a least-squares problem with one equation weighted far above the others. */
START_TEST(a_heavy_row_ties_no_values) {
    const shape size = shapes[_i];
    describe("%dx%d", size.rows, size.cols);
    const int m = long_side(size), k = short_side(size), count = k > 8 ? 2 : 19;
    const matrices tall = well_separated(count, (shape){m, k}, 363);
    FOR_ENTRIES(tall, index, i, j) {
        if (i == (index * 5 + 1) % m)
            set(tall, index, i, j, 4 / eps() * get(tall, index, i, j));
    }
    const matrices a = size.rows < size.cols ? transposed(tall) : tall;
    expect_status(solve(geometry_of(OP_POLAR, a, 0)), 0);
    expect_status(solve(geometry_of(OP_NULL_VECTOR, tall, 0)), 0);

    const matrices weights = gaussian(count, size.rows, size.cols, 364);
    const problem f = solve(svd_of(a));
    const matrices right = product(weights, transposed(f.vh)),
                   left = product(transposed(weights), f.u);
    const matrices inner = product(transposed(f.u), right), grad_s = zeros_like(f.s);
    FOR_ENTRIES(grad_s, index, i, j) { set(grad_s, index, i, j, get(inner, index, i, i)); }
    const problem p =
        solve(backward_of(f, converted(scaled_columns(right, f.s), precision), grad_s,
                          converted(transposed(scaled_columns(left, f.s)), precision)));
    expect_status(p, 0);
    expect_near("the gradient of U S Vh", p.grad_a, weights, 1000 * eps() * k);
}
END_TEST

void tiny_values_tests(TCase *tests) {
    tcase_add_loop_test(tests, known_values, 0, LENGTH(shapes));
    tcase_add_loop_test(tests, in_any_company, 0, LENGTH(shapes));
    tcase_add_loop_test(tests, graded_rows_keep_their_values, 0, LENGTH(shapes));
    tcase_add_loop_test(tests, light_rows_decide_what_heavy_ones_leave_open, FIRST_WITH_QR,
                        LENGTH(shapes));
    tcase_add_test(tests, rows_that_nearly_cancel_keep_their_value);
    tcase_add_loop_test(tests, bidiagonal_matrices_keep_their_values, 0, 6);
    tcase_add_loop_test(tests, a_heavy_row_ties_no_values, 0, LENGTH(shapes));
}
