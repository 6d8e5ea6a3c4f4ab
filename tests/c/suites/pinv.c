/* What the pseudo-inverse's default cutoff keeps, and what it takes for rounding error. */
#include "suites.h"

static matrices inverse_of(matrices a) {
    const problem p = solve(geometry_of(OP_PINV, a, 0));
    expect_status(p, 0);
    return converted(p.inverse, BSVD_FLOAT64);
}

/* The years have a condition of 7e5, which leaves float32 two digits of the intercept. */
static const struct {
    int rows;
    double first, last, error;
} lines[] = {{20, 2000, 2019, 0x1p19}, {100000, 0, 100, 64}, {10000000, 0, 100, 64}};

START_TEST(a_fitted_line_keeps_its_intercept) {
    const int rows = lines[_i].rows;
    describe("%d rows", rows);
    const matrices a = filled(1, rows, 2, 1);
    for (int i = 0; i < rows; i++)
        set(a, 0, i, 0, lines[_i].first + (lines[_i].last - lines[_i].first) * i / (rows - 1));
    const matrices y = product(converted(a, BSVD_FLOAT64), VECTOR(2, 2, 3));
    expect_near("the fit", product(inverse_of(a), y), VECTOR(2, 2, 3), lines[_i].error * eps());
}
END_TEST

static const shape shapes[] = {{2, 2},  {3, 3},   {9, 3},   {8, 9},  {33, 2},
                               {2, 90}, {500, 3}, {24, 24}, {200, 5}};

/* The trace of the inverse times A. */
static void expect_rank(matrices a, int rank) {
    const matrices inverse = inverse_of(a), flipped = transposed(converted(a, BSVD_FLOAT64));
    for (int64_t index = 0; index < a.count; index++) {
        const double found = inner_product(inverse, flipped, index);
        require(fabs(found - rank) < 0.25, "matrix %ld has rank %g, not %d", index, found, rank);
    }
}

static void check_ranks(int number, bsvd_dtype type) {
    const shape size = shapes[number];
    const int k = short_side(size), ranks[] = {1, (k + 1) / 2, k - 1, k};
    for (int i = 0; i < LENGTH(ranks); i++) {
        describe("%s %dx%d of rank %d", dtype_name(type), size.rows, size.cols, ranks[i]);
        const matrices values = filled(k > 9 ? 3 : 30, k, 1, 0);
        FOR_ENTRIES(values, index, j, unused) {
            set(values, index, j, 0, j < ranks[i] ? 2 - (double)j / k : 0);
        }
        expect_rank(converted(with_values(values, size, 321), type), ranks[i]);
    }
}

START_TEST(rounding_error_is_not_inverted) { check_ranks(_i, precision); }
END_TEST

/* The reflectors of constant columns round every row alike. */
START_TEST(nor_is_that_of_a_qr) {
    expect_rank(product(filled(1, 64, 1, 1), MATRIX(1, 2, 0.16, 0.17)), 1);
    expect_rank(product(filled(1, 500, 1, 1), MATRIX(1, 2, 0.97, 0.63)), 1);
}
END_TEST

static bsvd_dtype half_type(int number) { return number % 2 ? BSVD_BFLOAT16 : BSVD_FLOAT16; }

START_TEST(nor_is_that_of_a_16_bit_input) { check_ranks(_i / 2, half_type(_i)); }
END_TEST

START_TEST(known_inverses_in_16_bits) {
    const bsvd_dtype type = half_type(_i);
    const struct {
        matrices a, inverse;
    } cases[] = {{MATRIX(2, 2, 1, 0.1, 3, 0.3), MATRIX(2, 2, 0.099, 0.297, 0.0099, 0.0297)},
                 {DIAGONAL(2, 1000, 1), DIAGONAL(2, 0.001, 1)},
                 /* The value that is only rounding error is larger than one that is kept. */
                 {MATRIX(3, 3, 1, 0.1, 0, 3, 0.3, 0, 0, 0, 0x1p-15),
                  MATRIX(3, 3, 0.099, 0.297, 0, 0.0099, 0.0297, 0, 0, 0, 0x1p15)}};
    for (int i = 0; i < LENGTH(cases); i++) {
        describe("%s, case %d", dtype_name(type), i);
        const matrices inverse = inverse_of(converted(cases[i].a, type));
        FOR_ENTRIES(inverse, index, row, col) {
            expect_relatively_near("inverse", block(inverse, row, col, 1, 1),
                                   block(cases[i].inverse, row, col, 1, 1), 2 * dtype_eps(type));
        }
    }
}
END_TEST

void pinv_tests(TCase *tests) {
    const bool takes_longest = in_float32() && !on_portable();
    tcase_add_loop_test(tests, a_fitted_line_keeps_its_intercept, 0,
                        LENGTH(lines) - !takes_longest);
    tcase_add_loop_test(tests, rounding_error_is_not_inverted, 0, LENGTH(shapes));
    tcase_add_test(tests, nor_is_that_of_a_qr);
    if (!in_float32())
        return;
    tcase_add_loop_test(tests, nor_is_that_of_a_16_bit_input, 0, 2 * LENGTH(shapes));
    tcase_add_loop_test(tests, known_inverses_in_16_bits, 0, 2);
}
