// Maxima over a team, which is part of a warp or a whole block.
#ifndef BSVD_CUDA_REDUCE_CUH
#define BSVD_CUDA_REDUCE_CUH

#include "core/survey.h"
#include "lane/team.h"
#include "launch.cuh"

namespace PRECISION {

INLINE team whole_warp() { return {(int)threadIdx.x % WARP, WARP, TEAM_IN_WARP, WHOLE_WARP}; }
INLINE team whole_block() { return {(int)threadIdx.x, (int)blockDim.x, TEAM_IN_BLOCK, 0}; }

// A team in a warp can have any size: the members form a ring, and a repeat does not harm a
// maximum.
INLINE real ring_max(team crew, real value) {
    const int thread = (int)threadIdx.x % WARP;
    for (int hop = 1; hop < crew.size; hop *= 2) {
        const int ahead = crew.rank + hop < crew.size ? hop : hop - crew.size;
        const int source = crew.rank == TEAM_BYSTANDER ? thread : thread + ahead;
        value = lane_max(value, __shfl_sync(WHOLE_WARP, value, source));
    }
    return value;
}

INLINE real team_max(team crew, real value) {
    if (crew.scope != TEAM_IN_BLOCK)
        return ring_max(crew, value);
    __shared__ real of_warps[WARP];
    value = ring_max(whole_warp(), value);
    if (crew.rank % WARP == 0)
        of_warps[crew.rank / WARP] = value;
    __syncthreads();
    value = of_warps[crew.rank % WARP < crew.size / WARP ? crew.rank % WARP : 0];
    __syncthreads();
    return ring_max(whole_warp(), value);
}

// What all members have seen, together.
INLINE survey team_survey(team crew, survey seen) {
    return {team_max(crew, seen.largest), -team_max(crew, -seen.smallest),
            team_any(crew, probe_failed(seen.probe)) ? lane_nan() : 0};
}

} // namespace PRECISION

#endif
