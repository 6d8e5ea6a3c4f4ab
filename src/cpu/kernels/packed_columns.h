/* A packed column is a column of lanes that holds a different column of one matrix in each
 * position. */
#ifndef BSVD_CPU_KERNELS_PACKED_COLUMNS_H
#define BSVD_CPU_KERNELS_PACKED_COLUMNS_H

#include "cpu/kernels/across.h"
#include "cpu/kernels/pack.h"
#include "cpu/kernels/scratch.h"

/* Between a column, and the position of a packed column whose first entry is `packed`. */
INLINE void move_column(direction way, real *packed, real *column, idx rows) {
    for (idx i = 0; i < rows; i++) {
        if (way == PACK)
            packed[i * LANE_WIDTH] = column[i];
        else
            column[i] = packed[i * LANE_WIDTH];
    }
}

/* 0, step, 2 step, ... in the positions. */
INLINE lane lane_counting(idx step) {
    lane counts;
    for (int p = 0; p < LANE_WIDTH; p++)
        *position(&counts, p) = (real)(p * step);
    return counts;
}

/* Room for a matrix whose neighbouring columns share a packed column, filled with zeros. */
INLINE tile take_packed_columns(lane **scratch, idx rows, idx cols) {
    const tile packed = take_tile(scratch, rows, divide_up(cols, LANE_WIDTH));
    memset(packed.data, 0, (size_t)(rows * packed.cols) * sizeof(lane));
    return packed;
}

INLINE real *column_in_packed(tile packed, idx j) {
    return position(column_of(packed, j / LANE_WIDTH), j % LANE_WIDTH);
}

/* Column j in every position. */
INLINE void spread_column(lane *into, tile packed, idx j) {
    const real *column = column_in_packed(packed, j);
    for (idx i = 0; i < packed.rows; i++)
        into[i] = lane_set(column[i * LANE_WIDTH]);
}

#endif
