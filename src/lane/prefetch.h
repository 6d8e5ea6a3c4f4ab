/* Asking for memory ahead of its use. A CPU takes runs of it, a few cache lines at a time, between
 * steps of arithmetic. */
#ifndef BSVD_LANE_PREFETCH_H
#define BSVD_LANE_PREFETCH_H

#include "lane/real.h"

/* Asks a GPU's cache for what will be read soon. */
INLINE void prefetch(const real *at) {
#ifdef __CUDACC__
    if (__isGlobal(at))
        asm volatile("prefetch.global.L1 [%0];" ::"l"(__cvta_generic_to_global(at)));
#endif
    (void)at;
}

enum { CACHE_LINE = 64, LINES_AT_ONCE = 3, MOST_WATCHED = 4 };

/* Asks a CPU's cache for the next line of a row. It does not foresee a walk down the columns. */
INLINE void prefetch_beside(const real *at) {
#ifndef __CUDACC__
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): a pointer must not pass the array's end */
    __builtin_prefetch((const void *)((uintptr_t)at + CACHE_LINE));
#endif
    (void)at;
}

typedef struct lookahead {
    int count;
    const char *data[MOST_WATCHED];
    int64_t matrix_bytes[MOST_WATCHED];
    int64_t next[MOST_WATCHED], end[MOST_WATCHED]; /* in bytes from the data */
    bool is_done;
} lookahead;

#ifdef __CUDACC__
INLINE void lookahead_advance(lookahead *) {}
#else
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

#endif
