/* The gradients of pca, of the weighted null vector and of a fit of directions: against central
 * differences in float64, and against float64 in float32. */
#include "suites.h"

#include "harness/differences.h"

enum { NOT_UNIQUE = BSVD_STATUS_NOT_UNIQUE, DROPPED_TERM = BSVD_STATUS_DROPPED_TERM };

static const struct {
    operation op;
    uint32_t flags;
} modes[] = {{OP_PCA_BACKWARD, 0},
             {OP_PCA_BACKWARD, BSVD_NO_CENTER},
             {OP_NULL_VECTOR_OF_SETS_BACKWARD, 0},
             {OP_PROCRUSTES_BACKWARD, BSVD_NO_CENTER | BSVD_FIT_SCALE}};

/* Points by dimensions. */
static const shape sizes[] = {{5, 1},   {4, 2},  {300, 2}, {4, 3},  {30, 3},  {600, 3}, {7, 4},
                              {130, 4}, {12, 5}, {270, 6}, {20, 9}, {40, 12}, {50, 33}};

/* A problem whose centred, weighted points have these singular values. */
static problem with_roots(operation op, uint32_t flags, shape size, matrices roots) {
    const problem p = geometry_of(op, gaussian(1, size.rows, size.cols, 431), flags);
    const problem pca = solve(
        geometry_of(OP_PCA, p.arg[lead_of(op)], op == OP_PCA_BACKWARD ? flags : BSVD_NO_CENTER));
    const matrices stretches = copied(roots);
    for (int j = 0; j < size.cols; j++)
        set(stretches, 0, j, 0, get(roots, 0, j, 0) / sqrt(get(pca.variances, 0, j, 0)));
    const matrices map = product(scaled_columns(transposed(pca.axes), stretches), pca.axes);
    return geometry_of(op, product(pca.points, map), flags);
}

static matrices evenly_spaced(int count) {
    const matrices roots = filled(1, count, 1, 0);
    for (int j = 0; j < count; j++)
        set(roots, 0, j, 0, 2 - 1.5 * j / count);
    return roots;
}

static void expect_near_float64(problem narrow) {
    const problem wide = solve(problem_converted(narrow, BSVD_FLOAT64));
    FOR_PARAMETERS(narrow.op, each) {
        if (each->role == OUTPUT && is_present(narrow.arg[each->which]))
            expect_relatively_near(argument_name(each->which), narrow.arg[each->which],
                                   wide.arg[each->which], 1e-5);
    }
}

static void check_gradients(problem unsolved, int32_t status) {
    const problem backward = solve(unsolved);
    expect_status(backward, status);
    if (in_float32()) {
        expect_near_float64(backward);
        return;
    }
    FOR_PARAMETERS(backward.op, each) {
        if ((each->role == REQUIRED || each->role == OPTIONAL) &&
            is_present(backward.arg[gradient_of(each->which)]))
            expect_differences(backward, each->which, backward.arg[each->which]);
    }
}

START_TEST(at_distinct_variances) {
    const shape size = sizes[_i];
    for (int i = 0; i < LENGTH(modes); i++) {
        describe("%s %dx%d, flags %u", operation_name(modes[i].op), size.rows, size.cols,
                 modes[i].flags);
        check_gradients(with_roots(modes[i].op, modes[i].flags, size, evenly_spaced(size.cols)), 0);
    }
}
END_TEST

/* Beside the first, the other columns' squares are far below the range of float32. */
START_TEST(of_columns_too_short_to_square) {
    const matrices a = gaussian(1, _i % 2 ? 700 : 6, 3, 433);
    FOR_ENTRIES(a, index, i, j) {
        set(a, index, i, j, get(a, index, i, j) * (j == 0 ? 1e18 : 1e-17 * (double)(j * j)));
    }
    problem p = geometry_of(_i / 2 ? OP_PCA_BACKWARD : OP_NULL_VECTOR_OF_SETS_BACKWARD, a, 0);
    p.grad_mean = p.grad_variances = ABSENT;
    p = solve(problem_converted(p, BSVD_FLOAT32));
    expect_status(p, 0);
    expect_near_float64(p);
    expect_near_float64(solve(forward_for(p)));
}
END_TEST

/* A normal is determined, and has a gradient, though the root that belongs to it is 0. No weight
 * moves it then, so the null vector's gradient for those is only rounding. */
START_TEST(of_a_flat_cloud) {
    for (int i = 0; i < LENGTH(modes) - 1; i++) {
        describe("%s in %d dimensions, flags %u", operation_name(modes[i].op), _i, modes[i].flags);
        const matrices roots = evenly_spaced(_i);
        set(roots, 0, _i - 1, 0, 0);
        problem p = with_roots(modes[i].op, modes[i].flags, (shape){20, _i}, roots);
        if (p.op == OP_NULL_VECTOR_OF_SETS_BACKWARD) {
            expect_near("grad_weights", solve(p).grad_weights, zeros_like(p.weights), 4 * eps());
            p.grad_weights = ABSENT;
        }
        check_gradients(p, 0);
    }
}
END_TEST

/* No gradient changes when the points all move. The move is exact. */
START_TEST(far_from_the_origin) {
    const shape size = sizes[_i];
    describe("%dx%d", size.rows, size.cols);
    problem near = with_roots(OP_PCA_BACKWARD, 0, size, evenly_spaced(size.cols)), far = near;
    const matrices move = filled(1, size.rows, size.cols, 0x1p-9 / eps());
    far.points = combined(1, near.points, 1, move);
    near.points = combined(1, far.points, -1, move);
    near = solve(near);
    far = solve(far);
    expect_relatively_near("grad_points", far.grad_points, near.grad_points, 64 * eps());
    expect_relatively_near("grad_weights", far.grad_weights, near.grad_weights, 64 * eps());
}
END_TEST

/* The first two roots are equal, to within the rounding of the points. */
static problem tied(operation op, int dims) {
    describe("%s in %d dimensions", operation_name(op), dims);
    const matrices roots = evenly_spaced(dims);
    set(roots, 0, 1, 0, 2);
    return with_tie_rtol(with_roots(op, 0, (shape){3 * dims, dims}, roots), 64 * eps());
}

static matrices with_first_rows(matrices m, double value) {
    const matrices out = copied(m);
    FOR_ENTRIES(out, index, i, j) {
        if (i < 2)
            set(out, index, i, j, value);
    }
    return out;
}

START_TEST(at_equal_variances) {
    check_gradients(tied(OP_NULL_VECTOR_OF_SETS_BACKWARD, _i), 0);

    const problem any = solve(tied(OP_PCA_BACKWARD, _i));
    expect_status(any, NOT_UNIQUE | DROPPED_TERM);
    expect_finite("grad_points", any.grad_points);
    expect_finite("grad_weights", any.grad_weights);

    detail("a function of the other axes");
    problem p = any;
    p.grad_axes = with_first_rows(p.grad_axes, 0);
    p.grad_variances = ABSENT;
    check_gradients(p, NOT_UNIQUE);

    detail("and of the sum of the equal variances");
    p.grad_variances = with_first_rows(any.grad_variances, 0.7);
    check_gradients(p, NOT_UNIQUE);
}
END_TEST

/* The projectors onto the first two axes and onto the others add up to a constant. */
START_TEST(of_the_projector_onto_equal_axes) {
    problem onto_equal = tied(OP_PCA_BACKWARD, _i);
    onto_equal.grad_mean = onto_equal.grad_variances = ABSENT;
    problem onto_others = onto_equal;
    const matrices all =
        product(solve(forward_for(onto_equal)).axes, symmetric_part(gaussian(1, _i, _i, 432)));
    onto_others.grad_axes = scaled(with_first_rows(all, 0), -1);
    onto_equal.grad_axes = combined(1, all, 1, onto_others.grad_axes);
    onto_equal = solve(onto_equal);
    onto_others = solve(onto_others);
    expect_relatively_near("grad_points", onto_equal.grad_points, onto_others.grad_points,
                           64 * eps());
    expect_relatively_near("grad_weights", onto_equal.grad_weights, onto_others.grad_weights,
                           64 * eps());
}
END_TEST

void pca_gradients_tests(TCase *tests) {
    tcase_add_loop_test(tests, at_distinct_variances, 0, LENGTH(sizes));
    tcase_add_loop_test(tests, of_columns_too_short_to_square, 0, 4);
    tcase_add_loop_test(tests, of_a_flat_cloud, 2, 6);
    tcase_add_loop_test(tests, far_from_the_origin, 0, LENGTH(sizes) - 1);
    tcase_add_loop_test(tests, at_equal_variances, 3, 7);
    tcase_add_loop_test(tests, of_the_projector_onto_equal_axes, 3, 7);
}
