/* A strided batch of matrices, as a back end sees it. */
#ifndef BSVD_BATCH_OPERAND_H
#define BSVD_BATCH_OPERAND_H

#include <stddef.h>

#include "bsvd.h"

typedef struct batch_shape {
    int64_t count;
    int dims; /* at least 1; the last varies fastest */
    int64_t size[BSVD_MAX_BATCH_DIMS];
} batch_shape;

typedef struct operand {
    void *data; /* NULL if absent or empty; `rows` and `cols` hold all the same */
    bsvd_dtype dtype;
    int64_t rows, cols;
    int64_t row_stride, col_stride;
    int64_t batch_stride[BSVD_MAX_BATCH_DIMS];
} operand;

static inline int element_size(bsvd_dtype type) {
    return type == BSVD_FLOAT64 || type == BSVD_INT64   ? 8
           : type == BSVD_FLOAT32 || type == BSVD_INT32 ? 4
                                                        : 2;
}

static inline operand operand_part(operand x, int64_t first_row, int64_t first_col, int64_t rows,
                                   int64_t cols) {
    const int64_t offset = first_row * x.row_stride + first_col * x.col_stride;
    x.data =
        x.data && rows > 0 && cols > 0 ? (char *)x.data + offset * element_size(x.dtype) : NULL;
    x.rows = rows;
    x.cols = cols;
    return x;
}

/* The library's own memory as an operand, with the matrices `stride` elements apart. */
static inline operand operand_over(void *data, bsvd_dtype type, const batch_shape *batch,
                                   int64_t rows, int64_t cols, int64_t row_stride,
                                   int64_t col_stride, int64_t stride) {
    operand x = {rows > 0 && cols > 0 ? data : NULL, type, rows, cols, row_stride, col_stride, {0}};
    for (int d = batch->dims - 1; d >= 0; stride *= batch->size[d--])
        x.batch_stride[d] = stride;
    return x;
}

static inline operand operand_transposed(operand x) {
    operand flipped = x;
    flipped.rows = x.cols;
    flipped.cols = x.rows;
    flipped.row_stride = x.col_stride;
    flipped.col_stride = x.row_stride;
    return flipped;
}

/* A batch of vectors, given as columns or as rows. */
static inline operand operand_column(operand x) { return x.cols == 1 ? x : operand_transposed(x); }

#endif
