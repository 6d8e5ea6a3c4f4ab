/* Householder QR with column pivoting: A P = Q R. If the rows come longest first, each is
 * perturbed only by its own rounding error, as each column is (Cox and Higham).
 *
 * While the reflectors of a panel wait, the matrix stands for A - Y F, and the columns' lengths are
 * reduced by each new row of R, as in LAPACK's laqps. */
#ifndef BSVD_FACTOR_PIVOTED_QR_H
#define BSVD_FACTOR_PIVOTED_QR_H

#include "factor/householder.h"
#include "factor/space.h"

typedef struct qr_work {
    sheet a; /* m x n with m >= n, scaled as core/scale.h does. It ends with R's upper triangle. */
    int m, n;
    bool is_blocked;
    real noise; /* R is zero from a square below this on */
    reflector_list q;
    real *columns;    /* where each column of R was in A */
    real *row_places; /* where each row of A is; if NULL, no rows are exchanged */
    real *row_scales; /* by which each row of R has yet to be multiplied; zero past the rank */

    /* Scratch. */
    sheet ys, fs; /* the panel's y's and the rows of F: PANEL rows each */
    sheet partials;
    real *squares;
    real *dots; /* PANEL + 1 reals */
} qr_work;

/* With the y's in `ys`, and the vectors in a space of at least that size. */
INLINE qr_work qr_work_in(const svd_space *s, sheet a, sheet ys, int m, int n) {
    qr_work w;
    w.a = a;
    w.m = m;
    w.n = n;
    w.is_blocked = s->is_blocked;
    w.q.ys = ys;
    w.q.taus = vector_in(s, QR_TAUS);
    w.q.rows = m;
    w.q.count = 0;
    w.columns = vector_in(s, COLUMNS);
    w.noise = 0;
    w.row_places = NULL;
    w.row_scales = vector_in(s, DIAGONAL);
    w.fs = vectors_in(s, PANELS);
    w.ys.data = row_of(w.fs, PANEL);
    w.ys.pitch = 2 * w.fs.pitch;
    w.partials = vectors_in(s, PARTIALS);
    w.squares = vector_in(s, SPARE_VECTOR);
    w.dots = vector_in(s, DOTS);
    return w;
}

/* Applies the reflectors that wait, up to number k. */
INLINE void catch_up(team crew, const qr_work *w, int k) {
    const int width = padded(w->n);
    subtract_product(crew, w->a, w->ys, w->fs, PANEL, round_down(k - 1, PANEL), padded(w->m),
                     width);
    fill_sheet(crew, w->fs, PANEL, width, 0);
    team_sync(crew);
}

/* Measures the columns from k on, and lifts them if they are short. Returns the largest square, or
 * zero if nothing is left. */
STAGE real measure_rest(team crew, const qr_work *w, int k, real *scale) {
    crew = afresh(crew);
    const int width = padded(w->n);
    for (;;) {
        measure_sheet(crew, w->squares, w->partials, w->a, SQUARES, k, w->m, width);
        const real largest = w->squares[place_of_largest(crew, w->squares, k, w->n)];
        if (largest >= QR_LIFT_BELOW || *scale <= QR_LEAST_SCALE)
            return largest > LEAST_SQUARE / REAL_EPS ? largest : 0;
        *scale = *scale * (1 / QR_LIFT);
        FOR_GRID(i, j, crew, w->m - k, width, 1, LANE_WIDTH) {
            real *entry = row_of(w->a, k + i) + j;
            lane_store(entry, lane_load(entry) *
                                  lane_select(is_before(j, k), lane_one(), lane_set(QR_LIFT)));
        }
        team_sync(crew);
    }
}

/* Brings column `pivot` up to date and to place k. What lies below row k goes to `y`.
 * Returns whether any of that is not zero, which its square may be too small to show. */
INLINE bool take_pivot(team crew, const qr_work *w, int k, int pivot, real *y) {
    const int own = w->is_blocked ? k % PANEL : 0, pitch = w->a.pitch;
    mask any = mask_none();
    FOR_LANES(i, crew, 0, padded(w->m)) {
        real *row = row_of(w->a, i);
        const lane stale = lane_gather(row + pivot, pitch), displaced = lane_gather(row + k, pitch);
        const lane x = stale + less_pending(lane_zero(), own, w->fs.data + pivot, w->fs.pitch,
                                            w->ys.data + i, w->ys.pitch);
        lane_scatter(row + pivot, pitch, displaced);
        lane_scatter(row + k, pitch, x);
        if (mask_needs(is_at(i, k)))
            w->dots[PANEL] = lane_at(x, k - i);
        const lane below = lane_keep(mask_not(is_before(i, k + 1)), x);
        lane_store(y + i, below);
        any = any | lane_less(lane_zero(), lane_abs(below));
    }
    if (last_first(crew).rank == 0) {
        const real column = w->columns[pivot];
        w->columns[pivot] = w->columns[k];
        w->columns[k] = column;
    }
    return holds_anywhere(crew, any);
}

INLINE void exchange_reals(real *x, real *y) {
    const real first = *x;
    *x = *y;
    *y = first;
}

/* Brings the pivot column's largest entry to row k, if the one there is far smaller. The reflectors
 * so far become those of a matrix that had its rows in that order. */
INLINE void take_pivot_row(team crew, const qr_work *w, int k, real *y) {
    const real corner = w->dots[PANEL];
    real own = 0;
    int first = w->m;
    FOR_SHARE(below, crew, w->m - k - 1) {
        const real entry = y[k + 1 + below], size = entry < 0 ? -entry : entry;
        first = size > own ? k + 1 + (int)below : first;
        own = size > own ? size : own;
    }
    const real largest = lane_first(team_max(crew, lane_set(own)));
    if (!(largest > ROW_PIVOT_RATIO * (corner < 0 ? -corner : corner)))
        return;
    const int i = (int)team_first(crew, own == largest ? first : w->m),
              stored = round_down(k, PANEL);
    ROLLED
    FOR_SHARE(j, crew, w->n) {
        const sheet rows = j < stored ? w->q.ys : w->a;
        if (j < stored || j >= k)
            exchange_reals(row_of(rows, k) + j, row_of(rows, i) + j);
        else
            exchange_reals(row_of(w->ys, (int)j - stored) + k, row_of(w->ys, (int)j - stored) + i);
    }
    ROLLED
    FOR_SHARE(row, crew, w->m) {
        const int place = (int)w->row_places[row];
        w->row_places[row] = (real)(place == k ? i : place == i ? k : place);
    }
    if (crew.rank == 0)
        exchange_reals(w->dots + PANEL, y + i);
    team_sync(crew);
}

/* The dot products of the new y, but for its head, with every later column and with the panel. The
 * rest of the exchange of columns fits in here. */
INLINE void take_dot_products(team crew, const qr_work *w, int k, int pivot) {
    const int own = k % PANEL;
    const real *y = row_of(w->ys, own);
    sum_columns(crew, w->partials, w->a, TIMES_WEIGHTS, y, k + 1, w->m, k + 1, padded(w->n));
    dot_with_rows(crew, w->dots, y, w->ys, own + 1, 0, k + 1, w->m);
    FOR_SHARE(l, last_first(crew), own) {
        real *f = row_of(w->fs, (int)l);
        f[pivot] = f[k];
        f[k] = 0;
    }
    if (last_first(crew).rank == 0)
        w->squares[pivot] = w->squares[k];
    team_sync(crew);
}

/* Makes the reflector, and with it the next row of F. */
INLINE void reflect_by_pivot(team crew, const qr_work *w, int k, bool needed) {
    const int own = k % PANEL;
    const householder h = householder_for(w->dots[PANEL], w->dots[own], mask_of(needed));
    FOR_LANES(j, crew, k + 1, w->n) {
        const mask later = mask_not(is_before(j, k + 1));
        const real *fs = w->fs.data + j;
        lane entry = less_pending(lane_load(row_of(w->a, k) + j), own, w->ys.data + k, w->ys.pitch,
                                  fs, w->fs.pitch);
        const lane along =
            less_pending(column_sum(w->partials, j), own, w->dots, 1, fs, w->fs.pitch);
        const lane f = lane_keep(later, lane_fma(h.head, entry, along) * h.tau);
        lane_store(row_of(w->fs, own) + j, f);
        entry = lane_fma(-f, h.head, entry);
        lane_store(w->squares + j, lane_fma(-entry, entry, lane_load(w->squares + j)));
    }
    if (last_first(crew).rank == 0) {
        w->q.taus[k] = lane_first(h.tau);
        row_of(w->ys, own)[k] = lane_first(h.head);
        row_of(w->a, k)[k] = lane_first(h.diagonal);
    }
    team_sync(crew);
}

/* Both of those for a reflector that does not wait. The squares come out fresh. */
INLINE void reflect_at_once(team crew, const qr_work *w, int k, const real *y, bool needed) {
    const householder h =
        householder_for(w->dots[PANEL], row_dot(gang_in(crew), y, y, k + 1, w->m), mask_of(needed));
    FOR_LANES(j, crew, k + 1, w->n) {
        const lane top = lane_load(row_of(w->a, k) + j);
        const lane along = lane_fma(h.head, top, dot_down(w->a, j, y, k + 1, w->m));
        const lane f = -lane_keep(mask_not(is_before(j, k + 1)), along * h.tau);
        lane squares[2] = {lane_zero(), lane_zero()};
        ROLLED
        for (int i = round_down(k + 1, ROWS_IN_STEP); i < w->m; i += ROWS_IN_STEP) {
            lane entries[ROWS_IN_STEP], weights[ROWS_IN_STEP];
            read_step(entries, w->a, i, j);
            spread_run(weights, y + i, ROWS_IN_STEP);
            UNROLL_FULLY
            for (int r = 0; r < ROWS_IN_STEP; r++) {
                entries[r] = lane_fma(BY_PLATFORM(lane_set(y[i + r]), weights[r]), f, entries[r]);
                lane_store(row_of(w->a, i + r) + j, entries[r]);
            }
            UNROLL_FULLY
            for (int r = 0; r < ROWS_IN_STEP - 1 && i <= k; r++)
                entries[r] = lane_keep(mask_of(i + r > k), entries[r]);
            UNROLL_FULLY
            for (int r = 0; r < ROWS_IN_STEP; r++)
                squares[r % 2] = lane_fma(entries[r], entries[r], squares[r % 2]);
        }
        lane_store(row_of(w->a, k) + j, lane_fma(h.head, f, top));
        lane_store(w->squares + j, squares[0] + squares[1]);
    }
    FOR_LANES(i, last_first(crew), round_down(k, BLOCK), padded(w->m)) {
        lane_store(row_of(w->ys, k % PANEL) + i,
                   lane_select(is_at(i, k), h.head, lane_load(y + i)));
    }
    if (last_first(crew).rank == 0) {
        w->q.taus[k] = lane_first(h.tau);
        row_of(w->a, k)[k] = lane_first(h.diagonal);
    }
    team_sync(crew);
}

/* Returns the number of reflectors, past which R is zero. */
STAGE int pivoted_qr(team crew, const qr_work *w) {
    crew = afresh(crew);
    FOR_LANES(j, crew, 0, padded(w->n)) {
        lane_store(w->columns + j, lane_places(j));
        lane_store(w->row_scales + j, lane_zero());
    }
    fill_sheet(crew, w->ys, PANEL, padded(w->m), 0);
    fill_sheet(crew, w->fs, PANEL, padded(w->n), 0);
    real scale = 1, stale_below = 0;
    int k = 0;
    for (;; k++) {
        const bool is_full = k > 0 && k % PANEL == 0;
        if (is_full)
            store_panel(crew, w->q, k - PANEL, w->ys, PANEL);
        if (k == w->n)
            break;

        /* Lengths that have lost most of their digits, or are near the end of the range, are
         * measured again. */
        int pivot = k > 0 ? place_of_largest(crew, w->squares, k, w->n) : 0;
        const bool is_stale = k == 0 || w->squares[pivot] < stale_below ||
                              w->squares[pivot] * scale * scale < w->noise;
        if (w->is_blocked && k > 0 && (is_full || is_stale))
            catch_up(crew, w, k);
        if (is_stale) {
            const real largest = measure_rest(crew, w, k, &scale);
            if (largest == 0 || largest * scale * scale < w->noise)
                break;
            const real worn = w->is_blocked ? largest * (1024 * REAL_EPS) : 0;
            stale_below = worn > QR_LIFT_BELOW ? worn : QR_LIFT_BELOW;
            pivot = place_of_largest(crew, w->squares, k, w->n);
        }
        if (crew.rank == 0)
            w->row_scales[k] = scale;
        real *y = w->is_blocked ? row_of(w->ys, k % PANEL) : w->fs.data;
        const real least_corner = w->squares[pivot] / (ROW_PIVOT_RATIO * ROW_PIVOT_RATIO);
        const bool needed = take_pivot(crew, w, k, pivot, y);
        if (w->row_places && needed && w->dots[PANEL] * w->dots[PANEL] < least_corner)
            take_pivot_row(crew, w, k, y);
        if (w->is_blocked) {
            take_dot_products(crew, w, k, pivot);
            reflect_by_pivot(crew, w, k, needed);
        } else {
            reflect_at_once(crew, w, k, y, needed);
        }
    }
    if (k % PANEL > 0)
        store_panel(crew, w->q, round_down(k, PANEL), w->ys, k % PANEL);
    team_sync(crew);
    return k;
}

#endif
