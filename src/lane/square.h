/* Transposing on the CPU, in 128-bit vectors, which the compiler has whatever the lanes are. */
#ifndef BSVD_LANE_SQUARE_H
#define BSVD_LANE_SQUARE_H

#include <string.h>

#include "lane/real.h"

enum { SQUARE_SIDE = 4 };

typedef real short_vector __attribute__((vector_size(16)));

INLINE short_vector load_short(const real *at) {
    short_vector x;
    memcpy(&x, at, sizeof x);
    return x;
}

INLINE void store_short(real *at, short_vector x) { memcpy(at, &x, sizeof x); }

/* Half 0 or 1 of a and of b, in turns. */
INLINE short_vector zip_short(short_vector a, short_vector b, int half) {
#if BSVD_REAL_BITS == 32
    return (short_vector){a[2 * half], b[2 * half], a[2 * half + 1], b[2 * half + 1]};
#else
    return (short_vector){a[half], b[half]};
#endif
}

/* The rows of a square become the columns of another. Neither needs alignment. */
INLINE void copy_square(real *into, idx into_pitch, const real *from, idx from_pitch) {
    enum { WIDTH = sizeof(short_vector) / sizeof(real), ACROSS = SQUARE_SIDE / WIDTH };
    UNROLL_FULLY
    for (int part = 0; part < ACROSS * ACROSS; part++) {
        const int i = part / ACROSS * WIDTH, j = part % ACROSS * WIDTH;
        short_vector x[WIDTH], zipped[WIDTH];
        UNROLL_FULLY
        for (int r = 0; r < WIDTH; r++)
            x[r] = load_short(from + (j + r) * from_pitch + i);
        UNROLL_FULLY
        for (int done = 1; done < WIDTH; done *= 2) {
            UNROLL_FULLY
            for (int r = 0; r < WIDTH; r++)
                zipped[r] = zip_short(x[r / 2], x[r / 2 + WIDTH / 2], r % 2);
            UNROLL_FULLY
            for (int r = 0; r < WIDTH; r++)
                x[r] = zipped[r];
        }
        UNROLL_FULLY
        for (int r = 0; r < WIDTH; r++)
            store_short(into + (i + r) * into_pitch + j, x[r]);
    }
}

#endif
