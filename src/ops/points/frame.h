/* Points into a cloud's frame (ops/points/records.h), and their gradients out of it. */
#ifndef BSVD_OPS_POINTS_FRAME_H
#define BSVD_OPS_POINTS_FRAME_H

#include "ops/points/span.h"

/* A number as the sum of two, of which the second is the first's rounding error. */
typedef struct exact {
    lane rounded, error;
} exact;

/* Knuth's TwoSum. */
INLINE exact exact_sum(lane a, lane b) {
    const lane sum = a + b, of_b = sum - a;
    const exact result = {sum, (a - (sum - of_b)) + (b - of_b)};
    return result;
}

INLINE mask is_framed(const span *sp) {
    if (sp->frame.cols == 0)
        return mask_none();
    return lane_less(lane_zero(), AT(sp->frame, 0, IS_FRAMED));
}

INLINE lane frame_origin(const span *sp, int part, idx i) {
    return AT(sp->frame, 0, (idx)origin_column(part) * sp->dims + i);
}

INLINE lane frame_axis(const span *sp, int part, idx i, idx j) {
    return AT(sp->frame, 0, ((idx)axes_column(part, sp->dims) + j) * sp->dims + i);
}

INLINE tile point_in(const span *sp, idx row, int part) {
    return tile_part(sp->rows, row, start_of(sp, part), 1, sp->dims);
}

/* Replaces a point by the row's spare columns, where there is a frame. */
INLINE void take_spare(const span *sp, idx row, int part, mask framed) {
    const tile point = point_in(sp, row, part), spare = point_in(sp, row, spare_part(sp));
    UNROLL
    for (idx j = 0; j < sp->dims; j++)
        AT(point, 0, j) = lane_select(framed, AT(spare, 0, j), AT(point, 0, j));
}

/* Coordinate i of what is left of a point before axis j. The first step takes off the origin. */
INLINE exact remainder_of(const span *sp, int part, tile point, idx i, idx j, lane inverse) {
    const exact plain = {AT(point, 0, i), lane_zero()};
    return j > 0 ? plain : exact_sum(plain.rounded, -(frame_origin(sp, part, i) * inverse));
}

/* For points in a unit of the given inverse. Across a thin cloud nearly all of a dot product would
 * cancel. So each coordinate is taken off the point before the next is found, as in modified
 * Gram-Schmidt: an FMA rounds only what is left. The long axes come first. */
INLINE void enter_frame(const span *sp, int part, lane inverse) {
    const mask framed = is_framed(sp);
    if (!mask_needs(framed))
        return;
    UNROLL
    for (idx row = 0; row < sp->rows.rows; row++) {
        const tile point = point_in(sp, row, part);
        UNROLL
        for (idx j = 0; j < sp->dims; j++) {
            lane along = lane_zero();
            UNROLL
            for (idx i = 0; i < sp->dims; i++)
                along = lane_fma(frame_axis(sp, part, i, j),
                                 remainder_of(sp, part, point, i, j, inverse).rounded, along);
            AT(point_in(sp, row, spare_part(sp)), 0, j) = along;
            if (j > 0 && j + 2 >= sp->dims)
                continue;
            UNROLL
            for (idx i = 0; i < sp->dims; i++) {
                const exact x = remainder_of(sp, part, point, i, j, inverse);
                const lane left = lane_fma(-along, frame_axis(sp, part, i, j), x.rounded);
                AT(point, 0, i) = lane_select(framed, left + x.error, AT(point, 0, i));
            }
        }
        take_spare(sp, row, part, framed);
    }
}

/* For vectors, which have no origin. */
INLINE void leave_frame(const span *sp, int part) {
    const mask framed = is_framed(sp);
    if (!mask_needs(framed))
        return;
    UNROLL
    for (idx row = 0; row < sp->rows.rows; row++) {
        UNROLL
        for (idx i = 0; i < sp->dims; i++) {
            lane sum = lane_zero();
            UNROLL
            for (idx j = 0; j < sp->dims; j++)
                sum = lane_fma(frame_axis(sp, part, i, j), AT(point_in(sp, row, part), 0, j), sum);
            AT(point_in(sp, row, spare_part(sp)), 0, i) = sum;
        }
        take_spare(sp, row, part, framed);
    }
}

#endif
