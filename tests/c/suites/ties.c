/* The backward at equal, nearly equal and zero values: the tie rule, the noise rule, and when
 * BSVD_STATUS_DROPPED_TERM is set. */
#include "suites.h"

static const int sides[] = {2, 3, 5, 8, 13, 32, 33, 65};

/* The factors of a diagonal matrix, as a forward would give them. */
static problem diagonal_factors(shape size, matrices values, bool full) {
    const matrices a = filled(1, size.rows, size.cols, 0);
    problem p = full ? full_svd_of(a) : svd_of(a);
    p.u = identity(1, p.u.rows, p.u.cols);
    p.s = values;
    p.vh = identity(1, p.vh.rows, p.vh.cols);
    return p;
}

static matrices with_entry(matrices like, int64_t i, int64_t j, double value) {
    const matrices m = zeros_like(like);
    set(m, 0, i, j, value);
    return m;
}

/* Values `first` and `second`, then smaller distinct ones, with a cotangent of 1 on u(0, 1). */
static problem pair_problem(int side, double first, double second) {
    const matrices values = filled(1, side, 1, first);
    for (int i = 1; i < side; i++)
        set(values, 0, i, 0, i == 1 ? second : first / i);
    const problem forward = diagonal_factors((shape){side, side}, values, false);
    return backward_of(forward, with_entry(forward.u, 0, 1, 1), ABSENT, ABSENT);
}

/* The gradient of a pair_problem is `symmetric` + `skew` at (0, 1), and their difference at (1, 0).
 */
static void expect_pair(problem backward, double symmetric, double skew, int32_t status) {
    const problem p = solve(backward);
    const matrices expected = with_entry(p.grad_a, 0, 1, symmetric + skew);
    set(expected, 0, 1, 0, symmetric - skew);
    expect_near("grad_a", p.grad_a, expected, 4 * eps() * (fabs(symmetric) + fabs(skew)));
    expect_status(p, status);
}

static void check_gap(int side, double scale, double gap, uint32_t flags, double tie_rtol,
                      bool tied) {
    describe("side %d, scale %g, gap %g, flags %u, tie_rtol %g", side, scale, gap, flags, tie_rtol);
    problem p = pair_problem(side, scale, scale * (1 - gap));
    p.options.flags = flags;
    p.options.tie_rtol = tie_rtol;
    expect_pair(p, tied ? 0 : -0.5 / (scale * gap), 0.5 / (scale * (2 - gap)),
                tied ? BSVD_STATUS_DROPPED_TERM : 0);
}

START_TEST(values_within_the_threshold_are_tied) {
    static const double scales[] = {1, 0x1p-80, 0x1p80};
    const double width = fmax(4, 2 * sqrt(sides[_i]));
    for (int i = 0; i < LENGTH(scales); i++) {
        check_gap(sides[_i], scales[i], 0, 0, 0, true);
        check_gap(sides[_i], scales[i], floor(width) * eps(), 0, 0, true);
        check_gap(sides[_i], scales[i], floor(width + 1) * eps(), 0, 0, false);
        check_gap(sides[_i], scales[i], 0, BSVD_TIE_RTOL_SET, 0, true);
        check_gap(sides[_i], scales[i], eps(), BSVD_TIE_RTOL_SET, 0, false);
        check_gap(sides[_i], scales[i], 0x1p-7, BSVD_TIE_RTOL_SET, 0.01, true);
        check_gap(sides[_i], scales[i], 0x1p-6, BSVD_TIE_RTOL_SET, 0.01, false);
        check_gap(sides[_i], scales[i], 0x1p-7, 0, 0.01, true);
    }
}
END_TEST

START_TEST(signed_values_of_equal_size_tie_in_their_sum) {
    expect_pair(pair_problem(2, 1, -1), -0.25, 0, BSVD_STATUS_DROPPED_TERM);
    expect_pair(pair_problem(2, 1, -0.5), -1.0 / 3, 1, 0);
}
END_TEST

START_TEST(one_zero_value_of_a_square_matrix_loses_nothing) {
    expect_pair(pair_problem(2, 1, 0), -0.5, 0.5, 0);
    expect_pair(pair_problem(2, 0, 0), 0, 0, BSVD_STATUS_DROPPED_TERM);
}
END_TEST

/* U log(S) V' at the identity has no cotangent but that of S. A sum of the values loses nothing. */
START_TEST(a_loss_that_tells_equal_values_apart_drops_a_term) {
    const int side = sides[_i];
    const problem f = diagonal_factors((shape){side, side}, filled(1, side, 1, 1), false);
    const matrices ones = filled(1, side, 1, 1), last = with_entry(ones, side - 1, 0, 1);
    expect_status(solve(backward_of(f, ABSENT, last, zeros_like(f.vh))), BSVD_STATUS_DROPPED_TERM);
    expect_status(solve(backward_of(f, ABSENT, ones, zeros_like(f.vh))), 0);
}
END_TEST

/* A cotangent that turns column `column` of the long factor out of the span of that factor. */
static void check_outside_span(shape size, double second, int column, uint32_t flags,
                               double expected, int32_t status) {
    const bool tall = size.rows > size.cols;
    describe("%dx%d, s = (1, %g), column %d, flags %u", size.rows, size.cols, second, column,
             flags);
    problem f = diagonal_factors(size, VECTOR(2, 1, second), false);
    f.options.flags = flags;
    const matrices turn =
        with_entry(filled(1, long_side(size), 2, 0), long_side(size) - 1, column, 1);
    const problem p = solve(tall ? backward_of(f, turn, ABSENT, ABSENT)
                                 : backward_of(f, ABSENT, ABSENT, transposed(turn)));
    expect_near("grad_a", tall ? p.grad_a : transposed(p.grad_a), scaled(turn, expected), 0);
    expect_status(p, status);
}

static const shape two_values[] = {{3, 2}, {2, 3}, {40, 2}, {2, 65}, {4097, 2}};

START_TEST(a_zero_value_has_no_reciprocal) {
    check_outside_span(two_values[_i], 0, 0, 0, 1, 0);
    check_outside_span(two_values[_i], 0, 1, 0, 0, BSVD_STATUS_DROPPED_TERM);
    check_outside_span(two_values[_i], 0, 1, BSVD_TIE_RTOL_SET, 0, BSVD_STATUS_DROPPED_TERM);
    check_outside_span(two_values[_i], eps() * eps(), 1, 0, 1 / (eps() * eps()), 0);
    check_outside_span(two_values[_i], eps() * eps(), 1, BSVD_TIE_RTOL_SET, 1 / (eps() * eps()), 0);
}
END_TEST

/* Cotangents whose symmetric numerator is `residue` / 2, at a gap of 64 eps. The noise rule's
 * threshold for them is 2 eps. */
static void check_residue(int side, double residue, uint32_t flags, bool kept) {
    describe("side %d, residue %g eps, flags %u", side, residue / eps(), flags);
    const double gap = 64 * eps();
    problem p = pair_problem(side, 1, 1 - gap);
    p.grad_vh = with_entry(p.vh, 1, 0, residue - 1);
    p.options.flags = flags;
    expect_pair(p, kept ? -residue / 2 / gap : 0, (1 - residue / 2) / (2 - gap), 0);
}

START_TEST(the_noise_rule_drops_rounding_error_alone) {
    check_residue(sides[_i], 3 * eps(), 0, false);
    check_residue(sides[_i], 5 * eps(), 0, true);
    check_residue(sides[_i], 3 * eps(), BSVD_NO_NOISE_RULE, true);
}
END_TEST

/* The gradient of <weights, U Vh> for a square matrix, by a formula that has no pole at a tie. */
static matrices polar_gradient(problem f, matrices weights) {
    const matrices b = product(product(transposed(f.u), weights), transposed(f.vh));
    const matrices inner = combined(1, b, -1, transposed(b));
    FOR_ENTRIES(inner, index, i, j) {
        const double sum = get(f.s, index, i, 0) + get(f.s, index, j, 0);
        set(inner, index, i, j, get(inner, index, i, j) / sum);
    }
    return product(product(f.u, inner), f.vh);
}

START_TEST(a_loss_of_the_polar_factor_is_accurate_at_every_gap) {
    static const double gaps[] = {0, 1, 8, 16, 20, 100, 1e3, 1e5};
    for (int i = 0; i < LENGTH(gaps); i++) {
        describe("gap %g eps", gaps[i]);
        const matrices values = cycled(VECTOR(3, 1, 1 - gaps[i] * eps(), 0.5), 0, 200);
        const problem forward = solve(svd_of(with_values(values, (shape){3, 3}, 81)));
        const matrices weights = gaussian(values.count, 3, 3, 82);
        const problem p = solve(polar_loss(forward, weights));
        expect_near("grad_a", p.grad_a, polar_gradient(forward, weights), 16 * eps());
        expect_status(p, 0);
    }
}
END_TEST

START_TEST(only_a_loss_that_sees_inside_a_cluster_drops_a_term) {
    const int side = sides[_i], count = side > 40 ? 2 : 8;
    describe("side %d", side);
    const problem f =
        solve(svd_of(with_values(filled(count, side, 1, 1), (shape){side, side}, 83)));

    detail("half the sum of squares");
    const problem energy = solve(backward_of(f, ABSENT, f.s, ABSENT));
    expect_near("grad_a", energy.grad_a, f.a, 8 * eps());
    expect_status(energy, 0);

    detail("the polar factor");
    expect_status(solve(polar_loss(f, gaussian(count, side, side, 84))), 0);

    detail("single vectors");
    const problem vectors = solve(random_backward_of(f, 85));
    expect_finite("grad_a", vectors.grad_a);
    expect_status(vectors, BSVD_STATUS_DROPPED_TERM);
}
END_TEST

/* The status for a cotangent Z M on the `extra` columns Z of a full factor. */
static void check_extra_columns(bool tall, int k, matrices mixing, int32_t status) {
    const int extra = (int)mixing.rows, side = k + extra;
    const shape size = tall ? (shape){side, k} : (shape){k, side};
    describe("%dx%d", size.rows, size.cols);
    const problem f = solve(full_svd_of(well_separated(1, size, 86)));
    const matrices padded = filled(1, side, side, 0);
    FOR_ENTRIES(mixing, index, i, j) { set(padded, index, k + i, k + j, get(mixing, index, i, j)); }
    const problem p =
        solve(tall ? backward_of(f, product(f.u, padded), ABSENT, ABSENT)
                   : backward_of(f, ABSENT, ABSENT, product(transposed(padded), f.vh)));
    expect_status(p, status);
    expect_near("grad_a", p.grad_a, zeros_like(f.a), 8 * eps() * frobenius_norm(mixing, 0));
}

START_TEST(a_loss_of_the_basis_of_extra_columns_drops_a_term) {
    static const shape splits[] = {{1, 1},  {8, 1},  {1, 2},  {3, 2},  {3, 6},  {12, 9},
                                   {4, 28}, {32, 1}, {3, 40}, {40, 2}, {34, 36}};
    for (int i = 0; i < LENGTH(splits); i++) {
        const int k = splits[i].rows, extra = splits[i].cols;
        const matrices any = gaussian(1, extra, extra, 87);
        check_extra_columns(_i, k, combined(1, any, 1, transposed(any)), 0);
        check_extra_columns(_i, k, any, extra > 1 ? BSVD_STATUS_DROPPED_TERM : 0);
        const matrices one_pair = filled(1, extra, extra, 0);
        set(one_pair, 0, 0, extra - 1, 1);
        check_extra_columns(_i, k, one_pair, extra > 1 ? BSVD_STATUS_DROPPED_TERM : 0);
    }
}
END_TEST

/* The cotangent of a loss of the span of the last four rows, by arithmetic that loses digits. */
START_TEST(noise_in_a_cotangent_raises_no_alarm) {
    const problem f = solve(full_svd_of(gaussian(40, 5, 9, 90)));
    const matrices any = gaussian(40, 9, 9, 91), noise = gaussian(40, 9, 9, 92);
    const matrices exact = product(f.vh, combined(1, any, 1, transposed(any)));
    const matrices last_rows = DIAGONAL(9, 0, 0, 0, 0, 0, 1, 1, 1, 1);
    for (int wrong = 0; wrong < 2; wrong++) {
        const double error = wrong ? 0.1 : (in_float32() ? 1e2 : 1e5) * eps();
        describe("errors of %g", error);
        const matrices grad_vh = product(last_rows, combined(1, exact, error, noise));
        expect_status(solve(backward_of(f, ABSENT, ABSENT, grad_vh)),
                      wrong ? BSVD_STATUS_DROPPED_TERM : 0);
    }
}
END_TEST

static const shape measured[] = {{3, 3},  {9, 3},   {8, 9},   {16, 16},  {32, 32},
                                 {33, 3}, {300, 6}, {48, 48}, {200, 40}, {128, 128}};

static int count_for(shape size) { return short_side(size) > 9 ? 2 : 100; }

/* One Newton step, which leaves the vectors orthonormal but for their own rounding. */
static matrices polished(matrices q) {
    if (q.rows < q.cols)
        return transposed(polished(transposed(q)));
    const matrices excess =
        combined(1, product(transposed(q), q), -1, identity(q.count, q.cols, q.cols));
    return combined(1, q, -0.5, product(q, excess));
}

/* No term is divided by a gap that is only rounding error. Equal values part furthest, for their
 * thresholds, in a matrix that is nearly diagonal. */
START_TEST(the_thresholds_cover_equal_values) {
    const shape size = measured[_i];
    const int count = count_for(size);
    for (int dense = 0; dense < 2; dense++) {
        describe("%dx%d, %s", size.rows, size.cols, dense ? "dense" : "nearly diagonal");
        const matrices near = combined(1, identity(count, size.rows, size.cols), dense ? 1 : 0.01,
                                       gaussian(count, size.rows, size.cols, 93));
        const matrices q = solve(geometry_of(OP_POLAR, converted(near, BSVD_FLOAT64), 0)).q;
        const problem f = solve(svd_of(converted(scaled(polished(q), 1.1), precision)));
        const problem p = solve(random_backward_of(f, 94));
        expect_status(p, BSVD_STATUS_DROPPED_TERM);
        expect_near("grad_a", p.grad_a, zeros_like(f.a), 8);
    }
}
END_TEST

/* Nor by a value that is, whatever the scales of the rows and the columns. */
START_TEST(the_thresholds_cover_zero_values) {
    const shape size = measured[_i];
    const int count = count_for(size), rank = short_side(size) - 1;
    const matrices plain =
        product(gaussian(count, size.rows, rank, 95), gaussian(count, rank, size.cols, 96));
    for (int grading = 0; grading < 4; grading++) {
        describe("%dx%d, grading %d", size.rows, size.cols, grading);
        const matrices a = copied(plain);
        FOR_ENTRIES(a, index, i, j) {
            const int64_t exponent =
                (grading & 1 ? i * 5 % 13 : 0) + (grading & 2 ? j * 7 % 11 : 0);
            set(a, index, i, j, ldexp(get(a, index, i, j), -(int)exponent));
        }
        expect_status(solve(geometry_of(OP_POLAR, a, 0)), BSVD_STATUS_NOT_UNIQUE);
    }
}
END_TEST

START_TEST(gradients_are_finite_for_every_family) {
    const shape size = {sides[_i], sides[(_i + 1) % LENGTH(sides)]};
    for (family kind = 0; kind < FAMILY_COUNT; kind++) {
        describe("%s %dx%d", family_name(kind), size.rows, size.cols);
        const matrices a = generated(kind, SCALE_UNIT, is_costly(size) ? 1 : 4, size, 88);
        const problem f = solve(full_svd_of(a)), p = solve(random_backward_of(f, 89));
        /* The true gradient goes as 1 / s, and is beyond the type for the tiniest matrices. */
        for (int64_t index = 0; index < a.count; index++) {
            const bool overflowed = status_of(p, index) & BSVD_STATUS_OVERFLOW;
            const double largest = get(f.s, index, 0, 0);
            require(matrix_is_finite(&p.grad_a, index) != overflowed &&
                        (!overflowed || largest < dtype_min(precision) / eps()),
                    "grad_a[%ld] has status %d, at a largest value of %g", index,
                    status_of(p, index), largest);
        }
    }
}
END_TEST

void ties_tests(TCase *tests) {
    tcase_add_loop_test(tests, values_within_the_threshold_are_tied, 0, LENGTH(sides));
    tcase_add_test(tests, signed_values_of_equal_size_tie_in_their_sum);
    tcase_add_loop_test(tests, a_loss_that_tells_equal_values_apart_drops_a_term, 0, LENGTH(sides));
    tcase_add_test(tests, one_zero_value_of_a_square_matrix_loses_nothing);
    tcase_add_loop_test(tests, a_zero_value_has_no_reciprocal, 0, LENGTH(two_values));
    tcase_add_loop_test(tests, the_noise_rule_drops_rounding_error_alone, 0, LENGTH(sides));
    tcase_add_test(tests, a_loss_of_the_polar_factor_is_accurate_at_every_gap);
    tcase_add_loop_test(tests, only_a_loss_that_sees_inside_a_cluster_drops_a_term, 0,
                        LENGTH(sides));
    tcase_add_loop_test(tests, a_loss_of_the_basis_of_extra_columns_drops_a_term, 0, 2);
    tcase_add_test(tests, noise_in_a_cotangent_raises_no_alarm);
    tcase_add_loop_test(tests, the_thresholds_cover_equal_values, 0, AFFORDABLE(measured));
    tcase_add_loop_test(tests, the_thresholds_cover_zero_values, 0, AFFORDABLE(measured));
    tcase_add_loop_test(tests, gradients_are_finite_for_every_family, 0, LENGTH(sides));
}
