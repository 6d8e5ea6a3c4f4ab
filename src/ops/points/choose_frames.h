/* When a cloud needs new frames (ops/points/records.h), and which. It runs as a geometry
 * operation, on the cloud's summary. */
#ifndef BSVD_OPS_POINTS_CHOOSE_FRAMES_H
#define BSVD_OPS_POINTS_CHOOSE_FRAMES_H

#include "ops/points/summary_tiles.h"

enum {
    TILE_AXES = AFTER_SUMMARY_TILES, /* both sets */
    TILE_EXTENTS,                    /* of x and y along the singular vectors */
    TILE_VERDICT,
    TILE_NEXT,   /* the next frames */
    TILE_NEXT_X, /* their axes */
    TILE_NEXT_Y
};

CONSTEXPR void plan_frames(geometry_plan *plan) {
    const int64_t d = plan->form.n;
    place_factors(plan);
    place_tile(plan, TILE_EXTENTS, d, 2);
    place_tile(plan, TILE_VERDICT, 1, 1);
    place_tile(plan, TILE_NEXT, d, frame_columns(COVARIANCE_SUMMARY, d));
    overlay_columns(plan, TILE_NEXT_X, TILE_NEXT, axes_column(OF_X, d), d);
    overlay_columns(plan, TILE_NEXT_Y, TILE_NEXT, axes_column(OF_Y, d), d);
    place_summary(plan);
    overlay_columns(plan, TILE_AXES, TILE_FRAME, axes_column(OF_X, d), 2 * d);
    add_output(plan, TILE_NEXT);
}

/* The points are summed again if that would make the rotation this many times as accurate. */
#define WORTHWHILE_GAIN 16

INLINE mask was_framed(const geometry_state *st) {
    return lane_less(lane_zero(), AT(tile_named(st, TILE_FRAME), IS_FRAMED, 0));
}

/* An entry of the axes, where an absent record has zeros for the identity. */
INLINE lane axes_entry(const geometry_state *st, idx i, idx j, lane given) {
    return lane_select(was_framed(st), given, lane_set(j == i || j == i + value_count(st) ? 1 : 0));
}

/* The size of the numbers that were rounded for singular vector j. In a frame they were rounded
 * before they were centred. */
INLINE lane rounded_extent(const geometry_state *st, row_part part, idx j) {
    const tile factor = factor_of(st, part);
    const lane weight = lane_keep(was_framed(st), lane_abs(summary_field(st, 0)));
    lane sum = lane_zero();
    UNROLL_IF_FIXED
    for (idx i = 0; i < factor.rows; i++) {
        const lane mean = mean_of(st, part, i);
        const lane square = lane_fma(weight * mean, mean, spread_along(st, part, i));
        sum = lane_fma(AT(factor, i, j) * AT(factor, i, j), square, sum);
    }
    return lane_sqrt(sum);
}

/* 1 if new frames are worthwhile, and else 0. The turn of vector j towards the last one errs by eps
 * times their extents over their values. That is compared with the same for the whole clouds, which
 * no frame improves. */
INLINE lane frames_verdict(const geometry_state *st) {
    const idx last = value_count(st) - 1;
    const tile extents = tile_named(st, TILE_EXTENTS);
    lane all_values = lane_zero();
    UNROLL_IF_FIXED
    for (idx j = 0; j <= last; j++)
        all_values = all_values + lane_abs(value_at(st, j));
    const lane whole =
        lane_set(WORTHWHILE_GAIN) * lane_sqrt(spread_of(st, OF_X)) * lane_sqrt(spread_of(st, OF_Y));
    mask worthwhile = mask_none();
    UNROLL_IF_FIXED
    for (idx j = 0; j < last; j++) {
        const lane rounded = lane_fma(AT(extents, j, 0), AT(extents, last, 1),
                                      AT(extents, last, 0) * AT(extents, j, 1));
        const lane values = lane_abs(value_at(st, j)) + lane_abs(value_at(st, last));
        worthwhile = worthwhile | lane_less(values * whole, rounded * all_values);
    }
    return lane_keep(worthwhile, lane_one());
}

/* Coordinate i of a cloud's mean, outside its frame. */
INLINE lane next_origin(const geometry_state *st, row_part part, idx i) {
    const tile frame = tile_named(st, TILE_FRAME);
    const idx d = value_count(st);
    lane sum = lane_zero();
    UNROLL_IF_FIXED
    for (idx j = 0; j < d; j++)
        sum = lane_fma(AT(frame, i, (idx)axes_column(part, d) + j), mean_of(st, part, j), sum);
    const lane unit = summary_unit(st, part);
    const lane origin = lane_fma(AT(frame, i, (idx)origin_column(part)), inverse_unit(unit), sum);
    return lane_min(lane_max(origin * unit, lane_set(-REAL_MAX)), lane_set(REAL_MAX));
}

/* An entry of the next record. `turned` is that of the old axes times the singular vectors. */
INLINE lane next_frame_entry(const geometry_state *st, idx i, idx j, const lane *turned) {
    const mask renews = lane_less(lane_zero(), *entry_of(st, TILE_VERDICT, 0));
    const lane old = AT(tile_named(st, TILE_FRAME), i, j);
    if (j == 0 && i == IS_NEW)
        return lane_keep(renews, lane_one());
    if (j == 0)
        return lane_select(renews, lane_one(), old);
    if (j < axes_column(OF_X, value_count(st)))
        return lane_select(renews, next_origin(st, (row_part)j, i), old);
    return lane_select(renews, *turned, old);
}

INLINE void choose_frames(geometry_state *st) {
    const tile axes = tile_named(st, TILE_AXES), extents = tile_named(st, TILE_EXTENTS);
    const tile next = tile_named(st, TILE_NEXT);
    if (begin_step(st, axes))
        FOR_OWN_ENTRIES(i, j, st, axes) {
            AT(axes, i, j) = axes_entry(st, i, j, AT(axes, i, j));
        }
    if (begin_step(st, extents))
        FOR_OWN_ENTRIES(i, j, st, extents) {
            AT(extents, i, j) = rounded_extent(st, j == 0 ? OF_X : OF_Y, i);
        }
    if (begin_single_step(st))
        *entry_of(st, TILE_VERDICT, 0) = frames_verdict(st);
    multiply(st, tile_named(st, TILE_NEXT_X), PRODUCT_SET, tile_named(st, TILE_AXES_X),
             tile_named(st, TILE_V));
    multiply(st, tile_named(st, TILE_NEXT_Y), PRODUCT_SET, tile_named(st, TILE_AXES_Y),
             tile_named(st, TILE_U));
    if (begin_step(st, next))
        FOR_OWN_ENTRIES(i, j, st, next) {
            AT(next, i, j) = next_frame_entry(st, i, j, &AT(next, i, j));
        }
}

#endif
