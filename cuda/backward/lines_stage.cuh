// Copies a block's matrices between global and shared memory when their shape is a constant. Shared
// memory has them one after another, as a dense batch does, so that takes a few accesses of 16
// bytes at constant offsets. A batch that is dense by columns is copied in the same way, and
// arrives turned.
#ifndef BSVD_CUDA_BACKWARD_LINES_STAGE_CUH
#define BSVD_CUDA_BACKWARD_LINES_STAGE_CUH

#include "cuda/backward/lines.cuh"
#include "cuda/io/piece.cuh"

namespace PRECISION {

// An operand of reals, in a batch of one dimension.
struct lines_copy {
    real *data;
    bool dense, turned; // a turned one is dense by columns
    int64_t batch_stride, row_stride, col_stride;
};

inline lines_copy plan_lines_copy(const operand &x) {
    const auto dense_by_rows = [](const operand &y) {
        return y.batch_stride[0] == y.rows * y.cols && (y.rows == 1 || y.row_stride == y.cols) &&
               (y.cols == 1 || y.col_stride == 1) && (uintptr_t)y.data % PIECE_BYTES == 0;
    };
    const bool turned = x.data && !dense_by_rows(x) && dense_by_rows(operand_transposed(x));
    return {(real *)x.data, turned || dense_by_rows(x), turned, x.batch_stride[0], x.row_stride,
            x.col_stride};
}

// MATRICES row-major matrices in shared memory, each of which belongs to THREADS neighbours.
template <int ROWS, int COLS, int MATRICES, int THREADS>
struct shared_matrices {
    static constexpr int SIZE = ROWS * COLS, PITCH = dense_pitch(SIZE);
    using rows = lines<ROWS, COLS, THREADS>;
    using columns = lines<COLS, ROWS, THREADS>;
    real *data;

    __device__ tile own() const {
        return {data + threadIdx.x / THREADS * PITCH, ROWS, COLS, COLS, 1};
    }
    __device__ tile own_turned() const { return tile_of(own().data, ROWS, COLS, ROWS); }

    INLINE bool turns(const lines_copy &x, int count) {
        return ROWS > 1 && COLS > 1 && x.turned && count == MATRICES;
    }

    // Neighbours take neighbouring matrices, which suits a batch that is innermost.
    template <direction WAY>
    __device__ __forceinline__ void copy_reals(const lines_copy &x, int64_t first,
                                               int count) const {
        const int matrix = (int)(threadIdx.x % MATRICES);
        real *global = x.data + (first + matrix) * x.batch_stride;
#pragma unroll 1
        for (int i = (int)(threadIdx.x / MATRICES); i < ROWS && matrix < count; i += THREADS) {
            real *far = global + i * x.row_stride;
            UNROLL
            for (int j = 0; j < COLS; j++, far += x.col_stride)
                copy_piece<WAY>(data + matrix * PITCH + i * COLS + j, far);
        }
    }

    // A load may still be in flight on return. The last block of a batch can have too few matrices
    // for whole pieces.
    template <direction WAY>
    __device__ __forceinline__ void copy(const lines_copy &x, int64_t first, int count) const {
        if (!x.data)
            return;
        if (x.dense && count == MATRICES)
            copy_dense_pieces<WAY, SIZE, MATRICES, MATRICES * THREADS>(data, x.data + first * SIZE,
                                                                       threadIdx.x);
        else
            copy_reals<WAY>(x, first, count);
    }

    // These three are for when the load has arrived.
    __device__ __forceinline__ rows read_rows(const lines_copy &x, int count) const {
        return turns(x, count) ? rows::of(own_turned()) : rows::of(own());
    }

    __device__ __forceinline__ columns read_columns(const lines_copy &x, int count) const {
        return turns(x, count) ? columns::of(tile_transposed(own_turned()))
                               : columns::of(tile_transposed(own()));
    }

    __device__ __forceinline__ void straighten(const lines_copy &x, int count) const {
        if (!turns(x, count))
            return;
        const rows held = rows::of(own_turned());
        warp_sync();
        held.write(own());
        warp_sync();
    }

    // Puts a result where the copy expects it.
    __device__ __forceinline__ void put(const rows &held, const lines_copy &x, int count) const {
        if (turns(x, count))
            held.write(own_turned());
        else
            held.write(own());
    }
};

} // namespace PRECISION

#endif
