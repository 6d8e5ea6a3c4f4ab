/* A rebuilt from its factors in working precision, as a user would: (U * S) times Vh. */
#ifndef BSVD_ACCURACY_REBUILD_H
#define BSVD_ACCURACY_REBUILD_H

#include "support/matrices.h"

/* Queues C = A B for dense row-major batches on the device. device_error describes a failure. */
typedef bool multiplier(const bsvd_context *context, const bsvd_batch *a, const bsvd_batch *b,
                        const bsvd_batch *c);

multiplier multiply_by_bsvd;

/* Writes into `product`, which has the shape of A. */
bool rebuild(const bsvd_context *context, multiplier *multiply, const factors *f,
             const matrices *product);

#endif
