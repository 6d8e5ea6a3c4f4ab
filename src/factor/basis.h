/* Orthonormal bases: scaling a column to unit length, adding a column, reorthogonalising, and the
 * orientation. */
#ifndef BSVD_FACTOR_BASIS_H
#define BSVD_FACTOR_BASIS_H

#include "factor/sign.h"
#include "factor/sum.h"
#include "factor/tile.h"

/* x / length, given 1 / length. The correction makes it as good as a division at a third of the
 * cost; without it, a diagonal matrix would not give exact ones. */
INLINE lane quotient(lane x, lane length, lane inverse) {
    const lane guess = x * inverse;
    return lane_fma(lane_fma(-guess, length, x), inverse, guess);
}

/* Turns squared lengths into lengths, and the columns that have one into unit vectors. */
INLINE void normalise_columns(team_t team, tile w, lane *values, bool needs_w) {
    UNROLL
    FOR_SHARE(j, team, w.cols) {
        const mask alive = lane_less(lane_zero(), values[j]);
        const lane length = lane_sqrt(lane_select(alive, values[j], lane_one()));
        values[j] = lane_keep(alive, length);
        if (!needs_w)
            continue;
        const lane inverse = lane_one() / length;
        UNROLL
        for (idx i = 0; i < w.rows; i++)
            AT(w, i, j) = quotient(AT(w, i, j), length, inverse);
    }
    team_sync(team);
}

/* The row, of the first `true_rows`, in which the first `cols` columns are shortest. */
INLINE lane emptiest_row(team_t team, tile q, idx cols, idx true_rows, lane *weights) {
    UNROLL
    FOR_SHARE(i, team, q.rows) {
        weights[i] = chain_dot(&AT(q, i, 0), &AT(q, i, 0), 0, cols * q.col_step, q.col_step);
    }
    team_sync(team);
    lane least = weights[0], row = lane_zero();
    UNROLL
    for (idx i = 1; i < q.rows; i++) {
        const mask emptier = lane_less(i < true_rows ? weights[i] : least, least);
        least = lane_select(emptier, weights[i], least);
        row = lane_select(emptier, lane_set((real)i), row);
    }
    team_sync(team);
    return row;
}

/* Where `missing` holds, makes column j a unit vector orthogonal to the columns before it. It
 * starts from the coordinate axis that is farthest from their span, of which at least 1 / rows in
 * squared length remains, so projecting twice is enough. `scratch` holds 2 q.rows lanes. */
INLINE void complete_column(team_t team, tile q, idx j, idx true_rows, mask missing,
                            lane *scratch) {
    lane *x = scratch, *along = scratch + q.rows;
    const lane axis = emptiest_row(team, q, j, true_rows, x);
    UNROLL
    FOR_SHARE(i, team, q.rows) {
        x[i] = lane_keep(lane_equal(axis, lane_set((real)i)), lane_one());
    }
    team_sync(team);
    for (idx pass = 0; pass < 2; pass++) {
        UNROLL
        FOR_SHARE(l, team, j) { along[l] = column_dot(column_of(q, l), x, q.rows); }
        team_sync(team);
        UNROLL
        FOR_SHARE(i, team, q.rows) {
            lane inside = lane_zero();
            UNROLL
            for (idx l = 0; l < j; l++)
                inside = lane_fma(AT(q, i, l), along[l], inside);
            x[i] = x[i] - inside;
        }
        team_sync(team);
    }
    const lane length = lane_sqrt(column_dot(x, x, q.rows)), inverse = lane_one() / length;
    UNROLL
    FOR_SHARE(i, team, q.rows) {
        AT(q, i, j) = lane_select(missing, quotient(x[i], length, inverse), AT(q, i, j));
    }
    team_sync(team);
}

/* How much too much a column has of another, or of itself, from their dot product. */
INLINE lane excess_along(lane dot, bool itself) {
    if (itself)
        return (dot - lane_one()) * lane_set((real)0.5);
    return dot;
}

/* Where `wanted` holds, takes most of the rounding errors out of nearly orthonormal columns, by one
 * Gram-Schmidt pass. To first order the columns may go in any order. A correction is added up
 * before it is applied, as each part of it is below rounding. `along` holds q.cols lanes. */
INLINE void reorthogonalise(team_t team, tile q, mask wanted, lane *along) {
    for (idx j = q.cols - 1; j >= 0; j--) {
        FOR_SHARE(l, team, j + 1) {
            along[l] = excess_along(column_dot(column_of(q, l), column_of(q, j), q.rows), l == j);
        }
        team_sync(team);
        FOR_SHARE(i, team, q.rows) {
            const lane excess = chunk_sum(&AT(q, i, 0), q.col_step, along, 1, j + 1);
            AT(q, i, j) = AT(q, i, j) - lane_keep(wanted, excess);
        }
        team_sync(team);
    }
}

/* The determinant, +1 or -1, of the orthogonal matrix `rest`, which it destroys. Adding its own
 * sign to a pivot makes it at least 1, and leaves an orthogonal matrix after elimination, whose
 * determinant times that sign is the answer. */
INLINE lane orientation(team_t team, tile rest) {
    const idx n = rest.cols;
    lane determinant = lane_one();
    UNROLL
    for (idx k = 0; k < n; k++) {
        const lane corner = AT(rest, k, k);
        const lane sign = sign_of(corner);
        const lane inverse = lane_one() / (corner + sign);
        determinant = determinant * sign;
        UNROLL
        FOR_SHARE(later, team, n - k - 1) {
            const idx j = k + 1 + later;
            const lane factor = AT(rest, k, j) * inverse;
            UNROLL
            for (idx i = k + 1; i < n; i++)
                AT(rest, i, j) = lane_fma(-factor, AT(rest, i, k), AT(rest, i, j));
        }
        team_sync(team);
    }
    return determinant;
}

#endif
