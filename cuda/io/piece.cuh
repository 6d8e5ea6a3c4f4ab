// A piece is the widest access to memory, in which kernels copy and read what they can.
#ifndef BSVD_CUDA_IO_PIECE_CUH
#define BSVD_CUDA_IO_PIECE_CUH

#include <cuda_pipeline_primitives.h>

#include "cuda/runtime/launch.cuh"

namespace PRECISION {

constexpr int REAL_BYTES = sizeof(real), PIECE_BYTES = sizeof(int4);

// Rounds up to an odd number of pieces. Threads that lie so far apart meet different banks.
CONSTEXPR int odd_pieces(int bytes) {
    return ((bytes + PIECE_BYTES - 1) / PIECE_BYTES | 1) * PIECE_BYTES;
}

// Reals that move together.
template <int COUNT, int ALIGNMENT = PIECE_BYTES>
struct alignas(ALIGNMENT) reals {
    real at[COUNT];
};

enum direction { LOAD, STORE };

// A load does not wait, so all of a warp's loads are in flight together.
template <direction WAY, typename Piece>
INLINE void copy_piece(Piece *shared, Piece *global) {
    if (WAY == LOAD)
        __pipeline_memcpy_async(shared, global, sizeof(Piece));
    else
        *global = *shared;
}

// Starts to copy a real to shared memory, or a zero if it is not `wanted`.
INLINE void copy_or_clear(real *shared, const real *global, bool wanted) {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(
                     (unsigned)__cvta_generic_to_shared(shared)),
                 "l"(__cvta_generic_to_global(global)), "n"(sizeof(real)),
                 "r"(wanted ? (int)sizeof(real) : 0)
                 : "memory");
#else
    *shared = wanted ? *global : 0;
#endif
}

template <int THREADS = WARP>
INLINE void wait_for_loads() {
    __pipeline_commit();
    __pipeline_wait_prior(0);
    sync_threads<THREADS>();
}

// The reals from one matrix of a dense batch to the next, in shared memory. Only whole pieces can
// be padded.
CONSTEXPR int dense_pitch(int size) {
    return size % VECTOR ? size : odd_pieces(size * REAL_BYTES) / REAL_BYTES;
}

// Copies such a batch, aligned and of constant size. A load may still be in flight on return.
template <direction WAY, int SIZE, int MATRICES, int THREADS>
INLINE void copy_dense_pieces(real *shared, real *global, unsigned thread) {
    constexpr unsigned PIECES = MATRICES * SIZE / VECTOR;
    UNROLL
    for (unsigned first = 0; first < PIECES; first += THREADS) {
        const unsigned e = first + thread;
        const unsigned padding = dense_pitch(SIZE) > SIZE ? e * VECTOR / SIZE : 0;
        if (e < PIECES)
            copy_piece<WAY>((int4 *)shared + e + padding, (int4 *)global + thread + first);
    }
}

} // namespace PRECISION

#endif
