// A piece is the widest access to memory, in which kernels copy and read what they can.
#ifndef BSVD_CUDA_PIECE_CUH
#define BSVD_CUDA_PIECE_CUH

#include "stage.cuh"

namespace PRECISION {

constexpr int REAL_BYTES = sizeof(real), PIECE_BYTES = sizeof(int4);

// Rounds up to an odd number of pieces. Threads that lie so far apart meet different banks.
CONSTANT_RULE int odd_pieces(int bytes) {
    return ((bytes + PIECE_BYTES - 1) / PIECE_BYTES | 1) * PIECE_BYTES;
}

} // namespace PRECISION

#endif
