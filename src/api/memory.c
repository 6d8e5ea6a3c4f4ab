/* Checks of the memory that a call would touch: pointers, strides and overlaps. */
#include <inttypes.h>

#include "api/call.h"
#include "api/overlap.h"
#include "error.h"

typedef struct region {
    const char *name;
    bool written;
    footprint shape;
} region;

/* Extends `shape` along an axis. `below` gathers how far it reaches under its first element. */
static bool add_axis(footprint *shape, int64_t *below, int64_t size, int64_t stride) {
    if (size <= 1)
        return true;
    int64_t reach;
    if (stride < -MAX_EXTENT / shape->width || stride > MAX_EXTENT / shape->width)
        return false;
    const int64_t step = (stride < 0 ? -stride : stride) * shape->width;
    if (__builtin_mul_overflow(step, size - 1, &reach) || reach > MAX_EXTENT - shape->extent)
        return false;
    shape->axes[shape->axis_count++] = (axis){step, size - 1};
    shape->extent += reach;
    *below += stride < 0 ? reach : 0;
    return true;
}

static bsvd_code measure(const char *name, const bsvd_batch *x, int width, footprint *shape) {
    if (!x->data)
        return bsvd_fail(BSVD_ERROR_POINTER, "%s has NULL data; expected a pointer to its elements",
                         name);
    const uintptr_t address = (uintptr_t)x->data;
    if (address & (uintptr_t)(width - 1))
        return bsvd_fail(BSVD_ERROR_POINTER, "%s is at %p; expected a multiple of %d bytes", name,
                         x->data, width);
    shape->extent = shape->width = width;
    shape->axis_count = 0;
    int64_t below = 0;
    bool fits = add_axis(shape, &below, x->cols, x->col_stride) &&
                add_axis(shape, &below, x->rows, x->row_stride);
    for (int d = x->batch_dims - 1; fits && d >= 0; d--)
        fits = add_axis(shape, &below, x->batch_size[d], x->batch_stride[d]);
    if (!fits || (uint64_t)below >= address ||
        (uint64_t)(shape->extent - below) > UINTPTR_MAX - address)
        return bsvd_fail(BSVD_ERROR_STRIDE,
                         "%s has sizes and strides that leave the address space; expected strides "
                         "in elements",
                         name);
    shape->low = (const char *)x->data - below;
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

static bsvd_code add_region(region *regions, int *count, const char *name, bool written,
                            const bsvd_batch *x, int width) {
    region *added = &regions[(*count)++];
    *added = (region){.name = name, .written = written};
    return measure(name, x, width, &added->shape);
}

static bsvd_code add_dense_output(region *regions, int *count, const char *name, void *data,
                                  int64_t length, int width) {
    const bsvd_batch x = {.data = data, .rows = length, .cols = 1, .row_stride = 1};
    return data ? add_region(regions, count, name, true, &x, width) : BSVD_OK;
}

bsvd_code bsvd_check_memory(const call *c, memory_span *spans, int *span_count) {
    region regions[MAX_SPANS];
    int count = 0;
    for (int i = 0; i < c->count; i++) {
        const argument *x = &c->arguments[i];
        if (x->batch && x->batch->rows > 0 && x->batch->cols > 0)
            TRY(add_region(regions, &count, x->name, x->role & ARG_OUTPUT, x->batch,
                           element_size((bsvd_dtype)x->batch->dtype)));
    }
    TRY(add_dense_output(regions, &count, "status", c->status, c->matrices, sizeof *c->status));
    TRY(add_dense_output(regions, &count, "context.workspace", c->context.workspace,
                         (int64_t)c->workspace_bytes, 1));
    for (int i = 0; i < count; i++) {
        const footprint *shape = &regions[i].shape;
        spans[i] = (memory_span){regions[i].name, shape->low, shape->low + shape->extent};
    }
    *span_count = count;
    return check_overlaps(regions, count);
}
