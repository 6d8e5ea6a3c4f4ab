/* cuSOLVER and cuBLAS on device memory. A call is queued on the context's stream, and its GPU must
 * be the current one, as any function of support/device.h leaves it. They keep one GPU and stream
 * for the whole program. device_error describes a failure. A build has them if BSVD_GPU_PEERS is
 * defined. */
#ifndef BSVD_COMMON_CUDA_PEERS_H
#define BSVD_COMMON_CUDA_PEERS_H

#include "support/matrices.h"

/* The most matrices in one SVD: enough to fill a card, and few enough for 32-bit sizes. */
enum { PEER_MAX_BATCH = 32768 };
enum { GESVDJ_MAX_SIDE = 32 };

typedef enum cusolver_driver {
    GESVDJ, /* gesvdjBatched at its default tolerance: overwrites A, and gives full U and V */
    GESVDA  /* gesvdaStridedBatched: needs m >= n, and gives thin U and V */
} cusolver_driver;

/* Every batch is dense and column-major. V, read row by row, is Vh. */
typedef struct cusolver_svd {
    cusolver_driver driver;
    bsvd_dtype dtype;
    int m, n, count;
    void *a, *u, *s, *v;
    int *info; /* not 0 for a matrix that did not converge */
} cusolver_svd;

/* The query comes first, and the context of the run holds that much workspace. */
bool cusolver_workspace(const bsvd_context *context, const cusolver_svd *call, size_t *bytes);
bool cusolver_run(const bsvd_context *context, const cusolver_svd *call);

/* C = A B for dense row-major batches, of which A may be transposed. The second allows TF32 for
 * float32, which cuBLAS then uses at the shapes where it pays. */
bool multiply_by_cublas(const bsvd_context *context, const bsvd_batch *a, const bsvd_batch *b,
                        const bsvd_batch *c);
bool multiply_by_cublas_tf32(const bsvd_context *context, const bsvd_batch *a, const bsvd_batch *b,
                             const bsvd_batch *c);

#endif
