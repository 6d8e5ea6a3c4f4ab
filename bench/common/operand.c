#include "operand.h"

#include "support/device.h"

#include <string.h>

bsvd_batch operand_batch(const operand *x, int64_t first, int64_t count) {
    const matrices *all = &x->all;
    bsvd_batch batch = (x->order == COLUMN_MAJOR ? bsvd_col_major : bsvd_row_major)(
        all->data, all->dtype, count, all->rows, all->cols);
    if (x->order == BATCH_INNERMOST) {
        batch.batch_stride[0] = 1;
        batch.col_stride = all->count;
        batch.row_stride = all->count * all->cols;
    }
    if (first > 0)
        batch.data =
            (char *)batch.data + (size_t)(first * batch.batch_stride[0]) * dtype_size(all->dtype);
    return batch;
}

/* Consecutive matrices are one run of memory or, with the batch innermost, one for each entry. */
static size_t runs_of(const operand *x) {
    return x->order == BATCH_INNERMOST ? (size_t)(x->all.rows * x->all.cols) : 1;
}

static char *entry_of(const bsvd_batch *x, int64_t b, int64_t i, int64_t j) {
    const int64_t at = b * x->batch_stride[0] + i * x->row_stride + j * x->col_stride;
    return (char *)x->data + (size_t)at * dtype_size(x->dtype);
}

/* Fills `to` from a batch that is at least as large. Both are in host memory. */
static void copy_entries(bsvd_batch to, bsvd_batch from) {
    for (int64_t b = 0; b < to.batch_size[0]; b++)
        for (int64_t i = 0; i < to.rows; i++)
            for (int64_t j = 0; j < to.cols; j++)
                memcpy(entry_of(&to, b, i, j), entry_of(&from, b, i, j), dtype_size(to.dtype));
}

/* Room on the host for `count` matrices in the operand's order. */
static operand staging_for(const operand *x, int64_t count) {
    return (operand){matrices_new(x->all.dtype, count, x->all.rows, x->all.cols), x->order};
}

bool operand_fill(const bsvd_context *context, const operand *x, const matrices *pool) {
    matrices used = matrices_view(pool, 0, pool->count < x->all.count ? pool->count : x->all.count);
    operand staged = {0};
    if (x->order != ROW_MAJOR) {
        staged = staging_for(x, used.count);
        copy_entries(operand_batch(&staged, 0, used.count), matrices_batch(&used));
        used = staged.all;
    }
    char *to = x->all.data;
    const size_t runs = runs_of(x), bytes = matrices_bytes(&x->all) / runs;
    size_t filled = matrices_bytes(&used) / runs;
    bool ok = device_copy_rows(context, to, bytes, used.data, filled, filled, runs);
    for (; ok && filled < bytes; filled *= 2)
        ok = device_copy_rows(context, to + filled, bytes, to, bytes,
                              filled < bytes - filled ? filled : bytes - filled, runs);
    matrices_free(&staged.all);
    return ok;
}

bool operand_read(const bsvd_context *context, const operand *x, int64_t first,
                  const matrices *to) {
    operand staged = staging_for(x, to->count);
    const size_t runs = runs_of(x), bytes = matrices_bytes(&staged.all) / runs;
    const bool ok =
        device_copy_rows(context, staged.all.data, bytes, operand_batch(x, first, to->count).data,
                         matrices_bytes(&x->all) / runs, bytes, runs);
    copy_entries(matrices_batch(to), operand_batch(&staged, 0, to->count));
    matrices_free(&staged.all);
    return ok;
}
