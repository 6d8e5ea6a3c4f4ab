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
        [ARG_Y] = 1, [ARG_TRANSLATION] = 1                                                         \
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

void geometry_scaling_tests(TCase *tests) {
    tcase_add_loop_test(tests, a_change_of_units, 0, trial_count());
    tcase_add_loop_test(tests, at_the_ends_of_the_range, 0, trial_count());
    tcase_add_loop_test(tests, by_factors_that_are_not_powers_of_two, 0, EXTREME_FACTORS);
}
