// The passes of Procrustes over dense clouds. In two and three dimensions a thread keeps its rows
// in registers, so each point is read once and the pass runs near the speed of a copy. The first
// sum does so up to eight. Otherwise the rows lie in the workspace, and a second launch sums their
// products, with a team for each column of the covariance.
#include "cuda/points/steps.cuh"

namespace PRECISION {
namespace {

constexpr int THREADS = 128, MANY_SPANS = 2048;
constexpr summary_kind PAIR = COVARIANCE_SUMMARY;

// Up to here, the sum of points without frames is in registers.
constexpr int SOME_DIMS = 8;

struct points_params {
    int64_t first_block, first_span, tasks;
    int64_t spans;               // of each cloud, of which the launch takes `spans_each`
    divisor columns, spans_each; // a task is a span, or one column for a span
    int chain_shift, turns;      // a block of even_kernel takes the place of so many
    points_view view;
    real *memory;
};

// A thread past the last span has no rows, and keeps step with its warp.
INLINE chain own_chain(const points_params &p, int64_t block, int64_t *column = nullptr) {
    const int64_t thread = block * THREADS + threadIdx.x;
    const int64_t task = thread >> p.chain_shift;
    chain own;
    own.chains = 1 << p.chain_shift;
    const int rank = (int)thread & (own.chains - 1);
    own.cloud = min(task, p.tasks - 1);
    if (column)
        *column = split_off(own.cloud, p.columns);
    const int64_t span = p.first_span + split_off(own.cloud, p.spans_each);
    own.table = own.cloud;
    own.set = 0;
    own.first = span * SPAN_ROWS + rank;
    own.record = own.cloud * p.spans + span;
    const int left = (int)min(p.view.job.rows - own.first, (int64_t)(SPAN_ROWS - rank));
    own.count = task < p.tasks && left > 0 ? (left + own.chains - 1) >> p.chain_shift : 0;
    own.leads = task < p.tasks && rank == 0;
    return own;
}

// Which of its launches a pass is in. In registers it has only the first.
enum launch_part { ROWS, PRODUCTS };

template <bool MERGES, launch_part STAGE>
INLINE void sum_in_memory(const points_view &v, const chain &own, const span &sp, int64_t column) {
    real spare[SPAN_CHAIN * SPARE_COLUMNS], inverse_units[ROW_PARTS];
    const summing st = summing_of(v.job, own, sp, MERGES, spare, inverse_units);
    if constexpr (STAGE == PRODUCTS) {
        for (int part = 0; part < ROW_PARTS; part++)
            inverse_units[part] = inverse_unit(AT(st.summary, 0, unit_field(part, width_of(&sp))));
        sum_covariance(&st, column);
    } else {
        dense_rows rows(own);
        if (!MERGES)
            read_rows<0>(v, own, rows, sp);
        centre_span(&st);
        sum_spreads(&st);
    }
}

template <int DIMS, points_pass PASS, launch_part STAGE = ROWS>
__global__ void __launch_bounds__(THREADS) points_kernel(const __grid_constant__ points_params p) {
    constexpr bool MERGES = PASS == MERGE_SUMMARIES;
    const points_job &job = p.view.job;
    int64_t column = 0;
    chain own = own_chain(p, p.first_block + blockIdx.x, STAGE == PRODUCTS ? &column : nullptr);
    // The clouds beside one that has new frames get the same bits again.
    if (job.repeats && !mask_any(is_new(job, own.cloud)))
        return;
    real held[SPAN_CHAIN * span_columns(PAIR, DIMS)];
    span sp = span_of<PAIR, DIMS>(job, own,
                                  tile_of(held, SPAN_CHAIN, span_columns(PAIR, DIMS), SPAN_CHAIN));
    if (!DIMS)
        sp.rows = {p.memory + own.cloud * job.rows + own.first, own.count,
                   span_columns(PAIR, sp.dims), own.chains, job.batch.count * job.rows};
    if (MERGES)
        own.first = own.cloud * job.rows + (own.count ? own.first : 0);
    if constexpr (PASS == FIND_GRADIENTS)
        differentiate_span<DIMS>(p.view, own, dense_rows(own), sp);
    else if constexpr (DIMS > 0)
        sum_span<PAIR, DIMS, MERGES>(p.view, own, dense_rows(own), sp);
    else
        sum_in_memory<MERGES, STAGE>(p.view, own, sp, column);
}

// For whole spans without weights that are centred: the same steps, with constants that remove half
// the instructions.
template <int DIMS>
__global__ void __launch_bounds__(THREADS, BY_PRECISION(6, 0))
    even_kernel(const __grid_constant__ points_params p) {
    const points_job &job = p.view.job;
    // Each thread of a warp looks at one turn.
    const int64_t first = (p.first_block + blockIdx.x) * p.turns;
    unsigned turns = 1;
    if (job.repeats) {
        const int turn = (int)threadIdx.x % WARP;
        turns = warp_ballot(turn < p.turns && is_new(job, own_chain(p, first + turn).cloud));
    }
    for (; turns; turns &= turns - 1) {
        chain own = own_chain(p, first + __ffs((int)turns) - 1);
        if (own.count == 0)
            return;
        own.count = SPAN_CHAIN;
        own.chains = WARP;
        real held[SPAN_CHAIN * span_columns(PAIR, DIMS)];
        const tile rows = tile_of(held, SPAN_CHAIN, span_columns(PAIR, DIMS), SPAN_CHAIN);
        sum_span<PAIR, DIMS, false>(p.view, own, dense_rows(own),
                                    span_of<PAIR, DIMS>(job, own, rows, true));
    }
}

using kernel = void (*)(points_params);

template <int DIMS>
kernel kernel_for(points_pass pass) {
    if constexpr (DIMS > FEW_DIMS)
        return pass == SUM_POINTS ? points_kernel<DIMS, SUM_POINTS> : nullptr;
    else
        return pass == SUM_POINTS        ? points_kernel<DIMS, SUM_POINTS>
               : pass == MERGE_SUMMARIES ? points_kernel<DIMS, MERGE_SUMMARIES>
                                         : points_kernel<DIMS, FIND_GRADIENTS>;
}

// The kernel that keeps the rows in registers, or NULL.
template <int DIMS = 2>
kernel in_registers(int64_t dims, points_pass pass) {
    if constexpr (DIMS > SOME_DIMS)
        return nullptr;
    else
        return dims == DIMS ? kernel_for<DIMS>(pass) : in_registers<DIMS + 1>(dims, pass);
}

// The spans of each cloud that even_kernel takes. A short last one costs another launch, which a
// small batch would not earn back.
int64_t even_spans(const points_job &job) {
    if (job.pass != SUM_POINTS || job.dims > FEW_DIMS || job.points[OF_WEIGHT].data || !job.centres)
        return 0;
    const int64_t whole = job.rows / SPAN_ROWS;
    return job.rows % SPAN_ROWS == 0 || job.batch.count * whole >= MANY_SPANS ? whole : 0;
}

} // namespace

int64_t pairs_workspace_bytes(const points_job &job) {
    if (job.dims >= 2 && job.dims <= FEW_DIMS && !has_halves(job))
        return 0;
    return job.batch.count * job.rows * span_columns(PAIR, job.dims) * (int64_t)sizeof(real);
}

cudaError_t pairs(const points_job &job, void *memory, cudaStream_t stream) {
    points_params p = {};
    p.chain_shift = __builtin_ctz(span_chains(PAIR, job.level, job.rows));
    p.view = {batch_index_of(job.batch), job, {}, false};
    p.memory = (real *)memory;
    launch_queue queue = {job.batch, stream};
    const int64_t spans = p.spans = spans_for(PAIR, job.level, job.rows);
    const auto run = [&](kernel step, int64_t columns, int64_t end_span, int turns = 1) {
        const int64_t each = end_span - p.first_span;
        p.spans_each = divisor_of(each);
        p.columns = divisor_of(columns);
        p.tasks = job.batch.count * each * columns;
        p.turns = turns;
        queue.run(step, p, divide_up(p.tasks << p.chain_shift, THREADS * turns), THREADS);
    };
    const bool too_wide = job.frames.fields > 0 && job.dims > FEW_DIMS;
    const kernel whole_pass = too_wide ? nullptr : in_registers(job.dims, job.pass);
    if (whole_pass && job.rows > 0 && !has_halves(job)) {
        if (const int64_t even = even_spans(job)) {
            // A repeated sum seldom has work, and starting many blocks would be most of its time.
            const int64_t turns = job.repeats ? job.batch.count * even / (4 * MANY_SPANS) : 1;
            run(job.dims == 2 ? even_kernel<2> : even_kernel<3>, 1, even,
                (int)std::clamp<int64_t>(turns, 1, 32));
            p.first_span = even;
        }
        if (p.first_span < spans)
            run(whole_pass, 1, spans);
        return queue.error;
    }
    run(kernel_for<0>(job.pass), 1, spans);
    if (job.pass != FIND_GRADIENTS && job.dims > 0)
        run(job.pass == SUM_POINTS ? points_kernel<0, SUM_POINTS, PRODUCTS>
                                   : points_kernel<0, MERGE_SUMMARIES, PRODUCTS>,
            job.dims, spans);
    return queue.error;
}

} // namespace PRECISION
