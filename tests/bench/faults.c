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
__typeof__(bsvd_call) __real_bsvd_call;
__typeof__(bsvd_call_workspace) __real_bsvd_call_workspace;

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

static bsvd_code faulty_svd(const bsvd_context *context, const bsvd_batch *const *x,
                            int32_t *status, const bsvd_options *options) {
    const bsvd_batch *a = x[0], *u = x[1], *s = x[2], *vh = x[3];
    if (fault_is("nothing-written"))
        return BSVD_OK;
    const bsvd_code code = bsvd_svd(context, fault_is("error") ? NULL : a, u, s, vh,
                                    fault_is("status-not-written") ? NULL : status, options);
    if (fault_is("strided") && a->batch_stride[0] == 1)
        scale_entry(u, 0, 0, 0, 2);
    if (code == BSVD_OK && u && status)
        damage(u, s, vh, status);
    if (fault_is("portable-svd") && context->isa == BSVD_ISA_PORTABLE)
        scale_entry(s, 0, 0, 0, 1 + dtype_eps(s->dtype));
    return spoil("svd", s, code);
}

/* The faults of the SVD that apply to eigenvalues and vectors too. */
static void damage_eigh(const bsvd_batch *w, const bsvd_batch *v) {
    const int64_t last = w->rows - 1;
    const double eps = dtype_eps(w->dtype);
    if (fault_is("order"))
        scale_entry(w, 0, last, 0, -INFINITY);
    for (int64_t i = 0; v && i < v->rows; i++)
        scale_entry(v, 0, i, last, fault_is("u") ? 1 + 100 * eps : fault_is("sign") ? -1 : 1);
}

bsvd_code __wrap_bsvd_call(const char *name, const bsvd_context *context,
                           const bsvd_batch *const *x, int32_t *status,
                           const bsvd_options *options) {
    if (fault_is("workspace") &&
        (!context->workspace || context->workspace_bytes < EXTRA_WORKSPACE))
        return BSVD_ERROR_WORKSPACE;
    if (strcmp(name, "bsvd_svd") == 0)
        return faulty_svd(context, x, status, options);
    if (strcmp(name, "bsvd_svd_backward") == 0 && fault_is("backward"))
        return bsvd_svd_backward(context, x[0], x[1], x[2], NULL, x[4], x[5], x[6], status,
                                 options);
    /* The polar factor is the rotation only where the determinant is positive. */
    if (strcmp(name, "bsvd_nearest_rotation") == 0 && fault_is("reflection"))
        return bsvd_polar(context, x[0], x[1], NULL, status, options);
    const bsvd_code code = __real_bsvd_call(name, context, x, status, options);
    if (strcmp(name, "bsvd_eigh") == 0) {
        damage_eigh(x[1], x[2]);
        return spoil("eigh", x[1], code);
    }
    if (strcmp(name, "bsvd_eigh_backward") == 0)
        return spoil("eigh-backward", x[4], code);
    if (strcmp(name, "bsvd_spectral_jacobian") == 0)
        return spoil("jacobian", x[5], code);
    if (strcmp(name, "bsvd_pinv_backward") == 0)
        return spoil("pinv", x[2], code);
    if (strcmp(name, "bsvd_procrustes_backward") == 0)
        return spoil("procrustes", x[7], code);
    if (strcmp(name, "bsvd_matmul") != 0)
        return code;
    if (fault_is("portable-matmul") && context->isa == BSVD_ISA_PORTABLE)
        scale_entry(x[2], 0, 0, 0, 1 + dtype_eps(x[2]->dtype));
    return spoil("matmul", x[2], code);
}

bsvd_code __wrap_bsvd_call_workspace(const char *name, const bsvd_context *context,
                                     const bsvd_batch *const *x, const bsvd_options *options,
                                     size_t *bytes) {
    const bsvd_code code = __real_bsvd_call_workspace(name, context, x, options, bytes);
    if (fault_is("workspace"))
        *bytes += EXTRA_WORKSPACE;
    return code;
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
