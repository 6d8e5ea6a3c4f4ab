// Copies a box of three axes between global and shared memory, with a whole block. The box keeps
// the order that its axes have in global memory. So neighbouring threads touch neighbouring
// addresses on both sides whatever the layout, and most copies go in pieces of 16 bytes.
#ifndef BSVD_CUDA_MATMUL_BOX_CUH
#define BSVD_CUDA_MATMUL_BOX_CUH

#include <utility>

#include "cuda/io/piece.cuh"
#include "cuda/runtime/index.cuh"

namespace PRECISION {

enum box_axis { LAYERS, ROWS, COLS, AXES };

// One axis, as the caller sees it.
struct box_side {
    int extent;
    bool whole; // no box is cut short along it
    int64_t stride;
};

// One axis of the copy, into which whole ones have been merged.
struct box_run {
    box_axis axis; // AXES if there is none
    int merged;    // entries for each along `axis`
    small_divisor extent;
    int step, stride; // in shared and in global memory
};

struct box {
    int offset, size; // in shared memory
    int step[AXES];   // there too; 0 along an axis that is broadcast
    box_run runs[AXES];
    small_divisor slice; // the entries of all runs but the last
    bool vectors;        // its lines are contiguous, and whole vectors long and apart
};

// An odd number of vectors from line to line spreads the lines over the banks.
inline int padded(int reals) {
    return reals >= 4 * VECTOR && reals % (2 * VECTOR) == 0 ? reals + VECTOR : reals;
}

// Offsets within the box must fit an int in global memory too.
inline box box_of(const box_side (&sides)[AXES], int offset) {
    box_axis order[AXES] = {LAYERS, ROWS, COLS};
    for (const int i : {0, 1, 0})
        if (llabs(sides[order[i]].stride) > llabs(sides[order[i + 1]].stride))
            std::swap(order[i], order[i + 1]);
    box x = {offset, 1, {}, {}, {}, false};
    for (box_run &run : x.runs)
        run = {AXES, 1, {1, 0}, 0, 0};
    int used = 0;
    for (const box_axis axis : order) {
        const box_side &side = sides[axis];
        if (side.extent == 1 || side.stride == 0)
            continue;
        // Where the layers are innermost, so are the threads that read them.
        x.step[axis] = x.step[LAYERS] == 1 ? x.size : padded(x.size);
        x.size = x.step[axis] * side.extent;
        box_run &last = x.runs[used > 0 ? used - 1 : 0];
        const int before = last.extent.value;
        if (used > 0 && sides[last.axis].whole && x.step[axis] == last.step * before &&
            side.stride == (int64_t)last.stride * before)
            last = {axis, before, {before * side.extent, 0}, last.step, last.stride};
        else
            x.runs[used++] = {axis, 1, {side.extent, 0}, x.step[axis], (int)side.stride};
    }
    x.size = (int)divide_up(x.size, VECTOR) * VECTOR;
    x.vectors = x.runs[0].stride == 1 && x.runs[0].extent.value % VECTOR == 0 &&
                x.runs[1].stride % VECTOR == 0 && x.runs[2].stride % VECTOR == 0;
    for (box_run &run : x.runs)
        run.extent = small_divisor_of(run.extent.value);
    x.slice =
        small_divisor_of(x.runs[0].extent.value * (used == AXES ? x.runs[1].extent.value : 1));
    return x;
}

template <direction WAY, typename Piece>
INLINE void copy_runs(const box &x, const int (&lengths)[AXES], real *shared, real *global) {
    constexpr int WIDTH = sizeof(Piece) / sizeof(real);
    const auto &runs = x.runs;
    const int first = (int)threadIdx.x * WIDTH, jump = (int)blockDim.x * WIDTH;
    const auto copy = [&](int near, int far) {
        copy_piece<WAY>((Piece *)(shared + near), (Piece *)(global + far));
    };
    if (runs[1].axis == AXES) {
#pragma unroll 2
        for (int i = first; i < lengths[0]; i += jump)
            copy(i, i * runs[0].stride);
        return;
    }
    // A thread keeps its place in a slice and steps along the last run, which takes no division.
    const bool has_three = runs[2].axis != AXES;
    const box_run &last = has_three ? runs[2] : runs[1];
    const int slices = has_three ? lengths[2] : lengths[1];
    const int together = max(jump / x.slice, 1), own = first / x.slice;
    if (own >= together)
        return;
#pragma unroll 1
    for (int place = first - own * x.slice.value; place < x.slice.value; place += jump) {
        const int j = place / runs[0].extent, i = place - j * runs[0].extent.value;
        if (i >= lengths[0] || j >= lengths[1])
            continue;
        const int near = i + j * runs[1].step, far = i * runs[0].stride + j * runs[1].stride;
#pragma unroll 2
        for (int k = own; k < slices; k += together)
            copy(near + k * last.step, far + k * last.stride);
    }
}

// Copies the part of the box that lies within the operand. Loads need `wait_for_loads`.
template <direction WAY>
INLINE void copy_box(const box &x, real *shared, const void *global, int layers, int rows,
                     int cols) {
    const auto length = [&](const box_run &run) {
        return run.merged * (run.axis == LAYERS ? layers
                             : run.axis == ROWS ? rows
                             : run.axis == COLS ? cols
                                                : 1);
    };
    const int lengths[AXES] = {length(x.runs[0]), length(x.runs[1]), length(x.runs[2])};
    if (x.vectors && lengths[0] % VECTOR == 0 && (uintptr_t)global % PIECE_BYTES == 0)
        copy_runs<WAY, int4>(x, lengths, shared + x.offset, (real *)global);
    else
        copy_runs<WAY, real>(x, lengths, shared + x.offset, (real *)global);
}

} // namespace PRECISION

#endif
