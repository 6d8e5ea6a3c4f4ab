// The passes over the points for any summary and any selection. A warp takes the spans of several
// short clouds, or one span of a long one. It finds them from the plan, if there is one, so the
// grid is only the host's guess and the warps take turns. In the workspace, each thread has room
// for the rows in hand.
#include "cuda/points/steps.cuh"

namespace PRECISION {
namespace {

constexpr int THREADS = 128, MOST_QR_DIMS = 4;

// Several times what any GPU holds at once; and for the general kernel about that many.
constexpr int64_t MOST_WARPS = 1 << 14, MOST_WARPS_IN_MEMORY = 1 << 11, SCRATCH_BUDGET = 64 << 20;

struct sets_params {
    int64_t first_block;
    int64_t spans; // these three are for a job without a plan
    divisor spans_each;
    int chain_shift;
    divisor sets;
    points_view view;
    real *scratch;
};

// A span, and a thread's rank among the `width` that have come for it.
struct assignment {
    span_task task;
    int rank, width;
    bool is_whole; // its cloud has no other, and its indices have not been looked at
};

INLINE assignment assigned(span_task task, int shift, bool is_whole, bool is_there) {
    if (!is_there)
        task.level = NO_LEVEL;
    return {task, (int)threadIdx.x & ((1 << shift) - 1), 1 << shift, is_whole};
}

INLINE int64_t warps_for_list(const points_job &job, int shift) {
    const bool takes_lists = job.level == 0 && !job.samples;
    return takes_lists ? (((int64_t)job.plan->listed[shift] << shift) + WARP - 1) / WARP : 0;
}

INLINE int64_t warps_needed(const sets_params &p) {
    const points_job &job = p.view.job;
    if (!job.plan)
        return ((p.spans << p.chain_shift) + WARP - 1) / WARP;
    int64_t warps = slots_in_use(&job);
    UNROLL
    for (int shift = 0; shift < CHAIN_CLASSES; shift++)
        warps += warps_for_list(job, shift);
    return warps;
}

INLINE assignment assign(const sets_params &p, int64_t warp) {
    const points_job &job = p.view.job;
    const int thread = (int)threadIdx.x % WARP;
    if (!job.plan) {
        const int64_t number = (warp * WARP + thread) >> p.chain_shift;
        int64_t cloud = min(number, p.spans - 1);
        const int64_t within = split_off(cloud, p.spans_each);
        return assigned(even_span(&job, cloud, p.spans_each.value, within), p.chain_shift, true,
                        number < p.spans);
    }
    ROLLED
    for (int shift = 0; shift < CHAIN_CLASSES; warp -= warps_for_list(job, shift++)) {
        if (warp >= warps_for_list(job, shift))
            continue;
        const int64_t number = (warp * WARP + thread) >> shift,
                      last = (int64_t)job.plan->listed[shift] - 1;
        const int64_t cloud = list_of(&job, shift)[min(number, last)];
        int64_t table = cloud;
        const int64_t set = split_off(table, p.sets);
        return assigned(whole_span(&job, cloud, range_of(p.view, table, set)), shift, true,
                        number <= last);
    }
    return assigned(span_in_slot(&job, warp), CHAIN_CLASSES - 1, false, true);
}

// As if the span had no gaps. A thread without rows takes the first entry of all.
INLINE picked_rows evenly_placed(integer_list indices, const span_task &task, int rank,
                                 int chains) {
    picked_rows rows;
    rows.indices = indices;
    rows.first = task.count > 0 ? task.first : 0;
    UNROLL
    for (int i = 0; i < SPAN_CHAIN; i++)
        rows.places[i] = rank + i * chains < task.count ? rank + i * chains : 0;
    return rows;
}

INLINE void count_rows(const points_job &job, integer_list indices, assignment &own) {
    picked_rows all = evenly_placed(indices, own.task, own.rank, own.width);
    all.look_up();
    int rows = 0, extent = 0;
    bool has_none = false;
    UNROLL
    for (int i = 0; i < SPAN_CHAIN; i++) {
        const int place = own.rank + i * own.width;
        const bool is_entry = place < own.task.count, picks = is_entry && all.row(i) != NO_ROW;
        rows += picks;
        extent = picks ? place + 1 : extent;
        has_none = has_none || is_entry != picks;
    }
    if (!mask_any(has_none))
        return;
    for (int gap = 1; gap < own.width; gap *= 2) {
        rows += shuffle_xor(rows, gap);
        extent = max(extent, shuffle_xor(extent, gap));
    }
    leave_out_gaps(&own.task, job.kind, rows, extent);
}

// Where there are gaps, each thread walks the indices to its own rows.
INLINE picked_rows place_rows(const points_job &job, integer_list indices, const assignment &own,
                              int count) {
    const span_task &task = own.task;
    picked_rows rows = evenly_placed(indices, task, own.rank, task.chains);
    if (!job.samples && !task.has_gaps)
        return rows;
    rows.first = 0;
    int64_t entry = task.first - 1;
    UNROLL
    for (int i = 0; i < SPAN_CHAIN; i++) {
        if (i < count)
            entry = job.samples
                        ? sampled_entry(&job, indices, &task, own.rank + i * task.chains)
                        : later_pick(&job, indices, entry + 1, i ? task.chains - 1 : own.rank);
        rows.places[i] = i < count ? (int)entry : 0;
    }
    return rows;
}

CONSTEXPR int64_t rows_in_chain(summary_kind kind, int level, int64_t d) {
    return chain_length(kind, level) * rows_for_each(kind, level, d);
}

template <summary_kind KIND, int DIMS, points_pass PASS>
INLINE void take_span(const sets_params &p, assignment given) {
    constexpr int LEVEL = PASS == MERGE_SUMMARIES, ROWS = rows_in_chain(KIND, LEVEL, DIMS);
    const points_job &job = p.view.job;
    span_task &task = given.task;
    const bool is_idle = task.level == NO_LEVEL || (job.repeats && !is_new(job, task.cloud));
    if (!mask_any(!is_idle))
        return;
    if (is_idle)
        task.count = 0;
    chain own;
    own.cloud = own.table = task.cloud;
    own.set = split_off(own.table, p.sets);
    const integer_list indices = indices_of(p.view, own.table, own.set);
    if (!LEVEL && indices.data && given.is_whole)
        count_rows(job, indices, given);
    own.chains = task.chains;
    own.count = given.rank < own.chains
                    ? (task.count - given.rank + own.chains - 1) >> (__ffs(own.chains) - 1)
                    : 0;
    own.first = task.first + (own.count ? given.rank : 0);
    own.record = task.record;
    own.leads = !is_idle && given.rank == 0;

    real held[ROWS * span_columns(KIND, DIMS)];
    span sp = span_of<KIND, DIMS>(job, own, tile_of(held, ROWS, span_columns(KIND, DIMS), ROWS));
    if (!DIMS) {
        const int64_t threads = (int64_t)gridDim.x * WARP;
        sp.rows = {p.scratch + (int64_t)blockIdx.x * WARP + threadIdx.x,
                   own.count * rows_for_each(KIND, LEVEL, sp.dims), span_columns(KIND, sp.dims),
                   threads, threads * rows_in_chain(KIND, LEVEL, sp.dims)};
    }
    if constexpr (PASS == MERGE_SUMMARIES)
        sum_span<KIND, DIMS, true>(p.view, own, dense_rows(own), sp);
    else if constexpr (PASS == SUM_POINTS)
        sum_span<KIND, DIMS, false>(p.view, own, place_rows(job, indices, given, own.count), sp);
    else
        differentiate_span<DIMS>(p.view, own, place_rows(job, indices, given, own.count), sp);
}

template <summary_kind KIND, int DIMS, points_pass PASS>
__global__ void __launch_bounds__(DIMS ? THREADS : WARP)
    sets_kernel(const __grid_constant__ sets_params p) {
    const points_job *job = &p.view.job;
    if (PASS == FIND_GRADIENTS && p.view.adds && !is_shared(job, OF_WEIGHT) &&
        !is_shared(job, OF_X) && !is_shared(job, OF_Y))
        return;
    constexpr int WARPS = DIMS ? THREADS / WARP : 1;
    const int64_t warps = warps_needed(p);
    ROLLED
    for (int64_t warp = (int64_t)blockIdx.x * WARPS + threadIdx.x / WARP; warp < warps;
         warp += (int64_t)gridDim.x * WARPS)
        take_span<KIND, DIMS, PASS>(p, assign(p, warp));
}

// The kernel for so many coordinates, which must be 0 or from 2 to DIMS.
template <summary_kind KIND, int DIMS>
kernel_with<sets_params> kernel_for(int dims, points_pass pass) {
    if constexpr (DIMS > 0) {
        if (dims < DIMS)
            return kernel_for < KIND, DIMS == 2 ? 0 : DIMS - 1 > (dims, pass);
    }
    return pass == SUM_POINTS        ? sets_kernel<KIND, DIMS, SUM_POINTS>
           : pass == MERGE_SUMMARIES ? sets_kernel<KIND, DIMS, MERGE_SUMMARIES>
                                     : sets_kernel<KIND, DIMS, FIND_GRADIENTS>;
}

// Or 0, if they do not lie in registers.
int dims_in_registers(const points_job &job) {
    const bool fits =
        job.dims >= 2 && job.dims <= (job.kind == QR_SUMMARY ? MOST_QR_DIMS : FEW_DIMS);
    const bool has_rows = job.entries > 0 && job.points[OF_X].rows > 0;
    return fits && has_rows && !has_halves(job) ? (int)job.dims : 0;
}

// A merge has one spare column.
int64_t scratch_of_warp(const points_job &job) {
    if (dims_in_registers(job))
        return 0;
    const int64_t columns =
        job.kind == QR_SUMMARY && job.level > 0 ? job.dims + 2 : span_columns(job.kind, job.dims);
    return WARP * rows_in_chain(job.kind, job.level, job.dims) * columns * (int64_t)sizeof(real);
}

// A short cloud has fewer than two chains for each SPAN_CHAIN of its rows, or just one.
int64_t warps_in_grid(const points_job &job) {
    const int64_t clouds = cloud_count(&job), scratch = scratch_of_warp(job);
    int64_t most = needs_plan(&job) ? MOST_WARPS : INT32_MAX, warps = job.most_slots;
    if (!needs_plan(&job))
        warps = divide_up(clouds * spans_for(job.kind, job.level, job.rows) *
                              span_chains(job.kind, job.level, job.rows),
                          WARP);
    else if (job.level == 0)
        warps += divide_up(clouds + 2 * job.batch.count * job.entries / SPAN_CHAIN, WARP);
    if (scratch > 0)
        most = std::clamp<int64_t>(SCRATCH_BUDGET / scratch, 1, MOST_WARPS_IN_MEMORY);
    return std::min(warps, most);
}

int64_t sums_bytes(const points_job &job, int part) {
    return may_be_shared(&job, part) ? gradient_entries(&job, part) * (int64_t)sizeof(fixed_sum)
                                     : 0;
}

} // namespace

// The scratch comes first, and then the sums of the gradients.
int64_t sets_workspace_bytes(const points_job &job) {
    int64_t most = warps_in_grid(job) * scratch_of_warp(job);
    for (int part = 0; part < ROW_PARTS; part++)
        most += sums_bytes(job, part);
    points_job merges = job;
    merges.rows = spans_for(job.kind, merges.level++, job.rows);
    return merges.rows > 1 ? std::max(most, warps_in_grid(merges) * scratch_of_warp(merges)) : most;
}

cudaError_t sets(const points_job &job, void *memory, cudaStream_t stream) {
    sets_params p = {};
    p.view = {batch_index_of(job.batch), job, {}, false};
    p.spans_each = divisor_of(spans_for(job.kind, job.level, job.rows));
    p.spans = cloud_count(&job) * p.spans_each.value;
    p.chain_shift = __builtin_ctz(span_chains(job.kind, job.level, job.rows));
    p.sets = divisor_of(std::max<int64_t>(job.sets, 1));
    p.scratch = (real *)memory;
    const int dims = dims_in_registers(job), threads = dims ? THREADS : WARP;
    const int64_t warps = warps_in_grid(job);
    const auto kernel = job.kind == QR_SUMMARY
                            ? kernel_for<QR_SUMMARY, MOST_QR_DIMS>(dims, job.pass)
                            : kernel_for<COVARIANCE_SUMMARY, FEW_DIMS>(dims, job.pass);
    launch_queue queue = {job.batch, stream};
    const auto run = [&] { queue.run(kernel, p, divide_up(warps * WARP, threads), threads); };
    if (job.samples)
        clear_summaries(queue, job);
    if (job.pass != FIND_GRADIENTS || !has_selection(&job)) {
        run();
        return queue.error;
    }
    int64_t used = warps * scratch_of_warp(job);
    const int64_t scratch = used;
    for (int part = 0; part < ROW_PARTS; used += sums_bytes(job, part++))
        p.view.sums[part] = (fixed_sum *)((char *)memory + used);
    fill_tables(queue, p.view, false);
    run();
    if (used > scratch) {
        p.view.adds = true;
        run();
        fill_tables(queue, p.view, true);
    }
    return queue.error;
}

} // namespace PRECISION
