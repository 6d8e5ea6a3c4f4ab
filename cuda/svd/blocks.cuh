// What the kernels with a block for each large matrix share. The blocks stay, and each takes one
// matrix after another, so only as many matrices need room as the card works on at once. If a few
// streamed matrices leave blocks to spare, each gets a cluster for its products.
#ifndef BSVD_CUDA_SVD_BLOCKS_CUH
#define BSVD_CUDA_SVD_BLOCKS_CUH

#include <type_traits>

#include "cuda/io/per_block.cuh"
#include "cuda/runtime/launchers.cuh"
#include "factor/large/product.h"
#include "factor/large/space.h"

namespace PRECISION {

constexpr int MOST_THREADS = 512;

struct large_params {
    int64_t first_block;
    svd_task task;
    view a, w, s, v;
    const real *outer_largest;
    int32_t *status;
    real *slots;
    bool vectors_are_shared;
    int64_t first, end; // the matrices of this launch
};

// A kernel is compiled for matrices of one pitch, its SIDE, which saves much arithmetic on
// addresses. It has the vectors in shared memory, and with them the hot matrix, or from
// STREAMED_SIDE on the stage of its products. The kernel for ANY_SIDE takes other hot matrices that
// fit there. The FALLBACK, for what does not fit, has at most the vectors there. The rest is in a
// block's slot of the workspace.
constexpr int STREAMED_SIDE = 256, ANY_SIDE = 0, FALLBACK = -1;

// The pitch for which a slot has room.
CONSTEXPR int side_for(int m, int n) {
    if (blocking_for(m, n) == STREAMED)
        return n <= STREAMED_SIDE ? STREAMED_SIDE : MAX_SHORT_SIDE;
    return round_up(n, WARP);
}

CONSTEXPR int pitch_for(int n, int side) {
    return side == FALLBACK ? round_up(n, STRIP) : side == ANY_SIDE ? padded(n) : side;
}

// With room for an odd pitch, when it holds a factor by columns.
CONSTEXPR int cold_size(int m, int n) {
    return (round_up(m, blocking_for(m, n) == STREAMED ? (int)STRIP : PADDING) + 1) *
           side_for(m, n);
}

CONSTEXPR int slot_size(int m, int n) {
    const int pitch = side_for(m, n);
    const blocking how = blocking_for(m, n);
    return round_up(
        4 * cold_size(m, n) + wide_weights_size(pitch, how) + vectors_size(m, pitch, how), WARP);
}

// The rows of a matrix in shared memory start in different banks. The stage lies over the vectors'
// scratch, which no staged product needs.
template <int SIDE>
INLINE svd_space lay_out(const large_params &p, int slot_number) {
    extern __shared__ int4 dynamic_shared[];
    unsigned address = (unsigned)__cvta_generic_to_shared(dynamic_shared);
    asm("" : "+r"(address)); // or the compiler would work it out again in every step
    real *shared = (real *)__cvta_shared_to_generic(address);
    const int m = (int)p.a.x.rows, n = (int)p.a.x.cols, size = cold_size(m, n);
    __builtin_assume(SIDE <= 0 || n <= SIDE);
    const int pitch = pitch_for(n, SIDE);
    real *slot = p.slots + (int64_t)slot_number * slot_size(m, n);
    const auto cold = [&](int place) { return row_major{slot + place * size, pitch}; };
    const blocking how = SIDE == FALLBACK       ? blocking_for(m, n)
                         : SIDE == BLOCK_SIDE   ? UNBLOCKED
                         : SIDE < STREAMED_SIDE ? BLOCKED
                                                : STREAMED;
    svd_space space = {
        m, n, how, cold(3), {cold(0), cold(1), cold(2)}, {shared, pitch}, slot + 4 * size, 0};
    if (SIDE >= STREAMED_SIDE) {
        space.stage = PARTIALS * pitch;
    } else if (SIDE != FALLBACK) {
        space.hot = {shared + vectors_size(m, pitch, how), pitch + RUN};
    } else if (!p.vectors_are_shared) {
        space.vectors.data = space.wide_weights + wide_weights_size(pitch, space.how);
    }
    return space;
}

// Calls decompose(team, space, matrix) for the block's matrices, each of which it finds in cold[0].
template <int SIDE, typename Decompose>
INLINE void for_own_matrices(const large_params &p, Decompose decompose) {
    const int blocks = SIDE >= STREAMED_SIDE ? cluster_size() : 1, place = (int)blockIdx.x / blocks;
    if (blocks > 1 && cluster_rank() > 0) {
        while (share_product()) {
        }
        return;
    }
    for (int64_t matrix = p.first + place; matrix < p.end; matrix += gridDim.x) {
        const team_t team = whole_block();
        svd_space space = lay_out<SIDE>(p, place);
        load_matrix(team, space.cold[0], p.a, matrix);
        decompose(team, space, matrix);
    }
    if (blocks > 1)
        multiply_staged({}, C_IS_AB);
}

inline int least_block_threads(int m, int n) {
    return blocking_for(m, n) == STREAMED ? side_for(m, n) : round_up(n + n / 4, WARP);
}

struct kernel_choice {
    void (*kernel)(large_params);
    int shared_bytes;
    bool is_staged;
};

template <typename Instance>
kernel_choice choose_kernel(int m, int n, Instance instance) {
    constexpr int STATIC_BYTES = 1 << 10, BYTES = sizeof(real);
    const int room = (most_shared_bytes() - STATIC_BYTES) / BYTES, side = side_for(m, n);
    const blocking how = blocking_for(m, n);
    const bool is_staged = how == STREAMED;
    const auto reals_for = [&](int pitch) {
        const int vectors = vectors_size(m, pitch, how);
        return is_staged ? std::max(vectors, PARTIALS * pitch + STAGE_SIZE)
                         : vectors + padded(m) * (pitch + RUN);
    };
    const auto fixed =
        kernel_of<large_params, SVD_BLOCK>(find_exact_class(SVD_BLOCK, 0, side), [&](auto c) {
            return instance(std::integral_constant<int, decltype(c)::COLS>());
        });
    if (fixed && reals_for(side) <= room)
        return {fixed, reals_for(side) * BYTES, is_staged};
    if (how == BLOCKED && reals_for(padded(n)) <= room)
        return {instance(std::integral_constant<int, ANY_SIDE>()), reals_for(padded(n)) * BYTES,
                false};
    const int least = vectors_size(m, pitch_for(n, FALLBACK), how);
    return {instance(std::integral_constant<int, FALLBACK>()), least <= room ? least * BYTES : 0,
            false};
}

// Gives each of the matrices the largest cluster with which they all run at once. Returns false,
// and launches nothing, if that is a single block.
inline bool launch_clusters(const kernel_choice &chosen, large_params &p, int processors,
                            cudaStream_t stream, cudaError_t *error) {
    constexpr int MOST_BLOCKS = 8; // which every GPU with clusters allows
    cudaFuncAttributes compiled = {};
    *error = cudaFuncGetAttributes(&compiled, chosen.kernel);
    cudaLaunchAttribute cluster = {};
    cluster.id = cudaLaunchAttributeClusterDimension;
    for (int blocks = (int)std::min<int64_t>(MOST_BLOCKS, processors / p.end);
         blocks > 1 && compiled.ptxVersion >= 90 && *error == cudaSuccess; blocks--) {
        cluster.val.clusterDim = {(unsigned)blocks, 1, 1};
        const cudaLaunchConfig_t config = {(unsigned)p.end * blocks,
                                           MOST_THREADS,
                                           (size_t)chosen.shared_bytes,
                                           stream,
                                           &cluster,
                                           1};
        int at_once = 0;
        *error = cudaOccupancyMaxActiveClusters(&at_once, chosen.kernel, &config);
        if (*error == cudaSuccess && at_once >= p.end) {
            *error = cudaLaunchKernelEx(&config, chosen.kernel, p);
            return true;
        }
    }
    return *error != cudaSuccess;
}

// instance(side) is the kernel for a SIDE, which it gets as a constant.
template <typename Instance>
cudaError_t launch_blocks(const svd_job &job, real *memory, int64_t spare, cudaStream_t stream,
                          Instance instance) {
    const int m = (int)job.a.rows, n = (int)job.a.cols;
    const kernel_choice chosen = choose_kernel(m, n, instance);
    int claimed = 0, device = 0, processors = 0, blocks_each = 0;
    cudaError_t error = claim_shared_memory(chosen.kernel, &claimed);
    if (error == cudaSuccess)
        error = cudaGetDevice(&device);
    if (error == cudaSuccess)
        error = cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, device);
    if (error == cudaSuccess)
        error = cudaOccupancyMaxActiveBlocksPerMultiprocessor(
            &blocks_each, chosen.kernel, least_block_threads(m, n), chosen.shared_bytes);
    if (error != cudaSuccess)
        return error;

    // A multiprocessor has registers for MOST_THREADS. Its blocks share them out.
    const int64_t count = job.batch.count;
    const int64_t slots = std::min(
        count, (svd_large_workspace(m, n, count, spare) * count - VECTOR) / slot_size(m, n));
    blocks_each = std::min(blocks_each, MOST_THREADS / least_block_threads(m, n));
    blocks_each = (int)std::clamp<int64_t>(blocks_each, 1, divide_up(slots, processors));
    const int threads = std::min(round_down(MOST_THREADS / blocks_each, WARP),
                                 chosen.is_staged ? MOST_THREADS : round_up(4 * n, WARP));

    real *aligned = memory + -(uintptr_t)memory % sizeof(int4) / sizeof(real);
    large_params p = {0,
                      job.task,
                      view_of(job.a, job.batch),
                      view_of(job.w, job.batch),
                      view_of(job.s, job.batch),
                      view_of(job.v, job.batch),
                      (const real *)job.outer_largest,
                      job.status,
                      aligned,
                      chosen.shared_bytes > 0,
                      0,
                      count};
    if (chosen.is_staged && slots == count &&
        launch_clusters(chosen, p, processors, stream, &error))
        return error;

    // Blocks that start together share what the instruction cache holds, and then drift apart. With
    // many on a multiprocessor, fresh launches make a long batch up to 1.5 times as fast.
    constexpr int TURNS_IN_STEP = 3;
    const int64_t blocks = std::min<int64_t>(slots, processors * blocks_each);
    const int64_t turns = divide_up(count, blocks);
    const int64_t launches = blocks_each > 2 ? divide_up(turns, TURNS_IN_STEP) : 1;
    for (int64_t i = 1; i <= launches && error == cudaSuccess; i++, p.first = p.end) {
        p.end = std::min(count, i * turns / launches * blocks);
        error = launch(chosen.kernel, p, blocks, threads, chosen.shared_bytes, stream);
    }
    return error;
}

} // namespace PRECISION

#endif
