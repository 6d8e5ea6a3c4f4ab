// The kernels of the Householder QR. How many threads take part depends on the size, and changes
// no bit:
//
//   - part of a warp, if its registers hold the matrix (qr/warp.cu);
//   - a block, with a panel of columns in its registers, up to 1024 rows (qr/panel.cu);
//   - a block, with the matrix in the caches, while a cache can hold one for each multiprocessor;
//   - the whole card above that, with two launches for each step.
#include "cuda/io/view.cuh"
#include "cuda/qr/padding.cuh"
#include "cuda/qr/steps.cuh"
#include "cuda/runtime/launchers.cuh"
#include "cuda/runtime/queue.cuh"
#include "cuda/runtime/workspace.cuh"

namespace PRECISION {
namespace {

constexpr int BLOCK_THREADS = 256, MOST_THREADS = 512;

// A nearly square matrix leaves no workspace for the sums of the whole card.
bool takes_card(int64_t m, int64_t n) {
    return m > 4096 ||
           (qr_family_for(m, n, sizeof(real)) == QR_IN_MEMORY && m * n > 1 << 16 && m >= 3 * n);
}

struct qr_params {
    int64_t first_block;
    view a;
    int64_t rows, chains;
    qr_arrays out;
    int k;
    int chains_per_block;
    divisor blocks_each; // of a matrix

    __device__ int cols() const { return (int)a.x.cols; }
    __device__ reflectors q(int64_t matrix) const {
        return {out.y + matrix * out.y_stride, out.y_pitch, cols()};
    }
    __device__ real *r(int64_t matrix) const { return out.r + matrix * cols() * cols(); }
    __device__ real *dots(int64_t matrix) const {
        return out.sums + matrix * cols() * sums_per_column(chains);
    }
    __device__ real *partials(int64_t matrix) const { return dots(matrix) + cols(); }
};

// Calls use(j, entries) with the input's entries in this thread's rows of each of its columns.
template <typename Index, typename Use>
INLINE void read_input(const chain_rows<Index> &own, team_t columns, const view &a, int64_t matrix,
                       Use use) {
    const int64_t start = a.start(matrix);
#pragma unroll 1
    FOR_SHARE(j, columns, (int)a.x.cols) {
        real entries[CHAIN_ROWS] = {};
        if (is_half(a.x.dtype))
            own.each(j, [&](real &, int r) {
                entries[r] = a.get_from(start, own.chain + r * own.chains, j);
            });
        else
            own.each(j, [&](real &, int r) {
                entries[r] =
                    ((const real *)a.x.data)[start + (own.chain + r * own.chains) * a.x.row_stride +
                                             j * a.x.col_stride];
            });
        use(j, entries);
    }
}

__global__ void __launch_bounds__(MOST_THREADS)
    qr_block_kernel(const __grid_constant__ qr_params p) {
    extern __shared__ int4 dynamic_shared[];
    const int64_t matrix = p.first_block + blockIdx.x;
    const team_t team = whole_block();
    const reflectors q = p.q(matrix);
    const int rows = (int)p.rows, chains = (int)p.chains;
    clear_padding(team, p.out, matrix, rows, q.count);
    __builtin_assume(chains <= team.size);
    const team_t columns = {team.rank / chains, team.size / chains, TEAM_IN_BLOCK, 0};
    chain_rows<int> own(q, rows, chains, team.rank % chains);
    survey seen = survey_start();
    read_input(own, columns, p.a, matrix, [&](int j, const real *entries) {
        survey_column(&seen, entries, CHAIN_ROWS);
        own.each(j, [&](real &entry, int r) { entry = entries[r]; });
    });
    const real largest = team_max(team, largest_or_infinity(seen));
    if (team.rank == 0)
        p.out.largest[matrix] = largest;
    const scaling by = qr_scaling(largest);
    FOR_SHARE(j, columns, q.count) {
        own.read(j, own.below);
        own.each(j, [&](real &entry, int r) { entry = scaled(by, own.below[r]); });
    }
    team_sync(team);
    factorise(team, q, rows, chains, (real *)dynamic_shared, p.r(matrix));
}

// More threads than chains pay where there are columns enough for them, or few matrices.
int block_threads(const qr_params &p, int64_t count) {
    const int64_t wanted = p.chains * (count < 256 ? p.a.x.cols : divide_up(p.a.x.cols, 4));
    int threads = 2 * WARP;
    while (threads < wanted && threads < MOST_THREADS)
        threads *= 2;
    return threads;
}

// A block takes some chains of all columns. With k = -1 this finds the largest entry: the bits of a
// magnitude order as the magnitude does, and a maximum does not depend on the order. Otherwise it
// loads the input or ends step k - 1, and starts step k while the rows are still in the cache.
__global__ void __launch_bounds__(BLOCK_THREADS, 2)
    qr_rows_kernel(const __grid_constant__ qr_params p) {
    using word = BY_PRECISION(unsigned, unsigned long long);
    const int thread = (int)threadIdx.x, each = p.chains_per_block;
    int64_t matrix = p.first_block + blockIdx.x;
    const int64_t chain = split_off(matrix, p.blocks_each) * each + thread % each;
    const team_t columns = {thread / each, BLOCK_THREADS / each, TEAM_IN_BLOCK, 0};
    chain_rows<int64_t> own(p.q(matrix), p.rows, p.chains, chain);
    if (p.k < 0) {
        survey seen = survey_start();
        read_input(own, columns, p.a, matrix,
                   [&](int, const real *entries) { survey_column(&seen, entries, CHAIN_ROWS); });
        const real found = team_max(whole_block(), largest_or_infinity(seen));
        if (thread == 0)
            atomicMax((word *)&p.out.largest[matrix], (word)bits_of(found));
        return;
    }
    if (p.k == 0) {
        const scaling by = qr_scaling(p.out.largest[matrix]);
        read_input(own, columns, p.a, matrix, [&](int j, const real *entries) {
            own.each(j, [&](real &entry, int r) { entry = scaled(by, entries[r]); });
        });
    } else {
        own.start_step(p.k - 1);
        block_sync();
        update(own, columns, p.cols(), p.k - 1, p.dots(matrix));
    }
    block_sync();
    if (p.k < p.cols()) {
        own.start_step(p.k);
        take_dots(own, columns, p.cols(), p.partials(matrix));
    }
}

__global__ void __launch_bounds__(1024) qr_reflector_kernel(const __grid_constant__ qr_params p) {
    const int64_t matrix = p.first_block + blockIdx.x;
    add_partials(whole_block(), p.partials(matrix), partials_for(p.chains), p.cols(),
                 p.dots(matrix));
    make_reflector(whole_block(), p.q(matrix), p.k, p.dots(matrix), p.r(matrix));
}

void qr_across_card(launch_queue &queue, qr_params p, bool keeps_q) {
    const int64_t n = p.a.x.cols, count = queue.batch.count;
    // Threads share a chain's columns if those are many, or if the card would be short of threads.
    int sharing = p.chains < BLOCK_THREADS ? BLOCK_THREADS / (int)p.chains : 1;
    while (sharing < BLOCK_THREADS / WARP &&
           (8 * sharing < n || (sharing < n && count * p.chains * sharing < 1 << 16)))
        sharing *= 2;
    p.chains_per_block = BLOCK_THREADS / sharing;
    p.blocks_each = divisor_of(p.chains / p.chains_per_block);

    real *largest = p.out.largest;
    queue.each(1, 1, true,
               [=] __device__(int64_t matrix, int64_t, int64_t) { largest[matrix] = 0; });
    for (p.k = -1; p.k < n + (keeps_q ? 1 : 0); p.k++) {
        queue.run(qr_rows_kernel, p, count * p.blocks_each.value, BLOCK_THREADS);
        if (p.k >= 0 && p.k < n)
            queue.run(qr_reflector_kernel, p, count, n * partials_for(p.chains) > 512 ? 1024 : 128);
    }
}

} // namespace

int64_t qr_sums_size(int64_t m, int64_t n) {
    return takes_card(m, n) ? n * sums_per_column(chains_for(m)) : 0;
}

cudaError_t qr(const operand &a, const batch_shape &batch, const qr_arrays &out, bool keeps_q,
               cudaStream_t stream) {
    const qr_family family = qr_family_for(a.rows, a.cols, sizeof(real));
    if (family == QR_IN_WARP)
        return qr_in_warps(a, batch, out, keeps_q, stream);
    if (family == QR_IN_PANELS)
        return qr_in_panels(a, batch, out, keeps_q, stream);
    qr_params p = {0, view_of(a, batch), a.rows, chains_for(a.rows), out, 0, 0, {}};
    launch_queue queue = {batch, stream};
    if (takes_card(a.rows, a.cols))
        qr_across_card(queue, p, keeps_q);
    else
        queue.run(qr_block_kernel, p, batch.count, block_threads(p, batch.count),
                  a.cols * sums_per_column(p.chains) * sizeof(real));
    return queue.error;
}

} // namespace PRECISION
