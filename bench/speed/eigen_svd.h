/* Eigen's JacobiSVD. A build has it if BSVD_EIGEN is defined. */
#ifndef BSVD_SPEED_EIGEN_SVD_H
#define BSVD_SPEED_EIGEN_SVD_H

#include <bsvd.h>
#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Thin factors of a dense column-major batch: U and V, both column-major, and S. False if memory
 * ran out. */
bool eigen_svd(const bsvd_batch *a, void *u, void *s, void *v);

#ifdef __cplusplus
}
#endif

#endif
