/* The arithmetic of the implicit QR iteration on a tridiagonal matrix, with Wilkinson's shift. An
 * iteration chases a bulge down a block, from the large end of a graded matrix. */
#ifndef BSVD_FACTOR_CHASE_H
#define BSVD_FACTOR_CHASE_H

#include "factor/ranges.h"
#include "factor/rotation.h"

/* For an entry beside the diagonal, and its two neighbours on that. */
INLINE mask splits_block(lane beside, lane above, lane below) {
    const lane most = lane_abs(above * below) * lane_set(REAL_EPS * REAL_EPS / 4);
    return mask_not(lane_less(most + lane_set(LEAST_SQUARE), beside * beside));
}

/* 1 / sqrt(x) to about an eps, by Newton's method from the bits of x. */
INLINE lane inverse_root(lane x) {
    lane r = lane_of(bits_of(lane_set(BY_PRECISION(0x1.6eb3bep63F, 0x1.6eb3bep511))) -
                     (bits_of(x) >> 1));
    UNROLL_FULLY
    for (int round = 0; round < BY_PRECISION(2, 3); round++) {
        const lane error = lane_fma(-(x * r), r, lane_one());
        r = lane_fma(r * error, lane_fma(error, lane_set((real)0.375), lane_set((real)0.5)), r);
    }
    return r;
}

/* Returns the length of (x, y), and gives its direction. Their squares may be out of range. */
INLINE lane direction_of(lane x, lane y, lane *cosine, lane *sine) {
    const lane size = lane_abs(x) + lane_abs(y);
    const lane scale = rough_reciprocal(bits_of(size + lane_set(LEAST_SQUARE)));
    const lane along = lane_select(lane_less(lane_set(LEAST_SQUARE), size), x * scale, lane_one());
    const lane across = y * scale, inverse = inverse_root(lane_fma(along, along, across * across));
    *cosine = along * inverse;
    *sine = across * inverse;
    return lane_fma(*cosine, x, *sine * y);
}

/* At row i: the last rotation, the entry that the next one keeps, and row i's own two. */
typedef struct chase_state {
    lane cosine, sine, lead, own, beside;
} chase_state;

/* From the block's first row, and its last 2 x 2 square. */
INLINE chase_state start_chase(lane own, lane beside, lane above, lane corner, lane last) {
    const lane half = (above - last) * lane_set((real)0.5);
    const lane root = lane_sqrt(lane_fma(half, half, corner * corner));
    const lane divisor = half + lane_select(lane_less(half, lane_zero()), -root, root);
    const chase_state at = {lane_one(), lane_one(), (own - last) + corner * corner / divisor, own,
                            beside};
    return at;
}

/* What a rotation of rows i and i + 1 leaves at (i, i - 1) and (i, i). At the block's end, `lead`
 * and `own` are those of its last row. */
typedef struct finished_row {
    lane before, diagonal;
} finished_row;

INLINE finished_row chase_on(chase_state *at, lane next, lane next_beside) {
    const lane bulge = at->sine * at->beside, kept = at->cosine * at->beside;
    const lane length = direction_of(at->lead, bulge, &at->cosine, &at->sine);
    const lane mixed = lane_fma(next - at->own, at->sine, (at->cosine + at->cosine) * kept);
    const finished_row row = {length, lane_fma(at->sine, mixed, at->own)};
    at->lead = lane_fma(at->cosine, mixed, -kept);
    at->own = lane_fma(-at->sine, mixed, next);
    at->beside = next_beside;
    return row;
}

#endif
