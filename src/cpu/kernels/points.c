/* The passes of Procrustes over its points on the CPU: one span to each position of a lane. So many
 * small clouds and one large one both fill the lanes and the threads. */
#include "cpu/kernels.h"
#include "cpu/kernels/pack.h"
#include "cpu/kernels/scratch.h"
#include "cpu/parallel.h"
#include "ops/points/gradient.h"
#include "ops/points/summary.h"

/* Rows of one cloud's operand. */
typedef struct stretch {
    int64_t cloud, first, count;
} stretch;

/* Past the last span, a position has no rows. */
typedef struct stretches {
    stretch of[LANE_WIDTH];
} stretches;

static int64_t span_count(const points_job *job) { return job->batch.count * spans_for(job->rows); }

typedef enum row_choice { SPAN_OWN_ROWS, ROW_FOR_SPAN, ROW_FOR_CLOUD } row_choice;

static stretches stretches_at(const points_job *job, int64_t index, row_choice choice) {
    const int64_t each = spans_for(job->rows);
    stretches all = {0};
    for (int p = 0; p < LANE_WIDTH && index * LANE_WIDTH + p < span_count(job); p++) {
        const int64_t task = index * LANE_WIDTH + p, cloud = each > 1 ? task / each : task;
        const int64_t number = task - cloud * each, left = job->rows - number * SPAN_ROWS;
        if (choice == SPAN_OWN_ROWS)
            all.of[p] = (stretch){cloud, number * SPAN_ROWS, span_rows(left)};
        else
            all.of[p] = (stretch){cloud, choice == ROW_FOR_SPAN ? number : 0, 1};
    }
    return all;
}

/* An absent operand reads as ones. A tile's other rows become zeros. */
static void move_rows(direction way, tile t, const points_job *job, const operand *x,
                      const stretches *rows) {
    for (int p = 0; p < LANE_WIDTH; p++) {
        const stretch own = rows->of[p];
        const operand part = operand_part(*x, own.first, 0, own.count, t.cols);
        if (part.data)
            move_position(way, tile_part(t, 0, 0, own.count, t.cols), p, &part,
                          matrix_offset(&job->batch, x, own.cloud));
        for (idx j = 0; way == PACK && j < t.cols; j++)
            for (idx i = part.data ? own.count : 0; i < t.rows; i++)
                *position(&AT(t, i, j), p) = i < own.count ? 1 : 0;
    }
}

static void move_parts(direction way, const span *sp, const points_job *job, const operand *parts,
                       const stretches *rows) {
    for (int part = 0; part < ROW_PARTS; part++)
        move_rows(way, columns_of_part(sp, part), job, &parts[part], rows);
}

/* Reads the rest of the frames only if their flags say that it matters. Returns whether any span
 * has work to do. */
static bool read_frames(const points_job *job, const span *sp, int64_t index) {
    if (sp->frame.cols == 0)
        return true;
    const stretches clouds = stretches_at(job, index, ROW_FOR_CLOUD);
    move_rows(PACK, tile_part(sp->frame, 0, 0, 1, FRAME_FLAGS), job, &job->frames, &clouds);
    if (job->repeats && !mask_any(lane_less(lane_zero(), AT(sp->frame, 0, IS_NEW))))
        return false;
    if (job->pass != MERGE_SUMMARIES && mask_any(is_framed(sp)))
        move_rows(PACK, sp->frame, job, &job->frames, &clouds);
    return true;
}

static void sum_spans(const points_job *job, span sp, int64_t index, lane *scratch) {
    const stretches rows = stretches_at(job, index, SPAN_OWN_ROWS);
    const stretches results = stretches_at(job, index, ROW_FOR_SPAN);
    const bool merges = job->pass == MERGE_SUMMARIES;
    const tile summary = take_tile(&scratch, 1, summary_size(sp.dims));
    const tile known = take_tile(&scratch, merges ? sp.rows.rows : 0, summary.cols);
    if (merges)
        move_rows(PACK, known, job, &job->known, &rows);
    else
        move_parts(PACK, &sp, job, job->points, &rows);
    lane inverse_units[ROW_PARTS];
    const summing st = {
        sp,           merges, known, summary, take_tile(&scratch, sp.rows.rows, SPARE_COLUMNS),
        inverse_units};
    summarise(&st);
    move_rows(UNPACK, summary, job, &job->summaries, &results);
}

static void differentiate_spans(const points_job *job, span sp, int64_t index, lane *scratch) {
    const stretches rows = stretches_at(job, index, SPAN_OWN_ROWS);
    const stretches clouds = stretches_at(job, index, ROW_FOR_CLOUD);
    gradient_state st;
    st.sp = sp;
    st.summary = take_tile(&scratch, 1, unit_field(ROW_PARTS, sp.dims));
    st.grad_summary = take_tile(&scratch, 1, summary_gradient_size(sp.dims));
    move_rows(PACK, st.summary, job, &job->known, &clouds);
    move_rows(PACK, st.grad_summary, job, &job->grad_summary, &clouds);
    move_parts(PACK, &sp, job, job->points, &rows);
    const bsvd_dtype types[ROW_PARTS] = {job->gradients[OF_WEIGHT].dtype,
                                         job->gradients[OF_X].dtype, job->gradients[OF_Y].dtype};
    lane flags = status_flag(find_gradients(&st, types), BSVD_STATUS_OVERFLOW);
    move_parts(UNPACK, &sp, job, job->gradients, &rows);
    for (int p = 0; job->status && p < LANE_WIDTH; p++)
        if (rows.of[p].count > 0 && *position(&flags, p) != 0)
            __atomic_fetch_or(&job->status[rows.of[p].cloud], BSVD_STATUS_OVERFLOW,
                              __ATOMIC_RELAXED);
}

static void run(const void *argument, int64_t first, int64_t end, void *scratch) {
    const points_job *job = argument;
    lane *next = scratch;
    const tile rows = take_tile(&next, span_rows(job->rows), span_columns(job->dims));
    const span sp = {rows, take_tile(&next, 1, job->frames.cols), job->dims, span_chains(job->rows),
                     false};
    for (int64_t index = first; index < end; index++) {
        if (!read_frames(job, &sp, index))
            continue;
        if (job->pass == FIND_GRADIENTS)
            differentiate_spans(job, sp, index, next);
        else
            sum_spans(job, sp, index, next);
    }
}

bsvd_code KERNEL(points)(const points_job *job, int threads) {
    const int64_t rows = span_rows(job->rows), d = job->dims;
    const int64_t records = job->pass == MERGE_SUMMARIES ? rows + 1 : 2;
    const parallel_work work = {.run = run,
                                .job = job,
                                .units = divide_up(span_count(job), LANE_WIDTH),
                                .unit_cost = (rows + 4) * (d + 1) * (4 * d + 30 + 8 * LANE_WIDTH),
                                .scratch_bytes =
                                    bytes_of_lanes(rows * (span_columns(d) + SPARE_COLUMNS) +
                                                   records * summary_size(d) + frame_size(d))};
    return bsvd_run_parallel(&work, threads);
}
