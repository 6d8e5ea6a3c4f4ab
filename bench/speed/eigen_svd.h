/* Eigen's two SVDs. A build has them if BSVD_EIGEN is defined. */
#ifndef BSVD_SPEED_EIGEN_SVD_H
#define BSVD_SPEED_EIGEN_SVD_H

#include <bsvd.h>
#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum eigen_solver { JACOBI_SVD, BDCSVD } eigen_solver;

/* Thin factors of a dense column-major batch: U and V, both column-major, and S. False if memory
 * ran out. */
bool eigen_svd(eigen_solver solver, const bsvd_batch *a, void *u, void *s, void *v);

/* The instruction sets that it was compiled for. */
const char *eigen_instructions(void);

#ifdef __cplusplus
}
#endif

#endif
