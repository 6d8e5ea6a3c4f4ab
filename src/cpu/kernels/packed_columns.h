/* A bundle is a column of lanes that holds a different column of one matrix in each position. */
#ifndef BSVD_CPU_KERNELS_PACKED_COLUMNS_H
#define BSVD_CPU_KERNELS_PACKED_COLUMNS_H

#include "cpu/kernels/across.h"
#include "cpu/kernels/pack.h"
#include "cpu/kernels/scratch.h"

/* Between a column, and the position of a bundle whose first entry is `bundled`. */
INLINE void move_column(direction way, real *bundled, real *column, idx rows) {
    for (idx i = 0; i < rows; i++) {
        if (way == PACK)
            bundled[i * LANE_WIDTH] = column[i];
        else
            column[i] = bundled[i * LANE_WIDTH];
    }
}

/* 0, step, 2 step, ... in the positions. */
INLINE lane lane_counting(idx step) {
    lane counts;
    for (int p = 0; p < LANE_WIDTH; p++)
        *position(&counts, p) = (real)(p * step);
    return counts;
}

/* Room for a matrix whose neighbouring columns share a bundle, filled with zeros. */
INLINE tile take_bundles(lane **scratch, idx rows, idx cols) {
    const tile bundles = take_tile(scratch, rows, divide_up(cols, LANE_WIDTH));
    memset(bundles.data, 0, (size_t)(rows * bundles.cols) * sizeof(lane));
    return bundles;
}

INLINE real *bundled_column(tile bundles, idx j) {
    return position(column_of(bundles, j / LANE_WIDTH), j % LANE_WIDTH);
}

/* Column j in every position. */
INLINE void spread_column(lane *into, tile bundles, idx j) {
    const real *column = bundled_column(bundles, j);
    for (idx i = 0; i < bundles.rows; i++)
        into[i] = lane_set(column[i * LANE_WIDTH]);
}

#endif
