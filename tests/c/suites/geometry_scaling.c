/* The geometry has no scale of its own: a change of units changes each result as the mathematics
 * says, and no bit of one that has no unit. */
#include "suites.h"

#include "harness/definitions.h"

/* The power of the unit that each argument has. A gradient has that of the loss less its own. */
typedef struct units {
    const char *name;
    operation only; /* the forward that it is for, or 0 for all */
    int loss, power[ARG_COUNT];
} units;

#define LENGTHS                                                                                    \
    {                                                                                              \
        [ARG_A] = 1, [ARG_S] = 1, [ARG_P] = 1, [ARG_INVERSE] = -1, [ARG_VALUES] = 1, [ARG_X] = 1,  \
        [ARG_Y] = 1, [ARG_TRANSLATION] = 1, [ARG_W] = 1                                            \
    }

static const units changes[] = {
    {"lengths", 0, 0, LENGTHS},
    {"the loss", 0, 1, {0}},
    {"lengths and the loss", OP_ROTATION, 1, LENGTHS},
    {"lengths and the loss", OP_POLAR, 1, LENGTHS},
    {"lengths and the loss", OP_NULL_VECTOR, 1, LENGTHS},
    {"lengths and the loss", OP_PROCRUSTES, 1, LENGTHS},
    {"the values of f", OP_SPECTRAL, 0, {[ARG_VALUES] = 1, [ARG_SLOPES] = 1, [ARG_Y] = 1}},
    {"the argument of f", OP_SPECTRAL, 0, {[ARG_A] = 1, [ARG_S] = 1, [ARG_SLOPES] = -1}},
    {"the weights", OP_PROCRUSTES, 0, {[ARG_WEIGHTS] = 1}},
    {"x alone", OP_PROCRUSTES, 0, {[ARG_X] = 1, [ARG_SCALE] = -1}},
    {"y alone", OP_PROCRUSTES, 0, {[ARG_Y] = 1, [ARG_SCALE] = 1, [ARG_TRANSLATION] = 1}},
};

static bool applies(const units *change, trial t) {
    return (!change->only || change->only == t.op) &&
           (!change->power[ARG_SCALE] || t.flags & BSVD_FIT_SCALE);
}

static int power_of(const units *change, argument which) {
    if (which >= ARG_GRAD_U && which <= ARG_GRAD_VH)
        return change->loss - change->power[which - ARG_GRAD_U + ARG_U];
    if (which == ARG_GRAD_A)
        return change->loss - change->power[ARG_A];
    const bool is_gradient = which > ARG_ROTATION && (which - ARG_ROTATION) % 2;
    return is_gradient ? change->loss - change->power[which - 1] : change->power[which];
}

static void check_units(problem usual, const units *change, int exponent) {
    detail("%s, %s times 2^%d", operation_name(usual.op), change->name, exponent);
    problem expected = usual;
    FOR_PARAMETERS(usual.op, each) {
        expected.arg[each->which] =
            scaled(usual.arg[each->which], ldexp(1, exponent * power_of(change, each->which)));
    }
    const problem p = solve(expected);
    expect_same_bits("status", p.status, usual.status);
    FOR_PARAMETERS(p.op, each) {
        const argument which = each->which;
        if (each->role != OUTPUT)
            continue;
        if (p.op == forward_op(p.op) && power_of(change, which) == 0)
            expect_same_bits(argument_name(which), p.arg[which], usual.arg[which]);
        else
            expect_relatively_near(argument_name(which), p.arg[which], expected.arg[which], eps());
    }
}

/* 2^100 is about 1e30. The squares are far out of the type's range. */
START_TEST(a_change_of_units) {
    trial t = trial_of(_i);
    t.count = t.count > 3 ? 3 : 1;
    const problem backward = solve(gaussian_trial(t)), forward = solve(forward_for(backward));
    const int exponent = in_float32() ? 100 : 900;
    for (int i = 0; i < 2 * LENGTH(changes); i++) {
        const units *change = &changes[i / 2];
        if (!applies(change, t))
            continue;
        if (!change->loss)
            check_units(forward, change, i % 2 ? exponent : -exponent);
        check_units(backward, change, i % 2 ? exponent : -exponent);
    }
}
END_TEST

/* From -7 to 7, so that they stay exact at both ends of the type's range. */
static matrices small_integers(matrices m) {
    const matrices out = copied(m);
    FOR_ENTRIES(m, index, i, j) {
        set(out, index, i, j, fmax(-7, fmin(7, round(3 * get(m, index, i, j)))));
    }
    return out;
}

/* At the top S itself would overflow, and at the bottom it would be subnormal. */
START_TEST(at_the_ends_of_the_range) {
    trial t = trial_of(_i);
    t.count = 3;
    problem usual = forward_for(gaussian_trial(t));
    const bool is_fit = t.op == OP_PROCRUSTES;
    if (t.op == OP_SPECTRAL || t.op == OP_PINV) {
        /* Their results have a unit, which takes them from one end to the other. */
        const argument input = t.op == OP_PINV ? ARG_A : ARG_VALUES;
        usual.arg[input] = small_integers(usual.arg[input]);
        check_units(solve(usual), &changes[0],
                    ilogb(dtype_max(precision)) - (t.op == OP_PINV ? 12 : 3));
        return;
    }
    FOR_PARAMETERS(usual.op, each) {
        if (each->role != OUTPUT)
            usual.arg[each->which] = small_integers(usual.arg[each->which]);
    }
    usual.p = usual.translation = ABSENT;
    usual = solve(usual);
    const double ends[] = {ldexp(1, ilogb(dtype_max(precision)) - 2), dtype_min(precision) * eps()};
    for (int i = 0; i < LENGTH(ends); i++) {
        detail("times %g", ends[i]);
        problem p = usual;
        p.arg[lead_of(p.op)] = scaled(p.arg[lead_of(p.op)], ends[i]);
        if (is_fit) {
            p.y = scaled(p.y, ends[i]);
            expect_repeats(p, (setup){0});
            p.weights = scaled(p.weights, ends[i]);
        }
        expect_repeats(p, (setup){0});
    }
}
END_TEST

START_TEST(by_factors_that_are_not_powers_of_two) {
    const double factor = extreme_factor(_i);
    describe("times %g", factor);
    const matrices a = MATRIX(3, 3, 4, 1, 0, -1, 3, 1, 0, 1, 2);
    for (operation op = OP_ROTATION; op <= OP_NULL_VECTOR; op += 2) {
        detail("%s", operation_name(op));
        const argument result = parameters_of(op)[1].which;
        problem usual = geometry_of(backward_op(op), a, 0);
        usual.grad_p = ABSENT;
        const problem p = solve(with_matrix(usual, scaled(a, factor)));
        expect_status(p, 0);
        expect_near(argument_name(result), solve(forward_for(p)).arg[result],
                    solve(forward_for(usual)).arg[result], rounding(problem_shape(p)));
        expect_relatively_near("grad_a", scaled(p.grad_a, factor), solve(usual).grad_a,
                               2 * rounding(problem_shape(p)));
    }
}
END_TEST

static void scale_matrix(matrices m, int64_t index, int exponent) {
    const matrices one = matrices_view(&m, index, 1);
    FOR_ENTRIES(one, first, i, j) { set(one, first, i, j, ldexp(get(one, first, i, j), exponent)); }
}

static double largest_entry(matrices m, int64_t index) {
    const matrices one = matrices_view(&m, index, 1);
    double largest = 0;
    FOR_ENTRIES(one, first, i, j) { largest = fmax(largest, fabs(get(one, first, i, j))); }
    return largest;
}

/* Makes the lengths of the last matrix 2^`lengths` times as large. Its loss becomes as large as the
 * cotangents and gradients allow, or as small as leaves them their digits. */
static void check_extreme_loss(problem usual, int lengths, bool at_top) {
    const int64_t last = problem_count(usual) - 1;
    const int end = ilogb(at_top ? dtype_max(precision) : dtype_min(precision) / eps());
    int loss = at_top ? 9999 : -9999;
    FOR_PARAMETERS(usual.op, each) {
        const matrices m = usual.arg[each->which];
        if (each->role < COTANGENT || !is_present(m) || largest_entry(m, last) == 0)
            continue;
        const int room =
            end - ilogb(largest_entry(m, last)) - lengths * power_of(changes, each->which);
        loss = (room < loss) == at_top ? room : loss;
    }
    detail("lengths times 2^%d, the loss times 2^%d", lengths, loss);
    problem p = usual;
    int exponents[ARG_COUNT];
    FOR_PARAMETERS(p.op, each) {
        const argument which = each->which;
        exponents[which] = lengths * power_of(changes, which) + (each->role < COTANGENT ? 0 : loss);
        if (each->role == OUTPUT || !is_present(p.arg[which]))
            continue;
        p.arg[which] = copied(p.arg[which]);
        scale_matrix(p.arg[which], last, exponents[which]);
        if (!isfinite(largest_entry(p.arg[which], last)))
            return; /* no one loss suits all the cotangents */
    }
    p = solve(p);
    expect_same_bits("status", p.status, usual.status);
    expect_repeats(p, (setup){.context = &baseline});
    FOR_PARAMETERS(p.op, each) {
        if (each->role != OUTPUT || !is_present(p.arg[each->which]))
            continue;
        scale_matrix(p.arg[each->which], last, -exponents[each->which]);
        expect_relatively_near(argument_name(each->which), p.arg[each->which],
                               usual.arg[each->which], eps());
    }
}

/* With all cotangents together, and then each alone, which has lengths far from 1 too. */
static void check_extreme_losses(problem all) {
    const int far = in_float32() ? 90 : 900;
    check_extreme_loss(solve(all), 0, true);
    all.grad_weights = all.grad_values = ABSENT;
    FOR_PARAMETERS(all.op, kept) {
        if (kept->role != COTANGENT)
            continue;
        problem p = all;
        FOR_PARAMETERS(all.op, each) {
            if (each->role == COTANGENT && each != kept)
                p.arg[each->which] = ABSENT;
        }
        p = solve(p);
        for (int i = 0; i < 4; i++)
            check_extreme_loss(p, (i % 2 ? far : -far) / (p.op == OP_PINV_BACKWARD ? 2 : 1), i < 2);
    }
}

static const trial loss_trials[] = {
    {OP_ROTATION, 0, {3, 3}, 3},
    {OP_ROTATION, 0, {7, 7}, 3},
    {OP_POLAR, 0, {2, 2}, 3},
    {OP_POLAR, 0, {7, 3}, 3},
    {OP_POLAR, 0, {5, 13}, 3},
    {OP_POLAR, 0, {34, 33}, 2},
    {OP_NULL_VECTOR, 0, {4, 4}, 3},
    {OP_NULL_VECTOR, 0, {8, 9}, 3},
    {OP_PINV, 0, {3, 3}, 3},
    {OP_PINV, 0, {40, 3}, 3},
    {OP_SPECTRAL, 0, {3, 3}, 3},
    {OP_SPECTRAL, 0, {9, 6}, 3},
    {OP_SPECTRAL, 0, {33, 34}, 2},
    {OP_HERMITIAN, 0, {3, 3}, 3},
    {OP_HERMITIAN, 0, {7, 7}, 3},
    {OP_EIGH_BACKWARD, 0, {3, 3}, 3},
    {OP_EIGH_BACKWARD, 0, {7, 7}, 3},
    {OP_EIGH_BACKWARD, 0, {35, 35}, 2},
    {OP_PROCRUSTES, 0, {9, 3}, 3},
    {OP_PROCRUSTES, BSVD_FIT_SCALE, {8, 2}, 3},
    {OP_PROCRUSTES, BSVD_FIT_SCALE, {300, 3}, 3},
    {OP_PROCRUSTES, BSVD_FIT_SCALE, {20, 5}, 3},
    {OP_PROCRUSTES, BSVD_FIT_SCALE, {50, 33}, 2},
};

START_TEST(a_loss_at_the_ends_of_the_range) {
    const trial t = loss_trials[_i];
    describe("%s %dx%d, flags %u", operation_name(t.op), t.size.rows, t.size.cols, t.flags);
    check_extreme_losses(gaussian_trial(t));
}
END_TEST

/* On a GPU these take lines, patches, and a launch for each step. Full factors take the general
 * steps, or those launches. */
static const shape loss_shapes[] = {{2, 2}, {3, 3}, {9, 4}, {7, 9}, {13, 13}, {130, 5}, {66, 70}};

START_TEST(a_loss_of_the_factors_at_the_ends_of_the_range) {
    const shape size = loss_shapes[_i];
    describe("%dx%d", size.rows, size.cols);
    const matrices a = gaussian(size.rows > 32 ? 2 : 35, size.rows, size.cols, 212);
    check_extreme_losses(random_backward_of(solve(svd_of(a)), 213));
    if (size.rows != size.cols)
        check_extreme_losses(random_backward_of(solve(full_svd_of(a)), 213));
}
END_TEST

static void expect_gradient(problem backward, matrices expected) {
    const problem p = solve(backward);
    expect_near("grad_a", p.grad_a, expected, 2 * eps() * largest_entry(expected, 0));
    expect_status(p, 0);
}

/* The cotangent over A's largest entry, or over the square of a value in that unit, is out of
 * range. */
START_TEST(a_gradient_that_fits_though_its_terms_do_not) {
    const double large = ldexp(1, in_float32() ? 100 : 1000), root = sqrt(large);
    const matrices corner = MATRIX(3, 2, 0, 0, 0, 0, 0, 1), last = DIAGONAL(2, 0, 1);
    const problem graded = {.a = MATRIX(3, 2, large, 0, 0, root, 0, 0),
                            .grad_q = scaled(corner, 1 / root / 1024)};
    expect_gradient(problem_from(OP_POLAR_BACKWARD, graded), scaled(corner, 1 / large / 1024));

    const problem still = {.a = DIAGONAL(2, 1 / large, 1 / large),
                           .grad_rotation = scaled(MATRIX(2, 2, 1, 2, 2, 3), large)};
    expect_gradient(problem_from(OP_ROTATION_BACKWARD, still), DIAGONAL(2, 0, 0));

    const problem inverted = {.a = DIAGONAL(2, root, 1), .grad_inverse = scaled(last, large)};
    expect_gradient(with_pinv_rtol(problem_from(OP_PINV_BACKWARD, inverted), 0),
                    scaled(last, -large));

    const double least = ldexp(1, in_float32() ? -140 : -1060), tiny = 1 / large / 1024;
    const problem faint = {.a = DIAGONAL(2, tiny, tiny), .grad_inverse = scaled(last, least)};
    expect_gradient(problem_from(OP_PINV_BACKWARD, faint), scaled(last, -least / tiny / tiny));
}
END_TEST

/* The scale is infinite, but the rotation does not depend on it. */
START_TEST(clouds_whose_ratio_is_out_of_range) {
    const double large = ldexp(1, in_float32() ? 80 : 800);
    problem p = gaussian_trial((trial){OP_PROCRUSTES, BSVD_FIT_SCALE, {9, 3}, 3});
    p.grad_translation = p.grad_scale = ABSENT;
    const problem usual = solve(p);
    p.x = scaled(p.x, 1 / large);
    p.y = scaled(p.y, large);
    p = solve(p);
    expect_status(p, 0);
    expect_relatively_near("grad_x", scaled(p.grad_x, 1 / large), usual.grad_x, eps());
    expect_relatively_near("grad_y", scaled(p.grad_y, large), usual.grad_y, eps());
}
END_TEST

/* Without a scale, the gradient of t for x depends on neither cloud's size. */
START_TEST(a_translation_between_such_clouds) {
    const double large = ldexp(1, in_float32() ? 110 : 1000);
    problem p = gaussian_trial((trial){OP_PROCRUSTES, 0, {_i ? 40 : 9, _i ? 2 : 3}, 3});
    p.grad_rotation = p.grad_scale = ABSENT;
    const problem usual = solve(p);
    p.x = scaled(p.x, 1 / large);
    p.y = scaled(p.y, large);
    p = solve(p);
    expect_status(p, 0);
    expect_relatively_near("grad_x", p.grad_x, usual.grad_x, eps());
}
END_TEST

/* Its weight's gradient goes as the square of its distance. */
START_TEST(a_far_point_of_no_weight) {
    const double far = ldexp(1, in_float32() ? 58 : 500);
    problem p = gaussian_trial((trial){OP_PROCRUSTES, 0, {9, 3}, 1});
    p.grad_translation = p.grad_scale = ABSENT;
    set(p.weights, 0, 8, 0, 0);
    double gradients[2];
    for (int k = 0; k < 2; k++) {
        const double distance = k ? far : 0x1p-18 * far;
        for (int j = 0; j < 3; j++) {
            set(p.x, 0, 8, j, j == 0 ? distance : 0);
            set(p.y, 0, 8, j, j == 1 ? distance : 0);
        }
        gradients[k] = get(solve(p).grad_weights, 0, 8, 0) / distance / distance;
    }
    ck_assert_double_gt(fabs(gradients[0]), 1e-3);
    ck_assert_double_eq_tol(gradients[1], gradients[0], 4 * eps() * fabs(gradients[0]));
}
END_TEST

void geometry_scaling_tests(TCase *tests) {
    tcase_add_loop_test(tests, a_change_of_units, 0, trial_count());
    tcase_add_loop_test(tests, at_the_ends_of_the_range, 0, trial_count());
    tcase_add_loop_test(tests, by_factors_that_are_not_powers_of_two, 0, EXTREME_FACTORS);
    tcase_add_loop_test(tests, a_loss_at_the_ends_of_the_range, 0, LENGTH(loss_trials));
    tcase_add_loop_test(tests, a_loss_of_the_factors_at_the_ends_of_the_range, 0,
                        LENGTH(loss_shapes));
    tcase_add_test(tests, a_gradient_that_fits_though_its_terms_do_not);
    tcase_add_test(tests, clouds_whose_ratio_is_out_of_range);
    tcase_add_loop_test(tests, a_translation_between_such_clouds, 0, 2);
    tcase_add_test(tests, a_far_point_of_no_weight);
}
