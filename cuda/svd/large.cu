// The SVD of more than WARP_SIDE columns: factor/large/svd.h by a block. The blocks stay, and each
// takes one matrix after another, so only as many matrices need room as the card works on at once.
// If a few streamed matrices leave blocks to spare, each gets a cluster for its products.
#include "cuda/io/view.cuh"
#include "cuda/runtime/launchers.cuh"
#include "factor/large/completion.h"
#include "factor/large/finish.h"
#include "factor/large/svd.h"

namespace PRECISION {
namespace {

constexpr int MOST_THREADS = 512;

struct large_params {
    int64_t first_block;
    svd_task task;
    view a, w, s, v;
    const real *outer_largest;
    int32_t *status;
    real *slots;
    bool vectors_are_shared;
    int64_t first, end; // the matrices of this launch
};

// A kernel is compiled for matrices of one pitch, its SIDE, which saves much arithmetic on
// addresses. It has the vectors in shared memory, and with them the hot matrix, or from
// STREAMED_SIDE on the stage of its products. The kernel for ANY_SIDE takes other hot matrices that
// fit there. The FALLBACK, for what does not fit, has at most the vectors there. The rest is in a
// block's slot of the workspace.
constexpr int STREAMED_SIDE = 256, ANY_SIDE = 0, FALLBACK = -1;

// The pitch for which a slot has room.
CONSTEXPR int side_for(int m, int n) {
    if (blocking_for(m, n) == STREAMED)
        return n <= STREAMED_SIDE ? STREAMED_SIDE : MAX_SHORT_SIDE;
    return round_up(n, WARP);
}

CONSTEXPR int pitch_for(int n, int side) {
    return side == FALLBACK ? round_up(n, STRIP) : side == ANY_SIDE ? padded(n) : side;
}

// With room for an odd pitch, when it holds a factor by columns.
CONSTEXPR int cold_size(int m, int n) {
    return (round_up(m, blocking_for(m, n) == STREAMED ? (int)STRIP : PADDING) + 1) *
           side_for(m, n);
}

CONSTEXPR int slot_size(int m, int n) {
    const int pitch = side_for(m, n);
    const blocking how = blocking_for(m, n);
    return round_up(
        4 * cold_size(m, n) + wide_weights_size(pitch, how) + vectors_size(m, pitch, how), WARP);
}

// The rows of a matrix in shared memory start in different banks. The stage lies over the vectors'
// scratch, which no staged product needs.
template <int SIDE>
INLINE svd_space lay_out(const large_params &p, int slot_number) {
    extern __shared__ int4 dynamic_shared[];
    unsigned address = (unsigned)__cvta_generic_to_shared(dynamic_shared);
    asm("" : "+r"(address)); // or the compiler would work it out again in every step
    real *shared = (real *)__cvta_shared_to_generic(address);
    const int m = (int)p.a.x.rows, n = (int)p.a.x.cols, size = cold_size(m, n);
    __builtin_assume(SIDE <= 0 || n <= SIDE);
    const int pitch = pitch_for(n, SIDE);
    real *slot = p.slots + (int64_t)slot_number * slot_size(m, n);
    const auto cold = [&](int place) { return row_major{slot + place * size, pitch}; };
    const blocking how = SIDE == FALLBACK       ? blocking_for(m, n)
                         : SIDE == BLOCK_SIDE   ? UNBLOCKED
                         : SIDE < STREAMED_SIDE ? BLOCKED
                                                : STREAMED;
    svd_space space = {
        m, n, how, cold(3), {cold(0), cold(1), cold(2)}, {shared, pitch}, slot + 4 * size, 0};
    if (SIDE >= STREAMED_SIDE) {
        space.stage = PARTIALS * pitch;
    } else if (SIDE != FALLBACK) {
        space.hot = {shared + vectors_size(m, pitch, how), pitch + RUN};
    } else if (!p.vectors_are_shared) {
        space.vectors.data = space.wide_weights + wide_weights_size(pitch, space.how);
    }
    return space;
}

// The threads go along the rows or the columns, as the input lies.
OUTLINE void load_matrix(team_t team, row_major into, const view &from, int64_t matrix) {
    const operand x = from.x;
    const int m = (int)x.rows, n = (int)x.cols, runs = padded(n) / PADDING;
    const int64_t start = from.start(matrix);
    const bool by_columns = rows_are_inner(x);
    FOR_GRID(outer, inner, team, by_columns ? runs : padded(m), by_columns ? padded(m) : runs, 1,
             1) {
        const int i = by_columns ? inner : outer, j = (by_columns ? outer : inner) * PADDING;
        real entries[PADDING];
        const auto read = [&](bsvd_dtype type) {
            UNROLL
            for (int c = 0; c < PADDING; c++)
                entries[c] = load_element(x.data, type,
                                          start + min(i, m - 1) * x.row_stride +
                                              min(j + c, n - 1) * x.col_stride);
        };
        if (is_half(x.dtype))
            read(x.dtype);
        else
            read(REAL_DTYPE);
        UNROLL
        for (int c = 0; c < PADDING; c++)
            entries[c] = i < m && j + c < n ? entries[c] : 0;
        store_run(row_of(into, i) + j, entries, PADDING);
    }
    team_sync(team);
}

// Writes the entries in the order that they have in the output. A thread reads several before it
// writes any. `signs` has one for each column, or is null.
OUTLINE void store_tile(team_t team, tile from, const real *signs, const view &into, int64_t matrix,
                        int first_row, int first_col) {
    constexpr int LINES = 8;
    const operand x = into.x;
    const int64_t start = into.start(matrix) + first_row * x.row_stride + first_col * x.col_stride;
    const bool by_columns = rows_are_inner(x);
    const int lines = by_columns ? from.cols : from.rows,
              length = by_columns ? from.rows : from.cols;
    FOR_GRID(first, along, team, x.data ? lines : 0, length, LINES, 1) {
        const auto row = [&](int l) { return by_columns ? along : min(first + l, lines - 1); };
        const auto col = [&](int l) { return by_columns ? min(first + l, lines - 1) : along; };
        real entries[LINES];
        UNROLL
        for (int l = 0; l < LINES; l++)
            entries[l] = AT(from, row(l), col(l));
        UNROLL
        for (int l = 0; l < LINES && signs; l++)
            apply_sign(signs[col(l)], &entries[l], 1);
        UNROLL
        for (int l = 0; l < LINES; l++)
            if (first + l < lines)
                store_element(x.data, x.dtype,
                              start + row(l) * x.row_stride + col(l) * x.col_stride, entries[l]);
    }
    team_sync(team);
}

// There is no room for copies of the factors, so this finds the determinants after they are stored,
// and stores their last columns again.
INLINE void store_as_rotations(team_t team, const svd_state &st, const large_params &p,
                               int64_t matrix) {
    const int n = st.v.cols;
    const tile last_w = tile_part(st.w, 0, n - 1, n, 1), last_v = tile_part(st.v, 0, n - 1, n, 1);
    const tile saved_w = tile_of(st.scratch, n, 1, n), saved_v = tile_of(st.scratch + n, n, 1, n);
    tile_copy(team, saved_w, last_w);
    tile_copy(team, saved_v, last_v);
    const real of_w = orientation(team, st.w), of_v = orientation(team, st.v);
    tile_copy(team, last_w, saved_w);
    tile_copy(team, last_v, saved_v);
    make_rotations(team, &st, of_w, of_v);
    store_tile(team, last_w, nullptr, p.v, matrix, 0, n - 1);
    store_tile(team, last_v, nullptr, p.w, matrix, 0, n - 1);
    store_tile(team, tile_of(st.values + n - 1, 1, 1, 1), nullptr, p.s, matrix, n - 1, 0);
}

OUTLINE void complete(team_t team, svd_space space, completion missing) {
    if (missing.found_cols > 0)
        complete_basis(team, space, missing);
}

// From W in `hot` and U in cold[2], both by columns with an odd pitch, to the outputs. One copy of
// this serves every kernel.
OUTLINE void finish(const large_params &p, svd_space space, svd_outcome outcome, int64_t matrix) {
    const team_t team = whole_block();
    const int m = space.m, n = space.n;
    svd_state st;
    st.w = tile_of(space.hot.data, n, n, n | 1);
    st.v = tile_of(space.cold[2].data, m, n, m | 1);
    st.values = vector_in(&space, SQUARES_OF_W);
    st.scratch = vector_in(&space, PANELS);
    st.outer_largest = p.outer_largest ? p.outer_largest + matrix : nullptr;
    svd_task task = p.task;
    task.is_signed = false;
    complete(team, space, find_large_values(team, &st, &task, outcome));

    // Where nothing more is made of the factors, they get their signs as they are stored.
    real *signs = nullptr;
    if ((task.needs_w || task.needs_v) && !task.any_signs && !p.task.is_signed && p.w.x.cols == n &&
        !st.input.not_finite) {
        const svd_task mirrored = task_mirrored(task);
        signs = st.scratch;
        task.any_signs = true;
        team_sync(team);
        FOR_SHARE(j, team, n) { signs[j] = sign_for_column(&st, &mirrored, j); }
    }
    const real status = finish_large(team, &st, &task);
    if (p.status && team.rank == 0)
        p.status[matrix] = (int32_t)status;
    store_tile(team, st.w, signs, p.v, matrix, 0, 0);
    store_tile(team, tile_of(st.values, n, 1, n), nullptr, p.s, matrix, 0, 0);
    store_tile(team, st.v, signs, p.w, matrix, 0, 0);

    const tile extra = tile_of(space.cold[1].data, m, (int)p.w.x.cols - n, m | 1);
    if (extra.cols > 0) {
        complete(team, space, missing_extra_columns(&st, extra));
        finish_extra_columns(team, &st, &task, extra);
        store_tile(team, extra, nullptr, p.w, matrix, 0, n);
    }
    if (p.task.is_signed && !st.input.not_finite)
        store_as_rotations(team, st, p, matrix);
}

// The output `w` may be the very memory of `a`.
template <int SIDE>
__global__ void __launch_bounds__(MOST_THREADS)
    svd_large_kernel(const __grid_constant__ large_params p) {
    const int blocks = SIDE >= STREAMED_SIDE ? cluster_size() : 1, place = (int)blockIdx.x / blocks;
    if (blocks > 1 && cluster_rank() > 0) {
        while (share_product()) {
        }
        return;
    }
    for (int64_t matrix = p.first + place; matrix < p.end; matrix += gridDim.x) {
        const team_t team = whole_block();
        svd_space space = lay_out<SIDE>(p, place);
        load_matrix(team, space.cold[0], p.a, matrix);
        const svd_outcome outcome =
            decompose_matrix(team, &space, p.task.max_sweeps, {nullptr, space.m | 1},
                             {space.hot.data, space.n | 1}, vector_in(&space, SQUARES_OF_W));
        finish(p, space, outcome, matrix);
    }
    if (blocks > 1)
        multiply_staged({}, C_IS_AB);
}

int least_threads(int m, int n) {
    return blocking_for(m, n) == STREAMED ? side_for(m, n) : round_up(n + n / 4, WARP);
}

struct kernel_choice {
    void (*kernel)(large_params);
    int shared_bytes;
    bool is_staged;
};

kernel_choice choose_kernel(int m, int n) {
    constexpr int STATIC_BYTES = 1 << 10, BYTES = sizeof(real);
    const int room = (most_shared_bytes() - STATIC_BYTES) / BYTES, side = side_for(m, n);
    const blocking how = blocking_for(m, n);
    const bool is_staged = how == STREAMED;
    const auto reals_for = [&](int pitch) {
        const int vectors = vectors_size(m, pitch, how);
        return is_staged ? std::max(vectors, PARTIALS * pitch + STAGE_SIZE)
                         : vectors + padded(m) * (pitch + RUN);
    };
    const auto fixed = kernel_of<large_params, SVD_BLOCK>(
        find_exact_class(SVD_BLOCK, 0, side), [](auto c) { return svd_large_kernel<c.COLS>; });
    if (fixed && reals_for(side) <= room)
        return {fixed, reals_for(side) * BYTES, is_staged};
    if (how == BLOCKED && reals_for(padded(n)) <= room)
        return {svd_large_kernel<ANY_SIDE>, reals_for(padded(n)) * BYTES, false};
    const int least = vectors_size(m, pitch_for(n, FALLBACK), how);
    return {svd_large_kernel<FALLBACK>, least <= room ? least * BYTES : 0, false};
}

// Gives each of the matrices the largest cluster with which they all run at once. Returns false,
// and launches nothing, if that is a single block.
bool launch_clusters(const kernel_choice &chosen, large_params &p, int processors,
                     cudaStream_t stream, cudaError_t *error) {
    constexpr int MOST_BLOCKS = 8; // which every GPU with clusters allows
    cudaFuncAttributes compiled = {};
    *error = cudaFuncGetAttributes(&compiled, chosen.kernel);
    cudaLaunchAttribute cluster = {};
    cluster.id = cudaLaunchAttributeClusterDimension;
    for (int blocks = (int)std::min<int64_t>(MOST_BLOCKS, processors / p.end);
         blocks > 1 && compiled.ptxVersion >= 90 && *error == cudaSuccess; blocks--) {
        cluster.val.clusterDim = {(unsigned)blocks, 1, 1};
        const cudaLaunchConfig_t config = {(unsigned)p.end * blocks,
                                           MOST_THREADS,
                                           (size_t)chosen.shared_bytes,
                                           stream,
                                           &cluster,
                                           1};
        int at_once = 0;
        *error = cudaOccupancyMaxActiveClusters(&at_once, chosen.kernel, &config);
        if (*error == cudaSuccess && at_once >= p.end) {
            *error = cudaLaunchKernelEx(&config, chosen.kernel, p);
            return true;
        }
    }
    return *error != cudaSuccess;
}

} // namespace

// Slots enough for the largest GPU, and room to align them. A larger batch never needs more for
// each matrix.
int64_t svd_large_workspace(int64_t m, int64_t n, int64_t count, int64_t spare) {
    constexpr int64_t FIXED_REALS = (768 << 20) / sizeof(real),
                      THREADS_AT_ONCE = 192 * MOST_THREADS;
    if (count == 0)
        return 0;
    const int64_t slot = slot_size((int)m, (int)n),
                  slots = THREADS_AT_ONCE / least_threads((int)m, (int)n);
    return std::min(
        {slot + VECTOR, divide_up(slots * slot + VECTOR, count), FIXED_REALS / count + spare});
}

cudaError_t svd_large(const svd_job &job, real *memory, int64_t spare, cudaStream_t stream) {
    const int m = (int)job.a.rows, n = (int)job.a.cols;
    const kernel_choice chosen = choose_kernel(m, n);
    int claimed = 0, device = 0, processors = 0, blocks_each = 0;
    cudaError_t error = claim_shared_memory(chosen.kernel, &claimed);
    if (error == cudaSuccess)
        error = cudaGetDevice(&device);
    if (error == cudaSuccess)
        error = cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, device);
    if (error == cudaSuccess)
        error = cudaOccupancyMaxActiveBlocksPerMultiprocessor(
            &blocks_each, chosen.kernel, least_threads(m, n), chosen.shared_bytes);
    if (error != cudaSuccess)
        return error;

    // A multiprocessor has registers for MOST_THREADS. Its blocks share them out.
    const int64_t count = job.batch.count;
    const int64_t slots = std::min(
        count, (svd_large_workspace(m, n, count, spare) * count - VECTOR) / slot_size(m, n));
    blocks_each = std::min(blocks_each, MOST_THREADS / least_threads(m, n));
    blocks_each = (int)std::clamp<int64_t>(blocks_each, 1, divide_up(slots, processors));
    const int threads = std::min(round_down(MOST_THREADS / blocks_each, WARP),
                                 chosen.is_staged ? MOST_THREADS : round_up(4 * n, WARP));

    real *aligned = memory + -(uintptr_t)memory % sizeof(int4) / sizeof(real);
    large_params p = {0,
                      job.task,
                      view_of(job.a, job.batch),
                      view_of(job.w, job.batch),
                      view_of(job.s, job.batch),
                      view_of(job.v, job.batch),
                      (const real *)job.outer_largest,
                      job.status,
                      aligned,
                      chosen.shared_bytes > 0,
                      0,
                      count};
    if (chosen.is_staged && slots == count &&
        launch_clusters(chosen, p, processors, stream, &error))
        return error;

    // Blocks that start together share what the instruction cache holds, and then drift apart. With
    // many on a multiprocessor, fresh launches make a long batch up to 1.5 times as fast.
    constexpr int TURNS_IN_STEP = 3;
    const int64_t blocks = std::min<int64_t>(slots, processors * blocks_each);
    const int64_t turns = divide_up(count, blocks);
    const int64_t launches = blocks_each > 2 ? divide_up(turns, TURNS_IN_STEP) : 1;
    for (int64_t i = 1; i <= launches && error == cudaSuccess; i++, p.first = p.end) {
        p.end = std::min(count, i * turns / launches * blocks);
        error = launch(chosen.kernel, p, blocks, threads, chosen.shared_bytes, stream);
    }
    return error;
}

} // namespace PRECISION
