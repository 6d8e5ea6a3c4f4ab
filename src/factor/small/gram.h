/* The matrix whose eigenvectors are the guess: G = X'X, made fit for a deficient rank.
 *
 * Past such a rank the rows of R are zero, or only rounding error. The reduction would mix that
 * with the rounding of the long rows. So at a steep drop G is split into two blocks: that of the
 * long rows, and its Schur complement, which is that of the short rows once the long ones are taken
 * out of them. The angles across the drop are small enough for a correction. */
#ifndef BSVD_FACTOR_SMALL_GRAM_H
#define BSVD_FACTOR_SMALL_GRAM_H

#include "factor/small/bisection.h"
#include "factor/small/pivoted_qr.h"
#include "factor/small/tridiagonal.h"
#include "factor/survey.h"

/* Brings every eigenvalue of a scaled matrix's G below EIGENVALUE_TOP. */
#define GRAM_FACTOR BY_PRECISION(0x1p-36F, 0x1p-476)

/* The members' columns before `end` become those of G, and ROW_SQUARES its diagonal. They lose
 * their entries on the other side of `end`. */
INLINE void form_gram(team_t team, const small_space *s, lane end, bool is_first) {
    FOR_OWN(j, team, s) {
        lane squares[MOST_HELD], factors[MOST_HELD];
        FOR_HELD(h, s) {
            squares[h] = lane_zero();
            factors[h] = lane_keep(lane_less(lane_set((real)(j + h)), end), lane_set(GRAM_FACTOR));
        }
        UNROLL
        for (int i = 0; i < s->cols; i++)
            FOR_HELD(h, s) {
                lane *entry = own_row(s, j, i) + h;
                *entry = lane_keep(lane_equal(factors[h], lane_zero()), *entry);
            }
        FOR_STEPS_BACK(k, edge, s, BY_PLATFORM(j, 0)) {
            lane weights[MOST_HELD];
            FOR_HELD(h, s) {
                const lane entry = lane_if(j + h <= k, pivot_column(s, k)[j + h], lane_zero());
                weights[h] = entry * factors[h];
                squares[h] = lane_fma(entry, weights[h], squares[h]);
            }
            lane at_edge[LONGEST_EDGE];
            const segment of_r = up_to_row(s, pivot_column(s, k), edge, k, at_edge);
            add_to_own(s, j, of_r, weights);
        }
        if (is_first)
            write_held(s, small_vector(s, ROW_SQUARES), j, squares);
    }
    team_sync(team);
}

INLINE mask is_zero_row(const small_space *s, idx k) {
    return lane_equal(pivot_column(s, (int)k)[k], lane_zero());
}

typedef struct gram_survey {
    mask is_fit;      /* for a guess */
    mask has_lengths; /* whether every row that is not zero is long enough for a correction to
                         measure it */
    lane split;       /* the first short row, or n */
} gram_survey;

/* A guess would fail if G's diagonal leaves the range, or has a few neighbours that are as good as
 * equal. A drop needs a split if it follows a level stretch, and comes before more than one row. */
INLINE gram_survey survey_gram(team_t team, const small_space *s) {
    enum { STRETCH = 4, DROP = 1 << 18 };
    const lane *squares = small_vector(s, ROW_SQUARES);
    mask is_unfit = is_zero_row(s, 0), is_tiny = mask_none();
    lane short_rows = lane_zero();
    ROLLED
    FOR_SHARE(j, team, s->n) {
        const mask counts = mask_not(is_zero_row(s, j));
        const lane *before = squares + (j < STRETCH ? 0 : j - STRETCH), own = squares[j];
        lane spread = lane_zero();
        UNROLL_FULLY
        for (int other = 0; other < STRETCH; other++)
            spread = spread + lane_abs(before[other] - own);
        is_unfit = is_unfit | (counts & (lane_less(own, lane_set(LEAST_EIGENVALUE * 4096)) |
                                         lane_less(spread, own * lane_set(1024 * REAL_EPS))));
        const lane diagonal = pivot_column(s, (int)j)[j];
        is_tiny =
            is_tiny | (counts & lane_less(diagonal * diagonal, lane_set(RANGE_FLOOR / REAL_EPS)));
        const lane last = before[STRETCH - 1];
        const mask drops = counts & mask_of(j >= STRETCH && j < s->n - 1) &
                           lane_less(own * lane_set(DROP), last) &
                           lane_less(before[0], last * lane_set(DROP));
        short_rows = lane_max(short_rows, lane_keep(drops, lane_set((real)(s->n - j))));
    }
    const mask is_fit = team_any(team, mask_not(team_any(team, is_unfit)));
    const gram_survey found = {is_fit, team_any(team, mask_not(team_any(team, is_tiny))),
                               lane_set((real)s->n) -
                                   lane_keep(is_fit, team_max(team, short_rows))};
    return found;
}

/* Gaussian elimination of the rows before `end`. */
INLINE void eliminate_long_rows(team_t team, const small_space *s, lane end) {
    FOR_STEPS(k, edge, s, 0) {
        const mask counts = lane_less(lane_set((real)k), end);
        if (!team_needs(team, counts))
            break;
        const lane *column = publish_in_square(team, s, k, edge);
        const lane inverse = reciprocal(-column[k]);
        FOR_OWN_FROM(j, team, s, edge) {
            lane weights[MOST_HELD];
            FOR_HELD(h, s) {
                weights[h] = lane_keep(counts & mask_of(j + h > k), column[j + h] * inverse);
            }
            const segment rest = segment_of(column, edge, s->cols);
            add_to_own(s, j, rest, weights);
        }
    }
    team_sync(team);
}

INLINE void clear_across(team_t team, const small_space *s, lane split) {
    FOR_OWN(j, team, s) {
        UNROLL
        for (int i = 0; i < s->cols; i++) {
            const mask is_long = lane_less(lane_set((real)i), split);
            FOR_HELD(h, s) {
                lane *entry = own_row(s, j, i) + h;
                const mask own_is_long = lane_less(lane_set((real)(j + h)), split);
                *entry =
                    lane_keep((is_long & own_is_long) | mask_not(is_long | own_is_long), *entry);
            }
        }
    }
}

/* Leaves G in the members' columns, in two blocks if it is split. */
INLINE gram_survey prepare_gram(team_t team, const small_space *s) {
    gram_survey found = {mask_none(), mask_none(), lane_set((real)s->cols)};
    for (bool is_first = true;; is_first = false) {
        form_gram(team, s, found.split, is_first);
        if (!is_first) {
            clear_across(team, s, found.split);
            return found;
        }
        found = survey_gram(team, s);
        const mask is_split = lane_less(found.split, lane_set((real)s->n));
        if (__builtin_expect(!team_needs(team, is_split), true))
            return found;
        eliminate_long_rows(team, s, lane_keep(is_split, found.split));
    }
}

/* A zero row of R is one of T too. It gets a value of its own below all others, and so keeps its
 * axis as its vector. */
INLINE void part_zero_rows(team_t team, const small_space *s) {
    ROLLED
    FOR_SHARE(i, team, s->n) {
        const lane value = lane_set(LEAST_EIGENVALUE / WARP_SIDE * (real)(2 * WARP_SIDE - i));
        lane *diagonal = small_vector(s, T_DIAGONAL) + i,
             *square = small_vector(s, ROW_SQUARES) + i;
        *diagonal = lane_select(is_zero_row(s, i), value, *diagonal);
        *square = lane_select(is_zero_row(s, i), value, *square);
    }
    team_sync(team);
}

#endif
