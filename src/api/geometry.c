/* Checks and runs a geometry operation on matrices, from the description of its parameters. */
#include <inttypes.h>
#include <string.h>

#include "api/shapes.h"
#include "batch/error.h"

enum { EIGH_GRAD_W = 2, EIGH_GRAD_V };

static bool has_sides(const argument *x, const char *sides) {
    return memcmp(x->sides, sides, 2) == 0;
}

/* The first argument that is given and has these sides, or NULL. */
static const argument *find(const call *c, const char *sides) {
    for (const argument *x = c->arguments; x < c->arguments + c->count; x++)
        if (x->batch && has_sides(x, sides))
            return x;
    return NULL;
}

/* The first argument is A; or U, with a Vh to follow; or else the first matrix is eigh's V. */
static call_sides sides_of(const call *c) {
    const bsvd_batch *first = c->arguments[0].batch;
    const argument *vh = find(c, "kn");
    if (c->arguments[0].sides[0] == 'n') {
        const bsvd_batch *v = find(c, "nn")->batch;
        return (call_sides){v->rows, v->cols, "v"};
    }
    if (vh)
        return (call_sides){first->rows, vh->batch->cols, "the rows of u and the columns of vh"};
    return (call_sides){first->rows, first->cols, "a"};
}

static bool is_jacobian(const argument *x, call_sides sides) {
    const int64_t k = sides.m < sides.n ? sides.m : sides.n;
    return x->batch && x->batch->rows == k && x->batch->cols == k && k != 1 &&
           strcmp(x->name, "slopes") == 0;
}

static geometry_form form_of(const call *c, call_sides sides) {
    geometry_form form = form_for(c->op->kind, c->op->backward, sides.m, sides.n);
    form.with_p = form.kind == KIND_POLAR && find(c, "nn") != NULL;
    form.has_grad_v = form.kind == KIND_EIGH && c->arguments[EIGH_GRAD_V].batch != NULL;
    for (int i = 0; i < c->count; i++)
        form.coupled |= is_jacobian(&c->arguments[i], sides);
    return form;
}

/* How a message names the matrix. */
static const char *subject_of(geometry_form form) {
    if (takes_svd(form))
        return "a is";
    return is_symmetric(form) ? "v is" : "u and vh are factors of a matrix that is";
}

static bsvd_code refuse_size(geometry_form form, call_sides sides, bsvd_code code,
                             const char *expected) {
    return bsvd_fail(code, "%s %" PRId64 " x %" PRId64 "; expected %s", subject_of(form), sides.m,
                     sides.n, expected);
}

static bsvd_code check_size(const call *c, geometry_form form, call_sides sides) {
    const bool is_square =
        form.start == FROM_SIGNED_SVD || is_symmetric(form) || form.kind == KIND_MATCH;
    if (is_square && sides.m != sides.n)
        return refuse_size(form, sides, BSVD_ERROR_SHAPE, "a square matrix");
    if (form.start == FROM_NULL_VECTOR && sides.n == 0)
        return refuse_size(form, sides, BSVD_ERROR_SHAPE, "at least one column");
    if (form.with_p && sides.n > MAX_SQUARE_SIDE)
        return refuse_size(form, sides, BSVD_ERROR_UNSUPPORTED, "at most 2^26 columns, or no P");
    if (form.kind == KIND_JACOBIAN && form.n > 0 && form.m > MAX_JACOBIAN_SIDE / form.n)
        return refuse_size(form, sides, BSVD_ERROR_UNSUPPORTED,
                           "at most 256 entries, or bsvd_spectral_backward");
    return bsvd_expect_supported(c, subject_of(form), sides.m, sides.n);
}

static bsvd_code check(call *c, int64_t *workspace) {
    const call_sides sides = sides_of(c);
    const geometry_form form = form_of(c, sides);
    if (form.kind == KIND_POLAR && (c->options.flags & BSVD_SIGNED))
        return bsvd_fail(BSVD_ERROR_ARGUMENT, "options.flags has BSVD_SIGNED, but Q may be a "
                                              "reflection; expected bsvd_nearest_rotation");
    TRY(check_size(c, form, sides));
    for (int i = 0; i < c->count; i++)
        if (!is_jacobian(&c->arguments[i], sides))
            TRY(bsvd_expect_sides(&c->arguments[i], &sides));
    if (c->rules)
        *workspace = c->rules->geometry(form, c->matrices);
    return BSVD_OK;
}

/* Argument i as it is for the tall one of A and A'. Their factors trade places. */
static operand tall_operand(const call *c, int i, call_sides sides, geometry_form form) {
    const operand *x = c->operands;
    const argument *given = &c->arguments[i];
    if (has_sides(given, "mk") || has_sides(given, "kn")) {
        const operand *u = &x[0], *vh = &x[find(c, "kn") - c->arguments];
        operand left, unused, right;
        bsvd_tall_factors(sides.m, sides.n, u, u, vh, &(tall_factors){&left, &unused, &right});
        return i == 0 ? operand_part(left, 0, 0, form.m, form.n) : right;
    }
    if (has_sides(given, "nn") || has_sides(given, "ee") || is_jacobian(given, sides))
        return x[i];
    if (given->sides[1] == '1')
        return operand_column(x[i]);
    return form.wide != has_sides(given, "nm") ? operand_transposed(x[i]) : x[i];
}

void bsvd_complete_geometry_job(const call *c, geometry_job *job) {
    job->dtype = c->dtype;
    job->batch = c->batch;
    job->status = c->status;
    job->task = (geometry_task){.max_sweeps = sweep_limit(c, job->form.n),
                                .fits_scale = c->options.flags & BSVD_FIT_SCALE,
                                .projects = c->options.flags & BSVD_PROJECT,
                                .is_signed = c->options.flags & BSVD_SIGNED,
                                .noise_rule = !(c->options.flags & BSVD_NO_NOISE_RULE),
                                .input_type = job->inputs[0].dtype,
                                .cotangent_type = narrowest_input(c),
                                .tie_rtol = optional(c, BSVD_TIE_RTOL_SET, c->options.tie_rtol),
                                .pinv_rtol = optional(c, BSVD_PINV_RTOL_SET, c->options.pinv_rtol)};
    for (int k = 0; k < MAX_OUTPUTS; k++)
        job->task.output_types[k] = job->outputs[k].dtype;
}

static bsvd_code run(const call *c) {
    const call_sides sides = sides_of(c);
    geometry_job job = {.form = form_of(c, sides)};
    for (int i = 0, inputs = 0, outputs = 0; i < c->count; i++) {
        if (c->arguments[i].role & BSVD_OUTPUT)
            job.outputs[outputs++] = tall_operand(c, i, sides, job.form);
        else
            job.inputs[inputs++] = tall_operand(c, i, sides, job.form);
    }
    bsvd_complete_geometry_job(c, &job);
    job.task.has_all = job.form.has_grad_v && c->arguments[EIGH_GRAD_W].batch != NULL;
    return c->runner->geometry(&c->context, &job);
}

const operation_steps bsvd_geometry_steps = {check, run, false};
