/* The ways in which the CPU fills its SIMD lanes all give the portable back end's bits. Each
 * argument is an allocation of exactly its size, so that AddressSanitizer sees any access past an
 * end. */
#include "suites.h"

/* Distinct matrices in a batch: a prime, so that each comes to every position of a lane. */
enum { DISTINCT = 11 };

/* Entries that leave every remainder of a piece; fixed sizes, and several groups side by side; a
 * QR; and matrices that are swept in bands. */
static const shape packed[] = {{1, 1}, {2, 1}, {1, 3}, {2, 2}, {3, 2},  {3, 3},  {4, 4},  {2, 5},
                               {5, 5}, {9, 3}, {7, 6}, {7, 9}, {35, 3}, {5, 34}, {32, 23}};

static problem packed_sample(shape size) {
    describe("%dx%d", size.rows, size.cols);
    return solve_on_baseline(svd_of(assorted(DISTINCT, size, 171)));
}

static bool is_small(shape size) { return size.rows * size.cols <= 64; }

/* Around every width of a lane, and every number of groups side by side. */
START_TEST(whole_and_partial_groups) {
    static const int counts[] = {1,  2,  3,  4,  5,  7,  8,  9,   12,  15, 16,
                                 17, 24, 32, 33, 48, 64, 65, 113, 128, 263};
    const problem p = packed_sample(packed[_i]);
    for (int i = 0; i < LENGTH(counts) && (is_small(packed[_i]) || counts[i] < 24); i++) {
        detail("%d matrices", counts[i]);
        const layout order = i % 2 ? ROW_MAJOR : COL_MAJOR;
        expect_repeats(problem_cycled(p, i, counts[i]),
                       (setup){.inputs = order, .outputs = order, .exact = true});
    }
}
END_TEST

/* In a nested batch, some groups lie within the last dimension and some run over its end. */
START_TEST(groups_in_any_layout) {
    const problem p = packed_sample(packed[_i]);
    const problem backward = solve_on_baseline(random_backward_of(p, 172));
    for (layout order = 0; order < BROADCAST; order++) {
        setup way = {.inputs = order, .outputs = order, .exact = true};
        detail("%s", layout_name(order));
        expect_repeats(problem_cycled(p, 0, 32), way);
        expect_repeats(problem_cycled(backward, 0, 16), way);
        way.nested = true;
        if (is_small(packed[_i]))
            expect_repeats(problem_cycled(p, 0, NESTING * 21), way);
    }
    detail("broadcast");
    expect_repeats(problem_cycled(problem_cycled(p, 0, 1), 0, 32),
                   (setup){.inputs = BROADCAST, .exact = true});
}
END_TEST

static void expect_alone(const char *what, problem p) {
    detail("%s", what);
    expect_repeats(solve_on_baseline(p), (setup){.exact = true});
}

static problem with_sweeps(problem p, int sweeps) {
    p.options.max_sweeps = sweeps;
    return p;
}

/* Three matrices go one at a time, with their columns across a lane. The row of seats ends in
 * another place for each count of columns, and is read backwards in every other sweep. */
START_TEST(columns_across_a_lane) {
    const shape size = {_i + _i % 3, _i};
    describe("%dx%d", size.rows, size.cols);
    const matrices all = assorted(9, size, (uint64_t)_i);
    const bool is_quick = _i <= SMALL_SIDE + 2;
    for (int first = 0; first < 9; first += 3)
        if (is_quick || first / 3 == _i / 3 % 3)
            expect_alone("thin", svd_of(cycled(all, first, 3)));
    const matrices one = cycled(all, 0, 1);
    expect_alone("one sweep", with_sweeps(svd_of(one), 1));
    expect_alone("wide, two sweeps", with_sweeps(other_svd_of(transposed(one)), 2));
    problem values = with_sweeps(svd_of(one), 3);
    values.u = ABSENT;
    expect_alone("without u", values);
    values.vh = ABSENT;
    expect_alone("s alone", values);
}
END_TEST

/* It has a kernel to itself. */
START_TEST(one_3x3) {
    const matrices all = assorted(60, (shape){3, 3}, 174);
    for (int index = 0; index < all.count; index++) {
        describe("matrix %d", index);
        const matrices a = cycled(all, index, 1);
        const problem p = solve_on_baseline(with_sweeps(svd_of(a), index % 5 == 4));
        const layout order = (layout)(index % BROADCAST);
        expect_repeats(p, (setup){.inputs = order, .outputs = order, .exact = true});
        expect_alone("signed", signed_svd_of(a));
        problem part = svd_of(a);
        part.u = ABSENT;
        part.arg[index % 2 ? ARG_VH : ARG_STATUS] = ABSENT;
        expect_alone("without some outputs", part);
        if (in_float32())
            expect_alone("16 bits", problem_converted(svd_of(a), BSVD_BFLOAT16));
    }
}
END_TEST

/* More pairs in a step than go side by side, and the most rows for a count of columns. */
START_TEST(many_columns_across_a_lane) {
    static const shape sizes[] = {{64, 33}, {130, 65}, {97, 97}, {161, 161}};
    describe("%dx%d", sizes[_i].rows, sizes[_i].cols);
    expect_alone("", with_sweeps(svd_of(gaussian(1, sizes[_i].rows, sizes[_i].cols, 173)), 2));
}
END_TEST

void simd_tests(TCase *tests) {
    tcase_add_loop_test(tests, whole_and_partial_groups, 0, LENGTH(packed));
    tcase_add_loop_test(tests, groups_in_any_layout, 0, LENGTH(packed));
    tcase_add_loop_test(tests, columns_across_a_lane, 6, 67);
    tcase_add_test(tests, one_3x3);
    tcase_add_loop_test(tests, many_columns_across_a_lane, 0, 4);
}
