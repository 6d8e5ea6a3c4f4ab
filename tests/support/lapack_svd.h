/* LAPACK's two SVD drivers on one column-major matrix: LAPACKE over OpenBLAS, on one thread. */
#ifndef BSVD_SUPPORT_LAPACK_SVD_H
#define BSVD_SUPPORT_LAPACK_SVD_H

#include "matrices.h"

typedef enum lapack_driver { GESVD, GESDD } lapack_driver;

typedef struct lapack_svd {
    lapack_driver driver;
    bsvd_dtype dtype;
    int64_t rows, cols, lwork;
    size_t work_bytes;
} lapack_svd;

lapack_svd lapack_plan(lapack_driver driver, bsvd_dtype dtype, int64_t rows, int64_t cols);

/* Overwrites `a`, writes thin factors, and says whether it converged. */
bool lapack_run(const lapack_svd *call, void *a, void *u, void *s, void *vh, void *work);

/* OpenBLAS's version and options, and the CPU whose kernels it has chosen. */
const char *lapack_build(void);

#endif
