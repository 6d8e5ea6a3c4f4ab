/* Launches every kind of GPU kernel of the geometry on a small batch, each argument in an
 * allocation of exactly its size, so that compute-sanitizer or AddressSanitizer sees any access
 * past an end. */
#include "suites.h"

#include "cuda/tuning.h"

/* Dense, and then strided against the baseline, without what may be left out. */
static void run(problem p) {
    detail("%s", operation_name(p.op));
    const problem dense = solve_with(p, (setup){.exact = true});
    expect_repeats(dense, (setup){.context = &baseline});

    p.weights = p.status = p.grad_p = p.grad_translation = ABSENT;
    if (in_float32())
        p = problem_converted(p, p.options.flags ? BSVD_FLOAT16 : BSVD_BFLOAT16);
    expect_repeats(solve_on_baseline(p),
                   (setup){.inputs = REVERSED, .outputs = SPREAD, .exact = true});
}

START_TEST(forward_and_backward) {
    trial t = trial_of(_i);
    t.count = t.count > 7 ? t.count : t.count > 3 ? 5 : 2;

    /* The baseline makes the factors for a spectral function: the SVD has its own suites. */
    const bsvd_context under_test = tested;
    tested = baseline;
    problem p = assorted_trial(t);
    tested = under_test;

    /* Further sweeps repeat the same accesses, which is slow under a checker. */
    p.options.max_sweeps = short_side(t.size) > 8;
    if (!stands_alone(p.op))
        run(forward_for(p));
    run(p);
}
END_TEST

/* Each class of cuda/tuning.h, with every operation before eigh that it serves. The spectral trials
 * have the classes of the others. A tall one is padded. */
START_TEST(every_class) {
    const kernel_class c = KERNEL_CLASSES[_i];
    const int n = c.family == SVD_TEAM && c.cols >= GUESS_COLS ? GUESS_COLS - 1 : c.cols;
    const shape size = {c.rows == c.cols ? n : c.rows - 1, n};
    describe("%dx%d", size.rows, size.cols);
    for (operation op = size.rows == n ? OP_ROTATION : OP_POLAR; op < OP_EIGH; op++) {
        problem p = plain_problem(op, 5, size);
        p.options.max_sweeps = n > 8;
        run(p);
    }
}
END_TEST

/* Every side that a warp takes, and the first two that a block does. */
START_TEST(eigh_of_every_small_side) {
    describe("%dx%d", _i, _i);
    run(geometry_of(OP_EIGH, with_structure(gaussian(5, _i, _i, 163)), 0));
}
END_TEST

/* Near the longest whose steps a warp takes: some operations and types do, and others do not. */
static const shape long_shapes[] = {{4096, 1}, {1000, 3}, {3, 1000}, {3, 70}, {17, 90}, {60, 32}};

START_TEST(longest_in_a_warp) {
    const shape size = long_shapes[_i];
    describe("%dx%d", size.rows, size.cols);
    for (operation op = OP_POLAR; op < OP_PROCRUSTES; op++)
        run(plain_problem(op, 3, size));
}
END_TEST

START_TEST(rare_paths) {
    const problem backward = rare_problem(_i);
    expect_repeats(solve_on_baseline(forward_for(backward)), (setup){.exact = true});
    expect_repeats(solve_on_baseline(backward), (setup){.exact = true});
}
END_TEST

/* Each number of dimensions that has a kernel, with two whole spans, and with a short one. */
START_TEST(sums_of_points) {
    for (int n = 300; n <= 512; n += 212) {
        describe("%dx%d", n, _i);
        const matrices x = gaussian(3, n, _i, 161), y = gaussian(3, n, _i, 162);
        expect_repeats(solve_on_baseline(procrustes_of(x, y, ABSENT, 0)), (setup){.exact = true});
    }
}
END_TEST

START_TEST(empty_sides) {
    for (operation op = OP_POLAR; op < OP_COUNT; op++) {
        run(plain_problem(op, 3, (shape){0, 5}));
        run(plain_problem(op, 3, (shape){0, 40}));
    }
}
END_TEST

void geometry_kernels_tests(TCase *tests) {
    tcase_add_loop_test(tests, forward_and_backward, 0, all_trials());
    tcase_add_loop_test(tests, forward_and_backward, FIRST_SPECTRAL_TRIAL, spectral_trials_end());
    for (int k = 0; k < CLASS_COUNT; k++) {
        const kernel_family serves = KERNEL_CLASSES[k].family;
        if (serves == OP_THREAD || serves == SVD_TEAM || serves == SVD_GUESS)
            tcase_add_loop_test(tests, every_class, k, k + 1);
    }
    tcase_add_loop_test(tests, eigh_of_every_small_side, 1, SMALL_SIDE + 3);
    tcase_add_loop_test(tests, longest_in_a_warp, 0, LENGTH(long_shapes));
    tcase_add_loop_test(tests, rare_paths, 0, rare_count());
    tcase_add_loop_test(tests, sums_of_points, 2, 9);
    tcase_add_test(tests, empty_sides);
}
