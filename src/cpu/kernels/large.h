/* The SVD of one matrix with more than WARP_SIDE columns. The back end gives such matrices to
 * scalar lanes only. */
#ifndef BSVD_CPU_KERNELS_LARGE_H
#define BSVD_CPU_KERNELS_LARGE_H

#include "core/svd_state.h"
#include "cpu/kernels.h"

INLINE bool is_large(idx cols) { return LANE_WIDTH == 1 && cols > WARP_SIDE; }

/* Does what `jacobi` and `finish_factors` do for fewer columns, and returns the status. */
lane KERNEL(decompose_large)(const svd_state *given, const svd_task *task);

#endif
