// The sign rule of factor/sign.h, for a column that several threads share.
#ifndef BSVD_CUDA_SVD_ARGMAX_CUH
#define BSVD_CUDA_SVD_ARGMAX_CUH

#include "cuda/runtime/launch.cuh"
#include "factor/sign.h"
#include "team/team.h"

namespace PRECISION {

// The first entry of largest magnitude in a part of the column.
struct indexed_entry {
    real entry;
    int64_t row;
};

INLINE indexed_entry larger_of(indexed_entry own, indexed_entry other, bsvd_dtype type) {
    const bool other_wins = other.row < own.row ? !overtakes(own.entry, other.entry, type)
                                                : overtakes(other.entry, own.entry, type);
    return other_wins ? other : own;
}

// Among `count` neighbouring threads, a power of two. The whole warp calls this.
INLINE indexed_entry largest_entry_in_warp(indexed_entry own, int count, bsvd_dtype type) {
#pragma unroll 1
    for (int gap = 1; gap < count; gap *= 2) {
        const indexed_entry other = {shuffle_xor(own.entry, gap), shuffle_xor(own.row, gap)};
        own = larger_of(own, other, type);
    }
    return own;
}

constexpr int MOST_ARGMAX_THREADS = 256;

// The first entry of largest magnitude. The teams of a block all call this together.
template <typename Entry>
INLINE real find_largest(team_t team, int64_t first, int64_t end, bsvd_dtype type, Entry entry_at) {
    __shared__ indexed_entry found[MOST_ARGMAX_THREADS];
    const int thread = (int)threadIdx.x;
    indexed_entry best = {0, 0};
    for (int64_t i = first + team.rank; team.rank != TEAM_BYSTANDER && i < end; i += team.size) {
        const real entry = entry_at(i);
        if (overtakes(entry, best.entry, type))
            best = {entry, i};
    }
    for (int gap = 1; gap < team.size; gap *= 2) {
        found[thread] = best;
        block_sync();
        best = larger_of(best, found[thread ^ gap], type);
        block_sync();
    }
    return best.entry;
}

} // namespace PRECISION

#endif
