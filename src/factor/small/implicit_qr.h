/* factor/large/implicit_qr.h for a team in which every member follows the chase. The rotations
 * combine the entries of a row of V = H Z, so here the member's column j holds row j of V. */
#ifndef BSVD_FACTOR_SMALL_IMPLICIT_QR_H
#define BSVD_FACTOR_SMALL_IMPLICIT_QR_H

#include "factor/chase.h"
#include "factor/small/segment.h"

/* The rows of H, from the reflectors of factor/small/tridiagonal.h. */
INLINE void take_rows_of_h(team_t team, const small_space *s) {
    FOR_OWN(j, team, s) {
        UNROLL
        for (int i = 0; i < s->cols; i++)
            FOR_HELD(h, s) { own_row(s, j, i)[h] = lane_set(i == j + h && i < s->n ? 1 : 0); }
        FOR_STEPS(k, edge, s, 1) {
            const segment y = segment_of(small_row(s, s->square, k - 1), edge, s->cols);
            if (k < s->n - 1)
                reflect_own(s, j, y, small_vector(s, REDUCTION_TAUS)[k - 1]);
        }
    }
}

/* The last row up to `end` that is, or is not, split from the one before it; or else 0. */
INLINE lane last_row_where(team_t team, const small_space *s, lane end, bool is_split) {
    const lane *d = small_vector(s, T_DIAGONAL), *e = small_vector(s, T_BESIDE);
    lane last = lane_zero();
    ROLLED
    FOR_SHARE(i, team, s->n - 1) {
        const mask splits = splits_block(e[i], d[i], d[i + 1]);
        const mask counts = lane_less(lane_set((real)i), end);
        last = lane_select(counts & (is_split ? splits : mask_not(splits)), lane_set((real)(i + 1)),
                           last);
    }
    return team_max(team, last);
}

INLINE chase_state chase_if(mask moves, chase_state next, chase_state at) {
    const chase_state chosen = {
        lane_select(moves, next.cosine, at.cosine), lane_select(moves, next.sine, at.sine),
        lane_select(moves, next.lead, at.lead), lane_select(moves, next.own, at.own),
        lane_select(moves, next.beside, at.beside)};
    return chosen;
}

/* Rotates rows i and i + 1 of T in the matrices where the chase `moves`. */
INLINE void take_chase_step(team_t team, const small_space *s, chase_state *at, int i, mask moves,
                            lane first) {
    lane *d = small_vector(s, T_DIAGONAL), *e = small_vector(s, T_BESIDE);
    chase_state next = *at;
    const finished_row row = chase_on(&next, d[i + 1], e[i + 1]);
    *at = chase_if(moves, next, *at);
    if (team.rank == 0 && mask_needs(moves)) {
        d[i] = lane_select(moves, row.diagonal, d[i]);
        if (i > 0)
            e[i - 1] = lane_select(
                moves, lane_keep(lane_less(first, lane_set((real)i)), row.before), e[i - 1]);
    }
    const lane cosine = lane_select(moves, next.cosine, lane_one());
    const lane sine = lane_keep(moves, next.sine);
    FOR_OWN(j, team, s) {
        lane *upper = own_row(s, j, i), *lower = own_row(s, j, i + 1);
        FOR_HELD(h, s) {
            const lane x = lane_held(upper[h]), y = lane_held(lower[h]);
            upper[h] = lane_fma(cosine, x, sine * y);
            lower[h] = lane_fma(-sine, x, cosine * y);
        }
    }
}

/* One iteration on each matrix's block from row `first` to row `last`, unless those are the same.
 */
INLINE void small_iterate(team_t team, const small_space *s, lane first, lane last) {
    lane *d = small_vector(s, T_DIAGONAL), *e = small_vector(s, T_BESIDE);
    const mask is_open = lane_less(first, last);
    const lane top = number_from(first), above = number_from(lane_keep(is_open, last - lane_one()));
    chase_state at = start_chase(lane_pick(d, 1, top), lane_pick(e, 1, top), lane_pick(d, 1, above),
                                 lane_pick(e, 1, above), lane_pick(d + 1, 1, above));
    UNROLL
    for (int i = 0; i < s->cols - 1; i++) {
        const lane row = lane_set((real)i);
        const mask moves = mask_not(lane_less(row, first)) & lane_less(row, last);
        if (!team_needs(team, moves))
            continue;
        team_sync(team);
        take_chase_step(team, s, &at, i, moves, first);
    }
    team_sync(team);
    if (team.rank == 0) {
        lane_put(d + 1, 1, above, lane_select(is_open, at.own, d[1]));
        lane_put(e, 1, above, lane_select(is_open, at.lead, e[0]));
    }
    team_sync(team);
}

/* Where `wanted` holds, from T and H to the rows of V, whose columns are in no order. If the
 * iterations run out, V is orthogonal all the same. */
INLINE void small_vectors_by_iteration(team_t team, const small_space *s, mask wanted) {
    take_rows_of_h(team, s);
    lane last = lane_keep(wanted, lane_set((real)(s->n - 1)));
    ROLLED
    for (int left = 8 * s->n; left > 0; left--) {
        last = last_row_where(team, s, last, false);
        if (!team_needs(team, lane_less(lane_zero(), last)))
            break;
        small_iterate(team, s, last_row_where(team, s, last, true), last);
    }
}

#endif
