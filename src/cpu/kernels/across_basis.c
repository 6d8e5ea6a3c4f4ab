/* `reorthogonalise` of factor/basis.h. A column's correction reads only columns that are not
 * corrected yet, so all can come from copies: one packed by columns for the dot products, and one
 * by rows for the sums along the rows. */
#include "cpu/kernels/packed_columns.h"
#include "factor/basis.h"

void KERNEL(reorthogonalise_across)(dense_matrix q, void *scratch) {
    const idx m = q.rows, n = q.cols;
    lane *spread = scratch, *along = spread + m, *next = along + n;
    const tile columns = take_packed_columns(&next, m, n), rows = take_packed_columns(&next, n, m);
    lane *results = next;
    for (idx j = 0; j < n; j++) {
        move_column(PACK, column_in_packed(columns, j), q.data + j * m, m);
        for (idx i = 0; i < m; i++)
            column_in_packed(rows, i)[j * LANE_WIDTH] = q.data[i + j * m];
    }
    for (idx j = 0; j < n; j++) {
        spread_column(spread, columns, j);
        for (idx b = 0; b <= j / LANE_WIDTH; b++)
            results[b] = column_dot(column_of(columns, b), spread, m);
        for (idx l = 0; l <= j; l++)
            along[l] = excess_along(lane_set(*position(results, l)), l == j);
        for (idx b = 0; b < rows.cols; b++)
            results[b] = AT(rows, j, b) - chunk_sum(column_of(rows, b), 1, along, 1, j + 1);
        memcpy(q.data + j * m, results, (size_t)m * sizeof(real));
    }
}
