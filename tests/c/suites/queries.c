/* The answers of the workspace queries. They need no GPU, and are 0 in a build without CUDA. */
#include "suites.h"

static const bsvd_context gpu = {.size = sizeof gpu, .backend = BSVD_CUDA, .device = 1000};

static const int sides[] = {0,    1,    2,    3,    4,    9,    12,   16,    17,     31,     32,
                            33,   34,   40,   41,   52,   53,   63,   64,    65,     66,     100,
                            128,  129,  130,  131,  200,  256,  257,  400,   511,    512,    513,
                            1000, 1024, 1025, 2000, 4096, 4097, 8193, 16384, 262145, 1000000};
static const int64_t counts[] = {1, 8, 1000, 1000000};

static size_t asked(problem p, bsvd_context context) {
    const arguments args = arguments_for_query(p, context);
    size_t bytes = 1;
    expect_ok(query_workspace(&args, &bytes));
#ifndef BSVD_SUPPORT_CUDA
    require(bytes == 0, "%zu bytes in a build without CUDA", bytes);
#endif
    return bytes;
}

static matrices unset(int64_t count, int64_t rows, int64_t cols) {
    describe("%ld of %ldx%ld", count, rows, cols);
    return (matrices){NULL, precision, count, rows, cols};
}

static problem with_every_cotangent(problem f) { return backward_of(f, f.u, f.s, f.vh); }

static void check_forward(problem p, size_t most) {
    for (int skipped = 0; skipped < 4; skipped++) {
        problem some = p;
        some.u = skipped & 1 ? ABSENT : p.u;
        some.vh = skipped & 2 ? ABSENT : p.vh;
        detail("%s, flags %u, u %ldx%ld, vh %ldx%ld", dtype_name(p.a.dtype), p.options.flags,
               some.u.rows, some.u.cols, some.vh.rows, some.vh.cols);
        const size_t bytes = asked(some, gpu);
        require(bytes <= most, "%zu bytes, and not at most %zu", bytes, most);
    }
    require(asked(p, baseline) == 0 && asked(with_every_cotangent(p), baseline) == 0,
            "the CPU asks for a workspace");
}

static void check_shape(int64_t count, int rows, int cols) {
    const matrices a = unset(count, rows, cols);
    const bool small = rows <= SMALL_SIDE && cols <= SMALL_SIDE;
    const size_t fixed = rows > SMALL_SIDE && cols > SMALL_SIDE ? (size_t)768 << 20 : 0;
    const size_t most = small ? 0 : 2 * matrices_bytes(&a) + fixed;
    const problem forwards[] = {svd_of(a), rows == cols ? signed_svd_of(a) : full_svd_of(a)};
    for (int i = 0; i < LENGTH(forwards); i++) {
        check_forward(forwards[i], most);
        if (in_float32())
            check_forward(problem_converted(forwards[i], BSVD_FLOAT16), most);
        require(!small || asked(with_every_cotangent(forwards[i]), gpu) == 0,
                "the backward asks for a workspace");
    }
}

START_TEST(none_up_to_32x32_and_then_about_twice_the_input) {
    for (int rows = 0; rows <= 140; rows++)
        for (int cols = 0; cols <= 140; cols++)
            check_shape(counts[_i], rows, cols);
    for (int i = 0; i < LENGTH(sides); i++)
        for (int j = 0; j < LENGTH(sides); j++)
            if (smaller(sides[i], sides[j]) <= LARGEST_SHORT_SIDE)
                check_shape(counts[_i], sides[i], sides[j]);
}
END_TEST

static size_t asked_by(operation op, int64_t count, int64_t length, int64_t side) {
    const matrices a = unset(count, length, side);
    detail("%s", operation_name(op));
    if (op == OP_MATMUL)
        return asked(product_of((matrices){NULL, precision, count, side, length}, a), gpu);
    return asked(op == OP_SVD ? svd_of(a) : with_every_cotangent(svd_of(a)), gpu);
}

/* A short matrix may fit on the chip and ask for nothing, so the long side grows from 100,000. */
START_TEST(ten_times_the_work_asks_for_at_most_about_ten_times_as_much) {
    for (int i = 1; sides[i] <= LARGEST_SHORT_SIDE; i++) {
        for (int64_t length = 1000; length <= 10000000; length *= 10) {
            for (int64_t count = 1; count <= 1000; count *= 10) {
                const size_t more = asked_by(_i, 10 * count, length, sides[i]);
                const size_t longer = asked_by(_i, count, 10 * length, sides[i]);
                const size_t bytes = asked_by(_i, count, length, sides[i]);
                require(more <= 10 * bytes, "%zu bytes, and %zu for ten times the batch", bytes,
                        more);
                require(length < 100000 || longer <= 11 * bytes,
                        "%zu bytes, and %zu for ten times the long side", bytes, longer);
            }
        }
    }
}
END_TEST

START_TEST(an_empty_batch_asks_for_none) {
    require(asked_by(_i, 0, 100000, 70) == 0, "it asks for a workspace");
}
END_TEST

static problem geometry_query(operation op, int64_t count, int rows, int cols) {
    problem all = svd_of(unset(count, rows, cols));
    detail("%s", operation_name(op));
    all.x = all.y = all.points = all.v = all.grad_v = all.a;
    all.values = all.slopes = all.w = all.grad_w = all.s;
    const problem forward = problem_from(forward_op(op), all);
    FOR_PARAMETERS(forward.op, each) {
        if (each->role == OUTPUT && !stands_alone(op))
            all.arg[gradient_of(each->which)] = forward.arg[each->which];
    }
    return problem_from(op, all);
}

START_TEST(geometry_asks_only_on_a_gpu_and_for_large_matrices_or_points) {
    const operation op = forward_op(_i);
    for (int i = 1; i < LENGTH(sides); i++) {
        for (int j = 1; j < LENGTH(sides); j++) {
            const int m = sides[i], n = sides[j];
            if ((takes_points(op) ? n : smaller(m, n)) > LARGEST_SHORT_SIDE ||
                (needs_square(op) && m != n) ||
                (op == OP_JACOBIAN && (int64_t)m * n > LARGEST_JACOBIAN_SIDE))
                continue;
            const problem p = geometry_query(_i, 1000, m, n);
            const bool may_ask =
                takes_points(op) || larger(m, n) > SMALL_SIDE || (op == OP_JACOBIAN && m * n > 64);
            require(asked(p, baseline) == 0, "the CPU asks for a workspace");
            require(asked(p, gpu) == 0 || may_ask, "a small matrix asks for a workspace");
            require(asked(geometry_query(_i, 0, m, n), gpu) == 0,
                    "an empty batch asks for a workspace");
        }
    }
}
END_TEST

START_TEST(a_call_by_name_refuses_other_names) {
    const bsvd_batch *const none[MOST_PARAMETERS] = {0};
    size_t bytes = 7;
    ck_assert_ptr_null(bsvd_operation_at(-1));
    ck_assert_ptr_null(bsvd_operation_at(OP_COUNT));
    expect_error(bsvd_call("svd", NULL, none, NULL, NULL), BSVD_ERROR_ARGUMENT, "name is svd");
    expect_error(bsvd_call(NULL, NULL, none, NULL, NULL), BSVD_ERROR_ARGUMENT, "name is NULL");
    expect_error(bsvd_call_workspace("bsvd_svd", NULL, NULL, NULL, &bytes), BSVD_ERROR_ARGUMENT,
                 "batches");
    ck_assert_uint_eq(bytes, 7);
}
END_TEST

void queries_tests(TCase *tests) {
    tcase_add_test(tests, a_call_by_name_refuses_other_names);
    tcase_add_loop_test(tests, none_up_to_32x32_and_then_about_twice_the_input, 0, LENGTH(counts));
    tcase_add_loop_test(tests, ten_times_the_work_asks_for_at_most_about_ten_times_as_much, 0,
                        FIRST_GEOMETRY);
    tcase_add_loop_test(tests, an_empty_batch_asks_for_none, 0, FIRST_GEOMETRY);
    tcase_add_loop_test(tests, geometry_asks_only_on_a_gpu_and_for_large_matrices_or_points,
                        FIRST_GEOMETRY, OP_COUNT);
}
