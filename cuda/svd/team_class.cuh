// The size classes of the kernels that give the SVD a team within a warp: their threads, registers,
// shared memory and blocks.
#ifndef BSVD_CUDA_SVD_TEAM_CLASS_CUH
#define BSVD_CUDA_SVD_TEAM_CLASS_CUH

#include "cuda/io/per_team.cuh"
#include "factor/small/space.h"

namespace PRECISION {

// A kernel compiled for up to `rows` x `cols`. One that `guesses` has both in whole runs.
struct team_class {
    int rows, cols;
    bool guesses;
    int most_warps = WARP; // that shared memory has room for, where that is known to be few
};

// Two columns of up to 80 words fit in a thread with ease. A thread must hold a whole chain of W.
CONSTEXPR int split_for(team_class c) {
    const bool is_long = (c.rows + c.cols) * sizeof(real) > 80 * sizeof(float);
    return is_long && (c.guesses ? c.cols : c.rows) > CHAIN_ROWS ? 2 : 1;
}

// The reals that a slot needs from its `w` on, of which only A may hold anything.
CONSTEXPR int guess_room(team_class c) {
    return c.guesses ? small_shared_size(c.rows, c.cols) + VECTOR - 1 : 0;
}

// On a multiprocessor. It limits only kernels whose blocks are one warp, and the host cannot know
// it.
#if defined(__CUDA_ARCH__) && (__CUDA_ARCH__ < 800 || (__CUDA_ARCH__ > 800 && __CUDA_ARCH__ < 890))
constexpr int MOST_BLOCKS = 16;
#else
constexpr int MOST_BLOCKS = 24;
#endif

// The warps that a multiprocessor must have room for. Left alone, the compiler spends registers
// freely on the largest classes, and too few warps remain to cover the latency of the angle.
constexpr int least_warps(team_class c) {
    const int registers = 2 * (c.rows + c.cols) / split_for(c) * (int)sizeof(real) / 4 +
                          (c.guesses ? BY_PRECISION(40, 48) : 56);
    const int warps = registers > 168               ? 8
                      : registers > 128             ? 12
                      : registers > 96 || c.guesses ? 16
                      : registers > 80              ? 20
                                                    : 24;
    return std::min({warps, c.most_warps, MOST_BLOCKS});
}

// The warps of a block, of so many on a multiprocessor. Those of a guess keep step, and a few
// blocks fill each other's pauses.
constexpr int block_warps(team_class c, int warps) {
    return c.guesses && warps > 1 ? warps / (warps > 12 ? 4 : 2) : 1;
}

constexpr int most_block_threads(team_class c) { return WARP * block_warps(c, least_warps(c)); }
constexpr int least_blocks(team_class c) { return WARP * least_warps(c) / most_block_threads(c); }

// A small batch is spread over more blocks.
template <typename Params>
cudaError_t launch_teams(void (*kernel)(Params), Params &p, team_class c, cudaStream_t stream) {
    constexpr int BLOCKS_TO_FILL_CARD = 256;
    const int warp_bytes = p.io.warp_reals * (int)sizeof(real);
    const int64_t all = divide_up(p.io.batch.count, p.io.matrices);
    int bytes = 0, warps = 1;
    if (c.guesses && all > BLOCKS_TO_FILL_CARD) {
        if (const cudaError_t error = claim_shared_memory(kernel, &bytes))
            return error;
        warps = std::min(block_warps(c, std::min(least_warps(c), bytes / warp_bytes)),
                         most_block_threads(c) / WARP);
        warps = (int)std::min<int64_t>(warps, divide_up(all, BLOCKS_TO_FILL_CARD));
    }
    return launch(kernel, p, divide_up(all, warps), warps * WARP, (size_t)warps * warp_bytes,
                  stream);
}

// A warp's share of shared memory, where registers leave room for few warps anyway.
constexpr int shared_for(team_class c) {
    return least_warps(c) > 8 && !c.guesses ? WARP_BUDGET : 26 << 10;
}

// The least threads for a matrix of so many columns.
inline int least_threads(team_class c, int64_t cols) {
    return (c.guesses ? c.cols / 2 : cols > 0 ? (int)(cols + 1) / 2 : 1) * split_for(c);
}

} // namespace PRECISION

#endif
