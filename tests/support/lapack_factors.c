#include "lapack_factors.h"

#include "clock.h"
#include "lapack_call.h"

#include <stdlib.h>
#include <string.h>

static void transpose_in_place(matrices *m) {
    const matrices transposed = matrices_transposed(m);
    matrices_free(m);
    *m = transposed;
}

/* Decomposes the matrices whose status is 0, and returns the seconds that took. */
static double decompose(lapack_driver driver, const matrices *a, factors *f) {
    /* Column-major arrays are held as batches of the transposes. */
    matrices at = matrices_transposed(a);
    transpose_in_place(&f->u);
    transpose_in_place(&f->vh);

    const lapack_call call = lapack_plan(driver, a->dtype, a->rows, a->cols);
    void *work = checked_alloc(1, call.work_bytes);

    const double start = clock_seconds();
    for (int64_t b = 0; b < a->count; b++)
        if (f->status[b] == 0 &&
            !lapack_run(&call, matrices_view(&at, b, 1).data, matrices_view(&f->u, b, 1).data,
                        matrices_view(&f->s, b, 1).data, matrices_view(&f->vh, b, 1).data, work))
            f->status[b] = BSVD_STATUS_NOT_CONVERGED;
    const double seconds = clock_seconds() - start;

    for (int64_t b = 0; driver == SYEVD && b < a->count; b++) {
        const matrices vt = matrices_view(&at, b, 1);
        if (f->status[b] == 0)
            memcpy(matrices_view(&f->u, b, 1).data, vt.data, matrices_bytes(&vt));
    }
    if (driver == SYEVD) {
        matrices_free(&f->vh);
        f->vh = matrices_transposed(&f->u);
    }
    transpose_in_place(&f->u);
    transpose_in_place(&f->vh);
    free(work);
    matrices_free(&at);
    return seconds;
}

static factors factors_by(lapack_driver driver, const matrices *a, double *seconds) {
    factors f = factors_new(a, false);
    for (int64_t b = 0; b < a->count; b++)
        f.status[b] = matrix_is_finite(a, b) ? 0 : BSVD_STATUS_NOT_FINITE;
    const double spent = matrices_bytes(a) > 0 ? decompose(driver, a, &f) : 0;
    if (seconds)
        *seconds = spent;
    return f;
}

factors gesvd_factors(const matrices *a, double *seconds) { return factors_by(GESVD, a, seconds); }
factors syevd_factors(const matrices *a, double *seconds) { return factors_by(SYEVD, a, seconds); }
