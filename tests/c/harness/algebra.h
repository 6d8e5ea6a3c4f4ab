/* Host arithmetic on batches, for building inputs and expected results. Batches pass by value, and
 * each result is a new one that lasts until the test ends. */
#ifndef BSVD_TESTS_ALGEBRA_H
#define BSVD_TESTS_ALGEBRA_H

#include "support/matrices.h"
#include "test.h"

/* Visits entry (i, j) of matrix `index` for every entry of a batch. */
#define FOR_ENTRIES(m, index, i, j)                                                                \
    for (int64_t index = 0; (index) < (m).count; (index)++)                                        \
        for (int64_t i = 0; (i) < (m).rows; (i)++)                                                 \
            for (int64_t j = 0; (j) < (m).cols; (j)++)

static inline double get(matrices m, int64_t index, int64_t i, int64_t j) {
    return matrices_get(&m, index, i, j);
}

static inline void set(matrices m, int64_t index, int64_t i, int64_t j, double value) {
    matrices_set(&m, index, i, j, value);
}

/* Where an entry lies, for work on its bits. */
static inline void *entry_at(matrices m, int64_t index, int64_t i, int64_t j) {
    return (char *)m.data + ((index * m.rows + i) * m.cols + j) * (int64_t)dtype_size(m.dtype);
}

/* Hands a batch from the support library over to keep(). */
matrices kept_batch(matrices m);

matrices converted(matrices m, bsvd_dtype dtype);
matrices transposed(matrices m);
matrices symmetric_part(matrices m); /* with the same bits on every machine */
matrices block(matrices m, int64_t first_row, int64_t first_col, int64_t rows, int64_t cols);

/* `count` matrices: number `first` of `m`, then each next one, wrapping round. Bits are kept. */
matrices cycled(matrices m, int64_t first, int64_t count);
matrices copied(matrices m);

matrices scaled(matrices m, double factor);
matrices scaled_columns(matrices m, matrices scales);
matrices combined(double alpha, matrices x, double beta, matrices y); /* alpha x + beta y */

/* Summed in long double and rounded once. An operand of one matrix is broadcast. */
matrices product(matrices a, matrices b);

double inner_product(matrices x, matrices y, int64_t index);
double frobenius_norm(matrices m, int64_t index);
double determinant(matrices m, int64_t index);

#endif
