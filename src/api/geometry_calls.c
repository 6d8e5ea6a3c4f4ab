/* The entry points of the geometry operations on matrices, each with its list of parameters. */
#include "api/geometry.h"
#include "batch/error.h"

static const signature NEAREST_ROTATION = {
    KIND_ROTATION, false, {{"a", ARG_REQUIRED, IS_A}, {"rotation", ARG_OUTPUT, LIKE_A}}};

bsvd_code bsvd_nearest_rotation(const bsvd_context *context, const bsvd_batch *a,
                                const bsvd_batch *rotation, int32_t *status,
                                const bsvd_options *options) {
    const bsvd_batch *const given[] = {a, rotation};
    return bsvd_report(__func__,
                       bsvd_run_geometry(&NEAREST_ROTATION, context, given, status, options));
}

bsvd_code bsvd_nearest_rotation_workspace(const bsvd_context *context, const bsvd_batch *a,
                                          const bsvd_batch *rotation, const bsvd_options *options,
                                          size_t *bytes) {
    const bsvd_batch *const given[] = {a, rotation};
    return bsvd_report(__func__,
                       bsvd_query_geometry(&NEAREST_ROTATION, context, given, options, bytes));
}

static const signature NEAREST_ROTATION_BACKWARD = {
    KIND_ROTATION,
    true,
    {{"a", ARG_REQUIRED, IS_A}, {"grad_rotation", 0, LIKE_A}, {"grad_a", ARG_OUTPUT, LIKE_A}}};

bsvd_code bsvd_nearest_rotation_backward(const bsvd_context *context, const bsvd_batch *a,
                                         const bsvd_batch *grad_rotation, const bsvd_batch *grad_a,
                                         int32_t *status, const bsvd_options *options) {
    const bsvd_batch *const given[] = {a, grad_rotation, grad_a};
    return bsvd_report(
        __func__, bsvd_run_geometry(&NEAREST_ROTATION_BACKWARD, context, given, status, options));
}

bsvd_code bsvd_nearest_rotation_backward_workspace(const bsvd_context *context, const bsvd_batch *a,
                                                   const bsvd_batch *grad_rotation,
                                                   const bsvd_batch *grad_a,
                                                   const bsvd_options *options, size_t *bytes) {
    const bsvd_batch *const given[] = {a, grad_rotation, grad_a};
    return bsvd_report(
        __func__, bsvd_query_geometry(&NEAREST_ROTATION_BACKWARD, context, given, options, bytes));
}

static const signature POLAR = {
    KIND_POLAR,
    false,
    {{"a", ARG_REQUIRED, IS_A}, {"q", ARG_OUTPUT, LIKE_A}, {"p", ARG_OUTPUT, RIGHT_SQUARE}}};

bsvd_code bsvd_polar(const bsvd_context *context, const bsvd_batch *a, const bsvd_batch *q,
                     const bsvd_batch *p, int32_t *status, const bsvd_options *options) {
    const bsvd_batch *const given[] = {a, q, p};
    return bsvd_report(__func__, bsvd_run_geometry(&POLAR, context, given, status, options));
}

bsvd_code bsvd_polar_workspace(const bsvd_context *context, const bsvd_batch *a,
                               const bsvd_batch *q, const bsvd_batch *p,
                               const bsvd_options *options, size_t *bytes) {
    const bsvd_batch *const given[] = {a, q, p};
    return bsvd_report(__func__, bsvd_query_geometry(&POLAR, context, given, options, bytes));
}

static const signature POLAR_BACKWARD = {KIND_POLAR,
                                         true,
                                         {{"a", ARG_REQUIRED, IS_A},
                                          {"grad_q", 0, LIKE_A},
                                          {"grad_p", 0, RIGHT_SQUARE},
                                          {"grad_a", ARG_OUTPUT, LIKE_A}}};

bsvd_code bsvd_polar_backward(const bsvd_context *context, const bsvd_batch *a,
                              const bsvd_batch *grad_q, const bsvd_batch *grad_p,
                              const bsvd_batch *grad_a, int32_t *status,
                              const bsvd_options *options) {
    const bsvd_batch *const given[] = {a, grad_q, grad_p, grad_a};
    return bsvd_report(__func__,
                       bsvd_run_geometry(&POLAR_BACKWARD, context, given, status, options));
}

bsvd_code bsvd_polar_backward_workspace(const bsvd_context *context, const bsvd_batch *a,
                                        const bsvd_batch *grad_q, const bsvd_batch *grad_p,
                                        const bsvd_batch *grad_a, const bsvd_options *options,
                                        size_t *bytes) {
    const bsvd_batch *const given[] = {a, grad_q, grad_p, grad_a};
    return bsvd_report(__func__,
                       bsvd_query_geometry(&POLAR_BACKWARD, context, given, options, bytes));
}

static const signature NULL_VECTOR = {
    KIND_NULL_VECTOR, false, {{"a", ARG_REQUIRED, IS_A}, {"v", ARG_OUTPUT, RIGHT_VECTOR}}};

bsvd_code bsvd_null_vector(const bsvd_context *context, const bsvd_batch *a, const bsvd_batch *v,
                           int32_t *status, const bsvd_options *options) {
    const bsvd_batch *const given[] = {a, v};
    return bsvd_report(__func__, bsvd_run_geometry(&NULL_VECTOR, context, given, status, options));
}

bsvd_code bsvd_null_vector_workspace(const bsvd_context *context, const bsvd_batch *a,
                                     const bsvd_batch *v, const bsvd_options *options,
                                     size_t *bytes) {
    const bsvd_batch *const given[] = {a, v};
    return bsvd_report(__func__, bsvd_query_geometry(&NULL_VECTOR, context, given, options, bytes));
}

static const signature NULL_VECTOR_BACKWARD = {
    KIND_NULL_VECTOR,
    true,
    {{"a", ARG_REQUIRED, IS_A}, {"grad_v", 0, RIGHT_VECTOR}, {"grad_a", ARG_OUTPUT, LIKE_A}}};

bsvd_code bsvd_null_vector_backward(const bsvd_context *context, const bsvd_batch *a,
                                    const bsvd_batch *grad_v, const bsvd_batch *grad_a,
                                    int32_t *status, const bsvd_options *options) {
    const bsvd_batch *const given[] = {a, grad_v, grad_a};
    return bsvd_report(__func__,
                       bsvd_run_geometry(&NULL_VECTOR_BACKWARD, context, given, status, options));
}

bsvd_code bsvd_null_vector_backward_workspace(const bsvd_context *context, const bsvd_batch *a,
                                              const bsvd_batch *grad_v, const bsvd_batch *grad_a,
                                              const bsvd_options *options, size_t *bytes) {
    const bsvd_batch *const given[] = {a, grad_v, grad_a};
    return bsvd_report(__func__,
                       bsvd_query_geometry(&NULL_VECTOR_BACKWARD, context, given, options, bytes));
}

static const signature PINV = {
    KIND_PINV, false, {{"a", ARG_REQUIRED, IS_A}, {"inverse", ARG_OUTPUT, LIKE_INVERSE}}};

bsvd_code bsvd_pinv(const bsvd_context *context, const bsvd_batch *a, const bsvd_batch *inverse,
                    int32_t *status, const bsvd_options *options) {
    const bsvd_batch *const given[] = {a, inverse};
    return bsvd_report(__func__, bsvd_run_geometry(&PINV, context, given, status, options));
}

bsvd_code bsvd_pinv_workspace(const bsvd_context *context, const bsvd_batch *a,
                              const bsvd_batch *inverse, const bsvd_options *options,
                              size_t *bytes) {
    const bsvd_batch *const given[] = {a, inverse};
    return bsvd_report(__func__, bsvd_query_geometry(&PINV, context, given, options, bytes));
}

static const signature PINV_BACKWARD = {
    KIND_PINV,
    true,
    {{"a", ARG_REQUIRED, IS_A}, {"grad_inverse", 0, LIKE_INVERSE}, {"grad_a", ARG_OUTPUT, LIKE_A}}};

bsvd_code bsvd_pinv_backward(const bsvd_context *context, const bsvd_batch *a,
                             const bsvd_batch *grad_inverse, const bsvd_batch *grad_a,
                             int32_t *status, const bsvd_options *options) {
    const bsvd_batch *const given[] = {a, grad_inverse, grad_a};
    return bsvd_report(__func__,
                       bsvd_run_geometry(&PINV_BACKWARD, context, given, status, options));
}

bsvd_code bsvd_pinv_backward_workspace(const bsvd_context *context, const bsvd_batch *a,
                                       const bsvd_batch *grad_inverse, const bsvd_batch *grad_a,
                                       const bsvd_options *options, size_t *bytes) {
    const bsvd_batch *const given[] = {a, grad_inverse, grad_a};
    return bsvd_report(__func__,
                       bsvd_query_geometry(&PINV_BACKWARD, context, given, options, bytes));
}

static const signature SPECTRAL = {KIND_SPECTRAL,
                                   false,
                                   {{"u", ARG_REQUIRED, IS_U},
                                    {"vh", ARG_REQUIRED, IS_VH},
                                    {"values", ARG_REQUIRED, LIKE_S},
                                    {"y", ARG_OUTPUT, LIKE_A}}};

bsvd_code bsvd_spectral(const bsvd_context *context, const bsvd_batch *u, const bsvd_batch *vh,
                        const bsvd_batch *values, const bsvd_batch *y, int32_t *status,
                        const bsvd_options *options) {
    const bsvd_batch *const given[] = {u, vh, values, y};
    return bsvd_report(__func__, bsvd_run_geometry(&SPECTRAL, context, given, status, options));
}

bsvd_code bsvd_spectral_workspace(const bsvd_context *context, const bsvd_batch *u,
                                  const bsvd_batch *vh, const bsvd_batch *values,
                                  const bsvd_batch *y, const bsvd_options *options, size_t *bytes) {
    const bsvd_batch *const given[] = {u, vh, values, y};
    return bsvd_report(__func__, bsvd_query_geometry(&SPECTRAL, context, given, options, bytes));
}

static const signature SPECTRAL_BACKWARD = {KIND_SPECTRAL,
                                            true,
                                            {{"u", ARG_REQUIRED, IS_U},
                                             {"s", ARG_REQUIRED, LIKE_S},
                                             {"vh", ARG_REQUIRED, IS_VH},
                                             {"values", ARG_REQUIRED, LIKE_S},
                                             {"slopes", ARG_REQUIRED, SLOPES},
                                             {"grad_y", 0, LIKE_A},
                                             {"grad_a", ARG_OUTPUT, LIKE_A},
                                             {"grad_values", ARG_OUTPUT, LIKE_S}}};

bsvd_code bsvd_spectral_backward(const bsvd_context *context, const bsvd_batch *u,
                                 const bsvd_batch *s, const bsvd_batch *vh,
                                 const bsvd_batch *values, const bsvd_batch *slopes,
                                 const bsvd_batch *grad_y, const bsvd_batch *grad_a,
                                 const bsvd_batch *grad_values, int32_t *status,
                                 const bsvd_options *options) {
    const bsvd_batch *const given[] = {u, s, vh, values, slopes, grad_y, grad_a, grad_values};
    return bsvd_report(__func__,
                       bsvd_run_geometry(&SPECTRAL_BACKWARD, context, given, status, options));
}

bsvd_code bsvd_spectral_backward_workspace(const bsvd_context *context, const bsvd_batch *u,
                                           const bsvd_batch *s, const bsvd_batch *vh,
                                           const bsvd_batch *values, const bsvd_batch *slopes,
                                           const bsvd_batch *grad_y, const bsvd_batch *grad_a,
                                           const bsvd_batch *grad_values,
                                           const bsvd_options *options, size_t *bytes) {
    const bsvd_batch *const given[] = {u, s, vh, values, slopes, grad_y, grad_a, grad_values};
    return bsvd_report(__func__,
                       bsvd_query_geometry(&SPECTRAL_BACKWARD, context, given, options, bytes));
}
