/* The SVD of a batch on the CPU: one matrix to each position of a lane. */
#include "cpu/kernels/decompose.h"
#include "cpu/kernels/pack.h"
#include "cpu/kernels/scratch.h"
#include "cpu/parallel.h"

typedef struct job_with_kernels {
    const svd_job *job;
    const across_kernels *across;
} job_with_kernels;

INLINE idx state_size(const svd_job *job) {
    const idx m = job->a.rows, n = job->a.cols;
    return m * job->w.cols + n * n + n + svd_scratch_size(m, job->task.is_signed);
}

static void lay_out_state(svd_state *st, const svd_job *job, lane *scratch) {
    const idx n = job->a.cols;
    st->v = take_tile(&scratch, n, n);
    st->values = take_tile(&scratch, n, 1).data;
    st->w = take_tile(&scratch, job->a.rows, job->w.cols);
    st->scratch = scratch;
    st->outer_largest = NULL;
}

static void run_direct(const void *argument, int64_t first, int64_t end, void *scratch) {
    const job_with_kernels *given_job = argument;
    const svd_job *job = given_job->job;
    const batch_shape *batch = &job->batch;
    const idx m = job->a.rows, n = job->a.cols;
    lane *next = scratch;
    lookahead ahead;
    thread_resources resources = take_resources(&next, given_job->across, &ahead, m, n);
    lookahead_watch(&ahead, batch, &job->a);
    lookahead_watch(&ahead, batch, &job->w);
    lookahead_watch(&ahead, batch, &job->s);
    lookahead_watch(&ahead, batch, &job->v);
    const int most = states_for(job->batch.count, m, n);
    assume_state_count(most);
    svd_state states[MAX_STATES];
    lane statuses[MAX_STATES];
    for (int k = 0; k < most; k++)
        lay_out_state(&states[k], job, next + k * state_size(job));
    const tile a = tile_part(states->w, 0, 0, m, n), values = tile_of(states->values, n, 1, n);

    for (int64_t index = first; index < end; index += most) {
        const int count = end - index < most ? (int)(end - index) : most;
        const group_range line = {index * LANE_WIDTH, count, state_size(job)};
        if (LANE_WIDTH == 1 && n > WARP_SIDE && !is_half(job->a.dtype))
            resources.unpacked =
                (strided){(real *)job->a.data + matrix_offset(batch, &job->a, index),
                          job->a.row_stride, job->a.col_stride};
        else
            KERNEL(pack)(&a, batch, &job->a, &line);
        lookahead_aim(&ahead, batch, index + count, most, end);
        KERNEL(decompose)(states, count, &job->task, resources, statuses);
        for (int k = 0; k < count; k++)
            unpack_status(statuses[k], job->status, group_at(batch, index + k));
        KERNEL(unpack)(&states->w, batch, &job->w, &line);
        KERNEL(unpack)(&values, batch, &job->s, &line);
        KERNEL(unpack)(&states->v, batch, &job->v, &line);
    }
}

/* The left vectors go out a few at a time, so that a full factor needs no room. In SIMD lanes those
 * are a thin factor's, whose rows can then be unpacked whole. */
INLINE idx vectors_at_once(idx n) {
    if (LANE_WIDTH == 1 && n > VECTORS_AT_ONCE)
        return VECTORS_AT_ONCE;
    return n > 0 ? n : 1;
}

static void run_tall(const void *argument, int64_t first, int64_t end, void *scratch) {
    const job_with_kernels *given_job = argument;
    const svd_job *job = given_job->job;
    const idx m = job->a.rows, n = job->a.cols;
    lane *next = scratch;
    lookahead ahead;
    const thread_resources resources = take_resources(&next, given_job->across, &ahead, m, n);
    const tile v = take_tile(&next, n, n), values = take_tile(&next, n, 1);
    const tile left = take_tile(&next, m, vectors_at_once(n));
    lookahead_watch(&ahead, &job->batch, &job->a);
    lookahead_watch(&ahead, &job->batch, &job->w);
    tall_state st;
    KERNEL(start_tall)(&st, next, m, v, values.data, given_job->across);
    for (int64_t index = first; index < end; index++) {
        const group g = group_at(&job->batch, index);
        pack(st.a, &job->batch, &job->a, g);
        lookahead_aim(&ahead, &job->batch, index + 1, 1, end);
        unpack_status(KERNEL(decompose_tall)(&st, &job->task, resources), job->status, g);
        for (idx done = 0; job->task.needs_w && done < job->w.cols; done += left.cols) {
            const idx count = job->w.cols - done < left.cols ? job->w.cols - done : left.cols;
            const operand out = operand_part(job->w, 0, done, m, count);
            const tile part = tile_part(left, 0, 0, m, count);
            KERNEL(left_vectors)(&st, &job->task, done, part);
            unpack(part, &job->batch, &out, g);
        }
        unpack(values, &job->batch, &job->s, g);
        unpack(v, &job->batch, &job->v, g);
    }
}

bsvd_code KERNEL(svd)(const svd_job *job, int threads, const across_kernels *across) {
    const int64_t m = job->a.rows, n = job->a.cols;
    const bool is_tall = takes_qr(m, n);
    const int64_t lanes = is_tall ? n * n + n + m * vectors_at_once(n) + tall_scratch_size(m, n)
                                  : states_for(job->batch.count, m, n) * state_size(job);
    const job_with_kernels given_job = {job, across};
    const parallel_work work = {.run = is_tall ? run_tall : run_direct,
                                .job = &given_job,
                                .units = divide_up(job->batch.count, LANE_WIDTH),
                                .unit_cost = decomposition_cost(m, n, job->w.cols),
                                .scratch_bytes =
                                    bytes_of_lanes(resources_size(across, m, n) + lanes)};
    return bsvd_run_parallel(&work, threads);
}
