#include "gesvd.h"

#include "clock.h"

#include <lapacke.h>
#include <stdlib.h>

/* From OpenBLAS's cblas.h, which another BLAS's header of that name may hide. */
void openblas_set_num_threads(int threads);

/* Column-major arrays are held as batches of the transposes. An `lwork` of -1 asks for its size. */
static lapack_int call_gesvd(const matrices *at, const matrices *ut, const matrices *s,
                             const matrices *v, int64_t index, void *work, lapack_int lwork) {
    const lapack_int m = (lapack_int)at->cols, n = (lapack_int)at->rows, k = (lapack_int)s->rows;
    void *a_data = matrices_view(at, index, 1).data, *u_data = matrices_view(ut, index, 1).data;
    void *s_data = matrices_view(s, index, 1).data, *vh_data = matrices_view(v, index, 1).data;
    if (at->dtype == BSVD_FLOAT32)
        return LAPACKE_sgesvd_work(LAPACK_COL_MAJOR, 'S', 'S', m, n, a_data, m, s_data, u_data, m,
                                   vh_data, k, work, lwork);
    return LAPACKE_dgesvd_work(LAPACK_COL_MAJOR, 'S', 'S', m, n, a_data, m, s_data, u_data, m,
                               vh_data, k, work, lwork);
}

static void transpose_in_place(matrices *m) {
    const matrices transposed = matrices_transposed(m);
    matrices_free(m);
    *m = transposed;
}

/* Decomposes the matrices whose status is 0, and returns the seconds that took. */
static double decompose(const matrices *a, factors *f) {
    matrices at = matrices_transposed(a);
    transpose_in_place(&f->u);
    transpose_in_place(&f->vh);

    matrices size = matrices_new(a->dtype, 1, 1, 1);
    matrices_set(&size, 0, 0, 0, 1);
    call_gesvd(&at, &f->u, &f->s, &f->vh, 0, size.data, -1);
    /* sgesvd reports the size as a float, which may have been rounded down. */
    const lapack_int lwork = (lapack_int)(matrices_get(&size, 0, 0, 0) * (1 + dtype_eps(a->dtype)));
    void *work = checked_alloc(lwork, dtype_size(a->dtype));

    const double start = clock_seconds();
    for (int64_t b = 0; b < a->count; b++)
        if (f->status[b] == 0 && call_gesvd(&at, &f->u, &f->s, &f->vh, b, work, lwork) != 0)
            f->status[b] = BSVD_STATUS_NOT_CONVERGED;
    const double seconds = clock_seconds() - start;

    transpose_in_place(&f->u);
    transpose_in_place(&f->vh);
    free(work);
    matrices_free(&size);
    matrices_free(&at);
    return seconds;
}

factors gesvd_factors(const matrices *a, double *seconds) {
    openblas_set_num_threads(1);
    factors f = factors_new(a, false);
    for (int64_t b = 0; b < a->count; b++)
        f.status[b] = matrix_is_finite(a, b) ? 0 : BSVD_STATUS_NOT_FINITE;
    const double spent = matrices_bytes(a) > 0 ? decompose(a, &f) : 0;
    if (seconds)
        *seconds = spent;
    return f;
}
