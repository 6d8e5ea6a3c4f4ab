#include "differences.h"

#include "geometry.h"
#include "inputs.h"

#include <math.h>

#define TOLERANCE 1e-7

enum { MOST_DIRECTIONS = 30, RANDOM_DIRECTIONS = 4 };

matrices directions_for(matrices a) {
    const int64_t entries = a.rows * a.cols;
    if (entries > MOST_DIRECTIONS)
        return gaussian(entries > 100000 ? 1 : RANDOM_DIRECTIONS, a.rows, a.cols, 67);
    return (matrices){identity(1, entries, entries).data, a.dtype, entries, a.rows, a.cols};
}

void expect_slope(const char *name, matrices gradient, matrices directions, int64_t d,
                  double slope) {
    const double ours = inner_product(gradient, matrices_view(&directions, d, 1), 0);
    require(fabs(ours - slope) <= TOLERANCE * frobenius_norm(gradient, 0),
            "%s gives a slope of %.12g in direction %ld, and differences give %.12g", name, ours, d,
            slope);
}

problem solve_moved(problem backward, argument input, matrices at, matrices directions,
                    double step) {
    problem p = problem_cycled(forward_for(backward), 0, directions.count);
    p.slopes = backward.slopes; /* which tell with_matrix the kind of f */
    p.arg[input] = combined(1, cycled(at, 0, directions.count), step, directions);
    return solve(input == ARG_A ? with_matrix(p, p.a) : p);
}

double change_of_loss(problem backward, problem from, problem to) {
    double sum = 0;
    FOR_PARAMETERS(from.op, each) {
        if (each->role == OUTPUT)
            sum += inner_product(backward.arg[gradient_of(each->which)],
                                 combined(1, to.arg[each->which], -1, from.arg[each->which]), 0);
    }
    return sum;
}

void expect_differences(problem backward, argument input, matrices at) {
    const argument gradient = gradient_of(input);
    const matrices directions = directions_for(at);
    const double step = RELATIVE_STEP * frobenius_norm(at, 0) / frobenius_norm(directions, 0);
    const problem above = solve_moved(backward, input, at, directions, step);
    const problem below = solve_moved(backward, input, at, directions, -step);
    for (int64_t d = 0; d < directions.count; d++) {
        const double change =
            change_of_loss(backward, problem_cycled(below, d, 1), problem_cycled(above, d, 1));
        expect_slope(argument_name(gradient), backward.arg[gradient], directions, d,
                     change / (2 * step));
    }
}
