/* A workspace's contents and spare room change no bit, and one that will not do is refused. */
#include "suites.h"

#include "harness/transfer.h"

static const shape shapes[] = {{4, 4}, {50, 3}, {9, 600}, {5000, 3}, {70, 34}, {66, 65}, {65, 131}};

static problem solved_problem(operation op, shape size) {
    describe("%s %dx%d", operation_name(op), size.rows, size.cols);
    const matrices a = gaussian(2, size.rows, size.cols, 191);
    return solve(op == OP_MATMUL ? product_of(transposed(a), a) : plain_problem(op, 2, size));
}

static size_t needed(problem p) {
    const arguments args = arguments_for_query(p, tested);
    size_t bytes = 0;
    expect_ok(query_workspace(&args, &bytes));
    return bytes;
}

static void expect_repeats_in(problem p, const operand *scratch, size_t bytes) {
    bsvd_context context = tested;
    context.workspace = scratch->batch.data;
    context.workspace_bytes = bytes;
    expect_repeats(p, (setup){.context = &context});
    operand_expect_guarded(scratch);
}

START_TEST(contents_and_spare_room_change_no_bit) {
    static const int fills[] = {0x00, 0x3f, 0x7f};
    for (operation op = 0; op < OP_COUNT; op++) {
        const problem p = solved_problem(op, shapes[_i]);
        const size_t bytes = needed(p) + 1000;
        operand scratch = operand_scratch("the workspace", &tested, bytes, false);
        void *contents = keep(checked_alloc(1, bytes));
        for (int i = 0; i < LENGTH(fills); i++) {
            detail("bytes of 0x%x", fills[i]);
            upload(&tested, scratch.batch.data, memset(contents, fills[i], bytes), bytes);
            expect_repeats_in(p, &scratch, bytes);
        }
        detail("what another call left");
        expect_repeats_in(problem_cycled(p, 1, 2), &scratch, bytes);
        operand_free(&scratch);
    }
}
END_TEST

/* Too large for a GPU to hold on the chip. */
static call demanding_call(operation op) {
    const call c = call_new(
        solved_problem(op, needs_square(op) ? (shape){70, 70} : (shape){100000, 3}), (setup){0});
    require(c.workspace.memory, "the query asks for no workspace");
    return c;
}

static void expect_still_runs(call *c) {
    const problem expected = c->source;
    expect_same_outputs(call_run(c), expected);
}

START_TEST(too_little_is_refused_with_the_size_that_is_needed) {
    call c = demanding_call(_i);
    char size[32];
    snprintf(size, sizeof size, " %zu", c.args.context.workspace_bytes);
    arguments one_short = c.args, none = c.args;
    one_short.context.workspace_bytes--;
    none.context = tested;
    for (int i = 0; i < 2; i++) {
        expect_refused(&c, i ? &none : &one_short, BSVD_ERROR_WORKSPACE, "context.workspace_bytes");
        require(strstr(bsvd_last_error(), size), "\"%s\" omits%s", bsvd_last_error(), size);
    }
    expect_still_runs(&c);
}
END_TEST

START_TEST(a_product_runs_with_less_to_the_same_bits) {
    call c = demanding_call(OP_MATMUL);
    const size_t bytes = _i ? c.args.context.workspace_bytes - 1 : 0;
    operand scratch = operand_scratch("the workspace", &tested, bytes, false);
    c.args.context.workspace = _i ? scratch.batch.data : NULL;
    c.args.context.workspace_bytes = bytes;
    expect_still_runs(&c);
    operand_expect_guarded(&scratch);
    operand_free(&scratch);
}
END_TEST

START_TEST(one_that_overlaps_an_argument_is_refused) {
    call c = demanding_call(_i);
    for (argument which = 0; which < ARG_COUNT; which++) {
        if (!is_present(c.source.arg[which]))
            continue;
        detail("over %s", argument_name(which));
        arguments args = c.args;
        args.context.workspace = args.batch[which].data;
        expect_refused(&c, &args, BSVD_ERROR_OVERLAP, "context.workspace");
    }
    expect_still_runs(&c);
}
END_TEST

START_TEST(one_in_host_memory_is_refused) {
    call c = demanding_call(_i);
    arguments args = c.args;
    operand host = operand_scratch("host memory", &baseline, args.context.workspace_bytes, false);
    args.context.workspace = host.batch.data;
    expect_refused(&c, &args, BSVD_ERROR_POINTER, "context.workspace");
    operand_expect_untouched(&host);
    operand_free(&host);
    expect_still_runs(&c);
}
END_TEST

void workspace_tests(TCase *tests) {
    tcase_add_loop_test(tests, contents_and_spare_room_change_no_bit, 0, AFFORDABLE(shapes));
    if (!on_gpu())
        return;
    tcase_add_loop_test(tests, too_little_is_refused_with_the_size_that_is_needed, OP_SVD,
                        OP_MATMUL);
    tcase_add_loop_test(tests, too_little_is_refused_with_the_size_that_is_needed, FIRST_GEOMETRY,
                        OP_COUNT);
    tcase_add_loop_test(tests, a_product_runs_with_less_to_the_same_bits, 0, 2);
    tcase_add_loop_test(tests, one_that_overlaps_an_argument_is_refused, 0, OP_COUNT);
    tcase_add_loop_test(tests, one_in_host_memory_is_refused, 0, OP_COUNT);
}
