/* What the unblocked and the blocked pivoted QR share: their memory, the columns' lengths, and the
 * exchange of rows. */
#ifndef BSVD_FACTOR_LARGE_PIVOTING_H
#define BSVD_FACTOR_LARGE_PIVOTING_H

#include "factor/large/householder.h"

typedef struct qr_work {
    row_major
        a; /* m x n with m >= n, scaled as factor/scale.h does. It ends with R's upper triangle. */
    int m, n;
    bool is_blocked;
    real noise; /* R is zero from a square below this on */
    reflector_list q;
    real *columns;    /* where each column of R was in A */
    real *row_places; /* where each row of A is; if NULL, no rows are exchanged */
    real *row_scales; /* by which each row of R has yet to be multiplied; zero past the rank */

    /* Scratch. */
    real *squares, *ranks;
    row_major weights; /* BLOCK rows */
    row_major small;   /* BLOCK + RUN rows of BLOCK reals */
    row_major panel;   /* BLOCK rows, each for a column of A */
} qr_work;

/* With the y's in `ys`, and the vectors in a space of at least that size. */
INLINE qr_work qr_work_in(const svd_space *s, row_major a, row_major ys, int m, int n) {
    qr_work w;
    w.a = a;
    w.m = m;
    w.n = n;
    w.is_blocked = s->how != UNBLOCKED;
    w.q.ys = ys;
    w.q.taus = vector_in(s, QR_TAUS);
    w.q.rows = m;
    w.q.count = 0;
    w.q.block = block_for(s->how);
    w.columns = vector_in(s, COLUMNS);
    w.noise = 0;
    w.row_places = NULL;
    w.row_scales = vector_in(s, DIAGONAL);
    w.squares = vector_in(s, SPARE_VECTOR);
    w.ranks = vector_in(s, OFF_DIAGONAL);
    w.weights = vectors_in(s, PARTIALS);
    w.small.data = row_of(w.weights, w.is_blocked ? BLOCK : PARTS);
    w.small.pitch = BLOCK;
    w.panel.data = row_of(w.small, w.is_blocked ? BLOCK + RUN : 1);
    w.panel.pitch = w.is_blocked ? panel_pitch(m) : BLOCK_SIDE;
    return w;
}

/* What is left of the matrix has been lifted by 1 / scale. Its squares are measured again once the
 * largest is below `stale_below`: then they have lost most of their digits, or near the end of the
 * range. */
typedef struct remainder_scale {
    real scale, stale_below;
} remainder_scale;

INLINE bool is_stale(const qr_work *w, remainder_scale rest, real square) {
    return square < rest.stale_below || square * rest.scale * rest.scale < w->noise;
}

/* Measures the columns from k on, and lifts them if they are short. Returns whether anything is
 * left. */
STAGE bool measure_rest(team_t team, const qr_work *w, int k, remainder_scale *rest) {
    team = afresh(team);
    const int width = padded(w->n);
    for (;;) {
        measure_matrix(team, w->squares, w->weights, w->a, SQUARES, k, w->m, width);
        const real largest = w->squares[place_of_largest(team, w->squares, k, w->n)];
        if (largest >= QR_LIFT_BELOW || rest->scale <= QR_LEAST_SCALE) {
            const real lost = w->is_blocked ? largest * (1024 * REAL_EPS) : 0;
            rest->stale_below = lost > QR_LIFT_BELOW ? lost : QR_LIFT_BELOW;
            return largest > LEAST_SQUARE / REAL_EPS &&
                   largest * rest->scale * rest->scale >= w->noise;
        }
        rest->scale = rest->scale * (1 / QR_LIFT);
        FOR_GRID(i, j, team, w->m - k, width, 1, LANE_WIDTH) {
            real *entry = row_of(w->a, k + i) + j;
            lane_store(entry, lane_load(entry) *
                                  lane_select(is_before(j, k), lane_one(), lane_set(QR_LIFT)));
        }
        team_sync(team);
    }
}

INLINE void exchange_reals(real *x, real *y) {
    const real first = *x;
    *x = *y;
    *y = first;
}

/* The column that is being cleared: its entry in row k, and all below that. */
typedef struct pivot_column {
    real *corner, *y;
    int k;
} pivot_column;

/* Brings the column's largest entry to row k, if the one there is far smaller. The reflectors so
 * far become those of a matrix that had its rows in that order. `stored` of them are in the list,
 * and `in_panel` in the panel. Returns the row that it came from. */
INLINE int take_pivot_row(team_t team, const qr_work *w, pivot_column column, real square,
                          int stored, int in_panel) {
    const real corner = *column.corner;
    if (!w->row_places || !(corner * corner < square / (ROW_PIVOT_RATIO * ROW_PIVOT_RATIO)))
        return column.k;
    const int k = column.k;
    const int i = place_of_largest_magnitude(team, column.y, k, w->m);
    const real largest = column.y[i] < 0 ? -column.y[i] : column.y[i];
    if (!(largest > ROW_PIVOT_RATIO * (corner < 0 ? -corner : corner)))
        return k;
    team_sync(team);
    ROLLED
    FOR_SHARE(j, team, w->n) {
        const row_major rows = j < stored ? w->q.ys : w->a;
        exchange_reals(row_of(rows, k) + j, row_of(rows, i) + j);
    }
    FOR_SHARE(l, team, in_panel) {
        real *row = row_of(w->panel, (int)l);
        exchange_reals(row + k, row + i);
    }
    ROLLED
    FOR_SHARE(row, team, w->m) {
        const int place = (int)w->row_places[row];
        w->row_places[row] = (real)(place == k ? i : place == i ? k : place);
    }
    if (team.rank == 0)
        exchange_reals(column.corner, column.y + i);
    team_sync(team);
    return i;
}

#endif
