// Numbers the k (k - 1) / 2 pairs of k indices without a root. The indices stand in a ring, and
// pair lap k + i is i and the index that lies lap + 1 further round. Either may be the smaller,
// which changes no bit of pair_coefficients.
#ifndef BSVD_CUDA_PAIRS_CUH
#define BSVD_CUDA_PAIRS_CUH

#include "launch.cuh"

namespace PRECISION {

// Before the ring's end, the difference wraps round to a large number.
template <typename Index>
INLINE Index partner_of(Index i, Index lap, int k) {
    return (Index)min((unsigned)(i + lap + 1), (unsigned)(i + lap + 1 - k));
}

} // namespace PRECISION

#endif
