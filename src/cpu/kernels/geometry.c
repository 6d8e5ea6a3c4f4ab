/* The geometry operations on the CPU: one matrix to each position of a lane. */
#include "cpu/kernels/decompose.h"
#include "cpu/kernels/pack.h"
#include "cpu/kernels/scratch.h"
#include "cpu/parallel.h"
#include "ops/run.h"

typedef struct planned_job {
    const geometry_job *job;
    const across_kernels *across;
    geometry_plan plan;
    svd_task svd;
    bool is_tall;
    int states;
} planned_job;

/* The scratch holds a slot for each state, and then what a QR needs. */
static lane decompose_tall(const planned_job *p, geometry_state *st, thread_resources resources,
                           group g) {
    const svd_state in_slot = svd_state_in(st);
    tall_state tall;
    KERNEL(start_tall)
    (&tall, st->slot + p->plan.size, in_slot.w.rows, in_slot.v, in_slot.values, p->across);
    pack(tall.a, &p->job->batch, &p->job->inputs[0], g);
    const lane status = KERNEL(decompose_tall)(&tall, &p->svd, resources);
    /* The null vector of a tall matrix takes the left factor only for its status, near a tie. */
    const geometry_form form = p->job->form;
    const bool needs_left = form.start != FROM_NULL_VECTOR || form.backward || form.wide ||
                            mask_any(has_small_divisor(st));
    if (needs_left)
        KERNEL(left_vectors)(&tall, &p->svd, 0, in_slot.w);
    st->scale = scaling_for(lane_abs(tall.largest));
    return status;
}

static void decompose_directly(const planned_job *p, geometry_state *states, int count,
                               thread_resources resources, lane *statuses) {
    svd_state in_slots[MAX_STATES];
    for (int k = 0; k < count; k++)
        in_slots[k] = svd_state_in(&states[k]);
    KERNEL(decompose)(in_slots, count, &p->svd, resources, statuses);
    for (int k = 0; k < count; k++)
        states[k].scale = in_slots[k].input.scale;
}

/* In a copy of the state, of which the compiler sees the team and the mode. Returns the status. */
static lane finish_group(const geometry_state *given, lane svd_status) {
    geometry_state st =
        geometry_state_of(team_of_one(), given->plan, given->task, given->slot, given->true_rows);
    take_svd_results(&st, given->scale, svd_status);
#ifndef BSVD_LANE_IS_SCALAR
    const geometry_form *form = &given->plan->form;
    if (form->has_grad_u && form->has_grad_v && is_fixed_size(form->m, form->n))
        return KERNEL(backward_fixed)(form->n, given->task, given->slot);
#endif
    return run_geometry(&st, ALL_KINDS, svd_status);
}

static void pack_input(const planned_job *p, const geometry_state *first, int i,
                       const group_range *line) {
    const tile input = tile_named(first, p->plan.inputs[i]);
    KERNEL(pack)(&input, &p->job->batch, &p->job->inputs[i], line);
}

static void run_groups(const planned_job *p, int64_t first_group, int count,
                       thread_resources resources, lane *scratch) {
    assume_state_count(count);
    const geometry_job *job = p->job;
    geometry_state states[MAX_STATES];
    lane statuses[MAX_STATES];
    for (int k = 0; k < count; k++) {
        states[k] = geometry_state_of(team_of_one(), &p->plan, &job->task,
                                      scratch + k * p->plan.size, job->form.m);
        statuses[k] = lane_zero();
    }
    const group_range line = {first_group * LANE_WIDTH, count, p->plan.size};
    if (p->is_tall) {
        statuses[0] = decompose_tall(p, states, resources, group_at(&job->batch, first_group));
    } else if (takes_svd(job->form)) {
        pack_input(p, states, 0, &line);
        decompose_directly(p, states, count, resources, statuses);
    }
    for (int i = takes_svd(job->form); i < p->plan.input_count; i++)
        pack_input(p, states, i, &line);
    for (int k = 0; k < count; k++)
        unpack_status(finish_group(&states[k], statuses[k]), job->status,
                      group_at(&job->batch, first_group + k));
    for (int i = 0; i < p->plan.output_count; i++) {
        const tile output = tile_named(states, p->plan.outputs[i]);
        KERNEL(unpack)(&output, &job->batch, &job->outputs[i], &line);
    }
}

static void run(const void *argument, int64_t first, int64_t end, void *scratch) {
    const planned_job *p = argument;
    const geometry_job *job = p->job;
    lane *next = scratch;
    lookahead ahead;
    const thread_resources resources =
        take_resources(&next, p->across, &ahead, job->form.m, job->form.n);
    for (int i = 0; i < p->plan.input_count; i++)
        lookahead_watch(&ahead, &job->batch, &job->inputs[i]);
    for (int i = 0; i < p->plan.output_count; i++)
        lookahead_watch(&ahead, &job->batch, &job->outputs[i]);
    for (int64_t index = first; index < end; index += p->states) {
        lookahead_aim(&ahead, &job->batch, index + p->states, p->states, end);
        run_groups(p, index, (int)at_most(end - index, p->states), resources, next);
    }
}

bsvd_code KERNEL(geometry)(const geometry_job *job, int threads, const across_kernels *across) {
    const int64_t m = job->form.m, n = job->form.n;
    const bool is_long = takes_qr(m, n) || job->form.kind == KIND_JACOBIAN;
    const planned_job p = {.job = job,
                           .across = takes_svd(job->form) ? across : NULL,
                           .plan = plan_for(job->form, BY_COLUMNS, 0),
                           .svd = svd_task_for(job->form, &job->task, REAL_DTYPE),
                           .is_tall = takes_svd(job->form) && takes_qr(m, n),
                           .states = is_long ? 1 : states_for(job->batch.count, m, n)};
    const int64_t slot = p.plan.size;
    const parallel_work work = {
        .run = run,
        .job = &p,
        .units = divide_up(job->batch.count, LANE_WIDTH),
        .unit_cost = (takes_svd(job->form) ? decomposition_cost(m, n, n) : 0) +
                     at_most(slot, 1 << 30) * (2 * n + 2 * LANE_WIDTH),
        .scratch_bytes = bytes_of_lanes(resources_size(p.across, m, n) + p.states * slot +
                                        (p.is_tall ? tall_scratch_size(m, n) : 0))};
    return bsvd_run_parallel(&work, threads);
}
