// The Householder QR of core/qr.h. A step has three phases: the dot products of one column with
// all, a thread to each chain; the reflector; and the update, a thread to each row. How many
// threads take part depends on the size, and changes no bit:
//
//   - part of a warp, with the matrix in shared memory, if that leaves room for many warps;
//   - a block, with the matrix in the caches, up to BLOCK_CHAINS chains;
//   - the whole card above that, with a launch for each phase.
#include "core/qr.h"
#include "each.cuh"
#include "per_group.cuh"
#include "reduce.cuh"
#include "workspace.cuh"

namespace PRECISION {
namespace {

constexpr int BLOCK_CHAINS = 256, BLOCK_THREADS = 256, WARP_TILE_BYTES = 16 << 10;

// `Index` is int where the matrix is small enough, which halves the arithmetic on addresses.
template <typename Index>
struct qr_shape {
    Index rows, chains;
    int chain_shift;

    // The sums that the warps leave for each column.
    __host__ __device__ Index partials() const { return (chains + WARP - 1) / WARP; }
};

template <typename Index>
qr_shape<Index> qr_shape_of(int64_t rows) {
    return {(Index)rows, (Index)chains_for(rows), __builtin_ctzll(chains_for(rows))};
}

// Chain `task` of all the columns' chains, over the rows below k, added up within the warp. The
// whole warp calls this.
template <typename Index>
INLINE void add_chains(reflectors q, qr_shape<Index> shape, int k, Index task, real *partials) {
    const Index j = task >> shape.chain_shift, chain = task & (shape.chains - 1);
    real sum = 0;
    if (j < q.count) {
        const real *x = q.y + k * (Index)q.pitch, *y = q.y + j * (Index)q.pitch;
#pragma unroll 4
        for (Index i = k + 1 + ((chain - k - 1) & (shape.chains - 1)); i < shape.rows;
             i += shape.chains)
            sum = lane_fma(x[i], y[i], sum);
    }
    sum = add_neighbours(sum, shape.chains < WARP ? (int)shape.chains : WARP, WHOLE_WARP);
    if (j < q.count && chain % WARP == 0)
        partials[j * shape.partials() + chain / WARP] = sum;
}

// Goes on adding neighbours, among the warps' sums.
template <typename Index>
INLINE void add_partials(team crew, real *partials, Index each, int cols, real *dots) {
    for (Index gap = 1; gap < each; gap *= 2) {
        for (Index at = crew.rank * 2 * gap; at < each * cols; at += crew.size * 2 * gap)
            partials[at] = partials[at] + partials[at + gap];
        team_sync(crew);
    }
    FOR_SHARE(j, crew, cols) { dots[j] = partials[j * each]; }
    team_sync(crew);
}

template <typename Index>
INLINE void update_row(reflectors q, int k, Index i, const real *__restrict__ weights) {
    real *__restrict__ entry = q.y + k * (Index)q.pitch + i;
    const real y = *entry = *entry * weights[k];
#pragma unroll 2
    for (int j = k + 1; j < q.count; j++) {
        entry += (Index)q.pitch;
        *entry = reflect_entry(*entry, y, weights[j]);
    }
}

// All of it, by one team. With one partial sum for each column, `partials` may be `dots`.
INLINE void factorise(team crew, reflectors q, qr_shape<int> shape, real *partials, real *dots,
                      real *r, real *largest) {
    survey seen = survey_start();
    for (int j = 0; j < q.count; j++) {
        const real *column = q.y + j * (int)q.pitch;
#pragma unroll 4
        FOR_SHARE(i, crew, shape.rows) { survey_column(&seen, column + i, 1); }
    }
    const real found = team_max(crew, largest_or_infinity(seen));
    if (crew.rank == 0)
        *largest = found;
    const scaling by = qr_scaling(found);
    for (int j = 0; j < q.count; j++) {
        real *column = q.y + j * (int)q.pitch;
#pragma unroll 4
        FOR_SHARE(i, crew, shape.rows) { scale_column(by, column + i, 1); }
    }
    team_sync(crew);

    for (int k = 0; k < q.count; k++) {
        for (int first = 0; first < q.count * shape.chains; first += crew.size)
            add_chains(q, shape, k, first + crew.rank, partials);
        team_sync(crew);
        if (partials != dots)
            add_partials(crew, partials, shape.partials(), q.count, dots);
        make_reflector(crew, q, k, dots, r);
        FOR_SHARE(below, crew, shape.rows - k - 1) { update_row(q, k, k + 1 + below, dots); }
        team_sync(crew);
    }
}

// ---- Part of a warp ----

struct warp_params {
    int64_t first_block;
    qr_shape<int> shape;
    team_layout teams;
    slot_tile y, dots;
    real *r, *largest;
    staged_batch<1, 1> io;
};

__global__ void __launch_bounds__(WARP) qr_warp_kernel(const __grid_constant__ warp_params p) {
    const warp_share share = share_of(p.io, p.first_block);
    stage<LOAD>(p.io.inputs, p.io.batch, share);
    const membership me = join_team(p.teams, share);
    const int64_t matrix = share.first + me.matrix;
    real *dots = tile_in(me, p.dots).data;
    factorise(me.crew, {tile_in(me, p.y).data, p.y.pitch, p.y.cols}, p.shape, dots, dots,
              p.r + matrix * p.y.cols * p.y.cols, p.largest + matrix);
    stage<STORE>(p.io.outputs, p.io.batch, share);
}

cudaError_t qr_in_warps(const operand &a, const batch_shape &batch, const qr_arrays &out,
                        bool keeps_q, cudaStream_t stream) {
    warp_params p = {};
    p.shape = qr_shape_of<int>(a.rows);
    p.y = add_tile(p.teams, a.rows, a.cols);
    p.dots = add_tile(p.teams, a.cols, 1);
    p.r = out.r;
    p.largest = out.largest;
    form_teams(p.io, p.teams, batch, nullptr, p.shape.chains, p.shape.chains, 1);
    const operand y = dense_operand(keeps_q ? out.y : nullptr, batch, a.rows, a.cols);
    p.io.inputs[0] = plan_in_slot(a, batch, p.y, p.teams, p.io.matrices);
    p.io.outputs[0] = plan_in_slot(y, batch, p.y, p.teams, p.io.matrices);
    return launch_warps(qr_warp_kernel, p, 1, stream);
}

// ---- A block, or the whole card ----

struct qr_params {
    int64_t first_block;
    view a;
    qr_shape<int64_t> shape;
    qr_arrays out;
    int k;
    divisor blocks_each; // of a matrix

    __device__ int cols() const { return (int)a.x.cols; }
    __device__ reflectors q(int64_t matrix) const {
        return {out.y + matrix * shape.rows * cols(), shape.rows, cols()};
    }
    __device__ real *r(int64_t matrix) const { return out.r + matrix * cols() * cols(); }
    __device__ real *dots(int64_t matrix) const {
        return out.sums + matrix * cols() * (shape.partials() + 1);
    }
    __device__ real *partials(int64_t matrix) const { return dots(matrix) + cols(); }
};

__global__ void __launch_bounds__(BLOCK_THREADS)
    qr_block_kernel(const __grid_constant__ qr_params p) {
    extern __shared__ int4 dynamic_shared[];
    const int64_t matrix = p.first_block + blockIdx.x, start = p.a.start(matrix);
    const team crew = whole_block();
    const reflectors q = p.q(matrix);
    const qr_shape<int> shape = {(int)p.shape.rows, (int)p.shape.chains, p.shape.chain_shift};
    FOR_SHARE(i, crew, shape.rows) {
        for (int j = 0; j < q.count; j++)
            Y_AT(q, i, j) = p.a.get_from(start, i, j);
    }
    team_sync(crew);
    real *dots = (real *)dynamic_shared;
    factorise(crew, q, shape, dots + q.count, dots, p.r(matrix), p.out.largest + matrix);
}

// The bits of a magnitude order as the magnitude does, and a maximum does not depend on the order.
__global__ void __launch_bounds__(BLOCK_THREADS)
    qr_survey_kernel(const __grid_constant__ qr_params p) {
    using word = BY_PRECISION(unsigned, unsigned long long);
    int64_t matrix = p.first_block + blockIdx.x;
    const int64_t i = split_off(matrix, p.blocks_each) * BLOCK_THREADS + threadIdx.x;
    const int64_t start = p.a.start(matrix);
    survey seen = survey_start();
    for (int j = 0; i < p.shape.rows && j < p.cols(); j++) {
        const real entry = p.a.get_from(start, i, j);
        survey_column(&seen, &entry, 1);
    }
    const real found = team_max(whole_block(), largest_or_infinity(seen));
    if (threadIdx.x == 0)
        atomicMax((word *)&p.out.largest[matrix], (word)bits_of(found));
}

__global__ void __launch_bounds__(BLOCK_THREADS)
    qr_chains_kernel(const __grid_constant__ qr_params p) {
    int64_t matrix = p.first_block + blockIdx.x;
    const int64_t task = split_off(matrix, p.blocks_each) * BLOCK_THREADS + threadIdx.x;
    add_chains(p.q(matrix), p.shape, p.k, task, p.partials(matrix));
}

__global__ void __launch_bounds__(1024) qr_reflector_kernel(const __grid_constant__ qr_params p) {
    const int64_t matrix = p.first_block + blockIdx.x;
    add_partials(whole_block(), p.partials(matrix), p.shape.partials(), p.cols(), p.dots(matrix));
    make_reflector(whole_block(), p.q(matrix), p.k, p.dots(matrix), p.r(matrix));
}

void qr_across_card(launch_queue &queue, qr_params p) {
    const int64_t m = p.a.x.rows, n = p.a.x.cols, count = queue.batch.count;
    const auto over_blocks = [&](void (*kernel)(qr_params), int64_t threads) {
        p.blocks_each = divisor_of(divide_up(threads, BLOCK_THREADS));
        queue.run(kernel, p, count * p.blocks_each.value, BLOCK_THREADS);
    };
    queue.each(1, 1, true,
               [p] __device__(int64_t matrix, int64_t, int64_t) { p.out.largest[matrix] = 0; });
    over_blocks(qr_survey_kernel, m);
    queue.each(m, 1, true, [p] __device__(int64_t matrix, int64_t i, int64_t) {
        const scaling by = qr_scaling(p.out.largest[matrix]);
        const int64_t start = p.a.start(matrix);
        for (int j = 0; j < p.cols(); j++)
            Y_AT(p.q(matrix), i, j) = scaled(by, p.a.get_from(start, i, j));
    });
    for (p.k = 0; p.k < n; p.k++) {
        over_blocks(qr_chains_kernel, n * p.shape.chains);
        queue.run(qr_reflector_kernel, p, count, n * p.shape.partials() > 512 ? 1024 : 128);
        queue.each(m - p.k - 1, 1, true, [p] __device__(int64_t matrix, int64_t below, int64_t) {
            update_row(p.q(matrix), p.k, p.k + 1 + below, p.dots(matrix));
        });
    }
}

} // namespace

int64_t qr_sums_size(int64_t m, int64_t n) {
    return chains_for(m) > BLOCK_CHAINS ? n * (qr_shape_of<int64_t>(m).partials() + 1) : 0;
}

cudaError_t qr(const operand &a, const batch_shape &batch, const qr_arrays &out, bool keeps_q,
               cudaStream_t stream) {
    const int64_t chains = chains_for(a.rows);
    if (chains <= WARP && a.rows * a.cols * (int64_t)sizeof(real) <= WARP_TILE_BYTES)
        return qr_in_warps(a, batch, out, keeps_q, stream);
    qr_params p = {0, view_of(a, batch), qr_shape_of<int64_t>(a.rows), out, 0, {}};
    launch_queue queue = {batch, stream};
    if (chains <= BLOCK_CHAINS)
        queue.run(qr_block_kernel, p, batch.count, BLOCK_THREADS,
                  a.cols * (p.shape.partials() + 1) * sizeof(real));
    else
        qr_across_card(queue, p);
    return queue.error;
}

} // namespace PRECISION
