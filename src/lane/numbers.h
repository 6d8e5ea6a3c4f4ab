/* Numbers of rows and columns that differ between the matrices of a lane. They are kept in its
 * bits.
 */
#ifndef BSVD_LANE_NUMBERS_H
#define BSVD_LANE_NUMBERS_H

#include "lane/lane.h"

INLINE lane lane_number(int i) { return lane_of(bits_of(lane_zero()) + (real_bits)i); }

/* From a whole real that is not negative. */
INLINE lane number_from(lane whole) {
    const lane unit = lane_set(1 / REAL_EPS); /* its last bit counts ones */
    return lane_of(bits_of(whole + unit) - bits_of(unit));
}

INLINE idx number_at(lane numbers, int p) {
    const lane_bits bits = bits_of(numbers);
    return (idx)((const real_bits *)&bits)[p];
}

/* Each matrix's entry of `vector`, whose entries are `step` apart, by its own number. */
INLINE lane lane_pick(const lane *vector, idx step, lane numbers) {
    lane x;
    UNROLL_FULLY
    for (int p = 0; p < LANE_WIDTH; p++)
        ((real *)&x)[p] = ((const real *)(vector + number_at(numbers, p) * step))[p];
    return x;
}

INLINE void lane_put(lane *vector, idx step, lane numbers, lane x) {
    UNROLL_FULLY
    for (int p = 0; p < LANE_WIDTH; p++)
        ((real *)(vector + number_at(numbers, p) * step))[p] = ((const real *)&x)[p];
}

/* Exchanges entry k with each matrix's own. */
INLINE void lane_exchange(lane *vector, idx step, idx k, lane numbers) {
    const lane arriving = lane_pick(vector, step, numbers);
    lane_put(vector, step, numbers, vector[k * step]);
    vector[k * step] = arriving;
}

#endif
