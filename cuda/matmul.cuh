// What the product kernels share. All use plain FMAs, never tensor cores or atomics, in the order
// of core/sum.h. Each cuts c into pieces, `down` by `across` of them in each matrix.
#ifndef BSVD_CUDA_MATMUL_CUH
#define BSVD_CUDA_MATMUL_CUH

#include "core/sum.h"
#include "element.h"
#include "index.cuh"

namespace PRECISION {

// The strides are in bytes here.
struct matmul_params {
    int64_t first_block;
    int64_t pieces;
    divisor down, across;
    batch_index batch;
    operand a, b, c;
};

inline operand in_bytes(operand x) {
    const int size = element_size(x.dtype);
    x.row_stride *= size;
    x.col_stride *= size;
    for (int64_t &stride : x.batch_stride)
        stride *= size;
    return x;
}

// Each kernel has a second form for 16-bit inputs, which spares the first a branch at each load.
constexpr bool MAY_HAVE_HALVES = BY_PRECISION(true, false);

inline bool has_halves(const matmul_job &job) {
    return element_size(job.a.dtype) == 2 || element_size(job.b.dtype) == 2;
}

template <bool HALVES>
INLINE real fetch(const char *address, bsvd_dtype type) {
    return HALVES ? load_element(address, type, 0) : __ldg((const real *)address);
}

inline matmul_params matmul_params_of(const matmul_job &job, int piece_rows, int piece_cols) {
    const int64_t down = divide_up(job.c.rows, piece_rows);
    const int64_t across = divide_up(job.c.cols, piece_cols);
    return {0,
            job.batch.count * down * across,
            divisor_of(down),
            divisor_of(across),
            batch_index_of(job.batch),
            in_bytes(job.a),
            in_bytes(job.b),
            in_bytes(job.c)};
}

// A piece's place among the pieces of its matrix, and the starts of the three matrices.
struct piece {
    int64_t matrix, down, across;
    const char *a, *b;
    char *c;
};

INLINE piece piece_at(const matmul_params &p, int64_t index) {
    const int64_t across = split_off(index, p.across), down = split_off(index, p.down);
    return {index,
            down,
            across,
            (const char *)p.a.data + batch_offset(p.batch, p.a.batch_stride, index),
            (const char *)p.b.data + batch_offset(p.batch, p.b.batch_stride, index),
            (char *)p.c.data + batch_offset(p.batch, p.c.batch_stride, index)};
}

// The sum of one entry. With a single chunk the tree would only add zeros, and waste registers.
template <bool MANY_CHUNKS>
struct entry_sum {
    sum_tree tree;
    real chain = 0;

    __device__ entry_sum() { tree_clear(&tree); }
    __device__ void add(real a, real b) { chain = lane_fma(a, b, chain); }
    __device__ void end_chunk(int64_t chunk) {
        if (MANY_CHUNKS) {
            tree_add(&tree, chain, chunk);
            chain = 0;
        }
    }
    __device__ real total() const {
        return MANY_CHUNKS ? tree_total(&tree) : lane_canonical(chain);
    }
};

INLINE int chunk_length(int64_t inner, int64_t chunk) {
    return (int)min(inner - chunk * CHUNK, (int64_t)CHUNK);
}

} // namespace PRECISION

#endif
