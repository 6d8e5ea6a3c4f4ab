#include "rare.h"

#include "inputs.h"

#include <math.h>

enum { ROUND, THIN, UNEVEN, STRAIGHT, THIN_AND_FAR, HIDDEN_FROM_SAMPLE, SPOILT, CLOUD_KINDS };

static problem coupled(shape size, int count) {
    return with_coupled_function(geometry_of(OP_SPECTRAL_BACKWARD, assorted(count, size, 301), 0));
}

static problem coupled_hermitian(shape size, int count) {
    const matrices a = with_structure(assorted(count, size, 306));
    return with_coupled_function(geometry_of(OP_HERMITIAN_BACKWARD, a, 0));
}

/* Its slopes are made indefinite. */
static problem coupled_projection(shape size, int count) {
    const problem p =
        with_coupled_function(geometry_of(OP_JACOBIAN, assorted(count, size, 307), BSVD_PROJECT));
    for (int64_t index = 0; index < count; index++)
        set(p.slopes, index, 0, 0, -get(p.slopes, index, 0, 0));
    return p;
}

static problem without_vectors(shape size, int count) {
    problem p = geometry_of(OP_EIGH_BACKWARD, assorted(count, size, 308), 0);
    p.grad_v = ABSENT;
    return p;
}

static problem in_16_bits(problem p, bsvd_dtype type) {
    return in_float32() ? problem_converted(p, type) : p;
}

/* Of every three matrices, one has a column that depends on another, and one a small column. */
static problem rounded_inverse(shape size, int count) {
    const matrices a = gaussian(count, size.rows, size.cols, 302);
    for (int64_t index = 0; index < count; index++) {
        for (int64_t i = 0; i < a.rows && index % 3 > 0; i++)
            set(a, index, i, 1,
                index % 3 == 1 ? 0.3 * get(a, index, i, 0) : get(a, index, i, 1) / 4096);
    }
    return in_16_bits(geometry_of(OP_PINV_BACKWARD, a, 0),
                      size.cols % 2 ? BSVD_FLOAT16 : BSVD_BFLOAT16);
}

static problem tiny(shape size, int count) {
    return geometry_of(OP_POLAR_BACKWARD, with_tiny_values(count, size), 0);
}

/* A long cloud's sample starts at point 0, and does not have point 1. */
static double coordinate(int kind, int64_t point, double along, double across) {
    switch (kind) {
    case THIN:
        return 1000 * along + across;
    case STRAIGHT:
        return along;
    case THIN_AND_FAR:
        return 300 * along + across + 4000;
    case HIDDEN_FROM_SAMPLE:
        return point == 1 ? 10000 * along : across;
    case SPOILT:
        return point == 0 ? NAN : across;
    default:
        return across;
    }
}

static problem weighted(shape size, int count) {
    const matrices x = gaussian(count, size.rows, size.cols, 303);
    const matrices places = gaussian(count, size.rows, 1, 304);
    const matrices directions = gaussian(count, size.cols, 1, 305);
    FOR_ENTRIES(x, index, i, j) {
        const double along = get(places, index, i, 0) * get(directions, index, j, 0);
        set(x, index, i, j, coordinate((int)(index % CLOUD_KINDS), i, along, get(x, index, i, j)));
    }
    const problem p = geometry_of(OP_PROCRUSTES_BACKWARD, x, size.rows % 3 ? BSVD_FIT_SCALE : 0);
    for (int64_t index = UNEVEN; index < count; index += CLOUD_KINDS) {
        set(p.weights, index, 1, 0, 1e8);
        set(p.weights, index, 2, 0, 1e8);
    }
    return p;
}

static problem unweighted(shape size, int count) {
    problem p = weighted(size, count);
    p.weights = p.grad_weights = ABSENT;
    return p;
}

static problem rounded_clouds(shape size, int count) {
    return in_16_bits(weighted(size, count), BSVD_BFLOAT16);
}

#define MADE_BY(make) #make, make

/* A cloud of 4096 points or more in three dimensions is sampled, and a GPU fits more than 24
 * dimensions by a chain of kernels. */
static const struct {
    const char *name;
    problem (*make)(shape, int);
    shape size;
    int count;
} cases[] = {
    {MADE_BY(coupled), {2, 2}, 37},
    {MADE_BY(coupled), {3, 3}, 37},
    {MADE_BY(coupled), {5, 9}, 7},
    {MADE_BY(coupled), {32, 32}, 3},
    {MADE_BY(coupled), {40, 6}, 7},
    {MADE_BY(rounded_inverse), {2, 2}, 37},
    {MADE_BY(rounded_inverse), {3, 3}, 37},
    {MADE_BY(rounded_inverse), {4, 4}, 37},
    {MADE_BY(rounded_inverse), {12, 7}, 7},
    {MADE_BY(rounded_inverse), {6, 6}, 7},
    {MADE_BY(rounded_inverse), {200, 5}, 4},
    {MADE_BY(tiny), {3, 3}, 37},
    {MADE_BY(tiny), {12, 8}, 7},
    {MADE_BY(tiny), {36, 36}, 4},
    {MADE_BY(weighted), {20, 2}, 37},
    {MADE_BY(weighted), {6, 3}, 75},
    {MADE_BY(weighted), {300, 3}, 7},
    {MADE_BY(weighted), {4100, 3}, 7},
    {MADE_BY(weighted), {20, 4}, 37},
    {MADE_BY(weighted), {300, 9}, 7},
    {MADE_BY(weighted), {60, 24}, 3},
    {MADE_BY(weighted), {60, 25}, 3},
    {MADE_BY(unweighted), {512, 3}, 7},
    {MADE_BY(unweighted), {4096, 3}, 7},
    {MADE_BY(rounded_clouds), {20, 3}, 37},
    {MADE_BY(rounded_clouds), {4100, 3}, 3},
    {MADE_BY(coupled_hermitian), {2, 2}, 37},
    {MADE_BY(coupled_hermitian), {3, 3}, 37},
    {MADE_BY(coupled_hermitian), {6, 6}, 7},
    {MADE_BY(coupled_hermitian), {33, 33}, 3},
    {MADE_BY(coupled_projection), {2, 2}, 37},
    {MADE_BY(coupled_projection), {3, 2}, 37},
    {MADE_BY(coupled_projection), {3, 3}, 37},
    {MADE_BY(coupled_projection), {4, 5}, 7},
    {MADE_BY(coupled_projection), {13, 9}, 2},
    {MADE_BY(without_vectors), {3, 3}, 37},
    {MADE_BY(without_vectors), {6, 6}, 7},
    {MADE_BY(without_vectors), {33, 33}, 3},
};

int rare_count(void) { return LENGTH(cases); }

const char *rare_name(int number) { return cases[number].name; }

problem rare_problem(int number) {
    const shape size = cases[number].size;
    describe("%s %dx%d", rare_name(number), size.rows, size.cols);
    return cases[number].make(size, cases[number].count);
}
