#include "problem.h"

#include "inputs.h"
#include "shapes.h"

#include <string.h>

static matrices output(matrices like, int64_t rows, int64_t cols) {
    return (matrices){NULL, like.dtype, like.count, rows, cols};
}

problem svd_of(matrices a) {
    const int64_t k = smaller(a.rows, a.cols);
    return (problem){.op = OP_SVD,
                     .options.size = sizeof(bsvd_options),
                     .a = a,
                     .u = output(a, a.rows, k),
                     .s = output(a, k, 1),
                     .vh = output(a, k, a.cols),
                     .status = {NULL, BSVD_FLOAT32, a.count, 1, 1}};
}

problem full_svd_of(matrices a) {
    problem p = svd_of(a);
    p.u.cols = a.rows;
    p.vh.rows = a.cols;
    return p;
}

problem signed_svd_of(matrices a) {
    problem p = svd_of(a);
    p.options.flags = BSVD_SIGNED;
    return p;
}

problem other_svd_of(matrices a) {
    if (a.rows == a.cols)
        return signed_svd_of(a);
    return full_is_cheap((shape){(int)a.rows, (int)a.cols}) ? full_svd_of(a) : svd_of(a);
}

problem eigh_of(matrices a) {
    return (problem){.op = OP_EIGH,
                     .options.size = sizeof(bsvd_options),
                     .a = a,
                     .w = output(a, a.rows, 1),
                     .v = output(a, a.rows, a.rows),
                     .status = {NULL, BSVD_FLOAT32, a.count, 1, 1}};
}

problem thin_part(problem full) {
    full.u = block(full.u, 0, 0, full.u.rows, full.s.rows);
    full.vh = block(full.vh, 0, 0, full.s.rows, full.vh.cols);
    return full;
}

problem product_of(matrices a, matrices b) {
    const matrices c = output(a.count == 1 ? b : a, a.rows, b.cols);
    return (problem){.op = OP_MATMUL, .a = a, .b = b, .c = c};
}

problem backward_of(problem forward, matrices grad_u, matrices grad_s, matrices grad_vh) {
    problem p = forward;
    p.op = OP_BACKWARD;
    p.a = ABSENT;
    p.grad_u = grad_u;
    p.grad_s = grad_s;
    p.grad_vh = grad_vh;
    p.grad_a = output(p.u, p.u.rows, p.vh.cols);
    return p;
}

static matrices gaussian_like(matrices m, uint64_t seed) {
    return gaussian(m.count, m.rows, m.cols, seed);
}

problem random_backward_of(problem forward, uint64_t seed) {
    return backward_of(forward, gaussian_like(forward.u, seed + 7001),
                       gaussian_like(forward.s, seed + 7002),
                       gaussian_like(forward.vh, seed + 7003));
}

problem polar_loss(problem forward, matrices weights) {
    return backward_of(forward, product(weights, transposed(forward.vh)), ABSENT,
                       product(transposed(forward.u), weights));
}

problem reconstruction_loss(problem forward, matrices weights) {
    const problem polar = polar_loss(forward, weights);
    const matrices inner = product(transposed(forward.u), polar.grad_u);
    const matrices grad_s = zeros_like(forward.s);
    FOR_ENTRIES(grad_s, index, i, j) { set(grad_s, index, i, j, get(inner, index, i, i)); }
    return backward_of(forward, scaled_columns(polar.grad_u, forward.s), grad_s,
                       transposed(scaled_columns(transposed(polar.grad_vh), forward.s)));
}

problem problem_converted(problem p, bsvd_dtype dtype) {
    for (argument which = 0; which < ARG_STATUS; which++) {
        if (dtype_is_integer(p.arg[which].dtype))
            continue;
        if (p.arg[which].data)
            p.arg[which] = converted(p.arg[which], dtype);
        else if (is_present(p.arg[which]))
            p.arg[which].dtype = dtype;
    }
    return p;
}

problem problem_cycled(problem p, int64_t first, int64_t count) {
    for (argument which = 0; which < ARG_COUNT; which++) {
        if (p.arg[which].data)
            p.arg[which] = cycled(p.arg[which], first, count);
        p.arg[which].count = count;
    }
    return p;
}

int64_t problem_count(problem p) { return p.arg[lead_of(p.op)].count; }

int64_t sets_per_table(problem p) {
    return is_present(p.offsets) ? p.offsets.rows - 1 : is_present(p.indices) ? p.indices.rows : 1;
}

shape problem_shape(problem p) {
    const argument first = parameters_of(p.op)->which;
    const argument last = first == ARG_U ? ARG_VH : first == ARG_W ? ARG_V : first;
    return (shape){(int)p.arg[first].rows, (int)p.arg[last].cols};
}

int32_t status_of(problem solved, int64_t index) {
    int32_t status;
    memcpy(&status, entry_at(solved.status, index, 0, 0), sizeof status);
    return status;
}

factors factors_of(problem solved) {
    return (factors){solved.u, solved.s, solved.vh, solved.status.data};
}
