// What the product kernels share. All use plain FMAs, never tensor cores or atomics, in the order
// of factor/sum.h. Each cuts c into portions, `down` by `across` of them in each matrix.
#ifndef BSVD_CUDA_MATMUL_COMMON_CUH
#define BSVD_CUDA_MATMUL_COMMON_CUH

#include "batch/element.h"
#include "cuda/runtime/index.cuh"
#include "factor/sum.h"

namespace PRECISION {

struct matmul_params {
    int64_t first_block;
    int64_t portions;
    divisor down, across;
    batch_index batch;
    operand a, b, c;
};

// A kernel that takes 16-bit operands has a second form for them, which spares the first a branch
// at each load.
constexpr bool MAY_HAVE_HALVES = BY_PRECISION(true, false);

inline bool has_halves(const matmul_job &job) {
    return element_size(job.a.dtype) == 2 || element_size(job.b.dtype) == 2 ||
           element_size(job.c.dtype) == 2;
}

// Whether offsets within a matrix fit an int, with room to spare.
inline bool is_small(const operand &x) {
    constexpr int64_t LIMIT = INT32_MAX / 4;
    const int64_t reach = (x.rows - 1) * llabs(x.row_stride) + (x.cols - 1) * llabs(x.col_stride);
    return x.rows < LIMIT && x.cols < LIMIT && reach < LIMIT;
}

inline bool is_small(const matmul_job &job) {
    return is_small(job.a) && is_small(job.b) && is_small(job.c);
}

template <bool HALVES, typename Offset>
INLINE real fetch(const void *matrix, bsvd_dtype type, Offset offset) {
    return HALVES ? load_element(matrix, type, offset) : __ldg((const real *)matrix + offset);
}

inline matmul_params matmul_params_of(const matmul_job &job, int portion_rows, int portion_cols) {
    const int64_t down = divide_up(job.c.rows, portion_rows);
    const int64_t across = divide_up(job.c.cols, portion_cols);
    return {0,
            job.batch.count * down * across,
            divisor_of(down),
            divisor_of(across),
            batch_index_of(job.batch),
            job.a,
            job.b,
            job.c};
}

// A portion's place among the portions of its matrix, and the starts of the three matrices.
struct portion {
    int64_t matrix, down, across;
    const void *a, *b;
    void *c;
};

template <bool HALVES>
INLINE portion matrices_at(const matmul_params &p, int64_t index, int64_t down = 0,
                           int64_t across = 0) {
    const auto start = [&](const operand &x, bool may_be_half) {
        const int64_t offset = batch_offset(p.batch, x.batch_stride, index);
        return (char *)x.data + offset * (may_be_half && is_half(x.dtype) ? 2 : (int)sizeof(real));
    };
    return {index, down, across, start(p.a, HALVES), start(p.b, HALVES), start(p.c, HALVES)};
}

template <bool HALVES>
INLINE portion portion_at(const matmul_params &p, int64_t index) {
    const int64_t across = split_off(index, p.across), down = split_off(index, p.down);
    return matrices_at<HALVES>(p, index, down, across);
}

INLINE const real *address_of(const void *matrix, const operand &x, int64_t row, int64_t col) {
    return (const real *)matrix + (row * x.row_stride + col * x.col_stride);
}

// The sum of one entry, with as many levels of the tree as it needs: none for one chunk, one for up
// to CHUNK of them, or else all. The others would only add zeros, and waste registers.
template <int LEVELS>
struct entry_sum {
    sum_tree tree;
    real chain = 0;

    __device__ entry_sum() { tree_clear(&tree); }
    __device__ void add(real a, real b) { chain = lane_fma(a, b, chain); }
    __device__ void end_chunk(int64_t chunk) {
        if (LEVELS > 0) {
            tree_add(&tree, chain, LEVELS > 1 ? chunk : 0);
            chain = 0;
        }
    }
    __device__ real total() const {
        return LEVELS > 1 ? tree_total(&tree) : lane_canonical(LEVELS > 0 ? tree.level[0] : chain);
    }
};

INLINE int chunk_length(int64_t inner, int64_t chunk) {
    return (int)min(inner - chunk * CHUNK, (int64_t)CHUNK);
}

} // namespace PRECISION

#endif
