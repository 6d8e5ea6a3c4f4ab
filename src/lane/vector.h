/* What the SIMD instruction sets share through the compiler's vector extension. The including file
 * has defined `lane`. Each also provides these, which move reals between positions:
 *
 *     lane_from_next(x)           every position takes from the next, and the last from the first
 *     lane_from_previous(x)       the opposite
 *     zip_low(a, b), zip_high     in each piece, the low or high halves of a and b, in turns
 *     load_pieces(at, step)       piece k from at + k step, which needs no alignment
 *     store_pieces(at, step, x)
 */
#ifndef BSVD_LANE_VECTOR_H
#define BSVD_LANE_VECTOR_H

/* The positions in a piece. Shuffles are cheap within these 128 bits. */
enum { PIECE = BY_PRECISION(4, 2) };

typedef real_bits lane_bits __attribute__((vector_size(sizeof(lane))));

INLINE lane_bits bits_of(lane x) { return (lane_bits)x; }
INLINE lane lane_of(lane_bits bits) { return (lane)bits; }
INLINE lane lane_abs(lane x) { return lane_of(bits_of(x) & (~(real_bits)0 >> 1)); }

/* The sum of the positions: the second half is added to the first, and so on. */
INLINE real lane_total(lane x) {
    typedef real piece __attribute__((vector_size(PIECE * sizeof(real))));
    union {
        lane whole;
        piece at[sizeof(lane) / sizeof(piece)];
    } parts = {x};
    for (int half = sizeof(lane) / sizeof(piece) / 2; half > 0; half /= 2)
        for (int p = 0; p < half; p++)
            parts.at[p] += parts.at[p + half];
    const piece last = parts.at[0];
    return BY_PRECISION((last[0] + last[2]) + (last[1] + last[3]), last[0] + last[1]);
}

#endif
