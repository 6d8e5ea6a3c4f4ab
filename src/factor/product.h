/* The product of two tiles. Each entry is summed in the order of sum.h. */
#ifndef BSVD_FACTOR_PRODUCT_H
#define BSVD_FACTOR_PRODUCT_H

#include "factor/sum.h"
#include "factor/tile.h"

/* c = a b, c += a b or c -= a b. */
typedef enum product_mode { PRODUCT_SET, PRODUCT_ADD, PRODUCT_SUBTRACT } product_mode;

/* A member computes a block of entries at a time, so that each load serves several FMAs. */
enum { BLOCK_ROWS = 4, BLOCK_COLS = 2 };

INLINE idx at_most(idx i, idx last) { return i < last ? i : last; }

typedef struct block_sums {
    lane at[BLOCK_COLS * BLOCK_ROWS];
} block_sums;

/* One chunk. A block that hangs over the edge repeats the last row or column. */
INLINE block_sums block_chunk(tile a, tile b, idx row, idx col, idx first, idx end) {
    block_sums sums;
    UNROLL
    for (int e = 0; e < BLOCK_ROWS * BLOCK_COLS; e++)
        sums.at[e] = lane_zero();
    UNROLL
    for (idx l = first; l < end; l++) {
        UNROLL
        for (int e = 0; e < BLOCK_ROWS * BLOCK_COLS; e++)
            sums.at[e] = lane_fma(AT(a, at_most(row + e % BLOCK_ROWS, a.rows - 1), l),
                                  AT(b, l, at_most(col + e / BLOCK_ROWS, b.cols - 1)), sums.at[e]);
    }
    return sums;
}

OUTLINE block_sums long_block(tile a, tile b, idx row, idx col) {
    block_sums sums;
    sum_tree trees[BLOCK_ROWS * BLOCK_COLS];
    for (int e = 0; e < BLOCK_ROWS * BLOCK_COLS; e++)
        tree_clear(&trees[e]);
    for (idx first = 0; first < a.cols; first += CHUNK) {
        sums = block_chunk(a, b, row, col, first, at_most(first + CHUNK, a.cols));
        for (int e = 0; e < BLOCK_ROWS * BLOCK_COLS; e++)
            tree_add(&trees[e], sums.at[e], first / CHUNK);
    }
    for (int e = 0; e < BLOCK_ROWS * BLOCK_COLS; e++)
        sums.at[e] = tree_total(&trees[e]);
    return sums;
}

INLINE lane updated(lane entry, product_mode mode, lane sum) {
    if (mode == PRODUCT_ADD)
        return entry + sum;
    return entry - sum;
}

INLINE void product_block(tile out, product_mode mode, tile a, tile b, idx row, idx col) {
    const block_sums sums = BY_PLATFORM(a.cols > CHUNK, false)
                                ? long_block(a, b, row, col)
                                : block_chunk(a, b, row, col, 0, a.cols);
    UNROLL
    for (int e = 0; e < BLOCK_ROWS * BLOCK_COLS; e++) {
        const idx i = row + e % BLOCK_ROWS, j = col + e / BLOCK_ROWS;
        if (i >= out.rows || j >= out.cols)
            continue;
        if (mode == PRODUCT_SET)
            AT(out, i, j) = sums.at[e];
        else
            AT(out, i, j) = updated(AT(out, i, j), mode, sums.at[e]);
    }
}

/* out = a b, out += a b or out -= a b. `out` is neither `a` nor `b`. On the GPU the inner side is
 * one chunk at most: longer ones go to the matmul kernels. */
INLINE void product(team_t team, tile out, product_mode mode, tile a, tile b) {
    const idx down = (out.rows + BLOCK_ROWS - 1) / BLOCK_ROWS;
    const idx across = (out.cols + BLOCK_COLS - 1) / BLOCK_COLS;
    UNROLL
    FOR_SHARE(block, team, down * across) {
        product_block(out, mode, a, b, block % down * BLOCK_ROWS, block / down * BLOCK_COLS);
    }
    team_sync(team);
}

#endif
