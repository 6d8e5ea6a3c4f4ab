/* Properties that hold for any input, on random shapes. A test's loop index is its seed. */
#include "suites.h"

#include "support/bounds.h"
#include "support/measures.h"
#include "support/random.h"

enum { SEEDS = 40, COUNT = 6 };

/* Small sides come up most often: they have the most code of their own. */
static int random_side(rng *r) { return 1 + (int)rng_below(r, 2 << rng_below(r, 5)); }

/* Of a family that comes before `end`. */
static matrices input_below(rng *r, family end) {
    const int rows = random_side(r), cols = random_side(r);
    const family kind = (family)rng_below(r, end);
    describe("%s %dx%d", family_name(kind), rows, cols);
    return generated(kind, SCALE_UNIT, COUNT, (shape){rows, cols}, rng_bits(r));
}

static matrices random_input(rng *r) { return input_below(r, FAMILY_COUNT); }

static matrices random_signed_permutation(rng *r, int64_t side) {
    const matrices p = filled(1, side, side, 0);
    for (int64_t i = 0; i < side; i++) {
        const int64_t other = rng_below(r, i + 1);
        for (int64_t j = 0; j < side; j++)
            set(p, 0, i, j, get(p, 0, other, j));
        for (int64_t j = 0; j < side; j++)
            set(p, 0, other, j, j != i ? 0 : rng_below(r, 2) ? 1 : -1);
    }
    return p;
}

static void expect_same_values(matrices a, matrices b) {
    const matrices first = solve(svd_of(a)).s, second = solve(svd_of(b)).s;
    const double error = measure_difference(&first, &second);
    require(error <= 2 * BOUND_ALWAYS_PASSES, "the values differ by %.3g eps", error);
}

START_TEST(transposing_and_permuting_keep_the_values) {
    rng r = rng_new(91, (uint64_t)_i);
    const matrices a = random_input(&r);
    const matrices left = random_signed_permutation(&r, a.rows);
    expect_same_values(a, transposed(a));
    expect_same_values(a, product(product(left, a), random_signed_permutation(&r, a.cols)));
}
END_TEST

START_TEST(a_power_of_two_scales_exactly) {
    rng r = rng_new(92, (uint64_t)_i);
    const matrices a = input_below(&r, FAMILY_SUBNORMAL);
    const double power = ldexp(1, 1 + (int)rng_below(&r, in_float32() ? 60 : 500));
    detail("times %a", power);
    const problem plain = solve(full_svd_of(a)), large = solve(full_svd_of(scaled(a, power)));
    expect_same_bits("u", large.u, plain.u);
    expect_same_bits("vh", large.vh, plain.vh);
    expect_same_bits("s", scaled(large.s, 1 / power), plain.s);
}
END_TEST

START_TEST(entries_of_any_exponent) {
    rng r = rng_new(93, (uint64_t)_i);
    const matrices a = random_input(&r);
    const int top = ilogb(dtype_max(precision)) - 8, bottom = ilogb(dtype_min(precision) * eps());
    FOR_ENTRIES(a, index, i, j) {
        const int range = (top - bottom) >> index;
        const int exponent = (_i % 2 ? bottom : top - range) + (int)rng_below(&r, range);
        set(a, index, i, j, ldexp(rng_gaussian(&r), exponent));
    }
    const problem p = solve(full_svd_of(a));
    expect_valid_svd(p);
    expect_repeats(p, (setup){.context = &baseline});
}
END_TEST

START_TEST(sparse_entries_of_one_size) {
    rng r = rng_new(94, (uint64_t)_i);
    const matrices a = random_input(&r);
    FOR_ENTRIES(a, index, i, j) {
        set(a, index, i, j, rng_below(&r, index + 1) ? 0 : (double)rng_below(&r, 3) - 1);
    }
    expect_valid_svd(solve(full_svd_of(a)));
    if (a.rows == a.cols)
        expect_valid_svd(solve(signed_svd_of(a)));
}
END_TEST

/* The gradient of <C, U S Vh> is C. Rounding is magnified by s1 over the gap, which is 2 k. */
START_TEST(the_backward_undoes_the_reconstruction) {
    rng r = rng_new(95, (uint64_t)_i);
    const matrices like = random_input(&r);
    const shape size = {(int)like.rows, (int)like.cols};
    const problem f = solve(svd_of(well_separated(COUNT, size, rng_bits(&r))));
    const matrices weights = gaussian(COUNT, size.rows, size.cols, rng_bits(&r));
    const problem p = solve(reconstruction_loss(f, weights));
    const double error = measure_difference(&weights, &p.grad_a);
    require(error <= BOUND_ALWAYS_PASSES * 2 * (double)f.s.rows, "grad_a is off by %.3g eps",
            error);
    expect_status(p, 0);
}
END_TEST

void properties_tests(TCase *tests) {
    tcase_add_loop_test(tests, transposing_and_permuting_keep_the_values, 0, SEEDS);
    tcase_add_loop_test(tests, a_power_of_two_scales_exactly, 0, SEEDS);
    tcase_add_loop_test(tests, entries_of_any_exponent, 0, SEEDS);
    tcase_add_loop_test(tests, sparse_entries_of_one_size, 0, SEEDS);
    tcase_add_loop_test(tests, the_backward_undoes_the_reconstruction, 0, SEEDS);
}
