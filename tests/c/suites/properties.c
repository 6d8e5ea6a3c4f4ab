/* Properties that hold for any input, on random shapes. A test's loop index is its seed. */
#include "suites.h"

#include "support/bounds.h"
#include "support/measures.h"
#include "support/random.h"

enum { SEEDS = 60, COUNT = 6 };

/* Small sides come up most often: they have the most code of their own. */
static int random_side(rng *r) { return 1 + (int)rng_below(r, 2 << rng_below(r, 5)); }

/* One in four is long, and one in eight has more than 32 columns. */
static shape random_shape(rng *r) {
    const int rows = random_side(r), cols = random_side(r), kind = (int)rng_below(r, 8);
    shape size = {rows, cols};
    if (kind < 2) {
        size.cols = (cols + 1) / 2;
        size.rows = SMALL_SIDE + 1 + (int)rng_below(r, 32 << rng_below(r, 8)) / size.cols;
    } else if (kind == 2) {
        size.cols = SMALL_SIDE + 1 + (int)rng_below(r, on_portable() ? 4 : 40);
        size.rows = size.cols + (rows - 1) * (on_portable() ? 1 : 3);
    }
    return rng_below(r, 2) ? size : turned(size);
}

/* Of a family that comes before `end`. */
static matrices input_below(rng *r, family end) {
    const shape size = random_shape(r);
    const family kind = (family)rng_below(r, end);
    describe("%s %dx%d", family_name(kind), size.rows, size.cols);
    return generated(kind, SCALE_UNIT, is_costly(size) ? 2 : COUNT, size, rng_bits(r));
}

static matrices random_input(rng *r) { return input_below(r, FAMILY_COUNT); }

static problem solve_largest_factors(matrices a) {
    return solve(a.rows == a.cols ? svd_of(a) : other_svd_of(a));
}

/* The rows in random order, with random signs. */
static matrices shuffled(rng *r, matrices a) {
    const matrices out = copied(a);
    for (int64_t i = 0; i < a.rows; i++) {
        const int64_t other = rng_below(r, i + 1);
        const double sign = rng_below(r, 2) ? 1 : -1;
        for (int64_t index = 0; index < a.count; index++) {
            for (int64_t j = 0; j < a.cols; j++) {
                set(out, index, i, j, get(out, index, other, j));
                set(out, index, other, j, sign * get(a, index, i, j));
            }
        }
    }
    return out;
}

static void expect_same_values(matrices a, matrices b) {
    const matrices first = solve(svd_of(a)).s, second = solve(svd_of(b)).s;
    const double error = measure_difference(&first, &second);
    require(error <= 2 * BOUND_ALWAYS_PASSES, "the values differ by %.3g eps", error);
}

START_TEST(transposing_and_permuting_keep_the_values) {
    rng r = rng_new(91, (uint64_t)_i);
    const matrices a = random_input(&r);
    expect_same_values(a, transposed(a));
    expect_same_values(a, transposed(shuffled(&r, transposed(shuffled(&r, a)))));
}
END_TEST

START_TEST(a_power_of_two_scales_exactly) {
    rng r = rng_new(92, (uint64_t)_i);
    const matrices a = input_below(&r, FAMILY_SUBNORMAL);
    const double power = ldexp(1, 1 + (int)rng_below(&r, in_float32() ? 60 : 500));
    detail("times %a", power);
    const problem plain = solve_largest_factors(a), large = solve_largest_factors(scaled(a, power));
    expect_same_bits("u", large.u, plain.u);
    expect_same_bits("vh", large.vh, plain.vh);
    expect_same_bits("s", scaled(large.s, 1 / power), plain.s);
}
END_TEST

START_TEST(entries_of_any_exponent) {
    rng r = rng_new(93, (uint64_t)_i);
    const matrices a = random_input(&r);
    const int top = ilogb(dtype_max(precision)) - 10, bottom = ilogb(dtype_min(precision) * eps());
    FOR_ENTRIES(a, index, i, j) {
        const int range = (top - bottom) >> index;
        const int exponent = (_i % 2 ? bottom : top - range) + (int)rng_below(&r, range);
        set(a, index, i, j, ldexp(rng_gaussian(&r), exponent));
    }
    const problem p = solve_largest_factors(a);
    expect_valid_svd(p);
    expect_repeats(p, (setup){.context = &baseline});
}
END_TEST

/* A valid result has a status of 0, so none of these may fail to converge. */
START_TEST(every_family_at_every_scale_converges) {
    rng r = rng_new(96, (uint64_t)_i);
    const family kind = (family)(_i / SCALE_COUNT);
    const family_scale scale = family_sets_its_scale(kind) ? SCALE_UNIT : _i % SCALE_COUNT;
    for (int turn = 0; turn < 6; turn++) {
        const shape size = random_shape(&r);
        const uint64_t seed = rng_bits(&r) >> 44;
        describe("%s%s %dx%d, seed %lu", family_name(kind), family_scale_suffix(scale), size.rows,
                 size.cols, seed);
        const int64_t count = 1 + 40000 / (size.rows * size.cols * short_side(size) + 100);
        expect_valid_svd(solve(svd_of(generated(kind, scale, count, size, seed))));
    }
}
END_TEST

/* Columns of very different lengths are nearly orthogonal from the start, so that a sweep can end
 * with little to do but reorder them. */
START_TEST(mixed_exponents_give_orthonormal_factors) {
    describe("%dx%d", _i, _i);
    const matrices a = generated(FAMILY_MIXED_EXPONENTS, SCALE_UNIT, 1000, (shape){_i, _i}, 1);
    expect_valid_svd(solve(svd_of(a)));
}
END_TEST

START_TEST(sparse_entries_of_one_size) {
    rng r = rng_new(94, (uint64_t)_i);
    const matrices a = random_input(&r);
    FOR_ENTRIES(a, index, i, j) {
        set(a, index, i, j, rng_below(&r, index + 1) ? 0 : (double)rng_below(&r, 3) - 1);
    }
    expect_valid_svd(solve_largest_factors(a));
    if (a.rows == a.cols)
        expect_valid_svd(solve(signed_svd_of(a)));
}
END_TEST

/* The gradient of <C, U S Vh> is C. Rounding is magnified by s1 over the gap, which is 2 k. */
START_TEST(the_backward_undoes_the_reconstruction) {
    rng r = rng_new(95, (uint64_t)_i);
    const matrices like = random_input(&r);
    const shape size = {(int)like.rows, (int)like.cols};
    const problem f = solve(svd_of(well_separated(like.count, size, rng_bits(&r))));
    const matrices weights = gaussian(like.count, size.rows, size.cols, rng_bits(&r));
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
    tcase_add_loop_test(tests, every_family_at_every_scale_converges, 0,
                        FAMILY_COUNT * SCALE_COUNT);
    tcase_add_loop_test(tests, mixed_exponents_give_orthonormal_factors, 2, 13);
    tcase_add_loop_test(tests, sparse_entries_of_one_size, 0, SEEDS);
    tcase_add_loop_test(tests, the_backward_undoes_the_reconstruction, 0, SEEDS);
}
