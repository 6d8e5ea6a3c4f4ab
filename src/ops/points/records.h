/* The passes of Procrustes over its points.
 *
 * The points of a cloud are cut into spans, and each span is summed into a summary. Spans of
 * summaries are merged in the same way until one is left. So the points are read once, and yet
 * nothing is multiplied before it is centred. The backward then makes one more pass, for the
 * gradient of each point.
 *
 * The covariance squares a cloud's proportions. That costs no digits if the cloud lies along the
 * coordinate axes, since each entry is then rounded at its own size. So a cloud that turns out to
 * be thin gets a frame, with the singular vectors as its axes and the mean as its origin, and is
 * summed again in that. A long cloud gets its first frame from a sample, which spares it the second
 * sum. */
#ifndef BSVD_OPS_POINTS_RECORDS_H
#define BSVD_OPS_POINTS_RECORDS_H

#include "ops/form.h"

/* The rows of a span are dealt round to chains of SPAN_CHAIN, as in factor/sum.h. */
enum { SPAN_ROWS = 256, SPAN_CHAIN = 8 };

/* A cloud without points has one span, which is empty. */
HOST_DEVICE int64_t spans_for(int64_t rows) { return rows > 0 ? divide_up(rows, SPAN_ROWS) : 1; }

/* All spans of a cloud have the room and the chains of its first. */
HOST_DEVICE int64_t span_rows(int64_t rows) { return rows < SPAN_ROWS ? rows : (int)SPAN_ROWS; }

HOST_DEVICE int span_chains(int64_t rows) {
    int chains = 1;
    while (chains * SPAN_CHAIN < span_rows(rows))
        chains *= 2;
    return chains;
}

/* A row of a span is a weight, d coordinates of x and d of y. */
typedef enum row_part { OF_WEIGHT, OF_X, OF_Y, ROW_PARTS } row_part;

CONSTEXPR int64_t part_start(int part, int64_t d) { return part ? 1 + (part - 1) * d : 0; }
CONSTEXPR int64_t part_width(int part, int64_t d) { return part ? d : 1; }

/* The columns of a span. The gradients need d spare ones. */
CONSTEXPR int64_t span_columns(int64_t d) { return 3 * d + 1; }

/* A summary starts like a row: the total weight, which is negative if any weight was, and a pivot
 * within the cloud. The mean is the pivot plus an offset, and is not rounded to one number. Each
 * part is counted in a unit of its own, a power of two. With dx and dy for a point less the mean,
 * each coordinate's spread is the sum of w times its square, and the covariance that of w dy dx',
 * column by column. */
CONSTEXPR int64_t offset_field(int64_t column, int64_t d) { return column + 2 * d; }
CONSTEXPR int64_t unit_field(int part, int64_t d) { return 4 * d + 1 + part; }
CONSTEXPR int64_t spread_field(int64_t column, int64_t d) { return column + 4 * d + 3; }
CONSTEXPR int64_t covariance_field(int64_t d) { return 6 * d + 4; }
CONSTEXPR int64_t summary_size(int64_t d) { return covariance_field(d) + d * d; }

/* A loss's gradient with respect to a summary has three terms: for the covariance and the whole
 * spread of x, for the mean of x, and for the mean of y. No one unit of the loss suits all three,
 * so each has its own, a power of two whose exponent is stored. The record starts like a row too:
 * the first exponent, or NaN if the fit is, and the gradients for the two means over the total
 * weight. The other exponents follow, and then the gradients for the spread and the covariance. */
enum { OF_COVARIANCE = OF_WEIGHT };

CONSTEXPR int64_t exponent_field(int term, int64_t d) { return term ? 2 * d + term : 0; }
CONSTEXPR int64_t spread_gradient_field(int64_t d) { return 2 * d + 3; }
CONSTEXPR int64_t covariance_gradient_field(int64_t d) { return 2 * d + 4; }
CONSTEXPR int64_t summary_gradient_size(int64_t d) { return covariance_gradient_field(d) + d * d; }

/* In the plane, a thin cloud's length settles the whole turn. */
CONSTEXPR bool takes_frames(int64_t d) { return d > 2; }

/* The frames of x and y are a record of d rows, column by column: two flags that are 0 or 1, both
 * origins, and both sets of axes. Without frames those are zero and the identity. */
enum { IS_FRAMED, IS_NEW, FRAME_FLAGS };

CONSTEXPR int64_t origin_column(int part) { return part; }
CONSTEXPR int64_t axes_column(int part, int64_t d) { return ROW_PARTS + (part - 1) * d; }
CONSTEXPR int64_t frame_columns(int64_t d) { return axes_column(ROW_PARTS, d); }
CONSTEXPR int64_t frame_size(int64_t d) { return takes_frames(d) ? d * frame_columns(d) : 0; }

#endif
