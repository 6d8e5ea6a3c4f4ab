/* The table of the operations, and their entry points. */
#include <string.h>

#include "api/call.h"
#include "batch/error.h"

enum {
    SVD,
    SVD_BACKWARD,
    MATMUL,
    NEAREST_ROTATION,
    NEAREST_ROTATION_BACKWARD,
    POLAR,
    POLAR_BACKWARD,
    NULL_VECTOR,
    NULL_VECTOR_BACKWARD,
    PINV,
    PINV_BACKWARD,
    SPECTRAL,
    SPECTRAL_BACKWARD,
    PROCRUSTES,
    PROCRUSTES_BACKWARD,
    EIGH,
    EIGH_BACKWARD,
    SPECTRAL_HERMITIAN,
    SPECTRAL_HERMITIAN_BACKWARD,
    SPECTRAL_JACOBIAN,
    MATCH_FACTORS,
    PCA,
    PCA_BACKWARD,
    NULL_VECTOR_OF_SETS,
    NULL_VECTOR_OF_SETS_BACKWARD,
    PROCRUSTES_OF_SETS,
    PROCRUSTES_OF_SETS_BACKWARD,
    OPERATION_COUNT
};

enum { OPTIONAL, IN = BSVD_REQUIRED, OUT = BSVD_OUTPUT, SET = BSVD_PER_SET };

#define PARAMETERS(...) ((const bsvd_parameter[]){__VA_ARGS__, {NULL, 0, ""}})
#define BATCHES(...) ((const bsvd_batch *const[]){__VA_ARGS__})

/* clang-format off */
#define WEIGHTS_AND_SELECTION {"weights", BSVD_BROADCASTS, "m1"}, \
    {"offsets", BSVD_SELECTS | BSVD_BROADCASTS, ""}, {"indices", BSVD_SELECTS | BSVD_BROADCASTS, ""}

static const operation OPERATIONS[OPERATION_COUNT] = {
    [SVD] =
    {{"bsvd_svd", PARAMETERS({"a", IN, "mn"}, {"u", OUT, "mk"}, {"s", OUT, "k1"},
      {"vh", OUT, "kn"})},
     &bsvd_svd_steps, 0, false},
    [SVD_BACKWARD] =
    {{"bsvd_svd_backward", PARAMETERS({"u", IN, "mk"}, {"s", IN, "k1"}, {"vh", IN, "kn"},
      {"grad_u", OPTIONAL, "mk"}, {"grad_s", OPTIONAL, "k1"}, {"grad_vh", OPTIONAL, "kn"},
      {"grad_a", OUT, "mn"})},
     &bsvd_svd_backward_steps, 0, true},
    [MATMUL] =
    {{"bsvd_matmul", PARAMETERS({"a", IN | BSVD_BROADCASTS, "mi"},
      {"b", IN | BSVD_BROADCASTS, "in"}, {"c", BSVD_REQUIRED | OUT, "mn"})},
     &bsvd_matmul_steps, 0, false},
    [NEAREST_ROTATION] =
    {{"bsvd_nearest_rotation", PARAMETERS({"a", IN, "mn"}, {"rotation", OUT, "mn"})},
     &bsvd_geometry_steps, KIND_ROTATION, false},
    [NEAREST_ROTATION_BACKWARD] =
    {{"bsvd_nearest_rotation_backward", PARAMETERS({"a", IN, "mn"},
      {"grad_rotation", OPTIONAL, "mn"}, {"grad_a", OUT, "mn"})},
     &bsvd_geometry_steps, KIND_ROTATION, true},
    [POLAR] =
    {{"bsvd_polar", PARAMETERS({"a", IN, "mn"}, {"q", OUT, "mn"}, {"p", OUT, "nn"})},
     &bsvd_geometry_steps, KIND_POLAR, false},
    [POLAR_BACKWARD] =
    {{"bsvd_polar_backward", PARAMETERS({"a", IN, "mn"}, {"grad_q", OPTIONAL, "mn"},
      {"grad_p", OPTIONAL, "nn"}, {"grad_a", OUT, "mn"})},
     &bsvd_geometry_steps, KIND_POLAR, true},
    [NULL_VECTOR] =
    {{"bsvd_null_vector", PARAMETERS({"a", IN, "mn"}, {"v", OUT, "n1"})},
     &bsvd_geometry_steps, KIND_NULL_VECTOR, false},
    [NULL_VECTOR_BACKWARD] =
    {{"bsvd_null_vector_backward", PARAMETERS({"a", IN, "mn"}, {"grad_v", OPTIONAL, "n1"},
      {"grad_a", OUT, "mn"})},
     &bsvd_geometry_steps, KIND_NULL_VECTOR, true},
    [PINV] =
    {{"bsvd_pinv", PARAMETERS({"a", IN, "mn"}, {"inverse", OUT, "nm"})},
     &bsvd_geometry_steps, KIND_PINV, false},
    [PINV_BACKWARD] =
    {{"bsvd_pinv_backward", PARAMETERS({"a", IN, "mn"}, {"grad_inverse", OPTIONAL, "nm"},
      {"grad_a", OUT, "mn"})},
     &bsvd_geometry_steps, KIND_PINV, true},
    [SPECTRAL] =
    {{"bsvd_spectral", PARAMETERS({"u", IN, "mk"}, {"vh", IN, "kn"}, {"values", IN, "k1"},
      {"y", OUT, "mn"})},
     &bsvd_geometry_steps, KIND_SPECTRAL, false},
    [SPECTRAL_BACKWARD] =
    {{"bsvd_spectral_backward", PARAMETERS({"u", IN, "mk"}, {"s", IN, "k1"}, {"vh", IN, "kn"},
      {"values", IN, "k1"}, {"slopes", IN, "k1"}, {"grad_y", OPTIONAL, "mn"}, {"grad_a", OUT, "mn"},
      {"grad_values", OUT, "k1"})},
     &bsvd_geometry_steps, KIND_SPECTRAL, true},
    [PROCRUSTES] =
    {{"bsvd_procrustes", PARAMETERS({"x", IN, "mn"}, {"y", IN | BSVD_BROADCASTS, "mn"},
      {"weights", BSVD_BROADCASTS, "m1"}, {"rotation", OUT, "nn"}, {"translation", OUT, "n1"},
      {"scale", OUT, "11"})},
     &bsvd_points_steps, KIND_FIT, false},
    [PROCRUSTES_BACKWARD] =
    {{"bsvd_procrustes_backward", PARAMETERS({"x", IN, "mn"}, {"y", IN | BSVD_BROADCASTS, "mn"},
      {"weights", BSVD_BROADCASTS, "m1"}, {"grad_rotation", OPTIONAL, "nn"},
      {"grad_translation", OPTIONAL, "n1"}, {"grad_scale", OPTIONAL, "11"}, {"grad_x", OUT, "mn"},
      {"grad_y", OUT, "mn"}, {"grad_weights", OUT, "m1"})},
     &bsvd_points_steps, KIND_FIT, true},
    [EIGH] =
    {{"bsvd_eigh", PARAMETERS({"a", IN, "nn"}, {"w", OUT, "n1"}, {"v", OUT, "nn"})},
     &bsvd_eigh_steps, 0, false},
    [EIGH_BACKWARD] =
    {{"bsvd_eigh_backward", PARAMETERS({"w", IN, "n1"}, {"v", IN, "nn"}, {"grad_w", OPTIONAL, "n1"},
      {"grad_v", OPTIONAL, "nn"}, {"grad_a", OUT, "nn"})},
     &bsvd_geometry_steps, KIND_EIGH, true},
    [SPECTRAL_HERMITIAN] =
    {{"bsvd_spectral_hermitian", PARAMETERS({"v", IN, "nn"}, {"values", IN, "n1"},
      {"y", OUT, "nn"})},
     &bsvd_geometry_steps, KIND_HERMITIAN, false},
    [SPECTRAL_HERMITIAN_BACKWARD] =
    {{"bsvd_spectral_hermitian_backward", PARAMETERS({"w", IN, "n1"}, {"v", IN, "nn"},
      {"values", IN, "n1"}, {"slopes", IN, "n1"}, {"grad_y", OPTIONAL, "nn"}, {"grad_a", OUT, "nn"},
      {"grad_values", OUT, "n1"})},
     &bsvd_geometry_steps, KIND_HERMITIAN, true},
    [SPECTRAL_JACOBIAN] =
    {{"bsvd_spectral_jacobian", PARAMETERS({"u", IN, "mk"}, {"s", IN, "k1"}, {"vh", IN, "kn"},
      {"values", IN, "k1"}, {"slopes", IN, "k1"}, {"jacobian", OUT, "ee"})},
     &bsvd_geometry_steps, KIND_JACOBIAN, false},
    [MATCH_FACTORS] =
    {{"bsvd_match_factors", PARAMETERS({"u", IN, "mk"}, {"s", IN, "k1"}, {"vh", IN, "kn"},
      {"matched_u", OUT, "mn"})},
     &bsvd_geometry_steps, KIND_MATCH, false},
    [PCA] =
    {{"bsvd_pca", PARAMETERS({"points", IN, "mn"}, WEIGHTS_AND_SELECTION, {"mean", OUT | SET, "n1"},
      {"variances", OUT | SET, "n1"}, {"axes", OUT | SET, "nn"})},
     &bsvd_points_steps, KIND_PCA, false},
    [PCA_BACKWARD] =
    {{"bsvd_pca_backward", PARAMETERS({"points", IN, "mn"}, WEIGHTS_AND_SELECTION,
      {"grad_mean", SET, "n1"}, {"grad_variances", SET, "n1"}, {"grad_axes", SET, "nn"},
      {"grad_points", OUT, "mn"}, {"grad_weights", OUT, "m1"})},
     &bsvd_points_steps, KIND_PCA, true},
    [NULL_VECTOR_OF_SETS] =
    {{"bsvd_null_vector_of_sets", PARAMETERS({"a", IN, "mn"}, WEIGHTS_AND_SELECTION,
      {"v", OUT | SET, "n1"})},
     &bsvd_points_steps, KIND_LAST_AXIS, false},
    [NULL_VECTOR_OF_SETS_BACKWARD] =
    {{"bsvd_null_vector_of_sets_backward", PARAMETERS({"a", IN, "mn"}, WEIGHTS_AND_SELECTION,
      {"grad_v", SET, "n1"}, {"grad_a", OUT, "mn"}, {"grad_weights", OUT, "m1"})},
     &bsvd_points_steps, KIND_LAST_AXIS, true},
    [PROCRUSTES_OF_SETS] =
    {{"bsvd_procrustes_of_sets", PARAMETERS({"x", IN, "mn"}, {"y", IN | BSVD_BROADCASTS, "mn"},
      WEIGHTS_AND_SELECTION, {"rotation", OUT | SET, "nn"}, {"translation", OUT | SET, "n1"},
      {"scale", OUT | SET, "11"})},
     &bsvd_points_steps, KIND_FIT, false},
    [PROCRUSTES_OF_SETS_BACKWARD] =
    {{"bsvd_procrustes_of_sets_backward", PARAMETERS({"x", IN, "mn"},
      {"y", IN | BSVD_BROADCASTS, "mn"}, WEIGHTS_AND_SELECTION, {"grad_rotation", SET, "nn"},
      {"grad_translation", SET, "n1"}, {"grad_scale", SET, "11"}, {"grad_x", OUT, "mn"},
      {"grad_y", OUT, "mn"}, {"grad_weights", OUT, "m1"})},
     &bsvd_points_steps, KIND_FIT, true},
};
/* clang-format on */

const bsvd_operation *bsvd_operation_at(int32_t index) {
    return index >= 0 && index < OPERATION_COUNT ? &OPERATIONS[index].described : NULL;
}

/* Returns NULL, with a message, if the call cannot be made. */
static const operation *find(const char *name, const bsvd_batch *const *batches) {
    for (const operation *op = OPERATIONS; name && batches && op < OPERATIONS + OPERATION_COUNT;
         op++)
        if (strcmp(op->described.name, name) == 0)
            return op;
    if (batches)
        (void)bsvd_fail(BSVD_ERROR_ARGUMENT, "name is %s; expected one from bsvd_operation_at",
                        name ? name : "NULL");
    else
        (void)bsvd_fail(BSVD_ERROR_ARGUMENT,
                        "batches is NULL; expected a pointer for each parameter");
    return NULL;
}

bsvd_code bsvd_call(const char *name, const bsvd_context *context, const bsvd_batch *const *batches,
                    int32_t *status, const bsvd_options *options) {
    const operation *op = find(name, batches);
    return op ? bsvd_run_call(op, context, batches, status, options)
              : bsvd_report(__func__, "", BSVD_ERROR_ARGUMENT);
}

bsvd_code bsvd_call_workspace(const char *name, const bsvd_context *context,
                              const bsvd_batch *const *batches, const bsvd_options *options,
                              size_t *bytes) {
    const operation *op = find(name, batches);
    return op ? bsvd_query_call(op, context, batches, options, bytes)
              : bsvd_report(__func__, "", BSVD_ERROR_ARGUMENT);
}

bsvd_code bsvd_svd(const bsvd_context *context, const bsvd_batch *a, const bsvd_batch *u,
                   const bsvd_batch *s, const bsvd_batch *vh, int32_t *status,
                   const bsvd_options *options) {
    return bsvd_run_call(&OPERATIONS[SVD], context, BATCHES(a, u, s, vh), status, options);
}

bsvd_code bsvd_svd_workspace(const bsvd_context *context, const bsvd_batch *a, const bsvd_batch *u,
                             const bsvd_batch *s, const bsvd_batch *vh, const bsvd_options *options,
                             size_t *bytes) {
    return bsvd_query_call(&OPERATIONS[SVD], context, BATCHES(a, u, s, vh), options, bytes);
}

bsvd_code bsvd_svd_backward(const bsvd_context *context, const bsvd_batch *u, const bsvd_batch *s,
                            const bsvd_batch *vh, const bsvd_batch *grad_u,
                            const bsvd_batch *grad_s, const bsvd_batch *grad_vh,
                            const bsvd_batch *grad_a, int32_t *status,
                            const bsvd_options *options) {
    return bsvd_run_call(&OPERATIONS[SVD_BACKWARD], context,
                         BATCHES(u, s, vh, grad_u, grad_s, grad_vh, grad_a), status, options);
}

bsvd_code bsvd_svd_backward_workspace(const bsvd_context *context, const bsvd_batch *u,
                                      const bsvd_batch *s, const bsvd_batch *vh,
                                      const bsvd_batch *grad_u, const bsvd_batch *grad_s,
                                      const bsvd_batch *grad_vh, const bsvd_batch *grad_a,
                                      const bsvd_options *options, size_t *bytes) {
    return bsvd_query_call(&OPERATIONS[SVD_BACKWARD], context,
                           BATCHES(u, s, vh, grad_u, grad_s, grad_vh, grad_a), options, bytes);
}

bsvd_code bsvd_matmul(const bsvd_context *context, const bsvd_batch *a, const bsvd_batch *b,
                      const bsvd_batch *c) {
    return bsvd_run_call(&OPERATIONS[MATMUL], context, BATCHES(a, b, c), NULL, NULL);
}

bsvd_code bsvd_matmul_workspace(const bsvd_context *context, const bsvd_batch *a,
                                const bsvd_batch *b, const bsvd_batch *c, size_t *bytes) {
    return bsvd_query_call(&OPERATIONS[MATMUL], context, BATCHES(a, b, c), NULL, bytes);
}

bsvd_code bsvd_nearest_rotation(const bsvd_context *context, const bsvd_batch *a,
                                const bsvd_batch *rotation, int32_t *status,
                                const bsvd_options *options) {
    return bsvd_run_call(&OPERATIONS[NEAREST_ROTATION], context, BATCHES(a, rotation), status,
                         options);
}

bsvd_code bsvd_nearest_rotation_workspace(const bsvd_context *context, const bsvd_batch *a,
                                          const bsvd_batch *rotation, const bsvd_options *options,
                                          size_t *bytes) {
    return bsvd_query_call(&OPERATIONS[NEAREST_ROTATION], context, BATCHES(a, rotation), options,
                           bytes);
}

bsvd_code bsvd_nearest_rotation_backward(const bsvd_context *context, const bsvd_batch *a,
                                         const bsvd_batch *grad_rotation, const bsvd_batch *grad_a,
                                         int32_t *status, const bsvd_options *options) {
    return bsvd_run_call(&OPERATIONS[NEAREST_ROTATION_BACKWARD], context,
                         BATCHES(a, grad_rotation, grad_a), status, options);
}

bsvd_code bsvd_nearest_rotation_backward_workspace(const bsvd_context *context, const bsvd_batch *a,
                                                   const bsvd_batch *grad_rotation,
                                                   const bsvd_batch *grad_a,
                                                   const bsvd_options *options, size_t *bytes) {
    return bsvd_query_call(&OPERATIONS[NEAREST_ROTATION_BACKWARD], context,
                           BATCHES(a, grad_rotation, grad_a), options, bytes);
}

bsvd_code bsvd_polar(const bsvd_context *context, const bsvd_batch *a, const bsvd_batch *q,
                     const bsvd_batch *p, int32_t *status, const bsvd_options *options) {
    return bsvd_run_call(&OPERATIONS[POLAR], context, BATCHES(a, q, p), status, options);
}

bsvd_code bsvd_polar_workspace(const bsvd_context *context, const bsvd_batch *a,
                               const bsvd_batch *q, const bsvd_batch *p,
                               const bsvd_options *options, size_t *bytes) {
    return bsvd_query_call(&OPERATIONS[POLAR], context, BATCHES(a, q, p), options, bytes);
}

bsvd_code bsvd_polar_backward(const bsvd_context *context, const bsvd_batch *a,
                              const bsvd_batch *grad_q, const bsvd_batch *grad_p,
                              const bsvd_batch *grad_a, int32_t *status,
                              const bsvd_options *options) {
    return bsvd_run_call(&OPERATIONS[POLAR_BACKWARD], context, BATCHES(a, grad_q, grad_p, grad_a),
                         status, options);
}

bsvd_code bsvd_polar_backward_workspace(const bsvd_context *context, const bsvd_batch *a,
                                        const bsvd_batch *grad_q, const bsvd_batch *grad_p,
                                        const bsvd_batch *grad_a, const bsvd_options *options,
                                        size_t *bytes) {
    return bsvd_query_call(&OPERATIONS[POLAR_BACKWARD], context, BATCHES(a, grad_q, grad_p, grad_a),
                           options, bytes);
}

bsvd_code bsvd_null_vector(const bsvd_context *context, const bsvd_batch *a, const bsvd_batch *v,
                           int32_t *status, const bsvd_options *options) {
    return bsvd_run_call(&OPERATIONS[NULL_VECTOR], context, BATCHES(a, v), status, options);
}

bsvd_code bsvd_null_vector_workspace(const bsvd_context *context, const bsvd_batch *a,
                                     const bsvd_batch *v, const bsvd_options *options,
                                     size_t *bytes) {
    return bsvd_query_call(&OPERATIONS[NULL_VECTOR], context, BATCHES(a, v), options, bytes);
}

bsvd_code bsvd_null_vector_backward(const bsvd_context *context, const bsvd_batch *a,
                                    const bsvd_batch *grad_v, const bsvd_batch *grad_a,
                                    int32_t *status, const bsvd_options *options) {
    return bsvd_run_call(&OPERATIONS[NULL_VECTOR_BACKWARD], context, BATCHES(a, grad_v, grad_a),
                         status, options);
}

bsvd_code bsvd_null_vector_backward_workspace(const bsvd_context *context, const bsvd_batch *a,
                                              const bsvd_batch *grad_v, const bsvd_batch *grad_a,
                                              const bsvd_options *options, size_t *bytes) {
    return bsvd_query_call(&OPERATIONS[NULL_VECTOR_BACKWARD], context, BATCHES(a, grad_v, grad_a),
                           options, bytes);
}

bsvd_code bsvd_pinv(const bsvd_context *context, const bsvd_batch *a, const bsvd_batch *inverse,
                    int32_t *status, const bsvd_options *options) {
    return bsvd_run_call(&OPERATIONS[PINV], context, BATCHES(a, inverse), status, options);
}

bsvd_code bsvd_pinv_workspace(const bsvd_context *context, const bsvd_batch *a,
                              const bsvd_batch *inverse, const bsvd_options *options,
                              size_t *bytes) {
    return bsvd_query_call(&OPERATIONS[PINV], context, BATCHES(a, inverse), options, bytes);
}

bsvd_code bsvd_pinv_backward(const bsvd_context *context, const bsvd_batch *a,
                             const bsvd_batch *grad_inverse, const bsvd_batch *grad_a,
                             int32_t *status, const bsvd_options *options) {
    return bsvd_run_call(&OPERATIONS[PINV_BACKWARD], context, BATCHES(a, grad_inverse, grad_a),
                         status, options);
}

bsvd_code bsvd_pinv_backward_workspace(const bsvd_context *context, const bsvd_batch *a,
                                       const bsvd_batch *grad_inverse, const bsvd_batch *grad_a,
                                       const bsvd_options *options, size_t *bytes) {
    return bsvd_query_call(&OPERATIONS[PINV_BACKWARD], context, BATCHES(a, grad_inverse, grad_a),
                           options, bytes);
}

bsvd_code bsvd_spectral(const bsvd_context *context, const bsvd_batch *u, const bsvd_batch *vh,
                        const bsvd_batch *values, const bsvd_batch *y, int32_t *status,
                        const bsvd_options *options) {
    return bsvd_run_call(&OPERATIONS[SPECTRAL], context, BATCHES(u, vh, values, y), status,
                         options);
}

bsvd_code bsvd_spectral_workspace(const bsvd_context *context, const bsvd_batch *u,
                                  const bsvd_batch *vh, const bsvd_batch *values,
                                  const bsvd_batch *y, const bsvd_options *options, size_t *bytes) {
    return bsvd_query_call(&OPERATIONS[SPECTRAL], context, BATCHES(u, vh, values, y), options,
                           bytes);
}

bsvd_code bsvd_spectral_backward(const bsvd_context *context, const bsvd_batch *u,
                                 const bsvd_batch *s, const bsvd_batch *vh,
                                 const bsvd_batch *values, const bsvd_batch *slopes,
                                 const bsvd_batch *grad_y, const bsvd_batch *grad_a,
                                 const bsvd_batch *grad_values, int32_t *status,
                                 const bsvd_options *options) {
    return bsvd_run_call(&OPERATIONS[SPECTRAL_BACKWARD], context,
                         BATCHES(u, s, vh, values, slopes, grad_y, grad_a, grad_values), status,
                         options);
}

bsvd_code bsvd_spectral_backward_workspace(const bsvd_context *context, const bsvd_batch *u,
                                           const bsvd_batch *s, const bsvd_batch *vh,
                                           const bsvd_batch *values, const bsvd_batch *slopes,
                                           const bsvd_batch *grad_y, const bsvd_batch *grad_a,
                                           const bsvd_batch *grad_values,
                                           const bsvd_options *options, size_t *bytes) {
    return bsvd_query_call(&OPERATIONS[SPECTRAL_BACKWARD], context,
                           BATCHES(u, s, vh, values, slopes, grad_y, grad_a, grad_values), options,
                           bytes);
}

bsvd_code bsvd_procrustes(const bsvd_context *context, const bsvd_batch *x, const bsvd_batch *y,
                          const bsvd_batch *weights, const bsvd_batch *rotation,
                          const bsvd_batch *translation, const bsvd_batch *scale, int32_t *status,
                          const bsvd_options *options) {
    return bsvd_run_call(&OPERATIONS[PROCRUSTES], context,
                         BATCHES(x, y, weights, rotation, translation, scale), status, options);
}

bsvd_code bsvd_procrustes_workspace(const bsvd_context *context, const bsvd_batch *x,
                                    const bsvd_batch *y, const bsvd_batch *weights,
                                    const bsvd_batch *rotation, const bsvd_batch *translation,
                                    const bsvd_batch *scale, const bsvd_options *options,
                                    size_t *bytes) {
    return bsvd_query_call(&OPERATIONS[PROCRUSTES], context,
                           BATCHES(x, y, weights, rotation, translation, scale), options, bytes);
}

bsvd_code bsvd_procrustes_backward(const bsvd_context *context, const bsvd_batch *x,
                                   const bsvd_batch *y, const bsvd_batch *weights,
                                   const bsvd_batch *grad_rotation,
                                   const bsvd_batch *grad_translation, const bsvd_batch *grad_scale,
                                   const bsvd_batch *grad_x, const bsvd_batch *grad_y,
                                   const bsvd_batch *grad_weights, int32_t *status,
                                   const bsvd_options *options) {
    return bsvd_run_call(&OPERATIONS[PROCRUSTES_BACKWARD], context,
                         BATCHES(x, y, weights, grad_rotation, grad_translation, grad_scale, grad_x,
                                 grad_y, grad_weights),
                         status, options);
}

bsvd_code bsvd_procrustes_backward_workspace(
    const bsvd_context *context, const bsvd_batch *x, const bsvd_batch *y,
    const bsvd_batch *weights, const bsvd_batch *grad_rotation, const bsvd_batch *grad_translation,
    const bsvd_batch *grad_scale, const bsvd_batch *grad_x, const bsvd_batch *grad_y,
    const bsvd_batch *grad_weights, const bsvd_options *options, size_t *bytes) {
    return bsvd_query_call(&OPERATIONS[PROCRUSTES_BACKWARD], context,
                           BATCHES(x, y, weights, grad_rotation, grad_translation, grad_scale,
                                   grad_x, grad_y, grad_weights),
                           options, bytes);
}

bsvd_code bsvd_eigh(const bsvd_context *context, const bsvd_batch *a, const bsvd_batch *w,
                    const bsvd_batch *v, int32_t *status, const bsvd_options *options) {
    return bsvd_run_call(&OPERATIONS[EIGH], context, BATCHES(a, w, v), status, options);
}

bsvd_code bsvd_eigh_workspace(const bsvd_context *context, const bsvd_batch *a, const bsvd_batch *w,
                              const bsvd_batch *v, const bsvd_options *options, size_t *bytes) {
    return bsvd_query_call(&OPERATIONS[EIGH], context, BATCHES(a, w, v), options, bytes);
}

bsvd_code bsvd_eigh_backward(const bsvd_context *context, const bsvd_batch *w, const bsvd_batch *v,
                             const bsvd_batch *grad_w, const bsvd_batch *grad_v,
                             const bsvd_batch *grad_a, int32_t *status,
                             const bsvd_options *options) {
    return bsvd_run_call(&OPERATIONS[EIGH_BACKWARD], context, BATCHES(w, v, grad_w, grad_v, grad_a),
                         status, options);
}

bsvd_code bsvd_eigh_backward_workspace(const bsvd_context *context, const bsvd_batch *w,
                                       const bsvd_batch *v, const bsvd_batch *grad_w,
                                       const bsvd_batch *grad_v, const bsvd_batch *grad_a,
                                       const bsvd_options *options, size_t *bytes) {
    return bsvd_query_call(&OPERATIONS[EIGH_BACKWARD], context,
                           BATCHES(w, v, grad_w, grad_v, grad_a), options, bytes);
}

bsvd_code bsvd_spectral_hermitian(const bsvd_context *context, const bsvd_batch *v,
                                  const bsvd_batch *values, const bsvd_batch *y, int32_t *status,
                                  const bsvd_options *options) {
    return bsvd_run_call(&OPERATIONS[SPECTRAL_HERMITIAN], context, BATCHES(v, values, y), status,
                         options);
}

bsvd_code bsvd_spectral_hermitian_workspace(const bsvd_context *context, const bsvd_batch *v,
                                            const bsvd_batch *values, const bsvd_batch *y,
                                            const bsvd_options *options, size_t *bytes) {
    return bsvd_query_call(&OPERATIONS[SPECTRAL_HERMITIAN], context, BATCHES(v, values, y), options,
                           bytes);
}

bsvd_code bsvd_spectral_hermitian_backward(const bsvd_context *context, const bsvd_batch *w,
                                           const bsvd_batch *v, const bsvd_batch *values,
                                           const bsvd_batch *slopes, const bsvd_batch *grad_y,
                                           const bsvd_batch *grad_a, const bsvd_batch *grad_values,
                                           int32_t *status, const bsvd_options *options) {
    return bsvd_run_call(&OPERATIONS[SPECTRAL_HERMITIAN_BACKWARD], context,
                         BATCHES(w, v, values, slopes, grad_y, grad_a, grad_values), status,
                         options);
}

bsvd_code bsvd_spectral_hermitian_backward_workspace(
    const bsvd_context *context, const bsvd_batch *w, const bsvd_batch *v, const bsvd_batch *values,
    const bsvd_batch *slopes, const bsvd_batch *grad_y, const bsvd_batch *grad_a,
    const bsvd_batch *grad_values, const bsvd_options *options, size_t *bytes) {
    return bsvd_query_call(&OPERATIONS[SPECTRAL_HERMITIAN_BACKWARD], context,
                           BATCHES(w, v, values, slopes, grad_y, grad_a, grad_values), options,
                           bytes);
}

bsvd_code bsvd_spectral_jacobian(const bsvd_context *context, const bsvd_batch *u,
                                 const bsvd_batch *s, const bsvd_batch *vh,
                                 const bsvd_batch *values, const bsvd_batch *slopes,
                                 const bsvd_batch *jacobian, int32_t *status,
                                 const bsvd_options *options) {
    return bsvd_run_call(&OPERATIONS[SPECTRAL_JACOBIAN], context,
                         BATCHES(u, s, vh, values, slopes, jacobian), status, options);
}

bsvd_code bsvd_spectral_jacobian_workspace(const bsvd_context *context, const bsvd_batch *u,
                                           const bsvd_batch *s, const bsvd_batch *vh,
                                           const bsvd_batch *values, const bsvd_batch *slopes,
                                           const bsvd_batch *jacobian, const bsvd_options *options,
                                           size_t *bytes) {
    return bsvd_query_call(&OPERATIONS[SPECTRAL_JACOBIAN], context,
                           BATCHES(u, s, vh, values, slopes, jacobian), options, bytes);
}

bsvd_code bsvd_match_factors(const bsvd_context *context, const bsvd_batch *u, const bsvd_batch *s,
                             const bsvd_batch *vh, const bsvd_batch *matched_u, int32_t *status,
                             const bsvd_options *options) {
    return bsvd_run_call(&OPERATIONS[MATCH_FACTORS], context, BATCHES(u, s, vh, matched_u), status,
                         options);
}

bsvd_code bsvd_match_factors_workspace(const bsvd_context *context, const bsvd_batch *u,
                                       const bsvd_batch *s, const bsvd_batch *vh,
                                       const bsvd_batch *matched_u, const bsvd_options *options,
                                       size_t *bytes) {
    return bsvd_query_call(&OPERATIONS[MATCH_FACTORS], context, BATCHES(u, s, vh, matched_u),
                           options, bytes);
}

static const bsvd_batch *offsets_of(const bsvd_selection *x) {
    return x && (x->offsets.dtype || x->offsets.data) ? &x->offsets : NULL;
}

static const bsvd_batch *indices_of(const bsvd_selection *x) {
    return x && (x->indices.dtype || x->indices.data) ? &x->indices : NULL;
}

bsvd_code bsvd_pca(const bsvd_context *context, const bsvd_batch *points, const bsvd_batch *weights,
                   const bsvd_selection *selection, const bsvd_batch *mean,
                   const bsvd_batch *variances, const bsvd_batch *axes, int32_t *status,
                   const bsvd_options *options) {
    return bsvd_run_call(&OPERATIONS[PCA], context,
                         BATCHES(points, weights, offsets_of(selection), indices_of(selection),
                                 mean, variances, axes),
                         status, options);
}

bsvd_code bsvd_pca_workspace(const bsvd_context *context, const bsvd_batch *points,
                             const bsvd_batch *weights, const bsvd_selection *selection,
                             const bsvd_batch *mean, const bsvd_batch *variances,
                             const bsvd_batch *axes, const bsvd_options *options, size_t *bytes) {
    return bsvd_query_call(&OPERATIONS[PCA], context,
                           BATCHES(points, weights, offsets_of(selection), indices_of(selection),
                                   mean, variances, axes),
                           options, bytes);
}

bsvd_code bsvd_pca_backward(const bsvd_context *context, const bsvd_batch *points,
                            const bsvd_batch *weights, const bsvd_selection *selection,
                            const bsvd_batch *grad_mean, const bsvd_batch *grad_variances,
                            const bsvd_batch *grad_axes, const bsvd_batch *grad_points,
                            const bsvd_batch *grad_weights, int32_t *status,
                            const bsvd_options *options) {
    return bsvd_run_call(&OPERATIONS[PCA_BACKWARD], context,
                         BATCHES(points, weights, offsets_of(selection), indices_of(selection),
                                 grad_mean, grad_variances, grad_axes, grad_points, grad_weights),
                         status, options);
}

bsvd_code bsvd_pca_backward_workspace(const bsvd_context *context, const bsvd_batch *points,
                                      const bsvd_batch *weights, const bsvd_selection *selection,
                                      const bsvd_batch *grad_mean, const bsvd_batch *grad_variances,
                                      const bsvd_batch *grad_axes, const bsvd_batch *grad_points,
                                      const bsvd_batch *grad_weights, const bsvd_options *options,
                                      size_t *bytes) {
    return bsvd_query_call(&OPERATIONS[PCA_BACKWARD], context,
                           BATCHES(points, weights, offsets_of(selection), indices_of(selection),
                                   grad_mean, grad_variances, grad_axes, grad_points, grad_weights),
                           options, bytes);
}

bsvd_code bsvd_null_vector_of_sets(const bsvd_context *context, const bsvd_batch *a,
                                   const bsvd_batch *weights, const bsvd_selection *selection,
                                   const bsvd_batch *v, int32_t *status,
                                   const bsvd_options *options) {
    return bsvd_run_call(&OPERATIONS[NULL_VECTOR_OF_SETS], context,
                         BATCHES(a, weights, offsets_of(selection), indices_of(selection), v),
                         status, options);
}

bsvd_code bsvd_null_vector_of_sets_workspace(const bsvd_context *context, const bsvd_batch *a,
                                             const bsvd_batch *weights,
                                             const bsvd_selection *selection, const bsvd_batch *v,
                                             const bsvd_options *options, size_t *bytes) {
    return bsvd_query_call(&OPERATIONS[NULL_VECTOR_OF_SETS], context,
                           BATCHES(a, weights, offsets_of(selection), indices_of(selection), v),
                           options, bytes);
}

bsvd_code bsvd_null_vector_of_sets_backward(const bsvd_context *context, const bsvd_batch *a,
                                            const bsvd_batch *weights,
                                            const bsvd_selection *selection,
                                            const bsvd_batch *grad_v, const bsvd_batch *grad_a,
                                            const bsvd_batch *grad_weights, int32_t *status,
                                            const bsvd_options *options) {
    return bsvd_run_call(&OPERATIONS[NULL_VECTOR_OF_SETS_BACKWARD], context,
                         BATCHES(a, weights, offsets_of(selection), indices_of(selection), grad_v,
                                 grad_a, grad_weights),
                         status, options);
}

bsvd_code bsvd_null_vector_of_sets_backward_workspace(
    const bsvd_context *context, const bsvd_batch *a, const bsvd_batch *weights,
    const bsvd_selection *selection, const bsvd_batch *grad_v, const bsvd_batch *grad_a,
    const bsvd_batch *grad_weights, const bsvd_options *options, size_t *bytes) {
    return bsvd_query_call(&OPERATIONS[NULL_VECTOR_OF_SETS_BACKWARD], context,
                           BATCHES(a, weights, offsets_of(selection), indices_of(selection), grad_v,
                                   grad_a, grad_weights),
                           options, bytes);
}

bsvd_code bsvd_procrustes_of_sets(const bsvd_context *context, const bsvd_batch *x,
                                  const bsvd_batch *y, const bsvd_batch *weights,
                                  const bsvd_selection *selection, const bsvd_batch *rotation,
                                  const bsvd_batch *translation, const bsvd_batch *scale,
                                  int32_t *status, const bsvd_options *options) {
    return bsvd_run_call(&OPERATIONS[PROCRUSTES_OF_SETS], context,
                         BATCHES(x, y, weights, offsets_of(selection), indices_of(selection),
                                 rotation, translation, scale),
                         status, options);
}

bsvd_code bsvd_procrustes_of_sets_workspace(const bsvd_context *context, const bsvd_batch *x,
                                            const bsvd_batch *y, const bsvd_batch *weights,
                                            const bsvd_selection *selection,
                                            const bsvd_batch *rotation,
                                            const bsvd_batch *translation, const bsvd_batch *scale,
                                            const bsvd_options *options, size_t *bytes) {
    return bsvd_query_call(&OPERATIONS[PROCRUSTES_OF_SETS], context,
                           BATCHES(x, y, weights, offsets_of(selection), indices_of(selection),
                                   rotation, translation, scale),
                           options, bytes);
}

bsvd_code bsvd_procrustes_of_sets_backward(const bsvd_context *context, const bsvd_batch *x,
                                           const bsvd_batch *y, const bsvd_batch *weights,
                                           const bsvd_selection *selection,
                                           const bsvd_batch *grad_rotation,
                                           const bsvd_batch *grad_translation,
                                           const bsvd_batch *grad_scale, const bsvd_batch *grad_x,
                                           const bsvd_batch *grad_y, const bsvd_batch *grad_weights,
                                           int32_t *status, const bsvd_options *options) {
    return bsvd_run_call(&OPERATIONS[PROCRUSTES_OF_SETS_BACKWARD], context,
                         BATCHES(x, y, weights, offsets_of(selection), indices_of(selection),
                                 grad_rotation, grad_translation, grad_scale, grad_x, grad_y,
                                 grad_weights),
                         status, options);
}

bsvd_code bsvd_procrustes_of_sets_backward_workspace(
    const bsvd_context *context, const bsvd_batch *x, const bsvd_batch *y,
    const bsvd_batch *weights, const bsvd_selection *selection, const bsvd_batch *grad_rotation,
    const bsvd_batch *grad_translation, const bsvd_batch *grad_scale, const bsvd_batch *grad_x,
    const bsvd_batch *grad_y, const bsvd_batch *grad_weights, const bsvd_options *options,
    size_t *bytes) {
    return bsvd_query_call(&OPERATIONS[PROCRUSTES_OF_SETS_BACKWARD], context,
                           BATCHES(x, y, weights, offsets_of(selection), indices_of(selection),
                                   grad_rotation, grad_translation, grad_scale, grad_x, grad_y,
                                   grad_weights),
                           options, bytes);
}
