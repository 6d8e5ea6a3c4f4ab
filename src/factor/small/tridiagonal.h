/* factor/large/tridiagonal.h for columns that stay with their members: G = H T H'. Step k clears
 * column k - 1 below row k, and leaves its reflector in row k - 1 of `square`. */
#ifndef BSVD_FACTOR_SMALL_TRIDIAGONAL_H
#define BSVD_FACTOR_SMALL_TRIDIAGONAL_H

#include "factor/ranges.h"
#include "factor/small/segment.h"

INLINE lane *publish_in_square(team_t team, const small_space *s, int column, int first) {
    lane *into = small_row(s, s->square, column);
    FOR_OWN_FROM(j, team, s, column) {
        FOR_HELD(h, s) {
            if (j + h == column)
                publish_column(s, j, h, into, first, s->cols, mask_of(true));
        }
    }
    team_sync(team);
    return into;
}

/* With p = tau G y, G loses y (p - tau y'p y)' + p y'. A column's note has its entry of y. */
INLINE void reduce_step(team_t team, const small_space *s, int edge, int k) {
    lane *column = publish_in_square(team, s, k - 1, greater(edge - RUN, 0));
    lane *products = small_vector(s, SCRATCH_VECTOR);
    lane at_edge[LONGEST_EDGE];
    const segment y = from_row(s, column, edge, k, s->cols, at_edge);
    const segment p = segment_of(products, edge, s->cols);
    const lane square = segment_dot(y, y), diagonal = column[k - 1];
    const small_reflector made = clear_below(
        s, y, k, square, lane_less(lane_set(LEAST_SQUARE), square) & mask_of(k < s->n - 1));
    FOR_OWN_FROM(j, team, s, edge) {
        lane dots[MOST_HELD];
        dot_with_own(s, j, y, dots);
        FOR_HELD(h, s) {
            own_note(s, j, 0)[h] =
                lane_if(j + h > k, column[j + h], lane_if(j + h == k, made.head, lane_zero()));
            own_note(s, j, 1)[h] = lane_if(j + h >= k, dots[h] * made.tau, lane_zero());
        }
        write_held(s, products, j, own_note(s, j, 1));
    }
    team_sync(team);

    const lane along = segment_dot(y, p);
    FOR_OWN_FROM(j, team, s, edge) {
        lane of_y[MOST_HELD], of_p[MOST_HELD];
        FOR_HELD(h, s) {
            of_p[h] = -own_note(s, j, 0)[h];
            of_y[h] = -lane_fma(along, of_p[h] * made.tau, own_note(s, j, 1)[h]);
        }
        add_to_own(s, j, p, of_p);
        add_to_own(s, j, y, of_y);
    }
    if (team.rank == 0) {
        small_vector(s, T_DIAGONAL)[k - 1] = diagonal;
        small_vector(s, T_BESIDE)[k - 1] = made.diagonal;
        small_vector(s, REDUCTION_TAUS)[k - 1] = made.tau;
        FOR_EDGE(r, s) { column[edge + r] = y.at_edge[r]; }
    }
}

/* From G in the members' columns. The rows of padding get a diagonal above every eigenvalue. */
INLINE void small_tridiagonalise(team_t team, const small_space *s) {
    FOR_STEPS(k, edge, s, 1) { reduce_step(team, s, edge, k); }
    const lane *last = publish_in_square(team, s, s->n - 1, 0);
    ROLLED
    FOR_SHARE(past, team, s->cols - s->n + 1) {
        const idx i = s->n - 1 + past;
        small_vector(s, T_DIAGONAL)[i] = past > 0 ? lane_set(2 * EIGENVALUE_TOP) : last[i];
        small_vector(s, T_BESIDE)[i] = lane_zero();
    }
    team_sync(team);
}

/* Multiplies the member's columns from j on by H. */
INLINE void multiply_by_h(const small_space *s, int j) {
    FOR_STEPS_BACK(k, edge, s, 1) {
        const segment y = segment_of(small_row(s, s->square, k - 1), edge, s->cols);
        if (k < s->n - 1)
            reflect_own(s, j, y, small_vector(s, REDUCTION_TAUS)[k - 1]);
    }
}

#endif
