/* Offsets that do not fit in 32 bits. */
#include "suites.h"

#include "harness/transfer.h"
#include "support/device.h"

#include <sys/mman.h>

/* Each argument takes a slot in each of three slabs, which lie FAR elements apart. */
#define FAR ((INT64_C(1) << 31) + 1024)
enum { SIDE = 3, SLOT = 16, AXES = 3 };

/* Address space, of which the CPU backs only the pages that are touched. NULL without room. */
static void *reserve(size_t bytes) {
    void *memory = on_gpu() ? device_alloc(&tested, bytes)
                            : mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory && memory != MAP_FAILED)
        return memory;
    skip_aloud("a test of large offsets needs more memory than there is");
    return NULL;
}

static void release(void *memory, size_t bytes) {
    if (on_gpu())
        device_free(&tested, memory);
    else
        munmap(memory, bytes);
}

static void move_entries(const bsvd_batch *batch, matrices host, bool to_host) {
    const size_t size = dtype_size(precision);
    FOR_ENTRIES(host, index, i, j) {
        const int64_t at =
            index * batch->batch_stride[0] + i * batch->row_stride + j * batch->col_stride;
        char *place = (char *)batch->data + at * (int64_t)size;
        if (to_host)
            download(&tested, entry_at(host, index, i, j), place, size);
        else
            upload(&tested, place, entry_at(host, index, i, j), size);
    }
}

static void check_far_axis(char *memory, problem expected, int axis, int direction) {
    describe("%s, axis %d, direction %d", operation_name(expected.op), axis, direction);
    call c = call_new(expected, (setup){0});
    problem actual = expected;
    actual.status = ABSENT;
    for (argument which = 0; which < ARG_STATUS; which++) {
        const matrices m = expected.arg[which];
        if (!is_present(m))
            continue;
        bsvd_batch *batch = &c.args.batch[which];
        int64_t *strides[AXES] = {&batch->batch_stride[0], &batch->row_stride, &batch->col_stride};
        *strides[axis] = direction * FAR;
        *strides[(axis + 1) % AXES] = SIDE;
        *strides[(axis + 2) % AXES] = 1;
        const int64_t first = which * SLOT + (direction < 0 ? (SIDE - 1) * FAR : 0);
        batch->data = memory + first * (int64_t)dtype_size(precision);
        if (is_output(expected.op, which))
            actual.arg[which] = filled(m.count, m.rows, m.cols, NAN);
        move_entries(batch, actual.arg[which], false);
    }
    expect_ok(invoke(&c.args));
    for (argument which = 0; which < ARG_STATUS; which++)
        if (is_output(expected.op, which) && is_present(actual.arg[which]))
            move_entries(&c.args.batch[which], actual.arg[which], true);
    call_free(&c);
    expect_same_outputs(actual, expected);
}

START_TEST(large_strides) {
    const size_t bytes = (size_t)((SIDE - 1) * FAR + ARG_COUNT * SLOT) * dtype_size(precision);
    char *memory = reserve(bytes);
    if (!memory)
        return;
    for (operation op = 0; op < OP_COUNT; op++) {
        const problem expected =
            solve(plain_problem(op, SIDE, (shape){SIDE, op == OP_JACOBIAN ? 1 : SIDE}));
        for (int axis = 0; axis < AXES; axis++) {
            check_far_axis(memory, expected, axis, 1);
            check_far_axis(memory, expected, axis, -1);
        }
    }
    release(memory, bytes);
}
END_TEST

/* 2^31 elements are 33,554,432 of these matrices, which is not a multiple of PERIOD. */
enum { MANY = 40000000, PERIOD = 125 };

static char *last_period(const bsvd_batch *batch, matrices period) {
    return (char *)batch->data + (MANY / PERIOD - 1) * matrices_bytes(&period);
}

/* Runs `period` repeated to MANY matrices, and checks the last of them. */
static void check_many(problem period, arguments args) {
    describe("%s", operation_name(period.op));
    args.op = period.op;
    for (argument which = 0; which < ARG_STATUS; which++) {
        const matrices m = period.arg[which];
        if (is_present(m) && is_output(period.op, which))
            upload(&tested, last_period(&args.batch[which], m),
                   filled(PERIOD, m.rows, m.cols, NAN).data, matrices_bytes(&m));
    }
    expect_ok(invoke(&args));
    for (argument which = 0; which < ARG_STATUS; which++) {
        if (!is_present(period.arg[which]) || !is_output(period.op, which))
            continue;
        const matrices last = zeros_like(period.arg[which]);
        download(&tested, last.data, last_period(&args.batch[which], last), matrices_bytes(&last));
        expect_same_bits(argument_name(which), last, period.arg[which]);
    }
}

START_TEST(forty_million_8x8) {
    const problem forward = solve(svd_of(gaussian(PERIOD, 8, 8, 161)));
    const size_t period = matrices_bytes(&forward.a), square = MANY / PERIOD * period;
    const size_t bytes = 3 * square + square / 8;
    char *memory = reserve(bytes);
    if (!memory)
        return;
    upload_repeated(&tested, memory, forward.a.data, period, MANY / PERIOD);

    const bsvd_batch a = bsvd_row_major(memory, precision, MANY, 8, 8);
    const bsvd_batch u = bsvd_row_major(memory + square, precision, MANY, 8, 8);
    const bsvd_batch vh = bsvd_row_major(memory + 2 * square, precision, MANY, 8, 8);
    const bsvd_batch s = bsvd_vectors(memory + 3 * square, precision, MANY, 8);
    arguments args = {.context = tested,
                      .options = forward.options,
                      .batch = {[ARG_A] = a, [ARG_U] = u, [ARG_S] = s, [ARG_VH] = vh}};
    check_many(forward, args);

    /* The factors serve as cotangents and as operands, and A's memory takes the results. */
    args.batch[ARG_GRAD_U] = args.batch[ARG_B] = vh;
    args.batch[ARG_GRAD_VH] = args.batch[ARG_A] = u;
    args.batch[ARG_GRAD_S] = s;
    args.batch[ARG_GRAD_A] = args.batch[ARG_C] = a;
    check_many(solve(backward_of(forward, forward.vh, forward.s, forward.u)), args);
    check_many(solve(product_of(forward.u, forward.vh)), args);
    release(memory, bytes);
}
END_TEST

void offsets_tests(TCase *tests) {
    tcase_add_test(tests, large_strides);
    if (on_gpu())
        tcase_add_test(tests, forty_million_8x8);
}
