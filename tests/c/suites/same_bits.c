/* A result depends on its own matrix alone: not on the batch, the layout or the threads. */
#include "suites.h"

/* Four matrices are the fewest that can take a SIMD lane together. */
static int64_t usual_count(problem p) {
    const shape size = problem_shape(p);
    return size.rows * size.cols <= 36 ? 23 * NESTING : size.rows * size.cols < 1024 ? NESTING : 4;
}

START_TEST(alone_and_anywhere_in_a_batch) {
    static const int counts[] = {2, 8, 17, 33};
    const problem p = sample(_i);
    for (int first = 0; first < SAMPLE_MATRICES; first++) {
        detail("matrix %d alone", first);
        expect_repeats(problem_cycled(p, first, 1), (setup){0});
    }
    for (int i = 0; i < LENGTH(counts) && counts[i] <= 3 * usual_count(p); i++) {
        detail("%d matrices from %d on", counts[i], i + 1);
        expect_repeats(problem_cycled(p, i + 1, counts[i]), (setup){0});
    }
}
END_TEST

START_TEST(among_copies_of_itself) {
    const problem p = sample(_i);
    for (int index = 0; index < SAMPLE_MATRICES; index++) {
        detail("matrix %d", index);
        const bool nested = index % 4 == 0;
        const int64_t count = nested ? NESTING : smaller(NESTING, usual_count(p));
        expect_repeats(problem_cycled(problem_cycled(p, index, 1), 0, count),
                       (setup){.inputs = index % 2 ? ROW_MAJOR : BROADCAST, .nested = nested});
    }
}
END_TEST

START_TEST(in_any_layout) {
    const problem one = sample(_i);
    const problem flat = problem_cycled(one, 0, usual_count(one));
    const problem nested = problem_cycled(one, 0, larger(usual_count(one), NESTING));
    for (layout order = 0; order < BROADCAST; order++) {
        const setup ways[] = {{.inputs = order},
                              {.outputs = order},
                              {.inputs = order, .outputs = order},
                              {.inputs = order, .outputs = order, .nested = true}};
        for (int i = 0; i < LENGTH(ways); i++) {
            detail("%s inputs, %s outputs%s", layout_name(ways[i].inputs),
                   layout_name(ways[i].outputs), ways[i].nested ? ", four batch dimensions" : "");
            if (!ways[i].nested || usual_count(one) >= NESTING || order == SPREAD)
                expect_repeats(ways[i].nested ? nested : flat, ways[i]);
        }
    }
}
END_TEST

/* One matrix needs no batch dimension, a vector may be a row, and unused fields are not read. */
START_TEST(however_one_matrix_is_described) {
    const problem p = problem_cycled(sample(_i), 0, 1);
    call c = call_new(p, (setup){0});
    for (argument which = 0; which < ARG_STATUS; which++) {
        bsvd_batch *batch = &c.args.batch[which];
        batch->batch_dims = 0;
        for (int dim = 0; dim < BSVD_MAX_BATCH_DIMS; dim++)
            batch->batch_size[dim] = batch->batch_stride[dim] = INT64_MIN;
        batch->row_stride *= batch->rows != 1;
        batch->col_stride *= batch->cols != 1;
        if (is_vector(p.op, which))
            *batch = bsvd_transposed(*batch);
    }
    expect_same_outputs(call_run(&c), p);
}
END_TEST

START_TEST(in_a_large_batch_on_any_threads) {
    static const int32_t threads[] = {0, 2, 7};
    const problem p = large_sample(_i);
    for (int i = 0; i < (on_gpu() ? 1 : LENGTH(threads)); i++) {
        detail("%ld matrices, threads = %d", problem_count(p), threads[i]);
        bsvd_context context = tested;
        context.threads = threads[i];
        expect_repeats(p, (setup){.context = &context});
    }
}
END_TEST

static void expect_same_alone_and_on_baseline(problem p) {
    expect_repeats(p, (setup){.context = &baseline});
    expect_repeats(problem_cycled(p, 1, 1), (setup){.inputs = COL_MAJOR, .outputs = REVERSED});
}

START_TEST(on_every_path) {
    check_both_directions(assorted_trial(trial_of(_i)), expect_same_alone_and_on_baseline);
}
END_TEST

static void expect_same_in_any_company(problem p) {
    expect_repeats(p, (setup){.context = &baseline});
    for (int first = 0; first < smaller(problem_count(p), SAMPLE_MATRICES); first++)
        expect_repeats(problem_cycled(p, first, 1), (setup){0});
    expect_repeats(problem_cycled(p, 2, problem_count(p) + 1),
                   (setup){.inputs = BATCH_INNERMOST, .outputs = REVERSED});
}

START_TEST(on_the_rare_paths) {
    check_both_directions(rare_problem(_i), expect_same_in_any_company);
}
END_TEST

static void add_for_samples(TCase *tests, int first, int end) {
    tcase_add_loop_test(tests, alone_and_anywhere_in_a_batch, first, end);
    tcase_add_loop_test(tests, among_copies_of_itself, first, end);
    tcase_add_loop_test(tests, in_any_layout, first, end);
    tcase_add_loop_test(tests, however_one_matrix_is_described, first, end);
    tcase_add_loop_test(tests, in_a_large_batch_on_any_threads, first, end);
}

void same_bits_tests(TCase *tests) { add_for_samples(tests, 0, sample_count()); }

void geometry_same_bits_tests(TCase *tests) {
    add_for_samples(tests, FIRST_GEOMETRY_SAMPLE, geometry_samples_end());
    ADD_FOR_TRIALS(tests, on_every_path);
    tcase_add_loop_test(tests, on_the_rare_paths, 0, rare_count());
}
