/* When two singular values count as equal, and one as zero.
 *
 * Rounding moves each column of A = U S V' by eps times its length, and so value j by up to eps
 * r_j:
 *
 *     r_j = the sum over i of |V_ij| |column i of A|
 *
 * Where Jacobi runs on A itself, it does the same to each row, and r_j is the smaller of that sum
 * and the one over |U_ij| |row i of A|. So it is for a larger matrix whose rows are graded
 * (factor/graded.h). The QR of any other mixes the rows' errors.
 *
 * The threshold of value j is tau_j = 4 eps r_j, and that of a pair is the larger of its two. So
 * the small values of a graded matrix are apart, though far below eps times the largest.
 *
 * Each of k reflections or rotations also rounds the value itself. That shows in a large matrix
 * that is nearly diagonal, so r_j counts as at least sqrt(k) s_j / 2. */
#ifndef BSVD_FACTOR_TIES_H
#define BSVD_FACTOR_TIES_H

#include "factor/length.h"
#include "factor/shapes.h"
#include "factor/tile.h"

#define TIE_WIDTH 4

/* No threshold is above this, since no r is above the matrix's Frobenius norm. */
INLINE lane widest_threshold(lane largest_value, idx k) {
    return lane_set(TIE_WIDTH * REAL_EPS) * lane_sqrt(lane_set((real)k)) * largest_value;
}

/* Whether a gap or a sum of values could be within a threshold. If none can, 0 serves for all. */
INLINE mask is_narrow(lane gap, lane widest) { return lane_at_most(gap, widest + widest); }

/* For the gap below value j. The first value stands for the largest: one out of order counts as
 * narrow anyway. */
INLINE mask is_narrow_below(const lane *s, idx j, idx k) {
    const lane next = j + 1 < k ? lane_abs(s[j + 1]) : lane_zero();
    return is_narrow(lane_abs(s[j]) - next, widest_threshold(lane_abs(s[0]), k));
}

INLINE mask any_is_narrow(const lane *s, idx k) {
    mask found = mask_none();
    UNROLL
    for (idx j = 0; j < k; j++)
        found = found | is_narrow_below(s, j, k);
    return found;
}

/* eps times the length of A's column i, from V, or of its row i, from U. */
FOR_ANY_MATRIX
INLINE lane line_rounding(any_matrix factor, idx i, const lane *s, idx k) {
    lane largest = lane_zero(), sum = lane_zero();
    UNROLL
    for (idx j = 0; j < k; j++)
        largest = lane_max(largest, lane_abs(matrix_entry(factor, i, j) * s[j]));
    const scaling by = scaling_for(largest);
    UNROLL
    for (idx j = 0; j < k; j++)
        sum = add_square(sum, by, matrix_entry(factor, i, j) * s[j]);
    return length_from(sum, by, REAL_EPS);
}

FOR_ANY_MATRIX
INLINE lane value_rounding(any_matrix factor, idx j, const lane *of_lines, idx lines) {
    lane sum = lane_zero();
    UNROLL
    for (idx i = 0; i < lines; i++)
        sum = lane_fma(lane_abs(matrix_entry(factor, i, j)), of_lines[i], sum);
    return sum;
}

/* Whether the rows of a matrix that takes a QR are surely graded. A heavy row has an entry above
 * 1 / 64 of the largest, so it is longer than s_0 / (64 sqrt(m k)). */
FOR_ANY_MATRIX
INLINE mask has_graded_rows(any_matrix u, const lane *s, idx m, idx k) {
    const lane least = lane_one() / (lane_set(128) * lane_sqrt(lane_set((real)m * (real)k)));
    lane missing = lane_set((real)k);
    for (idx i = 0; i < m && mask_needs(lane_less(lane_zero(), missing)); i++) {
        mask heavy = lane_less(least, lane_abs(matrix_entry(u, i, 0)));
        if (mask_needs(mask_not(heavy)))
            heavy = heavy | lane_at_most(lane_abs(s[0]) * least * lane_set(REAL_EPS),
                                         line_rounding(u, i, s, k));
        missing = missing - lane_keep(heavy, lane_one());
    }
    return lane_less(lane_zero(), missing);
}

/* The sum over the rows of such a matrix, for which no scratch has room, or else infinity. */
FOR_ANY_MATRIX
INLINE lane rounding_by_graded_rows(any_matrix u, const lane *s, idx j, idx m, idx k) {
    const mask graded = has_graded_rows(u, s, m, k);
    lane sum = lane_zero();
    for (idx i = 0; i < m && mask_needs(graded); i++)
        sum = lane_fma(lane_abs(matrix_entry(u, i, j)), line_rounding(u, i, s, k), sum);
    return lane_select(graded, sum, lane_set(REAL_INF));
}

/* tau_j, from eps r_j. */
INLINE lane threshold_for(lane rounding, lane s_j, idx k, lane widest) {
    const lane least = lane_set((real)0.5) * widest_threshold(lane_abs(s_j), k);
    return lane_min(lane_max(lane_set(TIE_WIDTH) * rounding, least), widest);
}

/* tau_j of an m x k matrix. `of_lines` has line_rounding for the columns, and then for the
 * stored_rows. */
FOR_ANY_MATRIX
INLINE lane own_threshold(any_matrix u, any_matrix v, const lane *s, idx j, const lane *of_lines,
                          idx m, idx k, lane widest) {
    const lane by_rows = stored_rows(m) > 0 ? value_rounding(u, j, of_lines + k, m)
                                            : rounding_by_graded_rows(u, s, j, m, k);
    const lane rounding = lane_min(value_rounding(v, j, of_lines, k), by_rows);
    return threshold_for(rounding, s[j], k, widest);
}

/* What a matrix's values say about its thresholds. */
typedef struct tie_outlook {
    mask by_own; /* whether they are each value's own */
    lane common; /* what serves for all of them otherwise */
    lane widest;
} tie_outlook;

/* A `tie_rtol` that is not negative is relative to the largest value. */
INLINE tie_outlook outlook_for(const lane *s, idx k, double tie_rtol) {
    const lane largest = largest_magnitude(s, k);
    tie_outlook ties = {mask_none(), lane_zero(), widest_threshold(largest, k)};
    if (tie_rtol < 0)
        ties.by_own = any_is_narrow(s, k);
    else
        ties.common = lane_set((real)tie_rtol) * largest;
    return ties;
}

/* Every tau_j, from the thin factors, or what serves for all of them. `of_lines` has room for k and
 * the stored_rows. */
INLINE void find_thresholds(team_t team, tile u, tile v, const lane *s, double tie_rtol,
                            lane *of_lines, lane *taus) {
    const idx k = v.cols, rows = (idx)stored_rows(u.rows);
    const tie_outlook ties = outlook_for(s, k, tie_rtol);
    if (mask_any(ties.by_own)) {
        FOR_SHARE(i, team, k) { of_lines[i] = line_rounding(v, i, s, k); }
        FOR_SHARE(i, team, rows) { of_lines[k + i] = line_rounding(u, i, s, k); }
        team_sync(team);
        FOR_SHARE(j, team, k) {
            taus[j] = own_threshold(u, v, s, j, of_lines, u.rows, k, ties.widest);
        }
    } else {
        UNROLL
        FOR_SHARE(j, team, k) { taus[j] = ties.common; }
    }
    team_sync(team);
}

#endif
