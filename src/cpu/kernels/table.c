#include "cpu/kernels/across.h"
#include "lane/lane.h"

#ifndef BSVD_LANE_IS_SCALAR
static const across_kernels across = {
    KERNEL(decompose_large),      KERNEL(complete_large),         KERNEL(eigh_large),
    KERNEL(orthogonalise_across), KERNEL(reorthogonalise_across), KERNEL(reflect_across),
    KERNEL(expand_across)};
#endif

const cpu_kernels KERNEL(kernels) = {
    .svd = KERNEL(svd),
    .eigh = KERNEL(eigh),
    .matmul = KERNEL(matmul),
    .geometry = KERNEL(geometry),
    .points = KERNEL(points),
    .width = LANE_WIDTH,
#ifndef BSVD_LANE_IS_SCALAR
    .across = &across,
#endif
};
