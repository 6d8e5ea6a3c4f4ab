/* The SVD on the CPU: one matrix to each position of a lane. The commonest shapes get their own
 * copy of the code, in which the compiler knows the sizes. */
#include "core/factors.h"
#include "core/jacobi.h"
#include "cpu/kernels.h"
#include "cpu/kernels/large.h"
#include "cpu/kernels/pack.h"
#include "cpu/parallel.h"

INLINE idx state_size(const svd_job *job) {
    const idx m = job->a.rows, n = job->a.cols;
    return m * job->w.cols + n * n + n + svd_scratch_size(m, job->task.is_signed);
}

/* Decomposes `count` groups side by side. */
INLINE void decompose(const svd_job *job, int64_t first_group, int count, lane *scratch, idx m,
                      idx n) {
    const svd_task task = job->task;
    svd_state states[MAX_STATES];
    for (int k = 0; k < count; k++) {
        svd_state *st = &states[k];
        lane *next = scratch + k * state_size(job);
        st->v = take_tile(&next, n, n);
        st->values = take_tile(&next, n, 1).data;
        st->w = take_tile(&next, m, m == n ? n : job->w.cols);
        st->scratch = next;
        st->outer_largest = NULL;
        st->true_rows = m;
        pack(tile_part(st->w, 0, 0, m, n), &job->batch, &job->a,
             group_at(&job->batch, first_group + k));
    }
    if (!is_large(n))
        jacobi(states, count, &task);
    for (int k = 0; k < count; k++) {
        const svd_state *st = &states[k];
        const group g = group_at(&job->batch, first_group + k);
        if (is_large(n))
            unpack_status(KERNEL(decompose_large)(st, &task), job->status, g);
        else
            unpack_status(finish_factors(gangs_of_one(team_of_one()), st, &task), job->status, g);
        unpack(st->w, &job->batch, &job->w, g);
        unpack(tile_of(st->values, n, 1, n), &job->batch, &job->s, g);
        unpack(st->v, &job->batch, &job->v, g);
    }
}

/* Larger matrices have enough rotations in a step, and two of them would crowd the cache. */
static int states_for(const svd_job *job) { return job->a.cols <= 6 ? MAX_STATES : 1; }

INLINE void run_shape(const svd_job *job, int64_t first, int64_t end, lane *scratch, idx m, idx n) {
    const int states = states_for(job);
    for (int64_t index = first, count; index < end; index += count) {
        count = index + states <= end ? states : 1;
        decompose(job, index, (int)count, scratch, m, n);
    }
}

static void run(const void *argument, int64_t first, int64_t end, void *scratch) {
    const svd_job *job = argument;
    const idx m = job->a.rows, n = job->a.cols;
    if (LANE_WIDTH > 1 && m == 2 && n == 2)
        run_shape(job, first, end, scratch, 2, 2);
    else if (LANE_WIDTH > 1 && m == 3 && n == 3)
        run_shape(job, first, end, scratch, 3, 3);
    else if (LANE_WIDTH > 1 && m == 4 && n == 4)
        run_shape(job, first, end, scratch, 4, 4);
    else
        run_shape(job, first, end, scratch, m, n);
}

bsvd_code KERNEL(svd)(const svd_job *job, int threads) {
    const int64_t m = job->a.rows, n = job->a.cols, cols = job->w.cols;
    if (takes_qr(m, n))
        return KERNEL(tall_svd)(job, threads);
    const parallel_work work = {
        .run = run,
        .job = job,
        .units = divide_up(job->batch.count, LANE_WIDTH),
        .unit_cost = 20 * n * n * (m + n + 8) + (6 * cols + 3 * LANE_WIDTH) * m * cols,
        .scratch_bytes = (size_t)(states_for(job) * state_size(job)) * sizeof(lane)};
    return bsvd_run_parallel(&work, threads);
}
