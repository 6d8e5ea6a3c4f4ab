/* The constructors of bsvd_batch. */
#include "bsvd.h"

bsvd_batch bsvd_row_major(const void *data, bsvd_dtype dtype, int64_t count, int64_t rows,
                          int64_t cols) {
    /* An absurd size wraps here without harm: the call that is given it refuses it. */
    const int64_t size = (int64_t)((uint64_t)rows * (uint64_t)cols);
    return (bsvd_batch){.data = (void *)data,
                        .dtype = dtype,
                        .batch_dims = 1,
                        .rows = rows,
                        .cols = cols,
                        .row_stride = cols,
                        .col_stride = 1,
                        .batch_size = {count},
                        .batch_stride = {size}};
}

bsvd_batch bsvd_col_major(const void *data, bsvd_dtype dtype, int64_t count, int64_t rows,
                          int64_t cols) {
    return bsvd_transposed(bsvd_row_major(data, dtype, count, cols, rows));
}

bsvd_batch bsvd_vectors(const void *data, bsvd_dtype dtype, int64_t count, int64_t length) {
    return bsvd_row_major(data, dtype, count, length, 1);
}

bsvd_batch bsvd_transposed(bsvd_batch batch) {
    bsvd_batch flipped = batch;
    flipped.rows = batch.cols;
    flipped.cols = batch.rows;
    flipped.row_stride = batch.col_stride;
    flipped.col_stride = batch.row_stride;
    return flipped;
}
