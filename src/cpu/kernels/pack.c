/* Packing a group of matrices into a tile, and unpacking it. Where a matrix's entries are
 * neighbours in memory this is a transposition, which goes through registers a piece at a time. */
#include "cpu/kernels/pack.h"

#include "cpu/kernels/copy.h"

#ifndef BSVD_LANE_IS_SCALAR
/* Walks down one column of a tile after another. */
typedef struct walk {
    lane *data;
    idx at, rows_left;
} walk;

INLINE lane *next_entry(walk *w, tile t) {
    lane *entry = w->data + w->at;
    w->at += t.row_step;
    if (--w->rows_left == 0) {
        w->at += t.col_step - t.rows * t.row_step;
        w->rows_left = t.rows;
    }
    return entry;
}

/* The entries of one piece, at `at` in the first matrix, in every group. */
INLINE void move_piece(direction way, lane *const *entries, real *at, int64_t step,
                       group_range line) {
    for (idx k = 0, apart = 0; k < line.groups; k++, apart += line.apart, at += LANE_WIDTH * step) {
        lane x[PIECE];
        for (int e = 0; e < PIECE; e++)
            x[e] = way == PACK ? load_pieces(at + e * step, PIECE * step) : entries[e][apart];
        transpose_pieces(x);
        for (int e = 0; e < PIECE; e++) {
            if (way == PACK)
                entries[e][apart] = x[e];
            else
                store_pieces(at + e * step, PIECE * step, x[e]);
        }
    }
}

INLINE void move_entry(direction way, lane *entry, real *at, int64_t step, group_range line) {
    for (idx k = 0; k < line.groups; k++, at += LANE_WIDTH * step) {
        real *packed = position(entry + k * line.apart, 0);
        for (int p = 0; p < LANE_WIDTH; p++) {
            if (way == PACK)
                packed[p] = at[p * step];
            else
                at[p * step] = packed[p];
        }
    }
}

/* Matrix p lies column by column, without gaps, from at + p step on. */
INLINE void move_dense(direction way, tile t, real *at, int64_t step, group_range line) {
    walk w = {t.data, 0, t.rows};
    idx left = t.rows * t.cols;
    for (; left >= PIECE; left -= PIECE, at += PIECE) {
        lane *entries[PIECE];
        for (int e = 0; e < PIECE; e++)
            entries[e] = next_entry(&w, t);
        move_piece(way, entries, at, step, line);
    }
    for (; left > 0; left--, at++)
        move_entry(way, next_entry(&w, t), at, step, line);
}

/* The batch varies fastest, so the lanes lie ready. */
INLINE void move_lanes(direction way, tile t, const operand *x, real *at, group_range line) {
    for (idx j = 0; j < t.cols; j++) {
        for (idx i = 0; i < t.rows; i++) {
            real *given = at + i * x->row_stride + j * x->col_stride;
            for (idx k = 0; k < line.groups; k++) {
                lane *packed = &AT(t, i, j) + k * line.apart;
                if (way == PACK)
                    memcpy(packed, given + k * LANE_WIDTH, sizeof(lane));
                else
                    memcpy(given + k * LANE_WIDTH, packed, sizeof(lane));
            }
        }
    }
}

/* Returns false if it cannot: the groups must be full and evenly spaced, and some stride 1. */
INLINE bool move_in_registers(direction way, tile t, const batch_shape *batch, const operand *x,
                              group_range line) {
    const int last = batch->dims - 1;
    const int64_t within = last > 0 ? line.first % batch->size[last] : line.first;
    if (is_half(x->dtype) || within + line.groups * LANE_WIDTH > batch->size[last])
        return false;
    real *at = (real *)x->data + matrix_offset(batch, x, line.first);
    const int64_t step = x->batch_stride[last];
    if (step == 1) {
        move_lanes(way, t, x, at, line);
        return true;
    }
    if (x->row_stride != 1 && x->col_stride != 1)
        return false;
    const int64_t pitch = x->row_stride == 1 ? x->col_stride : x->row_stride;
    if (x->row_stride != 1)
        t = tile_transposed(t);
    const idx together = pitch == t.rows ? t.cols : 1;
    for (idx j = 0; j < t.cols; j += together)
        move_dense(way, tile_part(t, 0, j, t.rows, together), at + j * pitch, step, line);
    return true;
}
#else
INLINE bool move_in_registers(direction way, tile t, const batch_shape *batch, const operand *x,
                              group_range line) {
    if (is_half(x->dtype) || line.groups > 1)
        return false;
    const strided packed = {t.data, t.row_step, t.col_step};
    const strided given = {(real *)x->data + matrix_offset(batch, x, line.first), x->row_stride,
                           x->col_stride};
    copy_reals(way == PACK ? packed : given, way == PACK ? given : packed, t.rows, t.cols);
    return true;
}
#endif

INLINE void move_singly(direction way, tile t, const batch_shape *batch, const operand *x,
                        group g) {
    int p = 0;
    if (way == PACK && g.count < LANE_WIDTH)
        spread_matrix(t, x, matrix_offset(batch, x, g.first + p++), x->dtype);
    for (; p < g.count; p++)
        move_position(way, t, p, x, matrix_offset(batch, x, g.first + p));
}

INLINE void move(direction way, const tile *t, const batch_shape *batch, const operand *x,
                 const group_range *line) {
    if (line->groups > 1 && move_in_registers(way, *t, batch, x, *line))
        return;
    for (idx k = 0; k < line->groups; k++) {
        const group_range one = {line->first + k * LANE_WIDTH, 1, 0};
        tile own = *t;
        own.data += k * line->apart;
        if (!move_in_registers(way, own, batch, x, one))
            move_singly(way, own, batch, x, group_at(batch, one.first / LANE_WIDTH));
    }
}

void KERNEL(pack)(const tile *into, const batch_shape *batch, const operand *x,
                  const group_range *line) {
    if (x->data) {
        move(PACK, into, batch, x, line);
        return;
    }
    for (idx k = 0; k < line->groups; k++)
        for (idx j = 0; j < into->cols; j++)
            memset(column_of(*into, j) + k * line->apart, 0, (size_t)into->rows * sizeof(lane));
}

void KERNEL(unpack)(const tile *from, const batch_shape *batch, const operand *x,
                    const group_range *line) {
    if (x->data)
        move(UNPACK, from, batch, x, line);
}
