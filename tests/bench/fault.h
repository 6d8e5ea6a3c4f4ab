/* For the programs' faulty twins, where the variable FAULT names what goes wrong. */
#ifndef BSVD_TESTS_BENCH_FAULT_H
#define BSVD_TESTS_BENCH_FAULT_H

#include "support/matrices.h"

#include <stdlib.h>
#include <string.h>

static inline bool fault_is(const char *name) {
    const char *fault = getenv("FAULT");
    return fault && strcmp(fault, name) == 0;
}

/* For a batch in host memory, with one batch dimension. */
static inline void scale_entry(const bsvd_batch *batch, int64_t index, int64_t row, int64_t col,
                               double factor) {
    const matrices m = {batch->data, batch->dtype, 1, 1, 1};
    const int64_t at =
        index * batch->batch_stride[0] + row * batch->row_stride + col * batch->col_stride;
    matrices_set(&m, at, 0, 0, factor * matrices_get(&m, at, 0, 0));
}

#endif
