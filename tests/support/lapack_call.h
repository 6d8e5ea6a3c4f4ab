/* One of LAPACK's drivers on one column-major matrix: LAPACKE over OpenBLAS, on one thread. */
#ifndef BSVD_SUPPORT_LAPACK_CALL_H
#define BSVD_SUPPORT_LAPACK_CALL_H

#include "matrices.h"

typedef enum lapack_driver { GESVD, GESDD, SYEVD } lapack_driver;

typedef struct lapack_call {
    lapack_driver driver;
    bsvd_dtype dtype;
    int64_t rows, cols, lwork;
    size_t work_bytes;
} lapack_call;

lapack_call lapack_plan(lapack_driver driver, bsvd_dtype dtype, int64_t rows, int64_t cols);

/* Overwrites `a`, writes thin factors, and says whether it converged. syevd reads the lower
 * triangle, and leaves V in `a` and the eigenvalues in `s`; it does not use `u` or `vh`. */
bool lapack_run(const lapack_call *call, void *a, void *u, void *s, void *vh, void *work);

/* OpenBLAS's version and options, and the CPU whose kernels it has chosen. */
const char *lapack_build(void);

#endif
