/* Moving matrices between the caller's strided memory and tiles, one matrix to each position of a
 * lane. */
#ifndef BSVD_CPU_KERNELS_PACK_H
#define BSVD_CPU_KERNELS_PACK_H

#include <string.h>

#include "batch/element.h"
#include "batch/job.h"
#include "cpu/kernels.h"
#include "factor/tile.h"

/* Up to LANE_WIDTH consecutive matrices of a batch. */
typedef struct group {
    int64_t first;
    int count;
} group;

INLINE group group_at(const batch_shape *batch, int64_t index) {
    const int64_t first = index * LANE_WIDTH, left = batch->count - first;
    return (group){first, left < LANE_WIDTH ? (int)left : LANE_WIDTH};
}

/* In elements. */
INLINE int64_t matrix_offset(const batch_shape *batch, const operand *x, int64_t index) {
    int64_t offset = 0;
    for (int d = batch->dims - 1; d > 0; d--) {
        offset += index % batch->size[d] * x->batch_stride[d];
        index /= batch->size[d];
    }
    return offset + index * x->batch_stride[0];
}

/* Position p of a lane in memory. */
INLINE real *position(lane *x, idx p) { return (real *)x + p; }

#ifndef BSVD_LANE_IS_SCALAR
/* Transposes the square that each piece of the PIECE lanes forms. */
INLINE void transpose_pieces(lane *x) {
    for (int done = 1; done < PIECE; done *= 2) {
        lane zipped[PIECE];
        for (int k = 0; k < PIECE / 2; k++) {
            zipped[2 * k] = zip_low(x[k], x[k + PIECE / 2]);
            zipped[2 * k + 1] = zip_high(x[k], x[k + PIECE / 2]);
        }
        for (int k = 0; k < PIECE; k++)
            x[k] = zipped[k];
    }
}
#endif

typedef enum direction { PACK, UNPACK } direction;

/* Moves the matrix that starts at element `matrix` of x to or from position p. */
INLINE void move_entries(direction way, tile t, int p, const operand *x, int64_t matrix,
                         bsvd_dtype type) {
    const int64_t row_stride = x->row_stride, col_stride = x->col_stride;
    void *data = x->data;
    for (idx j = 0; j < t.cols; j++) {
        for (idx i = 0; i < t.rows; i++) {
            const int64_t offset = matrix + i * row_stride + j * col_stride;
            if (way == PACK)
                *position(&AT(t, i, j), p) = load_element(data, type, offset);
            else
                store_element(data, type, offset, *position(&AT(t, i, j), p));
        }
    }
}

INLINE void move_position(direction way, tile t, int p, const operand *x, int64_t matrix) {
    if (is_half(x->dtype))
        move_entries(way, t, p, x, matrix, x->dtype);
    else
        move_entries(way, t, p, x, matrix, REAL_DTYPE);
}

/* Puts the matrix that starts at element `matrix` of x in every position. */
INLINE void spread_matrix(tile t, const operand *x, int64_t matrix, bsvd_dtype type) {
    UNROLL
    for (idx j = 0; j < t.cols; j++) {
        UNROLL
        for (idx i = 0; i < t.rows; i++)
            AT(t, i, j) = lane_set(
                load_element(x->data, type, matrix + i * x->row_stride + j * x->col_stride));
    }
}

/* Consecutive groups from matrix `first` on, whose tiles lie `apart` lanes apart. */
typedef struct group_range {
    int64_t first;
    idx groups, apart;
} group_range;

/* These take the first group's tile. An absent operand reads as zeros. Positions past the batch's
 * end repeat the first matrix of their group, which costs no extra sweep. */
void KERNEL(pack)(const tile *into, const batch_shape *batch, const operand *x,
                  const group_range *line);
void KERNEL(unpack)(const tile *from, const batch_shape *batch, const operand *x,
                    const group_range *line);

INLINE void pack(tile into, const batch_shape *batch, const operand *x, group g) {
    KERNEL(pack)(&into, batch, x, &(group_range){g.first, 1, 0});
}

INLINE void unpack(tile from, const batch_shape *batch, const operand *x, group g) {
    KERNEL(unpack)(&from, batch, x, &(group_range){g.first, 1, 0});
}

INLINE void unpack_status(lane flags, int32_t *status, group g) {
#ifndef BSVD_LANE_IS_SCALAR
    if (status && g.count == LANE_WIDTH) {
        typedef int32_t codes __attribute__((vector_size(LANE_WIDTH * sizeof(int32_t))));
        const codes all = __builtin_convertvector(flags, codes);
        memcpy(status + g.first, &all, sizeof all);
        return;
    }
#endif
    for (int p = 0; status && p < LANE_WIDTH && p < g.count; p++)
        status[g.first + p] = (int32_t)*position(&flags, p);
}

#endif
