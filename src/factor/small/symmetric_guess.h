/* factor/large/symmetric_guess.h for columns that stay with their members. The vectors come from
 * bisection, or if the values are too close for that from the implicit QR iteration. */
#ifndef BSVD_FACTOR_SMALL_SYMMETRIC_GUESS_H
#define BSVD_FACTOR_SMALL_SYMMETRIC_GUESS_H

#include "factor/small/bisection.h"
#include "factor/small/implicit_qr.h"
#include "factor/small/tridiagonal.h"

/* A vector that the SVD's QR would have. */
enum { UNSHIFTED_DIAGONAL = QR_TAU_VECTOR };

/* The reduction keeps the small values of a graded matrix if it starts at the large end. */
INLINE void take_sorted_columns(team_t team, const small_space *s, tile spare) {
    const lane *order = small_vector(s, ROW_ORDER);
    FOR_OWN(j, team, s) {
        UNROLL
        for (int i = 0; i < s->cols; i++)
            FOR_HELD(h, s) { AT(spare, j + h, i) = lane_pick(s->tall + j + h, s->cols, order[i]); }
    }
    team_sync(team);
    FOR_OWN(j, team, s) {
        UNROLL
        for (int i = 0; i < s->cols; i++)
            FOR_HELD(h, s) {
                own_row(s, j, i)[h] = lane_pick(column_of(spare, i), 1, order[j + h]);
            }
    }
}

/* Gershgorin's bound on the magnitudes of T's values. */
INLINE lane value_bound(team_t team, const small_space *s) {
    const lane *d = small_vector(s, T_DIAGONAL), *e = small_vector(s, T_BESIDE);
    lane bound = lane_set(SCALE_TOP);
    ROLLED
    FOR_SHARE(i, team, s->n) {
        const lane before = e[i > 0 ? i - 1 : s->n - 1];
        bound = lane_max(bound, lane_abs(d[i]) + lane_abs(e[i]) + lane_abs(before));
    }
    return team_max(team, bound);
}

INLINE mask is_positive_definite(const small_space *s) {
    pivot_run run = start_pivots();
    ROLLED
    for (int i = 0; i < s->n; i++) {
        if (!mask_needs(pivots_are_positive(run)))
            break;
        add_pivot(&run, small_vector(s, T_DIAGONAL)[i], small_vector(s, T_BESIDE)[i]);
    }
    return pivots_are_positive(run);
}

/* A value that is repeated splits T once for each repeat. This looks for two such places, in the
 * couplings of bisection. */
INLINE mask seems_to_repeat(const small_space *s) {
    lane splits = lane_zero();
    UNROLL
    for (int i = 1; i < s->cols; i++)
        splits = splits + lane_keep(lane_less(couplings(s)[i], lane_set(2 * REAL_EPS)),
                                    lane_set(i < s->n ? 1 : 0));
    return lane_less(lane_one(), splits);
}

/* Returns where the members' columns have become T's vectors, by descending value. Bisection needs
 * positive values. Those of a definite matrix keep their digits, and are sought in a wide range of
 * binades below the bound. Any others are shifted into a narrow one. */
INLINE mask bisect_after_shift(team_t team, const small_space *s) {
    enum { NARROW = 4, WIDE = 64 };
    const lane bound = value_bound(team, s);
    const mask is_wide = is_positive_definite(s);
    const lane shift = lane_select(is_wide, lane_zero(), bound * lane_set((real)1.25));
    lane *d = small_vector(s, T_DIAGONAL);
    team_sync(team);
    ROLLED
    FOR_SHARE(i, team, s->n) {
        small_vector(s, UNSHIFTED_DIAGONAL)[i] = d[i];
        d[i] = d[i] + shift;
    }
    team_sync(team);
    scale_tridiagonal(team, s);
    const mask wanted = team_any(team, mask_not(seems_to_repeat(s)));
    if (!team_needs(team, wanted))
        return wanted;
    FOR_OWN(j, team, s) {
        FOR_HELD(h, s) {
            own_note(s, j, EIGENVALUE)[h] =
                bound * lane_select(is_wide, lane_set((real)0x1.3p-31), lane_set((real)0.7));
        }
    }
    if (team_needs(team, wanted & is_wide)) {
        ROLLED
        for (real_bits step = first_step(WIDE); step > first_step(NARROW); step /= 2)
            halve_intervals(team, s, step, is_wide);
    }
    return small_eigenvectors(team, s, wanted, NARROW);
}

/* Leaves the guess in `square`, with its rows in A's order. */
INLINE void guess_eigenvectors(team_t team, const small_space *s, tile spare) {
    const lane *order = small_vector(s, ROW_ORDER);
    take_sorted_columns(team, s, spare);
    small_tridiagonalise(team, s);
    keep_step();
    const mask found = bisect_after_shift(team, s);
    if (team_needs(team, found))
        FOR_OWN(j, team, s) {
            multiply_by_h(s, j);
            UNROLL
            for (int i = 0; i < s->cols; i++)
                FOR_HELD(h, s) {
                    lane_put(column_of(spare, j + h), 1, order[i],
                             lane_if(i < s->n && j + h < s->n, own_row(s, j, i)[h], lane_zero()));
                }
        }
    team_sync(team);
    const mask is_left = team_any(team, mask_not(found));
    if (team_needs(team, is_left)) {
        ROLLED
        FOR_SHARE(i, team, s->n) {
            small_vector(s, T_DIAGONAL)[i] = small_vector(s, UNSHIFTED_DIAGONAL)[i];
        }
        team_sync(team);
        small_vectors_by_iteration(team, s, is_left);
        FOR_OWN(j, team, s) {
            UNROLL
            for (int i = 0; i < s->cols; i++)
                FOR_HELD(h, s) {
                    lane *column = column_of(spare, i);
                    lane_put(column, 1, order[j + h],
                             lane_select(found, lane_pick(column, 1, order[j + h]),
                                         own_row(s, j, i)[h]));
                }
        }
        team_sync(team);
    }
    tile_copy(team, tile_transposed(tile_of(s->square, s->cols, s->cols, s->cols)), spare);
}

#endif
