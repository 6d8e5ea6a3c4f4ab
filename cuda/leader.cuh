// The sign rule of core/sign.h, for a column that several threads share.
#ifndef BSVD_CUDA_LEADER_CUH
#define BSVD_CUDA_LEADER_CUH

#include "core/sign.h"
#include "launch.cuh"

namespace PRECISION {

// The first entry of largest magnitude in a part of the column.
struct leader {
    real entry;
    int64_t row;
};

INLINE leader leader_of_both(leader own, leader other, bsvd_dtype type) {
    const bool other_leads = other.row < own.row ? !overtakes(own.entry, other.entry, type)
                                                 : overtakes(other.entry, own.entry, type);
    return other_leads ? other : own;
}

// Among `count` neighbouring threads, a power of two. The whole warp calls this.
INLINE leader leader_in_warp(leader own, int count, bsvd_dtype type) {
#pragma unroll 1
    for (int gap = 1; gap < count; gap *= 2) {
        const leader other = {__shfl_xor_sync(WHOLE_WARP, own.entry, gap),
                              __shfl_xor_sync(WHOLE_WARP, own.row, gap)};
        own = leader_of_both(own, other, type);
    }
    return own;
}

} // namespace PRECISION

#endif
