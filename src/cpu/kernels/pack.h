/* Moving matrices between the caller's strided memory and tiles, one matrix to each position of a
 * lane. */
#ifndef BSVD_CPU_KERNELS_PACK_H
#define BSVD_CPU_KERNELS_PACK_H

#include <string.h>

#include "core/tile.h"
#include "job.h"

/* Up to LANE_WIDTH consecutive matrices of a batch. */
typedef struct group {
    int64_t first;
    int count;
} group;

INLINE group group_at(const batch_shape *batch, int64_t index) {
    const int64_t first = index * LANE_WIDTH, left = batch->count - first;
    return (group){first, left < LANE_WIDTH ? (int)left : LANE_WIDTH};
}

INLINE real *matrix_at(const batch_shape *batch, const operand *x, int64_t index) {
    int64_t offset = 0;
    for (int d = batch->dims - 1; d > 0; d--) {
        offset += index % batch->size[d] * x->batch_stride[d];
        index /= batch->size[d];
    }
    return (real *)x->data + offset + index * x->batch_stride[0];
}

/* Position p of a lane in memory. */
INLINE real *position(lane *x, int p) { return (real *)x + p; }

/* Positions past the group's end repeat its last matrix, which costs no extra sweep. An absent
 * operand reads as zeros. */
INLINE void pack(tile into, const batch_shape *batch, const operand *x, group g) {
    if (!x->data) {
        for (int j = 0; j < into.cols; j++)
            memset(column_of(into, j), 0, (size_t)into.rows * sizeof(lane));
        return;
    }
    const int64_t row_stride = x->row_stride, col_stride = x->col_stride;
    for (int p = 0; p < LANE_WIDTH; p++) {
        const real *matrix = matrix_at(batch, x, g.first + (p < g.count ? p : g.count - 1));
        for (int j = 0; j < into.cols; j++)
            for (int i = 0; i < into.rows; i++)
                *position(&AT(into, i, j), p) = matrix[i * row_stride + j * col_stride];
    }
}

INLINE void unpack(tile from, const batch_shape *batch, const operand *x, group g) {
    if (!x->data)
        return;
    const int64_t row_stride = x->row_stride, col_stride = x->col_stride;
    for (int p = 0; p < g.count; p++) {
        real *matrix = matrix_at(batch, x, g.first + p);
        for (int j = 0; j < from.cols; j++)
            for (int i = 0; i < from.rows; i++)
                matrix[i * row_stride + j * col_stride] = *position(&AT(from, i, j), p);
    }
}

INLINE void unpack_status(lane flags, int32_t *status, group g) {
    for (int p = 0; status && p < g.count; p++)
        status[g.first + p] = (int32_t)*position(&flags, p);
}

/* Cuts a tile off the front of the scratch. */
INLINE tile take_tile(lane **scratch, int rows, int cols) {
    const tile taken = tile_of(*scratch, rows, cols, rows);
    *scratch += rows * cols;
    return taken;
}

#endif
