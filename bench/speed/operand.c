#include "operand.h"

#include "support/device.h"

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

/* Every layout is the row-major one, or the transpose of this view of it. */
static matrices to_transpose(matrices m, layout order) {
    return order == BATCH_INNERMOST ? (matrices){m.data, m.dtype, 1, m.count, m.rows * m.cols} : m;
}

bool operand_fill(const bsvd_context *context, const operand *x, const matrices *pool) {
    const matrices used =
        matrices_view(pool, 0, pool->count < x->all.count ? pool->count : x->all.count);
    const matrices view = to_transpose(used, x->order);
    matrices turned = x->order == ROW_MAJOR ? (matrices){0} : matrices_transposed(&view);
    const size_t runs = runs_of(x);
    const bool ok =
        device_repeat(context, x->all.data, matrices_bytes(&x->all) / runs,
                      turned.data ? turned.data : used.data, matrices_bytes(&used) / runs, runs);
    matrices_free(&turned);
    return ok;
}

bool operand_read(const bsvd_context *context, const operand *x, int64_t first,
                  const matrices *to) {
    const size_t runs = runs_of(x), bytes = matrices_bytes(to) / runs;
    if (!device_copy_rows(context, to->data, bytes, operand_batch(x, first, to->count).data,
                          matrices_bytes(&x->all) / runs, bytes, runs))
        return false;
    if (x->order == ROW_MAJOR)
        return true;
    const matrices view = to_transpose(*to, x->order);
    const matrices stored = {view.data, view.dtype, view.count, view.cols, view.rows};
    matrices turned = matrices_transposed(&stored);
    device_copy(NULL, to->data, turned.data, matrices_bytes(to));
    matrices_free(&turned);
    return true;
}
