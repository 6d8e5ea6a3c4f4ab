/* Fetching the next groups' memory while the present ones are worked on. Packing touches it in
 * bursts that outrun the processor's own prefetcher, and so would one burst of prefetches. */
#ifndef BSVD_CPU_KERNELS_LOOKAHEAD_H
#define BSVD_CPU_KERNELS_LOOKAHEAD_H

#include "batch/job.h"
#include "lane/lane.h"
#include "lane/prefetch.h"

enum { LARGEST_WATCHED = 1 << 16 };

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

#endif
