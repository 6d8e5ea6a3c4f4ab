/* The leading minors of D^-1 (T - x I), where T is tridiagonal and D its positive diagonal. They
 * change sign once for each eigenvalue below x, the last is zero at one, and they take no division.
 */
#ifndef BSVD_FACTOR_MINORS_H
#define BSVD_FACTOR_MINORS_H

#include "factor/ranges.h"
#include "factor/rotation.h"

/* The most lanes of x that a member takes side by side. */
enum { MOST_TRIALS = BY_PLATFORM(LANE_WIDTH == 1 ? 8 : 4, 2) };

/* The last two minors at each x, and their derivatives times -x. */
typedef struct minors {
    lane last[MOST_TRIALS], before[MOST_TRIALS], slope[MOST_TRIALS], slope_before[MOST_TRIALS];
} minors;

/* From an entry beside the diagonal, and the inverses of its two neighbours on that. */
INLINE lane coupling_of(lane beside, lane inverse, lane other_inverse) {
    return lane_min(beside * inverse * (beside * other_inverse), lane_one());
}

INLINE void start_minors(minors *p, int h) {
    p->last[h] = lane_one();
    p->before[h] = p->slope[h] = p->slope_before[h] = lane_zero();
}

/* With `is_cut`, a row's factor is cut off where it moves its neighbours by less than their
 * rounding. Then four rows cannot take a float32 minor out of range, nor eight a float64 one. */
INLINE void next_minor(minors *p, int h, lane x, lane inverse, lane coupling, bool is_cut,
                       bool with_slope) {
    const lane exact = lane_fma(-x, inverse, lane_one());
    const lane factor = is_cut ? lane_max(exact, lane_set(-2 / REAL_EPS)) : exact;
    const lane next = lane_fma(factor, p->last[h], -(coupling * p->before[h]));
    if (with_slope) {
        const lane rest =
            lane_fma(lane_one() - factor, p->last[h], -(coupling * p->slope_before[h]));
        const lane slope = lane_fma(factor, p->slope[h], rest);
        p->slope_before[h] = p->slope[h];
        p->slope[h] = slope;
    }
    p->before[h] = p->last[h];
    p->last[h] = next;
}

/* 1 if the last two differ in sign, or else 0. */
INLINE lane_bits sign_change(const minors *p, int h) {
    return (bits_of(p->last[h]) ^ bits_of(p->before[h])) >> (BSVD_REAL_BITS - 1);
}

INLINE void rescale_minors(minors *p, int h) {
    const lane size = lane_abs(p->last[h]) + lane_abs(p->before[h]);
    const lane scale = inverse_unit(lane_of(bits_of(size) & bits_of(lane_set(REAL_INF))));
    p->last[h] = p->last[h] * scale;
    p->before[h] = p->before[h] * scale;
    p->slope[h] = p->slope[h] * scale;
    p->slope_before[h] = p->slope_before[h] * scale;
}

/* x after a step of Newton's method on the determinant, unless that is longer than `most` times x.
 */
INLINE lane newton_step(const minors *p, int h, lane x, real most) {
    const lane ratio = p->last[h] * reciprocal(p->slope[h]);
    return lane_fma(x, lane_keep(lane_less(lane_abs(ratio), lane_set(most)), ratio), x);
}

/* Whether a diagonal makes T positive definite shows in the pivots of its LDL' factorisation, which
 * are the ratios of its own minors. */
typedef struct pivot_run {
    lane taken, least;
} pivot_run;

/* Above every value of a scaled matrix. */
#define VALUE_TOP (SCALE_TOP * (4 * MAX_SHORT_SIDE))

INLINE pivot_run start_pivots(void) {
    const pivot_run run = {lane_zero(), lane_set(VALUE_TOP)};
    return run;
}

INLINE mask pivots_are_positive(pivot_run run) {
    return lane_less(lane_set(LEAST_PIVOT), run.least);
}

INLINE void add_pivot(pivot_run *run, lane diagonal, lane beside) {
    const lane pivot = diagonal - run->taken;
    run->least = lane_min(run->least, pivot);
    const lane divisor = lane_select(pivots_are_positive(*run), pivot, lane_set(VALUE_TOP));
    run->taken = lane_min(beside * reciprocal(divisor) * beside, lane_set(2 * VALUE_TOP));
}

#endif
