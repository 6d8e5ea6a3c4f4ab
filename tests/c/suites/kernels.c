/* Launches every kind of GPU kernel on a small batch, each argument in an allocation of exactly its
 * size, so that compute-sanitizer or AddressSanitizer sees any access past an end. */
#include "suites.h"

#include "cuda/tuning.h"
#include "harness/transfer.h"

/* Fused; QR in a warp, in panels, in a block and over many blocks; up to 64 columns. */
static const shape large[] = {
    {33, 1},   {50, 3},     {128, 4}, {100, 9}, {40, 17}, {512, 2},  {400, 32}, {513, 3}, {4096, 2},
    {4097, 3}, {262145, 1}, {33, 33}, {40, 40}, {48, 41}, {56, 49},  {64, 64},  {65, 33}, {200, 12},
    {300, 6},  {70, 16},    {66, 21}, {257, 5}, {34, 10}, {129, 50}, {1000, 19}};

/* Runs a problem dense and strided, and gives the result. */
static problem run_both_ways(const char *what, problem p) {
    detail("%s", what);
    const problem dense = solve_with(p, (setup){.exact = true});
    expect_repeats(dense, (setup){.inputs = REVERSED, .outputs = SPREAD, .exact = true});
    return dense;
}

static problem run_once(const char *what, problem p, layout order) {
    detail("%s", what);
    const problem solved = solve_with(p, (setup){.inputs = order, .outputs = order, .exact = true});
    expect_repeats(solved, (setup){.context = &baseline});
    return solved;
}

static problem without(problem p, argument first, argument second) {
    p.arg[first] = p.arg[second] = ABSENT;
    return p;
}

/* Small matrices get a thread each, so it takes more of them to start a second warp. */
static matrices small_batch(shape size) {
    describe("%dx%d", size.rows, size.cols);
    const int entries = size.rows * size.cols, count = entries <= 64 ? 37 : entries <= 2048 ? 5 : 2;
    return cycled(assorted(5, size, 151), count < 5 ? 1 : 0, count);
}

/* Further sweeps repeat the same accesses, which is slow under a checker. */
static problem limited(problem p) {
    p.options.max_sweeps = p.s.rows >= GUESS_SIDE ? 1 : p.s.rows > 8 ? 2 : 0;
    return p;
}

static void run_thin(shape size, bsvd_dtype half) {
    const problem thin = run_both_ways("thin", limited(svd_of(small_batch(size))));
    const problem backward = run_both_ways("backward of thin", random_backward_of(thin, 152));
    run_once("s alone", without(thin, ARG_U, ARG_VH), COL_MAJOR);
    if (in_float32()) {
        run_once(dtype_name(half), problem_converted(thin, half), UNALIGNED);
        run_once("backward in 16 bits", problem_converted(backward, half), UNALIGNED);
    }
}

static void run_other(shape size, layout order) {
    const problem other =
        run_once("signed or full", limited(other_svd_of(small_batch(size))), order);
    run_once("its backward", random_backward_of(other, 153), order);
    run_once("without u", without(other, ARG_U, ARG_STATUS), ROW_MAJOR);
    run_once("backward of s alone", backward_of(other, ABSENT, other.s, ABSENT), order);
}

static bsvd_dtype either_half(int number) { return number % 2 ? BSVD_FLOAT16 : BSVD_BFLOAT16; }

/* A class's longest sides fill its kernel, and shorter ones leave padding. */
START_TEST(small_decompositions) {
    const kernel_class c = KERNEL_CLASSES[_i];
    const shape size = {c.rows,
                        c.family == SVD_TEAM && c.cols >= GUESS_COLS ? GUESS_COLS - 1 : c.cols};
    const shape padded = {size.cols - (size.cols > 6), size.rows - 1};
    run_thin(size, either_half(_i));
    run_once("wide and padded", limited(svd_of(small_batch(padded))), COL_MAJOR);
    run_other(size.rows == size.cols || _i % 2 ? size : padded, _i % 3 ? ROW_MAJOR : COL_MAJOR);
}
END_TEST

START_TEST(large_decompositions) {
    run_thin(large[_i], either_half(_i));
    run_other(turned(large[_i]), _i % 2 ? ROW_MAJOR : COL_MAJOR);
}
END_TEST

START_TEST(full_factors) {
    run_once("in a thread", full_svd_of(small_batch((shape){4, 3})), ROW_MAJOR);
    run_once("tall", full_svd_of(small_batch((shape){513, 2})), ROW_MAJOR);
}
END_TEST

/* Copies of assorted matrices, some with a cotangent that is not finite. */
static void check_backward(shape size, int64_t count) {
    describe("%dx%d", size.rows, size.cols);
    const int64_t distinct = smaller(count, 7);
    const problem forward = solve_on_baseline(svd_of(assorted(distinct, size, 159)));
    const problem all = random_backward_of(forward, 160);
    set(size.rows % 2 ? all.grad_u : all.grad_vh, distinct - 1, 0, 0, INFINITY);
    const problem cases[] = {all, without(all, ARG_GRAD_U, ARG_GRAD_VH),
                             without(all, ARG_GRAD_S, size.cols % 2 ? ARG_GRAD_U : ARG_GRAD_VH)};
    const setup ways[] = {{.exact = true},
                          {.inputs = COL_MAJOR, .outputs = COL_MAJOR, .exact = true},
                          {.inputs = BATCH_INNERMOST, .outputs = REVERSED, .exact = true}};
    for (int i = 0; i < LENGTH(cases); i++) {
        const problem expected = problem_cycled(solve_on_baseline(cases[i]), 0, count);
        for (int way = 0; way < (i == 0 ? LENGTH(ways) : 1); way++) {
            detail("case %d, %s inputs", i, layout_name(ways[way].inputs));
            expect_repeats(expected, ways[way]);
        }
    }
}

/* Each shape up to 9x9 has a kernel, which copies a full block and the last one differently. */
START_TEST(backward_by_lines) {
    for (int cols = 1; cols <= _i; cols++)
        check_backward((shape){_i, cols}, _i * cols <= 12 ? 131 : 67);
}
END_TEST

/* Each side of a patch, full and padded; several chunks of rows; more shared memory than every GPU
 * has. */
static const shape in_patches[] = {{12, 2},  {11, 1},  {130, 2}, {18, 18}, {17, 17}, {15, 3},
                                   {128, 3}, {9, 100}, {16, 16}, {31, 31}, {20, 8},  {132, 4},
                                   {10, 5},  {25, 25}, {130, 5}, {64, 64}, {61, 50}, {2900, 3}};

START_TEST(backward_by_patches) {
    const shape size = in_patches[_i];
    const int entries = size.rows * size.cols;
    check_backward(size, entries <= 64 ? 131 : entries <= 1024 ? 19 : 3);
}
END_TEST

static const struct {
    int count, rows, inner, cols;
} sizes[] = {{37, 1, 1, 1},    {37, 3, 0, 3},    {1031, 3, 3, 3},   {37, 13, 17, 3},
             {515, 16, 8, 16}, {37, 70, 3, 70},  {2, 8, 65, 8},     {37, 20, 8, 20},
             {2, 33, 17, 33},  {2, 20, 65, 20},  {2, 64, 36, 60},   {2, 30, 9, 27},
             {2, 28, 68, 32},  {2, 61, 65, 59},  {2, 70, 65, 70},   {2, 1, 4100, 1},
             {2, 13, 4100, 3}, {256, 2, 513, 2}, {128, 3, 4100, 3}, {256, 4, 600, 4}};

START_TEST(products) {
    const int m = sizes[_i].rows, k = sizes[_i].inner, n = sizes[_i].cols, count = sizes[_i].count;
    describe("%dx%d by %dx%d", m, k, k, n);
    const problem p =
        run_both_ways("", product_of(gaussian(count, m, k, 154), gaussian(count, k, n, 155)));
    run_once("batch innermost", p, BATCH_INNERMOST);
    if (in_float32())
        run_once("16 bits", problem_converted(p, either_half(_i)), UNALIGNED);
}
END_TEST

/* A batch whose last dimension is too short to fill a block. */
START_TEST(nested_products) {
    const int k = _i ? 65 : 3;
    const problem p = product_of(gaussian(NESTING, 3, k, 159), gaussian(NESTING, k, 3, 160));
    expect_repeats(solve_on_baseline(p), (setup){.inputs = PADDED, .nested = true, .exact = true});
}
END_TEST

START_TEST(long_products) {
    const matrices points = gaussian(1, 270001, 2, 156), turn = gaussian(1, 2, 2, 157);
    run_both_ways("many rows", product_of(points, turn));
    run_both_ways("many columns", product_of(turn, transposed(points)));
    run_both_ways("many vectors", product_of(turn, gaussian(5001, 2, 1, 163)));
    run_both_ways("a long sum", product_of(transposed(points), points));
}
END_TEST

/* Each size of tile with a whole tree of sums, which float32 also takes for 16 bits. Float64 takes
 * it only for a long sum with more than 2^16 outputs. */
START_TEST(long_products_in_tiles) {
    const int m = _i ? 160 : 256, n = _i ? 416 : 257;
    describe("%dx%d", m, n);
    run_once("", product_of(gaussian(1, m, 4097, 166), gaussian(1, 4097, n, 167)), ROW_MAJOR);
}
END_TEST

/* Rows so far apart that a GPU needs offsets of 64 bits. Nothing between them is touched. */
START_TEST(product_of_distant_rows) {
    const problem expected =
        solve_on_baseline(product_of(gaussian(1, 2, 5, 164), gaussian(1, 5, 3, 165)));
    const size_t apart = (size_t)1 << 29, size = dtype_size(precision);
    const size_t row = (size_t)expected.a.cols * size;
    char *memory = memory_take(&tested, apart * size + row, true);
    for (int i = 0; i < 2; i++)
        upload(&tested, memory + i * apart * size, entry_at(expected.a, 0, i, 0), row);
    call c = call_new(expected, (setup){.exact = true});
    c.args.batch[ARG_A].data = memory;
    c.args.batch[ARG_A].row_stride = (int64_t)apart;
    const problem actual = call_run(&c);
    memory_give(&tested, memory);
    expect_same_outputs(actual, expected);
}
END_TEST

START_TEST(empty_sides) {
    for (int side = 5; side <= 100; side += 95) {
        run_both_ways("no rows", full_svd_of(filled(3, 0, side, 0)));
        run_both_ways("no columns", full_svd_of(filled(3, side, 0, 0)));
    }
}
END_TEST

void kernels_tests(TCase *tests) {
    for (int k = 0; k < CLASS_COUNT; k++) {
        const kernel_family which = KERNEL_CLASSES[k].family;
        if (which == SVD_THREAD || which == SVD_TEAM || which == SVD_GUESS)
            tcase_add_loop_test(tests, small_decompositions, k, k + 1);
    }
    tcase_add_loop_test(tests, large_decompositions, 0, LENGTH(large));
    tcase_add_test(tests, full_factors);
    tcase_add_loop_test(tests, backward_by_lines, 1, 10);
    tcase_add_loop_test(tests, backward_by_patches, 0, LENGTH(in_patches));
    tcase_add_loop_test(tests, products, 0, LENGTH(sizes));
    tcase_add_loop_test(tests, nested_products, 0, 2);
    tcase_add_test(tests, long_products);
    if (on_gpu() && !in_float32())
        tcase_add_loop_test(tests, long_products_in_tiles, 0, 2);
    if (on_gpu())
        tcase_add_test(tests, product_of_distant_rows);
    tcase_add_test(tests, empty_sides);
}

/* The kernels for more than 64 columns are a suite of their own, because a checker takes long over
 * them. */
START_TEST(matrices_in_shared_memory) {
    run_once("thin", svd_of(small_batch((shape){70, 66})), ROW_MAJOR);
    run_once("full", limited(full_svd_of(small_batch((shape){66, 70}))), COL_MAJOR);
    run_once("signed", limited(other_svd_of(small_batch((shape){97, 97}))), ROW_MAJOR);
    run_once("after QR", limited(svd_of(small_batch((shape){131, 65}))), ROW_MAJOR);
    run_once("any pitch", svd_of(gaussian(1, 130, 129, 157)), ROW_MAJOR);
}
END_TEST

/* An H100 has not the shared memory for one of these matrices. */
START_TEST(matrices_in_the_workspace) {
    const int side = in_float32() ? 209 : 145;
    run_once("thin", svd_of(gaussian(1, side, side, 158)), ROW_MAJOR);
}
END_TEST

/* Every way to repair a guess, with each kind of step. */
START_TEST(repairs) {
    const shape size = _i ? (shape){67, 66} : (shape){37, 34};
    run_once("", svd_of(hard_to_guess(size)), ROW_MAJOR);
}
END_TEST

void large_kernels_tests(TCase *tests) {
    tcase_add_test(tests, matrices_in_shared_memory);
    tcase_add_test(tests, matrices_in_the_workspace);
    tcase_add_loop_test(tests, repairs, 0, 2);
}
