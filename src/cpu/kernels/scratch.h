/* A thread's scratch memory, which is counted in lanes. */
#ifndef BSVD_CPU_KERNELS_SCRATCH_H
#define BSVD_CPU_KERNELS_SCRATCH_H

#include <stddef.h>
#include <stdint.h>

#include "factor/tile.h"

/* Cuts a tile off the front of the scratch. */
INLINE tile take_tile(lane **scratch, idx rows, idx cols) {
    const tile taken = tile_of(*scratch, rows, cols, rows);
    *scratch += rows * cols;
    return taken;
}

/* The bytes of so many lanes, or more than can be allocated if they are absurdly many. */
INLINE size_t bytes_of_lanes(int64_t lanes) {
    return lanes < INT64_MAX / 128 ? (size_t)lanes * sizeof(lane) : SIZE_MAX / 2;
}

#endif
