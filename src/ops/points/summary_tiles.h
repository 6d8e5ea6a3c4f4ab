/* A cloud's summary and frames (ops/points/records.h) as the tiles of a geometry operation. The
 * covariance is its A. */
#ifndef BSVD_OPS_POINTS_SUMMARY_TILES_H
#define BSVD_OPS_POINTS_SUMMARY_TILES_H

#include "ops/points/records.h"
#include "ops/state.h"

enum {
    TILE_SUMMARY = OWN_TILES, /* less the covariance */
    TILE_FRAME,
    TILE_AXES_X, /* within that */
    TILE_AXES_Y,
    AFTER_SUMMARY_TILES
};

CONSTEXPR void place_summary(geometry_plan *plan) {
    const int64_t d = plan->form.n;
    place_tile(plan, TILE_SUMMARY, covariance_field(d), 1);
    add_input(plan, TILE_SUMMARY);
    if (!takes_frames(d))
        return;
    place_tile(plan, TILE_FRAME, d, frame_columns(COVARIANCE_SUMMARY, d));
    overlay_columns(plan, TILE_AXES_X, TILE_FRAME, axes_column(OF_X, d), d);
    overlay_columns(plan, TILE_AXES_Y, TILE_FRAME, axes_column(OF_Y, d), d);
    add_input(plan, TILE_FRAME);
}

INLINE lane summary_field(const geometry_state *st, int64_t field) {
    return *entry_of(st, TILE_SUMMARY, (idx)field);
}

INLINE lane summary_unit(const geometry_state *st, row_part part) {
    return summary_field(st, unit_field(part, 2 * value_count(st)));
}

/* Coordinate j of a mean's pivot, or of its offset. */
INLINE lane mean_term(const geometry_state *st, row_part part, idx j, bool is_offset) {
    const int64_t d = value_count(st), column = part_start(part, d) + j;
    return summary_field(st, is_offset ? offset_field(column, 2 * d) : column);
}

/* In the part's unit. */
INLINE lane mean_of(const geometry_state *st, row_part part, idx j) {
    return mean_term(st, part, j, false) + mean_term(st, part, j, true);
}

INLINE lane spread_along(const geometry_state *st, row_part part, idx j) {
    return summary_field(st, spread_field(part_start(part, value_count(st)) + j, value_count(st)));
}

INLINE lane spread_of(const geometry_state *st, row_part part) {
    lane sum = lane_zero();
    UNROLL_IF_FIXED
    for (idx j = 0; j < value_count(st); j++)
        sum = sum + spread_along(st, part, j);
    return sum;
}

/* The singular vectors that lie among the points of x, or of y. */
INLINE tile factor_of(const geometry_state *st, row_part part) {
    return tile_named(st, part == OF_X ? TILE_V : TILE_U);
}

#endif
