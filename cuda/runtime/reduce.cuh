// The teams that are a whole block or part of a warp, and a survey by a team.
#ifndef BSVD_CUDA_RUNTIME_REDUCE_CUH
#define BSVD_CUDA_RUNTIME_REDUCE_CUH

#include "factor/survey.h"
#include "runtime/launch.cuh"
#include "team/team.h"

namespace PRECISION {

INLINE team whole_block() { return {(int)threadIdx.x, (int)blockDim.x, TEAM_IN_BLOCK, 0}; }

// `size` is a power of two.
INLINE team part_of_warp(int size) {
    const int thread = (int)threadIdx.x % WARP;
    return {thread & (size - 1), size, TEAM_IN_WARP,
            WHOLE_WARP >> (WARP - size) << (thread & -size)};
}

// What all members have seen, together.
INLINE survey team_survey(team crew, survey seen) {
    return {team_max(crew, seen.largest), -team_max(crew, -seen.smallest),
            team_any(crew, probe_failed(seen.probe)) ? lane_nan() : 0};
}

} // namespace PRECISION

#endif
