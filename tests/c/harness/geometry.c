#include "geometry.h"

#include "inputs.h"
#include "shapes.h"

#include <math.h>

static int64_t side_named(char letter, shape size) {
    if (letter == '1')
        return 1;
    if (letter == 'e')
        return (int64_t)size.rows * size.cols;
    return letter == 'm' ? size.rows : letter == 'n' ? size.cols : short_side(size);
}

static matrices without_data(const parameter *each, problem p) {
    const matrices lead = p.arg[lead_of(p.op)];
    const shape size = problem_shape(p);
    if (each->which == ARG_GRAD_WEIGHTS && is_present(p.indices))
        return (matrices){NULL, lead.dtype, lead.count, p.indices.rows, p.indices.cols};
    const int64_t count = lead.count * (each->is_per_set ? sets_per_table(p) : 1);
    return (matrices){NULL, lead.dtype, count, side_named(each->form[0], size),
                      side_named(each->form[1], size)};
}

problem problem_from(operation op, problem given) {
    problem p = {.op = op, .options = given.options};
    p.options.size = sizeof p.options;
    /* The inputs, which give the shape, come first. */
    FOR_ALL_PARAMETERS(op, each) {
        p.arg[each->which] = each->role == OUTPUT ? without_data(each, p) : given.arg[each->which];
    }
    p.status = (matrices){NULL, BSVD_FLOAT32, problem_count(p) * sets_per_table(p), 1, 1};
    return p;
}

static problem with_gaussian_cotangents(problem p) {
    FOR_PARAMETERS(p.op, each) {
        if (each->role != COTANGENT)
            continue;
        const matrices m = without_data(each, p);
        p.arg[each->which] = gaussian(m.count, m.rows, m.cols, 7100 + (each - parameters_of(p.op)));
    }
    return p;
}

problem forward_for(problem backward) { return problem_from(forward_op(backward.op), backward); }

problem backward_for(problem forward) {
    return with_gaussian_cotangents(problem_from(backward_op(forward.op), forward));
}

static matrices spectrum_of(problem p) { return is_symmetric_op(p.op) ? p.w : p.s; }

/* f = t + t^3 for t = s / sqrt(1 + |s|^2). Its Jacobian is not symmetric. */
problem with_coupled_function(problem p) {
    const matrices all = spectrum_of(p);
    p.values = copied(all);
    p.slopes = converted(filled(all.count, all.rows, all.rows, 0), all.dtype);
    for (int64_t index = 0; index < all.count; index++) {
        double sum = 1;
        for (int64_t j = 0; j < all.rows; j++)
            sum += get(all, index, j, 0) * get(all, index, j, 0);
        for (int64_t i = 0; i < all.rows; i++) {
            const double s = get(all, index, i, 0), t = s / sqrt(sum);
            set(p.values, index, i, 0, t * t * t + t);
            for (int64_t j = 0; j < all.rows; j++)
                set(p.slopes, index, i, j,
                    (3 * t * t + 1) * ((i == j) - s * get(all, index, j, 0) / sum) / sqrt(sum));
        }
    }
    return p;
}

problem with_function(problem p, tangent (*f)(double)) {
    const matrices all = spectrum_of(p);
    p.values = copied(all);
    p.slopes = copied(all);
    FOR_ENTRIES(all, index, i, j) {
        const tangent at = f(get(all, index, i, j));
        set(p.values, index, i, j, at.value);
        set(p.slopes, index, i, j, at.slope);
    }
    return p;
}

/* f = t + t^4 for t = s / sqrt(1 + s^2). It is bounded, and neither odd nor even; but it is odd up
 * to the third order, so that central differences are accurate at zero values too. */
static tangent usual_function(double s) {
    const double r = 1 / sqrt(1 + s * s), t = s * r;
    return (tangent){t + t * t * t * t, (1 + 4 * t * t * t) * r * r * r};
}

static problem with_spectrum(problem p, matrices a) {
    if (is_symmetric_op(p.op)) {
        const problem eigh = solve(eigh_of(a));
        p.w = eigh.w;
        p.v = eigh.v;
    } else {
        const problem svd = solve(p.options.flags & BSVD_SIGNED ? signed_svd_of(a) : svd_of(a));
        p.u = svd.u;
        p.s = svd.s;
        p.vh = svd.vh;
    }
    return p.slopes.cols > 1 ? with_coupled_function(p) : with_function(p, usual_function);
}

problem with_matrix(problem p, matrices a) {
    p.a = p.x = p.points = is_symmetric_op(p.op) ? symmetric_part(a) : a;
    return problem_from(p.op, takes_factors(p.op) ? with_spectrum(p, p.a) : p);
}

/* The turn is a cyclic shift of the axes, with one reversed where that would be a reflection. */
static problem with_target(problem p) {
    p.y = gaussian(p.x.count, p.x.rows, p.x.cols, 7201);
    FOR_ENTRIES(p.y, index, i, j) {
        const double factor = j == 0 && p.x.cols % 2 == 0 ? -1.5 : 1.5;
        set(p.y, index, i, j,
            factor * get(p.x, index, i, (j + 1) % p.x.cols) + get(p.y, index, i, j) / 4 + 1);
    }
    return p;
}

matrices uneven_weights(int64_t count, int64_t rows, int64_t cols) {
    const matrices weights = gaussian(count, rows, cols, 7202);
    FOR_ENTRIES(weights, index, i, j) {
        set(weights, index, i, j, fabs(get(weights, index, i, j)) + 0.25);
    }
    return weights;
}

problem geometry_of(operation op, matrices a, uint32_t flags) {
    problem p = with_matrix((problem){.op = op, .options.flags = flags}, a);
    if (takes_points(op))
        p.weights = uneven_weights(a.count, a.rows, 1);
    return with_gaussian_cotangents(is_procrustes(op) ? with_target(p) : p);
}

problem procrustes_of(matrices x, matrices y, matrices weights, uint32_t flags) {
    return problem_from(OP_PROCRUSTES,
                        (problem){.options.flags = flags, .x = x, .y = y, .weights = weights});
}

problem with_tie_rtol(problem p, double rtol) {
    p.options.flags |= BSVD_TIE_RTOL_SET;
    p.options.tie_rtol = rtol;
    return p;
}

problem with_pinv_rtol(problem p, double rtol) {
    p.options.flags |= BSVD_PINV_RTOL_SET;
    p.options.pinv_rtol = rtol;
    return p;
}

problem with_cotangents_scaled(problem p, double factor) {
    FOR_PARAMETERS(p.op, each) {
        if (each->role == COTANGENT)
            p.arg[each->which] = scaled(p.arg[each->which], factor);
    }
    return p;
}
