/* The SVD of GUESS_SIDE columns or more starts from a guess. Input that defeats the guess costs no
 * accuracy, and changes no bit between back ends. */
#include "suites.h"

/* Each kind of step, with and without padding. Both types stream the one at STREAMED. */
enum { SMALL_SHAPES = 7, STREAMED = 14 };
static const shape shapes[] = {{12, 12},   {16, 15},   {19, 14},   {20, 20},   {24, 21},  {32, 26},
                               {32, 32},   {33, 33},   {64, 48},   {64, 64},   {65, 65},  {150, 81},
                               {128, 128}, {140, 131}, {225, 212}, {176, 120}, {300, 260}};

START_TEST(hard_structures) {
    const shape size = shapes[_i];
    describe("%dx%d", size.rows, size.cols);
    const problem p = solve(svd_of(hard_to_guess(size)));
    expect_valid_svd(p);
    expect_status(p, 0);
    if (!on_portable())
        expect_repeats(p, (setup){.context = &baseline});
    if (!in_float32())
        return;
    const problem blocks = problem_cycled(p, GRADED_BLOCKS, 1);
    expect_each_value(blocks, solve(svd_of(converted(blocks.a, BSVD_FLOAT64))).s, 50 * eps());
}
END_TEST

/* The first correction finishes most random matrices. Whatever is stopped early still has an
 * orthonormal U, and U S Vh = A. */
START_TEST(one_sweep) {
    const shape size = shapes[_i];
    describe("%dx%d", size.rows, size.cols);
    problem easy = svd_of(well_separated(2, size, 373)), hard = svd_of(hard_to_guess(size));
    easy.options.max_sweeps = hard.options.max_sweeps = 1;
    expect_status(solve(easy), 0);
    hard = solve(hard);
    require(status_of(hard, STEEP_STEPS) == BSVD_STATUS_NOT_CONVERGED, "the status is %d",
            status_of(hard, STEEP_STEPS));
    const matrices ones = cycled(identity(1, size.cols, size.cols), 0, hard.a.count);
    expect_near("U'U", product(transposed(hard.u), hard.u), ones, 8 * eps());
    expect_near("U S Vh", product(scaled_columns(hard.u, hard.s), hard.vh), hard.a,
                16 * eps() * size.cols);
}
END_TEST

/* A faint coupling, a second guess beside far longer columns, and blocks with graded rows. */
START_TEST(extreme_couplings) {
    const int n = 20 << _i, count = 12;
    const matrices a = gaussian(count, n, n, 375), heavy = copied(a),
                   blocks = gaussian(100, n, n, 376);
    const matrices scales = gaussian(blocks.count, n, 1, 377);
    FOR_ENTRIES(a, index, i, j) {
        const int faint = in_float32() ? -75 - 3 * (int)index : -640 - 30 * (int)index;
        if (i == 0 || j == 0)
            set(a, index, i, j, i == j ? 20 : i == 0 ? ldexp(1, faint) : 0);
        if (i <= index)
            set(heavy, index, i, j, ldexp(get(heavy, index, i, j), in_float32() ? 80 : 660));
    }
    expect_valid_svd(solve(svd_of(a)));
    expect_valid_svd(solve(svd_of(heavy)));
    if (!in_float32())
        return;
    FOR_ENTRIES(blocks, index, i, j) {
        const double entry = (i == j) + (i / 3 == j / 3 ? get(blocks, index, i, j) / 10 : 0);
        set(blocks, index, i, j, entry * exp2(12 * get(scales, index, i, 0)));
    }
    expect_each_value(solve(svd_of(blocks)), solve(svd_of(converted(blocks, BSVD_FLOAT64))).s,
                      50 * eps());
}
END_TEST

/* The longest columns are nearly parallel, so most of a panel's pivots are refused. They would
 * spoil the grading that the short columns need. */
START_TEST(poor_pivots) {
    const int n = 100;
    const matrices a = gaussian(2, n + 7, n, 383);
    FOR_ENTRIES(a, index, i, j) {
        const double own = get(a, index, i, j);
        if (j > 0)
            set(a, index, i, j,
                j % 3 ? ldexp(own, -(int)j / 4)
                      : get(a, index, i, 0) + ldexp(own, -8 - 4 * (int)index));
    }
    problem p = svd_of(a);
    p.options.max_sweeps = 2;
    p = solve(p);
    expect_status(p, 0);
    expect_valid_svd(p);
    expect_repeats(p, (setup){.context = &baseline});
}
END_TEST

/* In a streamed matrix, a later correction may take only a few columns. All stay orthonormal. */
START_TEST(narrow_corrections) {
    const shape size = shapes[STREAMED];
    const int k = size.cols, range = in_float32() ? 40 : 330;
    const matrices bidiagonal = filled(4, size.rows, k, 0), scales = gaussian(4, size.rows, 1, 384);
    FOR_ENTRIES(bidiagonal, index, i, j) {
        const double scale = exp2(-range * fmod(100 * fabs(get(scales, index, i, 0)), 1));
        set(bidiagonal, index, i, j, j == i ? scale : j == i + 1 ? scale / 2 : 0);
    }
    const problem p = solve(svd_of(_i ? bidiagonal : hard_to_guess(size)));
    const matrices ones = cycled(identity(1, k, k), 0, p.a.count);
    expect_near("U'U", product(transposed(p.u), p.u), ones, 8 * eps());
    expect_near("V'V", product(p.vh, transposed(p.vh)), ones, 16 * eps());
}
END_TEST

/* Graded rows cost a large matrix more rounding, but must not cost it its guess. */
START_TEST(large_graded_rows) {
    const int n = 384;
    problem p = svd_of(gaussian(1, n, n, 386));
    FOR_ENTRIES(p.a, index, i, j) {
        set(p.a, index, i, j,
            get(p.a, index, i, j) * exp2((in_float32() ? -30.0 : -100.0) * (double)i / n));
    }
    p.options.max_sweeps = 4;
    expect_status(solve(p), 0);
}
END_TEST

/* Each block is I + c L, where L has ones below its diagonal. Its cosines are all a few eps, and
 * add up to a largest value of 1 + c (k - 1) / 2. The second block is too short for the first
 * guess.
 */
START_TEST(small_cosines_add_up) {
    const int k = 100;
    const double c = 3.5 * eps(), scale = 0x1p-16, largest = 1 + c * (k - 1) / 2;
    const matrices a = identity(1, 2 * k, 2 * k);
    FOR_ENTRIES(a, index, i, j) {
        if (i / k == j / k && i >= j)
            set(a, index, i, j, (i == j ? 1 : c) * (i < k ? 1 : scale));
    }
    const problem p = solve(svd_of(a));
    expect_valid_svd(p);
    expect_relatively_near("s", block(p.s, 0, 0, 1, 1), VECTOR(1, largest), 20 * eps());
    expect_relatively_near("s", block(p.s, k, 0, 1, 1), VECTOR(1, largest * scale), 20 * eps());
}
END_TEST

/* So do angles of a few eps between columns that are far apart. */
START_TEST(small_angles_add_up) {
    const int n = 300;
    const matrices a = identity(1, n, n);
    FOR_ENTRIES(a, index, i, j) {
        set(a, index, i, j, i == j ? 2 - (double)i / n : i < j ? 3 * eps() : 0);
    }
    const problem p = solve(svd_of(a));
    const matrices again = product(scaled_columns(p.u, p.s), p.vh);
    double sum = 0;
    FOR_ENTRIES(a, index, i, j) { sum += get(again, index, i, j) - get(a, index, i, j); }
    require(fabs(sum / n) <= 20 * eps(), "the errors add up to %g eps", sum / n / eps());
}
END_TEST

/* Neighbours with every rank: from a product, with zero rows, and with zero columns. */
static matrices of_every_rank(shape size) {
    const int k = size.cols;
    const matrices values = filled(3 * k, k, 1, 0);
    FOR_ENTRIES(values, index, i, j) {
        set(values, index, i, j, index % 3 > 0 || i <= index / 3 ? 2 - (double)i / k : 0);
    }
    const matrices a = with_values(values, size, 379);
    FOR_ENTRIES(a, index, i, j) {
        if (index % 3 > 0 && (index % 3 == 1 ? (i + 5) % size.rows : (j + 5) % k) > index / 3)
            set(a, index, i, j, 0);
    }
    return a;
}

/* Neighbours with two pairs of values ever closer, down to rounding error. */
static matrices with_every_gap(shape size) {
    const int k = size.cols;
    const matrices values = filled(2 - ilogb(eps()), k, 1, 0);
    FOR_ENTRIES(values, index, i, j) {
        const double gap = i == 1 || i == k - 2 ? ldexp(1, -(int)index) : 1;
        set(values, index, i, j, 2 - ((double)i - 1 + gap) / k);
    }
    return with_values(values, size, 380);
}

/* Neighbours take different ways through the guess, and Gaussian matrices need no more. */
START_TEST(every_rank_and_gap) {
    const shape size = shapes[_i];
    describe("%dx%d", size.rows, size.cols);
    const matrices inputs[] = {of_every_rank(size), with_every_gap(size)};
    for (int k = 0; k < LENGTH(inputs); k++) {
        const problem p = solve(svd_of(inputs[k]));
        expect_valid_svd(p);
        expect_status(p, 0);
        expect_repeats(p, (setup){.context = &baseline});
        expect_repeats(problem_cycled(p, 1, p.a.count), (setup){0});
    }
    problem easy = svd_of(gaussian(50, size.rows, size.cols, 381));
    easy.options.max_sweeps = 1;
    expect_status(solve(easy), 0);
}
END_TEST

/* In a large batch, the warps of a GPU's block keep step, also past the batch's end. */
START_TEST(more_warps_than_blocks) {
    const shape size = shapes[_i];
    describe("%dx%d", size.rows, size.cols);
    const matrices a = assorted(23, size, 382);
    expect_repeats(problem_cycled(solve_on_baseline(svd_of(a)), 0, 7001), (setup){0});
    expect_repeats(problem_cycled(solve_on_baseline(geometry_of(OP_POLAR_BACKWARD, a, 0)), 0, 7001),
                   (setup){0});
}
END_TEST

/* On a GPU a block takes one matrix after another, in the same memory and in several launches. */
START_TEST(more_matrices_than_blocks) {
    const shape size = _i ? (shape){97, 97} : (shape){35, 33};
    const problem p = solve_on_baseline(svd_of(assorted(13, size, 374)));
    expect_repeats(problem_cycled(p, 0, _i ? 1000 : 9001), (setup){0});
}
END_TEST

/* A few streamed matrices get a cluster of blocks each: the fewer, the larger. */
START_TEST(fewer_matrices_than_blocks) {
    static const int64_t counts[] = {1, 20, 40, 60, 131, 300};
    const problem p = solve_on_baseline(svd_of(assorted(3, shapes[STREAMED + 2 * _i], 385)));
    for (int k = 0; k < LENGTH(counts); k++)
        expect_repeats(problem_cycled(p, 0, counts[k]), (setup){0});
}
END_TEST

void guess_tests(TCase *tests) {
    tcase_add_loop_test(tests, hard_structures, 0, on_gpu() ? LENGTH(shapes) : STREAMED + 1);
    tcase_add_loop_test(tests, one_sweep, SMALL_SHAPES, SMALL_SHAPES + 5);
    tcase_add_loop_test(tests, extreme_couplings, 0, 3);
    tcase_add_test(tests, poor_pivots);
    tcase_add_loop_test(tests, narrow_corrections, 0, 2);
    tcase_add_test(tests, large_graded_rows);
    tcase_add_test(tests, small_cosines_add_up);
    tcase_add_test(tests, small_angles_add_up);
    tcase_add_loop_test(tests, every_rank_and_gap, 0, SMALL_SHAPES);
    if (on_gpu()) {
        tcase_add_loop_test(tests, more_warps_than_blocks, 0, SMALL_SHAPES);
        tcase_add_loop_test(tests, more_matrices_than_blocks, 0, 2);
        tcase_add_loop_test(tests, fewer_matrices_than_blocks, 0, 2);
    }
}
