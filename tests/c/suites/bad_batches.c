/* A wrong bsvd_batch gets the header's code and a message that names it, and nothing is written. */
#include "suites.h"

static const shape size = {6, 3};

static void unknown_type(bsvd_batch *x) { x->dtype = 99; }
static void zero_type(bsvd_batch *x) { x->dtype = 0; }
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

#define BIT(name) (1u << ARG_##name)
#define VECTORS (BIT(S) | BIT(GRAD_S))

/* A mismatch cannot be laid at the door of the argument that the others are measured against. */
#define LEADS                                                                                      \
    { BIT(A), BIT(U), BIT(C) }
#define FAULT(function) #function, function

static const struct fault {
    const char *name;
    void (*apply)(bsvd_batch *);
    bsvd_code code;
    unsigned exempt[OP_COUNT];
} faults[] = {
    {FAULT(unknown_type), BSVD_ERROR_TYPE, {0}},
    {FAULT(zero_type), BSVD_ERROR_TYPE, {0}},
    {FAULT(other_type), BSVD_ERROR_TYPE, LEADS},
    {FAULT(negative_rows), BSVD_ERROR_SHAPE, {0}},
    {FAULT(negative_cols), BSVD_ERROR_SHAPE, {0}},
    {FAULT(negative_count), BSVD_ERROR_SHAPE, {0}},
    {FAULT(negative_dims), BSVD_ERROR_SHAPE, {0}},
    {FAULT(five_dims), BSVD_ERROR_SHAPE, {0}},
    {FAULT(other_count), BSVD_ERROR_SHAPE, LEADS},
    {FAULT(more_dims), BSVD_ERROR_SHAPE, LEADS},
    {FAULT(more_rows), BSVD_ERROR_SHAPE, {BIT(A), BIT(U), BIT(A)}},
    {FAULT(more_cols), BSVD_ERROR_SHAPE, {BIT(A), BIT(VH), BIT(A) | BIT(B)}},
    {FAULT(huge_row_stride), BSVD_ERROR_STRIDE, {0}},
    {FAULT(lowest_row_stride), BSVD_ERROR_STRIDE, {0}},
    {FAULT(huge_col_stride), BSVD_ERROR_STRIDE, {VECTORS, VECTORS, 0}},
    {FAULT(wrapping_batch_stride), BSVD_ERROR_STRIDE, {0}},
    {FAULT(below_address_zero), BSVD_ERROR_STRIDE, {0}},
    {FAULT(null_data), BSVD_ERROR_POINTER, {0}},
    {FAULT(misaligned), BSVD_ERROR_POINTER, {0}},
};

/* A query checks shapes and types as the call does, and ignores pointers and strides. */
static void check_query(const arguments *args, bsvd_code of_call, const char *name) {
    size_t bytes = 77;
    const bsvd_code code = query_workspace(args, &bytes);
    if (of_call == BSVD_ERROR_POINTER || of_call == BSVD_ERROR_STRIDE)
        expect_ok(code);
    else
        expect_error(code, of_call, name);
    require(bytes == (code == BSVD_OK ? 0 : 77), "the query gave %zu bytes", bytes);
}

static void check_bad(const call *c, const arguments *args, bsvd_code code, argument which) {
    expect_refused(c, args, code, argument_name(which));
    check_query(args, code, argument_name(which));
}

START_TEST(each_fault_in_each_argument) {
    const struct fault *fault = &faults[_i];
    for (operation op = 0; op < OP_COUNT; op++) {
        call c = call_new(plain_problem(op, 5, size), (setup){0});
        for (argument which = 0; which < ARG_STATUS; which++) {
            if (!is_present(c.source.arg[which]) || fault->exempt[op] >> which & 1)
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
    static const unsigned needed[OP_COUNT] = {BIT(A), BIT(U) | BIT(S) | BIT(VH),
                                              BIT(A) | BIT(B) | BIT(C)};
    call c = call_new(plain_problem(_i, 5, size), (setup){0});
    for (argument which = 0; which < ARG_STATUS; which++) {
        arguments args = c.args;
        args.batch[which] = (bsvd_batch){0};
        if (needed[_i] >> which & 1)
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
    check_bad(&c, &args, BSVD_ERROR_SHAPE, _i == OP_SVD ? ARG_A : _i == OP_MATMUL ? ARG_C : ARG_U);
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

void bad_batches_tests(TCase *tests) {
    tcase_add_loop_test(tests, each_fault_in_each_argument, 0, LENGTH(faults));
    tcase_add_loop_test(tests, a_missing_argument, 0, OP_COUNT);
    tcase_add_loop_test(tests, a_misaligned_status, OP_SVD, OP_MATMUL);
    tcase_add_loop_test(tests, more_matrices_than_64_bits_count, 0, OP_COUNT);
    tcase_add_test(tests, a_short_side_above_the_limit);
    tcase_add_test(tests, shapes_that_do_not_fit_together);
}
