/* The inputs are perturbed by about their own rounding, to see how far that moves the reference. A
 * result is wrong if its error is much larger than that. */
#include "check.h"

#include "support/random.h"
#include "tolerances.h"

#include <float.h>
#include <math.h>

enum { PERTURBATIONS = 2 };

typedef struct problem {
    const operation *op;
    const char *fault;             /* what to say if the result is wrong */
    const matrices *given;         /* the slots, in their own type */
    long double sizes[MAX_INPUTS]; /* the root mean square of each input's entries */
    double eps, smallest;          /* a size below the smallest normal number counts as that */
} problem;

/* An entry by its place in memory. */
static double entry(const matrices *m, int64_t at) { return matrices_get(m, 0, 0, at); }
static int64_t length(const matrices *m) { return m->dtype ? m->rows * m->cols : 0; }

/* The Frobenius norm of several matrices together, or of their differences from `others`. */
static long double norm(const matrices *several, const matrices *others, int count) {
    long double sum = 0;
    for (int i = 0; i < count; i++)
        for (int64_t at = 0; at < length(&several[i]); at++) {
            const long double x =
                (long double)entry(&several[i], at) - (others ? entry(&others[i], at) : 0);
            sum += x * x;
        }
    return sqrtl(sum);
}

static void free_all(matrices *several, int count) {
    for (int i = 0; i < count; i++)
        matrices_free(&several[i]);
}

/* Has variance 1. Stream 0 of an input is its direction, and the others are perturbations. */
static double noise(rng *random) { return sqrt(12) * (rng_uniform(random) - 0.5); }
static rng noise_for(int input, int stream) { return rng_new((uint64_t)input, (uint64_t)stream); }

/* The formula's outputs, `step` along the direction, and with a perturbation unless that is 0. */
static void evaluate(const problem *p, int perturbation, double step, matrices *outputs) {
    matrices slots[SLOT_COUNT];
    for (slot which = 0; which < SLOT_COUNT; which++)
        slots[which] = p->given[which];
    for (int i = 0; i < MAX_INPUTS && p->op->inputs[i]; i++) {
        slots[i] = matrices_converted(&p->given[i], BSVD_FLOAT64);
        if (p->op->symmetric)
            matrices_mirror(&slots[i]);
        rng direction = noise_for(i, 0), rounding = noise_for(i, perturbation);
        const double along = step * (double)p->sizes[i];
        const double sideways = perturbation ? PERTURBATION_EPS * p->eps * (double)p->sizes[i] : 0;
        for (int64_t at = 0; at < length(&slots[i]); at++)
            ((double *)slots[i].data)[at] += (step != 0 ? along * noise(&direction) : 0) +
                                             (perturbation ? sideways * noise(&rounding) : 0);
    }
    p->op->expected(slots, outputs);
    free_all(slots, p->op->inputs[1] ? 2 : 1);
}

static bool tolerated(const problem *p, long double error, long double size, long double moved) {
    return error <= TOLERANCE * (moved + p->eps * size);
}

static finding verdict(const problem *p, long double error, long double size, long double moved,
                       long double reference) {
    if (!(moved <= MEANINGLESS * reference))
        return (finding){NAN, NULL};
    size = fmaxl(size, p->smallest);
    return (finding){(double)(error / size), tolerated(p, error, size, moved) ? NULL : p->fault};
}

static finding compare_outputs(const problem *p) {
    matrices expected[MAX_OUTPUTS] = {{0}}, other[MAX_OUTPUTS] = {{0}};
    evaluate(p, 0, 0, expected);
    const long double size = norm(expected, NULL, MAX_OUTPUTS);
    const long double error = norm(expected, p->given + OUT_0, MAX_OUTPUTS);
    long double moved = 0;
    /* Most results are right without allowing for their condition, which is slow to find. */
    for (int d = 1; d <= PERTURBATIONS && !tolerated(p, error, size, moved); d++) {
        evaluate(p, d, 0, other);
        moved = fmaxl(moved, norm(expected, other, MAX_OUTPUTS));
        free_all(other, MAX_OUTPUTS);
    }
    free_all(expected, MAX_OUTPUTS);
    return verdict(p, error, size, moved, size);
}

/* The slope, along the direction, of the loss whose gradients are the cotangents. */
static long double central_difference(const problem *p, int perturbation) {
    /* A perturbation lengthens the step and moves it off centre, so that the method's own error
     * shows as movement too, and so does a kink, as at a singular value of zero. */
    const double step = STEP * (1 + perturbation);
    const double centre = STEP / 16 * (perturbation % 2 ? perturbation : -perturbation);
    matrices ahead[MAX_OUTPUTS] = {{0}}, behind[MAX_OUTPUTS] = {{0}};
    evaluate(p, perturbation, centre + step, ahead);
    evaluate(p, perturbation, centre - step, behind);
    long double change = 0;
    for (int i = 0; i < MAX_OUTPUTS; i++)
        for (int64_t at = 0; at < length(&ahead[i]); at++)
            change += ((long double)entry(&ahead[i], at) - entry(&behind[i], at)) *
                      entry(&p->given[GRAD_OUT_0 + i], at);
    free_all(ahead, MAX_OUTPUTS);
    free_all(behind, MAX_OUTPUTS);
    return change / (2 * step);
}

static finding compare_gradients(const problem *p) {
    long double slope = 0, size = 0;
    for (int i = 0; i < MAX_INPUTS; i++) {
        const matrices *gradient = &p->given[GRAD_A + i];
        rng direction = noise_for(i, 0);
        for (int64_t at = 0; at < length(gradient); at++)
            slope += p->sizes[i] * noise(&direction) * entry(gradient, at);
        size = hypotl(size, p->sizes[i] * fmaxl(norm(gradient, NULL, 1), p->smallest));
    }
    const long double expected = central_difference(p, 0), error = fabsl(slope - expected);
    size = fmaxl(size, fabsl(expected));
    long double moved = DBL_EPSILON / STEP * size; /* the differences' own rounding */
    for (int d = 1; d <= PERTURBATIONS && !tolerated(p, error, size, moved); d++)
        moved = fmaxl(moved, fabsl(central_difference(p, d) - expected));
    return verdict(p, error, size, moved, fabsl(expected));
}

finding compare(const operation *op, pass p, const matrices *slots) {
    const char *fault = p == FORWARD ? "the result differs from the reference"
                                     : "the gradient differs from central differences";
    const bool finite = isfinite(p == FORWARD ? norm(slots + OUT_0, NULL, MAX_OUTPUTS)
                                              : norm(slots + GRAD_A, NULL, MAX_INPUTS));
    if (!finite)
        return (finding){INFINITY, fault};
    const bsvd_dtype dtype = slots[IN_A].dtype;
    problem given = {op, fault, slots, .eps = dtype_eps(dtype), .smallest = dtype_min(dtype)};
    for (int i = 0; i < MAX_INPUTS && op->inputs[i]; i++)
        given.sizes[i] =
            fmaxl(norm(&slots[i], NULL, 1) / sqrtl((long double)length(&slots[i])), given.smallest);
    return p == FORWARD ? compare_outputs(&given) : compare_gradients(&given);
}
