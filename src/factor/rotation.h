/* One Jacobi rotation of two columns x and y, and the rule for when to stop.
 *
 * The angle need only be close: what it misses, the next sweep takes. What must be exact is that
 * the rotation is orthogonal. So the tangent of half the angle comes from a cheap fit, and the sine
 * is derived from it to full precision. Neither takes a division, a root or a squared input. */
#ifndef BSVD_FACTOR_ROTATION_H
#define BSVD_FACTOR_ROTATION_H

#include "factor/order.h"
#include "lane/high_word.h"
#include "team/team.h"

typedef struct rotation {
    lane sine, half_tan;
    mask exchange; /* whether x and y then trade places */
} rotation;

/* The largest cosine between two columns, and the largest sine of a rotation, in a sweep. */
typedef struct progress {
    lane cosine, sine;
} progress;

INLINE progress progress_start(void) {
    const progress sweep = {lane_zero(), lane_zero()};
    return sweep;
}

/* Whether another sweep is needed. A rotation makes its own pair orthogonal, and disturbs the pairs
 * done before it by about a cosine times a sine, or a cosine squared where the lengths differ. If
 * that is below rounding, no sweep is needed to confirm it. Among equal values the sines stay
 * large, and there the sweeps end when the cosines are down to rounding themselves. */
INLINE mask unsettled(progress sweep) {
    const lane cosine = high_word(sweep.cosine);
    const lane disturbed = cosine * high_word(high_word_max(cosine, sweep.sine));
    return high_word_less(lane_set(2 * REAL_EPS), cosine) &
           lane_less(lane_set(REAL_EPS / 2), disturbed);
}

/* 1 / x within 5.1%, from the bits of x, which are nearly its logarithm. */
INLINE lane rough_reciprocal(lane_bits x) {
    return lane_of(bits_of(lane_set(BY_PRECISION(0x1.e6238ep126F, 0x1.e6238ep1022))) - x);
}

/* Squares the relative error of r as an estimate of 1 / x. */
INLINE lane improve_reciprocal(lane r, lane x) {
    return lane_fma(r, lane_fma(-x, r, lane_one()), r);
}

/* Cubes it. */
INLINE lane refine_reciprocal(lane r, lane x) {
    const lane error = lane_fma(-x, r, lane_one());
    return lane_fma(r, lane_fma(error, error, error), r);
}

/* 1 / x to about an eps. Where the rows are graded, a sweep gains only as many digits as this has.
 */
INLINE lane reciprocal(lane x) {
    const lane r = improve_reciprocal(refine_reciprocal(rough_reciprocal(bits_of(x)), x), x);
    return BY_PRECISION(r, improve_reciprocal(r, x));
}

/* tan(angle / 2) within 0.14%, and ever closer as the angle shrinks, where tan(2 angle) is
 * 2 dot / gap and the angle is at most 45 degrees. The polynomial is a minimax fit. */
INLINE lane half_tangent(lane dot, lane gap) {
    const lane span = lane_fma(lane_set(2), lane_abs(dot), lane_abs(gap));
    const lane q =
        lane_of(bits_of(dot) ^ (bits_of(gap) & bits_of(lane_set(-(real)0)))) * reciprocal(span);
    const lane size = lane_abs(q);
    lane fit =
        lane_fma(size, high_word_constant((real)37.6700651), high_word_constant((real)-35.0850679));
    fit = lane_fma(size, fit, high_word_constant((real)4.1805674));
    fit = lane_fma(size, fit, high_word_constant((real)1.3030847));
    fit = lane_fma(size, fit, high_word_constant((real)0.9936188));
    return q * lane_fma(size, fit, lane_set((real)0.5));
}

/* 2 t / (1 + t^2) for t^2 up to 0.175, as 2 t - t^3 fit. The minimax fit of 2 / (1 + t^2) changes a
 * column's squared length by under 0.02 eps in float32; float64 refines it once. */
INLINE lane sine_of(lane t) {
    const lane square = t * t;
    lane fit = lane_fma(square, high_word_constant((real)1.17520622),
                        high_word_constant((real)-1.84083518));
    fit = lane_fma(square, fit, high_word_constant((real)1.9846551));
    fit = lane_fma(square, fit, high_word_constant((real)-1.99929774));
    fit = lane_fma(square, fit, high_word_constant((real)1.99998825));
#if BSVD_REAL_BITS == 64
    fit = refine_reciprocal(fit, lane_fma(square, lane_set(0.5), lane_set(0.5)));
#endif
    return lane_fma(-(t * square), fit, t + t);
}

INLINE void exchange_if(mask swap, lane *x, lane *y, idx rows) {
    UNROLL
    for (idx i = 0; i < rows; i++) {
        const lane first = lane_select(swap, y[i], x[i]);
        y[i] = lane_select(swap, x[i], y[i]);
        x[i] = first;
    }
}

/* From the dot product and the squared lengths. */
INLINE lane rough_cosine(lane dot, lane xx, lane yy) {
    return lane_abs(dot) * rough_reciprocal((bits_of(xx) + bits_of(yy)) >> 1);
}

INLINE mask is_skew(lane cosine) { return high_word_less(lane_set(REAL_EPS / 2), cosine); }

/* The rotation that makes x and y orthogonal, given their dot product and their squared lengths,
 * which it updates, and half_tangent of those. It is the identity if they are orthogonal already or
 * one is not above `floor`. The identity changes at most the sign of a zero, which no later step
 * looks at, so an infinite floor freezes a matrix while its neighbours go on. */
INLINE rotation plan_from_tangent(lane dot, lane half_tan, lane *xx, lane *yy, lane floor,
                                  precedence longer, progress *sweep) {
    const lane cosine = rough_cosine(dot, *xx, *yy);
    const mask needed = is_skew(cosine) & high_word_less(floor, *xx) & high_word_less(floor, *yy);
    const lane gap = *yy - *xx;
    rotation turn;
    turn.half_tan = lane_keep(needed, half_tan);
    turn.sine = sine_of(turn.half_tan);
    sweep->cosine = lane_select(needed, high_word_max(sweep->cosine, cosine), sweep->cosine);
    sweep->sine = high_word_max(sweep->sine, turn.sine);

    /* These lengths can cancel to noise, so every sweep starts from fresh ones. */
    const lane twice_cos = lane_fma(-turn.sine, turn.half_tan + turn.half_tan, lane_set(2));
    const lane shift = lane_fma(turn.sine, gap, -(twice_cos * dot));
    *xx = lane_fma(turn.sine, shift, *xx);
    *yy = lane_fma(-turn.sine, shift, *yy);
    turn.exchange = mask_none();
    if (BY_PLATFORM(longer != LONGER_ANYWHERE, true)) {
        /* An exchange keeps some pairs from meeting, so it must not happen in the last sweep. */
        const real least = longer == LONGER_ANYWHERE ? REAL_INF : REAL_EPS;
        turn.exchange = needed & lane_less(lane_set(least), cosine * cosine) &
                        high_word_negative(longer == LONGER_LEFT ? -gap : gap);
        exchange_if(turn.exchange, xx, yy, 1);
    }
    return turn;
}

INLINE rotation plan_rotation(lane dot, lane *xx, lane *yy, lane floor, precedence longer,
                              progress *sweep) {
    return plan_from_tangent(dot, half_tangent(dot, *yy - *xx), xx, yy, floor, longer, sweep);
}

/* Each entry gets a small correction, so a small angle adds only a small rounding error. With the
 * usual cosine and sine the errors are three to fifteen times larger. */
INLINE void rotate_entries(rotation turn, lane *x, lane *y) {
    const lane toward_y = lane_fma(turn.half_tan, *x, *y);
    const lane toward_x = lane_fma(-turn.half_tan, *y, *x);
    *x = lane_fma(-turn.sine, toward_y, *x);
    *y = lane_fma(turn.sine, toward_x, *y);
}

/* Only the first sweeps exchange columns, so it pays to ask first. */
INLINE void rotate_columns(rotation turn, bool may_exchange, lane *__restrict x, lane *__restrict y,
                           idx rows) {
    if (may_exchange && mask_any(turn.exchange)) {
        for (idx i = 0; i < rows; i++) {
            lane left = lane_held(x[i]), right = lane_held(y[i]);
            rotate_entries(turn, &left, &right);
            exchange_if(turn.exchange, &left, &right, 1);
            x[i] = left;
            y[i] = right;
        }
        return;
    }
    UNROLL
    for (idx i = 0; i < rows; i++) {
        lane left = lane_held(x[i]), right = lane_held(y[i]);
        rotate_entries(turn, &left, &right);
        x[i] = left;
        y[i] = right;
    }
}

#endif
