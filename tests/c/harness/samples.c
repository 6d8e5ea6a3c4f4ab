#include "samples.h"

#include "inputs.h"

static const struct {
    shape size;
    problem (*make)(matrices);
} decompositions[] = {
    {{1, 1}, svd_of},   {{2, 2}, signed_svd_of},   {{3, 3}, svd_of},        {{4, 4}, svd_of},
    {{9, 3}, svd_of},   {{3, 5}, full_svd_of},     {{7, 7}, svd_of},        {{8, 9}, full_svd_of},
    {{2, 31}, svd_of},  {{16, 16}, signed_svd_of}, {{21, 11}, full_svd_of}, {{13, 24}, svd_of},
    {{32, 32}, svd_of},
};

static const struct {
    int rows, inner, cols;
} products[] = {{1, 1, 1},  {3, 3, 3},    {3, 3, 1},   {8, 8, 8},   {16, 16, 16},
                {5, 70, 7}, {33, 40, 65}, {300, 3, 3}, {3, 3, 300}, {3, 4500, 2}};

_Static_assert(SAMPLE_COUNT == 2 * LENGTH(decompositions) + LENGTH(products), "");

static problem product_sample(int number) {
    const int m = products[number].rows, k = products[number].inner, n = products[number].cols;
    describe("matmul %dx%d by %dx%d", m, k, k, n);
    return product_of(assorted(SAMPLE_MATRICES, (shape){m, k}, 0),
                      gaussian(SAMPLE_MATRICES, k, n, 1));
}

problem sample(int number) {
    if (number >= 2 * LENGTH(decompositions))
        return solve(product_sample(number - 2 * LENGTH(decompositions)));
    const shape size = decompositions[number / 2].size;
    describe("%s %dx%d", number % 2 ? "backward" : "svd", size.rows, size.cols);
    const problem forward =
        solve(decompositions[number / 2].make(assorted(SAMPLE_MATRICES, size, (uint64_t)number)));
    return number % 2 ? solve(random_backward_of(forward, 1)) : forward;
}

problem large_sample(int number) {
    const problem p = sample(number);
    const matrices m = p.op == OP_BACKWARD ? p.grad_a : p.a;
    const int64_t depth = p.op == OP_MATMUL ? (p.b.cols + 3) / 4 : smaller(m.rows, m.cols);
    const int64_t work = m.rows * m.cols * depth;
    return problem_cycled(p, 0, 1000000 / (work + 16) + 20);
}

problem plain_problem(operation op, int64_t count, shape size) {
    const matrices a = gaussian(count, size.rows, size.cols, 1);
    if (op == OP_MATMUL)
        return product_of(a, gaussian(count, size.cols, size.cols, 2));
    return op == OP_SVD ? svd_of(a) : random_backward_of(solve(svd_of(a)), 2);
}
