/* Points into a cloud's frame (geometry/points.h), and their gradients out of it. */
#ifndef BSVD_CORE_POINTS_FRAME_H
#define BSVD_CORE_POINTS_FRAME_H

#include "core/points/span.h"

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

/* The coordinate of a point along axis j, from those of `point`, which are in a unit of the given
 * inverse. Across a thin cloud nearly all of the sum cancels, so it carries its rounding errors
 * along (Ogita, Rump and Oishi). The first axis is the long one. */
INLINE lane along_axis(const span *sp, int part, tile point, idx j, lane inverse) {
    lane sum = lane_zero(), error = lane_zero();
    UNROLL
    for (idx i = 0; i < sp->dims; i++) {
        const exact x = exact_sum(AT(point, 0, i), -(frame_origin(sp, part, i) * inverse));
        const lane axis = frame_axis(sp, part, i, j);
        if (j > 0)
            error = lane_fma(axis, x.error, error);
        if (j == 0 || i + 1 == sp->dims) {
            sum = lane_fma(axis, x.rounded, sum);
            continue;
        }
        const lane term = axis * x.rounded;
        error = error + lane_fma(axis, x.rounded, -term);
        if (i == 0) {
            sum = term;
            continue;
        }
        const exact total = exact_sum(sum, term);
        sum = total.rounded;
        error = error + total.error;
    }
    if (j == 0)
        return sum;
    return sum + error;
}

INLINE tile point_in(const span *sp, idx row, int part) {
    return tile_part(sp->rows, row, start_of(sp, part), 1, sp->dims);
}

/* Replaces a point by the row's spare columns, where there is a frame. */
INLINE void take_spare(const span *sp, idx row, int part, mask framed) {
    const tile point = point_in(sp, row, part), spare = point_in(sp, row, ROW_PARTS);
    UNROLL
    for (idx j = 0; j < sp->dims; j++)
        AT(point, 0, j) = lane_select(framed, AT(spare, 0, j), AT(point, 0, j));
}

INLINE void enter_frame(const span *sp, int part, lane inverse) {
    const mask framed = is_framed(sp);
    if (!mask_needs(framed))
        return;
    UNROLL
    for (idx row = 0; row < sp->rows.rows; row++) {
        UNROLL
        for (idx j = 0; j < sp->dims; j++)
            AT(point_in(sp, row, ROW_PARTS), 0, j) =
                along_axis(sp, part, point_in(sp, row, part), j, inverse);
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
            AT(point_in(sp, row, ROW_PARTS), 0, i) = sum;
        }
        take_spare(sp, row, part, framed);
    }
}

#endif
