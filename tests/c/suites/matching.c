/* bsvd_match_factors: a value that is only rounding error does not flip a vector's sign. */
#include "suites.h"

#include "harness/definitions.h"

static const int sides[] = {2, 3, 4, 7, 13, 35};

static problem matched(matrices a, uint32_t flags) {
    const problem p = solve(geometry_of(OP_MATCH, a, flags));
    expect_status(p, 0);
    return p;
}

static matrices function_by_svd(matrices a, tangent (*f)(double)) {
    problem p = with_function(matched(a, 0), f);
    p.u = p.matched_u;
    return solve(problem_from(OP_SPECTRAL, p)).y;
}

static matrices function_by_eigh(matrices a, tangent (*f)(double)) {
    const problem p = geometry_of(OP_HERMITIAN_BACKWARD, converted(a, BSVD_FLOAT64), 0);
    return solve(forward_for(with_function(p, f))).y;
}

static tangent plus_one(double s) { return (tangent){s + 1, 1}; }
static tangent whitening(double s) { return (tangent){1 / sqrt(s + 1e-3), 0}; }

/* s + 1, as it acts on an eigenvalue. */
static tangent away_from_zero(double w) { return (tangent){w < -0.01 ? w - 1 : w + 1, 1}; }

START_TEST(a_semidefinite_matrix_plus_one) {
    const matrices a = MATRIX(3, 3, 1, 1, 0, 1, 1, 0, 0, 0, 0);
    expect_near("y", function_by_svd(a, plus_one), combined(1, a, 1, identity(1, 3, 3)), 4 * eps());
    expect_same_bits("y", function_by_svd(filled(1, 3, 3, 0), plus_one), identity(1, 3, 3));
}
END_TEST

/* Q D Q' in the precision under test, which is symmetric only to rounding. The error is that of a
 * value, times the slope of f. */
START_TEST(whitening_of_flat_covariances) {
    static const double spreads[][3] = {{1, 0.3, 0}, {1, 0, 0}, {1, 1e-6, 0}};
    const int count = _i == 0 ? 10000 : 500;
    const matrices q = with_values(filled(count, 3, 1, 1), (shape){3, 3}, 421);
    const matrices spread = cycled(from_rows(3, 1, spreads[_i]), 0, count);
    const matrices a = product(scaled_columns(q, spread), transposed(q));
    expect_relatively_near("y", function_by_svd(a, whitening), function_by_eigh(a, whitening),
                           1000 * eps());
}
END_TEST

/* Of the n values, the last `zeros` are zero, and the first `negatives` come in opposite pairs with
 * later ones where they can. */
static matrices singular(int n, int zeros, int negatives) {
    describe("%dx%d, %d zero and %d negative values", n, n, zeros, negatives);
    const matrices values = filled(n > 7 ? 2 : 20, n, 1, 0);
    FOR_ENTRIES(values, index, i, j) {
        if (i < n - zeros)
            set(values, index, i, j, (i < negatives ? -1 : 1) * (i % 2 ? 0.5 : 1));
    }
    return with_eigenvalues(values, 422);
}

static void check_singular(int n, int zeros, int negatives) {
    const matrices a = singular(n, zeros, negatives);
    const double tolerance = 2 * rounding((shape){n, n});
    expect_near("y", function_by_svd(a, plus_one), function_by_eigh(a, away_from_zero), tolerance);

    detail("signed");
    const problem p = matched(a, BSVD_SIGNED);
    const matrices cosines = product(p.vh, p.matched_u);
    expect_near("U'U", product(transposed(p.matched_u), p.matched_u), identity(1, n, n), tolerance);
    expect_near("U S Vh", product(scaled_columns(p.matched_u, p.s), p.vh), a, tolerance);
    expect_near("V'U", cosines, transposed(cosines), 2 * tolerance);
    for (int64_t index = 0; index < a.count; index++)
        require(determinant(p.matched_u, index) > 0, "det matched_u[%ld] is not +1", index);
    if (zeros > 1)
        expect_near("V'U", block(cosines, n - zeros, n - zeros, zeros - 1, zeros - 1),
                    identity(1, zeros - 1, zeros - 1), tolerance);
}

START_TEST(singular_symmetric_matrices) {
    const int n = sides[_i];
    for (int zeros = 1; zeros < n; zeros += 1 + n / 3)
        for (int negatives = 0; negatives <= smaller(2, n - zeros); negatives++)
            check_singular(n, zeros, negatives);
}
END_TEST

/* The left vector of the small value leans far towards the right one of the zero value. */
START_TEST(a_small_value_beside_a_zero_one_stays_orthogonal) {
    const problem p =
        matched(with_eigenvalues(cycled(VECTOR(3, 1, -32 * eps(), 0), 0, 100), 423), 0);
    expect_near("V'U", product(p.vh, p.matched_u), DIAGONAL(3, 1, -1, 1), rounding((shape){3, 3}));
}
END_TEST

static void expect_unchanged(matrices a) {
    for (uint32_t flags = 0; flags <= BSVD_SIGNED; flags++) {
        const problem p = matched(a, flags);
        expect_same_bits("matched_u", p.matched_u, p.u);
    }
}

START_TEST(any_other_matrix_keeps_its_bits) {
    const int n = sides[_i];
    describe("%dx%d", n, n);
    expect_unchanged(gaussian(5, n, n, 424));
    const matrices values = filled(5, n, 1, 1);
    for (int index = 0; index < values.count; index++)
        set(values, index, n - 1, 0, 0);
    detail("singular");
    expect_unchanged(with_values(values, (shape){n, n}, 425));
    detail("singular, and nearly symmetric");
    const matrices turn = combined(1, identity(5, n, n), 1000 * eps(), gaussian(5, n, n, 426));
    expect_unchanged(product(turn, with_eigenvalues(values, 427)));
    detail("symmetric, with a small negative value");
    for (int index = 0; index < values.count; index++)
        set(values, index, n - 1, 0, -100 * eps());
    const problem p = matched(with_eigenvalues(values, 428), 0);
    expect_same_bits("matched_u", p.matched_u, p.u);
}
END_TEST

START_TEST(a_value_that_the_entries_determine_keeps_its_sign) {
    expect_near("y", function_by_svd(DIAGONAL(2, 1, -1e-20), plus_one), DIAGONAL(2, 2, -1), 0);
    expect_near("y", function_by_svd(DIAGONAL(3, 1, -1e-20, 0), plus_one), DIAGONAL(3, 2, -1, 1),
                0);
    expect_unchanged(MATRIX(2, 2, 0, 1, 0, 0));
}
END_TEST

/* f = 1 gives the identity only if no vector is flipped. */
static void expect_no_flip(problem p, double tolerance) {
    expect_near("U V'", product(p.matched_u, p.vh), identity(1, p.vh.rows, p.vh.rows), tolerance);
}

static matrices flat_covariances(int n) {
    describe("%dx%d", n, n);
    const matrices x = gaussian(n > 7 ? 4 : 200, n, n / 2, 430);
    return product(x, transposed(x));
}

static double least_subnormal(void) { return ldexp(1, in_float32() ? -149 : -1074); }

START_TEST(subnormal_covariances) {
    const matrices a = flat_covariances(sides[_i]);
    for (int bits = 8; bits <= 24; bits += 8)
        expect_no_flip(matched(scaled(a, ldexp(least_subnormal(), bits)), 0), 0.01);
    expect_unchanged(DIAGONAL(2, 100 * least_subnormal(), -least_subnormal()));
}
END_TEST

static problem matched_in(bsvd_dtype type, matrices a) {
    problem p = geometry_of(OP_MATCH, converted(converted(a, type), BSVD_FLOAT32), 0);
    p.s = converted(p.s, type);
    return solve(p);
}

/* The second scale makes float16's entries subnormal. */
START_TEST(covariances_rounded_to_16_bits) {
    const bsvd_dtype type = _i % 2 ? BSVD_FLOAT16 : BSVD_BFLOAT16;
    const matrices a = flat_covariances(sides[_i / 2]);
    if (!in_float32())
        return;
    expect_no_flip(matched_in(type, a), 1e-4);
    expect_no_flip(matched_in(type, scaled(a, 1e-5)), 1e-4);
    const matrices others[] = {DIAGONAL(2, 1000, -0.001), MATRIX(2, 2, 1, 1.0625, 1.0625, 1),
                               MATRIX(2, 2, 1, 0.001, -0.001, 1)};
    for (int k = 0; k < LENGTH(others); k++) {
        const problem p = matched_in(type, others[k]);
        expect_same_bits("matched_u", p.matched_u, p.u);
    }
}
END_TEST

START_TEST(neither_the_scale_nor_a_tie_rtol_matters) {
    problem p = matched(with_structure(gaussian(16, 4, 4, 429)), 0);
    expect_repeats(with_tie_rtol(p, _i ? 0.5 : 0), (setup){0});
    p.s = scaled(p.s, ldexp(1, (in_float32() ? 70 : 800) * (_i ? 1 : -1)));
    expect_repeats(p, (setup){0});
}
END_TEST

void matching_tests(TCase *tests) {
    tcase_add_test(tests, a_semidefinite_matrix_plus_one);
    tcase_add_loop_test(tests, whitening_of_flat_covariances, 0, 3);
    tcase_add_loop_test(tests, singular_symmetric_matrices, 0, LENGTH(sides));
    tcase_add_test(tests, a_small_value_beside_a_zero_one_stays_orthogonal);
    tcase_add_loop_test(tests, any_other_matrix_keeps_its_bits, 0, LENGTH(sides));
    tcase_add_test(tests, a_value_that_the_entries_determine_keeps_its_sign);
    tcase_add_loop_test(tests, subnormal_covariances, 0, LENGTH(sides));
    tcase_add_loop_test(tests, covariances_rounded_to_16_bits, 0, 2 * LENGTH(sides));
    tcase_add_loop_test(tests, neither_the_scale_nor_a_tie_rtol_matters, 0, 2);
}
