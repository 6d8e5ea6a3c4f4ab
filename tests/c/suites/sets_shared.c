/* The gradient of a row that several sets pick is their sum, whatever their order and the threads.
 */
#include "suites.h"

static const setup plainly = {0};

static matrices reversed_rows(matrices m) {
    const matrices out = copied(m);
    for (int64_t i = 0; i < m.rows; i++)
        memcpy(entry_at(out, 0, i, 0), entry_at(m, 0, m.rows - 1 - i, 0),
               (size_t)m.cols * dtype_size(m.dtype));
    return out;
}

/* Each matrix of a batch becomes a row of one. */
static matrices reversed_matrices(matrices m) {
    m.data = reversed_rows((matrices){m.data, m.dtype, 1, m.count, m.rows * m.cols}).data;
    return m;
}

/* For one table and a matrix of indices. */
static void expect_same_in_reverse(problem solved) {
    detail("the sets in reverse");
    problem p = solved;
    p.indices = reversed_rows(p.indices);
    p.weights = reversed_rows(p.weights);
    p.grad_weights = reversed_rows(p.grad_weights);
    p.status = reversed_matrices(p.status);
    FOR_PARAMETERS(p.op, each) {
        if (each->is_per_set)
            p.arg[each->which] = reversed_matrices(p.arg[each->which]);
    }
    expect_repeats(p, plainly);
}

static void expect_same_on_any_threads(problem solved) {
    for (int threads = 2; threads <= 5; threads += 3) {
        detail("%s, %d threads", operation_name(solved.op), threads);
        bsvd_context context = tested;
        context.threads = threads;
        expect_repeats(solved, (setup){.context = &context});
    }
}

/* A set may also pick a row twice. */
START_TEST(a_row_gets_the_sum_of_its_terms) {
    const selector by = _i / SET_OPERATIONS % 2 ? BY_BOTH : BY_INDICES;
    const grouping g = {set_operation(_i),
                        BSVD_FIT_SCALE,
                        2 + _i / SET_OPERATIONS,
                        by,
                        _i % 4,
                        .tables = by == BY_BOTH ? 2 : 1,
                        .shared_rows = 150};
    const problem p =
        solve_and_check_sets(sets_of(g, SET_SIZES(6, 40, 300, 7, 9, 100, 17)), plainly);
    expect_repeats(p, (setup){.context = &baseline});
    if (by == BY_INDICES)
        expect_same_in_reverse(p);
}
END_TEST

/* The sets' cotangents, and so their terms, span more than the digits of the type. */
static problem with_graded_cotangents(problem p) {
    FOR_PARAMETERS(p.op, each) {
        const matrices m = each->is_per_set ? p.arg[each->which] : ABSENT;
        FOR_ENTRIES(m, index, i, j) {
            set(m, index, i, j,
                ldexp(get(m, index, i, j), -(int)(index * 7 % 80) * (index % 3 > 0)));
        }
    }
    return p;
}

START_TEST(a_hub_that_thousands_of_sets_pick) {
    const grouping g = {set_operation(_i), 0, 3, BY_INDICES, .shared_rows = 3000};
    problem p = with_graded_cotangents(sets_of(g, cycled_sizes(SET_SIZES(6, 5), 2100)));
    for (int64_t b = 0; b < p.indices.rows; b++)
        set_integer(p.indices, 0, b * p.indices.cols + b % 5, 17);
    p = solve(p);
    expect_set_by_set(p);
    expect_same_in_reverse(p);
    if (on_gpu())
        expect_repeats(p, (setup){.context = &baseline});
    else
        expect_same_on_any_threads(p);
}
END_TEST

/* Two sets of the same rows have opposite cotangents. */
START_TEST(opposite_terms_leave_zero) {
    problem p = sets_of((grouping){set_operation(_i), 0, 3, .by = BY_INDICES}, SET_SIZES(20, 20));
    for (int64_t at = 0; at < p.indices.cols; at++)
        set_integer(p.indices, 0, p.indices.cols + at, get_integer(p.indices, 0, at));
    p.weights = ABSENT;
    FOR_PARAMETERS(p.op, each) {
        const matrices m = each->is_per_set ? matrices_view(&p.arg[each->which], 0, 1) : ABSENT;
        FOR_ENTRIES(m, index, i, j) { set(m, 1, i, j, -get(m, index, i, j)); }
    }
    const matrices gradient = solve(p).arg[gradient_of(lead_of(p.op))];
    expect_same_bits("the gradient", gradient, zeros_like(gradient));
}
END_TEST

START_TEST(threads_change_no_bit) {
    const grouping g = {set_operation(_i),
                        0,
                        _i < SET_OPERATIONS ? 3 : 5,
                        _i < SET_OPERATIONS ? BY_BOTH : BY_OFFSETS,
                        HOLES,
                        .shared_rows = 1000};
    const problem p = sets_of(g, cycled_sizes(SET_SIZES(30, 4, 1100, 9, 70, 3, 260, 12), 80));
    check_both_directions(p, expect_same_on_any_threads);
}
END_TEST

void sets_shared_tests(TCase *tests) {
    tcase_add_loop_test(tests, a_row_gets_the_sum_of_its_terms, 0, 4 * SET_OPERATIONS);
    tcase_add_loop_test(tests, a_hub_that_thousands_of_sets_pick, 0, SET_OPERATIONS);
    tcase_add_loop_test(tests, opposite_terms_leave_zero, 0, SET_OPERATIONS);
    if (!on_gpu())
        tcase_add_loop_test(tests, threads_change_no_bit, 0, SET_OPERATIONS + 1);
}
