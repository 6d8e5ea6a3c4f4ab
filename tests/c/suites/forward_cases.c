/* Kinds of input that other SVD libraries have got wrong. */
#include "suites.h"

#include "support/bounds.h"
#include "support/measures.h"

/* Thin and full factors are both valid. Gives the full ones, unless those cost much. */
static problem decompose(matrices a) {
    const problem thin = solve(svd_of(a));
    expect_valid_svd(thin);
    if (a.rows == a.cols || !full_is_cheap(problem_shape(thin)))
        return thin;
    const problem full = solve(full_svd_of(a));
    expect_valid_svd(full);
    return full;
}

static void expect_values(matrices a, matrices values) {
    expect_near("s", decompose(a).s, values, BOUND_ALWAYS_PASSES * eps() * get(values, 0, 0, 0));
}

static void expect_reconstruction(problem p) {
    const factors f = factors_of(p);
    const double error = measure_svd(&p.a, &f).reconstruction;
    require(error < BOUND_ALWAYS_PASSES, "the reconstruction is off by %.3g eps", error);
}

START_TEST(not_finite) {
    const matrices inputs[] = {MATRIX(3, 3, 1, 1, 1, 1, INFINITY, 1, 1, 1, 1),
                               MATRIX(2, 2, 0, 0, NAN, NAN),
                               MATRIX(2, 2, NAN, 0, 0, 1),
                               MATRIX(1, 2, NAN, 1),
                               filled(1, 50, 3, NAN),
                               filled(1, 3, 5000, INFINITY),
                               filled(1, 40, 40, NAN),
                               filled(1, 131, 65, -INFINITY)};
    for (int i = 0; i < LENGTH(inputs); i++) {
        describe("input %d", i);
        problem values_only = decompose(inputs[i]);
        values_only.u = values_only.vh = ABSENT;
        values_only = solve(values_only);
        expect_all_nan("s", values_only.s);
        expect_status(values_only, BSVD_STATUS_NOT_FINITE);
    }
}
END_TEST

START_TEST(extreme_scales) {
    const double factor = extreme_factor(_i);
    describe("times %g", factor);
    expect_values(scaled(tridiagonal(), factor),
                  scaled(VECTOR(3, 3 + sqrt(3), 3, 3 - sqrt(3)), factor));

    const double power = ldexp(1, ilogb(factor));
    problem expected = decompose(tridiagonal());
    expected.s = scaled(expected.s, power);
    expect_same_outputs(decompose(scaled(tridiagonal(), power)), expected);
}
END_TEST

START_TEST(off_diagonal_squares_underflow) {
    const double small = in_float32() ? 1e-23 : 1e-163;
    const matrices a = combined(1, identity(50, 3, 3), small, gaussian(50, 3, 3, 41));
    expect_near("s", decompose(a).s, VECTOR(3, 1, 1, 1), 0);
}
END_TEST

START_TEST(equal_values) {
    const matrices inputs[] = {MATRIX(2, 2, 0, -2, 2, 0), DIAGONAL(2, 2, 2), DIAGONAL(2, 1, -1),
                               DIAGONAL(3, -1, -1, -1), scaled(identity(1, 32, 32), -1)};
    for (int i = 0; i < LENGTH(inputs); i++) {
        describe("input %d", i);
        const problem p = decompose(inputs[i]);
        expect_near("u s vh", product(scaled_columns(p.u, p.s), p.vh), p.a, 2 * eps());
    }
}
END_TEST

START_TEST(near_the_identity) {
    for (int side = 2; side <= 6; side++) {
        describe("%dx%d", side, side);
        const matrices noise = gaussian(200, side, side, 42);
        expect_reconstruction(decompose(combined(1, identity(200, side, side), 1e-4, noise)));
    }
}
END_TEST

START_TEST(rank_deficient) {
    expect_values(filled(1, 3, 3, 0), VECTOR(3, 0, 0, 0));
    expect_values(filled(1, 32, 20, 0), filled(1, 20, 1, 0));
    expect_values(filled(1, 3, 5, 1), VECTOR(3, sqrt(15), 0, 0));
    expect_values(MATRIX(2, 2, -896, -896, -19, -19), VECTOR(2, sqrt(1606354), 0));

    const matrices zero_row = MATRIX(3, 3, 1, 2, 2, 0, 0, 0, 4, -4, 2);
    expect_values(zero_row, VECTOR(3, 6, 3, 0));
    expect_values(transposed(zero_row), VECTOR(3, 6, 3, 0));
    expect_values(MATRIX(3, 3, 1, 4, 1, 2, -4, 2, 2, 2, 2), VECTOR(3, 6, sqrt(18), 0));
}
END_TEST

START_TEST(constant_matrices_have_rank_one) {
    const matrices values = filled(1, _i, 1, 0);
    describe("%dx%d", _i, _i);
    set(values, 0, 0, 0, _i);
    expect_values(filled(1, _i, _i, 1), values);
}
END_TEST

START_TEST(graded_values) {
    const matrices values = filled(4, 30, 1, 0);
    FOR_ENTRIES(values, index, i, j) { set(values, index, i, j, pow(6e-13, (double)i / 29)); }
    decompose(with_values(values, (shape){30, 30}, 43));
    decompose(scaled_columns(gaussian(4, 30, 30, 44), values));
    decompose(transposed(scaled_columns(gaussian(4, 30, 30, 45), values)));
}
END_TEST

START_TEST(full_factors) {
    const matrices a = MATRIX(2, 3, 1, 3, 5, 2, 4, 6);
    const double largest = sqrt((91 + sqrt(8185)) / 2);
    expect_values(a, VECTOR(2, largest, sqrt(24) / largest));
    /* The null vector moves by the rounding error times s1 / s2, which is 18.5. */
    expect_near("the last row of vh", block(decompose(a).vh, 2, 0, 1, 3),
                scaled(MATRIX(1, 3, -1, 2, -1), 1 / sqrt(6)), 18.5 * eps());
}
END_TEST

static const struct {
    int count, rows, cols;
} sizes[] = {{8716, 3, 2},   {1000, 60, 3},   {8, 2000, 9},
             {1, 10, 16384}, {1, 1000000, 3}, {1, 3, 1000000}};

START_TEST(many_or_long_matrices_in_one_call) {
    describe("%d of %dx%d", sizes[_i].count, sizes[_i].rows, sizes[_i].cols);
    problem p = solve(svd_of(gaussian(sizes[_i].count, sizes[_i].rows, sizes[_i].cols, 46)));
    expect_as_accurate_as_gesvd(p, bound_family_factor(FAMILY_GAUSSIAN, p.a.rows, p.a.cols));
    if (on_gpu())
        expect_repeats(p, (setup){.context = &baseline});
    p.u = ABSENT;
    expect_repeats(p, (setup){0});
}
END_TEST

static const shape large[] = {{50, 3},  {4, 70},  {600, 9}, {3, 4100},
                              {36, 36}, {70, 34}, {65, 65}, {65, 131}};

/* `corner` in the last rows and columns of a matrix that is zero elsewhere. */
static matrices embedded(matrices corner, shape size) {
    const matrices a = filled(corner.count, size.rows, size.cols, 0);
    FOR_ENTRIES(corner, index, i, j) {
        set(a, index, size.rows - corner.rows + i, size.cols - corner.cols + j,
            get(corner, index, i, j));
    }
    return a;
}

static matrices padded_values(matrices values, shape size) {
    return product(identity(1, short_side(size), values.rows), values);
}

START_TEST(the_same_kinds_in_large_shapes) {
    const shape size = large[_i];
    describe("%dx%d", size.rows, size.cols);
    for (int i = 0; i < EXTREME_FACTORS; i++) {
        const double factor = extreme_factor(i);
        detail("times %g", factor);
        expect_values(embedded(scaled(tridiagonal(), factor), size),
                      padded_values(scaled(VECTOR(3, 3 + sqrt(3), 3, 3 - sqrt(3)), factor), size));
    }
    detail("rank-deficient");
    expect_values(filled(1, size.rows, size.cols, 0), filled(1, short_side(size), 1, 0));
    expect_values(filled(1, size.rows, size.cols, 1),
                  padded_values(VECTOR(1, sqrt(size.rows * size.cols)), size));

    const matrices unit = identity(1, size.rows, size.cols),
                   noise = gaussian(1, size.rows, size.cols, 47);
    detail("equal values");
    expect_reconstruction(decompose(scaled(unit, -1)));
    detail("squares that underflow");
    expect_values(combined(1, unit, in_float32() ? 1e-23 : 1e-163, noise),
                  filled(1, short_side(size), 1, 1));
    detail("near the identity");
    expect_as_accurate_as_gesvd(solve(svd_of(combined(1, unit, 1e-4, noise))),
                                bound_family_factor(FAMILY_NEAR_IDENTITY, size.rows, size.cols));
}
END_TEST

void forward_cases_tests(TCase *tests) {
    tcase_add_test(tests, not_finite);
    tcase_add_loop_test(tests, extreme_scales, 0, EXTREME_FACTORS);
    tcase_add_test(tests, off_diagonal_squares_underflow);
    tcase_add_test(tests, equal_values);
    tcase_add_test(tests, near_the_identity);
    tcase_add_test(tests, rank_deficient);
    tcase_add_loop_test(tests, constant_matrices_have_rank_one, 1, SMALL_SIDE + 1);
    tcase_add_test(tests, graded_values);
    tcase_add_test(tests, full_factors);
    tcase_add_loop_test(tests, many_or_long_matrices_in_one_call, 0, LENGTH(sizes));
    tcase_add_loop_test(tests, the_same_kinds_in_large_shapes, 0, AFFORDABLE(large));
}
