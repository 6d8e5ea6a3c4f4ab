/* The start and the end of the SVD of a matrix with more than WARP_SIDE columns. For scalar lanes.
 *
 * Plain Jacobi adds a rounding error for each of a column's many rotations. On ill-conditioned
 * matrices of this size that leaves it behind LAPACK, and takes up to four times the sweeps. So
 * first A P = Q R, with P putting the longest columns first, and Jacobi works on W = P R' (after
 * Drmac and Veselic). Its rotations are applied to Q, which becomes the left factor, and the
 * columns of W become the right one. In an svd_state, `w` is then n x n, `v` is m x n, and the task
 * is mirrored.
 */
#ifndef BSVD_CORE_PRECONDITION_H
#define BSVD_CORE_PRECONDITION_H

#include "core/basis.h"
#include "core/gang.h"
#include "core/graded.h"
#include "core/order.h"
#include "core/reflector.h"
#include "core/svd_state.h"

INLINE void measure_tile(workforce all, tile t, lane *squares) {
    FOR_SHARE(j, all.gangs, t.cols) {
        const lane square = gang_dot(all.gang, column_of(t, j), column_of(t, j), t.rows);
        if (all.gang.rank == 0)
            squares[j] = square;
    }
    team_sync(all.crew);
}

/* Lists the columns, longest first. */
INLINE void order_columns(workforce all, tile t, lane *squares, idx *order) {
    measure_tile(all, t, squares);
    FOR_SHARE(j, all.crew, t.cols) { order[place_among(squares, t.cols, j)] = j; }
    team_sync(all.crew);
}

/* Applies reflector k to the columns that come after its own, column order[k]. */
INLINE void reflect_later_columns(workforce all, tile a, const idx *order, idx k, lane tau,
                                  lane inverse) {
    const lane *below = column_of(a, order[k]);
    FOR_SHARE(later, all.gangs, a.cols - k - 1) {
        reflect_column(all.gang, column_of(a, order[k + 1 + later]), below, a.rows, k, tau,
                       inverse);
    }
    team_sync(all.crew);
}

/* Replaces the reflectors by Q. */
INLINE void form_q(workforce all, tile a, const idx *order, const lane *taus,
                   const lane *inverses) {
    for (idx k = a.cols - 1; k >= 0; k--) {
        reflect_later_columns(all, a, order, k, taus[k], inverses[k]);
        lane *column = &AT(a, k, order[k]);
        FOR_SHARE(i, all.crew, a.rows - k) {
            column[i] = reflected_axis(i == 0, column[i], taus[k], inverses[k]);
        }
        team_sync(all.crew);
    }
}

/* Step k of the QR, once column order[k] is zero down to row k, where it had `corner`. Returns R's
 * diagonal entry, at least to the first gang. */
INLINE lane reflect_at(workforce all, const svd_state *st, const idx *order, idx k, lane corner) {
    const tile a = st->v;
    const lane *pivot = column_of(a, order[k]);
    reflector h = {0, 0, 0};
    if (all.gangs.rank < a.cols - k)
        h = reflector_of(corner, gang_dot(all.gang, pivot, pivot, a.rows));
    reflect_later_columns(all, a, order, k, h.tau, h.inverse);
    if (all.crew.rank == 0) {
        st->scratch[k] = h.tau;
        st->scratch[a.cols + k] = h.inverse;
    }
    return h.diagonal;
}

/* From the scaled, finite A in `v` to W in `w` and, if wanted, Q in `v`. Row k of R and column k of
 * Q both go to column order[k], so nothing has to move. `order` has room for n. */
INLINE void precondition(workforce all, const svd_state *st, idx *order, bool needs_q) {
    const tile a = st->v, w = st->w;
    const idx n = a.cols;
    order_columns(all, a, st->values, order);
    for (idx k = 0; k < n; k++) {
        lane *pivot = column_of(a, order[k]), *corner = &AT(w, order[k], order[k]);
        FOR_SHARE(i, all.crew, n) {
            AT(w, order[k], order[i]) = i <= k ? pivot[i] : 0;
            if (i <= k)
                pivot[i] = 0;
        }
        team_sync(all.crew);
        const lane diagonal = reflect_at(all, st, order, k, *corner);
        if (all.crew.rank == 0)
            *corner = diagonal;
    }
    team_sync(all.crew);
    if (needs_q)
        form_q(all, a, order, st->scratch, st->scratch + n);
}

/* The same if A is graded, which it returns. W is then (R U)' of core/graded.h. It starts as U',
 * and takes in each column of R as that is found. */
COLD bool precondition_if_graded(workforce all, const svd_state *st, idx *order, bool needs_q) {
    const tile a = st->v, w = st->w;
    const idx n = a.cols;
    if (!is_graded(all.crew, a, a.rows, n))
        return false;
    FOR_SHARE(j, all.crew, n) { order[j] = j; }
    team_sync(all.crew);
    eliminate(all.crew, a, tile_transposed(w), st->scratch, true);
    lane *r = st->values;
    for (idx k = 0; k < n; k++) {
        FOR_SHARE(i, all.crew, k + 1) {
            r[i] = AT(a, i, k);
            AT(a, i, k) = 0;
        }
        team_sync(all.crew);
        const lane diagonal = reflect_at(all, st, order, k, r[k]);
        if (all.crew.rank == 0)
            r[k] = diagonal;
        team_sync(all.crew);
        FOR_SHARE(i, all.crew, n) {
            ROLLED
            for (idx j = 0; j < k; j++)
                AT(w, i, j) = lane_fma(r[j], AT(w, i, k), AT(w, i, j));
            AT(w, i, k) = r[k] * AT(w, i, k);
        }
        team_sync(all.crew);
    }
    if (needs_q)
        form_q(all, a, order, st->scratch, st->scratch + n);
    return true;
}

/* Adds the extra columns of a full left factor to its first n. `task` is not mirrored. `scratch`
 * holds 2 full.rows lanes. */
INLINE void add_extra_columns(team crew, tile full, idx n, const svd_task *task, mask not_finite,
                              lane *scratch) {
    const tile extra = tile_part(full, 0, n, full.rows, full.cols - n);
    for (idx j = n; j < full.cols && !not_finite; j++)
        complete_column(crew, full, j, full.rows, true, scratch);
    FOR_SHARE(j, crew, extra.cols) {
        lane *column = column_of(extra, j);
        if (!not_finite)
            apply_sign(task->wide ? leading_sign(column, full.rows, task->input_type) : 1, column,
                       full.rows);
    }
    if (not_finite)
        tile_spoil(crew, extra, true);
    team_sync(crew);
}

#endif
