/* Linked in front of the library and LAPACK with --wrap, to show that bsvd-speed catches each
 * fault. All are for the CPU. */
#include "fault.h"

#include <math.h>

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names */
__typeof__(bsvd_svd) __real_bsvd_svd, __wrap_bsvd_svd;
__typeof__(bsvd_svd_backward) __real_bsvd_svd_backward, __wrap_bsvd_svd_backward;
__typeof__(bsvd_matmul) __real_bsvd_matmul, __wrap_bsvd_matmul;
__typeof__(bsvd_nearest_rotation) __real_bsvd_nearest_rotation, __wrap_bsvd_nearest_rotation;
__typeof__(bsvd_pinv_backward) __real_bsvd_pinv_backward, __wrap_bsvd_pinv_backward;
__typeof__(bsvd_procrustes_backward) __real_bsvd_procrustes_backward,
    __wrap_bsvd_procrustes_backward;
typedef int sgesvd(int order, char job_u, char job_vh, int m, int n, float *a, int lda, float *s,
                   float *u, int ldu, float *vh, int ldvh, float *work, int lwork);
sgesvd __real_LAPACKE_sgesvd_work, __wrap_LAPACKE_sgesvd_work;

/* Under this fault, the last matrix alone is 1% too large. */
static bsvd_code spoil(const char *fault, const bsvd_batch *x, bsvd_code code) {
    for (int64_t i = 0; code == BSVD_OK && fault_is(fault) && i < x->rows; i++)
        for (int64_t j = 0; j < x->cols; j++)
            scale_entry(x, x->batch_size[0] - 1, i, j, 1.01);
    return code;
}

bsvd_code __wrap_bsvd_svd(const bsvd_context *context, const bsvd_batch *a, const bsvd_batch *u,
                          const bsvd_batch *s, const bsvd_batch *vh, int32_t *status,
                          const bsvd_options *options) {
    if (fault_is("nothing-written"))
        return BSVD_OK;
    const bsvd_code code = __real_bsvd_svd(context, fault_is("error") ? NULL : a, u, s, vh,
                                           fault_is("no-status") ? NULL : status, options);
    if (fault_is("nan"))
        scale_entry(s, 0, 0, 0, NAN);
    if (fault_is("strided") && a->batch_stride[0] == 1)
        scale_entry(u, 0, 0, 0, 2);
    return spoil("svd", s, code);
}

bsvd_code __wrap_bsvd_svd_backward(const bsvd_context *context, const bsvd_batch *u,
                                   const bsvd_batch *s, const bsvd_batch *vh,
                                   const bsvd_batch *grad_u, const bsvd_batch *grad_s,
                                   const bsvd_batch *grad_vh, const bsvd_batch *grad_a,
                                   int32_t *status, const bsvd_options *options) {
    return __real_bsvd_svd_backward(context, u, s, vh, fault_is("backward") ? NULL : grad_u, grad_s,
                                    grad_vh, grad_a, status, options);
}

bsvd_code __wrap_bsvd_matmul(const bsvd_context *context, const bsvd_batch *a, const bsvd_batch *b,
                             const bsvd_batch *c) {
    return spoil("matmul", c, __real_bsvd_matmul(context, a, b, c));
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
