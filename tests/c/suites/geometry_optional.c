/* An argument that is left out, or given in another form, changes no bit. */
#include "suites.h"

static argument_set with_role(operation op, role wanted) {
    argument_set found = 0;
    FOR_PARAMETERS(op, each) { found |= (argument_set)(each->role == wanted) << each->which; }
    return found;
}

/* Visits each subset but the empty one. */
#define FOR_SUBSETS(all, subset)                                                                   \
    for (argument_set subset = (all); (subset) > 0; (subset) = ((subset)-1) & (all))

static problem without(problem p, argument_set absent) {
    detail("%s without the set 0x%lx", operation_name(p.op), absent);
    for (argument which = 0; which < ARG_COUNT; which++)
        if (is_in(absent, which))
            p.arg[which] = ABSENT;
    return p;
}

/* A skipped output cannot overflow. */
static void check_skipped_outputs(problem all) {
    const argument_set outputs = with_role(all.op, OUTPUT);
    FOR_SUBSETS(outputs, skipped) {
        problem some = without(all, skipped);
        some.status = copied(all.status);
        for (int64_t index = 0; index < some.status.count; index++)
            if (outputs_are_finite(some, index))
                ((int32_t *)some.status.data)[index] &= ~BSVD_STATUS_OVERFLOW;
        expect_repeats(some, (setup){0});
    }
    expect_repeats(without(all, ONLY(STATUS)), (setup){0});
    expect_repeats(without(all, outputs | ONLY(STATUS)), (setup){0});
}

START_TEST(a_skipped_output) {
    check_both_directions(assorted_trial(trial_of(_i)), check_skipped_outputs);
}
END_TEST

/* Some of the terms that eigh's backward loses show only in both cotangents. */
START_TEST(an_absent_cotangent_is_zeros) {
    const problem all = assorted_trial(trial_of(_i));
    const argument_set cotangents = with_role(all.op, COTANGENT);
    FOR_SUBSETS(cotangents, absent) {
        problem zero = all;
        for (argument which = 0; which < ARG_STATUS; which++)
            if (is_in(absent, which))
                zero.arg[which] = zeros_like(all.arg[which]);
        (all.op == OP_EIGH_BACKWARD ? expect_same_but_for_fewer_alarms : expect_same_outputs)(
            solve(without(all, absent)), solve(zero));
    }
}
END_TEST

static const shape clouds[] = {{3, 3}, {9, 2}, {20, 1}, {20, 4}, {300, 3}, {300, 7}};

static problem fit_of(int number, int64_t count) {
    const shape size = clouds[number / 2];
    describe("%dx%d, %s", size.rows, size.cols, number % 2 ? "scaled" : "rigid");
    return geometry_of(OP_PROCRUSTES_BACKWARD, assorted(count, size, 251),
                       number % 2 ? BSVD_FIT_SCALE : 0);
}

static void expect_repeats_without_weights(problem p) {
    expect_repeats(without(p, ONLY(WEIGHTS)), (setup){0});
}

START_TEST(absent_weights_are_ones) {
    problem p = fit_of(_i, 37);
    p.weights = filled(37, p.x.rows, 1, 1);
    check_both_directions(p, expect_repeats_without_weights);
}
END_TEST

/* Leaves `y`, the weights or both with only their last batch dimension, or with sizes of 1 in the
 * others. Their matrices repeat with the period of that dimension. */
static void check_broadcasts(problem p) {
    const argument_set shared = ONLY(Y) | ONLY(WEIGHTS);
    FOR_SUBSETS(shared, chosen) {
        for (int dims = 1; dims <= BSVD_MAX_BATCH_DIMS; dims += 3) {
            detail("%s, the set 0x%lx with %d dimensions", operation_name(p.op), chosen, dims);
            call c = call_new(p, (setup){.nested = true});
            for (argument which = 0; which < ARG_STATUS; which++) {
                bsvd_batch *x = &c.args.batch[which];
                if (!is_in(chosen, which))
                    continue;
                x->batch_dims = dims;
                x->batch_size[0] = x->batch_size[1] = x->batch_size[2] = 1;
                x->batch_size[dims - 1] = x->batch_size[3];
                x->batch_stride[dims - 1] = x->batch_stride[3];
            }
            expect_same_outputs(call_run(&c), p);
        }
    }
}

static void expect_repeats_with_one_target(problem p) {
    p.y = cycled(p.y, 0, 1);
    p.weights = cycled(p.weights, 0, 1);
    expect_repeats(p, (setup){0});
}

START_TEST(y_and_the_weights_broadcast) {
    for (int period = 1; period <= 3; period += 2) {
        problem p = fit_of(_i, 3 * NESTING);
        p.y = cycled(cycled(p.y, 0, period), 0, p.x.count);
        p.weights = cycled(cycled(p.weights, 0, period), 0, p.x.count);
        check_both_directions(p, period > 1 ? check_broadcasts : expect_repeats_with_one_target);
    }
}
END_TEST

START_TEST(a_spectral_function_takes_full_factors) {
    static const shape shapes[] = {{5, 2}, {9, 3}, {3, 5}, {20, 11}, {50, 3}, {4, 35}};
    const matrices a = assorted(SAMPLE_MATRICES, shapes[_i], 252);
    const problem full = solve(full_svd_of(a));
    static const operation ops[] = {OP_SPECTRAL, OP_SPECTRAL_BACKWARD, OP_JACOBIAN};
    for (int i = 0; i < LENGTH(ops); i++) {
        const operation op = ops[i];
        describe("%s %ldx%ld", operation_name(op), a.rows, a.cols);
        problem p = solve(geometry_of(op, a, 0));
        p.u = full.u;
        p.vh = full.vh;
        expect_repeats(p, (setup){0});
    }
}
END_TEST

void geometry_optional_tests(TCase *tests) {
    ADD_FOR_TRIALS(tests, a_skipped_output);
    tcase_add_loop_test(tests, an_absent_cotangent_is_zeros, 0, trial_count());
    for (int k = FIRST_SPECTRAL_TRIAL; k < spectral_trials_end(); k++)
        if (with_role(backward_op(trial_of(k).op), COTANGENT))
            tcase_add_loop_test(tests, an_absent_cotangent_is_zeros, k, k + 1);
    tcase_add_loop_test(tests, absent_weights_are_ones, 0, 2 * LENGTH(clouds));
    tcase_add_loop_test(tests, y_and_the_weights_broadcast, 0, 2 * LENGTH(clouds));
    tcase_add_loop_test(tests, a_spectral_function_takes_full_factors, 0, 6);
}
