/* The geometry reports what became of each matrix, forward and backward. */
#include "suites.h"

#include "harness/victim.h"

static void check_each_input(problem clean) {
    FOR_PARAMETERS(clean.op, each) {
        if (each->role != OUTPUT)
            check_not_finite(clean, each->which);
    }
}

START_TEST(an_input_that_is_not_finite) {
    trial t = trial_of(_i);
    t.count = t.count > 7 ? t.count : t.count / 2 + 1; /* large matrices need few neighbours */
    check_both_directions(gaussian_trial(t), check_each_input);
}
END_TEST

static void expect_backward_repeats(problem forward, problem backward) {
    const int32_t its_own = BSVD_STATUS_OVERFLOW | BSVD_STATUS_DROPPED_TERM;
    for (int64_t index = 0; index < problem_count(forward); index++) {
        const int32_t first = status_of(forward, index), second = status_of(backward, index);
        const bool may_drop =
            first & BSVD_STATUS_NOT_UNIQUE || forward.op == OP_PINV || takes_factors(forward.op);
        require((first & ~BSVD_STATUS_OVERFLOW) == (second & ~its_own) &&
                    (may_drop || !(second & BSVD_STATUS_DROPPED_TERM)),
                "status[%ld] is %d in the forward and %d in the backward", index, first, second);
    }
    expect_status_fits_outputs(forward);
    expect_status_fits_outputs(backward);
}

START_TEST(a_backward_repeats_the_forward) {
    const problem p = assorted_trial(trial_of(_i));
    if (stands_alone(p.op))
        expect_status_fits_outputs(solve(p));
    else
        expect_backward_repeats(solve(forward_for(p)), solve(p));
}
END_TEST

/* One sweep is enough for one or two columns, and for a large covariance in its frames. A spectral
 * function takes none. */
START_TEST(the_sweep_limit_is_reported) {
    const trial t = trial_of(_i);
    problem p = solve(gaussian_trial(t));
    p.options.max_sweeps = t.op == OP_SPECTRAL ? 1 : 1000;
    expect_repeats(p, (setup){0});
    if (t.op == OP_SPECTRAL || short_side(t.size) < 3 ||
        (t.op == OP_PROCRUSTES && t.size.cols > SMALL_SIDE))
        return;
    p = geometry_of(backward_op(t.op),
                    needing_sweeps(gaussian(t.count, t.size.rows, t.size.cols, 211)), t.flags);
    p.options.max_sweeps = 1;
    const problem forward = solve(forward_for(p)), backward = solve(p);
    for (int64_t index = 0; index < t.count; index++)
        require((status_of(forward, index) & ~BSVD_STATUS_NOT_UNIQUE) == BSVD_STATUS_NOT_CONVERGED,
                "status[%ld] is %d", index, status_of(forward, index));
    expect_backward_repeats(forward, backward);
    expect_repeats(forward, (setup){.context = &baseline});
    expect_repeats(backward, (setup){.context = &baseline});
}
END_TEST

static void scale_victim(problem *p, argument which, double factor) {
    p->arg[which] = copied(p->arg[which]);
    const matrices m = matrices_view(&p->arg[which], victim_index(*p), 1);
    FOR_ENTRIES(m, index, i, j) { set(m, index, i, j, factor * get(m, index, i, j)); }
}

/* `outputs` are those that overflow. Without them, nothing does. */
static void expect_victim_overflows(problem spoilt, problem clean, argument_set outputs) {
    problem p = solve(spoilt);
    expect_same_outputs(neighbours_of(p), neighbours_of(clean));
    expect_status(victim_of(p), BSVD_STATUS_OVERFLOW);
    expect_status_fits_outputs(p);
    for (argument which = 0; which < ARG_STATUS; which++)
        if (is_in(outputs, which))
            p.arg[which] = ABSENT;
    p = solve(p);
    expect_status(p, 0);
    expect_status_fits_outputs(p);
}

static const shape shapes[] = {{3, 3}, {9, 3}, {8, 9}, {20, 17}, {300, 3}, {35, 34}};

static problem clean_problem(operation op, int number) {
    describe("%s %dx%d", operation_name(op), shapes[number].rows, shapes[number].cols);
    return solve(plain_problem(op, 5, shapes[number]));
}

START_TEST(a_result_too_large_for_the_type) {
    const double top = dtype_max(precision);
    const problem pinv = clean_problem(OP_PINV, _i);
    problem p = pinv;
    scale_victim(&p, ARG_A, dtype_min(precision) / 4096);
    expect_victim_overflows(p, pinv, ONLY(INVERSE));

    const problem polar = p = clean_problem(OP_POLAR, _i);
    p.a = copied(p.a);
    for (int64_t i = 0; i < p.a.rows; i++)
        for (int64_t j = 0; j < p.a.cols; j++)
            set(p.a, victim_index(p), i, j,
                j == 0 ? top : top / 16 * get(p.a, victim_index(p), i, j));
    expect_victim_overflows(p, polar, ONLY(P));

    const problem fit = p = clean_problem(OP_PROCRUSTES, _i);
    scale_victim(&p, ARG_X, 0x1p-20);
    scale_victim(&p, ARG_Y, top / 64);
    expect_victim_overflows(p, fit, ONLY(SCALE) | ONLY(TRANSLATION));
}
END_TEST

START_TEST(a_gradient_too_large_for_the_type) {
    const double large = sqrt(dtype_max(precision)) * 1024;
    for (operation op = OP_ROTATION_BACKWARD; op <= OP_HERMITIAN_BACKWARD; op += 2) {
        const problem clean = clean_problem(op, _i);
        problem p = clean;
        FOR_PARAMETERS(op, each) {
            if (each->role == COTANGENT || each->which == ARG_VALUES || each->which == ARG_SLOPES)
                scale_victim(&p, each->which, large);
            else if (is_in(ONLY(A) | ONLY(X) | ONLY(Y) | (op == OP_EIGH_BACKWARD ? ONLY(W) : 0),
                           each->which))
                scale_victim(&p, each->which, 1 / large);
        }
        expect_victim_overflows(p, clean, ONLY(GRAD_A) | ONLY(GRAD_X) | ONLY(GRAD_Y));
    }
}
END_TEST

void geometry_statuses_tests(TCase *tests) {
    ADD_FOR_TRIALS(tests, an_input_that_is_not_finite);
    ADD_FOR_TRIALS(tests, a_backward_repeats_the_forward);
    tcase_add_loop_test(tests, the_sweep_limit_is_reported, 0, trial_count());
    tcase_add_loop_test(tests, a_result_too_large_for_the_type, 0, AFFORDABLE(shapes));
    tcase_add_loop_test(tests, a_gradient_too_large_for_the_type, 0, AFFORDABLE(shapes));
}
