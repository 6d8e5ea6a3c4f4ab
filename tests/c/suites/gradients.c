/* The backward at distinct values: against central differences in float64, and against float64 in
 * float32. */
#include "suites.h"

#include "harness/differences.h"

#define STEP 1e-6

static const shape shapes[] = {
    {1, 1},    {2, 2},   {3, 3},   {4, 4},   {5, 5},    {8, 8},     {11, 11}, {16, 16},
    {32, 32},  {2, 1},   {6, 1},   {3, 2},   {9, 3},    {9, 8},     {32, 8},  {21, 17},
    {1, 2},    {1, 6},   {2, 3},   {3, 9},   {8, 9},    {6, 32},    {31, 32}, {12, 20},
    {33, 1},   {50, 3},  {3, 64},  {65, 4},  {100, 9},  {34, 33},   {3, 600}, {4096, 2},
    {2, 4097}, {64, 64}, {40, 70}, {65, 65}, {131, 65}, {262145, 2}};

static matrices input_of_shape(int number, int64_t count) {
    describe("%dx%d", shapes[number].rows, shapes[number].cols);
    return well_separated(count, shapes[number], 61);
}

/* The loss of one factor, whose vectors are the columns of `x`, is <weights, x> with each vector's
 * sign aligned to `base`. Two or more extra columns Z are a basis of no particular kind, so their
 * loss is <C, Z Z'> / 2 for a symmetric C, and their cotangent C Z. */
typedef struct factor_loss {
    matrices base, cotangent, symmetric;
    int64_t aligned;
} factor_loss;

static matrices extra_columns(matrices x, int64_t first) {
    return block(x, 0, first, x.rows, x.cols - first);
}

static factor_loss factor_loss_new(matrices base, int64_t k, uint64_t seed) {
    factor_loss loss = {base, gaussian(1, base.rows, base.cols, seed), ABSENT,
                        base.cols - k > 1 ? k : base.cols};
    if (loss.aligned == base.cols)
        return loss;
    const matrices c = gaussian(1, base.rows, base.rows, seed + 1);
    loss.symmetric = combined(1, c, 1, transposed(c));
    const matrices of_span = product(loss.symmetric, extra_columns(base, loss.aligned));
    FOR_ENTRIES(of_span, index, i, j) {
        set(loss.cotangent, index, i, loss.aligned + j, get(of_span, index, i, j));
    }
    return loss;
}

static double factor_loss_at(const factor_loss *loss, matrices x) {
    const matrices z = extra_columns(x, loss->aligned);
    double sum = z.cols > 0 ? inner_product(z, product(loss->symmetric, z), 0) / 2 : 0;
    for (int64_t j = 0; j < loss->aligned; j++) {
        const matrices vector = block(x, 0, j, x.rows, 1);
        sum += copysign(1, inner_product(vector, block(loss->base, 0, j, x.rows, 1), 0)) *
               inner_product(vector, block(loss->cotangent, 0, j, x.rows, 1), 0);
    }
    return sum;
}

typedef struct svd_loss {
    factor_loss u, v;
    matrices slopes;
} svd_loss;

static svd_loss svd_loss_new(problem forward) {
    return (svd_loss){factor_loss_new(forward.u, forward.s.rows, 62),
                      factor_loss_new(transposed(forward.vh), forward.s.rows, 64),
                      gaussian(1, forward.s.rows, 1, 66)};
}

static double svd_loss_at(const svd_loss *loss, problem batch, int64_t index) {
    const problem p = problem_cycled(batch, index, 1);
    return factor_loss_at(&loss->u, p.u) + inner_product(loss->slopes, p.s, 0) +
           factor_loss_at(&loss->v, transposed(p.vh));
}

static problem solve_nearby(problem forward, matrices directions, double step) {
    problem p = problem_cycled(forward, 0, directions.count);
    p.a = combined(1, p.a, step, directions);
    return solve(p);
}

static void expect_differences_agree(problem forward, const svd_loss *loss) {
    const problem backward =
        solve(backward_of(forward, loss->u.cotangent, loss->slopes, transposed(loss->v.cotangent)));
    expect_status(backward, 0);

    const matrices directions = directions_for(forward.a);
    const problem above = solve_nearby(forward, directions, STEP);
    const problem below = solve_nearby(forward, directions, -STEP);
    for (int64_t d = 0; d < directions.count; d++) {
        const double slope =
            (svd_loss_at(loss, above, d) - svd_loss_at(loss, below, d)) / (2 * STEP);
        expect_slope("grad_a", backward.grad_a, directions, d, slope);
    }
}

static void check_differences(const char *what, problem unsolved) {
    detail("%s", what);
    const problem forward = solve(unsolved);
    const svd_loss loss = svd_loss_new(forward);
    expect_differences_agree(forward, &loss);
}

START_TEST(central_differences) {
    const matrices a = input_of_shape(_i, 1);
    check_differences("thin", svd_of(a));
    if (a.rows != a.cols) {
        if (full_is_cheap(shapes[_i]))
            check_differences("full", full_svd_of(a));
        return;
    }
    const matrices mirror = filled(1, a.cols, 1, 1);
    set(mirror, 0, 0, 0, -1);
    check_differences("signed", signed_svd_of(a));
    check_differences("signed, mirrored", signed_svd_of(scaled_columns(a, mirror)));
}
END_TEST

START_TEST(signed_mode_is_smooth_through_a_zero_determinant) {
    check_differences("3x3", signed_svd_of(with_values(VECTOR(3, 2, 1, 0), (shape){3, 3}, 68)));
    check_differences("4x4", signed_svd_of(DIAGONAL(4, 1, 3, 0, 2)));
}
END_TEST

START_TEST(null_vector_of_8x9) {
    const problem forward = solve(full_svd_of(gaussian(1, 8, 9, 69)));
    svd_loss loss = svd_loss_new(forward);
    loss.u.cotangent = zeros_like(forward.u);
    loss.slopes = zeros_like(forward.s);
    loss.v.cotangent = scaled_columns(loss.v.cotangent, VECTOR(9, 0, 0, 0, 0, 0, 0, 0, 0, 1));
    expect_differences_agree(forward, &loss);
}
END_TEST

START_TEST(float32_agrees_with_float64) {
    const matrices a = input_of_shape(_i, is_costly(shapes[_i]) ? 1 : 4);
    for (int full = 0; full <= full_is_cheap(shapes[_i]); full++) {
        detail(full ? "full" : "thin");
        const problem narrow =
            solve(random_backward_of(solve(full ? full_svd_of(a) : svd_of(a)), 70));
        const problem wide = solve(problem_converted(narrow, BSVD_FLOAT64));
        for (int64_t index = 0; index < a.count; index++) {
            const problem one = problem_cycled(narrow, index, 1);
            const matrices exact = cycled(wide.grad_a, index, 1);
            /* Terms of the cotangents' size may cancel in the result. */
            const double size = frobenius_norm(exact, 0) + frobenius_norm(one.grad_u, 0) +
                                frobenius_norm(one.grad_vh, 0);
            expect_near("grad_a", one.grad_a, exact, 4 * eps() * size);
        }
    }
}
END_TEST

/* Zeros may be what is left of a term at a tie, so only they can raise the alarm for it. */
static void check_absent_cotangents(problem forward) {
    const problem all = random_backward_of(forward, 71);
    for (int missing = 1; missing < 8; missing++) {
        problem absent = all, zero = all;
        for (int i = 0; i < 3; i++) {
            if (missing >> i & 1) {
                absent.arg[ARG_GRAD_U + i] = ABSENT;
                zero.arg[ARG_GRAD_U + i] = zeros_like(all.arg[ARG_GRAD_U + i]);
            }
        }
        detail("grad_u %ldx%ld, grad_s %ld, grad_vh %ldx%ld", absent.grad_u.rows,
               absent.grad_u.cols, absent.grad_s.rows, absent.grad_vh.rows, absent.grad_vh.cols);
        expect_same_but_for_fewer_alarms(solve(absent), solve(zero));
    }
}

START_TEST(an_absent_cotangent_is_zeros) {
    describe("%dx%d", shapes[_i].rows, shapes[_i].cols);
    const matrices a = assorted(is_costly(shapes[_i]) ? 1 : SAMPLE_MATRICES, shapes[_i], 72);
    check_absent_cotangents(solve(svd_of(a)));
    if (a.rows != a.cols && full_is_cheap(shapes[_i]))
        check_absent_cotangents(solve(full_svd_of(a)));
}
END_TEST

void gradients_tests(TCase *tests) {
    tcase_add_loop_test(tests, an_absent_cotangent_is_zeros, 0, AFFORDABLE(shapes));
    if (in_float32()) {
        tcase_add_loop_test(tests, float32_agrees_with_float64, 0, AFFORDABLE(shapes));
        return;
    }
    tcase_add_loop_test(tests, central_differences, 0, AFFORDABLE(shapes));
    tcase_add_test(tests, signed_mode_is_smooth_through_a_zero_determinant);
    tcase_add_test(tests, null_vector_of_8x9);
}
