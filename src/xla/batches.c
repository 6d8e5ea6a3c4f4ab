#include "xla/batches.h"

#include <stdbool.h>

/* Any other type becomes 0, which the library refuses. */
static int32_t element_type(int type) {
    switch (type) {
    case XLA_F16:
        return BSVD_FLOAT16;
    case XLA_BF16:
        return BSVD_BFLOAT16;
    case XLA_F32:
        return BSVD_FLOAT32;
    case XLA_F64:
        return BSVD_FLOAT64;
    case XLA_S32:
        return BSVD_INT32;
    case XLA_S64:
        return BSVD_INT64;
    default:
        return 0;
    }
}

static bsvd_batch one_matrix(const xla_buffer *x, int64_t batch_dims) {
    const int64_t rows = x->rank > batch_dims ? x->sizes[batch_dims] : 1;
    const int64_t cols = x->rank > batch_dims + 1 ? x->sizes[batch_dims + 1] : 1;
    return (bsvd_batch){.data = x->data,
                        .dtype = element_type(x->type),
                        .rows = rows,
                        .cols = cols,
                        .row_stride = cols,
                        .col_stride = 1};
}

/* 0 where the buffer broadcasts. */
static int64_t stride_along(const xla_buffer *x, int64_t axis) {
    int64_t stride = x->sizes[axis] != 1;
    for (int64_t later = axis + 1; later < x->rank; later++)
        stride *= x->sizes[later];
    return stride;
}

/* The size that the buffers broadcast to, or -1 if they do not. */
static int64_t size_along(const xla_buffer *const *buffers, int count, int64_t axis) {
    int64_t size = 1;
    for (int i = 0; i < count; i++) {
        if (!buffers[i] || buffers[i]->sizes[axis] == 1)
            continue;
        if (size != 1 && size != buffers[i]->sizes[axis])
            return -1;
        size = buffers[i]->sizes[axis];
    }
    return size;
}

/* Whether every buffer walks its batch dimension `last` and this axis as one. */
static bool joins(const xla_buffer *const *buffers, int count, const bsvd_batch *batches, int last,
                  int64_t axis, int64_t size) {
    for (int i = 0; i < count; i++)
        if (buffers[i] && batches[i].batch_stride[last] != stride_along(buffers[i], axis) * size)
            return false;
    return true;
}

const char *bsvd_xla_describe(const xla_buffer *const *buffers, int count, int64_t batch_dims,
                              bsvd_batch *batches, int64_t *matrices) {
    for (int i = 0; i < count; i++) {
        if (!buffers[i])
            continue;
        if (batch_dims < 0 || buffers[i]->rank < batch_dims || buffers[i]->rank - 2 > batch_dims)
            return "expected each buffer to have batch_dims dimensions, and up to two more";
        batches[i] = one_matrix(buffers[i], batch_dims);
    }
    int used = 0;
    *matrices = 1;
    for (int64_t axis = 0; axis < batch_dims; axis++) {
        const int64_t size = size_along(buffers, count, axis);
        if (size < 0)
            return "expected batch dimensions that broadcast";
        *matrices *= size;
        if (size == 1)
            continue;
        const bool is_new = used == 0 || !joins(buffers, count, batches, used - 1, axis, size);
        if (is_new && ++used > BSVD_MAX_BATCH_DIMS)
            return "expected batch dimensions that merge into BSVD_MAX_BATCH_DIMS or fewer";
        for (int i = 0; i < count; i++) {
            if (!buffers[i])
                continue;
            bsvd_batch *x = &batches[i];
            x->batch_dims = used;
            x->batch_size[used - 1] = is_new ? size : x->batch_size[used - 1] * size;
            x->batch_stride[used - 1] = stride_along(buffers[i], axis);
        }
    }
    return NULL;
}
