/* The summary of one cloud's span, with the R of its weighted, centred rows. When summaries are
 * merged, each brings the rows of its R, below all the means.
 *
 * R comes from modified Gram-Schmidt, which makes it as good as Householder's, and treats all rows
 * alike. Where the rows are equations, they can differ wildly in size. Then each step takes the
 * largest entry as its pivot, and moves what is left of that row into the others. That makes it a
 * Householder reflection with complete pivoting, which rounds each row at its own size (Cox and
 * Higham). The columns of R stay in their places, so it is then not triangular. */
#ifndef BSVD_OPS_POINTS_QR_SUMMARY_H
#define BSVD_OPS_POINTS_QR_SUMMARY_H

#include "factor/length.h"
#include "factor/survey.h"
#include "ops/headroom.h"
#include "ops/points/summary.h"

INLINE int64_t field_of_r(const summing *st, idx i, idx j) {
    return triangle_field(st->sp.dims) + i + j * st->sp.dims;
}

INLINE void weigh_rows(const summing *st) {
    const tile rows = st->sp.rows, x = columns_of_part(&st->sp, OF_X);
    UNROLL
    for (idx i = 0; i < rows.rows; i++)
        AT(rows, i, 0) = (st->has_weights ? lane_sqrt(AT(rows, i, 0)) : AT(rows, i, 0)) *
                         power_of_two(lane_set(ROW_LIFT));
    UNROLL
    for (idx j = 0; j < x.cols; j++) {
        UNROLL
        for (idx i = 0; i < x.rows; i++)
            AT(x, i, j) = AT(x, i, j) * AT(rows, i, 0);
    }
}

/* Below the `means`, row k of every R comes before row k + 1 of any. */
INLINE void stack_triangles(const summing *st, idx means) {
    const tile x = columns_of_part(&st->sp, OF_X);
    UNROLL
    for (idx i = 0; i < means; i++) {
        const lane factor = lane_sqrt(to_unit(st, i, OF_WEIGHT)) * to_unit(st, i, OF_X);
        UNROLL
        for (idx j = 0; j < x.cols; j++) {
            UNROLL
            for (idx k = 0; k < x.cols; k++)
                AT(x, (k + 1) * means + i, j) = known_field(st, i, field_of_r(st, k, j)) * factor;
        }
    }
}

/* Copies the first column that has the largest entry, and marks the first row that has it there.
 */
INLINE void choose_pivot(const span *sp, tile pivot, tile marks) {
    const tile x = columns_of_part(sp, OF_X);
    lane largest = lane_zero(), column = lane_zero(), row = lane_set(-REAL_INF);
    UNROLL
    for (idx j = 0; j < x.cols; j++) {
        const lane own = strided_largest(column_of(x, j), x.row_step, x.rows);
        column = lane_select(lane_less(largest, own), lane_set((real)-j), column);
        largest = lane_max(largest, own);
    }
    const lane of_all = span_max(sp, largest);
    column = span_max(sp, lane_select(lane_equal(largest, of_all), column, lane_set(-REAL_INF)));
    UNROLL
    for (idx i = 0; i < x.rows; i++) {
        lane entry = lane_zero();
        UNROLL
        for (idx j = 0; j < x.cols; j++)
            entry = lane_select(lane_equal(column, lane_set((real)-j)), AT(x, i, j), entry);
        AT(pivot, i, 0) = entry;
        row = lane_select(lane_equal(lane_abs(entry), of_all), lane_max(row, -row_number(sp, i)),
                          row);
    }
    row = span_max(sp, row);
    UNROLL
    for (idx i = 0; i < x.rows; i++)
        AT(marks, i, 0) = lane_keep(lane_equal(row, -row_number(sp, i)), lane_one());
}

/* The square of a short column would underflow, so it is made longer first. */
INLINE lane lifted_square(const span *sp, tile column, lane *lift) {
    const lane square = span_dot(sp, column, column);
    const mask is_short = lane_less(square, lane_set(LIFT_BELOW * LIFT_BELOW));
    *lift = lane_select(is_short, lane_set(LIFT), lane_one());
    if (!mask_any(is_short))
        return square;
    UNROLL
    for (idx i = 0; i < column.rows; i++)
        AT(column, i, 0) = AT(column, i, 0) * *lift;
    return span_dot(sp, column, column);
}

/* Writes row k of R. An entry that is not finite makes one of those so too. */
INLINE void eliminate_column(const summing *st, idx k, bool pivots) {
    const span *sp = &st->sp;
    const tile x = columns_of_part(sp, OF_X), marks = column_in(sp->rows, 0);
    const tile pivot = pivots ? column_in(sp->rows, first_spare(sp)) : column_in(x, k);
    if (pivots)
        choose_pivot(sp, pivot, marks);
    lane lift;
    const lane square = lifted_square(sp, pivot, &lift);
    const mask is_zero = lane_less(square, lane_set(RANGE_FLOOR));
    const lane length = lane_select(is_zero, lane_zero(), lane_sqrt(square));
    const lane diagonal = length * inverse_unit(lift);
    const lane divisor = lane_select(is_zero, lane_set(REAL_INF), square);
    const lane corner = pivots ? span_dot(sp, marks, pivot) : lane_zero();
    const lane head =
        lane_select(is_zero, lane_set(REAL_INF),
                    corner + lane_select(lane_less(corner, lane_zero()), -length, length));
    UNROLL
    for (idx j = 0; j < x.cols; j++) {
        if (!pivots && j <= k) {
            put_field(st, field_of_r(st, k, j), j == k ? diagonal : lane_zero());
            continue;
        }
        lane along = span_dot(sp, pivot, column_in(x, j)) / divisor;
        put_field(st, field_of_r(st, k, j), along * length);
        if (k + 1 == x.cols)
            continue;
        if (pivots)
            along = along + lane_fma(-corner, along, span_dot(sp, marks, column_in(x, j))) / head;
        UNROLL
        for (idx i = 0; i < x.rows; i++) {
            const lane left = lane_fma(-along, AT(pivot, i, 0), AT(x, i, j));
            AT(x, i, j) = pivots ? lane_keep(lane_equal(AT(marks, i, 0), lane_zero()), left) : left;
        }
    }
}

INLINE void summarise_by_qr(const summing *st, bool pivots) {
    summing means = *st;
    means.sp.rows.rows /= (idx)rows_for_each(QR_SUMMARY, st->merges, st->sp.dims);
    centre_span(&means);
    weigh_rows(&means);
    if (st->merges)
        stack_triangles(st, means.sp.rows.rows);
    if (pivots) {
        ROLLED
        for (idx k = 0; k < st->sp.dims; k++)
            eliminate_column(st, k, true);
    } else {
        UNROLL
        for (idx k = 0; k < st->sp.dims; k++)
            eliminate_column(st, k, false);
    }
}

#endif
