/* A guess at the eigenvectors of a large symmetric matrix, whose values may have any signs. */
#ifndef BSVD_FACTOR_LARGE_SYMMETRIC_GUESS_H
#define BSVD_FACTOR_LARGE_SYMMETRIC_GUESS_H

#include "factor/large/guess.h"
#include "lane/numbers.h"

/* The vectors that the SVD's QR would have. */
enum { GRADES = COLUMNS, KEPT_DIAGONAL = QR_TAUS, EIGENVALUES = SQUARES_OF_W };

/* Bisection needs positive values, and a shift costs the small ones their digits. So this tries a
 * ladder of powers of two, down to none, and adds a little more than the least that will do.
 * Returns a number that no value is then expected below. */
STAGE real shift_to_positive(team_t team, tridiagonal t) {
    enum { RUNGS = 64, RUNG_BIT = FRACTION_BITS + BY_PRECISION(0, 1) };
    team = afresh(team);
    const lane top = lane_set(VALUE_TOP);
    lane best = top, least_pivot = lane_zero();
    FOR_LANES(k, team, 0, RUNGS) {
        const lane rung =
            lane_of(bits_of(top) - (bits_of(number_from(lane_places(k))) << RUNG_BIT));
        const lane shift = lane_keep(is_before(k, RUNGS - 1), rung);
        pivot_run run = start_pivots();
        for (int i = 0; i < t.n; i++)
            add_pivot(&run, lane_set(t.d[i]) + shift, lane_set(t.e[i]));
        const mask will_do = pivots_are_positive(run);
        best = lane_min(best, lane_select(will_do, shift, top));
        least_pivot = lane_select(will_do & is_at(k, RUNGS - 1), run.least, least_pivot);
    }
    const real shift = -lane_largest(team_max(team, -best));
    const real unshifted = lane_largest(team_max(team, least_pivot));
    FOR_SHARE(i, team, t.n) { t.d[i] += shift * (real)1.125; }
    team_sync(team);
    return shift > 0 ? shift / 16 : unshifted * (real)0x1p-12;
}

/* The columns of `hot` go to `into` in the order of their values, from the end with the largest
 * magnitude. */
INLINE void sort_by_values(team_t team, const svd_space *s, row_major into, real *values) {
    const int n = s->n;
    real *keys = vector_in(s, PANELS), *places = vector_in(s, PANELS + 1);
    const real sign = values[place_of_largest_magnitude(team, values, 0, n)] < 0 ? -1 : 1;
    FOR_SHARE(j, team, padded(n)) { keys[j] = j < n ? sign * values[j] : -REAL_MAX; }
    team_sync(team);
    find_places(team, places, keys, padded(n));
    scatter_columns(team, into, s->hot, padded(n), padded(n), places);
}

/* From a matrix in `hot` to the guess there, in the order of the values. This takes cold[2].
 * Returns whether they were too close for bisection. */
INLINE bool guess_symmetric(team_t team, const svd_space *s) {
    const int n = s->n;
    const reduction_work reduction = reduce_hot(team, s, n, s->cold[2]);
    const tridiagonal t = reduction.t, kept = {vector_in(s, KEPT_DIAGONAL), t.e, n};
    FOR_SHARE(i, team, n) { kept.d[i] = t.d[i]; }
    real least = shift_to_positive(team, t);
    shift_cluster(team, t, &least);
    const bisection_work bisection = {t, least, s->hot, n, vectors_in(s, PANELS)};
    const bool has_clusters = !vectors_by_bisection(team, &bisection);
    if (has_clusters) {
        vectors_by_iteration(team, kept, s->hot, n, vectors_in(s, PANELS));
    }
    apply_reflectors(team, s, s->hot, n, reduction.h);
    if (has_clusters) {
        sort_by_values(team, s, s->cold[2], kept.d);
        move_rows(team, s->hot, s->cold[2], padded(n), padded(n), NULL, lane_one(), lane_one());
    }
    return has_clusters;
}

/* The implicit QR iteration rounds a cluster by about sqrt(n) eps of its values, however narrow it
 * is. No small angle can correct that. So if the entries of R'V within the clusters add up to much,
 * this leaves only those in `hot`, with each cluster's values less its first on the diagonal. A
 * second guess then has only their widths to round. Returns whether that is needed. */
STAGE bool isolate_clusters(team_t team, const svd_space *s) {
    team = afresh(team);
    const int n = s->n;
    const real *values = vector_in(s, EIGENVALUES);
    real *origins = vector_in(s, PANELS), *sums = vector_in(s, PANELS + 1);
    const real gap = lane_first(lane_abs(lane_set(values[0]))) / (real)(2 * n);
    FOR_SHARE(j, team, padded(n)) {
        idx first = j;
        while (first > 0 && j < n &&
               lane_first(lane_abs(lane_set(values[first - 1] - values[first]))) <= gap)
            first--;
        origins[j] = j < n ? values[first] : 0;
    }
    team_sync(team);
    FOR_LANES(j, team, 0, n) {
        lane sum = lane_zero();
        OVERLAPPED
        for (int i = 0; i < n; i++) {
            const mask counts =
                lane_equal(lane_set(origins[i]), lane_load(origins + j)) & mask_not(is_at(j, i));
            const lane entry = lane_keep(counts, lane_load(row_of(s->hot, i) + j));
            sum = lane_fma(entry, entry, sum);
        }
        lane_store(sums + j, sum);
    }
    team_sync(team);
    const real error = 5 * REAL_EPS;
    real excess = 0;
    for (int j = 0; j < n; j++)
        excess += sums[j] - (error * values[j]) * (error * values[j]);
    if (excess > 0)
        FOR_GRID(i, j, team, n, padded(n), 1, LANE_WIDTH) {
            real *entries = row_of(s->hot, i) + j;
            const mask counts = lane_equal(lane_set(origins[i]), lane_load(origins + j));
            lane_store(entries, lane_select(is_at(j, i), lane_set(values[i] - origins[i]),
                                            lane_keep(counts, lane_load(entries))));
        }
    team_sync(team);
    return excess > 0;
}

#endif
