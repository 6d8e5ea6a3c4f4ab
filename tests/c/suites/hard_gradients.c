/* Every operation's gradient in float32 against float64's, on graded, tied, nearly tied and
 * rank-deficient matrices. It is either right, or bounded and has a status that says why. */
#include "suites.h"

enum { COLUMNS, ROWS, TIED, WITHIN_ROUNDING, CLOSE, DEFICIENT, KINDS };

static const char *const kind_names[KINDS] = {
    "graded columns",  "graded rows",      "a tie",
    "a gap of 20 eps", "a gap of 1e5 eps", "a zero value"};

#define GRADING 1e-4

static const shape shapes[] = {{3, 3}, {4, 4}, {9, 3}, {8, 9}, {16, 16}, {40, 4}, {34, 34}};

/* The gap is that of the first two values. A zero value is exact, so float64 has it too. */
static matrices hard_matrices(int kind, shape size) {
    static const double gaps[KINDS] = {[WITHIN_ROUNDING] = 20, [CLOSE] = 1e5};
    const int k = short_side(size);
    const matrices values = filled(k > 9 ? 2 : 12, k, 1, 0);
    FOR_ENTRIES(values, index, i, j) {
        const bool is_near = i == 1 && kind >= TIED && kind <= CLOSE;
        set(values, index, i, j, is_near ? 2 - 2 * gaps[kind] * eps() : 2 - (double)i / k);
    }
    const matrices a = with_values(values, size, 341 + kind);
    const bool wide = size.rows < size.cols;
    FOR_ENTRIES(a, index, i, j) {
        const double place =
            kind == ROWS ? (double)i / (double)(a.rows - 1) : (double)j / (double)(a.cols - 1);
        if (kind <= ROWS)
            set(a, index, i, j, get(a, index, i, j) * pow(GRADING, place));
        else if (kind == DEFICIENT && (wide ? i : j) == 1)
            set(a, index, i, j, get(a, index, wide ? 0 : i, wide ? j : 0) / 2);
    }
    return a;
}

static matrices weights_for(matrices a) {
    return converted(gaussian(a.count, a.rows, a.cols, 351), a.dtype);
}

/* Each gives a backward in the type of `a`, with cotangents that do not depend on that type. */
static problem of_product(operation op, matrices a) {
    (void)op;
    return reconstruction_loss(solve(svd_of(a)), weights_for(a));
}

static problem of_vectors(operation op, matrices a) {
    (void)op;
    return polar_loss(solve(svd_of(a)), weights_for(a));
}

static problem of_geometry(operation op, matrices a) {
    const problem p = geometry_of(op, converted(a, precision), 0);
    return with_matrix(problem_converted(p, a.dtype), a);
}

static problem of_coupled(operation op, matrices a) {
    return with_coupled_function(of_geometry(op, a));
}

static const struct loss {
    const char *name;
    operation op;
    problem (*make)(operation, matrices);
} losses[] = {{"U S Vh", OP_BACKWARD, of_product},
              {"U Vh", OP_BACKWARD, of_vectors},
              {"nearest_rotation", OP_ROTATION_BACKWARD, of_geometry},
              {"polar", OP_POLAR_BACKWARD, of_geometry},
              {"null_vector", OP_NULL_VECTOR_BACKWARD, of_geometry},
              {"pinv", OP_PINV_BACKWARD, of_geometry},
              {"spectral", OP_SPECTRAL_BACKWARD, of_geometry},
              {"spectral with a Jacobian", OP_SPECTRAL_BACKWARD, of_coupled},
              {"procrustes", OP_PROCRUSTES_BACKWARD, of_geometry}};

static bool takes_shape(operation op, shape size) {
    if (op == OP_ROTATION_BACKWARD)
        return size.rows == size.cols;
    return op != OP_PROCRUSTES_BACKWARD || size.rows > size.cols;
}

typedef enum outcome { RIGHT, FLAGGED, ROUGH_OR_FLAGGED, BOUNDED } outcome;

static outcome outcome_of(const struct loss *loss, int kind, shape size) {
    const bool is_square = size.rows == size.cols;
    if (loss->make == of_product && (kind == TIED || kind == WITHIN_ROUNDING))
        return ROUGH_OR_FLAGGED;
    if (kind != DEFICIENT)
        return RIGHT;
    if (loss->make == of_vectors && is_square) /* U Vh has two values, each with a gradient */
        return BOUNDED;
    const bool is_open = loss->op == OP_POLAR_BACKWARD || (loss->op == OP_BACKWARD && !is_square) ||
                         (loss->op == OP_NULL_VECTOR_BACKWARD && size.rows < size.cols);
    return is_open ? FLAGGED : RIGHT;
}

/* A quotient of f's rounded values keeps two thirds of the digits, and the rounding of a thin
 * cloud's points moves its gradient in proportion to its length. */
static double tolerance_for(operation op, int kind) {
    if (op == OP_SPECTRAL_BACKWARD && kind == CLOSE)
        return 2 * pow(eps(), 2.0 / 3);
    return op == OP_PROCRUSTES_BACKWARD && kind == COLUMNS ? eps() / GRADING : 64 * eps();
}

static void expect_agreement(problem narrow, problem wide, double fraction) {
    FOR_PARAMETERS(narrow.op, each) {
        if (each->role == OUTPUT && each->which != ARG_GRAD_VALUES)
            expect_relatively_near(argument_name(each->which), narrow.arg[each->which],
                                   wide.arg[each->which], fraction);
    }
}

static void expect_outcome(problem narrow, problem wide, outcome expected, double tolerance) {
    const int32_t status = status_of(narrow, 0);
    if (expected == RIGHT) {
        expect_status(narrow, 0);
        expect_agreement(narrow, wide, tolerance);
        return;
    }
    require(status != 0 || expected != FLAGGED, "the status is 0");
    if (status == 0 && expected == ROUGH_OR_FLAGGED)
        expect_agreement(narrow, wide, 0.1);
    /* The cotangents are Gaussian, and the other values are about 1. */
    expect_near("grad_a", narrow.grad_a, zeros_like(narrow.grad_a), 8);
}

START_TEST(float32_agrees_with_float64) {
    const shape size = shapes[_i / KINDS];
    const int kind = _i % KINDS;
    const matrices a = hard_matrices(kind, size);
    for (const struct loss *loss = losses; loss < losses + LENGTH(losses); loss++) {
        describe("%s, %dx%d with %s", loss->name, size.rows, size.cols, kind_names[kind]);
        if (!takes_shape(loss->op, size))
            continue;
        const problem narrow = solve(loss->make(loss->op, a));
        const problem wide = solve(loss->make(loss->op, converted(a, BSVD_FLOAT64)));
        for (int64_t index = 0; index < a.count; index++) {
            detail("matrix %ld", index);
            expect_outcome(problem_cycled(narrow, index, 1), problem_cycled(wide, index, 1),
                           outcome_of(loss, kind, size), tolerance_for(loss->op, kind));
        }
    }
}
END_TEST

void hard_gradients_tests(TCase *tests) {
    if (in_float32())
        tcase_add_loop_test(tests, float32_agrees_with_float64, 0, KINDS * AFFORDABLE(shapes));
}
