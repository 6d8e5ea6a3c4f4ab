/* The families are what their names say, and keep their bits. */
#include "suites.h"
#include "support/families.h"
#include "support/hash.h"
#include "support/lapack_factors.h"
#include "support/portable_math.h"
#include "support/random.h"
#include "support/reference.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

START_TEST(portable_math_agrees_with_libm) {
    rng r = rng_new(1, 0);
    for (int i = 0; i < 1000; i++) {
        const double x = 1 - rng_uniform(&r), scaled = ldexp(x, i - 500);
        ck_assert_double_le(fabs(portable_log(scaled) - log(scaled)),
                            4 * DBL_EPSILON * fabs(log(scaled)));
        ck_assert_double_eq_tol(portable_pow(1e-100, x) / pow(1e-100, x), 1,
                                2 * DBL_EPSILON * fmax(1, x * log(1e100)));
    }
}
END_TEST

START_TEST(gaussian_has_its_moments) {
    enum { DRAWS = 200000 };
    rng r = rng_new(1, 0);
    double sum = 0, squares = 0, fourths = 0;
    for (int i = 0; i < DRAWS; i++) {
        const double x = rng_gaussian(&r);
        sum += x;
        squares += x * x;
        fourths += x * x * x * x;
    }
    /* Four standard errors each. */
    ck_assert_double_eq_tol(sum / DRAWS, 0, 4 * sqrt(1.0 / DRAWS));
    ck_assert_double_eq_tol(squares / DRAWS, 1, 4 * sqrt(2.0 / DRAWS));
    ck_assert_double_eq_tol(fourths / DRAWS, 3, 4 * sqrt(96.0 / DRAWS));
}
END_TEST

static long double *values_of(family kind, family_scale scale, bsvd_dtype dtype, int count,
                              int rows, int cols) {
    matrices a = family_generate(kind, scale, dtype, count, rows, cols, 1);
    long double *values = reference_values(&a);
    matrices_free(&a);
    return values;
}

/* For float32, with five values. */
static const struct {
    family kind;
    double values[5];
} SPECTRA[] = {
    {FAMILY_ARITHMETIC, {1, 0.75, 0.5, 0.25, FLT_EPSILON}},
    {FAMILY_GEOMETRIC, {1, 0.018581361, 3.4526698e-4, 6.4155305e-6, FLT_EPSILON}},
    {FAMILY_CLUSTERED, {1, 1 - 0x1p-23, 1 - 0x1p-22, 3.4526698e-4, 3.4526698e-4}},
    {FAMILY_ONE_LARGE, {1, FLT_EPSILON, FLT_EPSILON, FLT_EPSILON, FLT_EPSILON}},
    {FAMILY_ONE_SMALL, {1, 1, 1, 1, FLT_EPSILON}},
    {FAMILY_LOW_RANK, {1, 0.75, 0.5, 0, 0}},
};

START_TEST(spectra_have_their_values) {
    const double factor[SCALE_COUNT] = {1, 0x1p-103, 0x1p103};
    for (int scale = 0; scale < SCALE_COUNT; scale++)
        for (int rows = 5; rows <= 7; rows += 2) {
            long double *values =
                values_of(SPECTRA[_i].kind, (family_scale)scale, BSVD_FLOAT32, 1, rows, 12 - rows);
            for (int i = 0; i < 5; i++)
                ck_assert_ldouble_eq_tol(values[i] / factor[scale], SPECTRA[_i].values[i],
                                         FLT_EPSILON);
            free(values);
        }
}
END_TEST

START_TEST(graded_values_follow_the_scales) {
    const long double step = _i == BSVD_FLOAT32 ? 1e-3L : 1e-25L;
    for (int by_row = 0; by_row < 2; by_row++) {
        long double *values = values_of(by_row ? FAMILY_ROW_GRADED : FAMILY_GRADED, SCALE_UNIT, _i,
                                        1, by_row ? 5 : 7, by_row ? 7 : 5);
        for (int i = 0; i < 5; i++)
            ck_assert_ldouble_eq_tol(values[i] / powl(step, i), 0.75L, 0.25L);
        free(values);
    }
}
END_TEST

typedef struct extremes {
    double least, most; /* of the magnitudes that are not zero */
} extremes;

static extremes extremes_of(family kind, bsvd_dtype dtype) {
    matrices a = family_generate(kind, SCALE_UNIT, dtype, 100, 100, 1, 1);
    extremes found = {INFINITY, 0};
    for (int at = 0; at < 100 * 100; at++) {
        const double size = fabs(matrices_get(&a, at / 100, at % 100, 0));
        found.least = size > 0 ? fmin(found.least, size) : found.least;
        found.most = fmax(found.most, size);
    }
    matrices_free(&a);
    return found;
}

START_TEST(extreme_families_reach_the_ends_of_the_type) {
    const bsvd_dtype dtype = _i;
    const extremes subnormal = extremes_of(FAMILY_SUBNORMAL, dtype);
    ck_assert(subnormal.least == dtype_min(dtype) * dtype_eps(dtype));
    ck_assert(subnormal.most < dtype_min(dtype) && subnormal.most > dtype_min(dtype) / 64);
    const extremes mixed = extremes_of(FAMILY_MIXED_EXPONENTS, dtype);
    ck_assert(mixed.least < dtype_min(dtype));
    ck_assert(mixed.most < dtype_max(dtype) * 0x1p-13 && mixed.most > dtype_max(dtype) * 0x1p-24);
}
END_TEST

START_TEST(deficient_families_lose_rank_exactly) {
    for (int rows = 3; rows <= 5; rows++) {
        const int k = rows < 4 ? rows : 4, count = 50;
        long double *values = values_of((family)_i, SCALE_UNIT, BSVD_FLOAT32, count, rows, 4);
        int not_zero = 0;
        for (int b = 0; b < count; b++) {
            ck_assert_ldouble_le(values[b * k + k - 1], 1e-17L * values[b * k]);
            not_zero += values[b * k] > 0;
        }
        ck_assert_int_gt(not_zero, count / 2);
        free(values);
    }
}
END_TEST

static long double *symmetric_magnitudes(family kind, int count, int n) {
    matrices a = family_generate_symmetric(kind, SCALE_UNIT, BSVD_FLOAT32, count, n, 1);
    long double *values = reference_values(&a);
    matrices_free(&a);
    return values;
}

START_TEST(symmetric_spectra_have_their_magnitudes) {
    long double *values = symmetric_magnitudes(SPECTRA[_i].kind, 1, 5);
    for (int i = 0; i < 5; i++)
        ck_assert_ldouble_eq_tol(values[i], SPECTRA[_i].values[i], FLT_EPSILON);
    free(values);
}
END_TEST

START_TEST(symmetric_deficient_families_lose_rank_exactly) {
    enum { COUNT = 50, N = 5 };
    long double *values = symmetric_magnitudes((family)_i, COUNT, N);
    int not_zero = 0;
    for (int b = 0; b < COUNT; b++) {
        ck_assert_ldouble_le(values[b * N + N - 1], 1e-17L * values[b * N]);
        not_zero += values[b * N + 1] > 1e-3;
    }
    ck_assert_int_gt(not_zero, COUNT / 2);
    free(values);
}
END_TEST

START_TEST(eigenvalues_have_their_signs) {
    enum { COUNT = 40, N = 5 };
    const family kinds[] = {FAMILY_ARITHMETIC, FAMILY_OPPOSITE_PAIRS, FAMILY_SEMIDEFINITE};
    matrices a = family_generate_symmetric(kinds[_i], SCALE_UNIT, BSVD_FLOAT64, COUNT, N, 1);
    factors f = syevd_factors(&a, NULL);
    int negative = 0, zero = 0;
    for (int b = 0; b < COUNT; b++)
        for (int i = 0; i < N; i++) {
            const double w = matrices_get(&f.s, b, i, 0);
            negative += w < -1e-14;
            zero += fabs(w) < 1e-14;
            if (kinds[_i] == FAMILY_OPPOSITE_PAIRS)
                ck_assert_double_eq_tol(w, (i - 2) / 2.0, 1e-14);
        }
    ck_assert(kinds[_i] == FAMILY_SEMIDEFINITE ? negative == 0 : negative > COUNT);
    ck_assert(zero >= COUNT && zero < 3 * COUNT);
    factors_free(&f);
    matrices_free(&a);
}
END_TEST

START_TEST(symmetric_families_are_symmetric_and_keep_their_bits) {
    uint64_t hash = HASH_START, transposed_hash = HASH_START;
    for (int i = 0; i < SYMMETRIC_FAMILY_COUNT; i++)
        for (int n = 1; n <= 2 * SCALE_COUNT; n++) {
            const family kind = SYMMETRIC_FAMILIES[i];
            matrices a = family_generate_symmetric(
                kind, family_sets_its_scale(kind) ? SCALE_UNIT : n % SCALE_COUNT,
                n % 2 ? BSVD_FLOAT64 : BSVD_FLOAT32, 4, n, 7);
            matrices transposed = matrices_transposed(&a);
            hash = hash_matrices(hash, &a);
            transposed_hash = hash_matrices(transposed_hash, &transposed);
            matrices_free(&a);
            matrices_free(&transposed);
        }
    ck_assert_uint_eq(hash, transposed_hash);
    ck_assert_uint_eq(hash, UINT64_C(0xb94f8724d4712d17));
}
END_TEST

START_TEST(families_keep_their_bits) {
    static const struct {
        family first, last;
        uint64_t hash;
    } sets[] = {{FAMILY_GAUSSIAN, FAMILY_SMALL_INTEGERS, UINT64_C(0x4586562202fa819c)},
                {FAMILY_ROW_GRADED, FAMILY_MIXED_EXPONENTS, UINT64_C(0x058fbfb84045eb42)}};
    uint64_t hash = HASH_START;
    for (family kind = sets[_i].first; kind <= sets[_i].last; kind++)
        for (int variant = 0; variant < 2 * SCALE_COUNT; variant++) {
            matrices a =
                family_generate(kind, (family_scale)(variant / 2),
                                variant % 2 ? BSVD_FLOAT64 : BSVD_FLOAT32, 4, 1 + variant, 4, 7);
            hash = hash_matrices(hash, &a);
            matrices_free(&a);
        }
    ck_assert_uint_eq(hash, sets[_i].hash);
}
END_TEST

void add_family_tests(TCase *tests) {
    tcase_add_test(tests, portable_math_agrees_with_libm);
    tcase_add_test(tests, gaussian_has_its_moments);
    tcase_add_loop_test(tests, spectra_have_their_values, 0, LENGTH(SPECTRA));
    tcase_add_loop_test(tests, graded_values_follow_the_scales, BSVD_FLOAT32, BSVD_FLOAT64 + 1);
    tcase_add_loop_test(tests, deficient_families_lose_rank_exactly, FAMILY_ZERO_ROWS,
                        FAMILY_SMALL_INTEGERS + 1);
    tcase_add_loop_test(tests, extreme_families_reach_the_ends_of_the_type, BSVD_FLOAT32,
                        BSVD_FLOAT64 + 1);
    tcase_add_loop_test(tests, symmetric_spectra_have_their_magnitudes, 0, LENGTH(SPECTRA));
    tcase_add_loop_test(tests, symmetric_deficient_families_lose_rank_exactly, FAMILY_ZERO_ROWS,
                        FAMILY_SMALL_INTEGERS + 1);
    tcase_add_loop_test(tests, eigenvalues_have_their_signs, 0, 3);
    tcase_add_test(tests, symmetric_families_are_symmetric_and_keep_their_bits);
    tcase_add_loop_test(tests, families_keep_their_bits, 0, 2);
}
