/* Procrustes, the principal components, the null vectors of sets, and their backwards, as sequences
 * of jobs that are the same on every back end. */
#include <stdlib.h>

#include "api/point_shapes.h"
#include "batch/error.h"
#include "batch/selection.h"

/* What the jobs of a call share. */
typedef struct points_run {
    const call *c;
    bsvd_context context;
    points_job job; /* with the frames once they are written, and the latest summaries as `known` */
    record_array frames;
    char *summaries; /* the room for all of them */
} points_run;

static bool is_pair(const points_run *run) { return run->job.kind == COVARIANCE_SUMMARY; }

static geometry_form form_of(const points_run *run) {
    return form_for(run->c->op->kind, run->c->op->backward, run->job.dims, run->job.dims);
}

static geometry_form frames_form(int64_t d) { return form_for(KIND_FRAMES, false, d, d); }

/* ---- Memory ---- */

/* With no memory, it only measures. */
typedef struct arena {
    char *memory;
    int64_t used;
} arena;

static void *take_bytes(arena *space, int64_t bytes) {
    void *taken = space->memory ? space->memory + space->used : NULL;
    space->used += 16 * divide_up(bytes, 16);
    return taken;
}

static record_array take_records(arena *space, const points_job *job, int64_t count,
                                 int64_t fields) {
    return (record_array){take_bytes(space, count * fields * element_size(job->dtype)), fields,
                          count};
}

/* Gives the job's level its summaries. With a plan, all levels share them. */
static void take_summaries(arena *space, points_job *job) {
    const int64_t clouds = cloud_count(job), fields = summary_size(job->kind, job->dims);
    if (!needs_plan(job))
        job->summaries =
            take_records(space, job, clouds * spans_for(job->kind, job->level, job->rows), fields);
    else if (job->level == 0)
        job->summaries = take_records(space, job, clouds + job->most_slots, fields);
}

/* Makes it the job that merges its summaries. Returns whether a cloud can have several. */
static bool go_to_next_level(points_job *job) {
    job->rows = spans_for(job->kind, job->level++, job->rows);
    job->pass = MERGE_SUMMARIES;
    job->known = job->summaries;
    return job->rows > 1;
}

/* Places what passes between the jobs, and returns its bytes. A GPU's plan ends with its lists. */
static int64_t lay_out(points_run *run, char *memory) {
    points_job *job = &run->job;
    const int64_t clouds = cloud_count(job), d = job->dims;
    const bool is_backward = run->c->op->backward;
    const bool has_frames = is_pair(run) ? takes_frames(d) : is_backward;
    arena space = {memory, 0};
    const int64_t listed = run->c->rules ? (CHAIN_CLASSES + 1) * clouds : 0;
    if (needs_plan(job))
        job->plan = take_bytes(&space, (int64_t)sizeof(span_plan) +
                                           job->most_slots * (int64_t)sizeof(span_task) +
                                           listed * (int64_t)sizeof(int64_t));
    run->frames =
        take_records(&space, job, clouds, has_frames ? d * frame_columns(job->kind, d) : 0);
    job->grad_summary =
        take_records(&space, job, clouds, is_backward ? summary_gradient_size(job->kind, d) : 0);
    run->summaries = take_bytes(&space, 0);
    points_job level = *job;
    do
        take_summaries(&space, &level);
    while (go_to_next_level(&level));
    return space.used;
}

/* Whether a count of the call's bytes could overflow. */
static bool is_too_large(const points_job *job) {
    const double d = (double)job->dims + 8, sets = (double)job->sets;
    const double entries = (double)job->entries * (has_offsets(job) ? 1 : sets);
    const double rows = entries + (has_selection(job) ? (double)job->points[OF_X].rows : 0);
    return (double)job->batch.count * d * (sets * d + rows) > 0x1p55;
}

static int64_t larger(int64_t a, int64_t b) { return a > b ? a : b; }

/* NOLINTNEXTLINE(readability-non-const-parameter): as operation_steps has it */
static bsvd_code check(call *c, int64_t *workspace) {
    (void)workspace;
    TRY(bsvd_expect_points(c));
    if (!c->rules)
        return BSVD_OK;
    points_run run = {.c = c, .job = bsvd_points_job(c, false)};
    if (is_too_large(&run.job))
        return bsvd_fail(BSVD_ERROR_UNSUPPORTED,
                         "%s needs more workspace than can be addressed; expected a smaller batch",
                         c->arguments[0].name);
    const int64_t d = run.job.dims, count = larger(c->matrices, 1);
    const int64_t for_frames =
        is_pair(&run) && takes_frames(d) ? c->rules->geometry(frames_form(d), count) : 0;
    const int64_t for_steps = larger(for_frames, c->rules->geometry(form_of(&run), count)) *
                              c->matrices * element_size(c->dtype);
    /* The jobs run one after another, and share what the records leave. */
    c->workspace_bytes =
        (size_t)(lay_out(&run, NULL) + larger(for_steps, c->rules->points_bytes(&run.job)));
    return BSVD_OK;
}

/* ---- The passes over the points ---- */

static bsvd_code take_pass(const points_run *run, points_job job, points_pass pass) {
    job.pass = pass;
    return run->c->runner->points(&run->context, &job);
}

/* Evenly spaced points. */
static points_job sample_of(points_job job) {
    job.samples = job.plan != NULL;
    for (int part = 0; part < ROW_PARTS && !job.plan; part++) {
        job.points[part].row_stride *= job.rows / SAMPLE_ROWS;
        job.points[part].rows = job.entries = SAMPLE_ROWS;
    }
    job.rows = SAMPLE_ROWS;
    return job;
}

static bsvd_code sum_points(points_run *run, points_job job) {
    arena space = {run->summaries, 0};
    do {
        take_summaries(&space, &job);
        TRY(take_pass(run, job, job.pass));
    } while (go_to_next_level(&job));
    run->job.known = job.known;
    return BSVD_OK;
}

/* ---- The steps on each cloud's summary ---- */

/* Each cloud's fields from `first` on, as a matrix. */
static operand matrix_of(const points_run *run, record_array of, int64_t first, int64_t rows,
                         int64_t cols) {
    const call *c = run->c;
    return operand_over((char *)of.data + first * of.pitch * element_size(c->dtype), c->dtype,
                        &c->batch, rows, cols, of.pitch, rows * of.pitch, 1);
}

/* A record as two operands: the matrix that ends it, and the rest as a column. */
static void split_records(const points_run *run, record_array of, operand *into) {
    const int64_t d = run->job.dims, head = of.fields - d * d;
    into[0] = matrix_of(run, of, head, d, d);
    into[1] = matrix_of(run, of, 0, head, 1);
}

static operand frames_matrix(const points_run *run) {
    const int64_t d = run->job.dims;
    return matrix_of(run, run->frames, 0, d, frame_columns(run->job.kind, d));
}

/* A job with its first inputs: the summary, and a pair's frames. */
static geometry_job job_on_summary(const points_run *run, geometry_form form) {
    geometry_job job = {.form = form};
    split_records(run, run->job.known, job.inputs);
    if (run->job.frames.fields > 0)
        job.inputs[2] = frames_matrix(run);
    return job;
}

static bsvd_code choose_frames(points_run *run) {
    geometry_job job = job_on_summary(run, frames_form(run->job.dims));
    job.outputs[0] = frames_matrix(run);
    bsvd_complete_geometry_job(run->c, &job);
    job.status = NULL;
    run->job.frames = run->frames;
    return run->c->runner->geometry(&run->context, &job);
}

static bsvd_code summarise_clouds(points_run *run) {
    if (is_pair(run) && run->job.dims == 3 && run->job.rows >= LONG_CLOUD) {
        TRY(sum_points(run, sample_of(run->job)));
        TRY(choose_frames(run));
    }
    TRY(sum_points(run, run->job));
    if (!is_pair(run) || !takes_frames(run->job.dims))
        return BSVD_OK;
    TRY(choose_frames(run));
    points_job again = run->job;
    again.repeats = true;
    return sum_points(run, again);
}

/* The results, or their cotangents. The steps have vectors, and so the axes, as columns. */
static void place_results(const points_run *run, operand *into) {
    const call *c = run->c;
    for (int k = 0, i = first_result(c); k < result_count(c); k++, i++) {
        const bool is_vector = c->arguments[i].sides[1] == '1';
        into[k] = is_vector      ? operand_column(c->operands[i])
                  : is_pair(run) ? c->operands[i]
                                 : operand_transposed(c->operands[i]);
    }
    if (c->op->backward && c->op->kind != KIND_LAST_AXIS && !run->job.centres)
        into[is_pair(run) ? 1 : 0] = (operand){0}; /* that of a constant */
}

static bsvd_code take_steps(const points_run *run) {
    const call *c = run->c;
    geometry_job job = job_on_summary(run, form_of(run));
    place_results(run,
                  c->op->backward ? &job.inputs[run->job.frames.fields > 0 ? 3 : 2] : job.outputs);
    if (c->op->backward)
        split_records(run, run->job.grad_summary, job.outputs);
    if (c->op->backward && !is_pair(run))
        job.outputs[2] = frames_matrix(run);
    bsvd_complete_geometry_job(c, &job);
    if (!is_pair(run)) {
        job.task.input_type = c->operands[0].dtype;
        job.task.noise_rule &= c->op->kind == KIND_PCA;
        job.task.has_all = job.inputs[3].data && job.inputs[4].data;
    }
    return c->runner->geometry(&run->context, &job);
}

static bool wants_gradients(const points_job *job) {
    return job->gradients[OF_WEIGHT].data || job->gradients[OF_X].data || job->gradients[OF_Y].data;
}

/* A table without sets still has a gradient, of zeros. */
static bsvd_code run_passes(points_run *run) {
    const bool has_clouds = run->c->matrices > 0;
    if (run->job.plan)
        TRY(take_pass(run, run->job, PLAN_SPANS));
    if (has_clouds) {
        TRY(summarise_clouds(run));
        TRY(take_steps(run));
    }
    if (!wants_gradients(&run->job))
        return BSVD_OK;
    if (has_clouds && !is_pair(run)) {
        run->job.frames = run->frames;
        run->job.pivots = false;
        TRY(sum_points(run, run->job));
    }
    return take_pass(run, run->job, FIND_GRADIENTS);
}

static bsvd_code run_call(const call *c) {
    points_run run = {.c = c, .context = c->context, .job = bsvd_points_job(c, true)};
    if (c->rules) {
        char *workspace = c->context.workspace;
        const int64_t bytes = lay_out(&run, workspace);
        run.context.workspace = workspace ? workspace + bytes : NULL;
        return run_passes(&run);
    }
    char *memory = is_too_large(&run.job) ? NULL : malloc((size_t)lay_out(&run, NULL) + 1);
    if (!memory)
        return bsvd_fail(BSVD_ERROR_MEMORY, "could not allocate the sums of the points");
    lay_out(&run, memory);
    const bsvd_code result = run_passes(&run);
    free(memory);
    return result;
}

const operation_steps bsvd_points_steps = {check, run_call, false};
