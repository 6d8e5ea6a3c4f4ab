#include "lapack_call.h"

#include <lapacke.h>

/* From OpenBLAS's cblas.h, which another BLAS's header of that name may hide. */
void openblas_set_num_threads(int threads);
char *openblas_get_config(void);

const char *lapack_build(void) { return openblas_get_config(); }

/* A driver's integers follow the reals in the workspace, at a multiple of 8 bytes. */
static size_t real_bytes(const lapack_call *call) {
    return (size_t)(call->lwork + 1) / 2 * 2 * dtype_size(call->dtype);
}

static lapack_int integer_count(const lapack_call *call) {
    const lapack_int k = (lapack_int)(call->rows < call->cols ? call->rows : call->cols);
    return call->driver == GESDD ? 8 * k : call->driver == SYEVD ? 3 + 5 * k : 0;
}

/* An `lwork` of -1 asks for its size. */
bool lapack_run(const lapack_call *call, void *a, void *u, void *s, void *vh, void *work) {
    const lapack_int m = (lapack_int)call->rows, n = (lapack_int)call->cols, k = m < n ? m : n;
    const lapack_int lwork = (lapack_int)call->lwork;
    const int order = LAPACK_COL_MAJOR;
    const bool single = call->dtype == BSVD_FLOAT32;
    if (call->driver == GESVD)
        return !(
            single ? LAPACKE_sgesvd_work(order, 'S', 'S', m, n, a, m, s, u, m, vh, k, work, lwork)
                   : LAPACKE_dgesvd_work(order, 'S', 'S', m, n, a, m, s, u, m, vh, k, work, lwork));
    lapack_int asked; /* syevd answers a query here too */
    void *iwork = lwork < 0 ? (void *)&asked : (char *)work + real_bytes(call);
    const lapack_int liwork = integer_count(call);
    if (call->driver == SYEVD)
        return !(
            single ? LAPACKE_ssyevd_work(order, 'V', 'L', n, a, n, s, work, lwork, iwork, liwork)
                   : LAPACKE_dsyevd_work(order, 'V', 'L', n, a, n, s, work, lwork, iwork, liwork));
    return !(single
                 ? LAPACKE_sgesdd_work(order, 'S', m, n, a, m, s, u, m, vh, k, work, lwork, iwork)
                 : LAPACKE_dgesdd_work(order, 'S', m, n, a, m, s, u, m, vh, k, work, lwork, iwork));
}

lapack_call lapack_plan(lapack_driver driver, bsvd_dtype dtype, int64_t rows, int64_t cols) {
    openblas_set_num_threads(1);
    lapack_call call = {driver, dtype, rows, cols, .lwork = -1};
    matrices size = matrices_new(dtype, 1, 1, 1);
    matrices_set(&size, 0, 0, 0, 1);
    lapack_run(&call, NULL, NULL, NULL, NULL, size.data);
    /* In float32 the size comes as a float, which may have been rounded down. */
    call.lwork = (int64_t)(matrices_get(&size, 0, 0, 0) * (1 + dtype_eps(dtype)));
    call.work_bytes = real_bytes(&call) + (size_t)integer_count(&call) * sizeof(lapack_int);
    matrices_free(&size);
    return call;
}
