/* Copying one matrix of reals to another layout. */
#ifndef BSVD_CPU_KERNELS_COPY_H
#define BSVD_CPU_KERNELS_COPY_H

#include "lane/square.h"

typedef struct strided {
    real *data;
    idx row_step, col_step;
} strided;

INLINE strided strided_transposed(strided x) { return (strided){x.data, x.col_step, x.row_step}; }

/* From rows without gaps to such columns, a band of rows at a time, which fills whole cache lines.
 * The last squares overlap their neighbours. */
INLINE void copy_by_squares(strided into, strided from, idx rows, idx cols) {
    enum { BAND = 4 * SQUARE_SIDE };
    for (idx top = 0; top < rows; top += BAND) {
        for (idx left = 0; left < cols; left += SQUARE_SIDE) {
            const idx j = left < cols - SQUARE_SIDE ? left : cols - SQUARE_SIDE;
            for (idx next = top; next < top + BAND && next < rows; next += SQUARE_SIDE) {
                const idx i = next < rows - SQUARE_SIDE ? next : rows - SQUARE_SIDE;
                copy_square(into.data + i + j * into.col_step, into.col_step,
                            from.data + i * from.row_step + j, from.row_step);
            }
        }
    }
}

/* Column by column. */
INLINE void copy_singly(strided into, strided from, idx rows, idx cols) {
    for (idx j = 0; j < cols; j++) {
        real *to = into.data + j * into.col_step;
        const real *at = from.data + j * from.col_step;
#pragma GCC unroll 4
        for (idx i = 0; i < rows; i++)
            to[i * into.row_step] = at[i * from.row_step];
    }
}

OUTLINE void copy_reals(strided into, strided from, idx rows, idx cols) {
    const bool is_narrow = rows < SQUARE_SIDE || cols < SQUARE_SIDE;
    if (is_narrow ? cols > rows : into.row_step != 1) {
        into = strided_transposed(into);
        from = strided_transposed(from);
        const idx length = cols;
        cols = rows;
        rows = length;
    }
    if (into.row_step == 1 && from.row_step == 1 && rows >= 2 * SQUARE_SIDE)
        for (idx j = 0; j < cols; j++)
            memcpy(into.data + j * into.col_step, from.data + j * from.col_step,
                   (size_t)rows * sizeof(real));
    else if (into.row_step == 1 && from.col_step == 1 && !is_narrow)
        copy_by_squares(into, from, rows, cols);
    else
        copy_singly(into, from, rows, cols);
}

#endif
