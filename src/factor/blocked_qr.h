/* The pivoted QR, a panel at a time, so that most of it is matrix products.
 *
 * A copy of the BLOCK longest columns is factored by itself, with pivots from among them. The
 * weights of its reflectors then show whether another column would have been a far better pivot at
 * some step. Only the reflectors before that step are applied. This is threshold pivoting. */
#ifndef BSVD_FACTOR_BLOCKED_QR_H
#define BSVD_FACTOR_BLOCKED_QR_H

#include "factor/pivoting.h"

/* No column's square is more than so many times its pivot's. */
enum { PIVOT_THRESHOLD = 4 };

/* Row l of `small` belongs to row l of the panel. It has that column of R's triangle, and after it
 * the products of its y with the later ones. These rows follow: the column of A that it came from,
 * its square from the current row on, and the first entry of its y. */
enum { SOURCES = BLOCK, PANEL_SQUARES, HEADS };

INLINE real *small_row(const qr_work *w, int name) { return row_of(w->small, name); }

/* The panel's columns have room from this row on, and zeros up to row k. */
INLINE int panel_top(int k) { return round_down(k, ROW_CHAINS); }

/* Copies the `count` longest columns from k on, the longest first. */
INLINE void take_panel(team crew, const qr_work *w, int k, int count) {
    const int top = panel_top(k);
    find_places(crew, w->ranks + top, w->squares + top, w->n - top);
    FOR_SHARE(later, crew, w->n - k) {
        const int j = k + (int)later, rank = (int)w->ranks[j];
        if (rank < count) {
            small_row(w, SOURCES)[rank] = (real)j;
            small_row(w, PANEL_SQUARES)[rank] = w->squares[j];
        }
    }
    team_sync(crew);
    FOR_GRID(i, l, crew, padded(w->m) - top, BLOCK, STEP, 1) {
        const real *source =
            row_of(w->a, top + i) + (int)small_row(w, SOURCES)[lesser(l, count - 1)];
        lane entries[STEP_LANES];
        UNROLL_FULLY
        for (int c = 0; c < STEP_LANES; c++)
            entries[c] = lane_keep(mask_not(is_before(top + i + c, l < count ? k : padded(w->m))),
                                   lane_gather(source + (idx)c * w->a.pitch, w->a.pitch));
        store_run(row_of(w->panel, l) + top + i, entries, STEP_LANES);
    }
    team_sync(crew);
}

/* Brings row `pivot` of the panel to `step`, but for its corner, which goes to HEADS. Returns
 * whether anything is left of it, which its square may be too small to show. */
INLINE bool exchange_in_panel(team crew, const qr_work *w, int row, int step, int pivot) {
    real *y = row_of(w->panel, step), *other = row_of(w->panel, pivot);
    mask any = mask_none();
    FOR_LANES(i, crew, row, w->m) {
        const lane x = lane_load(other + i), below = lane_keep(mask_not(is_at(i, row)), x);
        lane_store(other + i, lane_load(y + i));
        lane_store(y + i, below);
        if (mask_needs(is_at(i, row)))
            small_row(w, HEADS)[step] = lane_at(x, row - i);
        any = any | lane_less(lane_zero(), lane_abs(below));
    }
    FOR_SHARE(l, last_first(crew), step + 1) {
        real *sources = small_row(w, SOURCES);
        exchange_reals(l < step ? small_row(w, step) + l : sources + step,
                       l < step ? small_row(w, pivot) + l : sources + pivot);
    }
    return holds_anywhere(crew, any);
}

/* x loses f y, from `row` on. */
INLINE void subtract_multiple(team gang, real *x, lane f, const real *y, int row, int end) {
    enum { AT_ONCE = BY_PLATFORM(1, RUN) };
    const int apart = gang.size * LANE_WIDTH;
    ROLLED
    for (int i = panel_top(row) + gang.rank * LANE_WIDTH; i < end; i += AT_ONCE * apart) {
        lane entries[AT_ONCE];
        UNROLL_FULLY
        for (int r = 0, at = i; r < AT_ONCE; r++, at += apart)
            entries[r] = at < end ? lane_fma(-f, lane_load(y + at), lane_load(x + at)) : f;
        UNROLL_FULLY
        for (int r = 0, at = i; r < AT_ONCE; r++, at += apart)
            if (at < end)
                lane_store(x + at, entries[r]);
    }
}

/* Makes the reflector. A gang takes each other row of the panel: it reflects a later one, and finds
 * the product with an earlier one. HEADS keeps the corner until all have read it. */
INLINE householder reflect_panel(team crew, const qr_work *w, int row, int step, int count,
                                 bool needed) {
    const team gangs = gangs_in(crew), gang = lone_gang_in(crew);
    const real *y = row_of(w->panel, step);
    householder h = ALL_ZERO;
    if (gangs.rank < count)
        h = householder_for(small_row(w, HEADS)[step], row_dot(gang, y, y, row, w->m),
                            mask_of(needed));
    ROLLED
    FOR_SHARE(l, gangs, count) {
        if (l == step)
            continue;
        real *x = row_of(w->panel, (int)l);
        lane entry = lane_set(x[row]);
        const lane along = lane_fma(h.head, entry, lane_set(row_dot(gang, y, x, row, w->m)));
        if (l > step) {
            entry = lane_fma(-(along * h.tau), h.head, entry);
            gang_sync(gang);
            subtract_multiple(gang, x, along * h.tau, y, row, w->m);
            if (gang.rank == row % gang.size)
                x[row] = 0;
            gang_sync(gang);
            const real square = row_dot(gang, x, x, row, w->m);
            if (gang.rank == 0)
                small_row(w, PANEL_SQUARES)[l] = square;
        }
        if (gang.rank == 0)
            small_row(w, (int)l)[step] = lane_first(l > step ? entry : along);
    }
    team_sync(crew);
    return h;
}

/* Returns how many reflectors it has made. The later rows of the panel get a tau of zero. */
STAGE int factor_panel(team crew, const qr_work *w, int k, int count, remainder_scale rest) {
    crew = afresh(crew);
    const real *squares = small_row(w, PANEL_SQUARES);
    int step = 0;
    for (; step < count; step++) {
        const int pivot = place_of_largest(crew, squares, step, count), row = k + step;
        const real square = squares[pivot];
        if (step > 0 && is_stale(w, rest, square))
            break;
        const bool needed = exchange_in_panel(crew, w, row, step, pivot);
        const pivot_column column = {small_row(w, HEADS) + step, row_of(w->panel, step), row};
        if (needed)
            take_pivot_row(crew, w, column, square, k, count);
        const householder h = reflect_panel(crew, w, row, step, count, needed);
        if (last_first(crew).rank == 0) {
            w->q.taus[row] = lane_first(h.tau);
            small_row(w, HEADS)[step] = lane_first(h.head);
            small_row(w, step)[step] = lane_first(h.diagonal);
        }
    }
    team_sync(crew);
    FOR_SHARE(l, crew, step) { row_of(w->panel, (int)l)[k + l] = small_row(w, HEADS)[l]; }
    team_sync(crew);
    return step;
}

/* Turns Y' A into the weights of the first `count` y's, and zeros for the others. Returns how many
 * of their pivots pass the threshold. */
INLINE int weigh_and_check(team crew, const qr_work *w, int k, int count) {
    lane passed = lane_set((real)count);
    FOR_LANES(j, crew, panel_top(k), padded(w->n)) {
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
    return (int)-lane_largest(team_max(crew, -passed));
}

/* Applies the first reflectors of the panel to the columns from k on, and takes the new rows of R
 * off their squares. Returns how many it has applied. */
STAGE int apply_panel(team crew, const qr_work *w, int k, int count) {
    crew = afresh(crew);
    const int top = panel_top(k), rows = padded(w->m), width = padded(w->n);
    product_job dots = product_of(part_of(w->weights, 0, top), part_of(w->panel, 0, top), false,
                                  part_of(w->a, top, top), BLOCK, width - top, rows - top);
    multiply(crew, with_short_chains(dots), C_IS_AB);
    team_sync(crew);
    const int passed = weigh_and_check(crew, w, k, count);
    if (passed < count) {
        fill_sheet(crew, rows_from(w->weights, passed), count - passed, width, 0);
        team_sync(crew);
    }
    subtract_product(crew, w->a, w->panel, w->weights, passed, k, rows, width, false);
    FOR_LANES(j, crew, k, w->n) {
        lane square = lane_load(w->squares + j);
        OVERLAPPED
        for (int i = k; i < k + passed; i++) {
            const lane entry = lane_load(row_of(w->a, i) + j);
            square = lane_fma(-entry, entry, square);
        }
        lane_store(w->squares + j, square);
    }
    team_sync(crew);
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

/* Moves those columns, gives them their part of R, and enters their y's in the list. A gang takes a
 * row at a time, and each member a column. The squares and `columns` move as two more rows. */
STAGE void store_pivots(team crew, const qr_work *w, int k, int count) {
    enum { OWN = BY_PLATFORM(BLOCK, 1) };
    crew = afresh(crew);
    const team gang = lone_gang_in(crew);
    const int own = lesser(OWN, count - gang.rank), first_y = round_down(k, w->q.block);
    int sources[OWN], targets[OWN];
    for (int c = 0; c < own; c++) {
        sources[c] = (int)small_row(w, SOURCES)[gang.rank + c];
        targets[c] = displaced_to(w, k, count, gang.rank + c);
    }
    FOR_SHARE(task, gangs_in(crew), padded(w->m) + 2) {
        const int i = (int)task - 2;
        real *row = i >= 0 ? row_of(w->a, i) : i == -1 ? w->columns : w->squares;
        real taken[OWN];
        for (int c = 0, l = gang.rank; c < own && i < k + count; c++, l++)
            taken[c] = i == -2 ? -REAL_INF : i < k ? row[sources[c]] : small_row(w, l)[i - k];
        gang_sync(gang);
        for (int c = 0; c < own; c++)
            if (targets[c] >= 0)
                row[targets[c]] = row[k + gang.rank + c];
        for (int c = 0; c < own && i < k + count; c++)
            row[k + gang.rank + c] = taken[c];
        for (int c = 0, l = gang.rank; c < own && i >= first_y; c++, l++)
            row_of(w->q.ys, i)[k + l] = i < k ? 0 : row_of(w->panel, l)[i];
    }
    team_sync(crew);
}

/* Returns the number of reflectors, past which R is zero. */
INLINE int blocked_qr(team crew, const qr_work *w) {
    remainder_scale rest = {1, REAL_INF};
    int k = 0;
    while (k < w->n) {
        if (k == 0 || is_stale(w, rest, w->squares[place_of_largest(crew, w->squares, k, w->n)])) {
            if (!measure_rest(crew, w, k, &rest))
                break;
            FOR_SHARE(j, crew, k) { w->squares[j] = -REAL_INF; }
            team_sync(crew);
        }
        int count = lesser(BLOCK, w->n - k);
        take_panel(crew, w, k, count);
        count = factor_panel(crew, w, k, count, rest);
        if (k + count < w->n)
            count = apply_panel(crew, w, k, count);
        FOR_SHARE(l, crew, count) { w->row_scales[k + l] = rest.scale; }
        store_pivots(crew, w, k, count);
        k += count;
    }
    FOR_GRID(i, l, crew, k % PANEL ? padded(w->m) : 0, PANEL, 1, 1) {
        if (l >= k % PANEL)
            row_of(w->q.ys, i)[round_down(k, PANEL) + l] = 0;
    }
    FOR_SHARE(l, crew, -k & (PANEL - 1)) { w->q.taus[k + l] = 0; }
    return k;
}

#endif
