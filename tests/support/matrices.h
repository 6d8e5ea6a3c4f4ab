/* Dense batches in host memory, of any element type: what the rest of this folder works on. */
#ifndef BSVD_SUPPORT_MATRICES_H
#define BSVD_SUPPORT_MATRICES_H

#include "half.h"

#include <bsvd.h>
#include <stdbool.h>

/* The exit code of a program that checked_alloc stops. */
enum { EXIT_OUT_OF_MEMORY = 3 };

/* `count` zeroed items, never NULL. Without the memory it says so and ends the program. */
void *checked_alloc(int64_t count, size_t item_size);

static inline size_t dtype_size(bsvd_dtype dtype) {
    return dtype == BSVD_FLOAT64 || dtype == BSVD_INT64   ? sizeof(double)
           : dtype == BSVD_FLOAT32 || dtype == BSVD_INT32 ? sizeof(float)
                                                          : sizeof(uint16_t);
}

/* Such a batch can be allocated, viewed and freed here. The rest is for the other types. */
static inline bool dtype_is_integer(bsvd_dtype dtype) {
    return dtype == BSVD_INT32 || dtype == BSVD_INT64;
}

const char *dtype_name(bsvd_dtype dtype); /* such as "float32" */
double dtype_eps(bsvd_dtype dtype);       /* from 1 to the next number */
double dtype_min(bsvd_dtype dtype);       /* the smallest normal number */
double dtype_max(bsvd_dtype dtype);       /* the largest finite number */

/* Laid out as `real data[count][rows][cols]`. A batch of vectors has one column. */
typedef struct matrices {
    void *data;
    bsvd_dtype dtype;
    int64_t count, rows, cols;
} matrices;

/* Every entry starts as NaN, so that one that is never written shows. */
matrices matrices_new(bsvd_dtype dtype, int64_t count, int64_t rows, int64_t cols);
void matrices_free(matrices *m);

static inline double matrices_get(const matrices *m, int64_t index, int64_t row, int64_t col) {
    const int64_t at = (index * m->rows + row) * m->cols + col;
    if (m->dtype == BSVD_FLOAT32)
        return ((const float *)m->data)[at];
    if (m->dtype == BSVD_FLOAT64)
        return ((const double *)m->data)[at];
    return half_to_double(((const uint16_t *)m->data)[at], m->dtype);
}

/* Rounds `value` to the element type. */
static inline void matrices_set(const matrices *m, int64_t index, int64_t row, int64_t col,
                                double value) {
    const int64_t at = (index * m->rows + row) * m->cols + col;
    if (m->dtype == BSVD_FLOAT32)
        ((float *)m->data)[at] = (float)value;
    else if (m->dtype == BSVD_FLOAT64)
        ((double *)m->data)[at] = value;
    else
        ((uint16_t *)m->data)[at] = half_from_double(value, m->dtype);
}

static inline bsvd_batch matrices_batch(const matrices *m) {
    return bsvd_row_major(m->data, m->dtype, m->count, m->rows, m->cols);
}

size_t matrices_bytes(const matrices *m);
bool matrix_is_finite(const matrices *m, int64_t index);

/* Matrices `first` to `first + count - 1`, sharing the memory of `m`: do not free the result. */
matrices matrices_view(const matrices *m, int64_t first, int64_t count);

/* Copies the lower triangle of each square matrix over its upper one. */
void matrices_mirror(const matrices *m);

/* New batches, for the caller to free. */
matrices matrices_converted(const matrices *m, bsvd_dtype dtype);
matrices matrices_transposed(const matrices *m);
matrices matrices_symmetric(const matrices *m); /* square, from the lower triangles */
matrices matrices_selected(const matrices *m, const bool *keep); /* those with keep[index] set */

/* The outputs of an SVD. `s` is count x k x 1; `status` holds BSVD_STATUS_* flags. An
 * eigendecomposition is held as V, w and V'. */
typedef struct factors {
    matrices u, s, vh;
    int32_t *status;
} factors;

/* Room for the thin or full factors of `a`: NaN everywhere, and every status -1. */
factors factors_new(const matrices *a, bool full);
void factors_free(factors *f);

#endif
