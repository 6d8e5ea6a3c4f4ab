// expand_warp.cu copies Y to shared memory in whole pieces, padding and all. The QR fills that
// padding, so that no kernel reads memory that was never written.
#ifndef BSVD_CUDA_QR_PADDING_CUH
#define BSVD_CUDA_QR_PADDING_CUH

#include "cuda/runtime/launchers.cuh"
#include "team/team.h"

namespace PRECISION {

// There is at most one real after each column, and less than a piece after the last. The team has
// VECTOR members or more.
INLINE void clear_padding(team_t team, const qr_arrays &out, int64_t matrix, int rows, int cols) {
    real *y = out.y + matrix * out.y_stride;
    const int pitch = (int)out.y_pitch, end = pitch * cols + team.rank;
#pragma unroll 1
    FOR_SHARE(j, team, pitch > rows ? cols : 0) { y[rows + j * pitch] = 0; }
    if (end < (int)out.y_stride)
        y[end] = 0;
}

} // namespace PRECISION

#endif
