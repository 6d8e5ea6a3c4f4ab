// What the kernels with one matrix in each thread's registers share. A kernel has fixed sizes; a
// matrix with fewer rows is padded with zeros, which changes no bit.
#ifndef BSVD_CUDA_IO_PER_THREAD_CUH
#define BSVD_CUDA_IO_PER_THREAD_CUH

#include "cuda/io/stage.cuh"
#include "factor/tile.h"

namespace PRECISION {

constexpr int THREAD_KERNEL_WARPS = 4;

// Plans the operands side by side, each in the order that it has in global memory. Where
// neighbouring threads take different matrices the pitch is odd, so that they meet different banks.
// Returns the reals that they take.
template <int COUNT>
int plan_per_thread(staged (&plans)[COUNT], const operand *const (&operands)[COUNT],
                    const batch_shape &batch, int matrices = WARP, int threads = WARP) {
    int offset = 0;
    for (int i = 0; i < COUNT; i++) {
        const operand &x = *operands[i];
        const int rows = (int)x.rows, cols = (int)x.cols;
        const bool odd = matrices == threads || batch_is_inner(x, batch);
        const int pitch = odd ? rows * cols | 1 : rows * cols;
        const placement at = rows_are_inner(x) ? placement{offset, pitch, 1, rows}
                                               : placement{offset, pitch, cols, 1};
        plans[i] = stage_plan(x, batch, at, matrices, threads);
        plans[i].direct =
            plans[i].across && matrices == threads && batch.dims == 1 && x.dtype == REAL_DTYPE;
        offset +=
            x.data && !plans[i].direct ? (int)divide_up(matrices * pitch, VECTOR) * VECTOR : 0;
    }
    return offset;
}

// The outputs take the place of the inputs.
template <int INPUTS, int OUTPUTS>
void plan_per_thread(staged_batch<INPUTS, OUTPUTS> &io, const operand *const (&inputs)[INPUTS],
                     const operand *const (&outputs)[OUTPUTS], const batch_shape &batch,
                     int32_t *status, int matrices = WARP, int threads = WARP) {
    const int in = plan_per_thread(io.inputs, inputs, batch, matrices, threads);
    const int out = plan_per_thread(io.outputs, outputs, batch, matrices, threads);
    io.batch = batch_index_of(batch);
    io.matrices = matrices;
    io.warp_reals = in > out ? in : out;
    io.status = status;
}

INLINE tile shared_tile(const staged &x, warp_share share, int matrix) {
    return {share.shared + x.at.offset + matrix * x.at.pitch, 0, 0, x.at.row_step, x.at.col_step};
}

// A thread past the end of the batch repeats the last matrix, to keep step with its warp.
INLINE int own_matrix(warp_share share) { return min((int)threadIdx.x % WARP, share.count - 1); }

// Calls visit(own, theirs) for the entries of a tile that starts at a column of the thread's
// matrix, but for the rows from `rows` on, which is at least the tile's columns.
template <typename Visit>
INLINE void for_tile(tile own, const staged &x, warp_share share, int matrix, int rows,
                     int first_col, Visit visit) {
    const auto walk = [&](real *start, auto row_step, auto col_step) {
        UNROLL
        for (int i = 0; i < own.rows; i++) {
            UNROLL
            for (int j = 0; j < own.cols; j++)
                if (i < own.cols || i < rows)
                    visit(AT(own, i, j), start + i * row_step + (first_col + j) * col_step);
        }
    };
    if (!x.direct)
        walk(shared_tile(x, share, matrix).data, x.at.row_step, x.at.col_step);
    else if (matrix < share.count)
        walk(x.data + (share.first + matrix) * x.batch_stride[0], x.row_stride, x.col_stride);
}

// What is absent reads as zeros.
INLINE void read_tile(tile into, const staged &x, warp_share share, int rows) {
    UNROLL
    for (int e = 0; e < into.rows * into.cols; e++)
        AT(into, e % into.rows, e / into.rows) = 0;
    if (x.data)
        for_tile(into, x, share, own_matrix(share), rows, 0,
                 [](real &own, const real *theirs) { own = *theirs; });
}

INLINE void write_tile(tile from, const staged &x, warp_share share, int rows, int first_col = 0,
                       int matrix = (int)threadIdx.x % WARP) {
    if (x.data)
        for_tile(from, x, share, matrix, rows, first_col,
                 [](real own, real *theirs) { *theirs = own; });
}

INLINE void write_thread_status(int32_t *status, warp_share share, real flags) {
    const int thread = (int)threadIdx.x % WARP;
    if (status && thread < share.count)
        status[share.first + thread] = (int32_t)flags;
}

} // namespace PRECISION

#endif
