#include "request.h"

#include "fuzz.h"

#include <string.h>

enum { MOST_STRUCT_BYTES = 4096 };

/* An allocation of its own lets a sanitizer see a read past the size. */
static void *sized_copy(const void *given, size_t known, size_t size, unsigned char tail) {
    if (size == ABSENT_SIZE)
        return NULL;
    if (size < sizeof size || size > MOST_STRUCT_BYTES)
        size = sizeof size;
    void *copy = malloc(size);
    insist(copy, "out of memory");
    memset(copy, tail, size);
    return memcpy(copy, given, size < known ? size : known);
}

#define ENTER(function, ...)                                                                       \
    (bytes ? function##_workspace(context, __VA_ARGS__, options, bytes)                            \
           : function(context, __VA_ARGS__, status, options))

static bsvd_code dispatch(operation op, const bsvd_context *context, const bsvd_batch *const *x,
                          const bsvd_options *options, size_t *bytes) {
    int32_t *status = x[STATUS_SLOT] ? x[STATUS_SLOT]->data : NULL;
    switch (op) {
    case OP_SVD:
        return ENTER(bsvd_svd, x[0], x[1], x[2], x[3]);
    case OP_BACKWARD:
        return ENTER(bsvd_svd_backward, x[0], x[1], x[2], x[3], x[4], x[5], x[6]);
    case OP_ROTATION:
        return ENTER(bsvd_nearest_rotation, x[0], x[1]);
    case OP_ROTATION_BACKWARD:
        return ENTER(bsvd_nearest_rotation_backward, x[0], x[1], x[2]);
    case OP_POLAR:
        return ENTER(bsvd_polar, x[0], x[1], x[2]);
    case OP_POLAR_BACKWARD:
        return ENTER(bsvd_polar_backward, x[0], x[1], x[2], x[3]);
    case OP_NULL_VECTOR:
        return ENTER(bsvd_null_vector, x[0], x[1]);
    case OP_NULL_VECTOR_BACKWARD:
        return ENTER(bsvd_null_vector_backward, x[0], x[1], x[2]);
    case OP_PINV:
        return ENTER(bsvd_pinv, x[0], x[1]);
    case OP_PINV_BACKWARD:
        return ENTER(bsvd_pinv_backward, x[0], x[1], x[2]);
    case OP_SPECTRAL:
        return ENTER(bsvd_spectral, x[0], x[1], x[2], x[3]);
    case OP_SPECTRAL_BACKWARD:
        return ENTER(bsvd_spectral_backward, x[0], x[1], x[2], x[3], x[4], x[5], x[6], x[7]);
    case OP_PROCRUSTES:
        return ENTER(bsvd_procrustes, x[0], x[1], x[2], x[3], x[4], x[5]);
    case OP_PROCRUSTES_BACKWARD:
        return ENTER(bsvd_procrustes_backward, x[0], x[1], x[2], x[3], x[4], x[5], x[6], x[7],
                     x[8]);
    default:
        return bytes ? bsvd_matmul_workspace(context, x[0], x[1], x[2], bytes)
                     : bsvd_matmul(context, x[0], x[1], x[2]);
    }
}

/* With `bytes` it is the query, and without it the call. */
static bsvd_code enter(const request *r, size_t *bytes) {
    const bsvd_batch *x[SLOT_COUNT];
    for (int i = 0; i < SLOT_COUNT; i++)
        x[i] = r->slots[i].present ? &r->slots[i].batch : NULL;
    bsvd_context *context = sized_copy(&r->context, sizeof r->context, r->context.size, r->tail);
    bsvd_options *options = sized_copy(&r->options, sizeof r->options, r->options.size, r->tail);
    const bsvd_code code = dispatch(r->op, context, x, options, bytes);
    free(context);
    free(options);
    return code;
}

bsvd_code make_call(const request *r) { return enter(r, NULL); }

bsvd_code make_query(const request *r, size_t *bytes) { return enter(r, bytes); }

bsvd_code make_cpu_query(const request *r, int32_t *isa, int32_t *threads) {
    bsvd_context *context = sized_copy(&r->context, sizeof r->context, r->context.size, r->tail);
    const bsvd_code code = bsvd_cpu_info(context, isa, threads);
    free(context);
    return code;
}
