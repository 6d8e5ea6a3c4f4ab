/* The blocks of a GPU that start together and can wait for each other. Before compute capability
 * 9.0, and in a launch that asks for no more, a cluster is one block. */
#ifndef BSVD_TEAM_CLUSTER_H
#define BSVD_TEAM_CLUSTER_H

#include "team/warp.h"

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
INLINE int cluster_size() { return (int)__clusterSizeInBlocks(); }
INLINE int cluster_rank() { return (int)__clusterRelativeBlockRank(); }

/* A barrier that also makes the blocks' writes visible to each other. */
INLINE void cluster_sync() {
    if (cluster_size() == 1)
        return block_sync();
    __cluster_barrier_arrive();
    __cluster_barrier_wait();
}

/* The first block's copy of a shared variable. That block must not end before it has been read. */
template <typename Shared>
INLINE const Shared *in_first_block(const Shared *own) {
    return (const Shared *)__cluster_map_shared_rank(own, 0);
}
#else
INLINE int cluster_size() { return 1; }
INLINE int cluster_rank() { return 0; }
INLINE void cluster_sync() { block_sync(); }

template <typename Shared>
INLINE const Shared *in_first_block(const Shared *own) {
    return own;
}
#endif

#endif
