/* One-sided Jacobi on the first columns of a large matrix, which lie here as rows. A half-warp
 * takes a pair at a time. */
#ifndef BSVD_FACTOR_LARGE_SWEEPS_H
#define BSVD_FACTOR_LARGE_SWEEPS_H

#include "factor/large/vector.h"
#include "factor/rotation.h"
#include "factor/survey.h"

typedef struct sweep_work {
    row_major u, w; /* U' and W', with rows of m and n entries */
    int m, n;
    real tolerance; /* as in factor/large/correction.h */
    int count;      /* of the first columns, which take part */
    real *squares;  /* scratch */
} sweep_work;

INLINE void rotate_vectors(team_t half_warp, rotation turn, real *x, real *y, int length) {
    real *first = mask_needs(turn.exchange) ? y : x, *second = first == x ? y : x;
    FOR_LANES(i, half_warp, 0, length) {
        lane left = lane_load(x + i), right = lane_load(y + i);
        rotate_entries(turn, &left, &right);
        lane_store(first + i, left);
        lane_store(second + i, right);
    }
}

INLINE void rotate_seats(team_t half_warp, const sweep_work *w, int seat, int step,
                         progress *sweep) {
    const idx seats = seats_for(w->count);
    const idx x = column_at(seat, step, seats), y = column_at(seat + 1, step, seats);
    if (y >= w->count)
        return;
    const int left = (int)x, right = (int)y;
    lane xx = lane_set(w->squares[x]), yy = lane_set(w->squares[y]);
    const real dot = row_dot(half_warp, row_of(w->w, left), row_of(w->w, right), 0, w->n);
    if (!mask_needs(lane_less(lane_set(2 * REAL_EPS), rough_cosine(lane_set(dot), xx, yy))))
        return;
    const rotation turn = plan_rotation(lane_set(dot), &xx, &yy, lane_set(RANGE_FLOOR),
                                        precedence_at(seat, step, w->count), sweep);
    if (lane_first(turn.half_tan) == 0 && !mask_needs(turn.exchange))
        return;
    half_warp_sync(half_warp);
    if (half_warp.rank == 0) {
        w->squares[x] = lane_first(xx);
        w->squares[y] = lane_first(yy);
    }
    rotate_vectors(half_warp, turn, row_of(w->w, left), row_of(w->w, right), w->n);
    rotate_vectors(half_warp, turn, row_of(w->u, left), row_of(w->u, right), w->m);
}

/* Returns whether they need another. */
STAGE bool sweep_columns(team_t team, const sweep_work *w) {
    team = afresh(team);
    const team_t half_warps = half_warps_of(team), half_warp = separate_half_warp_of(team);
    const int seats = (int)seats_for(w->count);
    FOR_SHARE(j, half_warps, w->count) {
        const real *column = row_of(w->w, (int)j);
        const real square = row_dot(half_warp, column, column, 0, w->n);
        if (half_warp.rank == 0)
            w->squares[j] = square;
    }
    team_sync(team);
    progress sweep = progress_start();
    for (int step = 0; step < seats; step++) {
        ROLLED
        FOR_SHARE(pair, half_warps, seats / 2 - step % 2) {
            rotate_seats(half_warp, w, 2 * (int)pair + step % 2, step, &sweep);
        }
        team_sync(team);
    }
    const progress all = {team_max(team, sweep.cosine), team_max(team, sweep.sine)};
    return mask_needs(unsettled(all) & lane_less(lane_set(w->tolerance), all.cosine));
}

#endif
