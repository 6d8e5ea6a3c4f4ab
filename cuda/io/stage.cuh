// Copies a warp's matrices between global and shared memory. The threads of a warp take addresses
// that are neighbours in global memory, whatever the layout, and the kernel then reads its matrix
// from shared memory in the order that it likes. A whole block of THREADS can stand in for the
// warp.
#ifndef BSVD_CUDA_IO_STAGE_CUH
#define BSVD_CUDA_IO_STAGE_CUH

#include "batch/element.h"
#include "cuda/io/piece.cuh"
#include "cuda/runtime/index.cuh"

namespace PRECISION {

// Where an operand lies in a warp's shared memory, in reals.
struct placement {
    int offset, pitch; // of the first matrix, and from one to the next
    int row_step, col_step;
};

// An operand, ready to be copied. `inner` is the side along which global addresses lie closer.
struct staged {
    real *data;
    bsvd_dtype dtype;
    placement at;
    bool dense;      // the batch is one run of memory
    bool plain;      // and a matrix has the same steps in shared memory
    bool vectors;    // and a copy in pieces of 16 bytes will do
    bool even_steps; // a thread's entries of a dense matrix are evenly spaced there, in eights
    bool across;     // the batch is innermost
    bool direct;     // and so each thread may as well fetch its own matrix: see per_thread.cuh
    int span_shift;
    int inner_step, outer_step;
    small_divisor size, inner;
    int64_t inner_stride, outer_stride, row_stride, col_stride;
    int64_t batch_stride[BSVD_MAX_BATCH_DIMS];
};

// Plans the copy of `matrices` matrices by so many threads.
inline staged stage_plan(const operand &x, const batch_shape &batch, placement at, int matrices,
                         int threads = WARP) {
    const bool by_rows = rows_are_inner(x);
    const int size = (int)(x.rows * x.cols), inner = (int)(by_rows ? x.rows : x.cols);
    staged plan = {};
    plan.data = (real *)x.data;
    plan.dtype = x.dtype;
    plan.at = at;
    plan.size = small_divisor_of(size);
    plan.inner = small_divisor_of(inner);
    plan.inner_step = by_rows ? at.row_step : at.col_step;
    plan.outer_step = by_rows ? at.col_step : at.row_step;
    plan.inner_stride = by_rows ? x.row_stride : x.col_stride;
    plan.outer_stride = by_rows ? x.col_stride : x.row_stride;
    plan.row_stride = x.row_stride;
    plan.col_stride = x.col_stride;
    memcpy(plan.batch_stride, x.batch_stride, sizeof plan.batch_stride);

    plan.dense = batch.dims == 1 && (batch.count == 1 || x.batch_stride[0] == size) &&
                 (inner == 1 || plan.inner_stride == 1) &&
                 (inner == size || plan.outer_stride == inner);
    plan.plain = plan.dense && (inner == 1 || plan.inner_step == 1) &&
                 (inner == size || plan.outer_step == inner);
    plan.vectors = plan.plain &&
                   (at.pitch == size ? matrices * size : size | at.pitch) % VECTOR == 0 &&
                   at.offset % VECTOR == 0 && (uintptr_t)x.data % PIECE_BYTES == 0;

    plan.even_steps = size > 0 && threads % inner == 0 && size % (8 * threads) == 0;

    // Otherwise 2^span_shift threads share a matrix: few if the batch is innermost, else many.
    plan.across = !plan.dense && batch_is_inner(x, batch);
    const int span = plan.across ? threads / (2 * matrices - 1) + 1 : size;
    while (1 << plan.span_shift < span && 1 << plan.span_shift < threads)
        plan.span_shift++;
    return plan;
}

template <direction WAY, int THREADS>
INLINE void copy_dense(const staged &x, int64_t first, int count, real *shared, int thread) {
    real *global = x.data + first * x.size.value;
    const int total = count * x.size.value, padding = x.at.pitch - x.size.value;
    if (x.vectors && total % VECTOR == 0) {
#pragma unroll 2
        for (int e = thread * VECTOR; e < total; e += THREADS * VECTOR)
            copy_piece<WAY>((int4 *)(shared + e + e / x.size * padding), (int4 *)(global + e));
        return;
    }
    if (x.plain) {
#pragma unroll 2
        for (int e = thread; e < total; e += THREADS)
            copy_piece<WAY>(shared + e + e / x.size * padding, global + e);
        return;
    }
    // What the end of a line, and the end of a matrix, add to the steps along the line.
    const int line_jump = x.outer_step - x.inner.value * x.inner_step;
    const int matrix_jump = x.at.pitch - x.size.value / x.inner * x.outer_step;
    if (x.even_steps) {
        const int step = THREADS * x.inner_step + THREADS / x.inner * line_jump;
        shared += thread * x.inner_step + thread / x.inner * line_jump;
        global += thread;
#pragma unroll 1
        for (int left = count; left > 0; left--, shared += matrix_jump) {
#pragma unroll 1
            for (int e = 0; e < x.size.value; e += 8 * THREADS, global += 8 * THREADS) {
                UNROLL
                for (int turn = 0; turn < 8; turn++, shared += step)
                    copy_piece<WAY>(shared, global + turn * THREADS);
            }
        }
        return;
    }
#pragma unroll 4
    for (int e = thread; e < total; e += THREADS)
        copy_piece<WAY>(shared +
                            (e * x.inner_step + e / x.inner * line_jump + e / x.size * matrix_jump),
                        global + e);
}

template <direction WAY, int THREADS>
INLINE void copy_strided(const staged &x, const batch_index &batch, int64_t first, int count,
                         real *shared, int thread) {
    const int span = 1 << x.span_shift, together = THREADS >> x.span_shift;
#pragma unroll 1
    for (int e = thread & (span - 1); e < x.size.value; e += span) {
        const int outer = e / x.inner, inner = e - outer * x.inner.value;
        int matrix = thread >> x.span_shift;
        real *near = shared + matrix * x.at.pitch + inner * x.inner_step + outer * x.outer_step;
        real *far = x.data + inner * x.inner_stride + outer * x.outer_stride;
        if (batch.dims == 1) {
            far += (first + matrix) * x.batch_stride[0];
#pragma unroll 2
            for (; matrix < count; matrix += together) {
                copy_piece<WAY>(near, far);
                near += together * x.at.pitch;
                far += together * x.batch_stride[0];
            }
        }
#pragma unroll 1
        for (; matrix < count; matrix += together, near += together * x.at.pitch)
            copy_piece<WAY>(near, far + batch_offset(batch, x.batch_stride, first + matrix));
    }
}

// The same where the batch is innermost, so that a thread stays with one matrix.
template <direction WAY, int THREADS>
INLINE void copy_across(const staged &x, const batch_index &batch, int64_t first, int count,
                        real *shared, int thread) {
    const int span = 1 << x.span_shift, together = THREADS >> x.span_shift;
#pragma unroll 1
    for (int matrix = thread & (together - 1); matrix < count; matrix += together) {
        real *near = shared + matrix * x.at.pitch;
        real *far = x.data + batch_offset(batch, x.batch_stride, first + matrix);
#pragma unroll 4
        for (int e = (thread << x.span_shift) / THREADS; e < x.size.value; e += span) {
            const unsigned outer = e / x.inner, inner = e - outer * x.inner.value;
            copy_piece<WAY>(near + (inner * x.inner_step + outer * x.outer_step),
                            far + inner * x.inner_stride + outer * x.outer_stride);
        }
    }
}

// 16-bit elements pass through registers, to be converted.
template <direction WAY, int THREADS>
INLINE void copy_halves(const staged &x, const batch_index &batch, int64_t first, int count,
                        real *shared, int thread) {
#pragma unroll 1
    for (int index = thread; index < count * x.size.value; index += THREADS) {
        const int matrix = index / x.size, e = index - matrix * x.size.value;
        const int outer = e / x.inner, inner = e - outer * x.inner.value;
        real &near = shared[matrix * x.at.pitch + inner * x.inner_step + outer * x.outer_step];
        const int64_t far = batch_offset(batch, x.batch_stride, first + matrix) +
                            inner * x.inner_stride + outer * x.outer_stride;
        if (WAY == LOAD)
            near = load_element(x.data, x.dtype, far);
        else
            store_element(x.data, x.dtype, far, near);
    }
}

// The part of a batch that one warp works on.
struct warp_share {
    int64_t first;
    int count;
    real *shared;
};

// Copies those of the first `count` operands that are present. The whole warp calls this, and it
// acts as a barrier.
template <direction WAY, int THREADS = WARP, int COUNT>
INLINE void stage(const staged (&operands)[COUNT], const batch_index &batch, warp_share share,
                  int count = COUNT) {
    const int thread = (int)threadIdx.x % THREADS;
    sync_threads<THREADS>();
#pragma unroll 1
    for (int k = 0; k < count; k++) {
        const staged &x = operands[k];
        if (!x.data || x.direct)
            continue;
        real *shared = share.shared + x.at.offset;
        if (is_half(x.dtype))
            copy_halves<WAY, THREADS>(x, batch, share.first, share.count, shared, thread);
        else if (x.dense)
            copy_dense<WAY, THREADS>(x, share.first, share.count, shared, thread);
        else if (x.across)
            copy_across<WAY, THREADS>(x, batch, share.first, share.count, shared, thread);
        else
            copy_strided<WAY, THREADS>(x, batch, share.first, share.count, shared, thread);
    }
    if (WAY == LOAD)
        wait_for_loads<THREADS>();
}

// What a fused kernel is told: each warp takes `matrices` of the batch.
template <int INPUTS, int OUTPUTS>
struct staged_batch {
    batch_index batch;
    int matrices;
    int warp_reals; // of shared memory
    int32_t *status;
    staged inputs[INPUTS], outputs[OUTPUTS];
};

// The count is 0 or less for a warp past the end of the batch.
template <int THREADS = WARP, int INPUTS, int OUTPUTS>
INLINE warp_share share_of(const staged_batch<INPUTS, OUTPUTS> &io, int64_t first_block) {
    extern __shared__ int4 dynamic_shared[];
    const int warp = (int)threadIdx.x / THREADS;
    const int64_t first =
        ((first_block + blockIdx.x) * (blockDim.x / THREADS) + warp) * io.matrices;
    const int64_t left = io.batch.count - first;
    return {first, left < io.matrices ? (int)left : io.matrices,
            (real *)dynamic_shared + warp * io.warp_reals};
}

// Launches with up to `most_warps` warps in a block, as shared memory allows.
template <typename Params>
cudaError_t launch_warps(void (*kernel)(Params), Params &params, int most_warps,
                         cudaStream_t stream) {
    const size_t warp_bytes = params.io.warp_reals * sizeof(real);
    int warps = most_warps;
    while (warps > 1 && warps * warp_bytes > SHARED_LIMIT)
        warps /= 2;
    const int64_t blocks = divide_up(params.io.batch.count, (int64_t)warps * params.io.matrices);
    return launch(kernel, params, blocks, warps * WARP, warps * warp_bytes, stream);
}

} // namespace PRECISION

#endif
