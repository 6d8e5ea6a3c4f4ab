// The Householder QR of core/qr.h. A step has three phases: the dot products of one column with
// all, the reflector, and the update. A thread takes the rows of one chain. How many threads take
// part depends on the size, and changes no bit:
//
//   - part of a warp, with the matrix in shared memory, if that leaves room for many warps;
//   - a block, with the matrix in the caches, while a cache can hold one for each multiprocessor;
//   - the whole card above that, with a launch for each phase.
#include "core/qr.h"
#include "each.cuh"
#include "per_group.cuh"
#include "reduce.cuh"
#include "workspace.cuh"

namespace PRECISION {
namespace {

constexpr int BLOCK_THREADS = 256, MOST_THREADS = 512;

// The sums that the warps leave for each column.
SHARED_RULE int64_t partials_for(int64_t chains) { return divide_up(chains, WARP); }

bool takes_warp(int64_t m, int64_t n) {
    return chains_for(m) <= WARP && m * n * (int64_t)sizeof(real) <= 16 << 10;
}

// A nearly square matrix leaves no workspace for the sums of the whole card.
bool takes_card(int64_t m, int64_t n) { return m > 4096 || (m * n > 1 << 16 && m >= 3 * n); }

// The rows of one chain, with a copy of those of column k that lie below row k. `Index` is int
// where the matrix is small enough, which halves the arithmetic on addresses.
template <typename Index>
struct chain_rows {
    real *first; // in column 0
    Index pitch, chains, chain;
    int depth;
    real below[CHAIN_ROWS] = {};

    __device__ chain_rows(reflectors q, Index rows, Index all, Index own)
        : first(q.y + own), pitch((Index)q.pitch), chains(all), chain(own),
          depth((int)((rows - own + all - 1) >> (__ffsll(all) - 1))) {}

    // visit(entry, r) for each row. Half of a chain's rows are always there.
    template <typename Visit>
    __device__ void each(int j, Visit visit) const {
        real *column = first + j * pitch;
        UNROLL
        for (int r = 0; r < CHAIN_ROWS; r++)
            if (r < CHAIN_ROWS / 2 || r < depth)
                visit(column[r * chains], r);
    }

    __device__ void read(int j, real (&into)[CHAIN_ROWS]) const {
        UNROLL
        for (real &entry : into)
            entry = 0;
        each(j, [&](real entry, int r) { into[r] = entry; });
    }

    __device__ bool is_below(int k, int r) const { return r * chains > k - chain; }

    __device__ void start_step(int k) {
        read(k, below);
        UNROLL
        for (int r = 0; r < CHAIN_ROWS; r++)
            below[r] = is_below(k, r) ? below[r] : 0;
    }

    // Column j's dot product, added up within the warp. The whole warp calls this.
    __device__ void add_dot(int j, bool wanted, real *partials) const {
        real sum = 0;
        if (wanted)
            each(j, [&](real entry, int r) { sum = lane_fma(below[r], entry, sum); });
        sum = add_neighbours(sum, chains < WARP ? (int)chains : WARP, WHOLE_WARP);
        if (wanted && chain % WARP == 0)
            partials[j * (Index)partials_for(chains) + chain / WARP] = sum;
    }

    __device__ void reflect(int j, real weight) const {
        real entries[CHAIN_ROWS];
        read(j, entries);
        each(j, [&](real &entry, int r) { entry = reflect_entry(entries[r], below[r], weight); });
    }
};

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

// All of it, by one team. Each `chains` members take every so-many-th column. With one partial sum
// for each column, `partials` may be `dots`.
INLINE void factorise(team crew, reflectors q, int rows, int chains, real *partials, real *dots,
                      real *r, real *largest) {
    const bool present = crew.rank != TEAM_BYSTANDER;
    const team columns = {crew.rank / chains, crew.size / chains, crew.scope, 0};
    chain_rows<int> own(q, rows, chains, crew.rank % chains);
    survey seen = survey_start();
    FOR_SHARE(j, columns, q.count) {
        own.each(j, [&](real entry, int) { survey_column(&seen, &entry, 1); });
    }
    const real found = team_max(crew, largest_or_infinity(seen));
    if (crew.rank == 0)
        *largest = found;
    const scaling by = qr_scaling(found);
    FOR_SHARE(j, columns, q.count) {
        own.read(j, own.below);
        own.each(j, [&](real &entry, int i) { entry = scaled(by, own.below[i]); });
    }
    team_sync(crew);

    for (int k = 0; k < q.count; k++) {
        if (present)
            own.start_step(k);
#pragma unroll 1
        for (int j = columns.rank; j - columns.rank < q.count; j += columns.size)
            own.add_dot(j, j < q.count, partials);
        team_sync(crew);
        if (partials != dots)
            add_partials(crew, partials, (int)partials_for(chains), q.count, dots);
        make_reflector(crew, q, k, dots, r);
        const real inverse = dots[k];
        UNROLL
        for (real &entry : own.below)
            entry = entry * inverse;
        if (columns.rank == 0)
            own.each(k, [&](real &entry, int i) {
                if (own.is_below(k, i))
                    entry = own.below[i];
            });
#pragma unroll 1
        FOR_SHARE(later, columns, q.count - k - 1) {
            own.reflect(k + 1 + later, dots[k + 1 + later]);
        }
        team_sync(crew);
    }
}

// ---- Part of a warp ----

struct warp_params {
    int64_t first_block;
    team_layout teams;
    slot_tile y, dots;
    real *r, *largest;
    staged_batch<1, 1> io;
};

template <int CHAINS>
__global__ void __launch_bounds__(WARP) qr_warp_kernel(const __grid_constant__ warp_params p) {
    const warp_share share = share_of(p.io, p.first_block);
    stage<LOAD>(p.io.inputs, p.io.batch, share);
    const membership me = join_team(p.teams, share);
    const int64_t matrix = share.first + me.matrix;
    real *dots = tile_in(me, p.dots).data;
    factorise(me.crew, {tile_in(me, p.y).data, p.y.pitch, p.y.cols}, p.y.rows, CHAINS, dots, dots,
              p.r + matrix * p.y.cols * p.y.cols, p.largest + matrix);
    stage<STORE>(p.io.outputs, p.io.batch, share);
}

cudaError_t qr_in_warps(const operand &a, const batch_shape &batch, const qr_arrays &out,
                        bool keeps_q, cudaStream_t stream) {
    warp_params p = {};
    const int chains = (int)chains_for(a.rows);
    p.y = add_tile(p.teams, a.rows, a.cols);
    p.dots = add_tile(p.teams, a.cols, 1);
    p.r = out.r;
    p.largest = out.largest;
    form_teams(p.io, p.teams, batch, nullptr, chains, chains, 1);
    const operand y = dense_operand(keeps_q ? out.y : nullptr, batch, a.rows, a.cols);
    p.io.inputs[0] = plan_in_slot(a, batch, p.y, p.teams, p.io.matrices);
    p.io.outputs[0] = plan_in_slot(y, batch, p.y, p.teams, p.io.matrices);
    const auto kernel = chains == 4    ? qr_warp_kernel<4>
                        : chains == 8  ? qr_warp_kernel<8>
                        : chains == 16 ? qr_warp_kernel<16>
                                       : qr_warp_kernel<32>;
    return launch_warps(kernel, p, 1, stream);
}

// ---- A block, or the whole card ----

struct qr_params {
    int64_t first_block;
    view a;
    int64_t rows, chains;
    qr_arrays out;
    int k;
    divisor blocks_each; // of a matrix

    __device__ int cols() const { return (int)a.x.cols; }
    __device__ reflectors q(int64_t matrix) const {
        return {out.y + matrix * rows * cols(), rows, cols()};
    }
    __device__ real *r(int64_t matrix) const { return out.r + matrix * cols() * cols(); }
    __device__ real *dots(int64_t matrix) const {
        return out.sums + matrix * cols() * (partials_for(chains) + 1);
    }
    __device__ real *partials(int64_t matrix) const { return dots(matrix) + cols(); }
};

__global__ void __launch_bounds__(MOST_THREADS)
    qr_block_kernel(const __grid_constant__ qr_params p) {
    extern __shared__ int4 dynamic_shared[];
    const int64_t matrix = p.first_block + blockIdx.x, start = p.a.start(matrix);
    const team crew = whole_block();
    const reflectors q = p.q(matrix);
    const int rows = (int)p.rows, chains = (int)p.chains;
    const chain_rows<int> own(q, rows, chains, crew.rank % chains);
#pragma unroll 1
    for (int j = crew.rank / chains; j < q.count; j += crew.size / chains) {
        real entries[CHAIN_ROWS];
        own.each(
            j, [&](real &, int r) { entries[r] = p.a.get_from(start, own.chain + r * chains, j); });
        own.each(j, [&](real &entry, int r) { entry = entries[r]; });
    }
    real *dots = (real *)dynamic_shared;
    factorise(crew, q, rows, chains, dots + q.count, dots, p.r(matrix), p.out.largest + matrix);
}

// More threads than chains pay where there are columns enough for them, or few matrices.
int block_threads(const qr_params &p, int64_t count) {
    const int64_t wanted = p.chains * (count < 256 ? p.a.x.cols : divide_up(p.a.x.cols, 4));
    int threads = 2 * WARP;
    while (threads < wanted && threads < MOST_THREADS)
        threads *= 2;
    return threads;
}

// The bits of a magnitude order as the magnitude does, and a maximum does not depend on the order.
__global__ void __launch_bounds__(BLOCK_THREADS)
    qr_survey_kernel(const __grid_constant__ qr_params p) {
    using word = BY_PRECISION(unsigned, unsigned long long);
    int64_t matrix = p.first_block + blockIdx.x;
    const int64_t i = split_off(matrix, p.blocks_each) * BLOCK_THREADS + threadIdx.x;
    const int64_t start = p.a.start(matrix);
    survey seen = survey_start();
    for (int j = 0; i < p.rows && j < p.cols(); j++) {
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
    const int j = (int)(task >> (__ffsll(p.chains) - 1));
    chain_rows<int64_t> own(p.q(matrix), p.rows, p.chains, task & (p.chains - 1));
    own.start_step(p.k);
    own.add_dot(j, j < p.cols(), p.partials(matrix));
}

__global__ void __launch_bounds__(1024) qr_reflector_kernel(const __grid_constant__ qr_params p) {
    const int64_t matrix = p.first_block + blockIdx.x;
    add_partials(whole_block(), p.partials(matrix), partials_for(p.chains), p.cols(),
                 p.dots(matrix));
    make_reflector(whole_block(), p.q(matrix), p.k, p.dots(matrix), p.r(matrix));
}

INLINE void update_row(reflectors q, int k, int64_t i, const real *__restrict__ weights) {
    constexpr int AT_ONCE = 8;
    const real y = Y_AT(q, i, k) = Y_AT(q, i, k) * weights[k];
    for (int first = k + 1; first < q.count; first += AT_ONCE) {
        real entries[AT_ONCE];
        UNROLL
        for (int j = 0; j < AT_ONCE; j++)
            entries[j] = first + j < q.count ? Y_AT(q, i, first + j) : 0;
        UNROLL
        for (int j = 0; j < AT_ONCE; j++)
            if (first + j < q.count)
                Y_AT(q, i, first + j) = reflect_entry(entries[j], y, weights[first + j]);
    }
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
        over_blocks(qr_chains_kernel, n * p.chains);
        queue.run(qr_reflector_kernel, p, count, n * partials_for(p.chains) > 512 ? 1024 : 128);
        queue.each(m - p.k - 1, 1, true, [p] __device__(int64_t matrix, int64_t below, int64_t) {
            update_row(p.q(matrix), p.k, p.k + 1 + below, p.dots(matrix));
        });
    }
}

} // namespace

int64_t qr_sums_size(int64_t m, int64_t n) {
    return takes_card(m, n) ? n * (partials_for(chains_for(m)) + 1) : 0;
}

cudaError_t qr(const operand &a, const batch_shape &batch, const qr_arrays &out, bool keeps_q,
               cudaStream_t stream) {
    if (takes_warp(a.rows, a.cols))
        return qr_in_warps(a, batch, out, keeps_q, stream);
    qr_params p = {0, view_of(a, batch), a.rows, chains_for(a.rows), out, 0, {}};
    launch_queue queue = {batch, stream};
    if (takes_card(a.rows, a.cols))
        qr_across_card(queue, p);
    else
        queue.run(qr_block_kernel, p, batch.count, block_threads(p, batch.count),
                  a.cols * (partials_for(p.chains) + 1) * sizeof(real));
    return queue.error;
}

} // namespace PRECISION
