/* The passes over the points on the CPU: one span to each position of a lane. So many small clouds
 * and one large one both fill the lanes and the threads. A span waits until a lane's worth with its
 * number of chains has gathered. */
#include <stdlib.h>

#include "batch/error.h"
#include "cpu/kernels.h"
#include "cpu/kernels/point_rows.h"
#include "cpu/kernels/scratch.h"
#include "cpu/parallel.h"
#include "ops/points/gradient.h"
#include "ops/points/qr_summary.h"

typedef struct points_work {
    const points_job *job;
    int64_t spans_each; /* without a plan */
    int64_t whole;      /* with one: the clouds that come before the slots */
    int64_t spans;
    shared_sums sums;
} points_work;

/* ---- Finding the spans ---- */

static void plan_long_cloud(const points_job *job, int64_t cloud, entry_range range,
                            int64_t first_slot) {
    const integer_list indices = indices_of(job, place_of(job, cloud));
    long_cloud found = {cloud, first_slot, range.first, indices.data ? 0 : range.length, false};
    for (int64_t i = 0; indices.data && i < range.length; i++) {
        if (integer_at(indices, range.first + i) == NO_ROW)
            continue;
        if (found.rows % SPAN_ROWS == 0)
            slots_of(job)[first_slot + found.rows / SPAN_ROWS].first = range.first + i;
        found.has_gaps = found.rows++ != i;
    }
    for (int64_t number = 0, slots = slots_for(job->kind, range.length); number < slots; number++)
        fill_slot(job, found, number);
}

static void plan_spans(const points_job *job) {
    *job->plan = (span_plan){0};
    for (int64_t cloud = 0; cloud < cloud_count(job); cloud++) {
        const entry_range range = range_of(job, place_of(job, cloud));
        const int64_t first_slot = (int64_t)job->plan->slots_wanted;
        job->plan->has_bad_offsets |= range.is_bad;
        job->plan->slots_wanted += (unsigned long long)slots_for(job->kind, range.length);
        if (range.length > SPAN_ROWS && !lacks_slots(job))
            plan_long_cloud(job, cloud, range, first_slot);
    }
}

static void count_rows(const points_job *job, span_task *task) {
    const integer_list indices = indices_of(job, place_of(job, task->cloud));
    int rows = 0, extent = task->count;
    int64_t signs = 0;
    UNROLL_FULLY
    for (int i = 0; i < extent; i++)
        signs |= integer_at(indices, task->first + i);
    if (signs >= 0)
        return;
    for (int i = 0; i < extent; i++)
        rows += integer_at(indices, task->first + i) != NO_ROW;
    while (extent > rows && integer_at(indices, task->first + extent - 1) == NO_ROW)
        extent--;
    leave_out_gaps(task, job->kind, rows, extent);
}

static span_task span_at(const points_work *work, int64_t number) {
    const points_job *job = work->job;
    if (job->plan && number >= work->whole)
        return span_in_slot(job, number - work->whole);
    const int64_t each = work->spans_each, cloud = !job->plan && each > 1 ? number / each : number;
    span_task task = job->plan ? whole_span(job, cloud, range_of(job, place_of(job, cloud)))
                               : even_span(job, cloud, each, number - cloud * each);
    if (job->indices.data)
        count_rows(job, &task);
    return task;
}

/* ---- Working on a group of them ---- */

static void sum_spans(const points_job *job, span sp, const span_group *g, lane *scratch) {
    const bool merges = job->pass == MERGE_SUMMARIES;
    const idx count = sp.rows.rows / rows_for_each(job->kind, job->level, sp.dims);
    const tile summary = take_tile(&scratch, 1, job->summaries.fields);
    const tile known = take_tile(&scratch, merges ? count : 0, summary.cols);
    if (merges)
        read_known(known, job->known, g);
    else
        read_rows(job, &sp, g, (real *)scratch);
    lane inverse_units[ROW_PARTS];
    const summing st = {sp,
                        merges,
                        job->centres,
                        merges || job->points[OF_WEIGHT].data,
                        known,
                        summary,
                        take_tile(&scratch, count, SPARE_COLUMNS),
                        inverse_units};
    if (job->kind == QR_SUMMARY)
        summarise_by_qr(&st, job->pivots);
    else
        summarise_pair(&st);
    move_records(UNPACK, summary, job->summaries, g, false);
}

static void differentiate_spans(const points_work *work, span sp, const span_group *g,
                                lane *scratch) {
    const points_job *job = work->job;
    gradient_state st;
    st.sp = sp;
    st.summary = take_tile(&scratch, 1, job->known.fields);
    st.grad_summary = take_tile(&scratch, 1, job->grad_summary.fields);
    move_records(PACK, st.summary, job->known, g, true);
    move_records(PACK, st.grad_summary, job->grad_summary, g, true);
    read_rows(job, &sp, g, (real *)scratch);
    const bsvd_dtype types[ROW_PARTS] = {job->gradients[OF_WEIGHT].dtype,
                                         job->gradients[OF_X].dtype, job->gradients[OF_Y].dtype};
    lane flags = status_flag(find_gradients(&st, types), BSVD_STATUS_OVERFLOW);
    write_rows(job, &sp, g, (real *)scratch, work->sums);
    for (int p = 0; job->status && p < g->count; p++)
        if (g->of[p].count > 0 && *position(&flags, p) != 0)
            __atomic_fetch_or(&job->status[g->of[p].cloud], BSVD_STATUS_OVERFLOW, __ATOMIC_RELAXED);
}

/* The summaries of a QR need as many places as there are chains, so that each keeps to its own. */
static idx rows_in_tile(const points_job *job, int count, int chains) {
    const int64_t each = rows_for_each(job->kind, job->level, job->dims);
    return each > 1 ? each * chains : count;
}

/* Reads the rest of the frames only if their flags say that it matters. */
static void take_group(const points_work *work, span_group *g, lane *scratch) {
    const points_job *job = work->job;
    int count = 0;
    for (int p = 0; p < g->count; p++)
        count = g->of[p].count > count ? g->of[p].count : count;
    const int chains = g->of[0].chains;
    const tile rows =
        take_tile(&scratch, rows_in_tile(job, count, chains), span_columns(job->kind, job->dims));
    const tile frame = take_tile(&scratch, 1, job->level == 0 ? job->frames.fields : 0);
    const span sp = {rows, frame, job->kind, job->dims, chains, false};
    if (frame.cols > 0)
        move_records(PACK, tile_part(frame, 0, 0, 1, FRAME_FLAGS), job->frames, g, true);
    if (mask_any(is_framed(&sp)))
        move_records(PACK, frame, job->frames, g, true);
    if (job->pass == FIND_GRADIENTS)
        differentiate_spans(work, sp, g, scratch);
    else
        sum_spans(job, sp, g, scratch);
    g->count = 0;
}

static void run(const void *argument, int64_t first, int64_t end, void *scratch) {
    const points_work *work = argument;
    const points_job *job = work->job;
    span_group waiting[CHAIN_CLASSES];
    for (int k = 0; k < CHAIN_CLASSES; k++)
        waiting[k].count = 0;
    for (int64_t number = first * LANE_WIDTH; number < end * LANE_WIDTH && number < work->spans;
         number++) {
        const span_task task = span_at(work, number);
        if (task.level == NO_LEVEL ||
            (job->repeats &&
             !(((real *)job->frames.data)[IS_NEW * job->frames.pitch + task.cloud] > 0)))
            continue;
        span_group *g = &waiting[__builtin_ctz((unsigned)task.chains)];
        g->of[g->count++] = task;
        if (g->count == LANE_WIDTH)
            take_group(work, g, scratch);
    }
    for (int k = 0; k < CHAIN_CLASSES; k++)
        if (waiting[k].count > 0)
            take_group(work, &waiting[k], scratch);
}

static bsvd_code take_spans(const points_work *work, int threads) {
    const points_job *job = work->job;
    const int64_t d = job->dims, most = span_length(job->kind, job->level);
    const int count = (int)(job->rows < most ? job->rows : most);
    const int chains = span_chains(job->kind, job->level, count);
    const int64_t rows = rows_in_tile(job, count, chains);
    const int64_t typical = typical_rows(job) < count ? typical_rows(job) : rows;
    const int64_t records = job->level > 0 ? 1 + (rows > count ? chains : count) : 2;
    const parallel_work all = {
        .run = run,
        .job = work,
        .units = divide_up(work->spans, LANE_WIDTH),
        .unit_cost = (typical + 4) * (d + 1) * (4 * d + 30 + 8 * LANE_WIDTH),
        .scratch_bytes = bytes_of_lanes(
            rows * (span_columns(job->kind, d) + (d > SPARE_COLUMNS ? d : SPARE_COLUMNS)) +
            records * summary_size(job->kind, d) + job->frames.fields)};
    return bsvd_run_parallel(&all, threads);
}

/* ---- The gradients of tables ---- */

typedef struct table_fill {
    const points_job *job;
    const operand *x;
    const fixed_sum *sums; /* NULL for zeros */
} table_fill;

static void fill_rows(const void *argument, int64_t first, int64_t end, void *scratch) {
    (void)scratch;
    const table_fill *fill = argument;
    const operand x = *fill->x;
    int64_t table = first / x.rows, i = first % x.rows;
    for (int64_t row = first; row < end; table++, i = 0) {
        const int64_t start = matrix_offset(&fill->job->batch, &x, table);
        for (; i < x.rows && row < end; i++, row++)
            for (int64_t j = 0; j < x.cols; j++)
                store_element(x.data, x.dtype, start + i * x.row_stride + j * x.col_stride,
                              fill->sums ? total_of(&fill->sums[row * x.cols + j]) : 0);
    }
}

/* Of the parts that have sums, or else zeros in the others. */
static bsvd_code fill_tables(const points_work *work, bool from_sums, int threads) {
    const points_job *job = work->job;
    for (int part = 0; part < ROW_PARTS; part++) {
        const operand *x = &job->gradients[part];
        const table_fill fill = {job, x, work->sums.of[part]};
        const parallel_work all = {fill_rows, &fill, job->batch.count * x->rows, 10 * x->cols, 0};
        if (x->data && from_sums == (fill.sums != NULL))
            TRY(bsvd_run_parallel(&all, threads));
    }
    return BSVD_OK;
}

static bsvd_code differentiate_tables(points_work *work, int threads) {
    const points_job *job = work->job;
    for (int part = 0; part < ROW_PARTS; part++) {
        if (!job->gradients[part].data || !is_shared(job, part))
            continue;
        work->sums.of[part] = calloc((size_t)gradient_entries(job, part), sizeof(fixed_sum));
        if (!work->sums.of[part])
            return bsvd_fail(BSVD_ERROR_MEMORY, "could not allocate the sums of the gradients");
    }
    work->sums.is_alone = threads == 1;
    TRY(fill_tables(work, false, threads));
    TRY(take_spans(work, threads));
    work->sums.adds = work->sums.of[OF_WEIGHT] || work->sums.of[OF_X] || work->sums.of[OF_Y];
    if (work->sums.adds)
        TRY(take_spans(work, threads));
    return fill_tables(work, true, threads);
}

bsvd_code KERNEL(points)(const points_job *job, int threads) {
    if (job->pass == PLAN_SPANS) {
        plan_spans(job);
        return BSVD_OK;
    }
    points_work work = {.job = job,
                        .spans_each = spans_for(job->kind, job->level, job->rows),
                        .whole = job->level == 0 && !job->samples ? cloud_count(job) : 0};
    work.spans = job->plan ? work.whole + slots_in_use(job) : cloud_count(job) * work.spans_each;
    for (int64_t j = 0; job->samples && j < job->summaries.fields; j++)
        memset((real *)job->summaries.data + j * job->summaries.pitch, 0,
               (size_t)cloud_count(job) * sizeof(real));
    if (job->pass != FIND_GRADIENTS || !has_selection(job))
        return take_spans(&work, threads);
    const bsvd_code result = differentiate_tables(&work, threads);
    for (int part = 0; part < ROW_PARTS; part++)
        free(work.sums.of[part]);
    return result;
}
