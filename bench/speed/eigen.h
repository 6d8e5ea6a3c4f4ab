/* Eigen's two SVDs and its symmetric eigensolver. A build has them if BSVD_EIGEN is defined. */
#ifndef BSVD_SPEED_EIGEN_H
#define BSVD_SPEED_EIGEN_H

#include <bsvd.h>
#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

/* DIRECT is SelfAdjointEigenSolver's closed form, for 2x2 and 3x3. */
typedef enum eigen_solver { JACOBI_SVD, BDCSVD, SELF_ADJOINT, DIRECT } eigen_solver;

/* Thin factors of a dense column-major batch: U and V, both column-major, and S. An eigensolver
 * writes its vectors to `u` and its values to `s`. False if memory ran out. */
bool eigen_decompose(eigen_solver solver, const bsvd_batch *a, void *u, void *s, void *v);

/* The instruction sets that it was compiled for. */
const char *eigen_instructions(void);

#ifdef __cplusplus
}
#endif

#endif
