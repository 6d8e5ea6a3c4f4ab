/* Shapes above 32x32, on both sides of each change of kernel or of the order of sums, tall and
 * wide: each is decomposed correctly, and with the baseline's bits, forward and backward. */
#include "suites.h"

static const shape shapes[] = {
    /* QR first. The number of chains in a sum doubles after 32, 64, 128, ... rows. */
    {33, 1},
    {33, 3},
    {64, 2},
    {65, 4},
    {128, 3},
    {129, 5},
    {100, 9},
    {64, 16},
    {200, 12},
    {33, 32},
    {256, 6},
    {257, 3},
    {512, 3},
    {513, 2},
    {1024, 4},
    {1025, 7},
    {2048, 1},
    {2049, 3},
    {4096, 2},
    {4097, 3},
    {8193, 5},
    {500, 32},
    {700, 20},
    {4100, 17},
    {16384, 10},
    {70000, 3},
    {262144, 1},
    {262145, 2},
    /* Up to 64 columns, and above 64 rows with QR first. */
    {33, 33},
    {40, 40},
    {41, 33},
    {41, 41},
    {48, 48},
    {49, 40},
    {56, 56},
    {57, 57},
    {64, 33},
    {64, 64},
    {65, 33},
    {65, 64},
    {600, 41},
    {4097, 33},
    /* More columns, with QR first above twice as many rows or a little sooner. */
    {65, 65},
    {70, 66},
    {130, 65},
    {131, 65},
    {100, 100},
    {128, 128},
    {177, 97},
    {200, 129},
    {600, 70},
};

/* A baseline on a CPU is portable, so there a costly shape gets fewer matrices. */
static int64_t distinct_count(shape size) {
    if (!is_costly(size))
        return SAMPLE_MATRICES;
    if (short_side(size) >= 100 || size.rows * size.cols > 100000)
        return on_gpu() ? 3 : 1;
    return on_gpu() ? SAMPLE_MATRICES : 2;
}

/* In a batch that starts a second SIMD group or block, and one by itself. */
static void expect_baseline_bits(problem reference) {
    const shape size = problem_shape(reference);
    const int64_t distinct = problem_count(reference), entries = size.rows * size.cols;
    const int64_t count = entries <= 1100 ? 37 : entries <= 4096 ? 9 : distinct;
    expect_repeats(problem_cycled(reference, 0, count), (setup){0});
    if (count > 1)
        expect_repeats(problem_cycled(reference, distinct - 1, 1),
                       (setup){.inputs = COL_MAJOR, .outputs = PADDED});
}

static void check_both_ways(const char *what, problem forward) {
    detail("%s", what);
    expect_baseline_bits(forward);
    detail("backward of %s", what);
    expect_baseline_bits(solve_on_baseline(random_backward_of(forward, 181)));
}

static void check_shape(shape size, uint64_t seed) {
    describe("%dx%d", size.rows, size.cols);
    const matrices a = assorted(distinct_count(size), size, seed);
    const problem other = solve_on_baseline(other_svd_of(a));
    if (on_portable()) {
        expect_valid_svd(other);
        return;
    }
    check_both_ways(a.rows == a.cols ? "signed" : "the largest factors", other);
    if (a.rows == a.cols)
        check_both_ways("thin", solve_on_baseline(svd_of(a)));
    else if (full_is_cheap(size))
        check_both_ways("thin", thin_part(other));
}

START_TEST(tall_and_wide) {
    check_shape(shapes[_i], (uint64_t)_i);
    if (shapes[_i].rows != shapes[_i].cols)
        check_shape(turned(shapes[_i]), (uint64_t)_i + 1);
}
END_TEST

/* On both sides of each change in how a GPU's warp holds a tall matrix. */
static const int warp_rows[] = {33, 64, 65, 128, 129, 256, 257, 512};
static const int warp_cols[] = {1, 2, 3, 4, 5, 6, 7, 9, 10, 11, 12, 13, 16, 17, 20, 21, 32};

/* Each row comes again negated, so the entries that decide a long vector's sign tie. */
static matrices with_mirrored_rows(matrices a) {
    FOR_ENTRIES(a, index, i, j) {
        if (index < 2 && 2 * i >= a.rows)
            set(a, index, i, j, -get(a, index, a.rows - 1 - i, j));
    }
    return a;
}

START_TEST(tall_within_a_warp) {
    for (int k = 0; k < LENGTH(warp_cols); k++) {
        const shape size = {warp_rows[_i], warp_cols[k]};
        const matrices a = with_mirrored_rows(assorted(7, size, (uint64_t)k));
        for (int wide = 0; wide < 2; wide++) {
            const int turn = _i + k + wide;
            const layout order = (layout)(turn % BROADCAST);
            problem p = svd_of(wide ? transposed(a) : a);
            if (in_float32() && turn % 5 == 0)
                p = problem_converted(p, turn % 2 ? BSVD_FLOAT16 : BSVD_BFLOAT16);
            describe("%dx%d, %s", size.rows, size.cols, wide ? "transposed" : "tall");
            p = problem_cycled(solve_on_baseline(p), 0, 19);
            expect_repeats(p, (setup){0});
            detail("%s", layout_name(order));
            expect_repeats(p, (setup){.inputs = order, .outputs = order});
            detail("without %s", k % 2 ? "u" : "vh");
            p.arg[k % 2 ? ARG_U : ARG_VH] = ABSENT;
            expect_repeats(p, (setup){0});
        }
    }
}
END_TEST

static const shape long_shapes[] = {{200, 9}, {3, 304}, {513, 2}, {34, 260}, {4097, 2}};

/* The backward of full factors takes the cube of the long side. */
START_TEST(long_full_factors) {
    const shape size = long_shapes[_i];
    describe("%dx%d", size.rows, size.cols);
    const matrices a = gaussian(1, size.rows, size.cols, 182);
    const problem full = solve(full_svd_of(a));
    expect_repeats(thin_part(full), (setup){0});
    expect_repeats(full, (setup){.context = &baseline});
    if (long_side(size) > 1000)
        return;
    expect_valid_svd(full);
    expect_repeats(solve(random_backward_of(full, 183)), (setup){.context = &baseline});
}
END_TEST

static const shape largest[] = {{256, 256}, {LARGEST_SHORT_SIDE, LARGEST_SHORT_SIDE + 1}};

START_TEST(the_most_columns) {
    const shape size = largest[_i];
    describe("%dx%d", size.rows, size.cols);
    const problem forward = solve(full_svd_of(gaussian(1, size.rows, size.cols, 184)));
    expect_valid_svd(forward);
    const problem backward = solve(random_backward_of(forward, 185));
    expect_finite("grad_a", backward.grad_a);
    if (on_gpu()) {
        expect_repeats(forward, (setup){.context = &baseline});
        expect_repeats(backward, (setup){.context = &baseline});
    }
}
END_TEST

void large_shapes_tests(TCase *tests) {
    tcase_add_loop_test(tests, tall_and_wide, 0, LENGTH(shapes));
    tcase_add_loop_test(tests, long_full_factors, 0,
                        LENGTH(long_shapes) - !(on_gpu() && in_float32()));
    if (on_gpu())
        tcase_add_loop_test(tests, tall_within_a_warp, 0, LENGTH(warp_rows));
    if (!on_portable())
        tcase_add_loop_test(tests, the_most_columns, 0, LENGTH(largest));
}
