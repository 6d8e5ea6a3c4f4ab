/* factor/large/correction.h for columns that stay with their members. U lies in `tall` and W in
 * `square`, row by row, and the members' columns take E. */
#ifndef BSVD_FACTOR_SMALL_CORRECTION_H
#define BSVD_FACTOR_SMALL_CORRECTION_H

#include "factor/rotation.h"
#include "factor/small/space.h"
#include "factor/survey.h"

/* A column's notes: its l_j, which is at least RANGE_FLOOR, and its N_jj. */
enum { OWN_SQUARE, SHORTFALL };

/* Starting at -1/2 keeps the partial sums of a unit vector, and so their rounding, small. */
INLINE void measure_own(const small_space *s, int j, lane *matrix, int rows, real start,
                        lane *sums) {
    FOR_HELD(h, s) { sums[h] = lane_set(start); }
    OVERLAPPED
    for (int i = 0; i < rows; i++) {
        const lane *row = small_row(s, matrix, i) + j;
        FOR_HELD(h, s) { sums[h] = lane_fma(row[h], row[h], sums[h]); }
    }
}

INLINE void publish_squares(team_t team, const small_space *s) {
    FOR_OWN(j, team, s) {
        lane of_w[MOST_HELD], of_u[MOST_HELD];
        measure_own(s, j, s->square, s->n, 0, of_w);
        measure_own(s, j, s->tall, s->m, (real)-0.5, of_u);
        FOR_HELD(h, s) {
            const lane shortfall =
                lane_if(j + h < s->n, lane_set((real)0.5) - of_u[h], lane_zero());
            const lane square =
                lane_max(lane_fma(of_w[h], shortfall, of_w[h]), lane_set(RANGE_FLOOR));
            small_vector(s, SCRATCH_VECTOR)[j + h] = square;
            own_note(s, j, OWN_SQUARE)[h] = square;
            own_note(s, j, SHORTFALL)[h] = shortfall;
        }
    }
    team_sync(team);
}

/* The rows of a product that a member works out together. */
enum { MOST_GRAM_ROWS = BY_PLATFORM(sizeof(lane) == 32 ? 2 : RUN, WARP_SIDE) };

INLINE int gram_rows(const small_space *s) {
    return BY_PLATFORM(true, false) ? MOST_GRAM_ROWS : s->cols > 24 ? s->cols / 2 : s->cols;
}

/* The dot products of a matrix's columns from `first` on with the columns from j on of `right`,
 * whose rows are `pitch` apart. */
INLINE void product_part(const small_space *s, int j, lane *matrix, const lane *right, int pitch,
                         int rows, int first, lane dots[][MOST_HELD]) {
    UNROLL_FULLY
    for (int i = 0; i < gram_rows(s); i++)
        FOR_HELD(h, s) { dots[i][h] = lane_zero(); }
    IN_RUNS
    for (int k = 0; k < rows; k++) {
        lane *row = small_row(s, matrix, k);
        lane own[MOST_HELD];
        FOR_HELD(h, s) { own[h] = lane_held(right[(idx)k * pitch + j + h]); }
        UNROLL_FULLY
        for (int i = 0; i < gram_rows(s); i++) {
            const lane entry = row[first + i];
            FOR_HELD(h, s) { dots[i][h] = lane_fma(entry, own[h], dots[i][h]); }
        }
    }
}

INLINE void gram_part(const small_space *s, int j, lane *matrix, int rows, int first,
                      lane dots[][MOST_HELD]) {
    product_part(s, j, matrix, matrix, s->cols, rows, first, dots);
}

/* The largest angles by which a pair turns: if its cosine is more than rounding error, and if not.
 */
typedef struct angle_limits {
    lane skew, level;
    lane least_gap; /* over the shorter l */
} angle_limits;

typedef struct pair_step {
    lane entry;
    lane is_left; /* 1 or 0 */
} pair_step;

/* E_ij, from S_ij, (U'U)_ij and the two l. Where the angle is too large, the pair is only made
 * orthogonal in U, and is left unless its cosine is rounding error. */
INLINE pair_step step_for(lane s, lane dot, lane other, lane own, angle_limits most) {
    const lane shorter = lane_min(own, other), gap = own - other;
    const lane skew = lane_abs(lane_fma(-shorter, dot, s));
    const mask is_skew = lane_less(shorter * lane_set(2 * REAL_EPS), skew);
    const lane limit = lane_select(is_skew, most.skew, most.level);
    const mask turns = lane_less(skew, limit * lane_fma(-most.least_gap, shorter, lane_abs(gap)));
    const lane divisor = lane_select(turns, gap, own + other);
    const pair_step step = {lane_fma(-own, dot, lane_keep(turns, s)) * reciprocal(divisor),
                            lane_select(turns, lane_zero(), lane_keep(is_skew, lane_one()))};
    return step;
}

typedef struct small_verdict {
    mask is_rough; /* the step leaves errors of the second order above rounding */
    mask is_left;  /* a pair needs a proper rotation */
} small_verdict;

/* The second-order errors, in U and relative to W's columns, are at most the products of two
 * columns' lengths in E, where an entry that brings in a longer column counts for so much more. */
INLINE small_verdict find_own_entries(const small_space *s, int j, angle_limits most) {
    const lane *own = own_note(s, j, OWN_SQUARE);
    lane sizes[MOST_HELD], left[MOST_HELD];
    FOR_HELD(h, s) { sizes[h] = left[h] = lane_zero(); }
    UNROLL
    for (int first = 0; first < s->cols; first += gram_rows(s)) {
        lane of_w[MOST_GRAM_ROWS][MOST_HELD], of_u[MOST_GRAM_ROWS][MOST_HELD];
        gram_part(s, j, s->square, s->n, first, of_w);
        gram_part(s, j, s->tall, s->m, first, of_u);
        UNROLL
        for (int r = 0; r < gram_rows(s); r++) {
            const lane other = small_vector(s, SCRATCH_VECTOR)[first + r];
            FOR_HELD(h, s) {
                const bool is_pair = first + r != j + h;
                const lane of_itself = own_note(s, j, SHORTFALL)[h] * lane_set((real)0.5);
                const pair_step step = step_for(of_w[r][h], of_u[r][h], other, own[h], most);
                const lane entry = lane_if(is_pair, step.entry, of_itself);
                left[h] = left[h] + lane_if(is_pair, step.is_left, lane_zero());
                sizes[h] = lane_fma(entry * lane_max(own[h], other), entry, sizes[h]);
                own_row(s, j, first + r)[h] = entry;
            }
        }
    }
    small_verdict found = {mask_none(), mask_none()};
    FOR_HELD(h, s) {
        found.is_left = found.is_left | lane_less(lane_zero(), left[h]);
        found.is_rough =
            found.is_rough | mask_not(lane_less(sizes[h], own[h] * lane_set(REAL_EPS)));
    }
    return found;
}

/* X += X E where `wanted` holds. A few rows at a time wait in the notes, until all have read them.
 */
INLINE void add_correction(team_t team, const small_space *s, lane *matrix, int rows, mask wanted) {
    enum { AT_ONCE = BY_PLATFORM(sizeof(lane) == 32 ? 2 : NOTES, NOTES) };
    ROLLED
    for (int first = 0; first < rows; first += AT_ONCE) {
        FOR_OWN(j, team, s) {
            lane sums[AT_ONCE][MOST_HELD];
            UNROLL_FULLY
            for (int r = 0; r < AT_ONCE; r++)
                FOR_HELD(h, s) { sums[r][h] = lane_zero(); }
            UNROLL
            for (int k = 0; k < s->cols; k++) {
                lane own[MOST_HELD];
                FOR_HELD(h, s) { own[h] = lane_held(own_row(s, j, k)[h]); }
                UNROLL_FULLY
                for (int r = 0; r < AT_ONCE; r++) {
                    const lane entry = small_row(s, matrix, first + r)[k];
                    FOR_HELD(h, s) { sums[r][h] = lane_fma(entry, own[h], sums[r][h]); }
                }
            }
            UNROLL_FULLY
            for (int r = 0; r < AT_ONCE; r++) {
                const lane *old = small_row(s, matrix, first + r) + j;
                FOR_HELD(h, s) {
                    own_note(s, j, r)[h] = lane_select(wanted, old[h] + sums[r][h], old[h]);
                }
            }
        }
        team_sync(team);
        FOR_OWN(j, team, s) {
            UNROLL_FULLY
            for (int r = 0; r < AT_ONCE; r++)
                write_held(s, small_row(s, matrix, first + r), j, own_note(s, j, r));
        }
    }
    team_sync(team);
}

/* Corrects the matrices that are `wanted` until U is orthonormal. The last rounds see to that
 * alone, and so does the one round of a matrix that has no guess. Where G was split, the first
 * round only takes the long columns out of the short ones, whose angles mean nothing before.
 * Returns what the last correction of each matrix found. */
INLINE small_verdict small_correct(team_t team, const small_space *s, mask wanted, mask has_guess,
                                   mask is_split) {
    enum { TURNING_ROUNDS = 4, MOST_ROUNDS = 10 };
    small_verdict last = {wanted, mask_not(wanted)};
    for (int round = 0; round < MOST_ROUNDS && team_needs(team, last.is_rough); round++) {
        const mask turns = has_guess & mask_of(round < TURNING_ROUNDS);
        const mask only_cleans = has_guess & is_split & mask_of(round == 0);
        const angle_limits most = {lane_keep(turns, lane_set((real)1 / 32)),
                                   lane_keep(turns, lane_set(BY_PRECISION(0x1p-13F, 0x1p-28))),
                                   lane_keep(only_cleans, lane_set(1 << 24))};
        small_verdict found = {mask_none(), mask_none()};
        publish_squares(team, s);
        const team_t anew = afresh(team);
        FOR_OWN(j, anew, s) {
            const small_verdict own = find_own_entries(s, j, most);
            found.is_rough = found.is_rough | own.is_rough;
            found.is_left = found.is_left | own.is_left;
        }
        ROLLED
        for (int side = 0; side < 2; side++)
            add_correction(team, s, side ? s->tall : s->square, side ? s->m : s->n, last.is_rough);
        const mask is_left = team_any(team, found.is_left);
        last.is_left = (last.is_rough & is_left) | (mask_not(last.is_rough) & last.is_left);
        last.is_rough = last.is_rough & (team_any(team, found.is_rough) | only_cleans);
    }
    return last;
}

#endif
