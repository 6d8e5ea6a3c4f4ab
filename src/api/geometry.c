#include "api/geometry.h"

#include <inttypes.h>

#include "api/factor_shapes.h"
#include "batch/error.h"

typedef struct geometry_call {
    call c;
    const signature *of;
    argument arguments[MAX_ARGUMENTS];
    int64_t m, n; /* of A as the caller has it */
    geometry_form form;
} geometry_call;

/* The first parameter with this rule, or an absent one. */
static const argument *find(const geometry_call *g, shape_rule shape) {
    static const argument absent = {"", NULL, 0};
    for (int i = 0; i < g->c.count; i++)
        if (g->of->parameters[i].shape == shape)
            return &g->arguments[i];
    return &absent;
}

static bool is_jacobian(const geometry_call *g, const bsvd_batch *slopes) {
    const int64_t k = g->m < g->n ? g->m : g->n;
    return slopes && slopes->rows == k && slopes->cols == k && k != 1;
}

static bsvd_code check_shape(const geometry_call *g, int i) {
    const argument *x = &g->arguments[i];
    const int64_t m = g->m, n = g->n;
    switch (g->of->parameters[i].shape) {
    case LIKE_A:
        return bsvd_expect_shape(
            x, m, n,
            g->of->kind == KIND_SPECTRAL ? "from the rows of u and the columns of vh" : "as a is");
    case LIKE_INVERSE:
        return bsvd_expect_shape(x, n, m, "as the transpose of a is");
    case LIKE_S:
        return bsvd_expect_vector(x, m < n ? m : n, "singular value");
    case SLOPES:
        if (is_jacobian(g, x->batch))
            return BSVD_OK;
        return bsvd_expect_vector(x, m < n ? m : n, "singular value; or a square Jacobian");
    case RIGHT_SQUARE:
        return bsvd_expect_shape(x, n, n, "from the columns of a");
    case RIGHT_VECTOR:
        return bsvd_expect_vector(x, n, "column of a");
    default:
        return BSVD_OK;
    }
}

static bsvd_code refuse_size(const geometry_call *g, bsvd_code code, const char *expected) {
    return bsvd_fail(code, "a is %" PRId64 " x %" PRId64 "; expected %s", g->m, g->n, expected);
}

static bsvd_code check_size(geometry_call *g) {
    const argument *vh = find(g, IS_VH);
    const bsvd_batch *first = g->arguments[0].batch;
    g->m = first->rows;
    g->n = vh->batch ? vh->batch->cols : first->cols;
    if (vh->batch)
        return bsvd_expect_factors(&g->c, "u and vh are factors of a matrix that is", g->m, g->n,
                                   find(g, IS_U), find(g, LIKE_S), vh);
    if (g->of->kind == KIND_ROTATION && g->m != g->n)
        return refuse_size(g, BSVD_ERROR_SHAPE, "a square matrix");
    if (g->of->kind == KIND_NULL_VECTOR && g->n == 0)
        return refuse_size(g, BSVD_ERROR_SHAPE, "at least one column");
    if (find(g, RIGHT_SQUARE)->batch && g->n > MAX_SQUARE_SIDE)
        return refuse_size(g, BSVD_ERROR_UNSUPPORTED, "at most 2^26 columns, or no P");
    return bsvd_expect_supported(&g->c, "a is", g->m, g->n);
}

static bsvd_code check(geometry_call *g, const signature *of, const bsvd_context *context,
                       const bsvd_batch *const *given, const bsvd_options *options) {
    call *c = &g->c;
    g->of = of;
    c->arguments = g->arguments;
    for (c->count = 0; c->count < MAX_ARGUMENTS && of->parameters[c->count].name; c->count++) {
        const parameter *next = &of->parameters[c->count];
        g->arguments[c->count] = (argument){next->name, given[c->count], next->role};
    }
    TRY(bsvd_call_begin(c, context, options));
    if (of->kind == KIND_POLAR && (c->options.flags & BSVD_SIGNED))
        return bsvd_fail(BSVD_ERROR_ARGUMENT, "options.flags has BSVD_SIGNED, but Q may be a "
                                              "reflection; expected bsvd_nearest_rotation");
    TRY(check_size(g));
    for (int i = 0; i < c->count; i++)
        TRY(check_shape(g, i));
    g->form = form_for(of->kind, of->backward, g->m, g->n);
    g->form.with_p = find(g, RIGHT_SQUARE)->batch != NULL;
    g->form.coupled = is_jacobian(g, find(g, SLOPES)->batch);
    return bsvd_call_size_workspace(c, c->rules ? c->rules->geometry(g->form, c->matrices) : 0);
}

/* Argument i as it is for the tall one of A and A'. Their factors trade places. */
static operand tall_operand(const geometry_call *g, int i) {
    const operand *x = g->c.operands;
    const shape_rule shape = g->of->parameters[i].shape;
    if (shape == IS_U || shape == IS_VH) {
        const operand u = x[find(g, IS_U) - g->arguments], vh = x[find(g, IS_VH) - g->arguments];
        operand left, unused, right;
        bsvd_tall_factors(g->m, g->n, &u, &u, &vh, &(tall_factors){&left, &unused, &right});
        return shape == IS_U ? operand_part(left, 0, 0, g->form.m, g->form.n) : right;
    }
    if (shape == SLOPES && g->form.coupled)
        return x[i];
    if (shape == LIKE_S || shape == SLOPES || shape == RIGHT_VECTOR)
        return operand_column(x[i]);
    const bool flips = shape != RIGHT_SQUARE && g->form.wide != (shape == LIKE_INVERSE);
    return flips ? operand_transposed(x[i]) : x[i];
}

void bsvd_complete_geometry_job(const call *c, geometry_job *job) {
    job->dtype = c->dtype;
    job->batch = c->batch;
    job->status = c->status;
    job->task = (geometry_task){.max_sweeps = sweep_limit(c, job->form.n),
                                .fits_scale = c->options.flags & BSVD_FIT_SCALE,
                                .input_type = job->inputs[0].dtype,
                                .cotangent_type = narrowest_input(c),
                                .tie_rtol = optional(c, BSVD_TIE_RTOL_SET, c->options.tie_rtol),
                                .pinv_rtol = optional(c, BSVD_PINV_RTOL_SET, c->options.pinv_rtol)};
    for (int k = 0; k < MAX_OUTPUTS; k++)
        job->task.output_types[k] = job->outputs[k].dtype;
}

bsvd_code bsvd_run_geometry(const signature *of, const bsvd_context *context,
                            const bsvd_batch *const *given, int32_t *status,
                            const bsvd_options *options) {
    geometry_call g;
    g.c.status = status;
    TRY(check(&g, of, context, given, options));
    TRY(bsvd_call_open(&g.c));
    if (!bsvd_call_writes(&g.c))
        return BSVD_OK;
    geometry_job job = {.form = g.form};
    for (int i = 0, inputs = 0, outputs = 0; i < g.c.count; i++) {
        if (g.arguments[i].role & ARG_OUTPUT)
            job.outputs[outputs++] = tall_operand(&g, i);
        else
            job.inputs[inputs++] = tall_operand(&g, i);
    }
    bsvd_complete_geometry_job(&g.c, &job);
    return g.c.runner->geometry(&g.c.context, &job);
}

bsvd_code bsvd_query_geometry(const signature *of, const bsvd_context *context,
                              const bsvd_batch *const *given, const bsvd_options *options,
                              size_t *bytes) {
    geometry_call g;
    g.c.status = NULL;
    TRY(check(&g, of, context, given, options));
    return bsvd_call_answer(&g.c, bytes);
}
