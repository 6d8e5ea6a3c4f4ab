/* Linked in front of the library with --wrap, to show that bsvd-accuracy catches each fault. The
 * variable FAULT names one. All are for dense batches on the CPU. */
#include "fault.h"

#include <math.h>
#include <string.h>

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names */
__typeof__(bsvd_svd) __real_bsvd_svd, __wrap_bsvd_svd;
__typeof__(bsvd_svd_workspace) __real_bsvd_svd_workspace, __wrap_bsvd_svd_workspace;
__typeof__(bsvd_matmul) __real_bsvd_matmul, __wrap_bsvd_matmul;
__typeof__(bsvd_matmul_workspace) __real_bsvd_matmul_workspace, __wrap_bsvd_matmul_workspace;
/* NOLINTEND(bugprone-reserved-identifier) */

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

/* NOLINTBEGIN(bugprone-reserved-identifier) */
bsvd_code __wrap_bsvd_svd(const bsvd_context *context, const bsvd_batch *a, const bsvd_batch *u,
                          const bsvd_batch *s, const bsvd_batch *vh, int32_t *status,
                          const bsvd_options *options) {
    if (lacks_workspace(context))
        return BSVD_ERROR_WORKSPACE;
    const bsvd_code code =
        __real_bsvd_svd(context, fault_is("error") ? NULL : a, u, s, vh, status, options);
    if (code == BSVD_OK)
        damage(u, s, vh, status);
    if (fault_is("portable-svd") && context->isa == BSVD_ISA_PORTABLE)
        scale_entry(s, 0, 0, 0, 1 + dtype_eps(s->dtype));
    return code;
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
    return code;
}
/* NOLINTEND(bugprone-reserved-identifier) */
