/* The order of every sum. It depends on the number of terms alone, and appending zero terms leaves
 * each sum as it was, so a kernel may pad its operands. */
#ifndef BSVD_CORE_SUM_H
#define BSVD_CORE_SUM_H

#include "lane/lane.h"

/* ---- Dot products of columns ---- */

/* A column longer than this is summed as two chains, of its even and its odd rows, which two GPU
 * threads can share. Padding must not carry a column across this length. */
enum { ONE_CHAIN_ROWS = 16 };

INLINE lane chain_dot(const lane *x, const lane *y, int first, int end, int step) {
    lane sum = lane_zero();
    UNROLL
    for (int i = first; i < end; i += step)
        sum = lane_fma(x[i], y[i], sum);
    return sum;
}

INLINE lane column_dot(const lane *x, const lane *y, int rows) {
    if (rows <= ONE_CHAIN_ROWS)
        return chain_dot(x, y, 0, rows, 1);
    return chain_dot(x, y, 0, rows, 2) + chain_dot(x, y, 1, rows, 2);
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
    for (int l = 0; l < TREE_LEVELS; l++)
        tree->level[l] = lane_zero();
}

/* Adds the sum of chunk number `chunk`. Chunks come in order, from 0. */
INLINE void tree_add(sum_tree *tree, lane sum, int64_t chunk) {
    uint64_t done = (uint64_t)chunk + 1;
    tree->level[0] = tree->level[0] + sum;
    UNROLL
    for (int l = 0; l + 1 < TREE_LEVELS; l++) {
        if (done % CHUNK != 0)
            break;
        done /= CHUNK;
        tree->level[l + 1] = tree->level[l + 1] + tree->level[l];
        tree->level[l] = lane_zero();
    }
}

INLINE lane tree_total(const sum_tree *tree) {
    lane total = tree->level[0];
    UNROLL
    for (int l = 1; l < TREE_LEVELS; l++)
        total = tree->level[l] + total;
    return lane_canonical(total);
}

#endif
