// Single entries of the caller's memory, in any type and layout.
#ifndef BSVD_CUDA_IO_VIEW_CUH
#define BSVD_CUDA_IO_VIEW_CUH

#include "batch/element.h"
#include "cuda/runtime/index.cuh"

namespace PRECISION {

// An operand that a kernel addresses by matrix, row and column. An absent one reads as zeros and
// ignores writes.
struct view {
    operand x;
    batch_index batch;

    __device__ int64_t start(int64_t matrix) const {
        return batch_offset(batch, x.batch_stride, matrix);
    }
    __device__ real get_from(int64_t start, int64_t i, int64_t j) const {
        return x.data ? load_element(x.data, x.dtype, start + i * x.row_stride + j * x.col_stride)
                      : 0;
    }
    __device__ void set_from(int64_t start, int64_t i, int64_t j, real value) const {
        if (x.data)
            store_element(x.data, x.dtype, start + i * x.row_stride + j * x.col_stride, value);
    }
    __device__ real get(int64_t matrix, int64_t i, int64_t j) const {
        return get_from(start(matrix), i, j);
    }
    __device__ void set(int64_t matrix, int64_t i, int64_t j, real value) const {
        set_from(start(matrix), i, j, value);
    }
};

inline view view_of(const operand &x, const batch_shape &batch) {
    return {x, batch_index_of(batch)};
}

} // namespace PRECISION

#endif
