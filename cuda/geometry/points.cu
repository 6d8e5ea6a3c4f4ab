// The passes of Procrustes over its points. Neighbouring threads take neighbouring rows, and up to
// a warp shares a span. In two and three dimensions a thread keeps its rows in registers, so each
// point is read once and the pass runs near the speed of a copy. The first sum does so up to eight.
// Otherwise the rows lie in the workspace, and a second launch sums their products, with a team for
// each column of the covariance.
#include <algorithm>

#include "batch/element.h"
#include "cuda/runtime/launchers.cuh"
#include "cuda/runtime/queue.cuh"
#include "ops/points/gradient.h"
#include "ops/points/summary.h"

namespace PRECISION {
namespace {

constexpr int THREADS = 128, MANY_SPANS = 2048;

// Up to FEW_DIMS every pass is in registers, and up to SOME_DIMS the sum of points without frames.
constexpr int FEW_DIMS = 3, SOME_DIMS = 8;

struct points_params {
    int64_t first_block, first_span, tasks;
    divisor columns, spans_each; // a task is a span, or one column for a span
    int chain_shift, turns;      // a block of even_kernel takes the place of so many
    batch_index batch;
    points_job job;
    real *memory;
};

// A thread's chain: `count` rows of a cloud, from `first` on and `chains` apart.
struct chain {
    int64_t cloud, span, column, first;
    int count, chains;
    bool leads;
};

// A thread past the last span has no rows, and keeps step with its warp.
INLINE chain own_chain(const points_params &p, int64_t block, bool by_columns) {
    const int64_t thread = block * THREADS + threadIdx.x;
    const int64_t task = thread >> p.chain_shift;
    chain own;
    own.chains = 1 << p.chain_shift;
    const int rank = (int)thread & (own.chains - 1);
    own.cloud = min(task, p.tasks - 1);
    own.column = by_columns ? split_off(own.cloud, p.columns) : 0;
    own.span = p.first_span + split_off(own.cloud, p.spans_each);
    own.first = own.span * SPAN_ROWS + rank;
    const int left = (int)min(p.job.rows - own.first, (int64_t)(SPAN_ROWS - rank));
    own.count = task < p.tasks && left > 0 ? (left + own.chains - 1) >> p.chain_shift : 0;
    own.leads = task < p.tasks && rank == 0;
    return own;
}

INLINE int64_t row_start(const points_params &p, const operand &x, int64_t cloud, int64_t row) {
    return batch_offset(p.batch, x.batch_stride, cloud) + row * x.row_stride;
}

// Rows of summaries or of their gradients, where they lie.
INLINE tile records(const points_params &p, const operand &x, const chain &own, int64_t first,
                    int count) {
    return {(real *)x.data + row_start(p, x, own.cloud, first), count, x.cols,
            x.row_stride * own.chains, x.col_stride};
}

// The cloud's frames, if the kernel can have any.
template <int DIMS>
INLINE tile frames_of(const points_params &p, const chain &own) {
    if (DIMS == 0 || DIMS == FEW_DIMS)
        return records(p, p.job.frames, own, 0, 1);
    return {};
}

INLINE bool is_new(const points_params &p, const chain &own) {
    return AT(records(p, p.job.frames, own, 0, 1), 0, IS_NEW) > 0;
}

// Absent weights read as ones. A row past the chain's end is a copy of one of the cloud's, so that
// no load waits for a test, and has weight zero.
template <int DIMS>
INLINE void read_rows(const points_params &p, const chain &own, const span &sp) {
    UNROLL
    for (int part = 0; part < ROW_PARTS; part++) {
        const operand &x = p.job.points[part];
        const tile held = columns_of_part(&sp, part);
        const bsvd_dtype type = DIMS ? REAL_DTYPE : x.dtype;
        const int64_t size = is_half(type) ? 2 : sizeof(real);
        const char *row =
            (const char *)x.data + row_start(p, x, own.cloud, own.count ? own.first : 0) * size;
        UNROLL
        for (idx i = 0; i < held.rows; i++) {
            UNROLL
            for (idx j = 0; j < held.cols; j++)
                AT(held, i, j) = part == OF_WEIGHT && (sp.even || !x.data)
                                     ? 1
                                     : load_element(row + j * x.col_stride * size, type, 0);
            if (part == OF_WEIGHT && (int)i >= own.count)
                AT(held, i, 0) = 0;
            row += (int)i + 1 < own.count ? x.row_stride * own.chains * size : 0;
        }
    }
}

template <int DIMS>
INLINE void write_rows(const points_params &p, const chain &own, const span &sp) {
    UNROLL
    for (int part = 0; part < ROW_PARTS; part++) {
        const operand &x = p.job.gradients[part];
        if (!x.data)
            continue;
        const tile held = columns_of_part(&sp, part);
        const bsvd_dtype type = DIMS ? REAL_DTYPE : x.dtype;
        const int64_t size = is_half(type) ? 2 : sizeof(real);
        char *row = (char *)x.data + row_start(p, x, own.cloud, own.first) * size;
        UNROLL
        for (idx i = 0; i < held.rows; i++, row += x.row_stride * own.chains * size) {
            UNROLL
            for (idx j = 0; j < held.cols; j++)
                if ((int)i < own.count)
                    store_element(row + j * x.col_stride * size, type, 0, AT(held, i, j));
        }
    }
}

// Which of its launches a pass is in. In registers it has only the first.
enum launch_part { ROWS, PRODUCTS };

template <int DIMS, bool MERGES, launch_part STAGE>
INLINE void sum_span(const points_params &p, const chain &own, const span &sp) {
    const tile result = records(p, p.job.summaries, own, own.span, 1);
    real kept[summary_size(DIMS)], spare[SPAN_CHAIN * SPARE_COLUMNS], inverse_units[ROW_PARTS];
    constexpr bool KEEPS = DIMS > 0 && DIMS <= FEW_DIMS; // the summary in registers too
    const summing st = {sp,
                        MERGES,
                        records(p, p.job.known, own, own.count ? own.first : 0, own.count),
                        KEEPS ? tile_of(kept, 1, summary_size(DIMS), 1)
                              : tile_part(result, 0, 0, 1, own.leads ? result.cols : 0),
                        tile_of(spare, sp.rows.rows, SPARE_COLUMNS, SPAN_CHAIN),
                        inverse_units};
    if constexpr (STAGE == PRODUCTS) {
        for (int part = 0; part < ROW_PARTS; part++)
            inverse_units[part] = inverse_unit(AT(result, 0, unit_field(part, sp.dims)));
        sum_covariance(&st, own.column);
    } else {
        if (!MERGES)
            read_rows<DIMS>(p, own, sp);
        if (DIMS)
            summarise(&st);
        else
            centre_span(&st);
        if (KEEPS && own.leads)
            tile_copy(team_of_one(), tile_part(result, 0, 0, 1, st.summary.cols), st.summary);
    }
}

template <int DIMS>
INLINE void differentiate_span(const points_params &p, const chain &own, const span &sp) {
    const gradient_state st = {sp, records(p, p.job.known, own, 0, 1),
                               records(p, p.job.grad_summary, own, 0, 1)};
    const operand *out = p.job.gradients;
    const bsvd_dtype types[ROW_PARTS] = {out[OF_WEIGHT].dtype, out[OF_X].dtype, out[OF_Y].dtype};
    read_rows<DIMS>(p, own, sp);
    const bool overflow = find_gradients(&st, types);
    write_rows<DIMS>(p, own, sp);
    raise_if(overflow && p.job.status, p.job.status + own.cloud, BSVD_STATUS_OVERFLOW);
}

// DIMS is 0 for any number.
template <int DIMS, points_pass PASS, launch_part STAGE = ROWS>
__global__ void __launch_bounds__(THREADS) points_kernel(const __grid_constant__ points_params p) {
    const chain own = own_chain(p, p.first_block + blockIdx.x, STAGE == PRODUCTS);
    // The clouds beside one that has new frames get the same bits again.
    if (p.job.repeats && !mask_any(is_new(p, own)))
        return;
    real held[SPAN_CHAIN * span_columns(DIMS)];
    span sp = {tile_of(held, SPAN_CHAIN, span_columns(DIMS), SPAN_CHAIN), frames_of<DIMS>(p, own),
               DIMS, own.chains, false};
    if (!DIMS) {
        sp.dims = p.job.dims;
        sp.rows = {p.memory + own.cloud * p.job.rows + own.first, own.count, span_columns(sp.dims),
                   own.chains, p.batch.count * p.job.rows};
    }
    if (PASS == FIND_GRADIENTS)
        differentiate_span<DIMS>(p, own, sp);
    else
        sum_span<DIMS, PASS == MERGE_SUMMARIES, STAGE>(p, own, sp);
}

// For whole spans without weights: the same steps, with constants that remove half the
// instructions.
template <int DIMS>
__global__ void __launch_bounds__(THREADS, BY_PRECISION(6, 0))
    even_kernel(const __grid_constant__ points_params p) {
    // Each thread of a warp looks at one turn.
    const int64_t first = (p.first_block + blockIdx.x) * p.turns;
    unsigned turns = 1;
    if (p.job.repeats) {
        const int turn = (int)threadIdx.x % WARP;
        turns = warp_ballot(turn < p.turns && is_new(p, own_chain(p, first + turn, false)));
    }
    for (; turns; turns &= turns - 1) {
        chain own = own_chain(p, first + __ffs((int)turns) - 1, false);
        if (own.count == 0)
            return;
        own.count = SPAN_CHAIN;
        own.chains = WARP;
        real held[SPAN_CHAIN * span_columns(DIMS)];
        sum_span<DIMS, false, ROWS>(p, own,
                                    {tile_of(held, SPAN_CHAIN, span_columns(DIMS), SPAN_CHAIN),
                                     frames_of<DIMS>(p, own), DIMS, WARP, true});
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

bool has_halves(const points_job &job) {
    bool found = false;
    for (int part = 0; part < ROW_PARTS; part++)
        for (const operand *x : {&job.points[part], &job.gradients[part]})
            found = found || (x->data && element_size(x->dtype) == 2);
    return found;
}

// The spans of each cloud that even_kernel takes. A short last one costs another launch, which a
// small batch would not earn back.
int64_t even_spans(const points_job &job) {
    if (job.pass != SUM_POINTS || job.dims > FEW_DIMS || job.points[OF_WEIGHT].data)
        return 0;
    const int64_t whole = job.rows / SPAN_ROWS;
    return job.rows % SPAN_ROWS == 0 || job.batch.count * whole >= MANY_SPANS ? whole : 0;
}

} // namespace

int64_t points_workspace(int64_t rows, int64_t dims, bool has_halves) {
    return dims >= 2 && dims <= FEW_DIMS && !has_halves ? 0 : rows * span_columns(dims);
}

cudaError_t points(const points_job *job, void *memory, cudaStream_t stream) {
    points_params p = {};
    p.chain_shift = __builtin_ctz(span_chains(job->rows));
    p.batch = batch_index_of(job->batch);
    p.job = *job;
    p.memory = (real *)memory;
    launch_queue queue = {job->batch, stream};
    const int64_t spans = spans_for(job->rows);
    const auto run = [&](kernel step, int64_t columns, int64_t end_span, int turns = 1) {
        const int64_t each = end_span - p.first_span;
        p.spans_each = divisor_of(each);
        p.columns = divisor_of(columns);
        p.tasks = job->batch.count * each * columns;
        p.turns = turns;
        queue.run(step, p, divide_up(p.tasks << p.chain_shift, THREADS * turns), THREADS);
    };
    const bool too_wide = job->frames.data && job->dims > FEW_DIMS;
    const kernel whole_pass = too_wide ? nullptr : in_registers(job->dims, job->pass);
    if (whole_pass && job->rows > 0 && !has_halves(*job)) {
        if (const int64_t even = even_spans(*job)) {
            // A repeated sum seldom has work, and starting many blocks would be most of its time.
            const int64_t turns = job->repeats ? job->batch.count * even / (4 * MANY_SPANS) : 1;
            run(job->dims == 2 ? even_kernel<2> : even_kernel<3>, 1, even,
                (int)std::clamp<int64_t>(turns, 1, 32));
            p.first_span = even;
        }
        if (p.first_span < spans)
            run(whole_pass, 1, spans);
        return queue.error;
    }
    run(kernel_for<0>(job->pass), 1, spans);
    if (job->pass != FIND_GRADIENTS && job->dims > 0)
        run(job->pass == SUM_POINTS ? points_kernel<0, SUM_POINTS, PRODUCTS>
                                    : points_kernel<0, MERGE_SUMMARIES, PRODUCTS>,
            job->dims, spans);
    return queue.error;
}

} // namespace PRECISION
