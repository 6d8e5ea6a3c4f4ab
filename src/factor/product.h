/* The product of two tiles. Each entry is summed in the order of sum.h. */
#ifndef BSVD_FACTOR_PRODUCT_H
#define BSVD_FACTOR_PRODUCT_H

#include "factor/large/row_major.h"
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

/* Where a block's first entry is, and how far apart its rows and its columns are. */
typedef struct block_place {
    idx row, col, row_gap, col_gap;
} block_place;

INLINE idx block_row(block_place at, int e) { return at.row + e % BLOCK_ROWS * at.row_gap; }
INLINE idx block_col(block_place at, int e) { return at.col + e / BLOCK_ROWS * at.col_gap; }

INLINE block_sums zero_block(void) {
    block_sums sums;
    UNROLL_FULLY
    for (int e = 0; e < BLOCK_ROWS * BLOCK_COLS; e++)
        sums.at[e] = lane_zero();
    return sums;
}

/* One chunk. A block that hangs over the edge repeats the last row or column. */
INLINE block_sums block_chunk(tile a, tile b, block_place at, idx first, idx end) {
    block_sums sums = zero_block();
    UNROLL
    for (idx l = first; l < end; l++) {
        UNROLL_FULLY
        for (int e = 0; e < BLOCK_ROWS * BLOCK_COLS; e++)
            sums.at[e] = lane_fma(AT(a, at_most(block_row(at, e), a.rows - 1), l),
                                  AT(b, l, at_most(block_col(at, e), b.cols - 1)), sums.at[e]);
    }
    return sums;
}

#ifdef __CUDACC__
/* What fits in shared memory needs only the first level of the tree. */
INLINE block_sums whole_block_sums(team_t team, tile a, tile b, block_place at) {
    if (team.scope == TEAM_ALONE)
        return block_chunk(a, b, at, 0, a.cols);
    block_sums sums = zero_block();
    ROLLED
    for (idx first = 0; first < a.cols; first += CHUNK) {
        const block_sums part = block_chunk(a, b, at, first, at_most(first + CHUNK, a.cols));
        UNROLL_FULLY
        for (int e = 0; e < BLOCK_ROWS * BLOCK_COLS; e++)
            sums.at[e] = sums.at[e] + part.at[e];
    }
    return sums;
}
#else
OUTLINE block_sums long_block(tile a, tile b, idx row, idx col) {
    const block_place at = {row, col, 1, 1};
    block_sums sums;
    sum_tree trees[BLOCK_ROWS * BLOCK_COLS];
    for (int e = 0; e < BLOCK_ROWS * BLOCK_COLS; e++)
        tree_clear(&trees[e]);
    for (idx first = 0; first < a.cols; first += CHUNK) {
        sums = block_chunk(a, b, at, first, at_most(first + CHUNK, a.cols));
        for (int e = 0; e < BLOCK_ROWS * BLOCK_COLS; e++)
            tree_add(&trees[e], sums.at[e], first / CHUNK);
    }
    for (int e = 0; e < BLOCK_ROWS * BLOCK_COLS; e++)
        sums.at[e] = tree_total(&trees[e]);
    return sums;
}

INLINE block_sums whole_block_sums(team_t team, tile a, tile b, block_place at) {
    (void)team;
    return a.cols > CHUNK ? long_block(a, b, at.row, at.col) : block_chunk(a, b, at, 0, a.cols);
}
#endif

INLINE lane updated(lane entry, product_mode mode, lane sum) {
    return entry + (mode == PRODUCT_ADD ? sum : -sum);
}

/* Past the edge this repeats entries as block_chunk does, so that a GPU need not branch. */
INLINE block_sums with_old_entries(tile out, product_mode mode, block_place at, block_sums sums) {
    UNROLL_FULLY
    for (int e = 0; e < BLOCK_ROWS * BLOCK_COLS; e++) {
        const idx i = at_most(block_row(at, e), out.rows - 1);
        sums.at[e] = updated(AT(out, i, at_most(block_col(at, e), out.cols - 1)), mode, sums.at[e]);
    }
    return sums;
}

INLINE void write_block(tile out, block_place at, block_sums sums) {
    UNROLL_FULLY
    for (int e = 0; e < BLOCK_ROWS * BLOCK_COLS; e++)
        if (block_row(at, e) < out.rows && block_col(at, e) < out.cols)
            AT(out, block_row(at, e), block_col(at, e)) = sums.at[e];
}

/* out = a b, out += a b or out -= a b. A team with a member for every BLOCK_COLS columns of `out`
 * finishes whole rows at a time, so for such a team `out` may be `a`. */
INLINE void product(team_t team, tile out, product_mode mode, tile a, tile b) {
    const bool is_alone = team.scope == TEAM_ALONE;
    /* NOLINTNEXTLINE(readability-redundant-casting): on the CPU an idx has 64 bits */
    const int wanted = greater((int)(out.cols + BLOCK_COLS - 1) / BLOCK_COLS, 1);
    const int across = is_alone ? 1 : lesser(wanted, team.size);
    const int down = is_alone ? 1 : small_quotient(team.size, across);
    const int member_row = is_alone ? 0 : small_quotient(lesser(team.rank, team.size), across);
    const int member_col = member_row < down ? team.rank - member_row * across : 0;
    UNROLL
    for (idx row = 0; row < out.rows; row += (idx)down * BLOCK_ROWS) {
        UNROLL
        for (idx col = 0; col < out.cols; col += (idx)across * BLOCK_COLS) {
            const block_place at = {member_row < down ? row + member_row : out.rows,
                                    col + member_col, down, across};
            block_sums sums = whole_block_sums(team, a, b, at);
            if (mode != PRODUCT_SET)
                sums = with_old_entries(out, mode, at, sums);
            team_sync(team);
            write_block(out, at, sums);
        }
    }
    team_sync(team);
}

#endif
