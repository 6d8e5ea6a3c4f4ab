/* The entry points of Procrustes, and their checks. */
#include <inttypes.h>

#include "api/fit_passes.h"
#include "batch/error.h"

static bsvd_code check_shapes(const call *c) {
    const argument *given = c->arguments;
    const int64_t n = given[FIT_X].batch->rows, d = given[FIT_X].batch->cols;
    TRY(bsvd_expect_shape(&given[FIT_Y], n, d, "as x is"));
    TRY(bsvd_expect_vector(&given[FIT_WEIGHTS], n, "point, or row of x"));
    TRY(bsvd_expect_shape(&given[FIT_ROTATION], d, d, "from the columns of x"));
    TRY(bsvd_expect_vector(&given[FIT_TRANSLATION], d, "column of x"));
    TRY(bsvd_expect_shape(&given[FIT_SCALE], 1, 1, "for each cloud"));
    if (c->count > FIT_GRAD_X) {
        TRY(bsvd_expect_shape(&given[FIT_GRAD_X], n, d, "as x is"));
        TRY(bsvd_expect_shape(&given[FIT_GRAD_Y], n, d, "as x is"));
        TRY(bsvd_expect_vector(&given[FIT_GRAD_WEIGHTS], n, "point, or row of x"));
    }
    if (c->matrices > 0 && (d > MAX_SHORT_SIDE || n > MAX_LONG_SIDE))
        return bsvd_fail(BSVD_ERROR_UNSUPPORTED,
                         "x is %" PRId64 " x %" PRId64
                         "; expected at most 2^44 points, as rows, of at most %d coordinates",
                         n, d, MAX_SHORT_SIDE);
    return BSVD_OK;
}

/* Serves a call or its query, which make the same checks. */
static bsvd_code serve(const bsvd_context *context, const bsvd_batch *const *x, bool backward,
                       int32_t *status, const bsvd_options *options, bool is_query, size_t *bytes) {
    const unsigned result = backward ? 0 : ARG_OUTPUT;
    const argument given[] = {
        {"x", x[FIT_X], ARG_REQUIRED},
        {"y", x[FIT_Y], ARG_REQUIRED | ARG_BROADCASTS},
        {"weights", x[FIT_WEIGHTS], ARG_BROADCASTS},
        {backward ? "grad_rotation" : "rotation", x[FIT_ROTATION], result},
        {backward ? "grad_translation" : "translation", x[FIT_TRANSLATION], result},
        {backward ? "grad_scale" : "scale", x[FIT_SCALE], result},
        {"grad_x", x[FIT_GRAD_X], ARG_OUTPUT},
        {"grad_y", x[FIT_GRAD_Y], ARG_OUTPUT},
        {"grad_weights", x[FIT_GRAD_WEIGHTS], ARG_OUTPUT}};
    call c;
    c.arguments = given;
    c.count = backward ? MAX_ARGUMENTS : FIT_GRAD_X;
    c.status = status;
    TRY(bsvd_call_begin(&c, context, options));
    TRY(check_shapes(&c));
    TRY(bsvd_call_size_workspace(&c, bsvd_fit_workspace(&c)));
    if (is_query)
        return bsvd_call_answer(&c, bytes);
    TRY(bsvd_call_open(&c));
    return bsvd_call_writes(&c) ? bsvd_run_fit(&c) : BSVD_OK;
}

bsvd_code bsvd_procrustes(const bsvd_context *context, const bsvd_batch *x, const bsvd_batch *y,
                          const bsvd_batch *weights, const bsvd_batch *rotation,
                          const bsvd_batch *translation, const bsvd_batch *scale, int32_t *status,
                          const bsvd_options *options) {
    const bsvd_batch *const given[MAX_ARGUMENTS] = {x, y, weights, rotation, translation, scale};
    return bsvd_report(__func__, serve(context, given, false, status, options, false, NULL));
}

bsvd_code bsvd_procrustes_workspace(const bsvd_context *context, const bsvd_batch *x,
                                    const bsvd_batch *y, const bsvd_batch *weights,
                                    const bsvd_batch *rotation, const bsvd_batch *translation,
                                    const bsvd_batch *scale, const bsvd_options *options,
                                    size_t *bytes) {
    const bsvd_batch *const given[MAX_ARGUMENTS] = {x, y, weights, rotation, translation, scale};
    return bsvd_report(__func__, serve(context, given, false, NULL, options, true, bytes));
}

bsvd_code bsvd_procrustes_backward(const bsvd_context *context, const bsvd_batch *x,
                                   const bsvd_batch *y, const bsvd_batch *weights,
                                   const bsvd_batch *grad_rotation,
                                   const bsvd_batch *grad_translation, const bsvd_batch *grad_scale,
                                   const bsvd_batch *grad_x, const bsvd_batch *grad_y,
                                   const bsvd_batch *grad_weights, int32_t *status,
                                   const bsvd_options *options) {
    const bsvd_batch *const given[MAX_ARGUMENTS] = {
        x, y, weights, grad_rotation, grad_translation, grad_scale, grad_x, grad_y, grad_weights};
    return bsvd_report(__func__, serve(context, given, true, status, options, false, NULL));
}

bsvd_code bsvd_procrustes_backward_workspace(
    const bsvd_context *context, const bsvd_batch *x, const bsvd_batch *y,
    const bsvd_batch *weights, const bsvd_batch *grad_rotation, const bsvd_batch *grad_translation,
    const bsvd_batch *grad_scale, const bsvd_batch *grad_x, const bsvd_batch *grad_y,
    const bsvd_batch *grad_weights, const bsvd_options *options, size_t *bytes) {
    const bsvd_batch *const given[MAX_ARGUMENTS] = {
        x, y, weights, grad_rotation, grad_translation, grad_scale, grad_x, grad_y, grad_weights};
    return bsvd_report(__func__, serve(context, given, true, NULL, options, true, bytes));
}
