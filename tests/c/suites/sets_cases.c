/* A bad set hurts only itself, a selection may be empty, and one that does not fit is refused. */
#include "suites.h"

enum { INVALID = BSVD_STATUS_INVALID, SETS = 5, VICTIM = 2 };

static const setup exactly = {.exact = true};

/* Each operation in registers and in memory, with a short victim and with a long one. */
static problem sets_with_victim(int number, selector by) {
    const grouping g = {set_operation(number), 0, number % 4 == 3 ? 5 : 3, by,
                        .style = number % 2 ? WIDE_INTEGERS : 0};
    return sets_of(g, SET_SIZES(7, 20, number < SET_OPERATIONS ? 9 : 260, 8, 12));
}

static void expect_statuses(problem backward, const int32_t expected[SETS]) {
    const problem p = solve_and_check_sets(backward, exactly);
    for (int b = 0; b < SETS; b++)
        require(status_of(p, b) == expected[b], "status[%d] is %d, not %d", b, status_of(p, b),
                expected[b]);
}

static int64_t first_slot(problem p, int64_t b) {
    return is_present(p.offsets) ? get_integer(p.offsets, 0, b) : b * p.indices.cols;
}

START_TEST(an_index_out_of_range) {
    const problem p = sets_with_victim(_i, _i % 4 < 2 ? BY_INDICES : BY_BOTH);
    const int64_t bad[] = {problem_shape(p).rows, -2, INT64_C(1) << 32, INT64_MIN};
    for (int i = 0; i < LENGTH(bad); i++) {
        const int64_t at = i % 2 ? first_slot(p, VICTIM) : first_slot(p, VICTIM + 1) - 1;
        problem spoilt = p;
        spoilt.indices = copied(p.indices);
        set_integer(spoilt.indices, 0, at, bad[i]);
        expect_statuses(spoilt, (const int32_t[SETS]){[VICTIM] = INVALID});
    }
}
END_TEST

START_TEST(offsets_that_fall_or_are_out_of_range) {
    const problem p = sets_with_victim(_i, _i % 4 < 2 ? BY_OFFSETS : BY_BOTH);
    const int64_t limit = p.grad_weights.rows;
    const struct {
        int64_t at, value;
        int32_t statuses[SETS];
    } cases[] = {{VICTIM + 1, first_slot(p, VICTIM) - 5, {[VICTIM] = INVALID}},
                 {VICTIM + 1, first_slot(p, VICTIM), {[VICTIM] = INVALID}},
                 {VICTIM + 1, limit + 1, {[VICTIM] = INVALID, INVALID}},
                 {VICTIM + 1, INT64_MIN, {[VICTIM] = INVALID, INVALID}},
                 {0, -1, {INVALID}},
                 {SETS, limit + 1, {[SETS - 1] = INVALID}}};
    for (int i = 0; i < LENGTH(cases); i++) {
        problem spoilt = p;
        spoilt.offsets = copied(p.offsets);
        set_integer(spoilt.offsets, 0, cases[i].at, cases[i].value);
        expect_statuses(spoilt, cases[i].statuses);
    }
}
END_TEST

/* The one point stands last, behind nothing but -1. */
START_TEST(no_point_and_one_point) {
    const problem p = sets_with_victim(_i, _i % 4 < 2 ? BY_BOTH : BY_INDICES);
    const int64_t first = first_slot(p, VICTIM), end = first_slot(p, VICTIM + 1);
    const int64_t row = get_integer(p.indices, 0, first);
    for (int64_t at = first; at < end; at++)
        set_integer(p.indices, 0, at, -1);
    expect_statuses(p, (const int32_t[SETS]){[VICTIM] = INVALID});

    set_integer(p.indices, 0, end - 1, row);
    set(p.weights, 0, 0, end - 1, 2);
    expect_statuses(
        p, (const int32_t[SETS]){[VICTIM] = BSVD_STATUS_NOT_UNIQUE | BSVD_STATUS_DROPPED_TERM});
}
END_TEST

static matrices zero_offsets(int64_t count, int64_t sets) {
    const matrices offsets = integers(BSVD_INT32, count, sets + 1, 1);
    memset(offsets.data, 0, matrices_bytes(&offsets));
    return offsets;
}

/* With no set, the gradients are zero. With no rows or no indices, each set is INVALID. */
START_TEST(no_sets_no_rows_or_no_tables) {
    static const struct {
        int tables, rows, sets, width;
    } cases[] = {{2, 6, 0, 4}, {2, 6, 3, 0}, {2, 0, 3, 4}, {1, 0, 0, 0}, {0, 6, 3, 4}};
    const selector by = _i / SET_OPERATIONS;
    for (int i = 0; i < LENGTH(cases); i++) {
        describe("case %d, selector %d", i, by);
        const int tables = cases[i].tables, sets = cases[i].sets, width = cases[i].width;
        const matrices indices = by == BY_INDICES ? integers(BSVD_INT64, tables, sets, width)
                                 : by == BY_BOTH  ? integers(BSVD_INT64, tables, width, 1)
                                                  : ABSENT;
        if (is_present(indices))
            memset(indices.data, 0, matrices_bytes(&indices));
        const problem p = with_selection(
            geometry_of(set_operation(_i), gaussian(tables, cases[i].rows, 3, 471), 0),
            by == BY_INDICES ? ABSENT : zero_offsets(tables, sets), indices);
        expect_status(solve_and_check_sets(p, exactly), INVALID);
    }
}
END_TEST

static void floating(bsvd_batch *x) { x->dtype = precision; }
static void integer(bsvd_batch *x) { x->dtype = BSVD_INT32; }
static void unknown_type(bsvd_batch *x) { x->dtype = BSVD_INT64 + 1; }
static void no_rows(bsvd_batch *x) { x->rows = 0; }
static void negative_rows(bsvd_batch *x) { x->rows = -1; }
static void one_row_less(bsvd_batch *x) { x->rows--; }
static void one_more_column(bsvd_batch *x) { x->cols++; }
static void one_matrix(bsvd_batch *x) { x->batch_size[0] = 1; }
static void one_more_matrix(bsvd_batch *x) { x->batch_size[0]++; }
static void huge_stride(bsvd_batch *x) { x->row_stride = INT64_MAX / 2; }
static void null_data(bsvd_batch *x) { x->data = NULL; }
static void misaligned(bsvd_batch *x) { x->data = (char *)x->data + dtype_size(x->dtype) / 2; }

enum { WITH_OFFSETS = 1 << BY_OFFSETS | 1 << BY_BOTH, ANY = WITH_OFFSETS | 1 << BY_INDICES };

#define FAULT(function) #function, function
#define SELECTION (ONLY(OFFSETS) | ONLY(INDICES))
#define WEIGHTS (ONLY(WEIGHTS) | ONLY(GRAD_WEIGHTS))
#define PER_SET                                                                                    \
    (ONLY(AXES) | ONLY(GRAD_AXES) | ONLY(V) | ONLY(GRAD_V) | ONLY(ROTATION) | ONLY(GRAD_SCALE))
#define GRADIENTS (ONLY(GRAD_POINTS) | ONLY(GRAD_A) | ONLY(GRAD_Y))

static const struct {
    const char *name;
    void (*apply)(bsvd_batch *);
    argument_set in;
    int selectors;
    bsvd_code code;
} faults[] = {
    {FAULT(floating), SELECTION, ANY, BSVD_ERROR_TYPE},
    {FAULT(unknown_type), SELECTION, ANY, BSVD_ERROR_TYPE},
    {FAULT(integer), WEIGHTS | PER_SET, ANY, BSVD_ERROR_TYPE},
    {FAULT(no_rows), ONLY(OFFSETS), ANY, BSVD_ERROR_SHAPE},
    {FAULT(negative_rows), SELECTION, ANY, BSVD_ERROR_SHAPE},
    {FAULT(one_row_less), WEIGHTS | PER_SET | GRADIENTS | ONLY(Y), ANY, BSVD_ERROR_SHAPE},
    {FAULT(one_more_column), WEIGHTS | PER_SET | GRADIENTS, ANY, BSVD_ERROR_SHAPE},
    {FAULT(one_more_column), SELECTION, WITH_OFFSETS, BSVD_ERROR_SHAPE},
    {FAULT(one_matrix), PER_SET | GRADIENTS | ONLY(GRAD_WEIGHTS), ANY, BSVD_ERROR_SHAPE},
    {FAULT(one_more_matrix), SELECTION | WEIGHTS | PER_SET | GRADIENTS, ANY, BSVD_ERROR_SHAPE},
    {FAULT(huge_stride), SELECTION, ANY, BSVD_ERROR_STRIDE},
    {FAULT(null_data), SELECTION, ANY, BSVD_ERROR_POINTER},
    {FAULT(misaligned), SELECTION, ANY, BSVD_ERROR_POINTER}};

static call small_call(int number) {
    const operation op = FIRST_OF_SETS + number / SELECTORS;
    const grouping g = {op, 0, 3, number % SELECTORS, number % 2, .tables = 2};
    return call_new(problem_from(op, sets_of(g, SET_SIZES(4, 6, 5))), (setup){0});
}

START_TEST(arguments_that_do_not_fit_are_refused) {
    call c = small_call(_i);
    for (int i = 0; i < LENGTH(faults); i++) {
        FOR_ALL_PARAMETERS(c.args.op, each) {
            const argument which = each->which;
            if (!is_in(faults[i].in, which) || !is_present(c.source.arg[which]) ||
                !(faults[i].selectors >> _i % SELECTORS & 1))
                continue;
            detail("%s in %s", faults[i].name, argument_name(which));
            arguments args = c.args;
            faults[i].apply(&args.batch[which]);
            expect_error(invoke(&args), faults[i].code, argument_name(which));
        }
    }
    call_expect_untouched(&c);
    call_free(&c);
}
END_TEST

START_TEST(an_output_over_a_selection_is_refused) {
    call c = small_call(_i);
    for (argument output = 0; output < ARG_COUNT; output++) {
        for (argument member = ARG_OFFSETS; member <= ARG_INDICES; member++) {
            if (!is_output(c.args.op, output) || !is_present(c.source.arg[member]))
                continue;
            detail("%s over %s", argument_name(output), argument_name(member));
            arguments args = c.args;
            args.batch[output].data = args.batch[member].data;
            expect_error(invoke(&args), BSVD_ERROR_OVERLAP, argument_name(member));
        }
    }
    call_expect_untouched(&c);
    call_free(&c);
}
END_TEST

START_TEST(too_many_indices_are_refused) {
    const problem p =
        sets_of((grouping){set_operation(_i), 0, 3, BY_BOTH, .style = UNWEIGHTED}, SET_SIZES(4));
    arguments args = arguments_for_query(forward_for(p), tested);
    size_t bytes = 0;
    args.batch[ARG_INDICES].rows = INT32_MAX;
    expect_ok(query_workspace(&args, &bytes));
    args.batch[ARG_INDICES].rows++;
    expect_error(query_workspace(&args, &bytes), BSVD_ERROR_UNSUPPORTED, "indices");
}
END_TEST

/* The other tests call by name. With `bytes` this is the query. */
static bsvd_code call_typed(const arguments *args, const bsvd_selection *s, size_t *bytes) {
    const bsvd_batch *x[MOST_PARAMETERS] = {0};
    FOR_PARAMETERS(args->op, each) {
        x[each - parameters_of(args->op)] = &args->batch[each->which];
    }
    int32_t *status = args->batch[ARG_STATUS].data;
#define CALL(name, ...)                                                                            \
    (bytes ? name##_workspace(&args->context, __VA_ARGS__, &args->options, bytes)                  \
           : name(&args->context, __VA_ARGS__, status, &args->options))
    switch (args->op) {
    case OP_PCA:
        return CALL(bsvd_pca, x[0], x[1], s, x[2], x[3], x[4]);
    case OP_PCA_BACKWARD:
        return CALL(bsvd_pca_backward, x[0], x[1], s, x[2], x[3], x[4], x[5], x[6]);
    case OP_NULL_VECTOR_OF_SETS:
        return CALL(bsvd_null_vector_of_sets, x[0], x[1], s, x[2]);
    case OP_NULL_VECTOR_OF_SETS_BACKWARD:
        return CALL(bsvd_null_vector_of_sets_backward, x[0], x[1], s, x[2], x[3], x[4]);
    case OP_PROCRUSTES_OF_SETS:
        return CALL(bsvd_procrustes_of_sets, x[0], x[1], x[2], s, x[3], x[4], x[5]);
    default:
        return CALL(bsvd_procrustes_of_sets_backward, x[0], x[1], x[2], s, x[3], x[4], x[5], x[6],
                    x[7], x[8]);
    }
}

static void expect_typed_call(call c, bool with_struct) {
    const problem expected = solve(c.source);
    const bsvd_selection selection = {c.args.batch[ARG_OFFSETS], c.args.batch[ARG_INDICES]};
    size_t bytes = 1;
    expect_ok(call_typed(&c.args, with_struct ? &selection : NULL, &bytes));
    require(bytes == c.args.context.workspace_bytes, "the query gave %zu bytes", bytes);
    expect_ok(call_typed(&c.args, with_struct ? &selection : NULL, NULL));
    expect_same_outputs(call_finish(&c), expected);
}

START_TEST(the_functions_take_a_selection_as_a_struct) {
    const call c = small_call(_i);
    expect_typed_call(c, true);
    detail("without a selection");
    if (_i % SELECTORS < 2)
        expect_typed_call(call_new(plain_problem(c.args.op, 2, (shape){6, 3}), (setup){0}), _i % 2);
}
END_TEST

void sets_cases_tests(TCase *tests) {
    const int calls = (OP_COUNT - FIRST_OF_SETS) * SELECTORS;
    tcase_add_loop_test(tests, an_index_out_of_range, 0, 2 * SET_OPERATIONS);
    tcase_add_loop_test(tests, offsets_that_fall_or_are_out_of_range, 0, 2 * SET_OPERATIONS);
    tcase_add_loop_test(tests, no_point_and_one_point, 0, 2 * SET_OPERATIONS);
    tcase_add_loop_test(tests, no_sets_no_rows_or_no_tables, 0, SET_OPERATIONS * SELECTORS);
    tcase_add_loop_test(tests, arguments_that_do_not_fit_are_refused, 0, calls);
    tcase_add_loop_test(tests, an_output_over_a_selection_is_refused, 0, calls);
    tcase_add_loop_test(tests, too_many_indices_are_refused, 0, SET_OPERATIONS);
    tcase_add_loop_test(tests, the_functions_take_a_selection_as_a_struct, 0, calls);
}
