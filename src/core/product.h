/* The product of two tiles. Each entry is one chain of FMAs: one chunk, in the terms of sum.h. */
#ifndef BSVD_CORE_PRODUCT_H
#define BSVD_CORE_PRODUCT_H

#include "core/tile.h"

/* A member computes a block of entries at a time, so that each load serves several FMAs. */
enum { BLOCK_ROWS = 4, BLOCK_COLS = 2 };

typedef enum product_mode { PRODUCT_SET, PRODUCT_ADD, PRODUCT_SUBTRACT } product_mode;

INLINE int at_most(int i, int last) { return i < last ? i : last; }

/* A block that hangs over the edge repeats the last row or column, and does not store it. */
INLINE void product_block(tile out, product_mode mode, tile a, tile b, int row, int col) {
    lane sum[BLOCK_COLS][BLOCK_ROWS];
    UNROLL
    for (int e = 0; e < BLOCK_ROWS * BLOCK_COLS; e++)
        sum[e / BLOCK_ROWS][e % BLOCK_ROWS] = lane_zero();
    UNROLL
    for (int l = 0; l < a.cols; l++) {
        UNROLL
        for (int j = 0; j < BLOCK_COLS; j++) {
            const lane factor = AT(b, l, at_most(col + j, out.cols - 1));
            UNROLL
            for (int i = 0; i < BLOCK_ROWS; i++)
                sum[j][i] = lane_fma(AT(a, at_most(row + i, out.rows - 1), l), factor, sum[j][i]);
        }
    }
    UNROLL
    for (int j = 0; j < BLOCK_COLS; j++) {
        UNROLL
        for (int i = 0; i < BLOCK_ROWS; i++) {
            if (row + i >= out.rows || col + j >= out.cols)
                continue;
            lane *entry = &AT(out, row + i, col + j);
            if (mode == PRODUCT_SET)
                *entry = sum[j][i];
            else if (mode == PRODUCT_ADD)
                *entry = *entry + sum[j][i];
            else
                *entry = *entry - sum[j][i];
        }
    }
}

/* out = a b, out += a b or out -= a b. `out` is neither `a` nor `b`. */
INLINE void product(team crew, tile out, product_mode mode, tile a, tile b) {
    const int down = (out.rows + BLOCK_ROWS - 1) / BLOCK_ROWS;
    const int across = (out.cols + BLOCK_COLS - 1) / BLOCK_COLS;
    UNROLL
    FOR_SHARE(block, crew, down * across) {
        product_block(out, mode, a, b, block % down * BLOCK_ROWS, block / down * BLOCK_COLS);
    }
    team_sync(crew);
}

#endif
