/* The summary of a span of points, or of a span of summaries. A summary counts as a point at its
 * mean, and brings spreads and a covariance of its own. ops/points/qr_summary.h goes on from the
 * centred rows of one cloud.
 *
 * Each coordinate of the pivot is the largest among the heaviest rows. It is then within 16
 * standard deviations of the mean, and a coordinate that all points share is centred to exactly
 * zero. An entry that is not finite needs no test: it makes a field of the summary so too. */
#ifndef BSVD_OPS_POINTS_SUMMARY_H
#define BSVD_OPS_POINTS_SUMMARY_H

#include "ops/points/frame.h"

enum { SPARE_COLUMNS = 3 };

typedef struct summing {
    span sp;
    bool merges, centres;
    bool has_weights;    /* other than 0 and 1 */
    tile known;          /* when merging: the summaries, which may be fewer than the span's rows */
    tile summary;        /* one row; without columns for a holder that writes nothing */
    tile spare;          /* SPARE_COLUMNS columns like the span's */
    lane *inverse_units; /* one for each part of a row */
} summing;

/* A row past the end reads the first, since loads behind a test could not be shared. */
INLINE lane known_field(const summing *st, idx i, int64_t field) {
    const bool is_there = i < st->known.rows;
    const lane found = AT(st->known, is_there ? i : 0, (idx)field);
    return lane_keep(lane_less(lane_zero(), lane_set(is_there)), found);
}

INLINE void put_field(const summing *st, int64_t field, lane value) {
    if (field < st->summary.cols)
        AT(st->summary, 0, (idx)field) = value;
}

/* span_max, for a value that follows from the weights alone. */
INLINE lane weights_max(const summing *st, lane value) {
    return st->sp.even ? value : span_max(&st->sp, value);
}

/* What brings a part of row i to the span's unit. */
INLINE lane to_unit(const summing *st, idx i, int part) {
    if (!st->merges)
        return st->inverse_units[part];
    return known_field(st, i, unit_field(part, width_of(&st->sp))) * st->inverse_units[part];
}

/* Clears the rows of weight zero, and takes the weights' signs off. Returns where one had a sign.
 */
INLINE mask admit_rows(const summing *st) {
    const tile rows = st->sp.rows;
    lane deepest = lane_zero();
    UNROLL
    for (idx i = 0; i < rows.rows; i++) {
        UNROLL
        for (idx j = 0; j < first_spare(&st->sp); j++) {
            if (st->merges)
                AT(rows, i, j) = known_field(st, i, j);
            else if (j > 0)
                AT(rows, i, j) = lane_select(lane_equal(AT(rows, i, 0), lane_zero()), lane_zero(),
                                             AT(rows, i, j));
        }
        deepest = lane_max(deepest, -AT(rows, i, 0));
        AT(rows, i, 0) = lane_abs(AT(rows, i, 0));
    }
    return lane_less(lane_zero(), weights_max(st, deepest));
}

/* Also takes points into their frame, whose origin must fit the unit too. */
INLINE void choose_unit(const summing *st, int part) {
    const tile columns = columns_of_part(&st->sp, part);
    lane largest = lane_zero();
    UNROLL
    for (idx i = 0; i < columns.rows; i++) {
        if (st->merges) {
            largest = lane_max(largest, known_field(st, i, unit_field(part, width_of(&st->sp))));
            continue;
        }
        UNROLL
        for (idx j = 0; j < columns.cols; j++)
            largest = lane_max(largest, lane_abs(AT(columns, i, j)));
    }
    const mask framed = is_framed(&st->sp);
    if (part != OF_WEIGHT && !st->merges && mask_needs(framed)) {
        UNROLL
        for (idx j = 0; j < columns.cols; j++)
            largest =
                lane_max(largest, lane_keep(framed, lane_abs(frame_origin(&st->sp, part, j))));
    }
    const lane unit =
        unit_for(part == OF_WEIGHT ? weights_max(st, largest) : span_max(&st->sp, largest));
    put_field(st, unit_field(part, width_of(&st->sp)), unit);
    st->inverse_units[part] = inverse_unit(unit);
    UNROLL
    for (idx i = 0; i < columns.rows; i++) {
        UNROLL
        for (idx j = 0; j < columns.cols; j++)
            AT(columns, i, j) = AT(columns, i, j) * to_unit(st, i, part);
    }
    if (part != OF_WEIGHT && !st->merges)
        enter_frame(&st->sp, part, st->inverse_units[part]);
}

INLINE void centre_column(const summing *st, int part, idx j, lane heaviest, lane total) {
    const tile rows = st->sp.rows;
    const int64_t field = offset_field(j, width_of(&st->sp));
    if (!st->centres) {
        put_field(st, j, lane_zero());
        put_field(st, field, lane_zero());
        return;
    }
    lane pivot = lane_set(-REAL_INF);
    UNROLL
    for (idx i = 0; i < rows.rows; i++)
        pivot = lane_select(lane_equal(AT(rows, i, 0), heaviest), lane_max(pivot, AT(rows, i, j)),
                            pivot);
    const mask empty = lane_equal(total, lane_zero());
    pivot = lane_select(empty, lane_zero(), span_max(&st->sp, pivot));
    UNROLL
    for (idx i = 0; i < rows.rows; i++) {
        AT(rows, i, j) = AT(rows, i, j) - pivot;
        if (st->merges)
            AT(rows, i, j) =
                lane_fma(known_field(st, i, field), to_unit(st, i, part), AT(rows, i, j));
    }
    const lane offset = span_dot(&st->sp, column_in(rows, 0), column_in(rows, j)) /
                        lane_select(empty, lane_one(), total);
    UNROLL
    for (idx i = 0; i < rows.rows; i++)
        AT(rows, i, j) = AT(rows, i, j) - offset;
    put_field(st, j, pivot);
    put_field(st, field, offset);
}

INLINE void centre_rows(const summing *st, mask negative) {
    const tile rows = st->sp.rows;
    const tile ones = column_in(st->spare, 0);
    lane heaviest = lane_zero();
    UNROLL
    for (idx i = 0; i < rows.rows; i++) {
        heaviest = lane_max(heaviest, AT(rows, i, 0));
        AT(ones, i, 0) = lane_one();
    }
    heaviest = weights_max(st, heaviest);
    const lane total =
        st->sp.even ? lane_set(SPAN_ROWS) : span_dot(&st->sp, column_in(rows, 0), ones);
    put_field(st, 0, lane_select(negative, -total, total));
    UNROLL
    for (int part = OF_X; part < spare_part(&st->sp); part++) {
        UNROLL
        for (idx j = 0; j < st->sp.dims; j++)
            centre_column(st, part, start_of(&st->sp, part) + j, heaviest, total);
    }
}

/* The weights times column j. */
INLINE tile weighed_column(const summing *st, idx j) {
    const tile rows = st->sp.rows, weighed = column_in(st->spare, 0);
    UNROLL
    for (idx i = 0; i < rows.rows; i++)
        AT(weighed, i, 0) = AT(rows, i, 0) * AT(rows, i, j);
    return weighed;
}

/* Writes a sum over the products of two parts, after adding what the summaries bring. */
INLINE void put_moment(const summing *st, int64_t field, int part, int other, lane sum) {
    const tile own = column_in(st->spare, 1), factors = column_in(st->spare, 2);
    if (st->merges) {
        UNROLL
        for (idx i = 0; i < own.rows; i++) {
            AT(own, i, 0) = known_field(st, i, field);
            AT(factors, i, 0) =
                to_unit(st, i, OF_WEIGHT) * to_unit(st, i, part) * to_unit(st, i, other);
        }
        sum = sum + span_dot(&st->sp, own, factors);
    }
    put_field(st, field, sum);
}

/* From centred rows, writes column j of the covariance. */
INLINE void sum_covariance(const summing *st, idx j) {
    const span *sp = &st->sp;
    const tile weighed = weighed_column(st, start_of(sp, OF_X) + j);
    UNROLL
    for (idx i = 0; i < sp->dims; i++)
        put_moment(st, covariance_field(sp->dims) + i + j * sp->dims, OF_X, OF_Y,
                   span_dot(sp, weighed, column_in(sp->rows, start_of(sp, OF_Y) + i)));
}

INLINE void sum_spreads(const summing *st) {
    const span *sp = &st->sp;
    UNROLL
    for (idx j = start_of(sp, OF_X); j < first_spare(sp); j++) {
        const int part = j < start_of(sp, OF_Y) ? OF_X : OF_Y;
        put_moment(st, spread_field(j, sp->dims), part, part,
                   span_dot(sp, weighed_column(st, j), column_in(sp->rows, j)));
    }
}

/* Writes the weight, the means and the units, and leaves the rows centred. */
INLINE void centre_span(const summing *st) {
    const mask negative = admit_rows(st);
    UNROLL
    for (int part = 0; part < spare_part(&st->sp); part++)
        choose_unit(st, part);
    centre_rows(st, negative);
}

INLINE void summarise_pair(const summing *st) {
    centre_span(st);
    sum_spreads(st);
    UNROLL
    for (idx j = 0; j < st->sp.dims; j++)
        sum_covariance(st, j);
}

#endif
