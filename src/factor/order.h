/* The order in which a sweep visits the pairs of columns: odd-even transposition.
 *
 * The columns stand in a row of seats, with one empty seat at the end if their number is odd. Even
 * steps pair seats (0, 1), (2, 3), ... and odd steps (1, 2), (3, 4), ...; each pair then changes
 * seats. After as many steps as seats every two columns have met once, the lower on the left, and
 * the row is reversed. Code that gives a pair of seats a lane or a thread moves its columns just
 * so. Elsewhere they stay put, and `column_at` says who would sit where. */
#ifndef BSVD_FACTOR_ORDER_H
#define BSVD_FACTOR_ORDER_H

#include "lane/real.h"

INLINE idx seats_for(idx cols) { return cols + cols % 2; }

/* A column walks to one end, waits a step and walks back: a circle of 2 seats places. */
INLINE idx column_at(idx seat, idx step, idx seats) {
    const idx circle = 2 * seats;
    const bool walks_right = (seat + step) % 2 == 0;
    idx start = (walks_right ? seat : circle - 1 - seat) - step;
    if (start < 0)
        start += circle;
    return start < seats ? start : circle - 1 - start;
}

/* Where the longer column of a rotated pair ends up. */
typedef enum precedence { LONGER_ANYWHERE, LONGER_LEFT, LONGER_RIGHT } precedence;

/* From this many columns on, sorting saves more sweeps than it costs. */
enum { SORTING_COLS = 7 };

/* Taken in the order 1, 3, 5, ..., 4, 2, 0, each column meets all later ones in turn. Giving it the
 * longer of each pair sorts the columns as a pivoted factorisation would. At 32 columns that saves
 * a sixth of the sweeps on random matrices, and up to half on ill-conditioned ones. The left column
 * of a pair is an odd one if seat < step. */
INLINE precedence precedence_at(idx seat, idx step, idx cols) {
    return cols < SORTING_COLS ? LONGER_ANYWHERE : seat < step ? LONGER_LEFT : LONGER_RIGHT;
}

/* The place of column j when the longest come first, and equal ones in their order. */
INLINE idx place_among(const real *squares, idx cols, idx j) {
    idx place = 0;
    for (idx other = 0; other < cols; other++)
        place += other < j ? squares[other] >= squares[j] : squares[other] > squares[j];
    return place;
}

#endif
