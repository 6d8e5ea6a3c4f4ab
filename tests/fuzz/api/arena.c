#include "arena.h"

#include "fuzz.h"
#include "support/matrices.h"
#include "support/random.h"

#include <math.h>
#include <string.h>

_Alignas(64) unsigned char arena[ARENA_BYTES];
static unsigned char filling[ARENA_BYTES];

void arena_fill(int pattern) {
    static const uint16_t kept[PATTERN_COUNT] = {0x81ff, 0x01ff, 0, 0xffff},
                          set[PATTERN_COUNT] = {0x3e00, 0x3e00, 0x3f80, 0};
    static uint16_t words[PATTERN_COUNT][ARENA_BYTES / 2];
    static bool is_made[PATTERN_COUNT];
    rng random = rng_new(0, 0);
    for (int i = 0; !is_made[pattern] && i < ARENA_BYTES / 2; i++)
        words[pattern][i] = (uint16_t)((rng_bits(&random) & kept[pattern]) | set[pattern]);
    is_made[pattern] = true;
    memcpy(filling, words[pattern], ARENA_BYTES);
    memcpy(arena, filling, ARENA_BYTES);
}

bool arena_is_as_filled(void) { return memcmp(arena, filling, ARENA_BYTES) == 0; }

void *pointer_at(uintptr_t address) {
    return (void *)address; /* NOLINT(performance-no-int-to-ptr) */
}

int width_of(int32_t dtype) { return (int)dtype_size(dtype); }

double matrices_in(const bsvd_batch *x) {
    double count = 1;
    for (int d = 0; d < x->batch_dims; d++)
        count *= (double)x->batch_size[d];
    return count;
}

double elements_in(const bsvd_batch *x) {
    return matrices_in(x) * (double)x->rows * (double)x->cols;
}

/* A double is exact near the arena, and far from it the rounding does not matter. */
bool lies_in_arena(const bsvd_batch *x) {
    if (elements_in(x) == 0)
        return true;
    double low = (double)((uintptr_t)x->data - (uintptr_t)arena), high = low;
    for (int d = -2; d < x->batch_dims; d++) {
        const int64_t size = d == -2 ? x->rows : d == -1 ? x->cols : x->batch_size[d];
        const int64_t stride = d == -2   ? x->row_stride
                               : d == -1 ? x->col_stride
                                         : x->batch_stride[d];
        const double reach = (double)(size - 1) * (double)stride * width_of(x->dtype);
        low += fmin(reach, 0);
        high += fmax(reach, 0);
    }
    return low >= 0 && high + width_of(x->dtype) <= ARENA_BYTES;
}

/* Where in the arena element number `index` starts, if the batch sizes are those of `like`. */
static int64_t offset_of(const bsvd_batch *x, const bsvd_batch *like, int64_t index) {
    int64_t at = index % x->cols * x->col_stride + index / x->cols % x->rows * x->row_stride;
    index /= x->rows * x->cols;
    for (int d = x->batch_dims - 1, outer = like->batch_dims - 1; d >= 0; d--, outer--) {
        at += index % x->batch_size[d] * x->batch_stride[d];
        index /= like->batch_size[outer];
    }
    return (unsigned char *)x->data - arena + at * width_of(x->dtype);
}

/* Returns whether any of the bytes was marked already. */
static bool mark(const bsvd_batch *x, bool *marks) {
    const int64_t elements = (int64_t)elements_in(x);
    bool was_marked = false;
    for (int64_t i = 0; i < elements; i++) {
        bool *bytes = marks + offset_of(x, x, i);
        was_marked |= memchr(bytes, true, (size_t)width_of(x->dtype)) != NULL;
        memset(bytes, true, (size_t)width_of(x->dtype));
    }
    return was_marked;
}

bool outputs_collide(const request *r) {
    static bool marks[ARENA_BYTES];
    memset(marks, 0, sizeof marks);
    FOR_PRESENT(r, each) {
        if (!each->written)
            mark(&each->batch, marks);
    }
    FOR_PRESENT(r, each) {
        if (each->written && mark(&each->batch, marks))
            return true;
    }
    return false;
}

void *gathered(const bsvd_batch *x, const bsvd_batch *like) {
    const int64_t elements = (int64_t)(matrices_in(like) * (double)x->rows * (double)x->cols);
    if (elements == 0)
        return NULL;
    const int width = width_of(x->dtype);
    char *copy = malloc((size_t)(elements * width));
    insist(copy, "out of memory");
    for (int64_t i = 0; i < elements; i++)
        memcpy(copy + i * width, arena + offset_of(x, like, i), (size_t)width);
    return copy;
}

void arena_put(const bsvd_batch *x, int64_t index, int64_t value) {
    const int32_t narrow = (int32_t)value;
    const int64_t offset = offset_of(x, x, index);
    const size_t width = (size_t)width_of(x->dtype);
    memcpy(filling + offset, x->dtype == BSVD_INT32 ? (const void *)&narrow : &value, width);
    memcpy(arena + offset, filling + offset, width);
}

void restore(const bsvd_batch *x) {
    const int64_t elements = (int64_t)elements_in(x);
    for (int64_t i = 0; i < elements; i++) {
        const int64_t offset = offset_of(x, x, i);
        memcpy(arena + offset, filling + offset, (size_t)width_of(x->dtype));
    }
}
