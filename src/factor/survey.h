/* What the SVD learns from one pass over the entries: whether they are finite, how to scale them,
 * and below which length a column counts as zero. */
#ifndef BSVD_FACTOR_SURVEY_H
#define BSVD_FACTOR_SURVEY_H

#include "factor/scale.h"
#include "factor/shapes.h"
#include "lane/high_word.h"
#include "team/team.h"

/* Below this squared length, after scaling, a rotation's terms would underflow. It is 2^-90
 * (float32) or 2^-960 (float64) of the largest entry, in length. */
#define RANGE_FLOOR BY_PRECISION(0x1p-100F, 0x1p-960)

typedef struct survey {
    lane largest;  /* magnitude */
    lane smallest; /* magnitude that is not zero */
    lane probe;
} survey;

typedef struct input_traits {
    mask not_finite;
    scaling scale;
    lane floor; /* a column whose scaled, squared length is no larger is left alone, as zero */
} input_traits;

INLINE survey survey_start(void) {
    const survey seen = {lane_zero(), lane_set(REAL_MAX), lane_zero()};
    return seen;
}

INLINE void survey_column(survey *seen, const lane *x, idx rows) {
    UNROLL
    for (idx i = 0; i < rows; i++) {
        const lane size = lane_abs(x[i]);
        const lane smaller = lane_min(seen->smallest, size);
        seen->largest = lane_max(seen->largest, size);
        seen->smallest = lane_select(lane_less(lane_zero(), size), smaller, seen->smallest);
        seen->probe = probe_add(seen->probe, x[i]);
    }
}

/* What all members have seen, together. */
INLINE survey team_survey(team_t team, survey seen) {
    const survey all = {team_max(team, seen.largest), -team_max(team, -seen.smallest),
                        lane_keep(team_any(team, probe_failed(seen.probe)), lane_nan())};
    return all;
}

/* The floor's length over the smallest entry. From four columns on, many matrices could have a
 * value below that entry's rounding error. A deeper floor then leaves the rounding errors of a
 * singular matrix to the sweeps, which resolve them far sooner than factor/tiny.h would. */
INLINE real floor_ratio(idx cols) { return REAL_EPS / 4 * (cols >= 4 ? REAL_EPS : 1); }

/* In a matrix of exactly low rank, such as one with a zero row, a column can shrink for ever and
 * never become orthogonal. It is given up once it is below the rounding error of the smallest
 * entry, which keeps most of the tiny but accurate values of a graded matrix; factor/tiny.h finds
 * the others. In a matrix that is not finite every column is given up at once. */
INLINE input_traits survey_result(survey seen, idx cols) {
    input_traits input;
    input.not_finite = probe_failed(seen.probe);
    input.scale = scaling_for(seen.largest);
    const lane noise = scaled(input.scale, seen.smallest) * lane_set(floor_ratio(cols));
    input.floor = lane_select(input.not_finite, lane_set(REAL_INF),
                              lane_max(noise * noise, lane_set(RANGE_FLOOR)));
    return input;
}

/* After a pivoted QR no column can shrink for ever, so the floor is that of the range. */
INLINE input_traits traits_for_guess(lane largest, mask not_finite) {
    const input_traits input = {not_finite, scaling_for(largest),
                                lane_select(not_finite, lane_set(REAL_INF), lane_set(RANGE_FLOOR))};
    return input;
}

INLINE void scale_column(scaling by, lane *x, idx rows) {
    UNROLL
    for (idx i = 0; i < rows; i++)
        x[i] = scaled(by, x[i]);
}

/* A squared length, or zero if the column was given up. */
INLINE lane above_floor(lane square, lane floor) {
    return lane_keep(high_word_less(floor, square), square);
}

#endif
