/* What follows from a matrix's shape alone. The bits depend on these choices, so all back ends take
 * them from here. A shape is m x n with m >= n. */
#ifndef BSVD_FACTOR_SHAPES_H
#define BSVD_FACTOR_SHAPES_H

#include <stdbool.h>
#include <stdint.h>

/* A function for the host and the GPU alike, and one that a GPU kernel can evaluate as it compiles.
 * ALL_ZERO initialises a struct in both languages. */
/* clang-format off */
#ifdef __CUDACC__
#define HOST_DEVICE static inline __host__ __device__
#define CONSTEXPR static constexpr __host__ __device__
#define ALL_ZERO {}
#elif defined(__cplusplus)
#define HOST_DEVICE static inline
#define CONSTEXPR static constexpr
#define ALL_ZERO {}
#else
#define HOST_DEVICE static inline
#define CONSTEXPR static inline
#define ALL_ZERO {0}
#endif
/* clang-format on */

enum {
    GUESS_COLS = 12,     /* from here on, Jacobi starts from a guess */
    EIGH_GUESS_COLS = 9, /* and for a symmetric matrix */
    WARP_SIDE = 32,      /* up to here, a matrix fits in the registers of one GPU warp */
    BLOCK_SIDE = 64,     /* above this, a factorisation is blocked */
    MAX_SHORT_SIDE = 512,
    CHAIN_ROWS = 16 /* see factor/sum.h */
};

/* The squares of a longer column could overflow. */
#define MAX_LONG_SIDE (INT64_C(1) << 44)

HOST_DEVICE int64_t divide_up(int64_t a, int64_t b) { return a / b + (a % b != 0); }

HOST_DEVICE int64_t chains_for(int64_t rows) {
    int64_t chains = 1;
    while (chains * CHAIN_ROWS < rows)
        chains *= 2;
    return chains;
}

/* Whether QR comes before Jacobi: wherever that brings the matrix down to a faster kernel, or
 * halves it. From 97 to 128 columns, 176 rows fill the shared memory of an H100 in float64. */
CONSTEXPR bool takes_qr(int64_t m, int64_t n) {
    if (n <= BLOCK_SIDE)
        return m > (n <= WARP_SIDE ? WARP_SIDE : BLOCK_SIDE);
    return m > (n > 96 && n <= 128 ? 176 : 2 * n);
}

/* Whether Jacobi starts as factor/small/svd.h does. */
CONSTEXPR bool takes_small_guess(int64_t n) { return n >= GUESS_COLS && n <= WARP_SIDE; }

/* Of how many rows factor/ties.h keeps the rounding: none after a QR, where it seldom counts. */
CONSTEXPR int64_t stored_rows(int64_t m) { return m <= WARP_SIDE ? m : 0; }

/* The lanes of scratch that factor/factors.h needs for a matrix of this many rows. */
CONSTEXPR int64_t svd_scratch_size(int64_t rows, bool is_signed) {
    return rows * (is_signed && rows > 2 ? rows : 2);
}

#endif
