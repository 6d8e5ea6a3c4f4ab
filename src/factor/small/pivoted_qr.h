/* factor/large/pivoted_qr.h for columns that stay with their members. Each pivot is published in
 * its turn, so `tall` ends with the columns of R, and Q's reflectors below them. */
#ifndef BSVD_FACTOR_SMALL_PIVOTED_QR_H
#define BSVD_FACTOR_SMALL_PIVOTED_QR_H

#include "factor/ranges.h"
#include "factor/rotation.h"
#include "factor/small/segment.h"

/* A column's notes. Its key is negative once it has been the pivot. */
enum { PIVOT_KEY, PIVOT_SQUARE };

/* Vectors that are free as yet. Each row of R is still to be multiplied by its scale. */
enum { PIVOT_SQUARES = ROW_SQUARES, R_DIAGONAL = T_DIAGONAL, R_SCALES = T_BESIDE };

INLINE lane *pivot_column(const small_space *s, int k) { return s->tall + (idx)k * s->rows; }

/* Measures the columns from row k on, and returns the largest key. */
INLINE lane find_pivot(team_t team, const small_space *s, int edge, int k) {
    lane best = -lane_one();
    FOR_OWN(j, team, s) {
        lane sums[2][MOST_HELD];
        FOR_HELD(h, s) { sums[0][h] = sums[1][h] = lane_zero(); }
        UNROLL
        for (int i = s->rows - RUN; i >= edge; i -= RUN) {
            UNROLL_FULLY
            for (int r = RUN - 1; r >= 0; r--) {
                const lane *own = own_row(s, j, i + r);
                if (i + r >= edge + edge_rows(s) - 1 || i + r >= k)
                    FOR_HELD(h, s) { sums[r % 2][h] = lane_fma(own[h], own[h], sums[r % 2][h]); }
            }
        }
        FOR_HELD(h, s) {
            lane *key = own_note(s, j, PIVOT_KEY) + h;
            const lane square = own_note(s, j, PIVOT_SQUARE)[h] = sums[0][h] + sums[1][h];
            *key = lane_select(lane_less(*key, lane_zero()), *key, sort_key(square, j + h));
        }
        FOR_HELD(h, s) { best = lane_max(best, own_note(s, j, PIVOT_KEY)[h]); }
    }
    return team_max(holders_in(team, s), best);
}

/* The same, after lifting what is left where it is short. */
INLINE lane find_pivot_in_range(team_t team, const small_space *s, int edge, int k, lane *scale) {
    for (;;) {
        const lane best = find_pivot(team, s, edge, k);
        const mask is_short = lane_less(lane_abs(best), lane_set(QR_LIFT_BELOW)) &
                              lane_less(lane_set(QR_LEAST_SCALE), *scale);
        if (__builtin_expect(!team_needs(team, is_short), true))
            return best;
        const lane lift = lane_select(is_short, lane_set(QR_LIFT), lane_one());
        *scale = *scale * inverse_unit(lift);
        FOR_OWN(j, team, s) {
            UNROLL
            for (int i = edge; i < s->rows; i++)
                if (i >= edge + edge_rows(s) - 1 || i >= k)
                    FOR_HELD(h, s) { own_row(s, j, i)[h] = own_row(s, j, i)[h] * lift; }
        }
    }
}

INLINE void publish_pivot(team_t team, const small_space *s, int k, lane best) {
    lane *square = small_vector(s, PIVOT_SQUARES) + k, *place = small_vector(s, COLUMN_ORDER) + k;
    FOR_OWN(j, team, s) {
        FOR_HELD(h, s) {
            lane *key = own_note(s, j, PIVOT_KEY) + h;
            const mask is_pivot = lane_equal(*key, best);
            if (!mask_needs(is_pivot))
                continue;
            publish_column(s, j, h, pivot_column(s, k), 0, s->rows, is_pivot);
            *square = lane_select(is_pivot, own_note(s, j, PIVOT_SQUARE)[h], *square);
            *place = lane_select(is_pivot, lane_number(j + h), *place);
            *key = lane_select(is_pivot, -lane_one(), *key);
        }
    }
    team_sync(team);
}

/* Exchanges row k of the member's columns with each matrix's own. Registers have no addresses. */
INLINE void exchange_own_rows(const small_space *s, int j, int edge, int k, lane row) {
    FOR_HELD(h, s) {
        lane *column = own_row(s, j, 0) + h;
#ifdef __CUDACC__
        lane moving = 0;
        FOR_EDGE(r, s) { moving = edge + r == k ? column[(edge + r) * s->held] : moving; }
        UNROLL
        for (int i = edge; i < s->rows; i++)
            exchange_if(i == number_at(row, 0), &column[i * s->held], &moving, 1);
        FOR_EDGE(r, s) {
            column[(edge + r) * s->held] = edge + r == k ? moving : column[(edge + r) * s->held];
        }
#else
        (void)edge;
        lane_exchange(column, MOST_HELD, k, row);
#endif
    }
}

/* Brings the pivot column's largest entry to row k, where the one there is far smaller. The
 * reflectors so far become those of a matrix that had its rows in that order. */
INLINE void take_pivot_row(team_t team, const small_space *s, int edge, int k, mask wanted) {
    const lane *column = pivot_column(s, k), bar = lane_abs(column[k]) * lane_set(ROW_PIVOT_RATIO);
    wanted = wanted & lane_less(bar * bar, small_vector(s, PIVOT_SQUARES)[k]);
    if (!team_needs(team, wanted))
        return;
    const lane least = lane_select(wanted, bar, lane_set(REAL_INF));
    lane largest = least, row = lane_number(k);
    IN_RUNS
    for (int i = k + 1; i < s->m; i++) {
        const mask is_larger = lane_less(largest, lane_abs(column[i]));
        row = lane_select(is_larger, lane_number(i), row);
        largest = lane_select(is_larger, lane_abs(column[i]), largest);
    }
    if (!team_needs(team, team_any(team, lane_less(least, largest))))
        return;
    team_sync(team);
    ROLLED
    FOR_SHARE(j, team, k + 2) {
        lane_exchange(j > k ? small_vector(s, ROW_ORDER) : pivot_column(s, (int)j), 1, k, row);
    }
    FOR_OWN(j, team, s) { exchange_own_rows(s, j, edge, k, row); }
    team_sync(team);
}

/* Whether anything below row k is not zero, which the square may be too coarse to show. */
INLINE mask has_entries_below(const small_space *s, const lane *column, int k, lane square) {
    lane most = square - column[k] * column[k];
    if (__builtin_expect(mask_needs(lane_equal(most, lane_zero())), false)) {
        ROLLED
        for (int i = k + 1; i < s->m; i++)
            most = lane_max(most, lane_abs(column[i]));
    }
    return lane_less(lane_zero(), most);
}

/* Gives R its diagonal and its scales. */
INLINE void finish_triangle(team_t team, const small_space *s, mask is_lifted) {
    team_sync(team);
    ROLLED
    FOR_SHARE(k, team, s->n) {
        lane *column = pivot_column(s, (int)k);
        column[k] = small_vector(s, R_DIAGONAL)[k];
        const idx lifted = mask_needs(is_lifted) ? k + 1 : 0;
        ROLLED
        for (idx i = 0; i < lifted; i++)
            column[i] = column[i] * small_vector(s, R_SCALES)[i];
    }
    team_sync(team);
}

/* From the scaled A in the members' columns. R is zero from a square below `noise` on. */
INLINE void small_pivoted_qr(team_t team, const small_space *s, lane noise) {
    const bool is_any_sparse = team_needs(team, team_any(team, may_be_sparse(noise)));
    lane scale = lane_one();
    FOR_OWN(j, team, s) {
        FOR_HELD(h, s) { own_note(s, j, PIVOT_KEY)[h] = lane_set(j + h < s->n ? 0 : -1); }
    }
    FOR_STEPS(k, edge, s, 0) {
        publish_pivot(team, s, k, find_pivot_in_range(team, s, edge, k, &scale));
        lane *column = pivot_column(s, k);
        const lane square = small_vector(s, PIVOT_SQUARES)[k];
        if (__builtin_expect(is_any_sparse, false))
            take_pivot_row(team, s, edge, k, may_be_sparse(noise));
        const mask is_left = lane_less(lane_set(LEAST_SQUARE / REAL_EPS), square) &
                             mask_not(lane_less(square * scale * scale, noise));
        scale = lane_keep(is_left, scale);
        lane at_edge[LONGEST_EDGE];
        const segment y = from_row(s, column, edge, k, s->rows, at_edge);
        const small_reflector made =
            clear_below(s, y, k, square, is_left & has_entries_below(s, column, k, square));
        if (team.rank == 0) {
            small_vector(s, QR_TAU_VECTOR)[k] = made.tau;
            small_vector(s, R_DIAGONAL)[k] = made.diagonal;
            small_vector(s, R_SCALES)[k] = scale;
            small_vector(s, QR_HEADS)[k] = made.head;
        }
        FOR_OWN(j, team, s) { reflect_own(s, j, y, made.tau); }
    }
    finish_triangle(team, s, team_any(team, lane_less(scale, lane_one())));
}

/* Multiplies the member's columns from j on by Q. */
INLINE void multiply_by_q(const small_space *s, int j) {
    FOR_STEPS_BACK(k, edge, s, 0) {
        lane at_edge[LONGEST_EDGE];
        const segment y = from_row(s, pivot_column(s, k), edge, k, s->rows, at_edge);
        set_head(s, y, k, small_vector(s, QR_HEADS)[k]);
        reflect_own(s, j, y, small_vector(s, QR_TAU_VECTOR)[k]);
    }
}

#endif
