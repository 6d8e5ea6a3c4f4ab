// Copies between an operand and the memory of a block that has one large matrix.
#ifndef BSVD_CUDA_IO_PER_BLOCK_CUH
#define BSVD_CUDA_IO_PER_BLOCK_CUH

#include "cuda/io/view.cuh"
#include "factor/large/row_major.h"
#include "factor/sign.h"
#include "factor/tile.h"

namespace PRECISION {

// The threads go along the rows or the columns, as the input lies.
OUTLINE void load_matrix(team_t team, row_major into, const view &from, int64_t matrix) {
    const operand x = from.x;
    const int m = (int)x.rows, n = (int)x.cols, runs = padded(n) / PADDING;
    const int64_t start = from.start(matrix);
    const bool by_columns = rows_are_inner(x);
    FOR_GRID(outer, inner, team, by_columns ? runs : padded(m), by_columns ? padded(m) : runs, 1,
             1) {
        const int i = by_columns ? inner : outer, j = (by_columns ? outer : inner) * PADDING;
        real entries[PADDING];
        const auto read = [&](bsvd_dtype type) {
            UNROLL
            for (int c = 0; c < PADDING; c++)
                entries[c] = load_element(x.data, type,
                                          start + min(i, m - 1) * x.row_stride +
                                              min(j + c, n - 1) * x.col_stride);
        };
        if (is_half(x.dtype))
            read(x.dtype);
        else
            read(REAL_DTYPE);
        UNROLL
        for (int c = 0; c < PADDING; c++)
            entries[c] = i < m && j + c < n ? entries[c] : 0;
        store_run(row_of(into, i) + j, entries, PADDING);
    }
    team_sync(team);
}

// Writes the entries in the order that they have in the output. A thread reads several before it
// writes any. `signs` has one for each column, or is null.
OUTLINE void store_tile(team_t team, tile from, const real *signs, const view &into, int64_t matrix,
                        int first_row, int first_col) {
    constexpr int LINES = 8;
    const operand x = into.x;
    const int64_t start = into.start(matrix) + first_row * x.row_stride + first_col * x.col_stride;
    const bool by_columns = rows_are_inner(x);
    const int lines = by_columns ? from.cols : from.rows,
              length = by_columns ? from.rows : from.cols;
    FOR_GRID(first, along, team, x.data ? lines : 0, length, LINES, 1) {
        const auto row = [&](int l) { return by_columns ? along : min(first + l, lines - 1); };
        const auto col = [&](int l) { return by_columns ? min(first + l, lines - 1) : along; };
        real entries[LINES];
        UNROLL
        for (int l = 0; l < LINES; l++)
            entries[l] = AT(from, row(l), col(l));
        UNROLL
        for (int l = 0; l < LINES && signs; l++)
            apply_sign(signs[col(l)], &entries[l], 1);
        UNROLL
        for (int l = 0; l < LINES; l++)
            if (first + l < lines)
                store_element(x.data, x.dtype,
                              start + row(l) * x.row_stride + col(l) * x.col_stride, entries[l]);
    }
    team_sync(team);
}

} // namespace PRECISION

#endif
