/* The votes, shuffles and barriers of a GPU. Unless a function names its `threads`, all of the warp
 * or the block must reach the call. */
#ifndef BSVD_TEAM_WARP_H
#define BSVD_TEAM_WARP_H

#include "lane/lane.h"

constexpr int WARP = 32;
constexpr unsigned WHOLE_WARP = ~0U;

INLINE void warp_sync(unsigned threads = WHOLE_WARP) { __syncwarp(threads); }
INLINE void block_sync() { __syncthreads(); }

/* For a warp, or for a block of THREADS. */
template <int THREADS>
INLINE void sync_threads() {
    if (THREADS == WARP)
        warp_sync();
    else
        block_sync();
}

/* The threads of a warp vote, which keeps them together. */
INLINE bool mask_any(mask m) { return __any_sync(WHOLE_WARP, m); }
INLINE unsigned warp_ballot(mask m) { return __ballot_sync(WHOLE_WARP, m); }

/* These are barriers too. */
INLINE bool block_any(mask m) { return __syncthreads_or(m) != 0; }
INLINE int block_count(mask m) { return __syncthreads_count(m); }

/* The x of thread `source`, counted within each `width` neighbours. */
template <typename Number>
INLINE Number shuffle(Number x, int source, int width = WARP) {
    return __shfl_sync(WHOLE_WARP, x, source, width);
}

/* The x of the thread whose number differs in the bits of `gap`. */
template <typename Number>
INLINE Number shuffle_xor(Number x, int gap, unsigned threads = WHOLE_WARP) {
    return __shfl_xor_sync(threads, x, gap);
}

/* Adds the numbers of `count` neighbouring threads, a power of two. They all get the sum. */
INLINE lane add_neighbours(lane sum, int count, unsigned threads) {
    UNROLL
    for (int gap = 1; gap < WARP; gap *= 2)
        if (gap < count)
            sum = sum + shuffle_xor(sum, gap, threads);
    return sum;
}

/* The sum over this thread and those before it in the warp. */
INLINE int sum_up_to_here(int sum) {
    const int thread = (int)threadIdx.x % WARP;
    UNROLL
    for (int gap = 1; gap < WARP; gap *= 2) {
        const int earlier = shuffle(sum, max(thread - gap, 0));
        sum += thread >= gap ? earlier : 0;
    }
    return sum;
}

INLINE unsigned largest_in_warp(unsigned key) {
#if __CUDA_ARCH__ >= 800
    return __reduce_max_sync(WHOLE_WARP, key);
#else
    for (int gap = WARP / 2; gap > 0; gap /= 2)
        key = max(key, shuffle_xor(key, gap));
    return key;
#endif
}

#endif
