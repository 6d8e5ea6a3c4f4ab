// Copies a block's matrices between global memory and grids of patches. An address in a grid costs
// several times what the copy does. So a thread keeps to one place in a patch while it goes down a
// matrix and through the matrices, and an operand that is laid out like another goes along with it.
#ifndef BSVD_CUDA_BACKWARD_PATCH_STAGE_CUH
#define BSVD_CUDA_BACKWARD_PATCH_STAGE_CUH

#include <algorithm>

#include "batch/element.h"
#include "cuda/backward/patch.cuh"
#include "cuda/runtime/index.cuh"

namespace PRECISION {

// Where an operand lies in a matrix's slot of shared memory, in bytes.
struct grid_place {
    int offset;
    axis rows, cols;
};

// The quick methods need reals, one batch dimension, and offsets of 32 bits within a block.
enum copy_method { NOT_AT_ALL, BY_PIECES, BY_REALS, SLOWLY };

// `inner` is the side along which global addresses lie closer. A line runs along it, and a band is
// a number of lines that fills whole patches, or else all of them.
struct patch_copy {
    copy_method method;
    real *data, *twin; // the twin may be null
    bsvd_dtype dtype;
    int offset, twin_offset; // the twin's is from the first's
    axis inner, outer;
    int64_t inner_stride, outer_stride; // in elements
    int64_t batch_stride[BSVD_MAX_BATCH_DIMS];
    int width;          // the elements that one access takes
    small_divisor line; // the accesses of a line
    int lines, band, band_accesses, band_bytes;

    // `span` threads share each of `together` matrices. Neighbours take neighbouring addresses.
    bool batch_innermost;
    int span, together;
    small_divisor neighbours;
};

// The part of a batch that one block works on.
struct block_share {
    int64_t first;
    int count;
    char *slots;
    int slot_bytes;
};

// How a block is made up.
struct patch_block {
    int side, matrices, threads;
};

inline copy_method method_for(const patch_copy &x, int length, int dims, patch_block block) {
    const double reach = fabs((double)x.inner_stride * length) +
                         fabs((double)x.outer_stride * x.lines) +
                         fabs((double)x.batch_stride[0] * (block.matrices + block.threads));
    if (x.dtype != REAL_DTYPE || dims > 1 || reach > INT32_MAX)
        return SLOWLY;
    const bool whole = x.inner.step == REAL_BYTES && length % VECTOR == 0 &&
                       (block.side % VECTOR == 0 || x.inner.jump == 0);
    const bool aligned = x.inner_stride == 1 && x.outer_stride % VECTOR == 0 &&
                         x.batch_stride[0] % VECTOR == 0 && (uintptr_t)x.data % PIECE_BYTES == 0;
    return whole && aligned ? BY_PIECES : BY_REALS;
}

// Gives a band as many lines as its threads can take at once.
inline void share_out(patch_copy &x, patch_block block) {
    const int sharing = x.batch_innermost ? block.threads / block.matrices : block.threads;
    const int patches = std::max(1, sharing / (block.side * x.line.value));
    const bool has_gaps = x.lines > CHUNK && CHUNK % block.side != 0;
    x.band = has_gaps ? x.lines : std::min(patches * block.side, x.lines);
    x.band_accesses = x.band * x.line.value;
    x.band_bytes = x.band * x.outer.step + patches * x.outer.jump;
    x.span = std::min(sharing, x.band_accesses);
    x.together = x.batch_innermost ? block.matrices : block.threads / x.span;
    x.neighbours = small_divisor_of(x.batch_innermost ? x.together : x.span);
}

inline patch_copy plan_patch_copy(const operand &x, const batch_shape &batch, grid_place at,
                                  patch_block block) {
    patch_copy plan = {};
    if (!x.data)
        return plan;
    const bool by_rows = rows_are_inner(x);
    const int length = (int)(by_rows ? x.rows : x.cols);
    plan.data = (real *)x.data;
    plan.dtype = x.dtype;
    plan.offset = at.offset;
    plan.inner = by_rows ? at.rows : at.cols;
    plan.outer = by_rows ? at.cols : at.rows;
    plan.lines = (int)(by_rows ? x.cols : x.rows);
    plan.inner_stride = by_rows ? x.row_stride : x.col_stride;
    plan.outer_stride = plan.lines == 1 ? 0 : by_rows ? x.col_stride : x.row_stride;
    memcpy(plan.batch_stride, x.batch_stride, batch.dims * sizeof(int64_t));
    plan.method = method_for(plan, length, batch.dims, block);
    plan.width = plan.method == BY_PIECES ? VECTOR : 1;
    plan.line = small_divisor_of(length / plan.width);
    plan.batch_innermost = batch_is_inner(x, batch);
    share_out(plan, block);
    return plan;
}

// Makes `second` the twin of `first` if they are alike. Their grids must have the same axes.
inline void pair_up(patch_copy &first, patch_copy &second) {
    const bool alike =
        first.method == second.method && first.inner.step == second.inner.step &&
        first.inner_stride == second.inner_stride && first.outer_stride == second.outer_stride &&
        memcmp(first.batch_stride, second.batch_stride, sizeof first.batch_stride) == 0;
    if (!alike || first.method == SLOWLY)
        return;
    first.twin = second.data;
    first.twin_offset = second.offset - first.offset;
    second.method = NOT_AT_ALL;
}

// Calls `visit` with the first matrix, the byte in the slot, and the inner and outer index of each
// place that is this thread's.
template <int SIDE, typename Visit>
INLINE void each_place(const patch_copy &x, int count, Visit visit) {
    const int far = (int)threadIdx.x / x.neighbours,
              near = (int)threadIdx.x - far * x.neighbours.value;
    const int matrix = x.batch_innermost ? near : far;
    int e = x.batch_innermost ? far : near;
    if (matrix >= min(x.together, count) || e >= x.span)
        return;
#pragma unroll 1
    do {
        int outer = e / x.line;
        const int inner = (e - outer * x.line.value) * x.width;
        int byte = x.offset + offset_along_chunks<SIDE>(x.inner, inner) +
                   offset_along_chunks<SIDE>(x.outer, outer);
#pragma unroll 1
        do {
            visit(matrix, byte, inner, outer);
            byte += x.band_bytes;
            outer += x.band;
        } while (outer < x.lines);
        e += x.span;
    } while (e < x.band_accesses);
}

template <direction WAY, int SIDE, typename Piece, bool TWINS>
INLINE void copy_pieces(const patch_copy &x, block_share share) {
    const int stride = (int)x.batch_stride[0];
    real *first = x.data + share.first * stride, *twin = x.twin + share.first * stride;
    // Or else the compiler forms each address from the start of the batch, in 64 bits.
    asm("" : "+l"(first), "+l"(twin));
    __builtin_assume(__isGlobal(first));
    each_place<SIDE>(x, share.count, [&](int matrix, int byte, int inner, int outer) {
        char *near = share.slots + matrix * share.slot_bytes + byte;
        const char *end = share.slots + share.count * share.slot_bytes;
        int far = matrix * stride + inner * (int)x.inner_stride + outer * (int)x.outer_stride;
        // `near` ends past the slots, so it is compared as an offset in shared memory, of 32 bits.
#pragma unroll 1
        do {
            copy_piece<WAY>((Piece *)near, (Piece *)(first + far));
            if (TWINS && x.twin)
                copy_piece<WAY>((Piece *)(near + x.twin_offset), (Piece *)(twin + far));
            near += x.together * share.slot_bytes;
            far += x.together * stride;
        } while ((int)__cvta_generic_to_shared(near) < (int)__cvta_generic_to_shared(end));
    });
}

// Each of these two copies the operands that the other does not. A load may still be in flight on
// return.
template <direction WAY, int SIDE, bool TWINS>
INLINE void copy_if_quick(const patch_copy &x, block_share share) {
    if (x.method == BY_PIECES)
        copy_pieces<WAY, SIDE, int4, TWINS>(x, share);
    else if (x.method == BY_REALS)
        copy_pieces<WAY, SIDE, real, TWINS>(x, share);
}

template <direction WAY, int SIDE>
INLINE void copy_if_slow(const patch_copy &x, const batch_index &batch, block_share share) {
    if (x.method != SLOWLY)
        return;
    each_place<SIDE>(x, share.count, [&](int matrix, int byte, int inner, int outer) {
#pragma unroll 1
        for (; matrix < share.count; matrix += x.together) {
            real *near = (real *)(share.slots + matrix * share.slot_bytes + byte);
            const int64_t far = batch_offset(batch, x.batch_stride, share.first + matrix) +
                                inner * x.inner_stride + outer * x.outer_stride;
            if (!is_half(x.dtype))
                copy_piece<WAY>(near, x.data + far);
            else if (WAY == LOAD)
                *near = load_element(x.data, x.dtype, far);
            else
                store_element(x.data, x.dtype, far, *near);
        }
    });
}

} // namespace PRECISION

#endif
