#include "operand.h"

#include "transfer.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { GUARD_BYTES = 512, ROW = BSVD_MAX_BATCH_DIMS, COL, AXES };

static const struct rule {
    const char *name;
    int axes[AXES]; /* from the fastest to the slowest */
    int step, gap, shift;
} rules[LAYOUT_COUNT] = {
    [ROW_MAJOR] = {"row-major", {COL, ROW, 3, 2, 1, 0}, 1, 0, 0},
    [COL_MAJOR] = {"column-major", {ROW, COL, 3, 2, 1, 0}, 1, 0, 0},
    [PADDED] = {"padded", {COL, ROW, 3, 2, 1, 0}, 1, 3, 0},
    [SPREAD] = {"spread", {COL, ROW, 1, 3, 0, 2}, 2, 0, 0},
    [REVERSED] = {"reversed", {COL, ROW, 3, 2, 1, 0}, -1, 0, 0},
    [BATCH_INNERMOST] = {"batch-innermost", {0, 1, 2, 3, COL, ROW}, 1, 0, 0},
    [UNALIGNED] = {"unaligned", {COL, ROW, 3, 2, 1, 0}, 1, 0, 1},
    [BROADCAST] = {"broadcast", {COL, ROW, 3, 2, 1, 0}, 1, 0, 0},
};

const char *layout_name(layout order) { return rules[order].name; }

static bsvd_batch sized_batch(matrices like, bool nested) {
    bsvd_batch batch = {.dtype = like.dtype, .batch_dims = 1, .rows = like.rows, .cols = like.cols};
    const int64_t flat[] = {like.count, 1, 1, 1}, four[] = {2, 3, 2, like.count / NESTING};
    require(!nested || like.count % NESTING == 0, "this count cannot be nested");
    memcpy(batch.batch_size, nested ? four : flat, sizeof flat);
    batch.batch_dims = nested ? BSVD_MAX_BATCH_DIMS : 1;
    return batch;
}

/* Gives the number of elements from the lowest entry to the highest, both included. */
static int64_t set_strides(bsvd_batch *batch, layout order) {
    const struct rule *rule = &rules[order];
    int64_t stride = abs(rule->step), span = 1;
    bool empty = false;
    for (int place = 0; place < AXES; place++) {
        const int axis = rule->axes[place];
        if (axis < ROW && axis >= batch->batch_dims)
            continue;
        const int64_t size = axis == ROW   ? batch->rows
                             : axis == COL ? batch->cols
                                           : batch->batch_size[axis];
        int64_t *field = axis == ROW   ? &batch->row_stride
                         : axis == COL ? &batch->col_stride
                                       : &batch->batch_stride[axis];
        if (axis < ROW && order == BROADCAST)
            stride = 0;
        *field = rule->step < 0 ? -stride : stride;
        span += (size - 1) * stride;
        empty |= size == 0;
        stride = stride * size + rule->gap;
    }
    return empty ? 0 : span;
}

static void allocate(operand *o, size_t bytes, bool exact) {
    o->bytes = bytes;
    o->memory = memory_take(&o->context, bytes, exact);
    o->image = memset(checked_alloc((int64_t)bytes, 1), POISON, bytes);
}

/* compute-sanitizer's initcheck must find the memory as it was allocated. Memory with gaps gets
 * the poison all the same, since they are read back. */
static void upload_poison(const operand *o, bool has_gaps) {
    if (has_gaps || !getenv("BSVD_NO_POISON"))
        upload(&o->context, o->memory, o->image, o->bytes);
}

operand operand_scratch(const char *name, const bsvd_context *context, size_t bytes, bool exact) {
    operand o = {.name = name, .context = *context};
    const size_t guard = exact ? 0 : GUARD_BYTES + 16;
    allocate(&o, bytes + 2 * guard, exact);
    o.batch.data = o.memory + guard;
    upload_poison(&o, guard > 0);
    return o;
}

operand operand_new(const char *name, const bsvd_context *context, matrices like, placement where) {
    operand o = {.name = name, .context = *context, .batch = sized_batch(like, where.nested)};
    const size_t size = dtype_size(like.dtype), guard = where.exact ? 0 : GUARD_BYTES;
    const size_t span = (size_t)set_strides(&o.batch, where.order) * size;
    const size_t start = guard + (size_t)rules[where.order].shift * size;
    allocate(&o, start + span + guard, where.exact);
    o.batch.data = o.memory + start + (rules[where.order].step < 0 && span ? span - size : 0);
    if (like.data)
        operand_store(&o, like);
    else
        upload_poison(&o, o.bytes != matrices_bytes(&like));
    return o;
}

void operand_free(operand *o) {
    memory_give(&o->context, o->memory);
    free(o->image);
    *o = (operand){0};
}

/* The offset in bytes, from the start of the operand's memory, of a matrix's first entry. */
static int64_t matrix_offset(const operand *o, int64_t index) {
    int64_t offset = 0;
    for (int dim = o->batch.batch_dims - 1; dim >= 0; dim--) {
        offset += index % o->batch.batch_size[dim] * o->batch.batch_stride[dim];
        index /= o->batch.batch_size[dim];
    }
    return (unsigned char *)o->batch.data - o->memory +
           offset * (int64_t)dtype_size(o->batch.dtype);
}

static inline void swap_bytes(unsigned char *x, unsigned char *y, size_t size) {
    unsigned char held[sizeof(double)];
    memcpy(held, x, size);
    memcpy(x, y, size);
    memcpy(y, held, size);
}

/* Exchanges each entry of the dense batch `m` with its place in `image`. */
static void exchange(const operand *o, unsigned char *image, matrices m) {
    const int64_t size = (int64_t)dtype_size(m.dtype);
    unsigned char *dense = m.data;
    for (int64_t index = 0; index < m.count; index++) {
        unsigned char *first = image + matrix_offset(o, index);
        for (int64_t i = 0; i < m.rows; i++) {
            for (int64_t j = 0; j < m.cols; j++) {
                unsigned char *place =
                    first + (i * o->batch.row_stride + j * o->batch.col_stride) * size;
                /* A constant size spares a call to memcpy. */
                if (size == 2)
                    swap_bytes(dense, place, 2);
                else if (size == 4)
                    swap_bytes(dense, place, 4);
                else
                    swap_bytes(dense, place, 8);
                dense += size;
            }
        }
    }
}

void operand_store(const operand *o, matrices values) {
    matrices spare = matrices_new(values.dtype, values.count, values.rows, values.cols);
    memcpy(spare.data, values.data, matrices_bytes(&values));
    exchange(o, o->image, spare);
    matrices_free(&spare);
    upload(&o->context, o->memory, o->image, o->bytes);
}

static unsigned char *snapshot(const operand *o) {
    unsigned char *now = checked_alloc((int64_t)o->bytes, 1);
    download(&o->context, now, o->memory, o->bytes);
    return now;
}

/* Frees `now`. */
static void expect_image(const operand *o, unsigned char *now, const char *fault) {
    size_t at = memcmp(now, o->image, o->bytes) == 0 ? o->bytes : 0;
    while (at < o->bytes && now[at] == o->image[at])
        at++;
    free(now);
    require(at == o->bytes, "%s %s, at byte %td from its data", o->name, fault,
            o->memory + at - (unsigned char *)o->batch.data);
}

void operand_expect_untouched(const operand *o) { expect_image(o, snapshot(o), "was written"); }

void operand_expect_guarded(const operand *o) {
    const size_t guard = (size_t)((unsigned char *)o->batch.data - o->memory);
    unsigned char now[2 * GUARD_BYTES];
    for (int after = 0; after < 2; after++) {
        download(&o->context, now, o->memory + (after ? o->bytes - guard : 0), guard);
        require(memcmp(now, o->image, guard) == 0, "%s was written %s", o->name,
                after ? "past its end" : "before its start");
    }
}

static void expect_canonical(const char *name, matrices m) {
    const uint64_t poison = UINT64_MAX;
    const size_t size = dtype_size(m.dtype);
    const matrices nan = kept_batch(matrices_new(m.dtype, 1, 1, 1));
    set(nan, 0, 0, 0, NAN);
    FOR_ENTRIES(m, index, i, j) {
        const double value = get(m, index, i, j);
        const void *bits = entry_at(m, index, i, j);
        require(value != 0 || !signbit(value), "%s[%ld](%ld, %ld) is -0", name, index, i, j);
        require(!isnan(value) || memcmp(bits, nan.data, size) == 0, "%s[%ld](%ld, %ld) %s", name,
                index, i, j,
                memcmp(bits, &poison, size) == 0 ? "was not written"
                                                 : "is a NaN with a sign or a payload");
    }
}

matrices operand_fetch(const operand *o) {
    const int64_t *sizes = o->batch.batch_size;
    const matrices out = kept_batch(matrices_new(
        o->batch.dtype, sizes[0] * sizes[1] * sizes[2] * sizes[3], o->batch.rows, o->batch.cols));
    unsigned char *now = snapshot(o);
    memset(out.data, POISON, matrices_bytes(&out));
    memset(o->image, POISON, o->bytes);
    exchange(o, now, out);
    expect_image(o, now, "was written outside its entries");

    expect_canonical(o->name, out);
    return out;
}
