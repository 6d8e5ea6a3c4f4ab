/* Procrustes, from the summary of the points and the signed SVD of their covariance M:
 *
 *     R = U V',   c = trace(R' M) / spread,   t = mean y - c R mean x
 *
 * The backward passes gt on to R, c and the means, and gc to M and the spread. R is a maximum of
 * the trace, so the trace's gradient is R alone. */
#ifndef BSVD_CORE_GEOMETRY_FIT_H
#define BSVD_CORE_GEOMETRY_FIT_H

#include "core/geometry/state.h"

INLINE lane summary_field(const geometry_state *st, int64_t field) {
    return *entry_of(st, TILE_SUMMARY, (idx)field);
}

INLINE lane summary_unit(const geometry_state *st, row_part part) {
    return summary_field(st, unit_field(part, value_count(st)));
}

/* Coordinate j of a mean's pivot, or of its offset. */
INLINE lane mean_term(const geometry_state *st, row_part part, idx j, bool is_offset) {
    const int64_t d = value_count(st), column = part_start(part, d) + j;
    return summary_field(st, is_offset ? offset_field(column, d) : column);
}

/* In x's unit. */
INLINE lane mean_of_x(const geometry_state *st, idx j) {
    return mean_term(st, OF_X, j, false) + mean_term(st, OF_X, j, true);
}

INLINE lane spread_of(const geometry_state *st) {
    return summary_field(st, spread_field(value_count(st)));
}

/* Whether c comes from the points. Otherwise it is 1. */
INLINE mask scale_is_fitted(const geometry_state *st) {
    if (!st->task->fits_scale)
        return mask_none();
    return lane_less(lane_zero(), spread_of(st));
}

/* x / spread where the scale is fitted, and else 0. */
INLINE lane per_spread(const geometry_state *st, lane x) {
    if (!st->task->fits_scale)
        return lane_zero();
    const mask fitted = scale_is_fitted(st);
    return lane_keep(fitted, x / lane_select(fitted, spread_of(st), lane_one()));
}

INLINE lane unit_ratio(const geometry_state *st) {
    return summary_unit(st, OF_Y) * inverse_unit(summary_unit(st, OF_X));
}

/* c from x's unit to y's, where it is fitted. */
INLINE lane relative_scale(const geometry_state *st) {
    lane trace = lane_zero();
    UNROLL
    for (idx j = value_count(st) - 1; j >= 0; j--)
        trace = trace + value_at(st, j);
    return per_spread(st, trace * matrix_unit(st));
}

INLINE lane fitted_scale(const geometry_state *st) {
    return lane_select(scale_is_fitted(st), relative_scale(st) * unit_ratio(st), lane_one());
}

/* c times x's unit. It is in range even where c is not. */
INLINE lane stretch_of(const geometry_state *st) {
    return lane_select(scale_is_fitted(st), relative_scale(st) * summary_unit(st, OF_Y),
                       summary_unit(st, OF_X));
}

INLINE void check_fit(const geometry_state *st, findings *found) {
    found->invalid = found->invalid | lane_at_most(summary_field(st, 0), lane_zero());
    if (st->task->fits_scale)
        found->not_unique = found->not_unique | mask_not(scale_is_fitted(st));
}

/* Far from the origin the pivots cancel, so they go first. */
INLINE lane translation_entry(const geometry_state *st, idx i) {
    const tile rotation = tile_named(st, TILE_X);
    const lane stretch = stretch_of(st);
    lane sum = lane_zero();
    UNROLL
    for (int is_offset = 0; is_offset < 2; is_offset++) {
        lane turned = lane_zero();
        UNROLL
        for (idx j = 0; j < rotation.cols; j++)
            turned = lane_fma(AT(rotation, i, j), mean_term(st, OF_X, j, is_offset), turned);
        sum = sum + lane_fma(-stretch, turned,
                             mean_term(st, OF_Y, i, is_offset) * summary_unit(st, OF_Y));
    }
    return sum;
}

/* Entry (i, j) of gR, with what t passes on. */
INLINE lane rotation_cotangent(const geometry_state *st, idx i, idx j, lane given) {
    return lane_fma(-*entry_of(st, TILE_VECTOR, i), stretch_of(st) * mean_of_x(st, j), given);
}

/* The largest entry that t passes on. */
INLINE lane largest_from_translation(const geometry_state *st) {
    lane of_mean = lane_zero();
    UNROLL
    for (idx j = 0; j < value_count(st); j++)
        of_mean = lane_max(of_mean, lane_abs(mean_of_x(st, j)));
    return largest_magnitude(entry_of(st, TILE_VECTOR, 0), value_count(st)) *
           lane_abs(stretch_of(st) * of_mean);
}

/* gc, with what t passes on, over the spread. */
INLINE lane scale_pull(const geometry_state *st) {
    lane sum = *entry_of(st, TILE_SCALE, 0);
    UNROLL
    for (idx j = 0; j < value_count(st); j++)
        sum =
            lane_fma(-*entry_of(st, TILE_ALONG, j), mean_of_x(st, j) * summary_unit(st, OF_X), sum);
    return per_spread(st, sum);
}

INLINE lane trace_pull(const geometry_state *st) {
    return lane_keep(scale_is_fitted(st), scale_pull(st) * unit_ratio(st));
}

INLINE lane pull_entry(const geometry_state *st, idx field) {
    const idx d = value_count(st);
    if (field == 0)
        return lane_zero();
    if (field == spread_pull(d))
        return -(scale_pull(st) * fitted_scale(st));
    if (field < part_start(OF_Y, d))
        return -(fitted_scale(st) * *entry_of(st, TILE_ALONG, field - 1)) / summary_field(st, 0);
    return *entry_of(st, TILE_VECTOR, field - 1 - d) / summary_field(st, 0);
}

#endif
