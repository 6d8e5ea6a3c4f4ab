/* Contexts, options and workspace queries: what is refused, and what is a default. */
#include "suites.h"

static call plain_call(operation op) {
    describe("%s", operation_name(op));
    return call_new(plain_problem(op, 5, (shape){4, 4}), (setup){0});
}

START_TEST(a_bad_context) {
    static _Alignas(16) char scratch[32];
    const size_t size = sizeof(bsvd_context);
    const struct {
        bsvd_context context;
        bsvd_code code;
        const char *field;
    } cases[] = {
        {{.size = 0}, BSVD_ERROR_ARGUMENT, "context.size"},
        {{.size = 1}, BSVD_ERROR_ARGUMENT, "context.size"},
        {{.size = SIZE_MAX}, BSVD_ERROR_ARGUMENT, "context.size"},
        {{.size = size, .backend = 2}, BSVD_ERROR_ARGUMENT, "context.backend"},
        {{.size = size, .backend = -1}, BSVD_ERROR_ARGUMENT, "context.backend"},
        {{.size = size, .threads = -1}, BSVD_ERROR_ARGUMENT, "context.threads"},
        {{.size = size, .isa = -1}, BSVD_ERROR_ARGUMENT, "context.isa"},
        {{.size = size, .isa = 99}, BSVD_ERROR_ARGUMENT, "context.isa"},
        {{.size = size, .device = 1}, BSVD_ERROR_ARGUMENT, "context.device"},
        {{.size = size, .stream = scratch}, BSVD_ERROR_ARGUMENT, "context.stream"},
        {{.size = sizeof(void *), .backend = BSVD_CUDA}, BSVD_ERROR_ARGUMENT, "context.size"},
        {{.size = size, .workspace_bytes = 16}, BSVD_ERROR_POINTER, "context.workspace"},
        {{.size = size, .workspace = scratch + 8, .workspace_bytes = 16},
         BSVD_ERROR_POINTER,
         "context.workspace"},
    };
    call c = plain_call(_i);
    for (int i = 0; i < LENGTH(cases); i++) {
        detail("case %d", i);
        arguments args = c.args;
        args.context = cases[i].context;
        expect_refused(&c, &args, cases[i].code, cases[i].field);
        /* A query comes before the workspace is allocated, so it does not look at it. */
        size_t bytes = 0;
        if (cases[i].code == BSVD_ERROR_POINTER)
            expect_ok(query_workspace(&args, &bytes));
        else
            expect_error(bsvd_cpu_info(&args.context, NULL, NULL), cases[i].code, cases[i].field);
    }
    call_free(&c);
}
END_TEST

START_TEST(an_instruction_set_of_another_processor) {
    call c = plain_call(_i);
    int refused = 0;
    for (bsvd_isa isa = BSVD_ISA_PORTABLE; bsvd_isa_name(isa); isa++) {
        arguments args = c.args;
        args.context.isa = isa;
        if (bsvd_cpu_info(&args.context, NULL, NULL) != BSVD_OK) {
            expect_refused(&c, &args, BSVD_ERROR_UNSUPPORTED, "context.isa");
            refused++;
        }
    }
    require(refused > 0, "both NEON and AVX2 were accepted");
    call_free(&c);
}
END_TEST

START_TEST(bad_options) {
    const size_t size = sizeof(bsvd_options);
    const struct {
        bsvd_options options;
        const char *field;
    } cases[] = {
        {{.size = 0}, "options.size"},
        {{.size = SIZE_MAX}, "options.size"},
        {{.size = size, .flags = 2 * BSVD_NO_CENTER}, "options.flags"},
        {{.size = size, .flags = 1u << 31}, "options.flags"},
        {{.size = size, .max_sweeps = -1}, "options.max_sweeps"},
        {{.size = size, .flags = BSVD_TIE_RTOL_SET, .tie_rtol = -1e-300}, "options.tie_rtol"},
        {{.size = size, .flags = BSVD_TIE_RTOL_SET, .tie_rtol = NAN}, "options.tie_rtol"},
        {{.size = size, .flags = BSVD_TIE_RTOL_SET, .tie_rtol = INFINITY}, "options.tie_rtol"},
        {{.size = size, .tie_rtol = -1}, "options.tie_rtol"},
        {{.size = size, .pinv_rtol = NAN}, "options.pinv_rtol"},
        {{.size = size, .flags = BSVD_PINV_RTOL_SET, .pinv_rtol = -1e-300}, "options.pinv_rtol"},
        {{.size = size, .flags = BSVD_PINV_RTOL_SET, .pinv_rtol = NAN}, "options.pinv_rtol"},
        {{.size = size, .flags = BSVD_PINV_RTOL_SET, .pinv_rtol = INFINITY}, "options.pinv_rtol"},
    };
    call c = plain_call(_i);
    for (int i = 0; i < LENGTH(cases); i++) {
        detail("case %d", i);
        arguments args = c.args;
        size_t bytes;
        args.options = cases[i].options;
        expect_refused(&c, &args, BSVD_ERROR_ARGUMENT, cases[i].field);
        expect_error(query_workspace(&args, &bytes), BSVD_ERROR_ARGUMENT, cases[i].field);
    }
    call_free(&c);
}
END_TEST

START_TEST(options_that_do_not_apply_are_ignored) {
    problem forward = solve(plain_problem(OP_SVD, 5, (shape){6, 3}));
    problem backward = solve(random_backward_of(forward, 1));
    forward.options.flags = BSVD_TIE_RTOL_SET | BSVD_NO_NOISE_RULE | BSVD_PINV_RTOL_SET |
                            BSVD_FIT_SCALE | BSVD_NO_CENTER;
    forward.options.pinv_rtol = 0.5;
    forward.options.tie_rtol = 0.5;
    backward.options.max_sweeps = 1;
    backward.options.pinv_rtol = 0.5;
    expect_repeats(forward, (setup){0});
    expect_repeats(backward, (setup){0});
}
END_TEST

START_TEST(geometry_ignores_the_options_of_other_operations) {
    describe("%s", operation_name(_i));
    problem p = solve(plain_problem(_i, 5, (shape){4, 4}));
    p.options.flags |= (forward_op(_i) == OP_POLAR ? 0 : BSVD_SIGNED) | BSVD_NO_NOISE_RULE |
                       BSVD_FIT_SCALE | (_i == OP_JACOBIAN ? 0 : BSVD_PROJECT) |
                       (takes_points(_i) ? 0 : BSVD_NO_CENTER);
    expect_repeats(forward_op(_i) == OP_PINV ? p : with_pinv_rtol(p, 0.9), (setup){0});
}
END_TEST

START_TEST(polar_does_not_pass_for_a_rotation) {
    call c = plain_call(_i);
    c.args.options.flags |= BSVD_SIGNED;
    expect_refused(&c, &c.args, BSVD_ERROR_ARGUMENT, "options.flags");
    call_free(&c);
}
END_TEST

START_TEST(a_tolerance_that_is_not_zero_needs_no_flag) {
    describe("%s", operation_name(_i));
    problem p = solve(with_pinv_rtol(with_tie_rtol(plain_problem(_i, 5, (shape){4, 4}), 0.7), 0.6));
    p.options.flags &= ~(uint32_t)(BSVD_TIE_RTOL_SET | BSVD_PINV_RTOL_SET);
    expect_repeats(p, (setup){0});
}
END_TEST

/* Fields past `size` hold values that would be refused if they were read. */
START_TEST(structs_from_an_older_header) {
    const problem expected = solve(plain_problem(_i, 5, (shape){4, 4}));
    call c = call_new(expected, (setup){0});
    if (!c.workspace.memory) {
        c.args.context.size = offsetof(bsvd_context, workspace);
        c.args.context.workspace_bytes = 1;
    }
    c.args.options.size = offsetof(bsvd_options, tie_rtol);
    c.args.options.flags |= BSVD_TIE_RTOL_SET | BSVD_PINV_RTOL_SET;
    c.args.options.tie_rtol = c.args.options.pinv_rtol = -1;
    expect_same_outputs(call_run(&c), expected);
}
END_TEST

START_TEST(structs_from_a_newer_header) {
    struct {
        bsvd_context known;
        int64_t added;
    } context = {tested, 0};
    struct {
        bsvd_options known;
        int64_t added;
    } options = {{.size = sizeof options}, 1};
    context.known.size = sizeof context;

    const problem expected = solve(plain_problem(OP_SVD, 5, (shape){4, 4}));
    call c = call_new(expected, (setup){0});
    const bsvd_batch *x = c.args.batch;
    for (int turn = 0; turn < 3; turn++) {
        options.added = turn == 0;
        context.added = turn == 1;
        const bsvd_code code = bsvd_svd(&context.known, &x[ARG_A], &x[ARG_U], &x[ARG_S], &x[ARG_VH],
                                        x[ARG_STATUS].data, &options.known);
        if (turn == 2) {
            expect_ok(code);
            break;
        }
        expect_error(code, BSVD_ERROR_ARGUMENT, turn == 0 ? "options" : "context");
        call_expect_untouched(&c);
    }
    expect_same_outputs(call_finish(&c), expected);
}
END_TEST

START_TEST(a_query_needs_a_place_for_its_answer) {
    call c = plain_call(_i);
    expect_error(query_workspace(&c.args, NULL), BSVD_ERROR_ARGUMENT, "bytes");
    call_expect_untouched(&c);
    call_free(&c);
}
END_TEST

void bad_settings_tests(TCase *tests) {
    tcase_add_loop_test(tests, a_bad_context, 0, OP_COUNT);
    if (!on_gpu())
        tcase_add_loop_test(tests, an_instruction_set_of_another_processor, 0, OP_COUNT);
    tcase_add_loop_test(tests, bad_options, OP_SVD, OP_MATMUL);
    tcase_add_loop_test(tests, bad_options, FIRST_GEOMETRY, OP_COUNT);
    tcase_add_test(tests, options_that_do_not_apply_are_ignored);
    tcase_add_loop_test(tests, geometry_ignores_the_options_of_other_operations, FIRST_GEOMETRY,
                        OP_COUNT);
    tcase_add_loop_test(tests, polar_does_not_pass_for_a_rotation, OP_POLAR, OP_POLAR_BACKWARD + 1);
    tcase_add_loop_test(tests, a_tolerance_that_is_not_zero_needs_no_flag, 0, OP_COUNT);
    tcase_add_loop_test(tests, structs_from_an_older_header, 0, OP_COUNT);
    tcase_add_test(tests, structs_from_a_newer_header);
    tcase_add_loop_test(tests, a_query_needs_a_place_for_its_answer, 0, OP_COUNT);
}
