/* Linked in front of the library and LAPACK with --wrap, to show that bsvd-accuracy and bsvd-speed
 * catch each fault. The variable FAULT names one. All are for the CPU. */
#include "support/matrices.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names */
typedef int sgesvd(int order, char job_u, char job_vh, int m, int n, float *a, int lda, float *s,
                   float *u, int ldu, float *vh, int ldvh, float *work, int lwork);
sgesvd __real_LAPACKE_sgesvd_work;
__typeof__(bsvd_svd) __real_bsvd_svd;
__typeof__(bsvd_svd_workspace) __real_bsvd_svd_workspace;
__typeof__(bsvd_svd_backward) __real_bsvd_svd_backward;
__typeof__(bsvd_matmul) __real_bsvd_matmul;
__typeof__(bsvd_matmul_workspace) __real_bsvd_matmul_workspace;
__typeof__(bsvd_nearest_rotation) __real_bsvd_nearest_rotation;
__typeof__(bsvd_pinv_backward) __real_bsvd_pinv_backward;
__typeof__(bsvd_procrustes_backward) __real_bsvd_procrustes_backward;

static bool fault_is(const char *name) {
    const char *fault = getenv("FAULT");
    return fault && strcmp(fault, name) == 0;
}

/* For a batch in host memory, with one batch dimension. */
static void scale_entry(const bsvd_batch *batch, int64_t index, int64_t row, int64_t col,
                        double factor) {
    const matrices m = {batch->data, batch->dtype, 1, 1, 1};
    const int64_t at =
        index * batch->batch_stride[0] + row * batch->row_stride + col * batch->col_stride;
    matrices_set(&m, at, 0, 0, factor * matrices_get(&m, at, 0, 0));
}

/* Under this fault, the last matrix alone is 1% too large. */
static bsvd_code spoil(const char *fault, const bsvd_batch *x, bsvd_code code) {
    for (int64_t i = 0; code == BSVD_OK && fault_is(fault) && i < x->rows; i++)
        for (int64_t j = 0; j < x->cols; j++)
            scale_entry(x, x->batch_size[0] - 1, i, j, 1.01);
    return code;
}

enum { EXTRA_WORKSPACE = 4096 };

static bool lacks_workspace(const bsvd_context *context) {
    return fault_is("workspace") &&
           (!context->workspace || context->workspace_bytes < EXTRA_WORKSPACE);
}

static bsvd_code ask_for_more(bsvd_code code, size_t *bytes) {
    if (fault_is("workspace"))
        *bytes += EXTRA_WORKSPACE;
    return code;
}

static void damage(const bsvd_batch *u, const bsvd_batch *s, const bsvd_batch *vh,
                   int32_t *status) {
    const int64_t last = s->rows - 1;
    const double eps = dtype_eps(s->dtype);
    if (fault_is("largest-value"))
        scale_entry(s, 0, 0, 0, 1 + 100 * eps);
    if (fault_is("smallest-value"))
        scale_entry(s, 0, last, 0, 1 + 100 * eps);
    if (fault_is("order"))
        scale_entry(s, 0, last, 0, -1);
    if (fault_is("nan"))
        scale_entry(u, 0, 0, 0, NAN);
    if (fault_is("nan-value"))
        scale_entry(s, 0, 0, 0, NAN);
    for (int64_t i = 0; i < u->rows; i++)
        scale_entry(u, 0, i, last, fault_is("u") ? 1 + 100 * eps : fault_is("sign") ? -1 : 1);
    for (int64_t j = 0; j < vh->cols; j++)
        scale_entry(vh, 0, last, j, fault_is("vh") ? 1 + 100 * eps : fault_is("sign") ? -1 : 1);
    for (int64_t b = 0; b < s->batch_size[0]; b++) {
        if (status[b] == BSVD_STATUS_NOT_FINITE && fault_is("number-for-nan"))
            memset((char *)s->data + b * s->rows * dtype_size(s->dtype), 0, sizeof(float));
        if (fault_is("no-status"))
            status[b] = 0;
    }
}

bsvd_code __wrap_bsvd_svd(const bsvd_context *context, const bsvd_batch *a, const bsvd_batch *u,
                          const bsvd_batch *s, const bsvd_batch *vh, int32_t *status,
                          const bsvd_options *options) {
    if (lacks_workspace(context))
        return BSVD_ERROR_WORKSPACE;
    if (fault_is("nothing-written"))
        return BSVD_OK;
    const bsvd_code code = __real_bsvd_svd(context, fault_is("error") ? NULL : a, u, s, vh,
                                           fault_is("status-not-written") ? NULL : status, options);
    if (fault_is("strided") && a->batch_stride[0] == 1)
        scale_entry(u, 0, 0, 0, 2);
    if (code == BSVD_OK && u && status)
        damage(u, s, vh, status);
    if (fault_is("portable-svd") && context->isa == BSVD_ISA_PORTABLE)
        scale_entry(s, 0, 0, 0, 1 + dtype_eps(s->dtype));
    return spoil("svd", s, code);
}

bsvd_code __wrap_bsvd_svd_workspace(const bsvd_context *context, const bsvd_batch *a,
                                    const bsvd_batch *u, const bsvd_batch *s, const bsvd_batch *vh,
                                    const bsvd_options *options, size_t *bytes) {
    return ask_for_more(__real_bsvd_svd_workspace(context, a, u, s, vh, options, bytes), bytes);
}

bsvd_code __wrap_bsvd_matmul_workspace(const bsvd_context *context, const bsvd_batch *a,
                                       const bsvd_batch *b, const bsvd_batch *c, size_t *bytes) {
    return ask_for_more(__real_bsvd_matmul_workspace(context, a, b, c, bytes), bytes);
}

bsvd_code __wrap_bsvd_matmul(const bsvd_context *context, const bsvd_batch *a, const bsvd_batch *b,
                             const bsvd_batch *c) {
    if (lacks_workspace(context))
        return BSVD_ERROR_WORKSPACE;
    const bsvd_code code = __real_bsvd_matmul(context, a, b, c);
    if (fault_is("portable-matmul") && context->isa == BSVD_ISA_PORTABLE)
        scale_entry(c, 0, 0, 0, 1 + dtype_eps(c->dtype));
    return spoil("matmul", c, code);
}

bsvd_code __wrap_bsvd_svd_backward(const bsvd_context *context, const bsvd_batch *u,
                                   const bsvd_batch *s, const bsvd_batch *vh,
                                   const bsvd_batch *grad_u, const bsvd_batch *grad_s,
                                   const bsvd_batch *grad_vh, const bsvd_batch *grad_a,
                                   int32_t *status, const bsvd_options *options) {
    return __real_bsvd_svd_backward(context, u, s, vh, fault_is("backward") ? NULL : grad_u, grad_s,
                                    grad_vh, grad_a, status, options);
}

bsvd_code __wrap_bsvd_nearest_rotation(const bsvd_context *context, const bsvd_batch *a,
                                       const bsvd_batch *rotation, int32_t *status,
                                       const bsvd_options *options) {
    /* The polar factor is the rotation only where the determinant is positive. */
    if (fault_is("reflection"))
        return bsvd_polar(context, a, rotation, NULL, status, options);
    return __real_bsvd_nearest_rotation(context, a, rotation, status, options);
}

bsvd_code __wrap_bsvd_pinv_backward(const bsvd_context *context, const bsvd_batch *a,
                                    const bsvd_batch *grad_inverse, const bsvd_batch *grad_a,
                                    int32_t *status, const bsvd_options *options) {
    return spoil("pinv", grad_a,
                 __real_bsvd_pinv_backward(context, a, grad_inverse, grad_a, status, options));
}

bsvd_code __wrap_bsvd_procrustes_backward(const bsvd_context *context, const bsvd_batch *x,
                                          const bsvd_batch *y, const bsvd_batch *weights,
                                          const bsvd_batch *grad_rotation,
                                          const bsvd_batch *grad_translation,
                                          const bsvd_batch *grad_scale, const bsvd_batch *grad_x,
                                          const bsvd_batch *grad_y, const bsvd_batch *grad_weights,
                                          int32_t *status, const bsvd_options *options) {
    return spoil("procrustes", grad_y,
                 __real_bsvd_procrustes_backward(context, x, y, weights, grad_rotation,
                                                 grad_translation, grad_scale, grad_x, grad_y,
                                                 grad_weights, status, options));
}

int __wrap_LAPACKE_sgesvd_work(int order, char job_u, char job_vh, int m, int n, float *a, int lda,
                               float *s, float *u, int ldu, float *vh, int ldvh, float *work,
                               int lwork) {
    const int info = __real_LAPACKE_sgesvd_work(order, job_u, job_vh, m, n, a, lda, s, u, ldu, vh,
                                                ldvh, work, lwork);
    if (fault_is("peer") && lwork > 0)
        s[0] *= 2;
    return info;
}
/* NOLINTEND(bugprone-reserved-identifier) */
