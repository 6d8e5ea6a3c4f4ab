/* A batch in a device's memory, in any storage order. device_error describes a failure. */
#ifndef BSVD_COMMON_OPERAND_H
#define BSVD_COMMON_OPERAND_H

#include "support/matrices.h"

typedef enum storage_order { ROW_MAJOR, COLUMN_MAJOR, BATCH_INNERMOST } storage_order;

typedef struct operand {
    matrices all; /* dense, but row-major only if `order` says so; no type if it is absent */
    storage_order order;
} operand;

/* `count` of its matrices, from `first` on, as bsvd takes them. */
bsvd_batch operand_batch(const operand *x, int64_t first, int64_t count);

/* Fills it with the matrices of `pool`, over and over. */
bool operand_fill(const bsvd_context *context, const operand *x, const matrices *pool);

/* Copies matrices from `first` on into `to`, which says how many. If `to` has fewer rows or
 * columns, it gets the first ones. */
bool operand_read(const bsvd_context *context, const operand *x, int64_t first, const matrices *to);

#endif
