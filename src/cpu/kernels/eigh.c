/* The symmetric eigendecomposition of a batch on the CPU: one matrix to each position of a lane. */
#include "factor/eigh.h"

#include "cpu/kernels/decompose.h"
#include "cpu/kernels/pack.h"
#include "cpu/kernels/scratch.h"
#include "cpu/parallel.h"

typedef struct eigh_work {
    const svd_job *job;
    const across_kernels *across;
    int states;
} eigh_work;

INLINE idx state_size(idx n) { return (2 * n + 1) * n; }

/* In lanes, at the start of a thread's scratch. */
INLINE int64_t work_size(int64_t n) {
    if (n < EIGH_GUESS_COLS)
        return 0;
    return n > WARP_SIDE ? across_scratch_size(n, n) : eigh_guess_scratch_size(n);
}

#ifdef BSVD_LANE_IS_SCALAR
static lane decompose_large(const eigh_work *work, svd_state st, lane *scratch) {
    const dense_matrix a = {st.w.data, st.w.rows, st.w.cols};
    const svd_outcome outcome = (work->across ? work->across->eigh_large : KERNEL(eigh_large))(
        a, st.v.data, st.values, work->job->task.max_sweeps, scratch);
    st.input = traits_from(outcome.input);
    st.unsettled = outcome.unsettled;
    return finish_eigh(team_of_one(), st, work->job->task);
}
#endif

/* From EIGH_GUESS_COLS on there is one state, and only scalar lanes take more than WARP_SIDE. */
static void decompose(const eigh_work *work, svd_state *states, int count, lane *scratch,
                      lookahead *ahead, lane *statuses) {
    const svd_task *task = &work->job->task;
    const idx n = states->v.cols;
#ifdef BSVD_LANE_IS_SCALAR
    if (n > WARP_SIDE)
        *statuses = decompose_large(work, *states, scratch);
#else
    if (is_fixed_size(n, n))
        KERNEL(eigh_fixed)(states, count, state_size(n), task, ahead, statuses);
#endif
    else if (n >= EIGH_GUESS_COLS)
        *statuses = KERNEL(eigh_from_guess)(states, task, scratch);
    else
        eigh_by_sweeps(states, count, state_size(n), n, *task, ahead, statuses);
}

static void run(const void *argument, int64_t first, int64_t end, void *scratch) {
    const eigh_work *work = argument;
    const svd_job *job = work->job;
    const batch_shape *batch = &job->batch;
    const idx n = job->a.cols;
    assume_state_count(work->states);
    svd_state states[MAX_STATES];
    lane statuses[MAX_STATES], *next = (lane *)scratch + work_size(n);
    for (int k = 0; k < work->states; k++) {
        states[k].w = take_tile(&next, n, n);
        states[k].v = take_tile(&next, n, n);
        states[k].values = take_tile(&next, n, 1).data;
    }
    lookahead ahead;
    lookahead_clear(&ahead);
    lookahead_watch(&ahead, batch, &job->a);
    lookahead_watch(&ahead, batch, &job->s);
    lookahead_watch(&ahead, batch, &job->v);
    const tile values = tile_of(states->values, n, 1, n);
    for (int64_t index = first; index < end; index += work->states) {
        const int count = end - index < work->states ? (int)(end - index) : work->states;
        const group_range line = {index * LANE_WIDTH, count, state_size(n)};
        KERNEL(pack)(&states->w, batch, &job->a, &line);
        lookahead_aim(&ahead, batch, index + count, work->states, end);
        decompose(work, states, count, scratch, &ahead, statuses);
        for (int k = 0; k < count; k++)
            unpack_status(statuses[k], job->status, group_at(batch, index + k));
        KERNEL(unpack)(&values, batch, &job->s, &line);
        KERNEL(unpack)(&states->v, batch, &job->v, &line);
    }
}

bsvd_code KERNEL(eigh)(const svd_job *job, int threads, const across_kernels *across) {
    const int64_t n = job->a.cols;
    const eigh_work own = {job, across,
                           n < EIGH_GUESS_COLS ? states_for(job->batch.count, n, n) : 1};
    const parallel_work work = {.run = run,
                                .job = &own,
                                .units = divide_up(job->batch.count, LANE_WIDTH),
                                .unit_cost = decomposition_cost(n, n, n),
                                .scratch_bytes =
                                    bytes_of_lanes(work_size(n) + own.states * state_size(n))};
    return bsvd_run_parallel(&work, threads);
}
