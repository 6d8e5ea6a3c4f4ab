#include "samples.h"

#include "geometry.h"
#include "inputs.h"
#include "shapes.h"

/* A `storage` type takes the place of float32. */
static const struct {
    int rows, inner, cols;
    bsvd_dtype storage;
} products[PRODUCT_SAMPLES] = {{1, 1, 1, 0},
                               {3, 3, 3, 0},
                               {3, 3, 1, 0},
                               {8, 8, 8, 0},
                               {16, 16, 16, 0},
                               {5, 70, 7, 0},
                               {33, 40, 65, 0},
                               {300, 3, 3, 0},
                               {3, 3, 300, 0},
                               {3, 4500, 2, 0},
                               {5, 3, 3, BSVD_FLOAT16},
                               {17, 9, 19, BSVD_BFLOAT16}};

static const struct {
    shape size;
    problem (*make)(matrices);
    bsvd_dtype storage;
} decompositions[] = {
    {{1, 1}, svd_of, 0},
    {{2, 2}, signed_svd_of, 0},
    {{3, 3}, svd_of, 0},
    {{4, 4}, svd_of, 0},
    {{9, 3}, svd_of, 0},
    {{3, 5}, full_svd_of, 0},
    {{7, 7}, svd_of, 0},
    {{8, 9}, full_svd_of, 0},
    {{2, 31}, svd_of, 0},
    {{16, 16}, signed_svd_of, 0},
    {{21, 11}, full_svd_of, 0},
    {{13, 24}, svd_of, 0},
    {{50, 3}, svd_of, 0},
    {{4, 35}, full_svd_of, 0},
    {{100, 9}, svd_of, 0},
    {{3, 600}, svd_of, 0},
    {{4100, 2}, svd_of, 0},
    {{5, 3}, svd_of, BSVD_FLOAT16},
    {{3, 41}, svd_of, BSVD_BFLOAT16},
    {{32, 32}, svd_of, 0},
    {{35, 35}, signed_svd_of, 0},
    {{33, 47}, full_svd_of, 0},
    {{70, 34}, svd_of, 0},
    {{66, 65}, svd_of, 0},
    {{65, 131}, svd_of, 0},
};

/* A row serves its operation and the next one. */
static const struct {
    shape size;
    operation op;
    uint32_t flags;
    bsvd_dtype storage;
} geometries[] = {
    {{3, 3}, OP_ROTATION, 0, 0},
    {{2, 2}, OP_ROTATION, 0, BSVD_FLOAT16},
    {{7, 7}, OP_ROTATION, 0, 0},
    {{3, 3}, OP_POLAR, 0, 0},
    {{5, 11}, OP_POLAR, 0, 0},
    {{200, 5}, OP_POLAR, 0, 0},
    {{3, 33}, OP_POLAR, 0, BSVD_BFLOAT16},
    {{4, 4}, OP_NULL_VECTOR, 0, 0},
    {{8, 9}, OP_NULL_VECTOR, 0, 0},
    {{33, 3}, OP_NULL_VECTOR, 0, 0},
    {{3, 100}, OP_NULL_VECTOR, 0, 0},
    {{9, 3}, OP_PINV, 0, 0},
    {{17, 6}, OP_PINV, 0, 0},
    {{5, 200}, OP_PINV, 0, 0},
    {{3, 3}, OP_SPECTRAL, BSVD_SIGNED, 0},
    {{6, 13}, OP_SPECTRAL, 0, 0},
    {{50, 3}, OP_SPECTRAL, 0, 0},
    {{9, 3}, OP_PROCRUSTES, BSVD_FIT_SCALE, 0},
    {{20, 2}, OP_PROCRUSTES, 0, BSVD_FLOAT16},
    {{20, 4}, OP_PROCRUSTES, BSVD_FIT_SCALE, 0},
    {{600, 3}, OP_PROCRUSTES, 0, 0},
    {{260, 5}, OP_PROCRUSTES, BSVD_FIT_SCALE, 0},
    {{3, 3}, OP_EIGH, 0, 0},
    {{5, 5}, OP_EIGH, 0, BSVD_BFLOAT16},
    {{13, 13}, OP_EIGH, 0, 0},
    {{3, 3}, OP_HERMITIAN, 0, 0},
    {{6, 6}, OP_HERMITIAN, 0, BSVD_FLOAT16},
    {{3, 3}, OP_JACOBIAN, BSVD_SIGNED | BSVD_PROJECT, 0},
    {{35, 35}, OP_ROTATION, 0, 0},
};

int geometry_samples_end(void) {
    const int costly = on_portable(); /* the last one */
    return FIRST_GEOMETRY_SAMPLE + 2 * (LENGTH(geometries) - costly);
}

int sample_count(void) {
    shape sizes[LENGTH(decompositions)];
    for (int i = 0; i < LENGTH(sizes); i++)
        sizes[i] = decompositions[i].size;
    return PRODUCT_SAMPLES + 2 * AFFORDABLE(sizes);
}

static problem solve_stored(problem p, bsvd_dtype storage) {
    return solve(storage && in_float32() ? problem_converted(p, storage) : p);
}

static problem product_sample(int number) {
    const int m = products[number].rows, k = products[number].inner, n = products[number].cols;
    describe("matmul %dx%d by %dx%d", m, k, k, n);
    return solve_stored(
        product_of(assorted(SAMPLE_MATRICES, (shape){m, k}, 0), gaussian(SAMPLE_MATRICES, k, n, 1)),
        products[number].storage);
}

static problem geometry_sample(int number) {
    const int row = number / 2;
    const shape size = geometries[row].size;
    const operation op = geometries[row].op + number % 2;
    describe("%s %dx%d", operation_name(op), size.rows, size.cols);
    const matrices a = assorted(SAMPLE_MATRICES, size, (uint64_t)number);
    return solve_stored(geometry_of(op, a, geometries[row].flags), geometries[row].storage);
}

problem sample(int number) {
    if (number >= FIRST_GEOMETRY_SAMPLE)
        return geometry_sample(number - FIRST_GEOMETRY_SAMPLE);
    if (number < PRODUCT_SAMPLES)
        return product_sample(number);
    const int seed = number - PRODUCT_SAMPLES, row = seed / 2;
    const shape size = decompositions[row].size;
    const bsvd_dtype storage = decompositions[row].storage;
    describe("%s %dx%d", seed % 2 ? "backward" : "svd", size.rows, size.cols);
    const matrices a = assorted(SAMPLE_MATRICES, size, (uint64_t)seed);
    const problem forward = solve_stored(decompositions[row].make(a), storage);
    return seed % 2 ? solve_stored(random_backward_of(forward, 1), storage) : forward;
}

problem large_sample(int number) {
    const problem p = sample(number);
    const shape m = problem_shape(p);
    const int64_t depth = p.op == OP_MATMUL ? (p.b.cols + 3) / 4 : smaller(m.rows, m.cols);
    const int64_t work = m.rows * m.cols * depth, total = p.op < FIRST_GEOMETRY ? 1000000 : 400000;
    return problem_cycled(p, 0, total / (work + 16) + 20);
}

/* Two products, the 3x3, 8x9 and 100x9 decompositions, forward and backward; a rotation; and the
 * backward of Procrustes. */
problem threaded_sample(int number) {
    static const int chosen[THREADED_SAMPLES] = {
        1, 5, 16, 17, 26, 27, 40, 41, FIRST_GEOMETRY_SAMPLE, FIRST_GEOMETRY_SAMPLE + 35};
    return large_sample(chosen[number]);
}

bsvd_context threaded(void) {
    bsvd_context context = tested;
    context.threads = 3;
    return context;
}

problem plain_problem(operation op, int64_t count, shape size) {
    if (needs_square(op))
        size = (shape){short_side(size), short_side(size)};
    if (op == OP_JACOBIAN && size.rows * size.cols > LARGEST_JACOBIAN_SIDE)
        size = (shape){13, 9};
    if (takes_points(op) && size.rows > 0 && size.rows < size.cols)
        size = turned(size);
    const matrices a = gaussian(count, size.rows, size.cols, 1);
    if (op >= FIRST_GEOMETRY)
        return geometry_of(op, a, is_procrustes(op) ? BSVD_FIT_SCALE : 0);
    if (op == OP_MATMUL)
        return product_of(a, gaussian(count, size.cols, size.cols, 2));
    return op == OP_SVD ? svd_of(a) : random_backward_of(solve(svd_of(a)), 2);
}
