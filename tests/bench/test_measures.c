/* The yardsticks, on cases whose answers are known. */
#include "suites.h"
#include "support/families.h"
#include "support/hash.h"
#include "support/lapack_factors.h"
#include "support/measures.h"
#include "support/reference.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

static const double SCALES[] = {1, 0x1p-1000, 0x1p1000};

/* A is 3x2 with the diagonal (4, 3), times a scale, and the factors are exact and full. */
START_TEST(errors_have_their_known_sizes) {
    const double scale = SCALES[_i], e = DBL_EPSILON;
    double entries[] = {4 * scale, 0, 0, 3 * scale, 0, 0};
    double u[] = {1, 0, 0, 0, 1, 0, 0, 0, 1}, s[] = {4 * scale, 3 * scale}, vh[] = {1, 0, 0, 1};
    const matrices a = {entries, BSVD_FLOAT64, 1, 3, 2};
    const factors f = {
        {u, BSVD_FLOAT64, 1, 3, 3}, {s, BSVD_FLOAT64, 1, 2, 1}, {vh, BSVD_FLOAT64, 1, 2, 2}, NULL};
    svd_errors errors = measure_svd(&a, &f);
    ck_assert(errors.reconstruction == 0 && errors.orthogonality == 0);

    s[1] += 40 * e * scale;
    u[2] = 12 * e;
    errors = measure_svd(&a, &f);
    ck_assert_double_eq_tol(errors.reconstruction, 40 / 5.0, 1e-9);
    ck_assert_double_eq_tol(errors.residual_ratio, 40 / (4.0 * 2), 1e-9);
    ck_assert_double_eq_tol(errors.orthogonality, 12 * sqrt(2), 1e-9);
    ck_assert_double_eq_tol(errors.u_ratio, 12 / 3.0, 1e-9);
    ck_assert_double_eq(errors.vh_ratio, 0);

    long double *exact = reference_values(&a);
    const value_errors values = measure_values(&f.s, exact);
    free(exact);
    ck_assert_double_eq_tol(values.of_largest, 40 / 4.0, 1e-9);
    ck_assert_double_eq_tol(values.of_itself, 40 / 3.0, 1e-9);

    double nearby[] = {4 * scale, 0, 0, s[1], 0, 0};
    ck_assert_double_eq_tol(measure_difference(&a, &(matrices){nearby, BSVD_FLOAT64, 1, 3, 2}), 8,
                            1e-9);

    vh[3] = 1 + 32 * e;
    errors = measure_svd(&a, &f);
    ck_assert_double_eq_tol(errors.orthogonality, 64, 1e-9);
    ck_assert_double_eq_tol(errors.vh_ratio, 64 / 2.0, 1e-9);

    vh[1] = NAN;
    errors = measure_svd(&a, &f);
    ck_assert(isinf(errors.reconstruction) && isinf(errors.orthogonality));
    ck_assert(isinf(errors.residual_ratio) && isinf(errors.vh_ratio));
}
END_TEST

START_TEST(order_and_signs_are_told_apart) {
    double pairs[] = {2, 2, 1, 2, 1, -1, -1, 1, 1, NAN};
    const matrices s = {pairs, BSVD_FLOAT64, 5, 2, 1}, vh = {pairs, BSVD_FLOAT64, 4, 1, 2};
    for (int b = 0; b < s.count; b++)
        ck_assert_int_eq(values_descend(&s, b), b == 0);
    for (int b = 0; b < vh.count; b++)
        ck_assert_int_eq(signs_follow_rule(&vh, b, 1), b < 3);
}
END_TEST

/* The values of [[1, d], [1, 2d]] are sqrt(2) and d / sqrt(2), to a relative d^2. */
START_TEST(reference_is_accurate_for_tiny_values) {
    const double d = 1e-100;
    long double *values =
        reference_values(&(matrices){(double[]){d, 1, 2 * d, 1}, BSVD_FLOAT64, 1, 2, 2});
    ck_assert_ldouble_eq_tol(values[0], sqrtl(2), DBL_EPSILON / 100);
    ck_assert_ldouble_eq_tol(values[1] / d, sqrtl(0.5L), DBL_EPSILON / 100);
    free(values);
}
END_TEST

START_TEST(gesvd_and_the_reference_agree) {
    matrices a = family_generate(FAMILY_GAUSSIAN, SCALE_UNIT, _i % 2 ? BSVD_FLOAT64 : BSVD_FLOAT32,
                                 20, _i / 2 ? 4 : 7, 5, 1);
    matrices_set(&a, 3, 1, 1, INFINITY);
    factors f = gesvd_factors(&a, NULL);
    for (int b = 0; b < a.count; b++) {
        ck_assert_int_eq(f.status[b], b == 3 ? BSVD_STATUS_NOT_FINITE : 0);
        ck_assert_int_eq(factors_are_nan(&f, b), b == 3);
    }
    const double lapack_threshold = 50;
    const svd_errors errors = measure_svd(&a, &f);
    ck_assert_double_lt(fmax(errors.residual_ratio, fmax(errors.u_ratio, errors.vh_ratio)),
                        lapack_threshold);
    long double *exact = reference_values(&a);
    ck_assert_double_lt(measure_values(&f.s, exact).of_largest, lapack_threshold);
    free(exact);
    factors_free(&f);
    matrices_free(&a);
}
END_TEST

/* A has the lower triangle of [[0, 3], [3, 0]] beside a 4, and so the values -3, 3 and 4. */
START_TEST(syevd_and_the_errors_of_eigh_agree) {
    const double e = DBL_EPSILON;
    const matrices lower = {(double[]){0, NAN, 7, 3, 0, 7, 0, 0, 4}, BSVD_FLOAT64, 1, 3, 3};
    matrices a = matrices_symmetric(&lower);
    factors f = syevd_factors(&a, NULL);
    ck_assert(f.status[0] == 0 && values_ascend(&f.s, 0));
    ck_assert_double_eq_tol(matrices_get(&f.s, 0, 0, 0), -3, 8 * e);
    svd_errors errors = measure_eigh(&lower, &f.s, &f.u);
    ck_assert(errors.reconstruction < 4 && errors.orthogonality < 4);
    ck_assert_double_eq(measure_svd(&a, &f).reconstruction, errors.reconstruction);

    matrices_set(&f.u, 0, 2, 2, 1 + 1000 * e);
    errors = measure_eigh(&lower, &f.s, &f.u);
    ck_assert_double_eq_tol(errors.orthogonality, 2000, 1);
    ck_assert_double_eq_tol(errors.reconstruction, 4 * 2000 / sqrt(34), 1);
    matrices_set(&f.s, 0, 2, 0, 2);
    ck_assert(!values_ascend(&f.s, 0));
    factors_free(&f);
    matrices_free(&a);
}
END_TEST

START_TEST(hash_is_fnv_1a) {
    ck_assert_uint_eq(hash_bytes(hash_bytes(HASH_START, "foo", 3), "bar", 3),
                      UINT64_C(0x85944171f73967e8));
}
END_TEST

void add_measure_tests(TCase *tests) {
    tcase_add_loop_test(tests, errors_have_their_known_sizes, 0, LENGTH(SCALES));
    tcase_add_test(tests, order_and_signs_are_told_apart);
    tcase_add_test(tests, reference_is_accurate_for_tiny_values);
    tcase_add_loop_test(tests, gesvd_and_the_reference_agree, 0, 4);
    tcase_add_test(tests, syevd_and_the_errors_of_eigh_agree);
    tcase_add_test(tests, hash_is_fnv_1a);
}
