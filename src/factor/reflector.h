/* One Householder reflector, I - tau y y', which clears a column below its first entry. y is 1 at
 * that entry, and the rest of the column times `inverse` below it. */
#ifndef BSVD_FACTOR_REFLECTOR_H
#define BSVD_FACTOR_REFLECTOR_H

#include "factor/survey.h"

typedef struct reflector {
    lane tau, inverse;
    lane diagonal; /* what the first entry becomes */
} reflector;

/* From the first entry, and the squared length of the rest. It is the identity if that is zero. */
INLINE reflector reflector_of(lane corner, lane below) {
    const mask needed = lane_less(lane_set(RANGE_FLOOR), below);
    const lane length = lane_sqrt(lane_select(needed, lane_fma(corner, corner, below), lane_one()));
    const lane diagonal = lane_select(lane_less(corner, lane_zero()), length, -length);
    const lane head = lane_select(needed, corner - diagonal, lane_one());
    const lane inverse = lane_one() / head, guess = -head / diagonal;

    /* The reflector is orthogonal if tau y'y = 2, for y as rounded. One Newton step towards that
     * takes a fifth off the error of a narrow Q. The guess is 1 to 2, so 2 - guess is exact. */
    const lane shortfall = lane_fma(-(below * inverse * guess), inverse, lane_set(2) - guess);
    const lane tau = lane_fma(shortfall, guess * lane_set((real)0.5), guess);
    const reflector h = {lane_keep(needed, tau), lane_keep(needed, inverse),
                         lane_select(needed, diagonal, corner)};
    return h;
}

/* y' x, from the first entry of x and the dot product of the two columns below that. */
INLINE lane along_reflector(lane first, lane dot_below, lane inverse) {
    return lane_fma(dot_below, inverse, first);
}

INLINE lane reflect_entry(lane entry, lane y, lane weight) { return lane_fma(-y, weight, entry); }

#endif
