// The short way between global memory and a thread's registers, for a full warp's share of a dense,
// aligned batch whose sizes the compiler knows. Every address is a constant from one base, where
// cuda/io/stage.cuh would spend a third of a 2 x 2 SVD's time on them.
#ifndef BSVD_CUDA_IO_PACKED_CUH
#define BSVD_CUDA_IO_PACKED_CUH

#include "cuda/io/stage.cuh"
#include "factor/tile.h"

namespace PRECISION {

// A thread moves its matrix in pieces of this many reals.
CONSTEXPR int piece_reals(int size) { return size % VECTOR == 0 ? VECTOR : size % 2 ? 1 : 2; }

inline bool can_pack(const staged &x) {
    return !x.data || (x.dense && x.dtype == REAL_DTYPE && (uintptr_t)x.data % PIECE_BYTES == 0);
}

template <direction WAY, int SIZE>
INLINE void copy_packed(real *shared, real *global) {
    warp_sync();
    copy_dense_pieces<WAY, SIZE, WARP, WARP>(shared, global, threadIdx.x % WARP);
    if (WAY == LOAD)
        wait_for_loads();
    else
        warp_sync();
}

// Moves a ROWS x COLS tile. A matrix of one piece needs no shared memory.
template <direction WAY, int ROWS, int COLS>
INLINE void move_packed(tile own, const staged &x, warp_share share) {
    constexpr int SIZE = ROWS * COLS, PIECE = piece_reals(SIZE);
    using part = reals<PIECE, PIECE * REAL_BYTES>;
    if (WAY == STORE && !x.data)
        return;
    real *global = x.data + share.first * SIZE;
    auto *pieces =
        (part *)((SIZE == PIECE ? global : share.shared) + threadIdx.x % WARP * dense_pitch(SIZE));
    const auto move = [&](tile in_order) {
        UNROLL
        for (int first = 0; first < SIZE; first += PIECE) {
            part piece;
            if (WAY == LOAD)
                piece = pieces[first / PIECE];
            UNROLL
            for (int e = first; e < first + PIECE; e++) {
                real &entry = AT(in_order, e % in_order.rows, e / in_order.rows);
                if (WAY == LOAD)
                    entry = piece.at[e - first];
                else
                    piece.at[e - first] = entry;
            }
            if (WAY == STORE)
                pieces[first / PIECE] = piece;
        }
    };
    if (WAY == LOAD && SIZE > PIECE)
        copy_packed<LOAD, SIZE>(share.shared, global);
    if (COLS == 1 || x.at.row_step == 1)
        move(own);
    else
        move(tile_transposed(own));
    if (WAY == STORE && SIZE > PIECE)
        copy_packed<STORE, SIZE>(share.shared, global);
}

} // namespace PRECISION

#endif
