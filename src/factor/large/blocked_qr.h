/* The pivoted QR, a panel at a time, so that most of it is matrix products.
 *
 * A copy of the BLOCK longest columns is factored by itself, with pivots from among them. The
 * weights of its reflectors then show whether another column would have been a far better pivot at
 * some step. Only the reflectors before that step are applied. This is threshold pivoting. */
#ifndef BSVD_FACTOR_LARGE_BLOCKED_QR_H
#define BSVD_FACTOR_LARGE_BLOCKED_QR_H

#include "factor/large/pivoting.h"

/* No column's square is more than so many times its pivot's. */
enum { PIVOT_THRESHOLD = 2 };

/* Row l of the panel is a column of A. Row l of `small` has that column of R's triangle, and after
 * it the products of its y with the later ones. Until a column becomes a y, its entry in the
 * current row is in `small` too, and the panel has only what is below that. The last rows of
 * `small` have an entry for each row of the panel: */
enum {
    SOURCES = BLOCK, /* which column of A it is */
    PANEL_SQUARES,   /* its square, from the current row on */
    PIVOT_DOTS,      /* its product with the pivot, below that row */
    ROW_ENTRIES      /* its entry in that row */
};

INLINE real *small_row(const qr_work *w, int name) { return row_of(w->small, name); }

/* The panel's columns have room from this row on, and zeros up to row k. */
INLINE int panel_top(int k) { return round_down(k, ROW_CHAINS); }

/* Ranks the columns from k on, as far as the BLOCK longest. A CPU finds them one by one. */
INLINE void rank_columns(team_t team, const qr_work *w, int k) {
#ifdef __CUDACC__
    const int top = panel_top(k);
    find_places(team, w->ranks + top, w->squares + top, w->n - top);
#else
    (void)team;
    int longest[BLOCK + 1], count = 0;
    for (int j = k; j < w->n; j++) {
        int place = count;
        for (; place > 0 && w->squares[longest[place - 1]] < w->squares[j]; place--)
            longest[place] = longest[place - 1];
        longest[place] = j;
        count = lesser(count + 1, BLOCK);
        w->ranks[j] = BLOCK;
    }
    for (int l = 0; l < count; l++)
        w->ranks[longest[l]] = (real)l;
#endif
}

/* Copies the `count` longest columns from k on, the longest first. */
INLINE void take_panel(team_t team, const qr_work *w, int k, int count) {
    const int top = panel_top(k);
    rank_columns(team, w, k);
    FOR_SHARE(later, team, w->n - k) {
        const int j = k + (int)later, rank = (int)w->ranks[j];
        if (rank < count) {
            small_row(w, SOURCES)[rank] = (real)j;
            small_row(w, PANEL_SQUARES)[rank] = w->squares[j];
            small_row(w, rank)[0] = row_of(w->a, k)[j];
        }
    }
    team_sync(team);
    FOR_GRID(i, l, team, padded(w->m) - top, BLOCK, STEP, 1) {
        const real *source =
            row_of(w->a, top + i) + (int)small_row(w, SOURCES)[lesser(l, count - 1)];
        lane entries[STEP_LANES];
        UNROLL_FULLY
        for (int c = 0; c < STEP_LANES; c++)
            entries[c] =
                lane_keep(mask_not(is_before(top + i + c, l < count ? k + 1 : padded(w->m))),
                          lane_gather(source + (idx)c * w->a.pitch, w->a.pitch));
        store_run(row_of(w->panel, l) + top + i, entries, STEP_LANES);
    }
    team_sync(team);
}

/* Copies of the pivot and of the column that it displaces. */
INLINE real *spare_column(const qr_work *w, int which) { return row_of(w->weights, 2 * which); }

/* Finds all that the step needs of the panel, and exchanges the two columns in `small`. Returns
 * whether anything is below the corner, which its square may be too small to show. */
INLINE bool measure_panel(team_t team, const qr_work *w, int row, int step, int pivot, int count) {
    const real *y = row_of(w->panel, pivot);
    mask any = mask_none();
    FOR_LANES(i, team, panel_top(row), w->m) {
        const lane entry = lane_load(y + i), displaced = lane_load(row_of(w->panel, step) + i);
        lane_store(spare_column(w, 0) + i, entry);
        lane_store(spare_column(w, 1) + i, displaced);
        any = any | lane_less(lane_zero(), lane_abs(entry));
    }
    FOR_SHARE(l, team, count) {
        real *sources = small_row(w, SOURCES);
        small_row(w, ROW_ENTRIES)[l] =
            *(l < step ? row_of(w->panel, (int)l) + row : small_row(w, (int)l) + step);
        if (l <= step)
            exchange_reals(l < step ? small_row(w, step) + l : sources + step,
                           l < step ? small_row(w, pivot) + l : sources + pivot);
    }
    dot_with_rows(team, small_row(w, PIVOT_DOTS), y, w->panel, count, 0, row, w->m);
    return holds_anywhere(team, any);
}

/* into = x - f y, from `row` on. */
INLINE void subtract_multiple(team_t half_warp, real *into, const real *x, lane f, const real *y,
                              int row, int end) {
    enum { AT_ONCE = BY_PLATFORM(1, RUN) };
    const int apart = half_warp.size * LANE_WIDTH;
    ROLLED
    for (int i = panel_top(row) + half_warp.rank * LANE_WIDTH; i < end; i += AT_ONCE * apart) {
        lane entries[AT_ONCE];
        UNROLL_FULLY
        for (int r = 0, at = i; r < AT_ONCE; r++, at += apart)
            entries[r] = at < end ? lane_fma(-f, lane_load(y + at), lane_load(x + at)) : f;
        UNROLL_FULLY
        for (int r = 0, at = i; r < AT_ONCE; r++, at += apart)
            if (at < end)
                lane_store(into + at, entries[r]);
    }
}

/* A half-warp takes each row of the panel. An earlier one gets its product with the new y, row
 * `step` becomes that y, and a later one is reflected. */
INLINE void reflect_panel(team_t team, const qr_work *w, int row, int step, int pivot, int count,
                          bool needed) {
    const team_t half_warps = half_warps_of(team), half_warp = half_warp_of(team);
    const real *dots = small_row(w, PIVOT_DOTS), *entries = small_row(w, ROW_ENTRIES),
               *y = spare_column(w, 0);
    real *squares = small_row(w, PANEL_SQUARES);
    householder h = ALL_ZERO;
    if (half_warps.rank < count)
        h = householder_for(entries[pivot], dots[pivot], mask_of(needed));
    ROLLED
    for (int l = half_warps.rank; l < count; l += half_warps.size) {
        const int was = l == pivot ? step : l;
        const lane along = lane_fma(h.head, lane_set(entries[was]), lane_set(dots[was]));
        const lane f = lane_keep(mask_of(l > step), along * h.tau);
        const lane entry = lane_fma(-f, h.head, lane_set(entries[was]));
        real *x = row_of(w->panel, l), *small = small_row(w, l);
        if (l >= step)
            subtract_multiple(half_warp, x,
                              l == step    ? y
                              : l == pivot ? spare_column(w, 1)
                                           : x,
                              f, y, row, w->m);
        if (half_warp.rank != (l > step ? row + 1 : row) % half_warp.size)
            continue;
        small[step] = lane_first(l < step ? along : l > step ? entry : h.diagonal);
        if (l == step) {
            x[row] = lane_first(h.head);
            w->q.taus[row] = lane_first(h.tau);
        } else if (l > step) {
            squares[l] = lane_first(lane_fma(-entry, entry, lane_set(squares[was])));
            small[step + 1] = x[row + 1];
            x[row + 1] = 0;
        }
    }
    team_sync(team);
}

/* Returns how many reflectors it has made. */
STAGE int factor_panel(team_t team, const qr_work *w, int k, int count, remainder_scale rest) {
    team = afresh(team);
    const real *squares = small_row(w, PANEL_SQUARES);
    for (int step = 0; step < count; step++) {
        const int pivot = place_of_largest(team, squares, step, count), row = k + step;
        if (step > 0 && is_stale(w, rest, squares[pivot]))
            return step;
        const pivot_column column = {small_row(w, pivot) + step, row_of(w->panel, pivot), row};
        const int exchanged = take_pivot_row(team, w, column, squares[pivot], k, step);
        if (exchanged != row) {
            FOR_SHARE(l, team, count) {
                if (l >= step && l != pivot)
                    exchange_reals(small_row(w, (int)l) + step,
                                   row_of(w->panel, (int)l) + exchanged);
            }
            team_sync(team);
        }
        const bool needed = measure_panel(team, w, row, step, pivot, count);
        reflect_panel(team, w, row, step, pivot, count, needed);
    }
    return count;
}

/* Turns Y' A into the weights of the first `count` y's, and zeros for the others. Returns how many
 * of their pivots pass the threshold. */
INLINE int weigh_and_check(team_t team, const qr_work *w, int k, int count) {
    lane passed = lane_set((real)count);
    FOR_LANES(j, team, panel_top(k), padded(w->n)) {
        lane found[BLOCK], entries[BLOCK];
        UNROLL_FULLY
        for (int l = 0; l < BLOCK; l++) {
            found[l] = lane_load(row_of(w->weights, l) + j);
            entries[l] = lane_load(row_of(w->a, k + lesser(l, count - 1)) + j);
        }
        lane square = lane_load(w->squares + j);
        UNROLL_FULLY
        for (int l = 0; l < BLOCK; l++) {
            if (l >= count) {
                lane_store(row_of(w->weights, l) + j, lane_zero());
                continue;
            }
            lane with[BLOCK];
            spread_run(with, small_row(w, l), BLOCK);
            const mask fails = lane_less(with[l] * with[l] * lane_set(PIVOT_THRESHOLD), square);
            if (l > 0)
                passed = lane_select(fails, lane_min(passed, lane_set((real)l)), passed);
            const lane weight = found[l] * lane_set(w->q.taus[k + l]);
            lane_store(row_of(w->weights, l) + j, weight);
            const real *y = row_of(w->panel, l) + k;
            UNROLL_FULLY
            for (int later = l; later < BLOCK; later++) {
                if (later > l)
                    found[later] = lane_fma(-with[later], weight, found[later]);
                entries[later] = lane_fma(-lane_set(y[later]), weight, entries[later]);
            }
            square = lane_fma(-entries[l], entries[l], square);
        }
    }
    return (int)-lane_largest(team_max(team, -passed));
}

/* Applies the first reflectors of the panel to the columns from k on, and takes the new rows of R
 * off their squares. Returns how many it has applied. */
STAGE int apply_panel(team_t team, const qr_work *w, int k, int count) {
    team = afresh(team);
    const int top = panel_top(k);
    product_job dots = product_of(part_of(w->weights, 0, top), part_of(w->panel, 0, top), false,
                                  part_of(w->a, top, top), BLOCK, w->n - top, w->m - top);
    multiply(team, with_short_chains(dots), C_IS_AB);
    team_sync(team);
    const int passed = weigh_and_check(team, w, k, count);
    if (passed < count) {
        fill_matrix(team, rows_from(w->weights, passed), count - passed, padded(w->n), 0);
        team_sync(team);
    }
    subtract_product(team, w->a, w->panel, w->weights, passed, k, w->m, w->n, false);
    FOR_LANES(j, team, k, w->n) {
        lane square = lane_load(w->squares + j);
        OVERLAPPED
        for (int i = k; i < k + passed; i++) {
            const lane entry = lane_load(row_of(w->a, i) + j);
            square = lane_fma(-entry, entry, square);
        }
        lane_store(w->squares + j, square);
    }
    team_sync(team);
    return passed;
}

/* Where column k + l goes, if the first `count` of the panel come to k and after. That is one of
 * their own places, or nowhere (-1) if it is among them. */
INLINE int displaced_to(const qr_work *w, int k, int count, int l) {
    const real *sources = small_row(w, SOURCES);
    bool is_taken = false;
    for (int other = 0; other < count; other++)
        is_taken = is_taken || (int)sources[other] == k + l;
    int place = is_taken ? -1 : (int)sources[l];
    while (place >= k && place < k + count)
        place = (int)sources[place - k];
    return place;
}

/* Moves those columns, gives them their part of R, and enters their y's in the list. A half-warp
 * takes a row at a time, and each member a column. The squares and `columns` move as two more rows.
 */
STAGE void store_pivots(team_t team, const qr_work *w, int k, int count) {
    enum { OWN = BY_PLATFORM(BLOCK, 1) };
    team = afresh(team);
    const team_t half_warp = separate_half_warp_of(team);
    const int own = lesser(OWN, count - half_warp.rank), first_y = round_down(k, w->q.block);
    int sources[OWN], targets[OWN];
    for (int c = 0; c < own; c++) {
        sources[c] = (int)small_row(w, SOURCES)[half_warp.rank + c];
        targets[c] = displaced_to(w, k, count, half_warp.rank + c);
    }
    FOR_SHARE(task, half_warps_of(team), padded(w->m) + 2) {
        const int i = (int)task - 2;
        real *row = i >= 0 ? row_of(w->a, i) : i == -1 ? w->columns : w->squares;
        real taken[OWN];
        for (int c = 0, l = half_warp.rank; c < own && i < k + count; c++, l++)
            taken[c] = i == -2 ? -REAL_INF : i < k ? row[sources[c]] : small_row(w, l)[i - k];
        half_warp_sync(half_warp);
        for (int c = 0; c < own; c++)
            if (targets[c] >= 0)
                row[targets[c]] = row[k + half_warp.rank + c];
        for (int c = 0; c < own && i < k + count; c++)
            row[k + half_warp.rank + c] = taken[c];
        for (int c = 0, l = half_warp.rank; c < own && i >= first_y; c++, l++)
            row_of(w->q.ys, i)[k + l] = i < k ? 0 : row_of(w->panel, l)[i];
    }
    team_sync(team);
}

/* Returns the number of reflectors, past which R is zero. */
INLINE int blocked_qr(team_t team, const qr_work *w) {
    remainder_scale rest = {1, REAL_INF};
    int k = 0;
    while (k < w->n) {
        if (k == 0 || is_stale(w, rest, w->squares[place_of_largest(team, w->squares, k, w->n)])) {
            if (!measure_rest(team, w, k, &rest))
                break;
            FOR_SHARE(j, team, k) { w->squares[j] = -REAL_INF; }
            team_sync(team);
        }
        int count = lesser(BLOCK, w->n - k);
        take_panel(team, w, k, count);
        count = factor_panel(team, w, k, count, rest);
        if (k + count < w->n)
            count = apply_panel(team, w, k, count);
        FOR_SHARE(l, team, count) { w->row_scales[k + l] = rest.scale; }
        store_pivots(team, w, k, count);
        k += count;
    }
    FOR_GRID(i, l, team, k % PANEL ? padded(w->m) : 0, PANEL, 1, 1) {
        if (l >= k % PANEL)
            row_of(w->q.ys, i)[round_down(k, PANEL) + l] = 0;
    }
    FOR_SHARE(l, team, -k & (PANEL - 1)) { w->q.taus[k + l] = 0; }
    return k;
}

#endif
