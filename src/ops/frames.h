/* The frames of Procrustes (ops/points/records.h): when a cloud needs new ones, and which. */
#ifndef BSVD_OPS_FRAMES_H
#define BSVD_OPS_FRAMES_H

#include "ops/fit.h"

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
    UNROLL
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
    UNROLL
    for (idx j = 0; j <= last; j++)
        all_values = all_values + lane_abs(value_at(st, j));
    const lane whole =
        lane_set(WORTHWHILE_GAIN) * lane_sqrt(spread_of(st, OF_X)) * lane_sqrt(spread_of(st, OF_Y));
    mask worthwhile = mask_none();
    UNROLL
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
    UNROLL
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

#endif
