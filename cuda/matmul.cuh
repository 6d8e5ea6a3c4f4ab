// What the product kernels share. All use plain FMAs, never tensor cores or atomics, in the order
// of core/sum.h. Each cuts c into pieces, `down` by `across` of them in each matrix.
#ifndef BSVD_CUDA_MATMUL_CUH
#define BSVD_CUDA_MATMUL_CUH

#include "core/sum.h"
#include "index.cuh"

namespace PRECISION {

struct matmul_params {
    int64_t first_block;
    int64_t pieces;
    divisor down, across;
    batch_index batch;
    operand a, b, c;
};

inline matmul_params matmul_params_of(const matmul_job &job, int piece_rows, int piece_cols) {
    const int64_t down = divide_up(job.c.rows, piece_rows);
    const int64_t across = divide_up(job.c.cols, piece_cols);
    return {0,
            job.batch.count * down * across,
            divisor_of(down),
            divisor_of(across),
            batch_index_of(job.batch),
            job.a,
            job.b,
            job.c};
}

// A piece's place among the pieces of its matrix, and the starts of the three matrices.
struct piece {
    int64_t down, across;
    const real *a, *b;
    real *c;
};

INLINE piece piece_at(const matmul_params &p, int64_t index) {
    const int64_t across = split_off(index, p.across), down = split_off(index, p.down);
    return {down, across, (const real *)p.a.data + batch_offset(p.batch, p.a.batch_stride, index),
            (const real *)p.b.data + batch_offset(p.batch, p.b.batch_stride, index),
            (real *)p.c.data + batch_offset(p.batch, p.c.batch_stride, index)};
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
