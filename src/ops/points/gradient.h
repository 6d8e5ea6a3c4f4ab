/* The gradient of each point of a fit. With dx and dy for the point less the means, and gM, gv, px
 * and py for the gradients of the covariance, the spread and the means:
 *
 *     gx = w (gM' dy + 2 gv dx + px),   gy = w (gM dx + py)
 *     gw = dy' (gM dx + py) + dx' (gv dx + px) */
#ifndef BSVD_OPS_POINTS_GRADIENT_H
#define BSVD_OPS_POINTS_GRADIENT_H

#include "lane/half.h"
#include "ops/headroom.h"
#include "ops/points/frame.h"

/* The cloud's summary and its gradient are one row each. */
typedef struct gradient_state {
    span sp;
    tile summary, grad_summary;
} gradient_state;

INLINE lane unit_of(const gradient_state *st, int part) {
    return AT(st->summary, 0, (idx)unit_field(part, st->sp.dims));
}

INLINE lane covariance_gradient(const gradient_state *st, idx i, idx j) {
    return AT(st->grad_summary, 0,
              (idx)covariance_gradient_field(st->sp.dims) + i + j * st->sp.dims);
}

/* Into the summary's unit and frame, and less the mean. */
INLINE void centre_points(const gradient_state *st, int part) {
    const tile points = columns_of_part(&st->sp, part);
    const idx first = start_of(&st->sp, part);
    const lane inverse = inverse_unit(unit_of(st, part));
    UNROLL
    for (idx j = 0; j < points.cols; j++) {
        UNROLL
        for (idx i = 0; i < points.rows; i++)
            AT(points, i, j) = AT(points, i, j) * inverse;
    }
    enter_frame(&st->sp, part, inverse);
    UNROLL
    for (idx j = 0; j < points.cols; j++) {
        const lane pivot = AT(st->summary, 0, first + j);
        const lane offset = AT(st->summary, 0, (idx)offset_field(first + j, st->sp.dims));
        UNROLL
        for (idx i = 0; i < points.rows; i++)
            AT(points, i, j) = AT(points, i, j) - pivot - offset;
    }
}

/* Replaces the weight and the centred coordinates in one row by their gradients. */
INLINE void point_gradient(const gradient_state *st, tile point) {
    const idx d = st->sp.dims, x = start_of(&st->sp, OF_X), y = start_of(&st->sp, OF_Y);
    const idx turned = first_spare(&st->sp);
    const lane x_unit = unit_of(st, OF_X), y_unit = unit_of(st, OF_Y);
    const lane per_weight = inverse_unit(unit_of(st, OF_WEIGHT));
    const lane weight = AT(point, 0, 0) * per_weight,
               gv = AT(st->grad_summary, 0, (idx)spread_gradient_field(d));
    const lane mean_factor = AT(st->grad_summary, 0, (idx)mean_factor_field(d));
    const mask counts = mask_not(lane_equal(AT(point, 0, 0), lane_zero()));

    lane of_weight = lane_zero();
    UNROLL
    for (idx i = 0; i < d; i++) {
        lane sum = lane_zero();
        UNROLL
        for (idx j = 0; j < d; j++)
            sum = lane_fma(covariance_gradient(st, i, j), AT(point, 0, x + j), sum);
        AT(point, 0, turned + i) = sum;
        of_weight = lane_fma(AT(point, 0, y + i),
                             lane_fma(AT(st->grad_summary, 0, y + i), y_unit, sum), of_weight);
    }
    UNROLL
    for (idx j = 0; j < d; j++) {
        const lane dx = AT(point, 0, x + j), of_mean = AT(st->grad_summary, 0, x + j);
        of_weight = lane_fma(dx, lane_fma(of_mean, mean_factor * x_unit, gv * dx), of_weight);
        lane sum = (gv + gv) * dx;
        UNROLL
        for (idx i = 0; i < d; i++)
            sum = lane_fma(covariance_gradient(st, i, j), AT(point, 0, y + i), sum);
        AT(point, 0, x + j) = lane_keep(
            counts, lane_fma(weight * sum, inverse_unit(x_unit), weight * (of_mean * mean_factor)));
    }
    UNROLL
    for (idx i = 0; i < d; i++)
        AT(point, 0, y + i) =
            lane_keep(counts, lane_fma(weight * AT(point, 0, turned + i), inverse_unit(y_unit),
                                       weight * AT(st->grad_summary, 0, y + i)));
    AT(point, 0, 0) = of_weight * per_weight;
}

/* Replaces the rows by their gradients, as outputs of these types, where 0 is one that is not asked
 * for. Returns where one overflows. */
INLINE mask find_gradients(const gradient_state *st, const bsvd_dtype types[ROW_PARTS]) {
    const tile rows = st->sp.rows;
    const lane shift = AT(st->grad_summary, 0, 0);
    const mask spoilt = mask_not(lane_equal(shift, shift));
    centre_points(st, OF_X);
    centre_points(st, OF_Y);
    UNROLL
    for (idx i = 0; i < rows.rows; i++) {
        const mask ignored = lane_equal(AT(rows, i, 0), lane_zero());
        point_gradient(st, tile_part(rows, i, 0, 1, rows.cols));
        const lane of_weight = unshifted(shift, AT(rows, i, 0));
        AT(rows, i, 0) =
            lane_select(ignored & overflows(of_weight, types[OF_WEIGHT]), lane_zero(), of_weight);
    }
    leave_frame(&st->sp, OF_X);
    leave_frame(&st->sp, OF_Y);
    if (__builtin_expect(mask_needs(is_shifted(shift)), false)) {
        UNROLL
        for (idx i = 0; i < rows.rows; i++) {
            UNROLL
            for (idx j = start_of(&st->sp, OF_X); j < first_spare(&st->sp); j++)
                AT(rows, i, j) = unshifted(shift, AT(rows, i, j));
        }
    }
    mask overflow = mask_none();
    UNROLL
    for (idx i = 0; i < rows.rows; i++) {
        UNROLL
        for (idx j = 0; j < first_spare(&st->sp); j++) {
            const bsvd_dtype type = types[j == 0 ? OF_WEIGHT : j <= st->sp.dims ? OF_X : OF_Y];
            if (is_asked_for(type))
                overflow = overflow | overflows(AT(rows, i, j), type);
            AT(rows, i, j) = lane_select(spoilt, lane_nan(), lane_canonical(AT(rows, i, j)));
        }
    }
    return overflow & mask_not(spoilt);
}

#endif
