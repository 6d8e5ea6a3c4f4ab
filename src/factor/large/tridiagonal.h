/* Reduces a symmetric matrix to a tridiagonal one, from its first row on: G = H T H'.
 *
 * While the reflectors of a panel wait, the matrix stands for G - Y P' - P Y', as in LAPACK's
 * latrd. A streamed matrix is read and updated only from the diagonal's strips on. */
#ifndef BSVD_FACTOR_LARGE_TRIDIAGONAL_H
#define BSVD_FACTOR_LARGE_TRIDIAGONAL_H

#include "factor/large/householder.h"
#include "factor/large/symmetric_product.h"

/* d has the diagonal, and e[i] the entry at (i, i + 1). Its last one is zero. */
typedef struct tridiagonal {
    real *d, *e;
    int n;
} tridiagonal;

typedef struct reduction_work {
    row_major g; /* both triangles, with anything in the padding; it is destroyed */
    tridiagonal t;
    blocking how;
    reflector_list h; /* reflector k starts in row k + 1 */

    /* Scratch. */
    row_major panels; /* Y, P, and Y again: PANEL rows each */
    row_major partials;
    real *product;
    real *dots; /* 2 PANEL reals, and then the sums of a streamed matrix's strips */
} reduction_work;

INLINE symmetric_job symmetric_job_of(const reduction_work *w, int k) {
    const symmetric_job job = {w->g,        row_of(w->panels, k % PANEL), k + 1, w->t.n,
                               w->partials, w->dots + 2 * PANEL};
    return job;
}

/* A CPU takes a few lanes side by side, from a multiple of ROW_CHAINS on. */
enum { PENDING_LANES = BY_PLATFORM((int)CHAIN_LANES < RUN ? CHAIN_LANES : RUN, 1) };

/* NOLINTBEGIN(bugprone-macro-parentheses): these declare their counters */
#define FOR_PENDING(j, team, first, end)                                                           \
    ROLLED for (int j = (first) + (team).rank * PENDING_LANES * LANE_WIDTH; (j) < (end);           \
                (j) += (team).size * PENDING_LANES * LANE_WIDTH)
#define FOR_PENDING_LANES(c, at, j)                                                                \
    UNROLL_FULLY for (int c = 0, at = (j); (c) < PENDING_LANES; (c)++, (at) += LANE_WIDTH)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Takes the terms a_l b_l of the `count` reflectors that wait off `sums`, where a_l is a[l a_pitch]
 * and b_l the lanes at b + l b_pitch. A GPU loads them all before it uses any. */
INLINE void take_pending(lane *sums, int count, const real *a, int a_pitch, const real *b,
                         int b_pitch) {
#ifdef __CUDACC__
    lane left[PANEL - 1], right[PANEL - 1];
    UNROLL
    for (int l = 0; l < PANEL - 1; l++) {
        left[l] = l < count ? a[l * a_pitch] : 0;
        right[l] = l < count ? b[l * b_pitch] : 0;
    }
    UNROLL
    for (int l = 0; l < PANEL - 1; l++)
        *sums = lane_fma(-left[l], right[l], *sums);
#else
    ROLLED
    for (int l = 0; l < count; l++, a += a_pitch, b += b_pitch)
        FOR_PENDING_LANES(c, at, 0) {
            sums[c] = lane_fma(-lane_set(*a), lane_load(b + at), sums[c]);
        }
#endif
}

/* Takes in the lane at j of row k, which is up to date. What lies right of (k, k + 1) goes to y. */
INLINE void take_entries(const reduction_work *w, int k, int j, lane x, real *y) {
    x = lane_keep(is_before(j, w->t.n), x);
    lane_store(y + j, lane_keep(mask_not(is_before(j, k + 2)), x));
    if (mask_needs(is_at(j, k)))
        w->t.d[k] = lane_at(x, k - j);
    if (mask_needs(is_at(j, k + 1)))
        w->dots[PANEL + k % PANEL] = lane_at(x, k + 1 - j);
}

INLINE void take_row(team_t team, const reduction_work *w, int k, real *y) {
    const row_major ys = w->panels, ps = rows_from(ys, PANEL);
    FOR_PENDING(j, team, round_down(k, w->how == STREAMED ? (int)STRIP : ROW_CHAINS),
                padded(w->t.n)) {
        lane stale[PENDING_LANES], of_p[PENDING_LANES], of_y[PENDING_LANES];
        FOR_PENDING_LANES(c, at, j) {
            stale[c] = lane_load(row_of(w->g, k) + at);
            of_p[c] = of_y[c] = lane_zero();
        }
        take_pending(of_p, k % PANEL, ys.data + k, ys.pitch, ps.data + j, ps.pitch);
        take_pending(of_y, k % PANEL, ps.data + k, ps.pitch, ys.data + j, ys.pitch);
        FOR_PENDING_LANES(c, at, j) { take_entries(w, k, at, stale[c] + (of_p[c] + of_y[c]), y); }
    }
    team_sync(team);
}

/* The dot products of the new y, but for its head, with every later column and with the panels. */
INLINE void take_row_products(team_t team, const reduction_work *w, int k) {
    const int own = k % PANEL, n = w->t.n;
    const real *y = row_of(w->panels, own);
    if (w->how == STREAMED)
        multiply_symmetric(team, symmetric_job_of(w, k));
    else
        sum_columns(team, w->partials, w->g, TIMES_WEIGHTS, y, k + 2, n, k + 1, padded(n));
    dot_with_rows(team, w->dots, y, w->panels, 2 * own + 1, PANEL, k + 2, n);
    team_sync(team);
}

/* A short y has a long p, whose dot product with a later, long y could overflow. Powers of two move
 * between them exactly. */
INLINE void lift_reflector(team_t team, const reduction_work *w, int k) {
    const lane lift = lane_set(REFLECTOR_LIFT), drop = lane_set(1 / REFLECTOR_LIFT);
    FOR_LANES(j, team, round_down(k, ROW_CHAINS), padded(w->t.n)) {
        for (int copy = 0; copy < 3; copy++) {
            real *entries = row_of(w->panels, copy * PANEL + k % PANEL) + j;
            lane_store(entries, lane_load(entries) * (copy == 1 ? drop : lift));
        }
    }
    if (team.rank == 0)
        w->h.taus[k] = w->h.taus[k] * lane_first(drop) * lane_first(drop);
    team_sync(team);
}

/* Makes the reflector, and with it the next row of P. */
INLINE void reflect_by_row(team_t team, const reduction_work *w, int k) {
    const int own = k % PANEL, n = w->t.n, first = round_down(k, ROW_CHAINS);
    const row_major ys = w->panels, ps = rows_from(ys, PANEL);
    real *y = row_of(ys, own);
    const householder h =
        householder_for(w->dots[PANEL + own], w->dots[own], mask_of(w->dots[own] > LEAST_SQUARE));
    FOR_PENDING(j, team, first, padded(n)) {
        const real *own_y = ys.data + j, *own_p = ps.data + j;
        lane next[PENDING_LANES], rest[PENDING_LANES];
        FOR_PENDING_LANES(c, at, j) { next[c] = lane_load(row_of(w->g, k + 1) + at); }
        take_pending(next, own, ys.data + k + 1, ys.pitch, own_p, ps.pitch);
        if (w->how == STREAMED)
            symmetric_sums(rest, symmetric_job_of(w, k), j, PENDING_LANES);
        else
            FOR_PENDING_LANES(c, at, j) { rest[c] = column_sum(w->partials, at); }
        take_pending(rest, own, w->dots, 1, own_p, ps.pitch);
        take_pending(next, own, ps.data + k + 1, ps.pitch, own_y, ys.pitch);
        take_pending(rest, own, w->dots + PANEL, 1, own_y, ys.pitch);
        FOR_PENDING_LANES(c, at, j) {
            const lane sum = lane_fma(h.head, next[c], rest[c]);
            lane_store(w->product + at,
                       lane_keep(mask_not(is_before(at, k + 1)) & is_before(at, n), sum) * h.tau);
        }
    }
    if (last_first(team).rank == 0) {
        y[k + 1] = lane_first(h.head);
        w->t.e[k] = lane_first(h.diagonal);
        w->h.taus[k] = lane_first(h.tau);
    }
    team_sync(team);

    /* tau goes with y, because tau y'p could overflow. */
    const lane half = lane_set(row_dot(half_warp_of(team), y, w->product, k + 1, n) * (real)0.5);
    FOR_LANES(j, team, first, padded(n)) {
        const lane entry = lane_load(y + j);
        lane_store(row_of(ps, own) + j, lane_fma(-half, entry * h.tau, lane_load(w->product + j)));
        lane_store(row_of(ys, 2 * PANEL + own) + j, entry);
    }
    team_sync(team);
    if (__builtin_expect(lane_first(h.tau) > LIFTED_TAU, false))
        lift_reflector(team, w, k);
}

/* A step whose reflector does not wait. It takes the next row too. With p = tau G y, G loses
 * y (p - tau y'p y)' + p y'. */
INLINE void reduce_at_once(team_t team, const reduction_work *w, int k, real *rest) {
    const int n = w->t.n, first = round_down(k, ROW_CHAINS);
    real *y = row_of(w->panels, k % PANEL), *p = w->product;
    const real square = row_dot(half_warp_of(team), rest, rest, k + 2, n);
    const householder h =
        householder_for(w->dots[PANEL + k % PANEL], square, mask_of(square > LEAST_SQUARE));
    FOR_LANES(j, team, first, padded(n)) {
        const mask counts = mask_not(is_before(j, k + 1)) & is_before(j, n);
        lane sum = lane_zero();
        if (mask_needs(counts))
            sum = lane_fma(h.head, lane_load(row_of(w->g, k + 1) + j),
                           dot_down(w->g, j, rest, k + 2, n));
        lane_store(p + j, lane_keep(counts, sum) * h.tau);
        lane_store(y + j, lane_select(is_at(j, k + 1), h.head, lane_load(rest + j)));
    }
    if (last_first(team).rank == 0) {
        w->t.e[k] = lane_first(h.diagonal);
        w->h.taus[k] = lane_first(h.tau);
    }
    team_sync(team);

    const lane along = lane_set(row_dot(half_warp_of(team), y, p, k + 1, n));
    FOR_LANES(j, team, k + 1, n) {
        const lane of_p = -lane_load(y + j),
                   of_y = -lane_fma(along, of_p * h.tau, lane_load(p + j));
        ROLLED
        for (int i = round_down(k + 1, ROWS_IN_STEP); i < n; i += ROWS_IN_STEP) {
            lane entries[ROWS_IN_STEP], ys[ROWS_IN_STEP], ps[ROWS_IN_STEP];
            read_step(entries, w->g, i, j);
            spread_run(ys, y + i, ROWS_IN_STEP);
            spread_run(ps, p + i, ROWS_IN_STEP);
            UNROLL_FULLY
            for (int r = 0; r < ROWS_IN_STEP; r++)
                lane_store(
                    row_of(w->g, i + r) + j,
                    lane_fma(BY_PLATFORM(lane_set(y[i + r]), ys[r]), of_y,
                             lane_fma(BY_PLATFORM(lane_set(p[i + r]), ps[r]), of_p, entries[r])));
        }
        take_entries(w, k + 1, j, lane_load(row_of(w->g, k + 1) + j), rest);
    }
    team_sync(team);
}

STAGE void tridiagonalise(team_t team, const reduction_work *w) {
    team = afresh(team);
    const bool is_blocked = w->how != UNBLOCKED, is_streamed = w->how == STREAMED;
    const int n = w->t.n, width = padded(n), edge = is_streamed ? symmetric_size(n) : width;
    real *rest = row_of(w->panels, PANEL);
    fill_matrix(team, w->panels, 3 * PANEL, edge, 0);
    fill_matrix(team, rows_from(w->g, n), edge - n, edge, 0);
    if (is_streamed && edge > n)
        FOR_GRID(i, j, team, n, edge - n, 1, 1) { row_of(w->g, i)[n + j] = 0; }
    team_sync(team);
    for (int k = 0;; k++) {
        if (is_blocked || k == 0)
            take_row(team, w, k, is_blocked ? row_of(w->panels, k % PANEL) : rest);
        if (k == n - 1)
            break;
        if (is_blocked) {
            take_row_products(team, w, k);
            reflect_by_row(team, w, k);
        } else {
            reduce_at_once(team, w, k, rest);
        }
        if (k % PANEL < PANEL - 1)
            continue;
        store_panel(team, w->h, k + 1 - PANEL, w->panels, PANEL);
        if (is_blocked)
            subtract_product(team, w->g, w->panels, rows_from(w->panels, PANEL), 2 * PANEL, k + 1,
                             n, n, is_streamed);
        else
            team_sync(team);
    }
    if ((n - 1) % PANEL > 0)
        store_panel(team, w->h, round_down(n - 1, PANEL), w->panels, (n - 1) % PANEL);
    if (team.rank == 0)
        w->t.e[n - 1] = 0;
    team_sync(team);
}

#endif
