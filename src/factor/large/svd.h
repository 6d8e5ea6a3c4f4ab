/* The SVD of more than WARP_SIDE columns: Jacobi from a direct guess.
 *
 *  1. With the rows sorted, A P = Q R. Let X = R'.
 *  2. The guess Z is the eigenvectors of X'X. The QR has graded that, so squaring does little harm.
 *  3. W = X Z and U = Q Z, so that A P = U W'.
 *  4. A correction makes U orthonormal, and tests and corrects every pair of W's columns. The
 *     columns that it cannot correct get a guess of their own if they are many, and else sweeps.
 *     Then it tests again: in a large matrix, only the columns that are still in doubt.
 *
 * The columns of W then have the singular values as their lengths, and the right vectors as their
 * directions. A poor guess costs time, and no accuracy. */
#ifndef BSVD_FACTOR_LARGE_SVD_H
#define BSVD_FACTOR_LARGE_SVD_H

#include "factor/large/correction.h"
#include "factor/large/guess.h"
#include "factor/large/move_out.h"
#include "factor/large/pivoted_qr.h"
#include "factor/large/space.h"
#include "factor/large/sweeps.h"

/* From A in cold[0] to the scaled A in `hot`, with the rows in the order of their largest entries.
 */
STAGE whole_survey sort_rows(team_t team, const svd_space *s) {
    team = afresh(team);
    const int width = padded(s->n);
    real *sizes = vector_in(s, PANELS), *places = vector_in(s, ROW_PLACES);
    survey seen = survey_start();
    lane largest = lane_zero(), least = lane_set(REAL_MAX);
    FOR_SHARE(i, team, padded(s->m)) {
        seen.largest = lane_zero();
        OVERLAPPED
        for (int j = 0; j < width; j += STEP) {
            lane entries[STEP_LANES];
            load_run(entries, row_of(s->cold[0], (int)i) + j, STEP_LANES);
            survey_column(&seen, entries, STEP_LANES);
            UNROLL_FULLY
            for (int c = 0; c < STEP_LANES; c++)
                least = lane_select(is_before(j + c, i < s->m ? s->n : 0),
                                    lane_min(least, lane_abs(entries[c])), least);
        }
        sizes[i] = lane_largest(seen.largest);
        largest = lane_max(largest, seen.largest);
    }
    const whole_survey whole = {lane_largest(team_max(team, largest)),
                                -lane_largest(team_max(team, -least)),
                                holds_anywhere(team, probe_failed(seen.probe))};
    if (whole.not_finite)
        return whole;
    find_places(team, places, sizes, padded(s->m));
    const scaling by = traits_from(whole).scale;
    move_rows(team, s->hot, s->cold[0], padded(s->m), width, places, by.lift, by.factor);
    return whole;
}

/* From A in `hot` to Q's reflectors in `u`, and X in `w`. */
INLINE reflector_list factorise_with_pivots(team_t team, const svd_space *s, factor_matrices f,
                                            real noise) {
    const int width = padded(s->n);
    qr_work w = qr_work_in(s, s->hot, f.u, s->m, s->n);
    w.noise = noise;
    w.row_places = mask_needs(may_be_sparse(lane_set(noise))) ? vector_in(s, ROW_PLACES) : NULL;
    w.q.count = pivoted_qr(team, &w);
    FOR_GRID(i, j, team, width, width, 1, STEP) {
        lane entries[STEP_LANES];
        load_run(entries, row_of(s->hot, i) + j, STEP_LANES);
        UNROLL_FULLY
        for (int c = 0; c < STEP_LANES; c++)
            entries[c] =
                lane_keep(mask_not(is_before(j + c, i)), entries[c]) * lane_set(w.row_scales[i]);
        store_run(row_of(s->hot, i) + j, entries, STEP_LANES);
    }
    team_sync(team);
    transpose_matrix(team, f.w, s->hot, width, width);
    return w.q;
}

/* Column j of both factors goes to column places[j]. */
STAGE void move_columns(team_t team, const svd_space *s, factor_matrices *f, const real *places) {
    team = afresh(team);
    for (int side = 0; side < 2; side++) {
        scatter_columns(team, f->free, side ? f->u : f->w, padded(side ? s->m : s->n), padded(s->n),
                        places);
        replace_factor(f, side);
    }
}

/* How many columns the next correction needs, if it can be narrow, or else 0. */
INLINE int narrow_width(const svd_space *s, const correction_work *w) {
    if (s->how != STREAMED)
        return 0;
    int count = 0;
    for (int j = 0; j < s->n; j++)
        count += w->marks[j] + w->doubts[j] > 0;
    return 4 * count <= s->n ? round_up(count, BLOCK) : 0;
}

/* Brings the marked columns to the front, longest first, and returns how many they are. For a
 * narrow correction, those in doubt follow. */
INLINE int gather_marked(team_t team, const svd_space *s, const correction_work *w,
                         factor_matrices *f, bool all, bool is_narrow) {
    real *keys = vector_in(s, PANELS), *places = vector_in(s, PANELS + 1);
    const int width = padded(s->n);
    FOR_SHARE(j, team, width) {
        const real unmarked = is_narrow && j < s->n && w->doubts[j] > 0 ? -1 : -2;
        keys[j] = j < s->n && (all || w->marks[j] > 0) ? w->squares[j] : unmarked;
    }
    team_sync(team);
    find_places(team, places, keys, width);
    move_columns(team, s, f, places);
    int count = 0;
    for (int j = 0; j < s->n; j++)
        count += keys[j] >= 0;
    team_sync(team);
    return count;
}

/* Sweeps the first columns until they are orthogonal, and returns the sweeps that are left. */
INLINE int sweep_first(team_t team, const svd_space *s, factor_matrices f, real tolerance,
                       int count, int left) {
    const int rows = padded(s->m), width = padded(s->n), part = round_up(count, RUN);
    const sweep_work some = {{f.free.data, rows},       s->hot, s->m, s->n, tolerance, count,
                             vector_in(s, SPARE_VECTOR)};
    transpose_matrix(team, some.u, f.u, part, rows);
    transpose_matrix(team, some.w, f.w, part, width);
    for (bool again = true; again && left > 0; left--) {
        again = sweep_columns(team, &some);
    }
    transpose_matrix(team, f.u, some.u, rows, part);
    transpose_matrix(team, f.w, some.w, width, part);
    return left;
}

/* Multiplies both factors by the guess for their first `count` columns. For the first guess, U is
 * still the reflectors `q`. Returns as guess_vectors. */
INLINE int turn_by_guess(team_t team, const svd_space *s, factor_matrices *f, int count,
                         const reflector_list *q) {
    const int rows = padded(s->m), width = padded(s->n);
    const int covered = guess_vectors(team, s, f->w, q != NULL, count, f->free);
    const int sides = q ? 1 : 2;
    ROLLED
    for (int side = 0; side < sides; side++) {
        product_job p =
            product_of(f->free, side ? f->u : f->w, false, s->hot, side ? s->m : s->n, s->n, s->n);
        p.a_is_lower = q != NULL;
        p.dense = greater(covered, 0);
        multiply(team, staged(p, s->stage), C_IS_AB);
        team_sync(team);
        replace_factor(f, side);
    }
    if (q) {
        fill_matrix(team, rows_from(s->hot, width), rows - width, width, 0);
        team_sync(team);
        apply_reflectors(team, s, s->hot, s->n, *q);
        move_rows(team, f->u, s->hot, rows, width, NULL, lane_one(), lane_one());
    }
    return covered;
}

/* Columns that a guess has left out need their own, however small their cosines. Among equal values
 * those can add up. */
INLINE void mark_doubts(team_t team, const correction_work *w, int first, int end) {
    FOR_SHARE(later, team, end - first) {
        if (w->doubts[first + later] > 0)
            w->marks[first + later] = 1;
    }
    team_sync(team);
}

/* From this round on, sweeps over all the columns do the rotating. */
enum { PATIENCE = 7 };

/* No sum of the largest angles can spoil U, and after the first round no sum of the free ones has a
 * second-order effect. Sweeps wear U, and making it orthonormal again leaves W a little less
 * orthogonal. So the tolerance grows, lest the two take turns for ever. */
INLINE correction_rule rule_for(const svd_space *s, int round, bool rotates, int narrow) {
    const int n = s->n;
    const real free_angle =
        lane_first(lane_sqrt(lane_set(REAL_EPS / (real)(round == 0 ? 8 : 8 * n))));
    const correction_rule rule = {
        rotates, round < PATIENCE ? (real)0.5 / (real)n : free_angle, free_angle,
        narrow,  s->how == STREAMED && n > 256 && round == 0,         REAL_EPS * (real)(8 + round)};
    return rule;
}

/* From A in `hot` to U and W, with their rows and columns in another order. A correction that
 * rotates counts as a sweep. Returns whether the sweeps ran out. */
INLINE bool find_factors(team_t team, const svd_space *s, factor_matrices *f, real noise,
                         int max_sweeps) {
    enum { MOST_GUESSES = 5, LEAST_FOR_GUESS = 8, MOST_FINAL_PASSES = 8 };
    const int n = s->n;
    const correction_work w = correction_in(s);
    const reflector_list q = factorise_with_pivots(team, s, *f, noise);
    int to_guess = n, guesses = MOST_GUESSES, narrow = 0;
    bool is_final = false;
    for (int round = 0, left = max_sweeps - 1;; round++, left--) {
        int covered = 0;
        if (to_guess > 0) {
            covered = turn_by_guess(team, s, f, to_guess, round == 0 ? &q : NULL);
            guesses = covered == GUESS_FAILED ? 0 : guesses - 1;
        }

        const correction_rule rule = rule_for(s, round, left >= 0, narrow);
        const verdict found = correct(team, &w, f, is_final ? NULL : &rule);
        if (found.is_skew && covered > 0 && covered < to_guess && guesses > 0)
            mark_doubts(team, &w, covered, to_guess);
        to_guess = 0;
        const real worst = w.marks[place_of_largest(team, w.marks, 0, n)];
        if (is_final || left == -MOST_FINAL_PASSES ||
            (worst == 0 && !found.is_rough && !found.is_skew))
            return !is_final && !rule.rotates;
        is_final = worst == 0 && !found.is_rough;
        const bool all = round >= PATIENCE && !is_final;
        narrow = left <= 0 || is_final || all ? 0 : narrow_width(s, &w);
        if (left <= 0 || (worst == 0 && !all && narrow == 0))
            continue;
        const int count = gather_marked(team, s, &w, f, all, narrow > 0);
        if (count >= LEAST_FOR_GUESS && guesses > 0 && worst > 8 * rule.tolerance && !all)
            to_guess = count;
        else if (count > 1)
            left = sweep_first(team, s, *f, rule.tolerance, count, left);
    }
}

/* Writes the factors in A's order of rows and columns, with the longest columns of W first, and
 * their squares, which are zero up to RANGE_FLOOR. */
STAGE void sort_factors(team_t team, const svd_space *s, factor_matrices f, column_major u,
                        column_major w, real *values) {
    team = afresh(team);
    const int n = s->n;
    real *squares = vector_in(s, DIAGONAL), *places = vector_in(s, OFF_DIAGONAL);
    measure_matrix(team, squares, vectors_in(s, PARTIALS), f.w, PRECISE_SQUARES, 0, n, padded(n));
    find_places(team, places, squares, n);
    FOR_SHARE(j, team, n) {
        values[(int)places[j]] =
            lane_first(above_floor(lane_set(squares[j]), lane_set(RANGE_FLOOR)));
    }
    move_out(team, u, f.u, s->m, n, places, vector_in(s, ROW_PLACES), true);
    move_out(team, w, f.w, n, n, places, vector_in(s, COLUMNS), false);
    team_sync(team);
}

/* From A in cold[0] to the sorted factors, unless A is not finite. W may go to `hot`, and the
 * values to SQUARES_OF_W. If U has no `data`, it goes to cold[2], and the cold matrices change
 * places. */
INLINE svd_outcome decompose_matrix(team_t team, svd_space *s, int max_sweeps, column_major u,
                                    column_major w, real *values) {
    svd_outcome outcome = {sort_rows(team, s), false};
    if (outcome.input.not_finite)
        return outcome;
    factor_matrices f = {s->cold[0], s->cold[1], s->cold[2]};
    const lane least = scaled(traits_from(outcome.input).scale, lane_set(outcome.input.least));
    outcome.unsettled = find_factors(team, s, &f, lane_first(noise_square(least)), max_sweeps);
    s->cold[0] = f.u;
    s->cold[1] = f.w;
    s->cold[2] = f.free;
    u.data = u.data ? u.data : f.free.data;
    sort_factors(team, s, f, u, w, values);
    return outcome;
}

#endif
