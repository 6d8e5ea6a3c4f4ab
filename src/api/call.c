#include "api/call.h"

#include <inttypes.h>
#include <stdio.h>

#include "api/settings.h"
#include "batch/error.h"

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
    static const char *const names[] = {NULL,       "float32", "float64", "float16",
                                        "bfloat16", "int32",   "int64"};
    return dtype >= 0 && dtype <= BSVD_INT64 ? names[dtype] : NULL;
}

static bsvd_code check_fields(const char *name, const bsvd_batch *x) {
    if (!dtype_name(x->dtype))
        return bsvd_fail(BSVD_ERROR_TYPE,
                         "%s.dtype is %" PRId32 "; expected a bsvd_dtype, such as BSVD_FLOAT32",
                         name, x->dtype);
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
    const bool broadcasts = x->role & BSVD_BROADCASTS;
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

static bsvd_code check_type(call *c, const argument *x) {
    const bool selects = x->role & BSVD_SELECTS;
    if (selects != (x->batch->dtype >= BSVD_INT32))
        return bsvd_fail(BSVD_ERROR_TYPE, "%s is %s; expected %s", x->name,
                         dtype_name(x->batch->dtype),
                         selects ? "int32 or int64" : "a floating-point type");
    c->has_selection |= selects;
    if (selects)
        return BSVD_OK;
    const argument *lead = &c->arguments[0];
    const bool is_half = element_size(x->batch->dtype) == 2;
    if (is_half && !c->half)
        c->half = x;
    const bool in_float64 = x->batch->dtype == BSVD_FLOAT64 || lead->batch->dtype == BSVD_FLOAT64;
    const argument *model = in_float64 ? lead : is_half ? c->half : x;
    if (x->batch->dtype != model->batch->dtype)
        return bsvd_fail(BSVD_ERROR_TYPE, "%s is %s; expected %s, as %s is", x->name,
                         dtype_name(x->batch->dtype), dtype_name(model->batch->dtype), model->name);
    return BSVD_OK;
}

static bsvd_code check_batch(const argument *x, const argument *lead) {
    if (!batch_fits(x, lead->batch)) {
        const shape_text found = describe_batch(x->batch), wanted = describe_batch(lead->batch);
        return bsvd_fail(BSVD_ERROR_SHAPE, "%s has batch sizes (%s); expected %s(%s), as %s has",
                         x->name, found.text,
                         x->role & BSVD_BROADCASTS ? "sizes that broadcast to " : "", wanted.text,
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

static bsvd_code refuse_absence(const argument *x) {
    return bsvd_fail(BSVD_ERROR_ARGUMENT, "%s is NULL; expected a bsvd_batch", x->name);
}

/* A stride that is never multiplied by more than zero may hold anything, so it is cleared. */
static void make_operand(operand *out, const bsvd_batch *x, const bsvd_batch *lead) {
    *out = (operand){0};
    if (!x)
        return;
    out->dtype = x->dtype;
    out->rows = x->rows;
    out->cols = x->cols;
    if (x->rows == 0 || x->cols == 0)
        return;
    out->data = x->data;
    out->row_stride = x->rows > 1 ? x->row_stride : 0;
    out->col_stride = x->cols > 1 ? x->col_stride : 0;
    for (int d = 0; d < x->batch_dims; d++)
        if (x->batch_size[d] > 1)
            out->batch_stride[d + lead->batch_dims - x->batch_dims] = x->batch_stride[d];
}

/* The checks that need no memory, and are the same for every operation. */
static bsvd_code begin(call *c, const bsvd_context *context, const bsvd_options *options) {
    TRY(bsvd_read_context(context, &c->context));
    TRY(bsvd_read_options(options, &c->options));
    c->runner = c->context.backend == BSVD_CUDA ? bsvd_cuda_backend() : bsvd_cpu_backend();
    c->half = NULL;
    c->has_selection = false;
    c->workspace_bytes = 0;
    const argument *lead = &c->arguments[0];
    if (!lead->batch)
        return refuse_absence(lead);
    for (int i = 0; i < c->count; i++) {
        const argument *x = &c->arguments[i];
        if (!x->batch && (x->role & BSVD_REQUIRED))
            return refuse_absence(x);
        if (x->batch) {
            TRY(check_fields(x->name, x->batch));
            TRY(check_type(c, x));
            if (!is_per_set(c, x))
                TRY(check_batch(x, lead));
        }
        make_operand(&c->operands[i], x->batch, is_per_set(c, x) ? x->batch : lead->batch);
    }
    c->dtype = lead->batch->dtype == BSVD_FLOAT64 ? BSVD_FLOAT64 : BSVD_FLOAT32;
    TRY(count_matrices(lead, &c->tables));
    c->matrices = c->tables;
    c->rules = c->runner->workspaces && c->matrices > 0 ? c->runner->workspaces(c->dtype) : NULL;
    return BSVD_OK;
}

/* NULL if none is given. */
static const argument *first_per_set(const call *c) {
    for (const argument *x = c->arguments; x < c->arguments + c->count; x++)
        if (x->batch && is_per_set(c, x))
            return x;
    return NULL;
}

bsvd_code bsvd_expect_sets(call *c, int64_t sets) {
    if (__builtin_mul_overflow(c->tables, sets, &c->matrices) || c->matrices > INT64_MAX / 16)
        return bsvd_fail(BSVD_ERROR_SHAPE,
                         "the selection has %" PRId64 " sets in each of %" PRId64
                         " tables; expected under 2^59 in all",
                         sets, c->tables);
    if (c->matrices == 0)
        c->status = NULL;
    const argument *lead = first_per_set(c);
    int64_t count = c->matrices;
    if (lead)
        TRY(count_matrices(lead, &count));
    if (lead && count != c->matrices)
        return bsvd_fail(BSVD_ERROR_SHAPE,
                         "%s has %" PRId64 " matrices; expected %" PRId64
                         ", one for each set of each table",
                         lead->name, count, c->matrices);
    for (const argument *x = lead; lead && x < c->arguments + c->count; x++)
        if (x->batch && is_per_set(c, x))
            TRY(check_batch(x, lead));
    return BSVD_OK;
}

static bsvd_code check(call *c, const operation *op, const bsvd_context *context,
                       const bsvd_batch *const *given, const bsvd_options *options) {
    const bsvd_parameter *parameters = op->described.parameters;
    const bool is_matmul = op->steps->is_matmul;
    c->op = op;
    for (c->count = 0; parameters[c->count].name; c->count++) {
        const int i = is_matmul ? (c->count + 2) % 3 : c->count;
        c->arguments[c->count] =
            (argument){parameters[i].name, given[i], parameters[i].flags, parameters[i].sides};
    }
    TRY(begin(c, context, is_matmul ? NULL : options));
    int64_t reals = 0, bytes;
    TRY(op->steps->check(c, &reals));
    if (__builtin_mul_overflow(reals, c->matrices * element_size(c->dtype), &bytes))
        return bsvd_fail(BSVD_ERROR_UNSUPPORTED,
                         "%s needs more workspace than can be addressed; expected a smaller batch",
                         c->arguments[0].name);
    c->workspace_bytes += (size_t)bytes;
    return BSVD_OK;
}

/* Drops batch dimensions of size 1, and joins neighbours that every operand walks as one. It takes
 * the arguments that go with the sets of a selection, or the others. */
static void merge_batch(call *c, bool of_sets, batch_shape *batch) {
    const argument *lead = of_sets ? first_per_set(c) : c->arguments;
    const int64_t count = of_sets ? c->matrices : c->tables;
    *batch = (batch_shape){.count = count, .size = {count}};
    for (int d = 0; lead && count > 0 && d < lead->batch->batch_dims; d++) {
        const int64_t size = lead->batch->batch_size[d];
        if (size == 1)
            continue;
        bool joins = batch->dims > 0;
        for (int i = 0; joins && i < c->count; i++) {
            const int64_t *stride = c->operands[i].batch_stride;
            joins = is_per_set(c, &c->arguments[i]) != of_sets ||
                    stride[batch->dims - 1] == stride[d] * size;
        }
        const int into = joins ? batch->dims - 1 : batch->dims++;
        batch->size[into] = joins ? batch->size[into] * size : size;
        for (int i = 0; i < c->count; i++)
            if (is_per_set(c, &c->arguments[i]) == of_sets)
                c->operands[i].batch_stride[into] = c->operands[i].batch_stride[d];
    }
    if (batch->dims == 0)
        batch->dims = 1;
}

/* Checks the memory and the device, and merges the batch dimensions. */
static bsvd_code open_call(call *c) {
    memory_span spans[MAX_SPANS];
    int span_count = 0;
    const bsvd_context *context = &c->context;
    if ((!context->workspace && context->workspace_bytes > 0) ||
        (uintptr_t)context->workspace % 16 != 0)
        return bsvd_fail(BSVD_ERROR_POINTER,
                         "context.workspace is %p; expected %zu bytes aligned to 16",
                         context->workspace, context->workspace_bytes);
    if (c->context.workspace_bytes < c->workspace_bytes)
        return bsvd_fail(BSVD_ERROR_WORKSPACE,
                         "context.workspace_bytes is %zu; expected at least %zu, as the call's "
                         "workspace query gives",
                         c->context.workspace_bytes, c->workspace_bytes);
    if (c->workspace_bytes == 0)
        c->context.workspace = NULL;
    if (c->tables > 0)
        TRY(bsvd_check_memory(c, spans, &span_count));
    TRY(c->runner->open(&c->context, spans, span_count));
    if (c->context.backend == BSVD_CPU)
        TRY(bsvd_cuda_refuse_device_memory(spans, span_count));
    if (c->tables > 0 && c->has_selection)
        merge_batch(c, false, &c->table_batch);
    if (c->tables > 0)
        merge_batch(c, c->has_selection, &c->batch);
    return BSVD_OK;
}

/* Whether an opened call has any element or status to write. */
static bool writes_anything(const call *c) {
    bool writes = c->status != NULL;
    for (int i = 0; i < c->count; i++)
        writes |= (c->arguments[i].role & BSVD_OUTPUT) && c->operands[i].data &&
                  (c->matrices > 0 || !is_per_set(c, &c->arguments[i]));
    return c->tables > 0 && writes;
}

static bsvd_code run(call *c) {
    if (c->op->steps->is_matmul && c->context.workspace_bytes < c->workspace_bytes)
        c->workspace_bytes = 0;
    TRY(open_call(c));
    return writes_anything(c) ? c->op->steps->run(c) : BSVD_OK;
}

bsvd_code bsvd_run_call(const operation *op, const bsvd_context *context,
                        const bsvd_batch *const *given, int32_t *status,
                        const bsvd_options *options) {
    call c;
    c.status = op->steps->is_matmul ? NULL : status;
    const bsvd_code code = check(&c, op, context, given, options);
    return bsvd_report(op->described.name, "", code == BSVD_OK ? run(&c) : code);
}

bsvd_code bsvd_query_call(const operation *op, const bsvd_context *context,
                          const bsvd_batch *const *given, const bsvd_options *options,
                          size_t *bytes) {
    call c;
    c.status = NULL;
    bsvd_code code = check(&c, op, context, given, options);
    if (code == BSVD_OK && bytes)
        *bytes = c.workspace_bytes;
    else if (code == BSVD_OK)
        code = bsvd_fail(BSVD_ERROR_ARGUMENT, "bytes is NULL; expected a place for the answer");
    return bsvd_report(op->described.name, "_workspace", code);
}
