/* The order of every sum. It depends on the number of terms alone. A kernel may pad its operands
 * with zeros, which leaves a sum as it was if the number of chains stays the same. */
#ifndef BSVD_FACTOR_SUM_H
#define BSVD_FACTOR_SUM_H

#include "factor/shapes.h"
#include "team/team.h"

/* ---- Dot products of columns ----
 *
 * The rows are dealt round to chains of FMAs, as few as keep each to CHAIN_ROWS, in a power of two.
 * Then neighbouring chains are added, neighbouring sums of two, and so on. A GPU thread can take a
 * chain, and a vector register several. */

INLINE lane chain_dot(const lane *x, const lane *y, idx first, idx end, idx step) {
    lane sum = lane_zero();
    UNROLL
    for (idx i = first; i < end; i += step)
        sum = lane_fma(x[i], y[i], sum);
    return sum;
}

/* The compiler puts the chains of scalar lanes on the CPU side by side. */
enum { MOST_CHAINS_AT_ONCE = BY_PLATFORM(LANE_WIDTH == 1 ? 64 : 16, 4) };

/* The sum of `count` neighbouring chains, from chain `first` on. */
INLINE lane chains_dot(const lane *x, const lane *y, idx rows, idx chains, idx first, int count) {
    lane sums[MOST_CHAINS_AT_ONCE];
    UNROLL
    for (int c = 0; c < count; c++)
        sums[c] = lane_zero();
    idx row = first;
    for (; row + count <= rows; row += chains) {
        UNROLL
        for (int c = 0; c < count; c++)
            sums[c] = lane_fma(x[row + c], y[row + c], sums[c]);
    }
    if (row < rows) {
        UNROLL
        for (int c = 0; c < count; c++)
            if (row + c < rows)
                sums[c] = lane_fma(x[row + c], y[row + c], sums[c]);
    }
    UNROLL_FULLY
    for (int left = count / 2; left > 0; left /= 2) {
        UNROLL
        for (int c = 0; c < left; c++)
            sums[c] = sums[2 * c] + sums[2 * c + 1];
    }
    return sums[0];
}

/* Four chains or more. `pending` holds the sums that wait for their right neighbour. */
OUTLINE lane long_column_dot(const lane *x, const lane *y, idx rows) {
    const idx chains = (idx)chains_for(rows);
    lane pending[BY_PLATFORM(48, 8)];
    int depth = 0;
    for (idx first = 0, done = 1; first < chains; done++) {
        enum { MOST = LANE_WIDTH == 1 ? MOST_CHAINS_AT_ONCE : 4, SOME = MOST > 16 ? 16 : MOST };
        const int count = chains >= MOST ? MOST : chains >= SOME ? SOME : 4;
        lane sum;
        if (count == MOST)
            sum = chains_dot(x, y, rows, chains, first, MOST);
        else if (count == SOME)
            sum = chains_dot(x, y, rows, chains, first, SOME);
        else
            sum = chains_dot(x, y, rows, chains, first, 4);
        first += count;
        for (idx carry = done; carry % 2 == 0 && depth > 0; carry /= 2)
            sum = pending[--depth] + sum;
        pending[depth++] = sum;
    }
    return depth > 0 ? pending[0] : lane_zero();
}

INLINE lane column_dot(const lane *x, const lane *y, idx rows) {
    if (rows <= CHAIN_ROWS)
        return chain_dot(x, y, 0, rows, 1);
    if (rows <= 2 * CHAIN_ROWS)
        return chain_dot(x, y, 0, rows, 2) + chain_dot(x, y, 1, rows, 2);
    return long_column_dot(x, y, rows);
}

/* ---- The inner sum of a matrix product ----
 *
 * Each chunk of CHUNK consecutive products is a chain of FMAs from zero. Each CHUNK consecutive
 * chunk sums are added in order, and so on up; the top level takes whatever is left. The error
 * grows with the depth rather than the length, and chunks can be summed in parallel. */

enum { CHUNK = 64, TREE_LEVELS = 4 };

typedef struct sum_tree {
    lane level[TREE_LEVELS];
} sum_tree;

INLINE void tree_clear(sum_tree *tree) {
    UNROLL
    for (idx l = 0; l < TREE_LEVELS; l++)
        tree->level[l] = lane_zero();
}

/* Adds the sum of part number `part` to a level: a chunk to level 0, CHUNK of them to level 1. The
 * parts come in order, from 0. */
INLINE void tree_add_at(sum_tree *tree, int level, lane sum, int64_t part) {
    uint64_t done = (uint64_t)part + 1;
    tree->level[level] = tree->level[level] + sum;
    UNROLL
    for (int l = level; l + 1 < TREE_LEVELS; l++) {
        if (done % CHUNK != 0)
            break;
        done /= CHUNK;
        tree->level[l + 1] = tree->level[l + 1] + tree->level[l];
        tree->level[l] = lane_zero();
    }
}

INLINE void tree_add(sum_tree *tree, lane sum, int64_t chunk) { tree_add_at(tree, 0, sum, chunk); }

INLINE lane tree_total(const sum_tree *tree) {
    lane total = tree->level[0];
    UNROLL
    for (idx l = 1; l < TREE_LEVELS; l++)
        total = tree->level[l] + total;
    return lane_canonical(total);
}

/* As chain_dot, but with a step for each operand, of 64 bits, and not unrolled. */
INLINE lane chunk_sum(const lane *a, int64_t a_step, const lane *b, int64_t b_step, idx count) {
    lane sum = lane_zero();
    for (idx l = 0; l < count; l++, a += a_step, b += b_step)
        sum = lane_fma(*a, *b, sum);
    return sum;
}

OUTLINE lane long_inner_sum(const lane *a, int64_t a_step, const lane *b, int64_t b_step,
                            idx count) {
    sum_tree tree;
    tree_clear(&tree);
    for (idx first = 0; first < count; first += CHUNK) {
        const idx length = count - first < CHUNK ? count - first : CHUNK;
        tree_add(&tree, chunk_sum(a + first * a_step, a_step, b + first * b_step, b_step, length),
                 first / CHUNK);
    }
    return tree_total(&tree);
}

/* One entry of a product, by itself. */
INLINE lane inner_sum(const lane *a, int64_t a_step, const lane *b, int64_t b_step, idx count) {
    if (count > CHUNK)
        return long_inner_sum(a, a_step, b, b_step, count);
    return chunk_sum(a, a_step, b, b_step, count);
}

#endif
