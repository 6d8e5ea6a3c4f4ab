/* Products: accuracy, IEEE behaviour, broadcasting, and an order set by the inner length alone. */
#include "suites.h"

#include "harness/transfer.h"

static const struct {
    int count, rows, inner, cols;
} sizes[] = {
    {300, 1, 1, 1},  {300, 2, 2, 2},  {300, 3, 3, 3},    {300, 3, 3, 1},   {300, 1, 3, 4},
    {70, 4, 4, 4},   {70, 9, 3, 3},   {70, 1, 9, 5},     {40, 8, 8, 8},    {20, 16, 16, 16},
    {9, 17, 5, 15},  {5, 32, 32, 32}, {3, 33, 31, 35},   {3, 64, 64, 64},  {2, 65, 65, 130},
    {2, 20, 63, 20}, {2, 20, 129, 9}, {2, 1000, 3, 3},   {2, 3, 3, 1000},  {5, 1, 4095, 1},
    {5, 3, 4096, 3}, {2, 2, 4097, 5}, {1, 18, 8200, 19}, {2, 3, 70001, 3}, {1, 2, 262209, 2},
};

static problem sized_product(int number) {
    const int count = sizes[number].count, k = sizes[number].inner;
    describe("%dx%d by %dx%d", sizes[number].rows, k, k, sizes[number].cols);
    return solve(product_of(gaussian(count, sizes[number].rows, k, 101),
                            gaussian(count, k, sizes[number].cols, 102)));
}

static matrices magnitudes(matrices m) {
    const matrices out = copied(m);
    FOR_ENTRIES(m, index, i, j) { set(out, index, i, j, fabs(get(m, index, i, j))); }
    return out;
}

START_TEST(accurate_and_the_same_as_the_baseline) {
    const problem p = sized_product(_i);
    const matrices exact = product(p.a, p.b), size = product(magnitudes(p.a), magnitudes(p.b));
    FOR_ENTRIES(p.c, index, i, j) {
        const double error = fabs(get(p.c, index, i, j) - get(exact, index, i, j));
        require(error <= 4 * eps() * get(size, index, i, j), "c[%ld](%ld, %ld) is off by %.3g",
                index, i, j, error);
    }
    expect_repeats(p, (setup){.context = &baseline});
}
END_TEST

START_TEST(an_entry_depends_on_its_row_and_column_alone) {
    const problem p = sized_product(_i);
    const int64_t i = p.c.rows - 1, j = p.c.cols / 2;
    const matrices row = block(p.a, i, 0, 1, p.a.cols), col = block(p.b, 0, j, p.b.rows, 1);
    expect_same_bits("a row", solve(product_of(row, p.b)).c, block(p.c, i, 0, 1, p.c.cols));
    expect_same_bits("a column", solve(product_of(p.a, col)).c, block(p.c, 0, j, p.c.rows, 1));
    expect_same_bits("an entry", solve(product_of(row, col)).c, block(p.c, i, j, 1, 1));
    expect_same_bits("the transpose", solve(product_of(transposed(p.b), transposed(p.a))).c,
                     transposed(p.c));

    bsvd_context threaded = tested;
    threaded.threads = 5;
    expect_repeats(p, (setup){.context = &threaded, .inputs = COL_MAJOR});
}
END_TEST

/* A short Gaussian sequence over and over, which is quicker to make than a long one. */
static matrices periodic(int64_t rows, int64_t cols, uint64_t seed) {
    const matrices entries = cycled(gaussian(10007, 1, 1, seed), 0, rows * cols);
    return (matrices){entries.data, precision, 1, rows, cols};
}

/* A GPU shares out a long sum when there are few outputs, and other kernels take many. */
START_TEST(a_long_sum_among_many_outputs) {
    static const int sides[] = {5, 17, 33}, inners[] = {600, 8200, 262209};
    for (int i = 0; i < LENGTH(inners); i++) {
        const int side = sides[_i];
        describe("%dx%d by %dx%d", side, inners[i], inners[i], side);
        const problem one =
            solve(product_of(periodic(side, inners[i], 105), periodic(inners[i], side, 106)));
        problem many = one;
        many.c = cycled(one.c, 0, 70000 / (side * side));
        expect_repeats(many, (setup){0});
    }
}
END_TEST

/* Batches that fill a GPU's blocks and leave the last one ragged, with every side of a thread's
 * square, lines that are whole vectors and not, and matrices that are cut into pieces. */
static const struct {
    int count, rows, inner, cols;
} crowds[] = {{140004, 2, 2, 2},  {60012, 3, 3, 3},   {9012, 4, 4, 4},   {6012, 5, 6, 7},
              {2052, 16, 16, 16}, {1044, 17, 17, 17}, {60, 30, 24, 28},  {1044, 128, 3, 3},
              {1044, 3, 130, 3},  {12, 2501, 3, 3},   {12, 4, 4, 2500},  {12, 44, 40, 48},
              {12, 64, 64, 64},   {12, 68, 132, 36},  {12, 61, 70, 125}, {12, 29, 31, 30},
              {264, 3, 1100, 3},  {264, 1, 4096, 2},  {132, 2, 4200, 3}, {264, 4, 513, 2},
              {264, 11, 520, 9}};

START_TEST(every_layout_of_a_crowd) {
    const int count = crowds[_i].count, k = crowds[_i].inner;
    describe("%dx%d by %dx%d", crowds[_i].rows, k, k, crowds[_i].cols);
    const problem p =
        solve_on_baseline(product_of(cycled(gaussian(7, crowds[_i].rows, k, 109), 0, count),
                                     cycled(gaussian(11, k, crowds[_i].cols, 110), 0, count)));
    for (layout order = 0; order < BROADCAST; order++) {
        detail("layout %d", order);
        expect_repeats(p, (setup){.inputs = order, .outputs = order});
        expect_repeats(problem_cycled(p, 0, count - 1), (setup){.inputs = order});
        expect_repeats(p, (setup){.inputs = order, .outputs = COL_MAJOR, .nested = true});
    }
}
END_TEST

/* A GPU reads the points once if both operands are the same memory. */
START_TEST(a_matrix_times_its_own_transpose) {
    const matrices points = gaussian(130, 4200, 3, 111);
    const problem p = solve_on_baseline(product_of(transposed(points), points));
    call c = call_new(p, (setup){.inputs = _i ? COL_MAJOR : ROW_MAJOR});
    bsvd_batch *a = &c.args.batch[ARG_A];
    const bsvd_batch *b = &c.args.batch[ARG_B];
    a->data = b->data;
    a->row_stride = b->col_stride;
    a->col_stride = b->row_stride;
    expect_same_outputs(call_run(&c), p);
}
END_TEST

START_TEST(a_single_operand_is_broadcast) {
    const problem p = sized_product(_i);
    const matrices a = cycled(p.a, 0, 1), b = cycled(p.b, 0, 1);
    expect_same_outputs(solve(product_of(a, p.b)), solve(product_of(cycled(a, 0, p.b.count), p.b)));
    expect_same_outputs(solve(product_of(p.a, b)), solve(product_of(p.a, cycled(b, 0, p.a.count))));
}
END_TEST

/* Batch sizes, aligned at the right as NumPy aligns them; 0 is a dimension that is missing. */
static const struct {
    int64_t a[4], b[4];
} broadcasts[] = {
    {{12, 1, 1, 1}, {12, 7, 12, 16}}, {{2, 1, 3, 1}, {1, 4, 1, 5}}, {{0, 0, 0, 5}, {2, 3, 4, 5}},
    {{0, 3, 1, 2}, {0, 0, 4, 1}},     {{0, 0, 0, 0}, {0, 0, 3, 2}}, {{0, 0, 6, 1}, {0, 0, 0, 0}},
};

static int64_t count_of(const int64_t dims[4]) {
    return larger(dims[0], 1) * larger(dims[1], 1) * larger(dims[2], 1) * larger(dims[3], 1);
}

static void reshape(bsvd_batch *batch, const int64_t dims[4]) {
    int64_t stride = batch->rows * batch->cols * count_of(dims);
    batch->batch_dims = 0;
    for (int dim = 0; dim < 4; dim++) {
        if (dims[dim] == 0)
            continue;
        stride /= dims[dim];
        batch->batch_size[batch->batch_dims] = dims[dim];
        batch->batch_stride[batch->batch_dims++] = stride;
    }
}

static matrices expanded(matrices m, const int64_t from[4], const int64_t to[4]) {
    const matrices out = cycled(m, 0, count_of(to));
    for (int64_t index = 0; index < out.count; index++) {
        int64_t rest = index, source = 0, stride = 1;
        for (int dim = 3; dim >= 0; dim--) {
            source += rest % larger(from[dim], 1) * stride;
            stride *= larger(from[dim], 1);
            rest /= larger(to[dim], 1);
        }
        const matrices one = matrices_view(&m, source, 1);
        memcpy(entry_at(out, index, 0, 0), one.data, matrices_bytes(&one));
    }
    return out;
}

static void check_broadcast(const int64_t of_a[4], const int64_t of_b[4], int side, int cols) {
    describe("%dx%d by %dx%d", side, side, side, cols);
    int64_t of_c[4];
    for (int dim = 0; dim < 4; dim++)
        of_c[dim] = larger(of_a[dim], of_b[dim]);
    problem p = product_of(gaussian(count_of(of_a), side, side, 103),
                           gaussian(count_of(of_b), side, cols, 104));
    p.c.count = count_of(of_c);
    call c = call_new(p, (setup){0});
    reshape(&c.args.batch[ARG_A], of_a);
    reshape(&c.args.batch[ARG_B], of_b);
    reshape(&c.args.batch[ARG_C], of_c);
    expect_same_outputs(call_run(&c),
                        solve(product_of(expanded(p.a, of_a, of_c), expanded(p.b, of_b, of_c))));
}

START_TEST(batch_dimensions_broadcast_as_in_numpy) {
    check_broadcast(broadcasts[_i].a, broadcasts[_i].b, 3, 1);
    if (count_of(broadcasts[_i].b) < 1000)
        check_broadcast(broadcasts[_i].a, broadcasts[_i].b, 20, 18);
}
END_TEST

/* (12,1,1,1,1,3,3) times (12,7,120,64,120,3,1), as four batch dimensions. The vectors repeat along
 * all but the last, and the result is read at a hundred places. */
START_TEST(a_few_matrices_times_77_million_vectors) {
    static const int64_t of_a[4] = {12, 1, 1, 1}, of_b[4] = {12, 7, 120 * 64, 120};
    const matrices a = gaussian(of_a[0], 3, 3, 107), period = gaussian(of_b[3], 3, 1, 108);
    const size_t period_bytes = matrices_bytes(&period),
                 periods = (size_t)(count_of(of_b) / of_b[3]);
    call c = call_new(product_of(a, cycled(period, 0, a.count)), (setup){0});
    bsvd_batch *b = &c.args.batch[ARG_B], *out = &c.args.batch[ARG_C];
    b->data = memory_take(&tested, periods * period_bytes, true);
    out->data = memory_take(&tested, periods * period_bytes, true);
    upload_repeated(&tested, b->data, period.data, period_bytes, periods);
    upload_repeated(&tested, out->data, filled(period.count, 3, 1, NAN).data, period_bytes,
                    periods);
    reshape(&c.args.batch[ARG_A], of_a);
    reshape(b, of_b);
    reshape(out, of_b);
    expect_ok(invoke(&c.args));
    for (size_t step = 0; step <= 100; step++) {
        const size_t number = step * (periods - 1) / 100;
        const matrices found = zeros_like(period),
                       left = cycled(a, (int64_t)number * a.count / (int64_t)periods, 1);
        detail("period %zu", number);
        download(&tested, found.data, (char *)out->data + number * period_bytes, period_bytes);
        expect_same_bits("c", found, solve_on_baseline(product_of(left, period)).c);
    }
    memory_give(&tested, b->data);
    memory_give(&tested, out->data);
    call_free(&c);
}
END_TEST

static double dot(matrices row, matrices column) {
    const problem p = solve(product_of(transposed(row), column));
    expect_repeats(p, (setup){.context = &baseline});
    return get(p.c, 0, 0, 0);
}

/* x x - x x leaves the rounding error of the first product, which only a fused add can see. */
START_TEST(products_are_fused) {
    const double d = in_float32() ? 0x1p-13 : 0x1p-28, x = 1 + d;
    const double residue = dot(VECTOR(2, x, x), VECTOR(2, x, -x));
    require(fabs(residue) == d * d, "the residue is %a", residue);
}
END_TEST

START_TEST(special_values_follow_ieee) {
    const double top = dtype_max(precision), least = dtype_min(precision) * eps();
    require(isnan(dot(VECTOR(2, 1, NAN), VECTOR(2, 1, 0))), "NaN times 0");
    require(isnan(dot(VECTOR(2, 1, 0), VECTOR(2, 1, -NAN))), "0 times NaN");
    require(isnan(dot(VECTOR(2, INFINITY, 1), VECTOR(2, 0, 1))), "infinity times 0");
    require(isnan(dot(VECTOR(2, INFINITY, INFINITY), VECTOR(2, 1, -1))), "infinity less infinity");
    require(dot(VECTOR(3, 1, INFINITY, 1), VECTOR(3, 1, -2, 1)) == -INFINITY, "one infinity");
    require(dot(VECTOR(2, top, top), VECTOR(2, 1, 1)) == INFINITY, "overflow");
    require(dot(VECTOR(2, least, 2), VECTOR(2, 1, least)) == 3 * least, "subnormals");
}
END_TEST

/* A kernel that pads a tile with zeros must not turn an infinity, or a sum of -0, into another. */
START_TEST(special_values_stay_in_their_row) {
    const problem clean = sized_product(_i);
    const matrices a = copied(clean.a), b = scaled(magnitudes(clean.b), dtype_min(precision));
    const matrices expected = solve(product_of(a, b)).c;
    set(a, 0, 0, a.cols - 1, INFINITY);
    for (int64_t j = 0; j < b.cols; j++)
        set(expected, 0, 0, j, INFINITY);
    expect_same_bits("c", solve(product_of(a, b)).c, expected);
    expect_repeats(solve(product_of(scaled(magnitudes(clean.a), -dtype_min(precision)), b)),
                   (setup){.context = &baseline});
}
END_TEST

/* One chain of a million terms would be off by about 1e5 eps. */
START_TEST(a_long_sum_is_accurate) {
    const matrices tenths = filled(1, 1000000, 1, 0.1);
    const double exact = 1e6 * get(tenths, 0, 0, 0), sum = dot(tenths, filled(1, 1000000, 1, 1));
    require(fabs(sum - exact) <= 32 * eps() * exact, "the sum is %.17g, not %.17g", sum, exact);
}
END_TEST

void matmul_tests(TCase *tests) {
    tcase_add_loop_test(tests, accurate_and_the_same_as_the_baseline, 0, LENGTH(sizes));
    tcase_add_loop_test(tests, an_entry_depends_on_its_row_and_column_alone, 0, LENGTH(sizes));
    tcase_add_loop_test(tests, a_single_operand_is_broadcast, 0, LENGTH(sizes));
    tcase_add_loop_test(tests, batch_dimensions_broadcast_as_in_numpy, 0, LENGTH(broadcasts));
    tcase_add_test(tests, products_are_fused);
    tcase_add_test(tests, special_values_follow_ieee);
    tcase_add_loop_test(tests, special_values_stay_in_their_row, 0, LENGTH(sizes));
    tcase_add_test(tests, a_long_sum_is_accurate);
    if (!on_gpu())
        return;
    tcase_add_loop_test(tests, a_long_sum_among_many_outputs, 0, 3);
    tcase_add_loop_test(tests, every_layout_of_a_crowd, 0, LENGTH(crowds));
    tcase_add_loop_test(tests, a_matrix_times_its_own_transpose, 0, 2);
    tcase_add_test(tests, a_few_matrices_times_77_million_vectors);
}
