/* Procrustes and its backward, as a sequence of jobs that is the same on every back end. */
#include <inttypes.h>
#include <stdlib.h>

#include "api/shapes.h"
#include "batch/error.h"

/* The arguments of a call. The backward has cotangents in place of the three results. */
enum {
    FIT_X,
    FIT_Y,
    FIT_WEIGHTS,
    FIT_ROTATION,
    FIT_TRANSLATION,
    FIT_SCALE,
    FIT_GRAD_X,
    FIT_GRAD_Y,
    FIT_GRAD_WEIGHTS
};

/* A long cloud in three dimensions takes its first frames from so many of its points. In more
 * dimensions the sums cost less than the SVD that this would add. */
enum { SAMPLE_ROWS = 64, LONG_CLOUD = 4096 };

static bool is_backward(const call *c) { return c->op->backward; }

static geometry_form form_of(const call *c) {
    const int64_t d = c->arguments[FIT_X].batch->cols;
    return form_for(KIND_FIT, is_backward(c), d, d);
}

static geometry_form frames_form(int64_t d) { return form_for(KIND_FRAMES, false, d, d); }

/* The reals for each cloud that pass between the jobs: its summaries, frames and summary's
 * gradient. */
static int64_t records_size(const call *c) {
    const bsvd_batch *x = c->arguments[FIT_X].batch;
    int64_t summaries = 1;
    for (int64_t rows = spans_for(x->rows); rows > 1; rows = spans_for(rows))
        summaries += rows;
    return summaries * summary_size(x->cols) + frame_size(x->cols) +
           (is_backward(c) ? summary_gradient_size(x->cols) : 0);
}

static int64_t larger(int64_t a, int64_t b) { return a > b ? a : b; }

static bsvd_code check(call *c, int64_t *workspace) {
    const bsvd_batch *x = c->arguments[FIT_X].batch;
    TRY(bsvd_expect_all_sides(c, (call_sides){x->rows, x->cols, "x, whose rows are the points"}));
    if (c->matrices > 0 && (x->cols > MAX_SHORT_SIDE || x->rows > MAX_LONG_SIDE))
        return bsvd_fail(BSVD_ERROR_UNSUPPORTED,
                         "x is %" PRId64 " x %" PRId64
                         "; expected at most 2^44 points, as rows, of at most %d coordinates",
                         x->rows, x->cols, MAX_SHORT_SIDE);
    if (!c->rules)
        return BSVD_OK;
    /* The jobs run one after another, and share what the records leave. */
    const int64_t for_points = c->rules->points(x->rows, x->cols, c->half != NULL);
    const int64_t for_fit = c->rules->geometry(form_of(c), c->matrices);
    const int64_t for_frames =
        takes_frames(x->cols) ? c->rules->geometry(frames_form(x->cols), c->matrices) : 0;
    *workspace = records_size(c) + larger(for_points, larger(for_fit, for_frames));
    return BSVD_OK;
}

/* Cuts off room for `rows` records of each cloud. The same fields of all lie side by side. */
static operand take_records(const call *c, char **memory, int64_t rows, int64_t fields) {
    const operand taken =
        operand_over(*memory, c->dtype, &c->batch, rows, fields, 1, rows * c->matrices, rows);
    *memory += rows * fields * c->matrices * element_size(c->dtype);
    return taken;
}

/* A record's fields before `end`, as a column. */
static operand head_of(operand record, int64_t end) {
    return operand_transposed(operand_part(record, 0, 0, 1, end));
}

/* Those from `first` on, as a matrix of d rows. */
static operand matrix_of(operand record, int64_t first, int64_t d, int64_t cols) {
    operand matrix = operand_transposed(operand_part(record, 0, first, cols, d));
    matrix.col_stride = d * matrix.row_stride;
    return matrix;
}

/* What the jobs of a call share. */
typedef struct fit_run {
    const call *c;
    const bsvd_context *context;
    int64_t d;
    operand grad_summary, frames;
    bool has_frames; /* whether those have been written */
    char *summaries; /* the room for all of them */
    operand summary; /* the latest of each whole cloud */
} fit_run;

static points_job points_of(const fit_run *run, points_pass pass) {
    const operand *x = run->c->operands;
    return (points_job){.dtype = run->c->dtype,
                        .batch = run->c->batch,
                        .pass = pass,
                        .rows = x[FIT_X].rows,
                        .dims = run->d,
                        .points = {operand_column(x[FIT_WEIGHTS]), x[FIT_X], x[FIT_Y]},
                        .frames = run->has_frames ? run->frames : (operand){0}};
}

/* Evenly spaced points. */
static points_job sample_of(points_job job) {
    for (int part = 0; part < ROW_PARTS; part++) {
        job.points[part].row_stride *= job.rows / SAMPLE_ROWS;
        job.points[part].rows = SAMPLE_ROWS;
    }
    job.rows = SAMPLE_ROWS;
    return job;
}

static bsvd_code sum_points(fit_run *run, points_job job) {
    char *memory = run->summaries;
    do {
        job.summaries = take_records(run->c, &memory, spans_for(job.rows), summary_size(run->d));
        TRY(run->c->runner->points(run->context, &job));
        job.pass = MERGE_SUMMARIES;
        job.known = job.summaries;
        job.rows = job.known.rows;
    } while (job.rows > 1);
    run->summary = job.summaries;
    return BSVD_OK;
}

/* A job with its first inputs: the covariance, the rest of the summary, and the frames. */
static geometry_job job_on_summary(const fit_run *run, geometry_form form) {
    const int64_t d = run->d;
    geometry_job job = {.form = form,
                        .inputs = {matrix_of(run->summary, covariance_field(d), d, d),
                                   head_of(run->summary, covariance_field(d))}};
    if (run->has_frames)
        job.inputs[2] = matrix_of(run->frames, 0, d, frame_columns(d));
    return job;
}

static bsvd_code choose_frames(fit_run *run) {
    geometry_job job = job_on_summary(run, frames_form(run->d));
    job.outputs[0] = matrix_of(run->frames, 0, run->d, frame_columns(run->d));
    bsvd_complete_geometry_job(run->c, &job);
    job.status = NULL;
    run->has_frames = true;
    return run->c->runner->geometry(run->context, &job);
}

static bsvd_code summarise_clouds(fit_run *run) {
    if (run->d == 3 && run->c->operands[FIT_X].rows >= LONG_CLOUD) {
        TRY(sum_points(run, sample_of(points_of(run, SUM_POINTS))));
        TRY(choose_frames(run));
    }
    TRY(sum_points(run, points_of(run, SUM_POINTS)));
    if (!takes_frames(run->d))
        return BSVD_OK;
    TRY(choose_frames(run));
    points_job again = points_of(run, SUM_POINTS);
    again.repeats = true;
    return sum_points(run, again);
}

static bsvd_code fit(const fit_run *run) {
    const call *c = run->c;
    const int64_t d = run->d;
    geometry_job job = job_on_summary(run, form_of(c));
    operand *results = is_backward(c) ? &job.inputs[run->has_frames ? 3 : 2] : job.outputs;
    results[0] = c->operands[FIT_ROTATION];
    results[1] = operand_column(c->operands[FIT_TRANSLATION]);
    results[2] = c->operands[FIT_SCALE];
    if (is_backward(c)) {
        job.outputs[0] = matrix_of(run->grad_summary, covariance_gradient_field(d), d, d);
        job.outputs[1] = head_of(run->grad_summary, covariance_gradient_field(d));
    }
    bsvd_complete_geometry_job(c, &job);
    return c->runner->geometry(run->context, &job);
}

static bsvd_code pass_gradients_on(const fit_run *run) {
    const operand *x = run->c->operands;
    if (!x[FIT_GRAD_X].data && !x[FIT_GRAD_Y].data && !x[FIT_GRAD_WEIGHTS].data)
        return BSVD_OK;
    points_job job = points_of(run, FIND_GRADIENTS);
    job.known = run->summary;
    job.grad_summary = run->grad_summary;
    job.gradients[OF_WEIGHT] = operand_column(x[FIT_GRAD_WEIGHTS]);
    job.gradients[OF_X] = x[FIT_GRAD_X];
    job.gradients[OF_Y] = x[FIT_GRAD_Y];
    job.status = run->c->status;
    return run->c->runner->points(run->context, &job);
}

static bsvd_code run_passes(const call *c, const bsvd_context *context, char *records) {
    fit_run run = {.c = c, .context = context, .d = c->operands[FIT_X].cols};
    run.frames = take_records(c, &records, 1, frame_size(run.d));
    run.grad_summary =
        take_records(c, &records, 1, is_backward(c) ? summary_gradient_size(run.d) : 0);
    run.summaries = records;
    TRY(summarise_clouds(&run));
    TRY(fit(&run));
    return is_backward(c) ? pass_gradients_on(&run) : BSVD_OK;
}

static bsvd_code run_fit(const call *c) {
    size_t bytes;
    const bool too_many =
        __builtin_mul_overflow(records_size(c), c->matrices * element_size(c->dtype), &bytes);
    bsvd_context context = c->context;
    if (c->rules) {
        context.workspace = (char *)c->context.workspace + bytes;
        return run_passes(c, &context, c->context.workspace);
    }
    char *records = too_many ? NULL : malloc(bytes);
    if (!records)
        return bsvd_fail(BSVD_ERROR_MEMORY, "could not allocate the sums of the points");
    const bsvd_code result = run_passes(c, &context, records);
    free(records);
    return result;
}

const operation_steps bsvd_procrustes_steps = {check, run_fit, false};
