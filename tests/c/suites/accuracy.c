/* The worst errors of a batch against those of LAPACK's gesvd on the same matrices. */
#include "suites.h"

#include "support/bounds.h"
#include "support/measures.h"
#include "support/reference.h"

static const shape shapes[] = {
    {1, 1},    {2, 2},    {3, 3},   {4, 4},   {5, 5},   {6, 6},    {7, 7},   {8, 8},   {9, 9},
    {12, 12},  {16, 16},  {23, 23}, {32, 32}, {2, 1},   {3, 2},    {9, 3},   {32, 1},  {32, 4},
    {10, 9},   {20, 11},  {32, 17}, {1, 5},   {2, 3},   {3, 9},    {8, 9},   {5, 32},  {13, 21},
    {24, 31},  {33, 3},   {50, 3},  {3, 128}, {100, 9}, {12, 200}, {600, 4}, {64, 32}, {36, 36},
    {2000, 9}, {3, 4200}, {33, 64}, {64, 64}, {70, 34}, {65, 65},
};

/* These cost too much for every family. */
static const shape largest[] = {{70, 66},   {130, 65},  {65, 131},  {100, 100},
                                {128, 128}, {200, 129}, {10, 16384}};

/* Enough matrices for a steady worst case, at about the same cost for each shape. */
static int64_t batch_count(shape size, int64_t budget) {
    /* With a few long columns the errors are small, so their worst takes longer to settle. */
    const int64_t work = (int64_t)size.rows * size.cols * short_side(size) + 150;
    return (is_costly(size)         ? 3
            : short_side(size) <= 4 ? 24
                                    : 8) +
           (long_side(size) > SMALL_SIDE ? 4 : 1) * budget / work;
}

static void compare_family(family kind, family_scale scale, shape size, int64_t budget) {
    describe("%s%s %dx%d", family_name(kind), family_scale_suffix(scale), size.rows, size.cols);
    /* With graded rows most of gesvd's errors are small, and its large ones rare. */
    const int64_t count = batch_count(size, budget) * (kind == FAMILY_ROW_GRADED ? 4 : 1);
    const matrices a = generated(kind, scale, count, size, 11);
    expect_as_accurate_as_gesvd(solve(svd_of(a)), bound_family_factor(kind, size.rows, size.cols));
}

START_TEST(gaussian_is_no_worse_than_gesvd) {
    compare_family(FAMILY_GAUSSIAN, SCALE_UNIT, shapes[_i], 300000);
}
END_TEST

START_TEST(the_largest_shapes_are_near_gesvd) {
    compare_family(FAMILY_GAUSSIAN, SCALE_UNIT, largest[_i], 0);
    compare_family(FAMILY_ARITHMETIC + _i % 6, (family_scale)(_i % SCALE_COUNT), largest[_i], 0);
}
END_TEST

/* A costly shape takes each spectrum at one scale. */
START_TEST(families_are_near_gesvd) {
    for (family kind = FAMILY_GAUSSIAN + 1; kind < FAMILY_COUNT; kind++) {
        const bool scales = family_is_spectrum(kind);
        for (family_scale scale = 0; scale < (scales ? SCALE_COUNT : 1); scale++)
            if (!scales || !is_costly(shapes[_i]) || scale == (kind + _i) % SCALE_COUNT)
                compare_family(kind, scale, shapes[_i], 30000);
    }
}
END_TEST

START_TEST(graded_columns_keep_their_small_values) {
    const shape size = {long_side(shapes[_i]), short_side(shapes[_i])};
    describe("%dx%d", size.rows, size.cols);
    const matrices a = generated(FAMILY_GRADED, SCALE_UNIT, batch_count(size, 30000), size, 12);
    const matrices s = solve(svd_of(a)).s;
    const double error = measure_values(&s, keep(reference_values(&a))).of_itself;
    require(error <= BOUND_GRADED_VALUES, "a value is off by %.3g eps of itself", error);
}
END_TEST

void accuracy_tests(TCase *tests) {
    tcase_add_loop_test(tests, the_largest_shapes_are_near_gesvd, 0, AFFORDABLE(largest));
    tcase_add_loop_test(tests, gaussian_is_no_worse_than_gesvd, 0, AFFORDABLE(shapes));
    tcase_add_loop_test(tests, families_are_near_gesvd, 0, AFFORDABLE(shapes));
    tcase_add_loop_test(tests, graded_columns_keep_their_small_values, 0, AFFORDABLE(shapes));
}
