/* Fetching the next groups' memory while the present ones are worked on. Packing touches it in
 * bursts that outrun the processor's own prefetcher, and so would one burst of prefetches. */
#ifndef BSVD_CPU_KERNELS_LOOKAHEAD_H
#define BSVD_CPU_KERNELS_LOOKAHEAD_H

#include "batch/job.h"
#include "lane/lane.h"

enum { CACHE_LINE = 64, LINES_AT_ONCE = 3, MOST_WATCHED = 4, LARGEST_WATCHED = 1 << 16 };

typedef struct lookahead {
    int count;
    const char *data[MOST_WATCHED];
    int64_t matrix_bytes[MOST_WATCHED];
    int64_t next[MOST_WATCHED], end[MOST_WATCHED]; /* in bytes from the data */
    bool is_done;
} lookahead;

INLINE void lookahead_clear(lookahead *ahead) {
    ahead->count = 0;
    ahead->is_done = true;
}

/* Only an operand whose matrices follow one another, and would stay in a cache, is fetched. */
INLINE void lookahead_watch(lookahead *ahead, const batch_shape *batch, const operand *x) {
    if (!x->data || batch->dims > 1 || x->batch_stride[0] != x->rows * x->cols ||
        x->batch_stride[0] > LARGEST_WATCHED || ahead->count == MOST_WATCHED)
        return;
    ahead->data[ahead->count] = x->data;
    ahead->matrix_bytes[ahead->count++] = x->batch_stride[0] * element_size(x->dtype);
}

/* At `count` groups from `first` on, but none from `end` on, which another thread may have. */
INLINE void lookahead_aim(lookahead *ahead, const batch_shape *batch, int64_t first, int64_t count,
                          int64_t end) {
    const int64_t stop = (first + count < end ? first + count : end) * LANE_WIDTH;
    for (int k = 0; k < ahead->count; k++) {
        ahead->next[k] = first * LANE_WIDTH * ahead->matrix_bytes[k];
        ahead->end[k] = (stop < batch->count ? stop : batch->count) * ahead->matrix_bytes[k];
    }
    ahead->is_done = false;
}

/* Asks for a few more lines of each operand. */
INLINE void lookahead_advance(lookahead *ahead) {
    if (ahead->is_done)
        return;
    ahead->is_done = true;
    for (int k = 0; k < ahead->count; k++) {
        if (ahead->next[k] >= ahead->end[k])
            continue;
        const uintptr_t address = (uintptr_t)ahead->data[k] + (uintptr_t)ahead->next[k];
        for (uintptr_t line = 0; line < LINES_AT_ONCE; line++)
            /* NOLINTNEXTLINE(performance-no-int-to-ptr): a pointer must not pass the array's end */
            __builtin_prefetch((const void *)(address + line * CACHE_LINE));
        ahead->next[k] += LINES_AT_ONCE * CACHE_LINE;
        ahead->is_done = false;
    }
}

#endif
