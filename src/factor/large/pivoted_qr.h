/* Householder QR with column pivoting: A P = Q R. If the rows come longest first, each is
 * perturbed only by its own rounding error, as each column is (Cox and Higham). Here is the
 * unblocked form. The panel collects its y's for the list. */
#ifndef BSVD_FACTOR_LARGE_PIVOTED_QR_H
#define BSVD_FACTOR_LARGE_PIVOTED_QR_H

#include "factor/large/blocked_qr.h"

/* Brings column `pivot` to place k. Returns whether anything below the corner is not zero, which
 * its square may be too small to show. */
INLINE bool take_pivot(team_t team, const qr_work *w, pivot_column column, int pivot) {
    const int k = column.k, pitch = w->a.pitch;
    mask any = mask_none();
    FOR_LANES(i, team, 0, padded(w->m)) {
        real *row = row_of(w->a, i);
        const lane x = lane_gather(row + pivot, pitch), displaced = lane_gather(row + k, pitch);
        lane_scatter(row + pivot, pitch, displaced);
        lane_scatter(row + k, pitch, x);
        if (mask_needs(is_at(i, k)))
            *column.corner = lane_at(x, k - i);
        const lane below = lane_keep(mask_not(is_before(i, k + 1)), x);
        lane_store(column.y + i, below);
        any = any | lane_less(lane_zero(), lane_abs(below));
    }
    if (last_first(team).rank == 0)
        exchange_reals(w->columns + k, w->columns + pivot);
    return holds_anywhere(team, any);
}

/* Makes the reflector, and applies it. The squares come out fresh. */
INLINE void reflect_rest(team_t team, const qr_work *w, pivot_column column, bool needed) {
    const int k = column.k;
    const real *y = column.y;
    const householder h = householder_for(
        *column.corner, row_dot(half_warp_of(team), y, y, k + 1, w->m), mask_of(needed));
    FOR_LANES(j, team, k + 1, w->n) {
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
    FOR_LANES(i, last_first(team), round_down(k, ROW_CHAINS), padded(w->m)) {
        lane_store(row_of(w->panel, k % PANEL) + i,
                   lane_select(is_at(i, k), h.head, lane_load(y + i)));
    }
    if (last_first(team).rank == 0) {
        w->q.taus[k] = lane_first(h.tau);
        row_of(w->a, k)[k] = lane_first(h.diagonal);
    }
    team_sync(team);
}

INLINE int unblocked_qr(team_t team, const qr_work *w) {
    remainder_scale rest = {1, REAL_INF};
    int k = 0;
    for (;; k++) {
        if (k > 0 && k % PANEL == 0)
            store_panel(team, w->q, k - PANEL, w->panel, PANEL);
        if (k == w->n)
            break;
        int pivot = k > 0 ? place_of_largest(team, w->squares, k, w->n) : 0;
        if (k == 0 || is_stale(w, rest, w->squares[pivot])) {
            if (!measure_rest(team, w, k, &rest))
                break;
            pivot = place_of_largest(team, w->squares, k, w->n);
        }
        if (team.rank == 0)
            w->row_scales[k] = rest.scale;
        const pivot_column column = {w->small.data, row_of(w->panel, PANEL), k};
        const real square = w->squares[pivot];
        const bool needed = take_pivot(team, w, column, pivot);
        if (needed)
            take_pivot_row(team, w, column, square, round_down(k, PANEL), k % PANEL);
        reflect_rest(team, w, column, needed);
    }
    if (k % PANEL > 0)
        store_panel(team, w->q, round_down(k, PANEL), w->panel, k % PANEL);
    return k;
}

/* Returns the number of reflectors, past which R is zero. */
STAGE int pivoted_qr(team_t team, const qr_work *w) {
    team = afresh(team);
    FOR_LANES(j, team, 0, padded(w->n)) {
        lane_store(w->columns + j, lane_places(j));
        lane_store(w->row_scales + j, lane_zero());
    }
    const int count = w->is_blocked ? blocked_qr(team, w) : unblocked_qr(team, w);
    team_sync(team);
    return count;
}

#endif
