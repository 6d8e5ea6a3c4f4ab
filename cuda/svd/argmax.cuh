// The sign rule of factor/sign.h, for a column that several threads share.
#ifndef BSVD_CUDA_SVD_ARGMAX_CUH
#define BSVD_CUDA_SVD_ARGMAX_CUH

#include "factor/sign.h"
#include "runtime/launch.cuh"
#include "team/team.h"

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
        const leader other = {shuffle_xor(own.entry, gap), shuffle_xor(own.row, gap)};
        own = leader_of_both(own, other, type);
    }
    return own;
}

constexpr int MOST_LEADER_THREADS = 256;

// The first entry of largest magnitude. The teams of a block all call this together.
template <typename Entry>
INLINE real find_leader(team crew, int64_t first, int64_t end, bsvd_dtype type, Entry entry_at) {
    __shared__ leader found[MOST_LEADER_THREADS];
    const int thread = (int)threadIdx.x;
    leader best = {0, 0};
    for (int64_t i = first + crew.rank; crew.rank != TEAM_BYSTANDER && i < end; i += crew.size) {
        const real entry = entry_at(i);
        if (overtakes(entry, best.entry, type))
            best = {entry, i};
    }
    for (int gap = 1; gap < crew.size; gap *= 2) {
        found[thread] = best;
        block_sync();
        best = leader_of_both(best, found[thread ^ gap], type);
        block_sync();
    }
    return best.entry;
}

} // namespace PRECISION

#endif
