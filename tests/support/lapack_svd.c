#include "lapack_svd.h"

#include <lapacke.h>

/* From OpenBLAS's cblas.h, which another BLAS's header of that name may hide. */
void openblas_set_num_threads(int threads);
char *openblas_get_config(void);

const char *lapack_build(void) { return openblas_get_config(); }

/* gesdd's integers follow the reals in the workspace, at a multiple of 8 bytes. */
static size_t real_bytes(const lapack_svd *call) {
    return (size_t)(call->lwork + 1) / 2 * 2 * dtype_size(call->dtype);
}

/* An `lwork` of -1 asks for its size. */
bool lapack_run(const lapack_svd *call, void *a, void *u, void *s, void *vh, void *work) {
    const lapack_int m = (lapack_int)call->rows, n = (lapack_int)call->cols, k = m < n ? m : n;
    const lapack_int lwork = (lapack_int)call->lwork;
    const int order = LAPACK_COL_MAJOR;
    const bool single = call->dtype == BSVD_FLOAT32;
    if (call->driver == GESVD)
        return !(
            single ? LAPACKE_sgesvd_work(order, 'S', 'S', m, n, a, m, s, u, m, vh, k, work, lwork)
                   : LAPACKE_dgesvd_work(order, 'S', 'S', m, n, a, m, s, u, m, vh, k, work, lwork));
    void *iwork = (char *)work + real_bytes(call);
    return !(single
                 ? LAPACKE_sgesdd_work(order, 'S', m, n, a, m, s, u, m, vh, k, work, lwork, iwork)
                 : LAPACKE_dgesdd_work(order, 'S', m, n, a, m, s, u, m, vh, k, work, lwork, iwork));
}

lapack_svd lapack_plan(lapack_driver driver, bsvd_dtype dtype, int64_t rows, int64_t cols) {
    openblas_set_num_threads(1);
    lapack_svd call = {driver, dtype, rows, cols, .lwork = -1};
    matrices size = matrices_new(dtype, 1, 1, 1);
    matrices_set(&size, 0, 0, 0, 1);
    lapack_run(&call, NULL, NULL, NULL, NULL, size.data);
    /* In float32 the size comes as a float, which may have been rounded down. */
    call.lwork = (int64_t)(matrices_get(&size, 0, 0, 0) * (1 + dtype_eps(dtype)));
    const size_t integers = driver == GESDD ? 8 * (size_t)(rows < cols ? rows : cols) : 0;
    call.work_bytes = real_bytes(&call) + integers * sizeof(lapack_int);
    matrices_free(&size);
    return call;
}
