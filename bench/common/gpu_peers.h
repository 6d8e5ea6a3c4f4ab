/* cuSOLVER and cuBLAS as solvers. A build has them if BSVD_GPU_PEERS is defined. They keep one GPU
 * and stream for the whole program. That GPU must be the current one, as job_load leaves it. */
#ifndef BSVD_COMMON_GPU_PEERS_H
#define BSVD_COMMON_GPU_PEERS_H

#include "job.h"

/* The most matrices in one call: enough to fill a card, and few enough for 32-bit sizes. */
enum { CUSOLVER_MAX_BATCH = 32768 };

/* gesvdjBatched at its default tolerance, which gives full factors, and gesvdaStridedBatched. A
 * status is not 0 for a matrix that did not converge. */
extern const solver GESVDJ, GESVDA;

/* syevjBatched at its default tolerance, and XsyevBatched, which came with cuSOLVER 11.7.1. */
extern const solver SYEVJ, XSYEV;

/* The second allows TF32 for float32, which cuBLAS then uses at the shapes where it pays. */
extern const solver CUBLAS, CUBLAS_TF32;

#endif
