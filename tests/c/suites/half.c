/* float16 and bfloat16: a result is the float32 result of the widened input, rounded. */
#include "suites.h"

#include "support/measures.h"

static const bsvd_dtype types[] = {BSVD_FLOAT16, BSVD_BFLOAT16};

static const shape shapes[] = {{1, 1},   {2, 2},   {3, 3},    {9, 3},    {3, 5},
                               {7, 7},   {13, 24}, {50, 3},   {3, 41},   {100, 9},
                               {601, 3}, {3, 601}, {4101, 2}, {2, 4101}, {32, 32},
                               {35, 35}, {33, 47}, {70, 34},  {65, 65},  {65, 131}};

/* A loop over shapes takes each in both types. */
static bsvd_dtype type_of(int number) { return types[number % 2]; }

static shape shape_of(int number) {
    const shape size = shapes[number / 2];
    describe("%s %dx%d", dtype_name(type_of(number)), size.rows, size.cols);
    return size;
}

static matrices representable(matrices m, bsvd_dtype type) {
    return converted(converted(m, type), BSVD_FLOAT32);
}

/* As the library writes 16 bits: zero has no sign. */
static matrices stored(matrices m, bsvd_dtype type) {
    const matrices out = converted(m, type);
    FOR_ENTRIES(out, index, i, j) { set(out, index, i, j, get(out, index, i, j) + 0); }
    return out;
}

static void add_overflows(problem p, matrices before, matrices after) {
    int32_t *statuses = p.status.data;
    for (int64_t index = 0; index < p.status.count; index++)
        if (matrix_is_finite(&before, index) && !matrix_is_finite(&after, index))
            statuses[index] |= BSVD_STATUS_OVERFLOW;
}

/* What a solved float32 problem becomes when the arguments in the set `narrow` have 16 bits. */
static problem narrowed(problem wide, bsvd_dtype type, argument_set narrow) {
    problem p = wide;
    if (is_present(p.status))
        p.status = copied(p.status);
    for (argument which = 0; which < ARG_STATUS; which++) {
        if (!is_present(p.arg[which]) || !is_in(narrow, which))
            continue;
        p.arg[which] = (is_output(p.op, which) ? stored : converted)(wide.arg[which], type);
        if (is_output(p.op, which) && is_present(p.status))
            add_overflows(p, wide.arg[which], p.arg[which]);
    }
    return p;
}

/* The rounding of a 16-bit cotangent is no dropped term, so such a one raises fewer alarms. */
static void expect_rounded(problem expected, setup how) {
    expect_same_but_for_fewer_alarms(solve_with(expected, how), expected);
}

#define ALL (~(argument_set)0)

static void negate_pair(problem p, int64_t index, int64_t number) {
    for (int64_t j = 0; j < p.vh.cols; j++)
        set(p.vh, index, number, j, 0 - get(p.vh, index, number, j));
    for (int64_t i = 0; number < p.s.rows && i < p.u.rows; i++)
        set(p.u, index, i, number, 0 - get(p.u, index, i, number));
}

/* Changes the signs of a solved float32 SVD to those that follow the rule after rounding, and
 * counts the changes. Under BSVD_SIGNED the last pair keeps the determinants. */
static int resign(problem p, bsvd_dtype type) {
    const bool is_signed = p.options.flags & BSVD_SIGNED;
    const matrices rounded = converted(p.vh, type);
    const matrices rows = {rounded.data, type, p.vh.count * p.vh.rows, 1, p.vh.cols};
    int changes = 0;
    for (int64_t index = 0; index < p.vh.count; index++) {
        for (int64_t i = 0; matrix_is_finite(&p.a, index) && i < p.vh.rows - is_signed; i++) {
            if (signs_follow_rule(&rows, index * p.vh.rows + i, 1))
                continue;
            negate_pair(p, index, i);
            if (is_signed)
                negate_pair(p, index, p.vh.rows - 1);
            changes++;
        }
    }
    return changes;
}

static void expect_in_layouts(problem expected) {
    expect_repeats(expected, (setup){0});
    expect_repeats(expected, (setup){.inputs = UNALIGNED, .outputs = UNALIGNED});
    expect_repeats(expected, (setup){.inputs = SPREAD, .outputs = REVERSED});
    expect_repeats(problem_cycled(expected, 0, 1), (setup){.inputs = COL_MAJOR, .outputs = PADDED});
}

/* Gives the number of signs that rounding changed. */
static int check_forward(problem unsolved, bsvd_dtype type) {
    const problem wide = solve(unsolved);
    const int changes = resign(wide, type);
    detail("16-bit outputs, flags %u", wide.options.flags);
    expect_in_layouts(narrowed(wide, type, ALL));
    detail("float32 outputs, flags %u", wide.options.flags);
    expect_repeats(narrowed(wide, type, ONLY(A)), (setup){0});
    return changes;
}

START_TEST(a_forward_is_the_rounded_float32_one) {
    const shape size = shape_of(_i);
    const bsvd_dtype type = type_of(_i);
    const matrices a = representable(assorted(is_costly(size) ? 5 : 19, size, (uint64_t)_i), type);
    check_forward(svd_of(a), type);
    if (full_is_cheap(size))
        check_forward(other_svd_of(a), type);
}
END_TEST

/* The first and last columns are large and all but opposite, so two entries of the first right
 * vector have opposite signs and may round to one magnitude. */
START_TEST(the_sign_rule_holds_on_rounded_values) {
    const shape size = shape_of(_i);
    const bsvd_dtype type = type_of(_i);
    const matrices a =
        gaussian(is_costly(size) || long_side(size) > 1000 ? 8 : 40, size.rows, size.cols, 201);
    for (int64_t index = 0; index < a.count; index++) {
        for (int64_t i = 0; i < a.rows; i++) {
            const double large = 256 * get(a, index, i, 0);
            set(a, index, i, 0, large);
            set(a, index, i, a.cols - 1, -large * (1 + dtype_eps(type) / 8));
        }
    }
    require(check_forward(other_svd_of(representable(a, type)), type) > 0, "rounding made no tie");
}
END_TEST

static problem solved_in_float32(problem p, bsvd_dtype type) {
    return solve(problem_converted(problem_converted(p, type), BSVD_FLOAT32));
}

START_TEST(a_backward_is_the_rounded_float32_one) {
    const shape size = shape_of(_i);
    const bsvd_dtype type = type_of(_i);
    const problem forward = solve(other_svd_of(assorted(SAMPLE_MATRICES, size, 202)));
    const problem wide = solved_in_float32(random_backward_of(forward, 203), type);
    expect_in_layouts(narrowed(wide, type, ALL));
    detail("float32 factors");
    expect_repeats(narrowed(wide, type, ~(ONLY(U) | ONLY(S) | ONLY(VH))), (setup){0});
}
END_TEST

START_TEST(a_product_is_the_rounded_float32_one) {
    const shape size = shape_of(_i);
    const matrices a = assorted(SAMPLE_MATRICES, size, 204);
    const problem p = product_of(a, gaussian(a.count, size.cols, short_side(size), 205));
    expect_in_layouts(narrowed(solved_in_float32(p, type_of(_i)), type_of(_i), ALL));
}
END_TEST

/* A null vector follows the sign rule after rounding, and its gradient changes sign with it. Gives
 * the number of changes. */
static int resign_null_vectors(problem p, bsvd_dtype type) {
    const matrices rows = transposed(converted(solve(forward_for(p)).v, type));
    const matrices out = p.op == OP_NULL_VECTOR ? p.v : p.grad_a;
    int changes = 0;
    for (int64_t index = 0; index < rows.count; index++) {
        if (!matrix_is_finite(&rows, index) || signs_follow_rule(&rows, index, 1))
            continue;
        const matrices one = matrices_view(&out, index, 1);
        FOR_ENTRIES(one, first, i, j) { set(one, first, i, j, 0 - get(one, first, i, j)); }
        changes++;
    }
    return changes;
}

/* The same for the vectors of a solved eigh. */
static void resign_eigenvectors(problem p, bsvd_dtype type) {
    const matrices rounded = transposed(converted(p.v, type));
    const matrices rows = {rounded.data, type, p.v.count * p.v.cols, 1, p.v.rows};
    FOR_ENTRIES(p.v, index, i, j) {
        if (matrix_is_finite(&rounded, index) && !signs_follow_rule(&rows, index * p.v.cols + j, 1))
            set(p.v, index, i, j, 0 - get(p.v, index, i, j));
    }
}

START_TEST(geometry_is_the_rounded_float32_one) {
    const bsvd_dtype type = type_of(_i / 3 + _i);
    /* The pseudo-inverse's default cutoff depends on the type. */
    const problem backward = with_pinv_rtol(assorted_trial(trial_of(_i)), 32 * eps());
    for (int turn = 0; turn < 2; turn++) {
        const problem wide = solved_in_float32(turn ? backward : forward_for(backward), type);
        detail("%s in %s", operation_name(wide.op), dtype_name(type));
        if (forward_op(wide.op) == OP_NULL_VECTOR)
            resign_null_vectors(wide, type);
        if (wide.op == OP_EIGH)
            resign_eigenvectors(wide, type);
        expect_rounded(narrowed(wide, type, ALL),
                       (setup){.inputs = turn ? UNALIGNED : ROW_MAJOR, .outputs = UNALIGNED});
    }
}
END_TEST

/* The first and last columns are all but equal, so the null vector has two large entries of
 * opposite signs, which may round to one magnitude. */
START_TEST(a_null_vector_follows_the_sign_rule_on_rounded_values) {
    static const shape sizes[] = {{4, 4}, {9, 3}, {8, 9}, {40, 5}};
    const bsvd_dtype type = type_of(_i);
    for (int number = 0; number < 2 * LENGTH(sizes); number++) {
        const shape size = sizes[number / 2];
        const operation op = OP_NULL_VECTOR + number % 2;
        describe("%s %s %dx%d", operation_name(op), dtype_name(type), size.rows, size.cols);
        const matrices a = gaussian(40, size.rows, size.cols, 206);
        for (int64_t index = 0; index < a.count; index++) {
            for (int64_t i = 0; i < a.rows; i++)
                set(a, index, i, a.cols - 1, get(a, index, i, 0) * (1 - dtype_eps(type) / 8));
        }
        const problem wide = solved_in_float32(geometry_of(op, a, 0), type);
        require(resign_null_vectors(wide, type) > 0, "rounding made no tie");
        expect_repeats(narrowed(wide, type, ALL), (setup){0});
    }
}
END_TEST

static const shape mixed_shapes[] = {{3, 3}, {11, 7}, {70, 3}};

static void check_mixtures(problem wide, bsvd_dtype type, argument_set always) {
    argument_set present = 0;
    for (argument which = 0; which < ARG_STATUS; which++)
        present |= (argument_set)is_present(wide.arg[which]) << which;
    for (argument_set narrow = present; narrow > 0; narrow = (narrow - 1) & present) {
        detail("%s, the set 0x%lx", operation_name(wide.op), narrow);
        if ((narrow & always) == always)
            expect_repeats(narrowed(wide, type, narrow), (setup){0});
    }
}

START_TEST(any_argument_may_be_float32) {
    const shape size = mixed_shapes[_i / 2];
    const bsvd_dtype type = type_of(_i);
    describe("%s %dx%d", dtype_name(type), size.rows, size.cols);
    /* Without a selection, the last two are bsvd_procrustes and its backward. */
    for (operation op = 0; op < OP_PROCRUSTES_OF_SETS; op++) {
        const problem wide = solved_in_float32(plain_problem(op, 5, size), type);
        if (op == OP_SVD)
            resign(wide, type);
        if (op == OP_EIGH)
            resign_eigenvectors(wide, type);
        check_mixtures(wide, type, op == OP_SVD || op == OP_EIGH ? ONLY(A) : 0);
    }
}
END_TEST

/* All arguments have the type `usual` but each in turn, other than the one that leads. */
static void check_odd_one(operation op, bsvd_dtype usual, bsvd_dtype odd) {
    const argument lead = lead_of(op);
    call c = call_new(problem_converted(plain_problem(op, 5, (shape){4, 3}), usual), (setup){0});
    for (argument which = 0; which < ARG_STATUS; which++) {
        if (!is_present(c.source.arg[which]) || which == lead)
            continue;
        describe("%s in %s, %s in %s", operation_name(op), dtype_name(usual), argument_name(which),
                 dtype_name(odd));
        arguments args = c.args;
        size_t bytes;
        args.batch[which].dtype = odd;
        expect_refused(&c, &args, BSVD_ERROR_TYPE, argument_name(which));
        expect_error(query_workspace(&args, &bytes), BSVD_ERROR_TYPE, argument_name(which));
    }
    call_free(&c);
}

START_TEST(other_mixtures_are_refused) {
    for (operation op = 0; op < OP_COUNT; op++) {
        check_odd_one(op, type_of(_i), type_of(_i + 1));
        check_odd_one(op, type_of(_i), BSVD_FLOAT64);
        check_odd_one(op, BSVD_FLOAT64, type_of(_i));
    }
    check_odd_one(OP_SVD, BSVD_FLOAT32, type_of(_i));
    check_odd_one(OP_EIGH, BSVD_FLOAT32, type_of(_i));
}
END_TEST

START_TEST(data_at_an_odd_address_is_refused) {
    call c = call_new(problem_converted(plain_problem(OP_SVD, 5, (shape){4, 3}), type_of(_i)),
                      (setup){0});
    arguments args = c.args;
    args.batch[ARG_A].data = (char *)args.batch[ARG_A].data + 1;
    expect_refused(&c, &args, BSVD_ERROR_POINTER, "a");
    call_free(&c);
}
END_TEST

static matrices times_one(matrices column, bsvd_dtype result) {
    problem p = product_of(column, converted(VECTOR(1, 1), column.dtype));
    p.c.dtype = result;
    return solve(p).c;
}

enum { PATTERNS = 1 << 16, SIGN = 1 << 15 };

/* A sum starts from +0, so -0 comes out as +0. */
START_TEST(every_bit_pattern_is_read) {
    const bsvd_dtype type = type_of(_i);
    const matrices all = kept_batch(matrices_new(type, 1, PATTERNS, 1));
    const matrices expected = filled(1, PATTERNS, 1, 0);
    for (int bits = 0; bits < PATTERNS; bits++) {
        ((uint16_t *)all.data)[bits] = (uint16_t)bits;
        const double value = get(all, 0, bits, 0);
        set(expected, 0, bits, 0, isnan(value) ? NAN : value + 0);
    }
    expect_same_bits("c", times_one(all, BSVD_FLOAT32), expected);
    expect_same_bits("c", times_one(all, type), converted(expected, type));
}
END_TEST

/* Half way from each number to the next, and one float32 to either side. After the largest number
 * comes infinity. */
START_TEST(every_boundary_rounds_to_nearest_even) {
    const bsvd_dtype type = type_of(_i);
    const int finite = half_from_double(INFINITY, type);
    const matrices given = filled(1, 6 * finite, 1, 0);
    const matrices expected = kept_batch(matrices_new(type, 1, given.rows, 1));
    double step = 0;
    for (int bits = 0; bits < finite; bits++) {
        const double low = half_to_double((uint16_t)bits, type);
        if (bits + 1 < finite)
            step = half_to_double((uint16_t)(bits + 1), type) - low;
        const float middle = (float)(low + step / 2);
        const float near[] = {nextafterf(middle, 0), middle, nextafterf(middle, INFINITY)};
        const int rounded[] = {bits, bits + bits % 2, bits + 1};
        for (int i = 0; i < 6; i++) {
            set(given, 0, 6 * bits + i, 0, i < 3 ? near[i] : -near[i - 3]);
            ((uint16_t *)expected.data)[6 * bits + i] =
                (uint16_t)(rounded[i % 3] | (i < 3 || rounded[i % 3] == 0 ? 0 : SIGN));
        }
    }
    expect_same_bits("c", times_one(given, type), expected);
    expect_same_bits("the tests' own rounding", stored(given, type), expected);
}
END_TEST

START_TEST(a_value_too_large_for_16_bits_says_so) {
    const shape size = shape_of(_i);
    const bsvd_dtype type = type_of(_i);
    const matrices a = scaled(identity(1, size.rows, size.cols), dtype_max(type));
    expect_status(solve(svd_of(converted(a, type))), 0);

    /* The largest value is now past the rounding boundary, but still a float32. */
    set(a, 0, 1, 0, dtype_max(type) * sqrt(dtype_eps(type)) * 0.8);
    set(a, 0, 1, 1, 0);
    problem p = solve(svd_of(converted(a, type)));
    expect_status(p, BSVD_STATUS_OVERFLOW);
    require(get(p.s, 0, 0, 0) == INFINITY, "the value is %g", get(p.s, 0, 0, 0));
    expect_finite("u", p.u);
    expect_finite("vh", p.vh);
    p.s.dtype = BSVD_FLOAT32;
    expect_status(solve(p), 0);

    /* Leaving S out does not change the status. */
    p.s = ABSENT;
    expect_status(solve(p), BSVD_STATUS_OVERFLOW);
    p.u.dtype = p.vh.dtype = BSVD_FLOAT32;
    expect_status(solve(p), 0);
}
END_TEST

START_TEST(a_gradient_too_large_for_16_bits_says_so) {
    const shape size = shape_of(_i);
    const problem f = solve(svd_of(identity(1, size.rows, size.cols)));
    const double beyond = dtype_max(type_of(_i)) * (1 + dtype_eps(type_of(_i)) / 3);
    problem p = backward_of(f, ABSENT, filled(1, f.s.rows, 1, beyond), ABSENT);
    expect_status(solve(p), 0);
    p.grad_a.dtype = type_of(_i);
    expect_status(solve(p), BSVD_STATUS_OVERFLOW);
}
END_TEST

/* The squares of these entries have only a few bits in float16. */
START_TEST(small_entries_are_computed_in_float32) {
    const problem p = solve(svd_of(converted(MATRIX(2, 2, 0.005, 0.002, 0, 0), BSVD_FLOAT16)));
    expect_near("s", p.s, VECTOR(2, 0.005385, 0), 0.005385 * dtype_eps(BSVD_FLOAT16));
    expect_status(p, 0);
}
END_TEST

void half_tests(TCase *tests) {
    if (!in_float32())
        return;
    /* The first shape, 1x1, has neither ties nor a value above its entry. */
    const int end = LENGTH(types) * AFFORDABLE(shapes);
    tcase_add_loop_test(tests, a_forward_is_the_rounded_float32_one, 0, end);
    tcase_add_loop_test(tests, the_sign_rule_holds_on_rounded_values, LENGTH(types), end);
    tcase_add_loop_test(tests, a_backward_is_the_rounded_float32_one, 0, end);
    tcase_add_loop_test(tests, a_product_is_the_rounded_float32_one, 0, end);
    ADD_FOR_TRIALS(tests, geometry_is_the_rounded_float32_one);
    tcase_add_loop_test(tests, a_null_vector_follows_the_sign_rule_on_rounded_values, 0,
                        LENGTH(types));
    tcase_add_loop_test(tests, a_value_too_large_for_16_bits_says_so, LENGTH(types), end);
    tcase_add_loop_test(tests, a_gradient_too_large_for_16_bits_says_so, 0, end);
    tcase_add_loop_test(tests, any_argument_may_be_float32, 0,
                        LENGTH(types) * LENGTH(mixed_shapes));
    tcase_add_loop_test(tests, other_mixtures_are_refused, 0, LENGTH(types));
    tcase_add_loop_test(tests, data_at_an_odd_address_is_refused, 0, LENGTH(types));
    tcase_add_loop_test(tests, every_bit_pattern_is_read, 0, LENGTH(types));
    tcase_add_loop_test(tests, every_boundary_rounds_to_nearest_even, 0, LENGTH(types));
    tcase_add_test(tests, small_entries_are_computed_in_float32);
}
