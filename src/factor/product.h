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

/* A block's first row, and its columns. Those are far apart, so that neighbouring members have
 * neighbouring columns, and the same where there is no second. */
typedef struct block_place {
    idx row, cols[BLOCK_COLS];
} block_place;

/* The entries of a or b that one term of a block takes: where they start, and the step to the next
 * term. */
typedef struct block_factors {
    const lane *a[BLOCK_ROWS], *b[BLOCK_COLS];
    idx a_step, b_step;
} block_factors;

/* A block that hangs over the edge repeats the last row. Where `reads_on`, it takes the
 * reals behind a's last row instead, which spares a GPU three addresses for each term. */
INLINE block_factors factors_of_block(tile a, tile b, block_place at, bool reads_on) {
    block_factors of;
    UNROLL_FULLY
    for (int i = 0; i < BLOCK_ROWS; i++)
        of.a[i] = reads_on ? &AT(a, at_most(at.row, a.rows - 1), 0) + i
                           : &AT(a, at_most(at.row + i, a.rows - 1), 0);
    UNROLL_FULLY
    for (int j = 0; j < BLOCK_COLS; j++)
        of.b[j] = &AT(b, 0, at.cols[j]);
    of.a_step = a.col_step;
    of.b_step = b.row_step;
    return of;
}

INLINE block_sums zero_block(void) {
    block_sums sums;
    UNROLL_FULLY
    for (int e = 0; e < BLOCK_ROWS * BLOCK_COLS; e++)
        sums.at[e] = lane_zero();
    return sums;
}

INLINE block_sums block_chunk(const block_factors *of, idx first, idx end) {
    block_sums sums = zero_block();
    UNROLL
    for (idx l = first; l < end; l++) {
        UNROLL_FULLY
        for (int e = 0; e < BLOCK_ROWS * BLOCK_COLS; e++)
            sums.at[e] = lane_fma(of->a[e % BLOCK_ROWS][l * of->a_step],
                                  of->b[e / BLOCK_ROWS][l * of->b_step], sums.at[e]);
    }
    return sums;
}

#ifdef __CUDACC__
/* What fits in shared memory needs only the first level of the tree. */
INLINE block_sums long_block(block_factors of, idx terms) {
    block_sums sums = zero_block();
    ROLLED
    for (idx first = 0; first < terms; first += CHUNK) {
        const block_sums part = block_chunk(&of, first, at_most(first + CHUNK, terms));
        UNROLL_FULLY
        for (int e = 0; e < BLOCK_ROWS * BLOCK_COLS; e++)
            sums.at[e] = sums.at[e] + part.at[e];
    }
    return sums;
}
#else
OUTLINE block_sums long_block(block_factors of, idx terms) {
    block_sums sums;
    sum_tree trees[BLOCK_ROWS * BLOCK_COLS];
    for (int e = 0; e < BLOCK_ROWS * BLOCK_COLS; e++)
        tree_clear(&trees[e]);
    for (idx first = 0; first < terms; first += CHUNK) {
        sums = block_chunk(&of, first, at_most(first + CHUNK, terms));
        for (int e = 0; e < BLOCK_ROWS * BLOCK_COLS; e++)
            tree_add(&trees[e], sums.at[e], first / CHUNK);
    }
    for (int e = 0; e < BLOCK_ROWS * BLOCK_COLS; e++)
        sums.at[e] = tree_total(&trees[e]);
    return sums;
}
#endif

INLINE lane updated(lane entry, product_mode mode, lane sum) {
    return entry + (mode == PRODUCT_ADD ? sum : -sum);
}

/* So that a GPU need not branch, the rows past the edge go to the last row, before its own sums do.
 */
INLINE void update_block(tile out, product_mode mode, block_place at, block_sums sums) {
    lane *entries[BLOCK_ROWS * BLOCK_COLS];
    UNROLL_FULLY
    for (int e = 0; e < BLOCK_ROWS * BLOCK_COLS; e++)
        entries[e] =
            &AT(out, at_most(at.row + e % BLOCK_ROWS, out.rows - 1), at.cols[e / BLOCK_ROWS]);
    if (mode != PRODUCT_SET) {
        UNROLL_FULLY
        for (int e = 0; e < BLOCK_ROWS * BLOCK_COLS; e++)
            sums.at[e] = updated(*entries[e], mode, sums.at[e]);
    }
    UNROLL_FULLY
    for (int e = BLOCK_ROWS * BLOCK_COLS - 1; e >= 0; e--)
        *entries[e] = sums.at[e];
}

/* out = a b, out += a b or out -= a b. A team with a member for every BLOCK_COLS columns of `out`
 * finishes whole rows at a time, so for such a team `out` may be `a`. If `reads_on`, a's columns
 * are contiguous, and BLOCK_ROWS - 1 reals behind each can be read. */
INLINE void product(team_t team, tile out, product_mode mode, tile a, tile b, bool reads_on) {
    const bool is_alone = team.scope == TEAM_ALONE;
    const idx wanted = out.cols > 0 ? (out.cols + BLOCK_COLS - 1) / BLOCK_COLS : 1;
    const int across = is_alone ? 1 : (int)at_most(wanted, team.size);
    const int down = is_alone ? 1 : small_quotient(team.size, across);
    const int member_row =
        is_alone ? 0 : small_quotient((int)at_most(team.rank, team.size), across);
    const int member_col = member_row < down ? team.rank - member_row * across : 0;
    UNROLL
    for (idx first_row = 0; first_row < out.rows; first_row += (idx)down * BLOCK_ROWS) {
        const idx row = member_row < down ? first_row + (idx)member_row * BLOCK_ROWS : out.rows;
        UNROLL
        for (idx first_col = 0; first_col < out.cols; first_col += (idx)across * BLOCK_COLS) {
            const idx col = first_col + member_col, own = at_most(col, out.cols - 1);
            const block_place at = {row, {own, col + across < out.cols ? col + across : own}};
            const block_factors of = factors_of_block(a, b, at, reads_on);
            const block_sums sums =
                a.cols > CHUNK ? long_block(of, a.cols) : block_chunk(&of, 0, a.cols);
            team_sync(team);
            if (row < out.rows && col < out.cols)
                update_block(out, mode, at, sums);
            team_sync(team);
        }
    }
}

#endif
