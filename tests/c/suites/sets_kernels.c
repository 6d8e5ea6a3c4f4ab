/* Launches every kind of GPU kernel for sets of rows, with random faults in the offsets and the
 * indices. Each argument has an allocation of exactly its size, so that compute-sanitizer or
 * AddressSanitizer sees any access past an end. */
#include "suites.h"

#include "support/random.h"

/* 2 to 4 dimensions stay in a GPU's registers. */
enum { FEWEST_DIMS = 2, MOST_DIMS = 5, CASES = SET_OPERATIONS * (MOST_DIMS - FEWEST_DIMS + 1) };

/* In range or just outside it; or far outside, where 32 bits or a product may wrap back into it. */
static int64_t random_integer(rng *r, int64_t limit) {
    const int64_t near = rng_below(r, limit + 1);
    const int64_t choices[] = {near,
                               near,
                               near,
                               limit,
                               limit + 1,
                               0,
                               -1,
                               -2,
                               INT32_MAX,
                               INT32_MIN,
                               INT64_MAX,
                               INT64_MIN,
                               near + (INT64_C(1) << 32),
                               near - (INT64_C(1) << 32),
                               near + (INT64_C(1) << 62),
                               UINT32_MAX};
    return choices[rng_below(r, LENGTH(choices))];
}

static void spoil(matrices m, int64_t limit, int faults, rng *r) {
    for (int i = 0; is_present(m) && i < faults; i++) {
        const int64_t index = rng_below(r, m.count), at = rng_below(r, m.rows * m.cols);
        set_integer(m, index, at, random_integer(r, limit));
    }
}

static void run(grouping g, set_sizes sizes, bsvd_dtype type, int bad_offsets, rng *r) {
    const problem p = problem_converted(sets_of(g, sizes), type);
    const int64_t rows = problem_shape(p).rows;
    spoil(p.offsets, is_present(p.indices) ? p.indices.rows : rows, bad_offsets, r);
    spoil(p.indices, rows, 2, r);
    const setup how = {.inputs = rng_below(r, 4) ? ROW_MAJOR : REVERSED, .exact = true};
    expect_repeats(solve_and_check_sets(p, how), (setup){.context = &baseline, .exact = true});
}

static grouping random_grouping(int number, selector by, rng *r) {
    grouping g = {set_operation(number), .dims = FEWEST_DIMS + number / SET_OPERATIONS, .by = by};
    g.flags = (uint32_t)rng_bits(r) & (BSVD_FIT_SCALE | BSVD_NO_CENTER);
    g.style = (int)rng_below(r, ASSORTED);
    g.shared_rows = 300 * (int)rng_below(r, 2);
    return g;
}

/* Each length comes twice, so that the faults leave most kinds of set a good one. */
START_TEST(a_few_faults) {
    rng r = rng_new(441 + (uint64_t)precision, (uint64_t)_i);
    const set_sizes twice = cycled_sizes(SET_SIZES(3, 300, 12, 30, 8, 60, 100, 200), 16);
    run(random_grouping(_i, BY_OFFSETS, &r), twice, precision, 2, &r);
    run(random_grouping(_i, BY_BOTH, &r), twice, precision, 2, &r);
    const int width = 3 << rng_below(&r, 8);
    run(random_grouping(_i, BY_INDICES, &r), SET_SIZES(width, 2, width, width / 2, width),
        precision, 2, &r);
}
END_TEST

/* Hardly an offset is left, so that sets overlap and long ones cover the rows many times. */
START_TEST(many_faults) {
    rng r = rng_new(451 + (uint64_t)precision, (uint64_t)_i);
    grouping g = random_grouping(_i, _i % 2 ? BY_BOTH : BY_OFFSETS, &r);
    g.tables = 2;
    const bsvd_dtype narrow = _i % 2 ? BSVD_FLOAT16 : BSVD_BFLOAT16;
    run(g, cycled_sizes(SET_SIZES(40, 5, 20), 30), in_float32() && _i % 4 > 1 ? narrow : precision,
        30, &r);
}
END_TEST

/* Offsets that rise and fall in turn make every other set the whole table. */
START_TEST(sets_that_all_overlap) {
    const grouping g = {set_operation(_i), 0, 3, BY_OFFSETS, .style = ONE_SELECTION};
    for (int sets = 3; sets <= 9; sets += 6) {
        const problem p = sets_of(g, cycled_sizes(SET_SIZES(_i < SET_OPERATIONS ? 9 : 100), sets));
        for (int b = 0; b <= sets; b++)
            set_integer(p.offsets, 0, b, b % 2 * problem_shape(p).rows);
        expect_repeats(solve_and_check_sets(p, (setup){.exact = true}),
                       (setup){.context = &baseline});
    }
}
END_TEST

/* One with two levels of merging, between sets that an offset out of range spoils. */
START_TEST(a_very_long_set) {
    const grouping g = {set_operation(_i), 0,     _i < SET_OPERATIONS ? 3 : 5,
                        BY_BOTH,           HOLES, .shared_rows = 5000};
    const problem p = sets_of(g, SET_SIZES(5, is_procrustes(g.op) ? 4100 : 8200, 300));
    set_integer(p.offsets, 0, 0, -1);
    set_integer(p.offsets, 0, 3, p.indices.rows + 1);
    solve_and_check_sets(p, (setup){.exact = true});
}
END_TEST

START_TEST(without_a_selection) {
    const int dims = FEWEST_DIMS + _i / SET_OPERATIONS;
    for (int rows = 5 + 9 * _i; rows < 2 * SPAN_ROWS; rows += SPAN_ROWS) {
        describe("%dx%d", rows, dims);
        const matrices a = gaussian(3, rows, dims, 461);
        solve_and_check_sets(geometry_of(backward_op(set_operation(_i)), a, 0),
                             (setup){.exact = true});
    }
}
END_TEST

void sets_kernels_tests(TCase *tests) {
    tcase_add_loop_test(tests, a_few_faults, 0, CASES);
    tcase_add_loop_test(tests, many_faults, 0, CASES);
    tcase_add_loop_test(tests, sets_that_all_overlap, 0, 2 * SET_OPERATIONS);
    tcase_add_loop_test(tests, a_very_long_set, 0, SET_OPERATIONS + 1);
    tcase_add_loop_test(tests, without_a_selection, 0, CASES);
}
