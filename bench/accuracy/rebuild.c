#include "rebuild.h"

#include "support/device.h"

bool multiply_by_bsvd(const bsvd_context *context, const bsvd_batch *a, const bsvd_batch *b,
                      const bsvd_batch *c) {
    bsvd_context own = *context;
    if (!library_succeeded(bsvd_matmul_workspace(context, a, b, c, &own.workspace_bytes)))
        return false;
    own.workspace = device_alloc(context, own.workspace_bytes);
    if (!own.workspace)
        return false;
    const bool ok = library_succeeded(bsvd_matmul(&own, a, b, c)) && device_synchronize(context);
    device_free(context, own.workspace);
    return ok;
}

static matrices scaled_columns(const factors *f) {
    const matrices us = matrices_new(f->u.dtype, f->u.count, f->u.rows, f->u.cols);
    for (int64_t b = 0; b < us.count; b++)
        for (int64_t i = 0; i < us.rows; i++)
            for (int64_t j = 0; j < us.cols; j++)
                matrices_set(&us, b, i, j,
                             matrices_get(&f->u, b, i, j) * matrices_get(&f->s, b, j, 0));
    return us;
}

bool rebuild(const bsvd_context *context, multiplier *multiply, const factors *f,
             const matrices *product) {
    matrices us = scaled_columns(f);
    const matrices *const host[3] = {&us, &f->vh, product};
    bsvd_batch there[3];
    bool ok = true;
    for (int i = 0; i < 3; i++) {
        there[i] = matrices_batch(host[i]);
        there[i].data = ok ? device_clone(context, host[i]->data, matrices_bytes(host[i])) : NULL;
        ok = there[i].data != NULL;
    }
    ok = ok && multiply(context, &there[0], &there[1], &there[2]) &&
         device_download(context, product->data, there[2].data, matrices_bytes(product));
    for (int i = 0; i < 3; i++)
        device_free(context, there[i].data);
    matrices_free(&us);
    return ok;
}
