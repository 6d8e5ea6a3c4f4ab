/* The order in which a sweep visits the pairs of columns: odd-even transposition.
 *
 * The columns stand in a row of seats, with one empty seat at the end if their number is odd. Even
 * steps pair seats (0, 1), (2, 3), ... and odd steps (1, 2), (3, 4), ...; each pair then changes
 * seats. After as many steps as seats every two columns have met once, the lower on the left, and
 * the row is reversed. The GPU's group kernel moves its columns just so. Everywhere else they stay
 * put, and `column_at` says who would sit where. */
#ifndef BSVD_CORE_ORDER_H
#define BSVD_CORE_ORDER_H

#include "lane/real.h"

INLINE int seats_for(int cols) { return cols + cols % 2; }

/* A column walks to one end, waits a step and walks back: a circle of 2 seats places. */
INLINE int column_at(int seat, int step, int seats) {
    const int circle = 2 * seats;
    const bool walks_right = (seat + step) % 2 == 0;
    int start = (walks_right ? seat : circle - 1 - seat) - step;
    if (start < 0)
        start += circle;
    return start < seats ? start : circle - 1 - start;
}

#endif
