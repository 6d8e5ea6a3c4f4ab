/* cuSOLVER and cuBLAS. They run on one GPU for the whole program, on the context's stream, and
 * device_error describes a failure. A build has them if BSVD_GPU_PEERS is defined. */
#ifndef BSVD_ACCURACY_GPU_PEERS_H
#define BSVD_ACCURACY_GPU_PEERS_H

#include "rebuild.h"

/* The most matrices in one call: enough to fill a card, and few enough for 32-bit sizes. */
enum { PEER_MAX_BATCH = 32768 };

/* gesvdjBatched, at its default tolerance, on finite matrices. Its full factors are cut down into
 * the thin ones of `f`, which factors_new made. */
bool run_cusolver(const bsvd_context *context, const matrices *a, const factors *f);

/* The time of one call on `a`, repeated or cut to `count` matrices. */
bool run_cusolver_timed(const bsvd_context *context, const matrices *a, int64_t count,
                        double *seconds);

/* For float32. The second allows TF32, which cuBLAS then uses at the shapes where it pays. */
multiplier multiply_by_cublas, multiply_by_cublas_tf32;

#endif
