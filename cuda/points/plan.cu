// What comes before and after the passes of cuda/points/sets.cu: the plan of batch/selection.h,
// which the GPU makes so that the host never reads an offset, and the gradients of whole tables.
// The order of the lists and of the slots varies from run to run, and changes no result.
#include "cuda/io/view.cuh"
#include "cuda/points/steps.cuh"

namespace PRECISION {
namespace {

constexpr int THREADS = 256, LONG_LIST = CHAIN_CLASSES, MOST_BLOCKS = 1024;

struct plan_params {
    int64_t first_block;
    divisor sets;
    points_view view;
};

// A thread for each cloud. It lists it by its chains; a long one also gets its slots, and is listed
// again by the first of those. The clouds of a block stay together, for the caches.
__global__ void __launch_bounds__(THREADS) list_kernel(const __grid_constant__ plan_params p) {
    __shared__ unsigned counts[LONG_LIST + 1];
    __shared__ unsigned long long starts[LONG_LIST + 1];
    const points_job &job = p.view.job;
    const bool keeps_count = threadIdx.x <= LONG_LIST;
    if (keeps_count)
        counts[threadIdx.x] = 0;
    block_sync();

    const int64_t cloud = (p.first_block + blockIdx.x) * THREADS + threadIdx.x;
    const bool is_there = cloud < cloud_count(&job);
    int64_t table = is_there ? cloud : 0;
    const int64_t set = split_off(table, p.sets);
    const entry_range range = range_of(p.view, table, set);
    const bool is_long = is_there && range.length > SPAN_ROWS;
    const int list = __ffs(span_chains(job.kind, 0, is_long ? 0 : range.length)) - 1;
    const unsigned place = is_there ? atomicAdd(&counts[list], 1U) : 0;
    const unsigned long_place = is_long ? atomicAdd(&counts[LONG_LIST], 1U) : 0;
    if (range.is_bad)
        atomicOr(&job.plan->has_bad_offsets, 1ULL);
    block_sync();
    if (keeps_count && counts[threadIdx.x] > 0)
        starts[threadIdx.x] =
            atomicAdd(&job.plan->listed[threadIdx.x], (unsigned long long)counts[threadIdx.x]);
    block_sync();

    if (is_there)
        list_of(&job, list)[starts[list] + place] = cloud;
    if (!is_long)
        return;
    const auto slots = (unsigned long long)slots_for(job.kind, range.length);
    const auto first_slot = (int64_t)atomicAdd(&job.plan->slots_wanted, slots);
    list_of(&job, LONG_LIST)[starts[LONG_LIST] + long_place] = first_slot;
    if (first_slot < job.most_slots)
        slots_of(&job)[first_slot].cloud = cloud;
}

// A bit for each of a thread's WARP entries that picks a row. The warp's start at `first`.
INLINE unsigned read_picks(integer_list indices, int64_t first, int64_t end) {
    const int thread = (int)threadIdx.x % WARP;
    bool picks[WARP];
    UNROLL
    for (int k = 0; k < WARP; k++) {
        const int64_t entry = first + (int64_t)(k * WARP + thread);
        picks[k] = (integer_at(indices, min(entry, end - 1)) != NO_ROW) & (entry < end);
    }
    unsigned own = 0;
    UNROLL
    for (int k = 0; k < WARP; k++) {
        const unsigned word = warp_ballot(picks[k]);
        own = k == thread ? word : own;
    }
    return own;
}

// Counts the rows, and notes where each span starts.
INLINE void walk_indices(const points_job &job, integer_list indices, int64_t length,
                         long_cloud &found) {
    const int thread = (int)threadIdx.x % WARP;
    const int64_t end = found.first_entry + length;
    int64_t extent = 0;
    found.rows = 0;
    ROLLED
    for (int64_t first = found.first_entry; first < end; first += (int64_t)WARP * WARP) {
        unsigned picks = read_picks(indices, first, end);
        const int own = __popc(picks), so_far = sum_up_to_here(own);
        const int64_t before = found.rows + so_far - own, start = first + (int64_t)thread * WARP;
        if (picks)
            extent = start + WARP - __clz((int)picks) - found.first_entry;
        const int skipped = (int)(-before & (SPAN_ROWS - 1));
        if (skipped < own) {
            for (int k = 0; k < skipped; k++)
                picks &= picks - 1;
            slots_of(&job)[found.first_slot + (before + skipped) / SPAN_ROWS].first =
                start + __ffs((int)picks) - 1;
        }
        found.rows += shuffle(so_far, WARP - 1);
    }
    found.has_gaps = mask_any(extent > found.rows);
}

// A warp for each long cloud.
__global__ void __launch_bounds__(THREADS) slots_kernel(const __grid_constant__ plan_params p) {
    constexpr int WARPS = THREADS / WARP;
    const points_job &job = p.view.job;
    const int64_t count = lacks_slots(&job) ? 0 : (int64_t)job.plan->listed[LONG_LIST];
    for (int64_t k = (int64_t)blockIdx.x * WARPS + threadIdx.x / WARP; k < count;
         k += (int64_t)gridDim.x * WARPS) {
        const int64_t first_slot = list_of(&job, LONG_LIST)[k];
        int64_t table = slots_of(&job)[first_slot].cloud;
        long_cloud found = {table, first_slot, 0, 0, false};
        const int64_t set = split_off(table, p.sets);
        const entry_range range = range_of(p.view, table, set);
        found.first_entry = range.first;
        found.rows = range.length;
        if (job.indices.data)
            walk_indices(job, indices_of(p.view, table, set), range.length, found);
        warp_sync();
        const int64_t slots = slots_for(job.kind, range.length);
        for (int64_t number = threadIdx.x % WARP; number < slots; number += WARP)
            fill_slot(&job, found, number);
    }
}

} // namespace

cudaError_t plan_spans(const points_job &job, cudaStream_t stream) {
    plan_params p = {
        0, divisor_of(std::max<int64_t>(job.sets, 1)), {batch_index_of(job.batch), job, {}, false}};
    launch_queue queue = {{1, 1, {1}}, stream};
    span_plan *plan = job.plan;
    queue.each(1, 1, true, [=] __device__(int64_t, int64_t, int64_t) { *plan = {}; });
    queue.run(list_kernel, p, divide_up(cloud_count(&job), THREADS), THREADS);
    const int64_t most = std::min(cloud_count(&job), job.most_slots);
    queue.run(slots_kernel, p, std::min<int64_t>(divide_up(most, THREADS / WARP), MOST_BLOCKS),
              THREADS);
    return queue.error;
}

void clear_summaries(launch_queue &queue, const points_job &job) {
    const record_array all = job.summaries;
    const int64_t sets = job.sets;
    queue.each(sets, all.fields, true, [=] __device__(int64_t table, int64_t set, int64_t j) {
        AT(rows_in(all, table * sets + set), 0, j) = 0;
    });
}

void fill_tables(launch_queue &queue, const points_view &v, bool from_sums) {
    const points_job job = v.job;
    for (int part = 0; part < ROW_PARTS; part++) {
        const view into = view_of(job.gradients[part], job.batch);
        fixed_sum *sums = v.sums[part];
        if (!into.x.data || (from_sums && !may_be_shared(&job, part)))
            continue;
        queue.each(into.x.rows, into.x.cols, rows_are_inner(into.x),
                   [=] __device__(int64_t table, int64_t i, int64_t j) {
                       const int64_t number = (table * into.x.rows + i) * into.x.cols + j;
                       const bool shares = is_shared(&job, part);
                       if (shares && !from_sums)
                           sums[number] = {};
                       else if (shares || !from_sums)
                           into.set(table, i, j, shares ? total_of(&sums[number]) : 0);
                   });
    }
}

} // namespace PRECISION
