/* An output may interleave with other arguments, but may share no element with them or itself. */
#include "suites.h"

#include "support/random.h"

enum { COUNT = 5, SIDE = 3, SLOT = SIDE * SIDE };

/* No argument is larger than SIDE x SIDE. */
static problem square_problem(operation op) {
    describe("%s", operation_name(op));
    return plain_problem(op, COUNT, (shape){SIDE, op == OP_JACOBIAN ? 1 : SIDE});
}

static bool writes(problem p, argument which) {
    return is_present(p.arg[which]) && is_output(p.op, which);
}

static char *moved(void *data, int64_t elements) {
    return (char *)data + elements * (int64_t)dtype_size(precision);
}

START_TEST(an_output_over_itself) {
    static const int64_t strides[][3] = {
        {0, SIDE, 1}, {SLOT, 0, 1}, {2, 1, 100}, {-2, 1, 100}, {40, 80, 1}};
    call c = call_new(square_problem(_i), (setup){0});
    for (argument which = 0; which < ARG_STATUS; which++) {
        /* Only a batch stride of 0 brings 1x1 matrices together. */
        const int cases = which == ARG_SCALE ? 1 : LENGTH(strides);
        for (int i = 0; writes(c.source, which) && i < cases; i++) {
            detail("%s, case %d", argument_name(which), i);
            arguments args = c.args;
            args.batch[which].batch_stride[0] = strides[i][0];
            args.batch[which].row_stride = strides[i][1];
            args.batch[which].col_stride = strides[i][2];
            expect_refused(&c, &args, BSVD_ERROR_OVERLAP, argument_name(which));
        }
    }
    call_free(&c);
}
END_TEST

/* The output starts at the other's first element, and then at its last. */
static void check_pair(const call *c, argument output, argument other) {
    const matrices m = c->source.arg[other];
    for (int at_end = 0; at_end < 2; at_end++) {
        detail("%s over %s", argument_name(output), argument_name(other));
        const size_t offset = at_end ? matrices_bytes(&m) - dtype_size(m.dtype) : 0;
        arguments args = c->args;
        args.batch[output].data = (char *)args.batch[other].data + offset;
        expect_refused(c, &args, BSVD_ERROR_OVERLAP, argument_name(output));
        expect_error(invoke(&args), BSVD_ERROR_OVERLAP, argument_name(other));
    }
}

START_TEST(an_output_over_another_argument) {
    call c = call_new(square_problem(_i), (setup){0});
    for (argument output = 0; output < ARG_COUNT; output++)
        for (argument other = 0; other < ARG_COUNT; other++)
            if (writes(c.source, output) && is_present(c.source.arg[other]) && other != output)
                check_pair(&c, output, other);
    call_free(&c);
}
END_TEST

START_TEST(inputs_may_share_memory) {
    const problem forward = solve(square_problem(OP_SVD));
    const problem expected = solve(backward_of(forward, forward.u, forward.s, forward.vh));
    call c = call_new(expected, (setup){0});
    for (int i = 0; i < 3; i++)
        c.args.batch[ARG_GRAD_U + i] = c.args.batch[ARG_U + i];
    expect_same_outputs(call_run(&c), expected);
}
END_TEST

/* One record for each matrix holds all arguments: one after another, or entry by entry. */
typedef struct record_layout {
    int64_t between_arguments, between_entries;
} record_layout;

static matrices records_of(problem p, record_layout form, bool with_outputs) {
    const matrices records = filled(COUNT, ARG_STATUS * SLOT, 1, -7);
    for (argument which = 0; which < ARG_STATUS; which++) {
        const matrices m = with_outputs || !is_output(p.op, which) ? p.arg[which] : ABSENT;
        FOR_ENTRIES(m, index, i, j) {
            const int64_t at =
                which * form.between_arguments + (i * SIDE + j) * form.between_entries;
            set(records, index, at, 0, get(m, index, i, j));
        }
    }
    return records;
}

static void check_records(problem expected, record_layout form) {
    const matrices before = records_of(expected, form, false);
    const matrices after = records_of(expected, form, true);
    operand memory = operand_new("records", &tested, before, (placement){0});
    call apart = call_new(expected, (setup){0});
    arguments args = apart.args;
    for (argument which = 0; which < ARG_STATUS; which++) {
        if (!is_present(expected.arg[which]))
            continue;
        bsvd_batch *batch = &args.batch[which];
        *batch = matrices_batch(&expected.arg[which]);
        batch->data = moved(memory.batch.data, which * form.between_arguments);
        batch->batch_stride[0] = before.rows;
        batch->row_stride = SIDE * form.between_entries;
        batch->col_stride = form.between_entries;
    }
    expect_ok(invoke(&args));
    expect_same_bits("records", operand_fetch(&memory), after);
    operand_free(&memory);
    call_free(&apart);
}

START_TEST(an_array_of_structs_is_accepted) {
    const problem expected = solve(square_problem(_i));
    check_records(expected, (record_layout){SLOT, 1});
    check_records(expected, (record_layout){1, ARG_STATUS});
}
END_TEST

/* Of a long array of pairs, `a` takes every second first member and `c` the leading second ones. */
START_TEST(long_interleaved_batches_with_unequal_strides_are_accepted) {
    enum { MANY = 2500000 };
    operand pairs = operand_new("pairs", &tested, filled(1, 4 * MANY, 1, 3), (placement){0});
    bsvd_batch a = bsvd_row_major(pairs.batch.data, precision, MANY, 1, 1), c = a;
    a.batch_stride[0] = 4;
    c.batch_stride[0] = 2;
    c.data = moved(c.data, 1);
    expect_ok(bsvd_matmul(&tested, &a, &a, &c));
    const matrices expected = filled(1, 4 * MANY, 1, 3);
    for (int i = 0; i < MANY; i++)
        set(expected, 0, 2 * i + 1, 0, 9);
    expect_same_bits("pairs", operand_fetch(&pairs), expected);
    operand_free(&pairs);
}
END_TEST

enum { ARENA = 256, REACH = 12 };

/* Gives random strides to a batch of two 2x2 matrices, and counts its visits to each element. */
static bsvd_batch random_batch(rng *r, void *arena, int visits[ARENA]) {
    const int64_t start = ARENA / 2 - REACH + rng_below(r, 2 * REACH);
    bsvd_batch x = bsvd_row_major(moved(arena, start), precision, 2, 2, 2);
    x.batch_stride[0] = rng_below(r, 2 * REACH + 1) - REACH;
    x.row_stride = rng_below(r, 2 * REACH + 1) - REACH;
    x.col_stride = rng_below(r, 2 * REACH + 1) - REACH;
    for (int corner = 0; corner < 8; corner++)
        visits[start + (corner >> 2) * x.batch_stride[0] + (corner >> 1 & 1) * x.row_stride +
               (corner & 1) * x.col_stride]++;
    return x;
}

START_TEST(random_strides_are_refused_exactly_when_they_overlap) {
    rng r = rng_new(171, 0);
    operand arena = operand_new("arena", &tested, filled(1, ARENA, 1, 0), (placement){0});
    int refused = 0;
    for (int attempt = 0; attempt < 2000; attempt++) {
        describe("attempt %d", attempt);
        int reads[ARENA] = {0}, stores[ARENA] = {0};
        const bsvd_batch a = random_batch(&r, arena.batch.data, reads);
        const bsvd_batch c = random_batch(&r, arena.batch.data, stores);
        bool overlaps = false;
        for (int at = 0; at < ARENA; at++)
            overlaps |= stores[at] > 1 || (stores[at] && reads[at]);
        const bsvd_code code = bsvd_matmul(&tested, &a, &a, &c);
        if (overlaps)
            expect_error(code, BSVD_ERROR_OVERLAP, "c");
        else
            expect_ok(code);
        refused += overlaps;
    }
    require(refused > 200 && refused < 1800, "%d refusals are too one-sided a test", refused);
    expect_near("arena", operand_fetch(&arena), filled(1, ARENA, 1, 0), 0);
    operand_free(&arena);
}
END_TEST

void overlap_tests(TCase *tests) {
    tcase_add_loop_test(tests, an_output_over_itself, 0, OP_COUNT);
    tcase_add_loop_test(tests, an_output_over_another_argument, 0, OP_COUNT);
    tcase_add_test(tests, inputs_may_share_memory);
    tcase_add_loop_test(tests, an_array_of_structs_is_accepted, 0, OP_COUNT);
    tcase_add_test(tests, long_interleaved_batches_with_unequal_strides_are_accepted);
    tcase_add_test(tests, random_strides_are_refused_exactly_when_they_overlap);
}
