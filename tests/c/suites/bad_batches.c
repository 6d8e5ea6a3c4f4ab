/* A wrong bsvd_batch gets the header's code and a message that names it, and nothing is written. */
#include "suites.h"

static const shape size = {6, 3};

static void unknown_type(bsvd_batch *x) { x->dtype = 99; }
static void zero_type(bsvd_batch *x) { x->dtype = 0; }
static void integer_type(bsvd_batch *x) { x->dtype = in_float32() ? BSVD_INT32 : BSVD_INT64; }
static void other_type(bsvd_batch *x) { x->dtype = in_float32() ? BSVD_FLOAT64 : BSVD_FLOAT32; }
static void negative_rows(bsvd_batch *x) { x->rows = -1; }
static void negative_cols(bsvd_batch *x) { x->cols = INT64_MIN; }
static void negative_count(bsvd_batch *x) { x->batch_size[0] = -2; }
static void negative_dims(bsvd_batch *x) { x->batch_dims = -1; }
static void five_dims(bsvd_batch *x) { x->batch_dims = BSVD_MAX_BATCH_DIMS + 1; }
static void other_count(bsvd_batch *x) { x->batch_size[0]--; }
static void more_dims(bsvd_batch *x) { x->batch_dims = 2; }
static void more_rows(bsvd_batch *x) { x->rows++; }
static void more_cols(bsvd_batch *x) { x->cols++; }
static void huge_row_stride(bsvd_batch *x) { x->row_stride = INT64_MAX; }
static void lowest_row_stride(bsvd_batch *x) { x->row_stride = INT64_MIN; }
static void huge_col_stride(bsvd_batch *x) { x->col_stride = INT64_MAX / 2; }
static void wrapping_batch_stride(bsvd_batch *x) { x->batch_stride[0] = INT64_C(1) << 62; }
static void below_address_zero(bsvd_batch *x) { x->batch_stride[0] = -(INT64_C(1) << 54); }
static void null_data(bsvd_batch *x) { x->data = NULL; }
static void misaligned(bsvd_batch *x) { x->data = (char *)x->data + dtype_size(precision) / 2; }

/* A mismatch cannot be laid at the door of the argument that the others are measured against. */
static bool leads(operation op, const parameter *x) { return x->which == lead_of(op); }

static bool sets_side(operation op, const parameter *x, char letter) {
    const parameter *first = parameters_of(op);
    while (!strchr(first->form, letter))
        first++;
    return first == x && letter != 'k' && letter != 'e' && letter != '1';
}

static bool sets_rows(operation op, const parameter *x) { return sets_side(op, x, x->form[0]); }
static bool sets_cols(operation op, const parameter *x) { return sets_side(op, x, x->form[1]); }

/* The stride of a side of length 1 is not read. */
static bool one_col(operation op, const parameter *x) { return is_vector(op, x->which); }
static bool one_row(operation op, const parameter *x) {
    return one_col(op, x) && x->form[0] == '1';
}

#define FAULT(function) #function, function

static const struct fault {
    const char *name;
    void (*apply)(bsvd_batch *);
    bsvd_code code;
    bool (*exempt)(operation, const parameter *);
} faults[] = {
    {FAULT(unknown_type), BSVD_ERROR_TYPE, NULL},
    {FAULT(zero_type), BSVD_ERROR_TYPE, NULL},
    {FAULT(integer_type), BSVD_ERROR_TYPE, NULL},
    {FAULT(other_type), BSVD_ERROR_TYPE, leads},
    {FAULT(negative_rows), BSVD_ERROR_SHAPE, NULL},
    {FAULT(negative_cols), BSVD_ERROR_SHAPE, NULL},
    {FAULT(negative_count), BSVD_ERROR_SHAPE, NULL},
    {FAULT(negative_dims), BSVD_ERROR_SHAPE, NULL},
    {FAULT(five_dims), BSVD_ERROR_SHAPE, NULL},
    {FAULT(other_count), BSVD_ERROR_SHAPE, leads},
    {FAULT(more_dims), BSVD_ERROR_SHAPE, leads},
    {FAULT(more_rows), BSVD_ERROR_SHAPE, sets_rows},
    {FAULT(more_cols), BSVD_ERROR_SHAPE, sets_cols},
    {FAULT(huge_row_stride), BSVD_ERROR_STRIDE, one_row},
    {FAULT(lowest_row_stride), BSVD_ERROR_STRIDE, one_row},
    {FAULT(huge_col_stride), BSVD_ERROR_STRIDE, one_col},
    {FAULT(wrapping_batch_stride), BSVD_ERROR_STRIDE, NULL},
    {FAULT(below_address_zero), BSVD_ERROR_STRIDE, NULL},
    {FAULT(null_data), BSVD_ERROR_POINTER, NULL},
    {FAULT(misaligned), BSVD_ERROR_POINTER, NULL},
};

/* A query checks shapes and types as the call does, and ignores pointers and strides. */
static void check_query(const arguments *args, bsvd_code of_call, const char *name) {
    size_t bytes = 77;
    const bsvd_code code = query_workspace(args, &bytes);
    if (of_call == BSVD_ERROR_POINTER || of_call == BSVD_ERROR_STRIDE)
        expect_ok(code);
    else
        expect_error(code, of_call, name);
    require(bytes == (code == BSVD_OK ? args->context.workspace_bytes : 77),
            "the query gave %zu bytes", bytes);
}

static void check_bad(const call *c, const arguments *args, bsvd_code code, argument which) {
    expect_refused(c, args, code, argument_name(which));
    check_query(args, code, argument_name(which));
}

START_TEST(each_fault_in_each_argument) {
    const struct fault *fault = &faults[_i];
    for (operation op = 0; op < OP_COUNT; op++) {
        call c = call_new(plain_problem(op, 5, size), (setup){0});
        FOR_PARAMETERS(op, each) {
            const argument which = each->which;
            if (fault->exempt && fault->exempt(op, each))
                continue;
            describe("%s, %s in %s", operation_name(op), fault->name, argument_name(which));
            arguments args = c.args;
            fault->apply(&args.batch[which]);
            check_bad(&c, &args, fault->code, which);
        }
        call_free(&c);
    }
}
END_TEST

START_TEST(a_missing_argument) {
    call c = call_new(plain_problem(_i, 5, size), (setup){0});
    for (argument which = 0; which < ARG_STATUS; which++) {
        arguments args = c.args;
        args.batch[which] = (bsvd_batch){0};
        if (role_of(_i, which) == REQUIRED || which == lead_of(_i))
            check_bad(&c, &args, BSVD_ERROR_ARGUMENT, which);
    }
    call_free(&c);
}
END_TEST

START_TEST(a_misaligned_status) {
    call c = call_new(plain_problem(_i, 5, size), (setup){0});
    arguments args = c.args;
    args.batch[ARG_STATUS].data = (char *)args.batch[ARG_STATUS].data + 2;
    expect_refused(&c, &args, BSVD_ERROR_POINTER, "status");
    call_free(&c);
}
END_TEST

START_TEST(more_matrices_than_64_bits_count) {
    call c = call_new(plain_problem(_i, NESTING, size), (setup){.nested = true});
    arguments args = c.args;
    for (argument which = 0; which < ARG_STATUS; which++)
        for (int dim = 0; dim < BSVD_MAX_BATCH_DIMS; dim++)
            args.batch[which].batch_size[dim] = 1 << 16;
    check_bad(&c, &args, BSVD_ERROR_SHAPE, lead_of(_i));
    call_free(&c);
}
END_TEST

static void check_problem(problem p, bsvd_code code, argument which) {
    call c = call_new(p, (setup){0});
    check_bad(&c, &c.args, code, which);
    call_free(&c);
}

START_TEST(a_short_side_above_the_limit) {
    static const shape shapes[] = {{513, 513}, {700, 513}, {513, 600}};
    for (int i = 0; i < LENGTH(shapes); i++) {
        describe("%dx%d", shapes[i].rows, shapes[i].cols);
        problem p = svd_of(filled(1, shapes[i].rows, shapes[i].cols, 1));
        check_problem(p, BSVD_ERROR_UNSUPPORTED, ARG_A);
        require(strstr(bsvd_last_error(), "512"), "\"%s\" omits the limit", bsvd_last_error());
        for (argument factor = ARG_U; factor <= ARG_VH; factor++)
            p.arg[factor] = zeros_like(p.arg[factor]);
        check_problem(backward_of(p, p.u, p.s, p.vh), BSVD_ERROR_UNSUPPORTED, ARG_U);
    }
}
END_TEST

START_TEST(shapes_that_do_not_fit_together) {
    const matrices a = gaussian(2, size.rows, size.cols, 1);
    describe("signed, not square");
    check_problem(signed_svd_of(a), BSVD_ERROR_SHAPE, ARG_A);

    describe("a thin cotangent for a full factor");
    check_problem(backward_of(solve(full_svd_of(a)), a, ABSENT, ABSENT), BSVD_ERROR_SHAPE,
                  ARG_GRAD_U);

    describe("inner lengths");
    check_problem(product_of(a, a), BSVD_ERROR_SHAPE, ARG_B);

    describe("a batch of 2 into a batch of 1");
    problem p = product_of(a, gaussian(1, size.cols, 2, 2));
    p.c.count = 1;
    check_problem(p, BSVD_ERROR_SHAPE, ARG_A);
}
END_TEST

START_TEST(geometry_above_the_limit) {
    describe("%s", operation_name(_i));
    const matrices a = filled(1, LARGEST_SHORT_SIDE + 1, LARGEST_SHORT_SIDE + 1, 1),
                   s = filled(1, a.rows, 1, 1);
    const problem all = {.a = a,
                         .u = a,
                         .s = s,
                         .vh = a,
                         .values = s,
                         .slopes = s,
                         .x = a,
                         .y = a,
                         .w = s,
                         .v = a,
                         .points = a};
    check_problem(problem_from(_i, all), BSVD_ERROR_UNSUPPORTED,
                  is_symmetric_op(_i) && _i != OP_EIGH ? ARG_V : lead_of(_i));
    require(strstr(bsvd_last_error(), "512"), "\"%s\" omits the limit", bsvd_last_error());
}
END_TEST

START_TEST(a_jacobian_above_the_limit) {
    const problem p = geometry_of(OP_JACOBIAN, gaussian(1, 1, LARGEST_JACOBIAN_SIDE + 1, 1), 0);
    check_problem(p, BSVD_ERROR_UNSUPPORTED, ARG_U);
    require(strstr(bsvd_last_error(), "256"), "\"%s\" omits the limit", bsvd_last_error());
    arguments args = arguments_for_query(p, tested);
    args.batch[ARG_U].rows = args.batch[ARG_VH].cols = INT64_C(1) << 32;
    check_query(&args, BSVD_ERROR_UNSUPPORTED, "u");
}
END_TEST

START_TEST(symmetric_matrices_are_square) {
    const matrices a = gaussian(2, size.rows, size.cols, 1);
    check_problem(eigh_of(a), BSVD_ERROR_SHAPE, ARG_A);
    check_problem(geometry_of(OP_MATCH, a, 0), BSVD_ERROR_SHAPE, ARG_U);
    problem p = plain_problem(OP_EIGH_BACKWARD, 2, size);
    p.w = gaussian(2, size.rows, 1, 2);
    check_problem(p, BSVD_ERROR_SHAPE, ARG_W);
}
END_TEST

/* A broadcast input can have such a size. Its workspace could not be counted in 64 bits. */
START_TEST(a_huge_square_cotangent) {
    const int64_t side = INT64_C(1) << 44;
    const bool wide = _i;
    const problem forward =
        full_svd_of((matrices){NULL, precision, 1, wide ? 2 : side, wide ? side : 2});
    arguments args =
        arguments_for_query(backward_of(forward, forward.u, ABSENT, forward.vh), tested);
    const argument cotangent = wide ? ARG_GRAD_VH : ARG_GRAD_U;
    check_query(&args, BSVD_ERROR_UNSUPPORTED, argument_name(cotangent));
    expect_error(invoke(&args), BSVD_ERROR_UNSUPPORTED, argument_name(cotangent));
    args.batch[cotangent] = (bsvd_batch){0};
    size_t bytes;
    expect_ok(query_workspace(&args, &bytes));
}
END_TEST

START_TEST(shapes_without_a_rotation_or_a_null_vector) {
    const struct {
        operation op;
        shape size;
    } cases[] = {{OP_ROTATION, {4, 3}},
                 {OP_ROTATION, {3, 4}},
                 {OP_ROTATION, {0, 3}},
                 {OP_NULL_VECTOR, {4, 0}},
                 {OP_NULL_VECTOR, {0, 0}}};
    for (int i = 0; i < LENGTH(cases); i++) {
        describe("case %d", i);
        const problem p =
            geometry_of(cases[i].op, filled(2, cases[i].size.rows, cases[i].size.cols, 1), 0);
        check_problem(p, BSVD_ERROR_SHAPE, ARG_A);
        check_problem(backward_for(p), BSVD_ERROR_SHAPE, ARG_A);
    }
}
END_TEST

START_TEST(only_y_and_the_weights_broadcast) {
    const problem all = plain_problem(OP_PROCRUSTES_BACKWARD, 5, size);
    FOR_PARAMETERS(all.op, each) {
        if (each->role != COTANGENT && each->role != OUTPUT)
            continue;
        problem p = all;
        p.y.count = p.weights.count = p.arg[each->which].count = 1;
        check_problem(p, BSVD_ERROR_SHAPE, each->which);
    }
    check_problem(procrustes_of(cycled(all.x, 0, 1), all.y, ABSENT, 0), BSVD_ERROR_SHAPE, ARG_Y);
}
END_TEST

void bad_batches_tests(TCase *tests) {
    tcase_add_loop_test(tests, each_fault_in_each_argument, 0, LENGTH(faults));
    tcase_add_loop_test(tests, a_missing_argument, 0, OP_COUNT);
    tcase_add_loop_test(tests, a_misaligned_status, OP_SVD, OP_MATMUL);
    tcase_add_loop_test(tests, a_misaligned_status, FIRST_GEOMETRY, OP_COUNT);
    tcase_add_loop_test(tests, more_matrices_than_64_bits_count, 0, OP_COUNT);
    tcase_add_test(tests, a_short_side_above_the_limit);
    tcase_add_test(tests, shapes_that_do_not_fit_together);
    tcase_add_loop_test(tests, geometry_above_the_limit, FIRST_GEOMETRY, OP_JACOBIAN);
    tcase_add_loop_test(tests, geometry_above_the_limit, OP_MATCH, OP_COUNT);
    tcase_add_test(tests, a_jacobian_above_the_limit);
    tcase_add_test(tests, symmetric_matrices_are_square);
    tcase_add_loop_test(tests, a_huge_square_cotangent, 0, 2);
    tcase_add_test(tests, shapes_without_a_rotation_or_a_null_vector);
    tcase_add_test(tests, only_y_and_the_weights_broadcast);
}
