/* bsvd_eigh against LAPACK's syevd, on the input that is hard for its guess, and on known cases. */
#include "suites.h"

#include "support/bounds.h"
#include "support/lapack_factors.h"
#include "support/measures.h"
#include "support/reference.h"

/* Every GPU kernel up to 96 columns, and both ends of each way. */
static const int sides[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 13, 16, 17, 24, 29, 32, 33, 64, 65};

/* The first two are blocked, and the last is streamed. */
static const int large_sides[] = {100, 140, 210};

static int64_t count_for(int64_t n) { return 2 + 6000 / (n * n * n + 300); }

static void expect_as_accurate_as_syevd(matrices a) {
    const problem p = solve(eigh_of(a));
    expect_status(p, 0);
    const matrices rows = transposed(p.v);
    for (int64_t index = 0; index < a.count; index++) {
        require(values_ascend(&p.w, index), "the values of matrix %d do not ascend", (int)index);
        require(signs_follow_rule(&rows, index, a.rows), "matrix %d has a wrong sign", (int)index);
    }
    factors lapack = syevd_factors(&a, NULL);
    const svd_errors own = measure_eigh(&a, &p.w, &p.v),
                     theirs = measure_eigh(&a, &lapack.s, &lapack.u);
    factors_free(&lapack);
    require(own.reconstruction <= bound_from_gesvd(theirs.reconstruction, BOUND_EIGH_FACTOR),
            "reconstruction %.3g eps; syevd has %.3g", own.reconstruction, theirs.reconstruction);
    require(own.orthogonality <= bound_from_gesvd(theirs.orthogonality, BOUND_EIGH_FACTOR),
            "orthogonality %.3g eps; syevd has %.3g", own.orthogonality, theirs.orthogonality);
}

static matrices symmetric(family kind, family_scale scale, int64_t count, int n) {
    describe("%s%s %dx%d", family_name(kind), family_scale_suffix(scale), n, n);
    return kept_batch(family_generate_symmetric(kind, scale, precision, count, n, 501));
}

START_TEST(families_are_no_worse_than_syevd) {
    for (int k = 0; k < SYMMETRIC_FAMILY_COUNT; k++) {
        const family kind = SYMMETRIC_FAMILIES[k];
        const family_scale scale =
            family_sets_its_scale(kind) ? SCALE_UNIT : (k + _i) % SCALE_COUNT;
        expect_as_accurate_as_syevd(symmetric(kind, scale, count_for(sides[_i]), sides[_i]));
    }
}
END_TEST

/* The guess is at its worst in a few large clusters whose values are apart, but not by much. */
static matrices with_clusters(int n, double width) {
    describe("%dx%d, clusters of %g eps", n, n, width);
    const matrices values = gaussian(1, n, 1, 502);
    FOR_ENTRIES(values, index, i, j) {
        set(values, index, i, j, (double)(i % 3 - 1) + get(values, index, i, j) * width * eps());
    }
    return with_eigenvalues(values, 503);
}

START_TEST(large_matrices_are_no_worse_than_syevd) {
    const int n = large_sides[_i];
    expect_as_accurate_as_syevd(symmetric(FAMILY_GAUSSIAN, SCALE_UNIT, 1, n));
    expect_as_accurate_as_syevd(with_clusters(n, 2000));
}
END_TEST

/* The rounding errors of its sums all have one sign. */
START_TEST(a_constant_matrix_is_no_worse_than_syevd) {
    expect_as_accurate_as_syevd(filled(1, 78, 78, 1));
}
END_TEST

/* The eigenvalues of G'G are the squares of G's values, and its entries determine them as well. */
START_TEST(graded_matrices_keep_their_small_values) {
    const int n = sides[_i];
    describe("%dx%d", n, n);
    const matrices g = generated(FAMILY_GRADED, SCALE_UNIT, count_for(n), (shape){n, n}, 504);
    const long double *roots = keep(reference_values(&g));
    for (int sign = -1; sign <= 1; sign += 2) {
        const matrices w = solve(eigh_of(scaled(product(transposed(g), g), sign))).w;
        FOR_ENTRIES(w, index, i, j) {
            const long double root = roots[index * n + (sign < 0 ? i : n - 1 - i)];
            const double error = (double)fabsl(sign * get(w, index, i, j) / (root * root) - 1);
            require(error <= BOUND_GRADED_VALUES * eps(), "value %d is off by %.3g eps of itself",
                    (int)i, error / eps());
        }
    }
}
END_TEST

/* In these, no grading tells how well the small values are determined. */
START_TEST(sparse_matrices_of_mixed_exponents_converge) {
    const matrices a = symmetric(FAMILY_MIXED_EXPONENTS, SCALE_UNIT, 300, 9 + 5 * _i);
    const matrices chances = gaussian(a.count, a.rows, a.cols, 505);
    FOR_ENTRIES(a, index, i, j) {
        if (get(chances, index, i, j) > 0.5)
            set(a, index, i, j, 0);
    }
    matrices_mirror(&a);
    expect_as_accurate_as_syevd(a);
}
END_TEST

/* As in a matrix of affinities between points, without its diagonal. */
START_TEST(a_short_column_before_a_long_one_does_not_overflow) {
    const double tiny = in_float32() ? 1e-10 : 1e-60;
    const matrices a = filled(1, 65 + 145 * _i, 65 + 145 * _i, 0);
    set(a, 0, 2, 0, -13 * tiny);
    set(a, 0, 4, 0, 5 * tiny * tiny);
    set(a, 0, 4, 1, -0.25);
    set(a, 0, 5, 2, -0.64);
    set(a, 0, 6, 3, -0.55);
    matrices_mirror(&a);
    expect_as_accurate_as_syevd(a);
}
END_TEST

/* Neighbours that take different paths, with zeros of both signs. Each is also solved alone. */
START_TEST(bits_do_not_depend_on_the_neighbours_or_the_back_end) {
    const int n = sides[_i];
    const matrices a = filled(SYMMETRIC_FAMILY_COUNT + 1, n, n, 1);
    for (int k = 0; k < SYMMETRIC_FAMILY_COUNT; k++) {
        const matrices one = symmetric(SYMMETRIC_FAMILIES[k], SCALE_UNIT, 1, n);
        FOR_ENTRIES(one, index, i, j) { set(a, k, i, j, get(one, index, i, j)); }
    }
    for (int i = 0; i < n; i++) {
        set(a, SYMMETRIC_FAMILY_COUNT, i, 0, 0);
        set(a, SYMMETRIC_FAMILY_COUNT, i, i, i % 2 ? 0.0 : -0.0);
    }
    describe("%dx%d", n, n);
    const problem all = solve_on_baseline(eigh_of(a));
    expect_repeats(all, (setup){.outputs = COL_MAJOR});
    for (int64_t index = 0; index < a.count; index += 4)
        expect_repeats(problem_cycled(all, index, 1), (setup){0});
}
END_TEST

/* After a guess, a correction counts as a sweep. */
START_TEST(too_few_sweeps_are_reported) {
    const matrices slow[] = {symmetric(FAMILY_GAUSSIAN, SCALE_UNIT, 1, 3),
                             with_clusters(140, 2000)};
    problem p = eigh_of(slow[_i]);
    p.options.max_sweeps = 1;
    p = solve(p);
    expect_status(p, BSVD_STATUS_NOT_CONVERGED);
    expect_finite("v", p.v);
}
END_TEST

static void expect_values(matrices a, matrices values, double tolerance) {
    expect_near("w", solve(eigh_of(a)).w, values, tolerance + 8 * eps() * frobenius_norm(a, 0));
    expect_as_accurate_as_syevd(a);
}

START_TEST(known_values) {
    expect_values(MATRIX(2, 2, 1, 1e-10, 1e-10, 1), VECTOR(2, 1 - 1e-10, 1 + 1e-10), 0);
    expect_values(MATRIX(3, 3, 50, -10, 0, -10, 40, 0, 0, 0, 0),
                  VECTOR(3, 0, 45 - sqrt(125), 45 + sqrt(125)), 0);
    expect_values(MATRIX(3, 3, 1, 2, 3, 2, 3, 4, 3, 4, 8),
                  VECTOR(3, -0.306859, 0.853597, 11.453262), 1e-6);
    expect_values(MATRIX(2, 2, 0, 1, 1, 0), VECTOR(2, -1, 1), 0);
}
END_TEST

START_TEST(a_multiple_of_the_identity_is_exact) {
    const int n = sides[_i];
    for (int factor = -3; factor <= 0; factor += 3) {
        const problem p = solve(eigh_of(scaled(identity(1, n, n), factor)));
        expect_same_bits("w", p.w, filled(1, n, 1, factor));
        expect_same_bits("v", p.v, identity(1, n, n));
    }
}
END_TEST

void eigh_tests(TCase *tests) {
    tcase_add_loop_test(tests, families_are_no_worse_than_syevd, 0, LENGTH(sides));
    tcase_add_loop_test(tests, large_matrices_are_no_worse_than_syevd, 0, LENGTH(large_sides));
    tcase_add_test(tests, a_constant_matrix_is_no_worse_than_syevd);
    tcase_add_loop_test(tests, graded_matrices_keep_their_small_values, 0, LENGTH(sides));
    tcase_add_loop_test(tests, sparse_matrices_of_mixed_exponents_converge, 0, 2);
    tcase_add_loop_test(tests, a_short_column_before_a_long_one_does_not_overflow, 0, 2);
    tcase_add_loop_test(tests, bits_do_not_depend_on_the_neighbours_or_the_back_end, 0,
                        LENGTH(sides));
    tcase_add_loop_test(tests, too_few_sweeps_are_reported, 0, 2);
    tcase_add_test(tests, known_values);
    tcase_add_loop_test(tests, a_multiple_of_the_identity_is_exact, 0, LENGTH(sides));
}
