// factor/basis.h's `orientation`, by a team in a warp with the columns in its registers.
#ifndef BSVD_CUDA_SVD_ORIENTATION_CUH
#define BSVD_CUDA_SVD_ORIENTATION_CUH

#include "cuda/svd/ring.cuh"
#include "factor/factors.h"

namespace PRECISION {

// Each thread holds HELD neighbouring columns. The rows move up in each step, so that the pivot is
// always in the first. A column of the padding stays zero, which counts as a sign of +1.
template <int COLS, int HELD>
INLINE real orientation_in_registers(team_t team, tile q) {
    real own[HELD][COLS], determinant = 1;
    UNROLL
    for (int h = 0; h < HELD; h++)
        read_part<1>(own[h], q, HELD * team.rank + h, q.cols, 0);
    int owner = (int)threadIdx.x % WARP - team.rank;
    ROLLED
    for (int k = 0; k < q.cols; k += HELD, owner++) {
        UNROLL
        for (const auto &pivots : own) {
            const real corner = shuffle(pivots[0], owner), sign = sign_of(corner);
            const real inverse = 1 / (corner + sign);
            determinant *= sign;
            real factors[HELD];
            UNROLL
            for (int h = 0; h < HELD; h++)
                factors[h] = own[h][0] * inverse;
            UNROLL
            for (int i = 1; i < COLS; i++) {
                const real below = shuffle(pivots[i], owner);
                UNROLL
                for (int h = 0; h < HELD; h++)
                    own[h][i - 1] = lane_fma(-factors[h], below, own[h][i]);
            }
        }
    }
    return determinant;
}

// Makes the finished factors of a square matrix rotations.
template <int COLS, int HELD>
INLINE void orient_factors(team_t team, const svd_state &st) {
    real left = 1, right = 1;
    ROLLED
    for (int turn = 0; turn < 2; turn++) {
        left = right;
        right = orientation_in_registers<COLS, HELD>(team, turn ? st.v : st.w);
    }
    team_sync(team);
    team.rank = st.input.not_finite ? TEAM_BYSTANDER : team.rank;
    make_rotations(team, &st, left, right);
}

} // namespace PRECISION

#endif
