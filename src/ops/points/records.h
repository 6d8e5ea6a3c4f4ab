/* The passes over the points of a cloud: a pair of clouds for Procrustes, or one set of rows for
 * the principal components and the null vector.
 *
 * The points are cut into spans, and each span is summed into a summary. Spans of summaries are
 * merged in the same way until one is left. So the points are read once, and yet nothing is
 * multiplied before it is centred. The backward then makes one more pass, for the gradient of each
 * point.
 *
 * The summary of a pair has its covariance, which squares a cloud's proportions. That costs no
 * digits if the cloud lies along the coordinate axes, since each entry is then rounded at its own
 * size. So a cloud that turns out to be thin gets a frame, with the singular vectors as its axes
 * and the mean as its origin, and is summed again in that. A long cloud gets its first frame from a
 * sample, which spares it the second sum.
 *
 * The summary of one cloud has the R of its QR, which squares nothing. Only its backward takes a
 * frame. */
#ifndef BSVD_OPS_POINTS_RECORDS_H
#define BSVD_OPS_POINTS_RECORDS_H

#include "ops/form.h"

typedef enum summary_kind { COVARIANCE_SUMMARY, QR_SUMMARY } summary_kind;

/* The rows of a span are dealt round to chains of SPAN_CHAIN, as in factor/sum.h. */
enum { SPAN_ROWS = 256, SPAN_CHAIN = 8, MOST_CHAINS = SPAN_ROWS / SPAN_CHAIN };

/* A long cloud in three dimensions takes its first frames from so many of its points. In more
 * dimensions the sums cost less than the SVD that this would add. */
enum { SAMPLE_ROWS = 64, LONG_CLOUD = 4096 };

/* Level 0 sums points, and each later one merges the summaries of the one before. These give how
 * many of those a chain takes, and a span. The summary of a QR fills a chain with its own rows. */
CONSTEXPR int chain_length(summary_kind kind, int level) {
    return kind == QR_SUMMARY && level > 0 ? 1 : (int)SPAN_CHAIN;
}

CONSTEXPR int span_length(summary_kind kind, int level) {
    return MOST_CHAINS * chain_length(kind, level);
}

/* A cloud without points has one span, which is empty. */
HOST_DEVICE int64_t spans_for(summary_kind kind, int level, int64_t rows) {
    return rows > 0 ? divide_up(rows, span_length(kind, level)) : 1;
}

/* All spans of a cloud have the chains of its first. */
HOST_DEVICE int span_chains(summary_kind kind, int level, int64_t rows) {
    int chains = 1;
    while (chains < MOST_CHAINS && chains * chain_length(kind, level) < rows)
        chains *= 2;
    return chains;
}

/* A row of a span is a weight, d coordinates of x and, in a pair, d of y. */
typedef enum row_part { OF_WEIGHT, OF_X, OF_Y, ROW_PARTS } row_part;

CONSTEXPR int parts_of(summary_kind kind) { return kind == QR_SUMMARY ? OF_Y : ROW_PARTS; }
CONSTEXPR int64_t part_start(int part, int64_t d) { return part ? 1 + (part - 1) * d : 0; }
CONSTEXPR int64_t part_width(int part, int64_t d) { return part ? d : 1; }

/* The columns of a span, of which d are spare. */
CONSTEXPR int64_t span_columns(summary_kind kind, int64_t d) { return parts_of(kind) * d + 1; }

/* The rows that a span has for each point or summary. */
CONSTEXPR int64_t rows_for_each(summary_kind kind, int level, int64_t d) {
    return kind == QR_SUMMARY && level > 0 ? d + 1 : 1;
}

/* A summary starts like a row: the total weight, which is negative if any weight was, and a pivot
 * within the cloud. The mean is the pivot plus an offset, and is not rounded to one number. Each
 * part is counted in a unit of its own, a power of two. A row has `width` coordinates. */
CONSTEXPR int64_t offset_field(int64_t column, int64_t width) { return column + width; }
CONSTEXPR int64_t unit_field(int part, int64_t width) { return 2 * width + 1 + part; }

/* With dx and dy for a point less the mean, each coordinate's spread is the sum of w times its
 * square, and the covariance that of w dy dx'. R is that of the rows sqrt(w) dx, times
 * 2^ROW_LIFT, which leaves room below for the squares of small columns. The matrix comes last,
 * column by column. */
#define ROW_LIFT BY_PRECISION(32, 460)

CONSTEXPR int64_t spread_field(int64_t column, int64_t d) { return column + 4 * d + 3; }
CONSTEXPR int64_t covariance_field(int64_t d) { return 6 * d + 4; }
CONSTEXPR int64_t triangle_field(int64_t d) { return unit_field(OF_Y, d); }

CONSTEXPR int64_t summary_size(summary_kind kind, int64_t d) {
    return (kind == QR_SUMMARY ? triangle_field(d) : covariance_field(d)) + d * d;
}

/* A loss's gradient with respect to a summary has a term for the covariance (in a pair, with the
 * whole spread of x), and one for each mean. No one unit of the loss suits them all, so each has
 * its own, a power of two whose exponent is stored. The record starts like a row too: the first
 * exponent, or NaN if the result is, and the gradients for the means over the total weight. The
 * other exponents follow, and then the gradients for the spread, in a pair, and the covariance. */
enum { OF_COVARIANCE = OF_WEIGHT };

CONSTEXPR int64_t exponent_field(int term, int64_t width) { return term ? width + term : 0; }
CONSTEXPR int64_t spread_gradient_field(int64_t d) { return 2 * d + 3; }

CONSTEXPR int64_t covariance_gradient_field(summary_kind kind, int64_t d) {
    return kind == QR_SUMMARY ? d + 2 : 2 * d + 4;
}

CONSTEXPR int64_t summary_gradient_size(summary_kind kind, int64_t d) {
    return covariance_gradient_field(kind, d) + d * d;
}

/* For a pair. In the plane, a thin cloud's length settles the whole turn. */
CONSTEXPR bool takes_frames(int64_t d) { return d > 2; }

/* The frames of x and y are a record of d rows, column by column: two flags that are 0 or 1, both
 * origins, and each set of axes. Without frames those are zero and the identity. */
enum { IS_FRAMED, IS_NEW, FRAME_FLAGS };

CONSTEXPR int64_t origin_column(int part) { return part; }
CONSTEXPR int64_t axes_column(int part, int64_t d) { return ROW_PARTS + (part - 1) * d; }

CONSTEXPR int64_t frame_columns(summary_kind kind, int64_t d) {
    return axes_column(parts_of(kind), d);
}

#endif
