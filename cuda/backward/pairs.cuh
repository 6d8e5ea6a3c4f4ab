// Numbers the k (k - 1) / 2 pairs of k indices without a root. The indices stand in a ring, and
// pair lap k + i is i and the index that lies lap + 1 further round. Either may be the smaller,
// which changes no bit of pair_coefficients.
#ifndef BSVD_CUDA_BACKWARD_PAIRS_CUH
#define BSVD_CUDA_BACKWARD_PAIRS_CUH

#include "cuda/runtime/launch.cuh"

namespace PRECISION {

// `k` is a small_divisor or an integral_constant. Before the end of the ring, the difference wraps
// round to a large number.
template <typename Index, typename Count>
INLINE Index partner_of(Index i, Index lap, Count k) {
    return (Index)min((unsigned)(i + lap + 1), (unsigned)(i + lap + 1 - k.value));
}

} // namespace PRECISION

#endif
