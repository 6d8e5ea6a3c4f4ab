/* Procrustes, from the summary of the points and the signed SVD of their covariance M:
 *
 *     R = U V',   c = trace(R' M) / spread,   t = mean y - c R mean x
 *
 * The backward passes gt on to R, c and the means, and gc to M and the spread. R is a maximum of
 * the trace, so the trace's gradient is R alone.
 *
 * All of this happens within the clouds' frames. The recipe turns the results out of them, and the
 * cotangents into them. */
#ifndef BSVD_OPS_FIT_H
#define BSVD_OPS_FIT_H

#include "ops/state.h"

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

/* In the part's unit. */
INLINE lane mean_of(const geometry_state *st, row_part part, idx j) {
    return mean_term(st, part, j, false) + mean_term(st, part, j, true);
}

/* Coordinate j of a pivot, counted from the caller's origin in place of the frame's. */
INLINE lane pivot_from_origin(const geometry_state *st, row_part part, idx j, lane pivot) {
    const tile frame = tile_named(st, TILE_FRAME);
    const lane inverse = inverse_unit(summary_unit(st, part));
    UNROLL
    for (idx i = 0; i < frame.rows; i++)
        pivot = lane_fma(AT(frame, i, (idx)axes_column(part, frame.rows) + j),
                         AT(frame, i, (idx)origin_column(part)) * inverse, pivot);
    return pivot;
}

INLINE lane spread_along(const geometry_state *st, row_part part, idx j) {
    return summary_field(st, spread_field(part_start(part, value_count(st)) + j, value_count(st)));
}

INLINE lane spread_of(const geometry_state *st, row_part part) {
    lane sum = lane_zero();
    UNROLL
    for (idx j = 0; j < value_count(st); j++)
        sum = sum + spread_along(st, part, j);
    return sum;
}

/* The singular vectors that lie among the points of x, or of y. */
INLINE tile factor_of(const geometry_state *st, row_part part) {
    return tile_named(st, part == OF_X ? TILE_V : TILE_U);
}

/* The roots of the sums of w times the squares of a cloud's coordinates: of the centred ones along
 * singular vector j, and of all as they are given. */
typedef struct cloud_size {
    lane extent, whole;
} cloud_size;

INLINE cloud_size size_of_cloud(const geometry_state *st, row_part part, idx j) {
    const tile factor = factor_of(st, part);
    const lane weight = lane_abs(summary_field(st, 0));
    lane along = lane_zero(), all = spread_of(st, part);
    UNROLL
    for (idx i = 0; i < factor.rows; i++) {
        along = lane_fma(AT(factor, i, j) * AT(factor, i, j), spread_along(st, part, i), along);
        all = lane_fma(weight * mean_of(st, part, i), mean_of(st, part, i), all);
    }
    const cloud_size size = {lane_sqrt(along), lane_sqrt(all)};
    return size;
}

/* The tie threshold of value j: the rounding of its sum, and that of the points themselves, which
 * is all that there is to the thickness of a straight line. Points far from the origin may well be
 * exact, so their part is held to a few eps of the largest value. */
INLINE lane fit_threshold(const geometry_state *st, idx j) {
    const cloud_size x = size_of_cloud(st, OF_X, j), y = size_of_cloud(st, OF_Y, j);
    const lane eps = per_unit(st, lane_set(REAL_EPS));
    const lane of_points = eps * lane_fma(x.whole, y.extent, x.extent * y.whole);
    return lane_fma(lane_set(TIE_WIDTH) * eps, x.extent * y.extent,
                    lane_min(of_points, lane_set(TIE_WIDTH) * widest_of(st)));
}

/* Whether c comes from the points. Otherwise it is 1. */
INLINE mask scale_is_fitted(const geometry_state *st) {
    if (!st->task->fits_scale)
        return mask_none();
    return lane_less(lane_zero(), spread_of(st, OF_X));
}

/* x / spread where the scale is fitted, and else 0. */
INLINE lane per_spread(const geometry_state *st, lane x) {
    if (!st->task->fits_scale)
        return lane_zero();
    const mask fitted = scale_is_fitted(st);
    return lane_keep(fitted, x / lane_select(fitted, spread_of(st, OF_X), lane_one()));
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

/* Row i of one Gram-Schmidt pass over U, given U' U. The later columns are orthogonal to the first
 * only to within eps, and a heavy point's gradient would be off by that times its weight. */
INLINE void polish_row(tile u, idx i, tile gram) {
    UNROLL
    for (idx j = u.cols - 1; j > 0; j--) {
        lane excess = lane_zero();
        UNROLL
        for (idx l = 0; l < j; l++)
            excess = lane_fma(AT(u, i, l), AT(gram, l, j), excess);
        AT(u, i, j) = AT(u, i, j) - excess;
    }
}

/* Entry (i, j) of gR, with what t passes on. */
INLINE lane rotation_cotangent(const geometry_state *st, idx i, idx j, lane given) {
    return lane_fma(-*entry_of(st, TILE_VECTOR, i), stretch_of(st) * mean_of(st, OF_X, j), given);
}

/* The largest entry that t passes on. */
INLINE lane largest_from_translation(const geometry_state *st) {
    lane of_mean = lane_zero();
    UNROLL
    for (idx j = 0; j < value_count(st); j++)
        of_mean = lane_max(of_mean, lane_abs(mean_of(st, OF_X, j)));
    return largest_magnitude(entry_of(st, TILE_VECTOR, 0), value_count(st)) *
           lane_abs(stretch_of(st) * of_mean);
}

/* gc, with what t passes on, over the spread. */
INLINE lane scale_pull(const geometry_state *st) {
    lane sum = *entry_of(st, TILE_SCALE, 0);
    UNROLL
    for (idx j = 0; j < value_count(st); j++)
        sum = lane_fma(-*entry_of(st, TILE_ALONG, j), mean_of(st, OF_X, j) * summary_unit(st, OF_X),
                       sum);
    return per_spread(st, sum);
}

INLINE lane trace_pull(const geometry_state *st) {
    return lane_keep(scale_is_fitted(st), scale_pull(st) * unit_ratio(st));
}

INLINE lane pull_entry(const geometry_state *st, idx field) {
    const idx d = value_count(st);
    if (field == 0)
        return lane_zero();
    if (field == spread_gradient_field(d))
        return -(scale_pull(st) * fitted_scale(st));
    if (field < part_start(OF_Y, d))
        return -(fitted_scale(st) * *entry_of(st, TILE_ALONG, field - 1)) / summary_field(st, 0);
    return *entry_of(st, TILE_VECTOR, field - 1 - d) / summary_field(st, 0);
}

#endif
