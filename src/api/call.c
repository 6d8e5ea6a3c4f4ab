#include "api/call.h"

#include <inttypes.h>
#include <stdio.h>

#include "api/settings.h"
#include "error.h"

typedef struct shape_text {
    char text[BSVD_MAX_BATCH_DIMS * 24];
} shape_text;

static shape_text describe_batch(const bsvd_batch *x) {
    shape_text out = {""};
    size_t used = 0;
    for (int d = 0; d < x->batch_dims; d++)
        used += (size_t)snprintf(out.text + used, sizeof out.text - used, "%s%" PRId64,
                                 d > 0 ? ", " : "", x->batch_size[d]);
    return out;
}

static const char *dtype_name(int32_t dtype) {
    return dtype == BSVD_FLOAT32 ? "float32" : dtype == BSVD_FLOAT64 ? "float64" : NULL;
}

static bsvd_code check_fields(const char *name, const bsvd_batch *x) {
    if (!dtype_name(x->dtype))
        return bsvd_fail(BSVD_ERROR_TYPE,
                         "%s.dtype is %" PRId32 "; expected BSVD_FLOAT32 or BSVD_FLOAT64", name,
                         x->dtype);
    if (x->batch_dims < 0 || x->batch_dims > BSVD_MAX_BATCH_DIMS)
        return bsvd_fail(BSVD_ERROR_SHAPE, "%s.batch_dims is %" PRId32 "; expected 0 to %d", name,
                         x->batch_dims, BSVD_MAX_BATCH_DIMS);
    if (x->rows < 0 || x->cols < 0)
        return bsvd_fail(BSVD_ERROR_SHAPE,
                         "%s is %" PRId64 " x %" PRId64 "; expected sizes of 0 or more", name,
                         x->rows, x->cols);
    for (int d = 0; d < x->batch_dims; d++)
        if (x->batch_size[d] < 0)
            return bsvd_fail(BSVD_ERROR_SHAPE,
                             "%s.batch_size[%d] is %" PRId64 "; expected 0 or more", name, d,
                             x->batch_size[d]);
    return BSVD_OK;
}

static bool batch_fits(const argument *x, const bsvd_batch *lead) {
    const bool broadcasts = x->role & ARG_BROADCASTS;
    const int missing = lead->batch_dims - x->batch->batch_dims;
    if (missing < 0 || (missing > 0 && !broadcasts))
        return false;
    for (int d = 0; d < x->batch->batch_dims; d++) {
        const int64_t size = x->batch->batch_size[d];
        if (size != lead->batch_size[d + missing] && !(broadcasts && size == 1))
            return false;
    }
    return true;
}

static bsvd_code check_against(const argument *x, const argument *lead) {
    if (x->batch->dtype != lead->batch->dtype)
        return bsvd_fail(BSVD_ERROR_TYPE, "%s is %s; expected %s, as %s is", x->name,
                         dtype_name(x->batch->dtype), dtype_name(lead->batch->dtype), lead->name);
    if (!batch_fits(x, lead->batch)) {
        const shape_text found = describe_batch(x->batch), wanted = describe_batch(lead->batch);
        return bsvd_fail(BSVD_ERROR_SHAPE, "%s has batch sizes (%s); expected %s(%s), as %s has",
                         x->name, found.text,
                         x->role & ARG_BROADCASTS ? "sizes that broadcast to " : "", wanted.text,
                         lead->name);
    }
    return BSVD_OK;
}

static bsvd_code count_matrices(const argument *lead, int64_t *count) {
    const bsvd_batch *x = lead->batch;
    bool overflow = false;
    *count = 1;
    for (int d = 0; d < x->batch_dims; d++) {
        overflow |= __builtin_mul_overflow(*count, x->batch_size[d], count);
        if (x->batch_size[d] == 0)
            return BSVD_OK;
    }
    if (overflow || *count > INT64_MAX / 16) {
        const shape_text found = describe_batch(x);
        return bsvd_fail(BSVD_ERROR_SHAPE, "%s has batch sizes (%s); expected under 2^59 matrices",
                         lead->name, found.text);
    }
    return BSVD_OK;
}

bsvd_code bsvd_call_begin(call *c, const bsvd_context *context, const bsvd_options *options) {
    TRY(bsvd_read_context(context, &c->context));
    TRY(bsvd_read_options(options, &c->options));
    for (int i = 0; i < c->count; i++) {
        const argument *x = &c->arguments[i];
        if (!x->batch && (x->role & ARG_REQUIRED))
            return bsvd_fail(BSVD_ERROR_ARGUMENT, "%s is NULL; expected a bsvd_batch", x->name);
        if (x->batch) {
            TRY(check_fields(x->name, x->batch));
            TRY(check_against(x, &c->arguments[0]));
        }
    }
    c->dtype = (bsvd_dtype)c->arguments[0].batch->dtype;
    return count_matrices(&c->arguments[0], &c->matrices);
}

bsvd_code bsvd_expect_shape(const argument *x, int64_t rows, int64_t cols, const char *reason) {
    if (!x->batch || (x->batch->rows == rows && x->batch->cols == cols))
        return BSVD_OK;
    return bsvd_fail(BSVD_ERROR_SHAPE,
                     "%s is %" PRId64 " x %" PRId64 "; expected %" PRId64 " x %" PRId64 " %s",
                     x->name, x->batch->rows, x->batch->cols, rows, cols, reason);
}

bsvd_code bsvd_expect_vector(const argument *x, int64_t length) {
    if (x->batch && x->batch->rows == 1 && x->batch->cols == length)
        return BSVD_OK;
    return bsvd_expect_shape(x, length, 1, "or its transpose: one entry for each singular value");
}

/* A stride that is never multiplied by more than zero may hold anything, so it is cleared. */
static operand make_operand(const bsvd_batch *x, int batch_dims) {
    operand out = {0};
    if (!x)
        return out;
    out.rows = x->rows;
    out.cols = x->cols;
    if (x->rows == 0 || x->cols == 0)
        return out;
    out.data = x->data;
    out.row_stride = x->rows > 1 ? x->row_stride : 0;
    out.col_stride = x->cols > 1 ? x->col_stride : 0;
    for (int d = 0; d < x->batch_dims; d++)
        if (x->batch_size[d] > 1)
            out.batch_stride[d + batch_dims - x->batch_dims] = x->batch_stride[d];
    return out;
}

/* Drops batch dimensions of size 1, and joins neighbours that every operand walks as one. */
static void merge_batch(call *c) {
    const bsvd_batch *lead = c->arguments[0].batch;
    batch_shape *batch = &c->batch;
    *batch = (batch_shape){.count = c->matrices, .size = {1}};
    for (int d = 0; d < lead->batch_dims; d++) {
        const int64_t size = lead->batch_size[d];
        if (size == 1)
            continue;
        bool joins = batch->dims > 0;
        for (int i = 0; joins && i < c->count; i++) {
            const int64_t *stride = c->operands[i].batch_stride;
            joins = stride[batch->dims - 1] == stride[d] * size;
        }
        const int into = joins ? batch->dims - 1 : batch->dims++;
        batch->size[into] = joins ? batch->size[into] * size : size;
        for (int i = 0; i < c->count; i++)
            c->operands[i].batch_stride[into] = c->operands[i].batch_stride[d];
    }
    if (batch->dims == 0)
        batch->dims = 1;
}

bsvd_code bsvd_call_open(call *c) {
    memory_span spans[MAX_ARGUMENTS + 1];
    int span_count = 0;
    if (c->matrices > 0)
        TRY(bsvd_check_memory(c, spans, &span_count));
    const bool on_gpu = c->context.backend == BSVD_CUDA;
    c->runner = on_gpu ? bsvd_cuda_backend() : bsvd_cpu_backend();
    TRY(c->runner->open(&c->context, spans, span_count));
    if (!on_gpu)
        TRY(bsvd_cuda_refuse_device_memory(spans, span_count));
    if (c->matrices == 0)
        return BSVD_OK;
    for (int i = 0; i < c->count; i++)
        c->operands[i] = make_operand(c->arguments[i].batch, c->arguments[0].batch->batch_dims);
    merge_batch(c);
    return BSVD_OK;
}
