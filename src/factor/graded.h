/* Graded matrices, whose small values a plain QR would lose. It mixes a heavy row's rounding into
 * the light ones, and leaves a column alone whose square is out of range.
 *
 * Such a matrix is first split by Gaussian elimination with complete pivoting: A = L U, where L has
 * no entry above 1 and the rows of U carry the scales. The QR of L loses nothing, and A = Q (R U)
 * (after Demmel, Gu, Eisenstat, Slapnicar, Veselic and Drmac). */
#ifndef BSVD_FACTOR_GRADED_H
#define BSVD_FACTOR_GRADED_H

#include "factor/basis.h"
#include "factor/survey.h"
#include "lane/numbers.h"

/* In a scaled matrix, a row is heavy if it has an entry above HEAVY_ENTRY. A column is faint if it
 * is not zero and has none above FAINT_ENTRY, so that its rounding errors are near RANGE_FLOOR. */
#define HEAVY_ENTRY (SCALE_TOP / 32)
#define FAINT_ENTRY BY_PRECISION(0x1p-20F, 0x1p-420)

enum { EVERY_COLUMN = -1 };

/* Whether as many rows as there are columns are heavy, and not zero in that column. */
FOR_ANY_MATRIX
INLINE mask has_heavy_rows(team_t team, any_matrix a, idx rows, idx cols, idx column) {
    lane missing = lane_set((real)cols);
    for (idx first = 0; first < rows && team_needs(team, lane_less(lane_zero(), missing));
         first += team.size) {
        const idx i = first + team.rank;
        lane largest = lane_zero(), least = lane_one();
        for (idx j = 0; j < (i < rows ? cols : 0); j++) {
            const lane size = lane_abs(matrix_entry(a, i, j));
            largest = lane_max(largest, size);
            if (column == EVERY_COLUMN || column == j)
                least = lane_min(least, size);
        }
        missing = missing - team_count(team, lane_less(lane_set(HEAVY_ENTRY), largest) &
                                                 lane_less(lane_zero(), least));
    }
    return lane_at_most(missing, lane_zero());
}

/* The largest magnitude in column j, or any one that is not faint. */
FOR_ANY_MATRIX
INLINE lane column_size(team_t team, any_matrix a, idx rows, idx j) {
    lane size = lane_abs(matrix_entry(a, 0, j));
    if (!team_needs(team, lane_at_most(size, lane_set(FAINT_ENTRY))))
        return size;
    for (idx i = team.rank; i < rows && mask_needs(lane_at_most(size, lane_set(FAINT_ENTRY)));
         i += team.size)
        size = lane_max(size, lane_abs(matrix_entry(a, i, j)));
    return team_max(team, size);
}

/* Whether a scaled matrix has a faint column, or one that too few heavy rows reach. Then the heavy
 * rows may not span all the columns, and light ones decide a value. */
FOR_ANY_MATRIX
INLINE mask is_graded(team_t team, any_matrix a, idx rows, idx cols) {
    const mask is_dense =
        has_heavy_rows(team, a, rows < 2 * cols ? rows : 2 * cols, cols, EVERY_COLUMN);
    mask graded = mask_none();

    /* For most matrices the loop below reads only the first row. A block reads that at once. */
    if (team.scope == TEAM_IN_BLOCK) {
        mask in_doubt = mask_not(is_dense);
        FOR_SHARE(j, team, cols) {
            in_doubt =
                in_doubt | lane_at_most(lane_abs(matrix_entry(a, 0, j)), lane_set(FAINT_ENTRY));
        }
        if (!mask_needs(team_any(team, in_doubt)))
            return graded;
    }
    for (idx j = 0; j < cols && team_needs(team, mask_not(graded)); j++) {
        const lane size = column_size(team, a, rows, j);
        const mask has_entry = lane_less(lane_zero(), size);
        graded = graded | (has_entry & lane_at_most(size, lane_set(FAINT_ENTRY)));
        if (team_needs(team, has_entry & mask_not(is_dense | graded)))
            graded = graded | (has_entry & mask_not(has_heavy_rows(team, a, rows, cols, j)));
    }
    return graded;
}

/* The largest magnitude in a member's rows, and the first of them that has it, in each matrix. */
typedef struct heaviest_row {
    lane size;
    idx row[LANE_WIDTH];
} heaviest_row;

INLINE void weigh_row(heaviest_row *best, lane size, idx i) {
    const lane is_heavier = lane_keep(lane_less(best->size, size), lane_one());
    best->size = lane_max(best->size, size);
    if (mask_needs(lane_less(lane_zero(), is_heavier)))
        for (int p = 0; p < LANE_WIDTH; p++)
            best->row[p] = ((const real *)&is_heavier)[p] > 0 ? i : best->row[p];
}

/* The rows that a member takes at a time, so that their loads overlap. Past the end, it takes its
 * first again. */
enum { GRADED_ROWS = 4 };

INLINE idx row_in_turn(team_t team, tile a, idx first, int turn) {
    const idx i = first + (idx)turn * team.size;
    return i < a.rows ? i : first;
}

/* Copies the team's heaviest row, and returns the number of the first column from k on in which it
 * is largest. */
INLINE lane copy_pivot_row(team_t team, tile a, idx k, heaviest_row best, lane *row) {
    const lane size = team_max(team, best.size);
    if (team.scope != TEAM_ALONE)
        best.row[0] =
            team_first(team, mask_needs(lane_less(best.size, size)) ? a.rows - 1 : best.row[0]);
    ROLLED
    FOR_SHARE(j, team, a.cols) {
        for (int p = 0; p < LANE_WIDTH; p++)
            ((real *)&row[j])[p] = ((const real *)&AT(a, best.row[p], j))[p];
    }
    team_sync(team);
    lane column = lane_number((int)k);
    for (idx j = a.cols - 1; j >= k; j--)
        column = lane_select(lane_equal(lane_abs(row[j]), size), lane_number((int)j), column);
    return column;
}

/* Brings the pivot's column to place k and leaves the multipliers there. In each product the larger
 * factor is the one divided by the pivot: that quotient cannot underflow alone, and equal rows or
 * columns cancel exactly. Returns the heaviest of the rows that are left. */
INLINE heaviest_row subtract_pivot_row(team_t team, tile a, idx k, lane column, const lane *row,
                                       lane *ratios, mask wanted) {
    const lane given = lane_select(lane_equal(row[k], lane_zero()), lane_one(), row[k]);
    const lane scale = inverse_unit(unit_for(given)), pivot = given * scale;
    const lane inverse = lane_one() / pivot;
    ROLLED
    FOR_SHARE(later, team, a.cols - k) {
        ratios[k + later] = quotient(row[k + later] * scale, pivot, inverse);
    }
    team_sync(team);
    heaviest_row best = ALL_ZERO;
    const idx rows = mask_needs(wanted) ? a.rows : 0;
    ROLLED
    for (idx first = team.rank; first < rows; first += (idx)GRADED_ROWS * team.size) {
        lane *own[GRADED_ROWS], entries[GRADED_ROWS], multipliers[GRADED_ROWS], sizes[GRADED_ROWS];
        lane rest[GRADED_ROWS];
        UNROLL_FULLY
        for (int r = 0; r < GRADED_ROWS; r++) {
            own[r] = &AT(a, row_in_turn(team, a, first, r), 0);
            entries[r] = lane_pick(own[r], a.col_step, column);
            rest[r] = own[r][k * a.col_step];
            multipliers[r] = quotient(entries[r] * scale, pivot, inverse);
            sizes[r] = lane_zero();
        }
        UNROLL_FULLY
        for (int r = 0; r < GRADED_ROWS; r++) {
            lane_put(own[r], a.col_step, column, rest[r]);
            own[r][k * a.col_step] = lane_select(wanted, multipliers[r], entries[r]);
        }
        ROLLED
        for (idx j = k + 1; j < a.cols; j++) {
            const lane of_pivot = row[j], ratio = ratios[j];
            UNROLL_FULLY
            for (int r = 0; r < GRADED_ROWS; r++)
                rest[r] = own[r][j * a.col_step];
            UNROLL_FULLY
            for (int r = 0; r < GRADED_ROWS; r++) {
                const mask is_smaller = lane_less(lane_abs(entries[r]), lane_abs(of_pivot));
                const lane left = lane_fma(-lane_select(is_smaller, ratio, multipliers[r]),
                                           lane_select(is_smaller, entries[r], of_pivot), rest[r]);
                own[r][j * a.col_step] = lane_select(wanted, left, rest[r]);
                sizes[r] = lane_max(sizes[r], lane_abs(left));
            }
        }
        UNROLL_FULLY
        for (int r = 0; r < GRADED_ROWS; r++)
            weigh_row(&best, sizes[r], row_in_turn(team, a, first, r));
    }
    team_sync(team);
    return best;
}

/* The pivot rows so far: `count` rows of U, and the place there of each column of A. */
typedef struct pivot_rows {
    tile u;
    const lane *names;
    idx count;
} pivot_rows;

/* Where `wanted` holds, whether all that is left of a row is a few eps of its largest terms, and
 * some of that stands where A has a zero. Its entries are `step` apart. Such a row depends on the
 * pivot rows by its zeros, and its rounding error would hide the light rows. */
INLINE mask has_cancelled(team_t team, const lane *row, idx step, pivot_rows done, mask wanted) {
    mask is_more = mask_not(wanted), was_zero = mask_none();
    for (idx j = done.count + team.rank; j < done.u.cols && mask_needs(mask_not(is_more));
         j += team.size) {
        lane entry = row[j * step], largest = lane_zero();
        ROLLED
        for (idx l = 0; l < done.count; l++) {
            const lane term =
                row[l * step] * lane_pick(&AT(done.u, l, 0), done.u.col_step, done.names[j]);
            entry = entry + term;
            largest = lane_max(largest, lane_abs(term));
        }
        is_more = is_more | lane_less(largest * lane_set(8 * REAL_EPS), lane_abs(row[j * step]));
        was_zero = was_zero | lane_less(lane_abs(entry), largest * lane_set(2 * REAL_EPS));
    }
    return team_any(team, was_zero) & mask_not(team_any(team, is_more));
}

/* Where `clears` holds, first clears the rows that have cancelled. */
INLINE heaviest_row find_heaviest_row(team_t team, tile a, pivot_rows done, mask clears) {
    heaviest_row best = ALL_ZERO;
    ROLLED
    FOR_SHARE(i, team, a.rows) {
        lane size = lane_zero();
        for (idx j = done.count; j < a.cols; j++)
            size = lane_max(size, lane_abs(AT(a, i, j)));
        const mask stays = mask_not(has_cancelled(team_of_one(), &AT(a, i, 0), a.col_step, done,
                                                  clears & lane_less(lane_zero(), size)));
        for (idx j = done.count; j < a.cols && mask_needs(mask_not(stays)); j++)
            AT(a, i, j) = lane_keep(stays, AT(a, i, j));
        size = lane_keep(stays, size);
        weigh_row(&best, size, i);
    }
    team_sync(team);
    return best;
}

/* As copy_pivot_row, but never takes a row that has cancelled. The first step has no `best` yet. */
INLINE lane choose_pivot_row(team_t team, tile a, pivot_rows done, heaviest_row best, lane *row,
                             mask wanted) {
    mask clears = mask_none();
    for (bool is_final = done.count == 0;; is_final = true) {
        if (is_final)
            best = find_heaviest_row(team, a, done, clears);
        const lane column = copy_pivot_row(team, a, done.count, best, row);
        const lane size = lane_abs(lane_pick(row, 1, column));
        team_sync(team);
        clears = wanted & lane_less(lane_zero(), size) &
                 lane_less(size, lane_set(SCALE_TOP * 1024 * REAL_EPS));
        if (is_final || !team_needs(team, clears))
            return column;
        clears = has_cancelled(team, row, 1, done, clears);
        team_sync(team);
        if (!team_needs(team, clears))
            return column;
    }
}

/* Where `wanted` holds, turns the finite A into L, and writes the square U. `names` holds a.cols
 * lanes, for the place that each column came from, and `scratch` twice as many. */
OUTLINE_ON_CPU void eliminate(team_t team, tile a, tile u, lane *names, lane *scratch,
                              mask wanted) {
    lane *row = scratch;
    heaviest_row best = ALL_ZERO;
    ROLLED
    FOR_SHARE(j, team, a.cols) { names[j] = lane_number((int)j); }
    ROLLED
    for (idx k = 0; k < a.cols; k++) {
        const pivot_rows done = {u, names, k};
        const lane column = lane_select(wanted, choose_pivot_row(team, a, done, best, row, wanted),
                                        lane_number((int)k));
        if (team.rank == 0) {
            lane_exchange(row, 1, k, column);
            lane_exchange(names, 1, k, column);
        }
        team_sync(team);
        const idx cols = mask_needs(wanted) ? a.cols : 0;
        ROLLED
        FOR_SHARE(j, team, cols) {
            lane_put(&AT(u, k, 0), u.col_step, names[j], j < k ? lane_zero() : row[j]);
        }
        best = subtract_pivot_row(team, a, k, column, row, scratch + a.cols, wanted);
    }
}

/* Replaces the first columns of U by those of R U, where R is the upper triangle of `r`. */
INLINE void multiply_by_triangle(team_t team, tile r, tile u, idx cols) {
    FOR_SHARE(j, team, cols) {
        ROLLED
        for (idx i = 0; i < cols; i++)
            AT(u, i, j) = chunk_sum(&AT(r, i, i), r.col_step, &AT(u, i, j), u.row_step, cols - i);
    }
}

/* Where `wanted` holds, replaces the triangular R by R U. */
OUTLINE_ON_CPU void restore_scales(team_t team, tile r, tile u, mask wanted) {
    const idx cols = mask_needs(wanted) ? r.cols : 0;
    multiply_by_triangle(team, r, u, cols);
    team_sync(team);
    FOR_SHARE(j, team, cols) {
        ROLLED
        for (idx i = 0; i < cols; i++)
            AT(r, i, j) = lane_select(wanted, AT(u, i, j), AT(r, i, j));
    }
    team_sync(team);
}

/* Where `suspect` holds and A is graded, does as `eliminate`. Returns where that is. */
INLINE mask eliminate_if_graded(team_t team, tile a, tile u, lane *names, lane *scratch,
                                mask suspect) {
    const mask graded = suspect & is_graded(team, a, a.rows, a.cols);
    if (team_needs(team, graded))
        eliminate(team, a, u, names, scratch, graded);
    return graded;
}

#endif
