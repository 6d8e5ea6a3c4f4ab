/* Checks of the memory that a call would touch: pointers, strides and overlaps. */
#include <inttypes.h>

#include "api/call.h"
#include "api/overlap.h"
#include "batch/error.h"

typedef struct region {
    const char *name;
    bool written;
    footprint shape;
} region;

/* What a footprint's axes add up to so far. Apart from it, this can stay in registers. */
typedef struct tally {
    int64_t extent;
    int64_t below; /* how far they reach under the first element */
    int count;
    bool nests;
} tally;

static inline bool add_axis(axis *axes, tally *sum, int width, int64_t size, int64_t stride) {
    if (size <= 1)
        return true;
    int64_t step, reach;
    if (__builtin_mul_overflow(stride, stride < 0 ? -width : width, &step) ||
        __builtin_mul_overflow(step, size - 1, &reach) || reach > MAX_EXTENT - sum->extent)
        return false;
    axes[sum->count++] = (axis){step, size - 1};
    sum->nests &= step >= sum->extent;
    sum->extent += reach;
    sum->below += stride < 0 ? reach : 0;
    return true;
}

/* Inlined, this takes a dense output a few instructions. */
static inline __attribute__((always_inline)) bsvd_code add_region(region *regions, int *count,
                                                                  const char *name, bool written,
                                                                  const bsvd_batch *x, int width) {
    if (!x->data)
        return bsvd_fail(BSVD_ERROR_POINTER, "%s has NULL data; expected a pointer to its elements",
                         name);
    const uintptr_t address = (uintptr_t)x->data;
    if (address & (uintptr_t)(width - 1))
        return bsvd_fail(BSVD_ERROR_POINTER, "%s is at %p; expected a multiple of %d bytes", name,
                         x->data, width);
    footprint *shape = &regions[*count].shape;
    tally sum = {width, 0, 0, true};
    bool fits = add_axis(shape->axes, &sum, width, x->cols, x->col_stride) &&
                add_axis(shape->axes, &sum, width, x->rows, x->row_stride);
    for (int d = x->batch_dims - 1; fits && d >= 0; d--)
        fits = add_axis(shape->axes, &sum, width, x->batch_size[d], x->batch_stride[d]);
    if (!fits || (uint64_t)sum.below >= address ||
        (uint64_t)(sum.extent - sum.below) > UINTPTR_MAX - address)
        return bsvd_fail(BSVD_ERROR_STRIDE,
                         "%s has sizes and strides that leave the address space; expected strides "
                         "in elements",
                         name);
    shape->low = (const char *)x->data - sum.below;
    shape->extent = sum.extent;
    shape->width = width;
    shape->nests = sum.nests;
    shape->axis_count = sum.count;
    regions[*count].name = name;
    regions[(*count)++].written = written;
    return BSVD_OK;
}

static const char *verdict(overlap found) {
    return found == OVERLAP_FOUND ? "overlaps" : "has strides too tangled to tell it apart from";
}

static bsvd_code check_overlaps(const region *regions, int count) {
    for (int i = 0; i < count; i++) {
        const region *x = &regions[i];
        if (!x->written)
            continue;
        overlap found = bsvd_overlaps_itself(&x->shape);
        if (found != OVERLAP_NONE)
            return bsvd_fail(BSVD_ERROR_OVERLAP,
                             "%s %s itself; expected strides that give each element of an output "
                             "its own address",
                             x->name, verdict(found));
        for (int j = 0; j < count; j++) {
            if (regions[j].written && j >= i)
                continue;
            found = bsvd_overlaps(&x->shape, &regions[j].shape);
            if (found != OVERLAP_NONE)
                return bsvd_fail(BSVD_ERROR_OVERLAP,
                                 "%s %s %s; expected an output to have memory of its own", x->name,
                                 verdict(found), regions[j].name);
        }
    }
    return BSVD_OK;
}

static inline bsvd_code add_dense_output(region *regions, int *count, const char *name, void *data,
                                         int64_t length, int width) {
    const bsvd_batch x = {.data = data, .rows = length, .cols = 1, .row_stride = 1};
    return data ? add_region(regions, count, name, true, &x, width) : BSVD_OK;
}

static bool lies_apart(const memory_span *x, const memory_span *others, int count) {
    for (int i = 0; i < count; i++)
        if ((uintptr_t)x->low < (uintptr_t)others[i].high &&
            (uintptr_t)others[i].low < (uintptr_t)x->high)
            return false;
    return true;
}

bsvd_code bsvd_check_memory(const call *c, memory_span *spans, int *span_count) {
    region regions[MAX_SPANS];
    int count = 0;
    for (int i = 0; i < c->count; i++) {
        const argument *x = &c->arguments[i];
        if (x->batch && x->batch->rows > 0 && x->batch->cols > 0 &&
            (c->matrices > 0 || !is_per_set(c, x)))
            TRY(add_region(regions, &count, x->name, x->role & BSVD_OUTPUT, x->batch,
                           element_size(x->batch->dtype)));
    }
    TRY(add_dense_output(regions, &count, "status", c->status, c->matrices, sizeof *c->status));
    TRY(add_dense_output(regions, &count, "context.workspace", c->context.workspace,
                         (int64_t)c->workspace_bytes, 1));
    bool is_plain = true; /* as most calls are, which then need no search */
    for (int i = 0; i < count; i++) {
        const footprint *shape = &regions[i].shape;
        spans[i] = (memory_span){regions[i].name, shape->low, shape->low + shape->extent};
        is_plain = is_plain && shape->nests && lies_apart(&spans[i], spans, i);
    }
    *span_count = count;
    return is_plain ? BSVD_OK : check_overlaps(regions, count);
}
