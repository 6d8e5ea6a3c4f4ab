/* The worst errors of a batch against those of LAPACK's gesvd on the same matrices. */
#include "suites.h"

#include "support/bounds.h"
#include "support/measures.h"
#include "support/reference.h"

static const shape shapes[] = {
    {1, 1},   {2, 2},   {3, 3},   {4, 4}, {5, 5}, {6, 6},  {7, 7},   {8, 8},   {9, 9},  {12, 12},
    {16, 16}, {23, 23}, {32, 32}, {2, 1}, {3, 2}, {9, 3},  {32, 1},  {32, 4},  {10, 9}, {20, 11},
    {32, 17}, {1, 5},   {2, 3},   {3, 9}, {8, 9}, {5, 32}, {13, 21}, {24, 31},
};

/* Enough matrices for a steady worst case, at about the same cost for each shape. */
static int64_t batch_count(shape size, int64_t budget) {
    return 8 + budget / (size.rows * size.cols * smaller(size.rows, size.cols) + 150);
}

static void compare_family(family kind, family_scale scale, shape size, int64_t budget) {
    describe("%s%s %dx%d", family_name(kind), family_scale_suffix(scale), size.rows, size.cols);
    const matrices a = generated(kind, scale, batch_count(size, budget), size, 11);
    expect_as_accurate_as_gesvd(solve(svd_of(a)), bound_family_factor(kind, size.rows, size.cols));
}

START_TEST(gaussian_is_no_worse_than_gesvd) {
    compare_family(FAMILY_GAUSSIAN, SCALE_UNIT, shapes[_i], 300000);
}
END_TEST

START_TEST(families_are_near_gesvd) {
    for (family kind = FAMILY_GAUSSIAN + 1; kind < FAMILY_COUNT; kind++)
        for (family_scale scale = 0; scale < (family_is_spectrum(kind) ? SCALE_COUNT : 1); scale++)
            compare_family(kind, scale, shapes[_i], 30000);
}
END_TEST

START_TEST(graded_columns_keep_their_small_values) {
    const shape size = {(int)larger(shapes[_i].rows, shapes[_i].cols),
                        (int)smaller(shapes[_i].rows, shapes[_i].cols)};
    describe("%dx%d", size.rows, size.cols);
    const matrices a = generated(FAMILY_GRADED, SCALE_UNIT, batch_count(size, 30000), size, 12);
    const matrices s = solve(svd_of(a)).s;
    const double error = measure_values(&s, keep(reference_values(&a))).of_itself;
    require(error <= BOUND_GRADED_VALUES, "a value is off by %.3g eps of itself", error);
}
END_TEST

void accuracy_tests(TCase *tests) {
    tcase_add_loop_test(tests, gaussian_is_no_worse_than_gesvd, 0, LENGTH(shapes));
    tcase_add_loop_test(tests, families_are_near_gesvd, 0, LENGTH(shapes));
    tcase_add_loop_test(tests, graded_columns_keep_their_small_values, 0, LENGTH(shapes));
}
