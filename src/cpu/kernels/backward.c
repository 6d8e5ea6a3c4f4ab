/* The SVD's backward on the CPU: one matrix to each position of a lane. */
#include "cpu/kernels.h"
#include "cpu/kernels/pack.h"
#include "cpu/kernels/scratch.h"
#include "cpu/parallel.h"
#include "ops/svd_backward.h"

INLINE void run_shape(const backward_job *job, int64_t first, int64_t end, lane *scratch, idx m,
                      idx k, idx cols) {
    const batch_shape *batch = &job->batch;
    const backward_task task = job->task;
    backward_state st;
    st.u = take_tile(&scratch, m, cols);
    st.grad_u = take_tile(&scratch, m, cols);
    st.v = take_tile(&scratch, k, k);
    st.grad_v = tile_part(take_tile(&scratch, cols, k), 0, 0, k, k);
    st.spare = take_tile(&scratch, k, k);
    const tile s = take_tile(&scratch, k, 1), grad_s = take_tile(&scratch, k, 1);
    st.s = s.data;
    st.grad_s = grad_s.data;
    st.noise = take_tile(&scratch, cols, 1).data;
    st.taus = take_tile(&scratch, tie_scratch_size(m, k), 1).data;
    st.trial = scratch;
    st.tall = m > k;
    for (int64_t index = first; index < end; index++) {
        const group g = group_at(batch, index);
        pack(st.u, batch, &job->u, g);
        pack(s, batch, &job->s, g);
        pack(st.v, batch, &job->v, g);
        pack(st.grad_u, batch, &job->grad_u, g);
        pack(grad_s, batch, &job->grad_s, g);
        pack(st.grad_v, batch, &job->grad_v, g);
        unpack_status(backward(team_of_one(), &st, &task), job->status, g);
        unpack(tile_part(st.u, 0, 0, m, k), batch, &job->grad_a, g);
    }
}

static void run(const void *argument, int64_t first, int64_t end, void *scratch) {
    const backward_job *job = argument;
    const idx m = job->u.rows, k = job->v.cols;
    if (LANE_WIDTH > 1 && m == 3 && k == 3)
        run_shape(job, first, end, scratch, 3, 3, 3);
    else
        run_shape(job, first, end, scratch, m, k, job->u.cols);
}

bsvd_code KERNEL(backward)(const backward_job *job, int threads) {
    const int64_t m = job->u.rows, k = job->v.cols, cols = job->u.cols;
    const int64_t lanes = 2 * m * at_most(cols, INT64_MAX / 8 / (m + 1)) + (2 * k + cols) * k +
                          2 * k + cols + tie_scratch_size(m, k) + (cols > k ? 3 * m : 0);
    const parallel_work work = {.run = run,
                                .job = job,
                                .units = divide_up(job->batch.count, LANE_WIDTH),
                                .unit_cost = at_most(lanes, 1 << 30) * (2 * k + 3 * LANE_WIDTH),
                                .scratch_bytes = bytes_of_lanes(lanes)};
    return bsvd_run_parallel(&work, threads);
}
