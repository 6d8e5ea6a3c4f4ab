/* The gradient of each point. With dx and dy for a point of a pair less the means, and gM, gv, px
 * and py for the gradients of the covariance, the spread and the means:
 *
 *     gx = w (gM' dy + 2 gv dx + px),   gy = w (gM dx + py)
 *     gw = dy' (gM dx + py) + dx' (gv dx + px)
 *
 * One cloud lies in the frame of its axes, and its covariance is over the total weight:
 *
 *     gx = w (2 gM dx + px),   gw = dx' (gM dx + px) - the sum of gM_jj times variance j */
#ifndef BSVD_OPS_POINTS_GRADIENT_H
#define BSVD_OPS_POINTS_GRADIENT_H

#include "factor/length.h"
#include "lane/half.h"
#include "ops/gradient_terms.h"
#include "ops/headroom.h"
#include "ops/points/frame.h"

/* The cloud's summary and its gradient are one row each. */
typedef struct gradient_state {
    span sp;
    tile summary, grad_summary;
} gradient_state;

INLINE lane unit_of(const gradient_state *st, int part) {
    return AT(st->summary, 0, (idx)unit_field(part, width_of(&st->sp)));
}

INLINE lane covariance_gradient(const gradient_state *st, idx i, idx j) {
    return AT(st->grad_summary, 0,
              (idx)covariance_gradient_field(st->sp.kind, st->sp.dims) + i + j * st->sp.dims);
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
        const lane offset = AT(st->summary, 0, (idx)offset_field(first + j, width_of(&st->sp)));
        UNROLL
        for (idx i = 0; i < points.rows; i++)
            AT(points, i, j) = AT(points, i, j) - pivot - offset;
    }
}

/* A sum of two terms of the loss is in the larger of their units. These factors take them there. */
typedef struct common_unit {
    lane exponent;
    lane first, second;
} common_unit;

INLINE common_unit common_unit_of(lane first, lane second) {
    const lane larger = lane_max(first, second);
    const common_unit unit = {larger, times_power(lane_one(), first - larger),
                              times_power(lane_one(), second - larger)};
    return unit;
}

/* For coordinates in the summary's unit. One cloud's were found before it had this summary, and so
 * are stored for the caller's unit. */
INLINE lane term_exponent_of(const gradient_state *st, int term) {
    const lane stored = AT(st->grad_summary, 0, (idx)exponent_field(term, width_of(&st->sp)));
    if (st->sp.kind == COVARIANCE_SUMMARY)
        return stored;
    return stored + lane_set(term == OF_COVARIANCE ? 2 : 1) * exponent_of(unit_of(st, OF_X));
}

/* Replaces the weight and the centred coordinates in one row by their gradients. Those of the
 * coordinates are in the common units. A point of no weight can be far outside the cloud, and a
 * heavy one very near its mean, so that of the weight is worked out in the point's own unit. */
INLINE void pair_gradient(const gradient_state *st, tile point, common_unit for_x,
                          common_unit for_y, common_unit for_weight) {
    const idx d = st->sp.dims, x = start_of(&st->sp, OF_X), y = start_of(&st->sp, OF_Y);
    const idx turned = first_spare(&st->sp);
    const lane weight = AT(point, 0, 0) * inverse_unit(unit_of(st, OF_WEIGHT));
    const lane gv = AT(st->grad_summary, 0, (idx)spread_gradient_field(d));
    const mask counts = mask_not(lane_equal(AT(point, 0, 0), lane_zero()));

    const lane unit = unit_for(strided_largest(&AT(point, 0, x), point.col_step, 2 * d));
    const lane inverse = inverse_unit(unit);
    lane along_x = lane_zero(), along_y = lane_zero();
    UNROLL
    for (idx i = 0; i < d; i++) {
        lane sum = lane_zero();
        UNROLL
        for (idx j = 0; j < d; j++)
            sum = lane_fma(covariance_gradient(st, i, j), AT(point, 0, x + j), sum);
        sum = lane_fma(sum, for_y.first, AT(st->grad_summary, 0, y + i) * for_y.second);
        AT(point, 0, turned + i) = sum;
        along_y = lane_fma(AT(point, 0, y + i) * inverse, sum, along_y);
    }
    UNROLL
    for (idx j = 0; j < d; j++) {
        const lane dx = AT(point, 0, x + j),
                   of_mean = AT(st->grad_summary, 0, x + j) * for_x.second;
        along_x = lane_fma(dx * inverse, lane_fma(gv * for_x.first, dx, of_mean), along_x);
        lane sum = (gv + gv) * dx;
        UNROLL
        for (idx i = 0; i < d; i++)
            sum = lane_fma(covariance_gradient(st, i, j), AT(point, 0, y + i), sum);
        AT(point, 0, x + j) = lane_keep(counts, weight * lane_fma(sum, for_x.first, of_mean));
    }
    UNROLL
    for (idx i = 0; i < d; i++)
        AT(point, 0, y + i) = lane_keep(counts, weight * AT(point, 0, turned + i));
    AT(point, 0, 0) =
        times_power(lane_fma(along_x, for_weight.first, along_y * for_weight.second),
                    for_weight.exponent - exponent_of(unit_of(st, OF_WEIGHT)) + exponent_of(unit));
}

INLINE lane entry_of_r(const gradient_state *st, idx i, idx j) {
    return AT(st->summary, 0, (idx)triangle_field(st->sp.dims) + i + j * st->sp.dims);
}

/* Rounding leaves a heavy point eps of its length off the first axes, and its weight would magnify
 * that. So the columns are made orthogonal, by the R of these same numbers. A multiple above half
 * the digits comes from a column that is only rounding error. */
INLINE void orthogonalise_columns(const gradient_state *st) {
    const tile x = columns_of_part(&st->sp, OF_X);
    UNROLL
    for (idx j = 1; j < x.cols; j++) {
        UNROLL
        for (idx k = 0; k < j; k++) {
            const lane r_kk = entry_of_r(st, k, k), r_kj = entry_of_r(st, k, j);
            const mask is_small = lane_less(lane_abs(r_kj) * lane_set(HALF_THE_DIGITS), r_kk);
            const lane along = lane_keep(is_small, r_kj / lane_select(is_small, r_kk, lane_one()));
            UNROLL
            for (idx i = 0; i < x.rows; i++)
                AT(x, i, j) = lane_select(lane_equal(AT(st->sp.rows, i, 0), lane_zero()),
                                          AT(x, i, j), lane_fma(-along, AT(x, i, k), AT(x, i, j)));
        }
    }
}

/* The sum of gM_jj times variance j. */
INLINE lane variances_term(const gradient_state *st) {
    lane sum = lane_zero();
    UNROLL
    for (idx j = 0; j < st->sp.dims; j++) {
        const lane root = entry_of_r(st, j, j) * power_of_two(lane_set(-ROW_LIFT));
        sum = lane_fma(covariance_gradient(st, j, j) * root, root / AT(st->summary, 0, 0), sum);
    }
    return sum;
}

/* As pair_gradient, for a point of one cloud. Its coordinates can differ wildly in size, so the
 * weight's gradient is worked out in the unit of gM dx + px. */
INLINE void point_gradient(const gradient_state *st, tile point, common_unit for_x,
                           lane of_variances) {
    const idx d = st->sp.dims, x = start_of(&st->sp, OF_X), turned = first_spare(&st->sp);
    const lane weight = AT(point, 0, 0) * inverse_unit(unit_of(st, OF_WEIGHT));
    const mask counts = mask_not(lane_equal(AT(point, 0, 0), lane_zero()));
    lane along = -(of_variances * for_x.first), largest = lane_abs(along);
    UNROLL
    for (idx i = 0; i < d; i++) {
        lane sum = lane_zero();
        UNROLL
        for (idx j = 0; j < d; j++)
            sum = lane_fma(covariance_gradient(st, i, j), AT(point, 0, x + j), sum);
        sum = lane_fma(sum, for_x.first, AT(st->grad_summary, 0, x + i) * for_x.second);
        AT(point, 0, turned + i) = sum;
        largest = lane_max(largest, lane_abs(sum));
    }
    const lane unit = unit_for(largest), inverse = inverse_unit(unit);
    along = along * inverse;
    UNROLL
    for (idx i = 0; i < d; i++) {
        const lane once = AT(point, 0, turned + i);
        const lane of_mean = AT(st->grad_summary, 0, x + i) * for_x.second;
        along = lane_fma(AT(point, 0, x + i), once * inverse, along);
        AT(point, 0, x + i) = lane_keep(counts, weight * (once + (once - of_mean)));
    }
    AT(point, 0, 0) = times_power(along, for_x.exponent - exponent_of(unit_of(st, OF_WEIGHT)) +
                                             exponent_of(unit));
}

/* From that unit of the loss, and the summary's unit and frame, to the caller's. */
INLINE void restore_gradients(const gradient_state *st, int part, lane loss_exponent) {
    const tile points = columns_of_part(&st->sp, part);
    const lane exponent = loss_exponent - exponent_of(unit_of(st, part));
    leave_frame(&st->sp, part);
    UNROLL
    for (idx j = 0; j < points.cols; j++) {
        UNROLL
        for (idx i = 0; i < points.rows; i++)
            AT(points, i, j) = times_power(AT(points, i, j), exponent);
    }
}

/* Replaces the rows by their gradients, as outputs of these types, where 0 is one that is not asked
 * for. Returns where one overflows. */
INLINE mask find_gradients(const gradient_state *st, const bsvd_dtype types[ROW_PARTS]) {
    const tile rows = st->sp.rows;
    const lane of_covariance = term_exponent_of(st, OF_COVARIANCE);
    const mask spoilt = mask_not(lane_equal(of_covariance, of_covariance));
    const bool is_pair = st->sp.kind == COVARIANCE_SUMMARY;
    const common_unit for_x = common_unit_of(of_covariance, term_exponent_of(st, OF_X)),
                      for_y = common_unit_of(of_covariance,
                                             term_exponent_of(st, is_pair ? OF_Y : OF_X)),
                      for_weight = common_unit_of(for_x.exponent, for_y.exponent);
    const lane of_variances = is_pair ? lane_zero() : variances_term(st);
    centre_points(st, OF_X);
    if (is_pair)
        centre_points(st, OF_Y);
    else
        orthogonalise_columns(st);
    UNROLL
    for (idx i = 0; i < rows.rows; i++) {
        const mask ignored = lane_equal(AT(rows, i, 0), lane_zero());
        const tile point = tile_part(rows, i, 0, 1, rows.cols);
        if (is_pair)
            pair_gradient(st, point, for_x, for_y, for_weight);
        else
            point_gradient(st, point, for_x, of_variances);
        const lane of_weight = AT(rows, i, 0);
        AT(rows, i, 0) =
            lane_select(ignored & overflows(of_weight, types[OF_WEIGHT]), lane_zero(), of_weight);
    }
    restore_gradients(st, OF_X, for_x.exponent);
    if (is_pair)
        restore_gradients(st, OF_Y, for_y.exponent);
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
