/* Graded matrices, whose small values a plain QR would lose. It mixes a heavy row's rounding into
 * the light ones, and leaves a column alone whose square is out of range.
 *
 * Such a matrix is first split by Gaussian elimination with complete pivoting: A = L U, where L has
 * no entry above 1 and the rows of U carry the scales. The QR of L loses nothing, and A = Q (R U)
 * (after Demmel, Gu, Eisenstat, Slapnicar, Veselic and Drmac). Few matrices come here, so the code
 * is small rather than fast. */
#ifndef BSVD_CORE_GRADED_H
#define BSVD_CORE_GRADED_H

#include "core/rotation.h"
#include "core/sum.h"
#include "core/survey.h"
#include "core/tile.h"

/* In a scaled matrix, a row is heavy if it has an entry above HEAVY_ENTRY. A column is faint if it
 * is not zero and has none above FAINT_ENTRY, so that its rounding errors are near RANGE_FLOOR. */
#define HEAVY_ENTRY (SCALE_TOP / 32)
#define FAINT_ENTRY BY_PRECISION(0x1p-20F, 0x1p-420)

enum { EVERY_COLUMN = -1 };

/* Whether as many rows as there are columns are heavy, and not zero in that column. */
FOR_ANY_MATRIX
INLINE mask has_heavy_rows(team crew, any_matrix a, idx rows, idx cols, idx column) {
    lane missing = lane_set((real)cols);
    for (idx first = 0; first < rows && mask_needs(lane_less(lane_zero(), missing));
         first += crew.size) {
        const idx i = first + crew.rank;
        lane largest = lane_zero(), least = lane_one();
        for (idx j = 0; j < (i < rows ? cols : 0); j++) {
            const lane size = lane_abs(matrix_entry(a, i, j));
            largest = lane_max(largest, size);
            if (column == EVERY_COLUMN || column == j)
                least = lane_min(least, size);
        }
        missing = missing - team_count(crew, lane_less(lane_set(HEAVY_ENTRY), largest) &
                                                 lane_less(lane_zero(), least));
    }
    return lane_at_most(missing, lane_zero());
}

/* The largest magnitude in column j, or any one that is not faint. */
FOR_ANY_MATRIX
INLINE lane column_size(team crew, any_matrix a, idx rows, idx j) {
    lane size = lane_abs(matrix_entry(a, 0, j));
    if (!mask_needs(lane_at_most(size, lane_set(FAINT_ENTRY))))
        return size;
    for (idx i = crew.rank; i < rows && mask_needs(lane_at_most(size, lane_set(FAINT_ENTRY)));
         i += crew.size)
        size = lane_max(size, lane_abs(matrix_entry(a, i, j)));
    return team_max(crew, size);
}

/* Whether a scaled matrix has a faint column, or one that too few heavy rows reach. Then the heavy
 * rows may not span all the columns, and light ones decide a value. */
FOR_ANY_MATRIX
INLINE mask is_graded(team crew, any_matrix a, idx rows, idx cols) {
    const mask is_dense =
        has_heavy_rows(crew, a, rows < 2 * cols ? rows : 2 * cols, cols, EVERY_COLUMN);
    mask graded = mask_none();
    for (idx j = 0; j < cols && mask_needs(mask_not(graded)); j++) {
        const lane size = column_size(crew, a, rows, j);
        const mask has_entry = lane_less(lane_zero(), size);
        graded = graded | (has_entry & lane_at_most(size, lane_set(FAINT_ENTRY)));
        if (mask_needs(has_entry & mask_not(is_dense)))
            graded = graded | (has_entry & mask_not(has_heavy_rows(crew, a, rows, cols, j)));
    }
    return graded;
}

/* Exchanges column k with the first one after it that holds the largest magnitude, and returns
 * that. `names` has the place that each column came from. */
INLINE lane take_pivot_column(team crew, tile a, idx k, lane *names, mask wanted) {
    lane own = lane_zero(), chosen = lane_set((real)k);
    ROLLED
    for (idx j = k; j < a.cols; j++) {
        const lane before = own;
        FOR_SHARE(i, crew, a.rows) { own = lane_max(own, lane_abs(AT(a, i, j))); }
        chosen = lane_select(lane_less(before, own), lane_set((real)j), chosen);
    }
    const lane size = team_max(crew, own);
    chosen = -team_max(crew, lane_select(lane_equal(own, size), -chosen, lane_set(-REAL_INF)));
    ROLLED
    for (idx j = k + 1; j < a.cols; j++) {
        const mask swap = wanted & lane_equal(chosen, lane_set((real)j));
        if (!mask_needs(swap))
            continue;
        FOR_SHARE(i, crew, a.rows) { exchange_if(swap, &AT(a, i, k), &AT(a, i, j), 1); }
        if (crew.rank == 0)
            exchange_if(swap, &names[k], &names[j], 1);
    }
    team_sync(crew);
    return size;
}

/* Copies the first row that has the magnitude `size` in column k, from there on. The matrices of a
 * lane take turns. */
INLINE void copy_pivot_row(team crew, tile a, idx k, lane size, lane *row, mask wanted) {
    FOR_SHARE(j, crew, a.cols) { row[j] = lane_zero(); }
    while (mask_needs(wanted)) {
        idx i = crew.rank;
        while (i < a.rows && !mask_needs(wanted & lane_equal(lane_abs(AT(a, i, k)), size)))
            i += crew.size;
        i = team_first(crew, i);
        const mask found = wanted & lane_equal(lane_abs(AT(a, i, k)), size);
        FOR_SHARE(later, crew, a.cols - k) {
            row[k + later] = lane_select(found, AT(a, i, k + later), row[k + later]);
        }
        wanted = wanted & mask_not(found);
    }
    team_sync(crew);
}

/* Leaves the multipliers in column k. In each product the larger factor is the one divided by the
 * pivot: that quotient cannot underflow alone, and equal rows or columns cancel exactly. */
INLINE void subtract_pivot_row(team crew, tile a, idx k, const lane *row, mask wanted) {
    const lane pivot = lane_select(lane_equal(row[k], lane_zero()), lane_one(), row[k]);
    ROLLED
    for (idx j = k + 1; j < a.cols; j++) {
        FOR_SHARE(i, crew, a.rows) {
            lane larger = AT(a, i, k), smaller = row[j];
            exchange_if(lane_less(lane_abs(larger), lane_abs(smaller)), &larger, &smaller, 1);
            const lane rest = lane_fma(-(larger / pivot), smaller, AT(a, i, j));
            AT(a, i, j) = lane_select(wanted, rest, AT(a, i, j));
        }
    }
    FOR_SHARE(i, crew, a.rows) {
        AT(a, i, k) = lane_select(wanted, AT(a, i, k) / pivot, AT(a, i, k));
    }
}

/* Where `wanted` holds, turns the finite A into L, and writes the square U. `scratch` holds
 * 2 a.cols lanes. */
COLD void eliminate(team crew, tile a, tile u, lane *scratch, mask wanted) {
    lane *names = scratch, *row = scratch + a.cols;
    FOR_SHARE(j, crew, a.cols) { names[j] = lane_set((real)j); }
    ROLLED
    for (idx k = 0; k < a.cols; k++) {
        const lane size = take_pivot_column(crew, a, k, names, wanted);
        copy_pivot_row(crew, a, k, size, row, wanted);
        FOR_SHARE(place, crew, a.cols) {
            lane entry = lane_zero();
            ROLLED
            for (idx j = k; j < a.cols; j++)
                entry = lane_select(lane_equal(names[j], lane_set((real)place)), row[j], entry);
            AT(u, k, place) = entry;
        }
        subtract_pivot_row(crew, a, k, row, wanted);
        team_sync(crew);
    }
}

/* Where `wanted` holds, replaces the triangular R by R U. */
COLD void restore_scales(team crew, tile r, tile u, mask wanted) {
    FOR_SHARE(j, crew, r.cols) {
        ROLLED
        for (idx i = 0; i < r.cols; i++)
            AT(u, i, j) = chunk_sum(&AT(r, i, i), r.col_step, &AT(u, i, j), u.row_step, r.cols - i);
    }
    team_sync(crew);
    FOR_SHARE(j, crew, r.cols) {
        ROLLED
        for (idx i = 0; i < r.cols; i++)
            AT(r, i, j) = lane_select(wanted, AT(u, i, j), AT(r, i, j));
    }
    team_sync(crew);
}

#endif
