/* The eigendecomposition of a symmetric matrix of more than WARP_SIDE columns: Jacobi from a direct
 * guess.
 *
 *  1. With its rows and columns sorted by their grades, A = H T H'.
 *  2. The guess is V = H Z, where Z has the eigenvectors of T. Clusters may get a second one.
 *  3. A correction (factor/symmetric_correction.h) tests and corrects every pair of V's columns.
 *     The pairs that it leaves get sweeps. After those, or a rough step, it tests again.
 *
 * The values are the Rayleigh quotients of the last test. A poor guess costs time, and no accuracy.
 */
#ifndef BSVD_FACTOR_LARGE_EIGH_H
#define BSVD_FACTOR_LARGE_EIGH_H

#include "factor/large/correction.h"
#include "factor/large/move_out.h"
#include "factor/large/symmetric_guess.h"
#include "factor/large/symmetric_sweeps.h"
#include "factor/symmetric_correction.h"

/* Copies the upper triangle to the lower. */
INLINE void mirror_upper(team_t team, row_major a, int n) {
    FOR_SHARE(i, team, n) {
        for (int j = round_down((int)i, RUN); j < i; j++)
            row_of(a, (int)i)[j] = row_of(a, j)[i];
    }
    transpose_matrix(team, a, a, padded(n), padded(n));
}

/* Leaves each row's largest magnitude in `sizes`. */
INLINE whole_survey survey_symmetric(team_t team, row_major a, int n, real *sizes) {
    lane largest = lane_zero(), probe = lane_zero();
    FOR_LANES(j, team, 0, padded(n)) {
        lane size = lane_zero();
        OVERLAPPED
        for (int i = 0; i < n; i++) {
            size = lane_max(size, lane_abs(lane_load(row_of(a, i) + j)));
            probe = probe_add(probe, lane_load(row_of(a, i) + j));
        }
        lane_store(sizes + j, size);
        largest = lane_max(largest, size);
    }
    const whole_survey whole = {lane_largest(team_max(team, largest)), 0,
                                holds_anywhere(team, probe_failed(probe))};
    return whole;
}

/* From the upper triangle in cold[0] to the scaled and sorted A there and in `hot`. */
STAGE whole_survey sort_symmetric(team_t team, const svd_space *s) {
    team = afresh(team);
    const int n = s->n, width = padded(n);
    const row_major a = s->cold[0];
    real *inverses = vector_in(s, PANELS), *grades = vector_in(s, PANELS + 1);
    real *places = vector_in(s, ROW_PLACES);
    mirror_upper(team, a, n);
    const whole_survey whole = survey_symmetric(team, a, n, inverses);
    if (whole.not_finite)
        return whole;
    const scaling by = traits_from(whole).scale;
    ROLLED
    for (int pass = 0; pass < 2; pass++) {
        FOR_LANES(j, team, 0, width) {
            if (pass == 0)
                lane_store(grades + j,
                           scaled(by, lane_abs(lane_gather(row_of(a, j) + j, a.pitch + 1))));
            lane_store(inverses + j, inverse_size(pass == 0 ? scaled(by, lane_load(inverses + j))
                                                            : lane_load(grades + j)));
        }
        team_sync(team);
        FOR_LANES(j, team, 0, width) {
            lane grade = lane_load(grades + j);
            OVERLAPPED
            for (int i = 0; i < n; i++)
                grade = raise_grade(grade, scaled(by, lane_load(row_of(a, i) + j)),
                                    lane_set(inverses[i]));
            lane_store(grades + j, grade);
        }
        team_sync(team);
    }
    find_places(team, places, grades, width);
    FOR_SHARE(j, team, width) { vector_in(s, GRADES)[(int)places[j]] = grades[j]; }
    move_rows(team, s->hot, a, width, width, places, by.lift, by.factor);
    transpose_matrix(team, s->cold[1], s->hot, width, width);
    move_rows(team, s->hot, s->cold[1], width, width, places, lane_one(), lane_one());
    move_rows(team, a, s->hot, width, width, NULL, lane_one(), lane_one());
    return whole;
}

/* From A V to R, with the first estimates of the values. */
INLINE void form_residuals(team_t team, row_major image, row_major v, int n, real *estimates) {
    FOR_LANES(j, team, 0, padded(n)) {
        lane sum = lane_zero();
        OVERLAPPED
        for (int i = 0; i < n; i++)
            sum = lane_fma(lane_load(row_of(v, i) + j), lane_load(row_of(image, i) + j), sum);
        lane_store(estimates + j, sum);
    }
    team_sync(team);
    FOR_GRID(i, j, team, n, padded(n), 1, STEP) {
        lane entries[STEP_LANES], of_v[STEP_LANES], values[STEP_LANES];
        load_run(entries, row_of(image, i) + j, STEP_LANES);
        load_run(of_v, row_of(v, i) + j, STEP_LANES);
        load_run(values, estimates + j, STEP_LANES);
        UNROLL_FULLY
        for (int c = 0; c < STEP_LANES; c++)
            entries[c] = lane_fma(-values[c], of_v[c], entries[c]);
        store_run(row_of(image, i) + j, entries, STEP_LANES);
    }
    team_sync(team);
}

/* Leaves the upper triangle of R'V in both of `e`, and V'V in cold[2]. The values go to `squares`,
 * and their scales to `marks`. */
INLINE void measure_guess(team_t team, const svd_space *s, const correction_work *w, int round) {
    const int n = s->n, width = padded(n);
    const row_major v = s->cold[1], image = s->cold[2];
    ROLLED
    for (int k = 0; k < 3; k++) { /* A V, R'V, V'V */
        product_job p = product_of(k == 1 ? w->e : image,
                                   k == 0   ? s->cold[0]
                                   : k == 1 ? image
                                            : v,
                                   true, v, n, n, n);
        p.upper_only = k > 0;
        multiply(team, staged(p, s->stage), C_IS_AB);
        team_sync(team);
        if (k == 0)
            form_residuals(team, image, v, n, w->squares);
        else
            mirror_upper(team, p.c, n);
    }
    measure_matrix(team, w->lengths, w->partials, v, PRECISE_SQUARES, 0, n, width);
    sum_columns(team, w->partials, v, SQUARES_TIMES_WEIGHTS, vector_in(s, GRADES), 0, n, 0, width);
    FOR_SHARE(j, team, n) { w->squares[j] += row_of(w->e, (int)j)[j]; }
    team_sync(team);
    FOR_LANES(j, team, 0, width) {
        lane_store(w->marks + j,
                   scale_of(lane_load(w->squares + j), column_sum(w->partials, j), round));
    }
    team_sync(team);
}

/* Turns R'V into E, but for the diagonal, and V'V into what is left of K. Returns whether anything
 * is. */
STAGE bool find_turns(team_t team, const correction_work *w, row_major gram, turning_rule rule) {
    team = afresh(team);
    const lane margin = lane_set((real)1.5); /* keeps V well ahead of LAPACK's in orthogonality */
    mask is_left = mask_none();
    FOR_GRID(part, j, team, PARTS, round_up(w->n, LANE_WIDTH), 1, LANE_WIDTH) {
        const eigenvalue own = {lane_load(w->squares + j), lane_load(w->marks + j)};
        column_tally tally = {lane_zero(), lane_zero(), lane_zero()};
        lane shifts = lane_zero();
        ROLLED
        for (int first = first_row_of(w, part); first < first_row_of(w, part + 1);
             first += ROWS_AT_ONCE) {
            symmetric_step steps[ROWS_AT_ONCE];
            prefetch_beside(row_of(w->e, first) + j);
            prefetch_beside(row_of(gram, first) + j);
            UNROLL_FULLY
            for (int r = 0, i = first; r < ROWS_AT_ONCE; r++, i++) {
                const eigenvalue other = {lane_set(w->squares[i]), lane_set(w->marks[i])};
                const mask is_pair = mask_not(is_at(j, i));
                const lane dot = lane_keep(is_pair, lane_load(row_of(gram, i) + j));
                steps[r] = symmetric_step_for(lane_keep(is_pair, lane_load(row_of(w->e, i) + j)),
                                              dot, mask_not(is_before(j, i)), other, own, rule);
                add_size(&tally, lane_abs(steps[r].entry) * margin);
                tally.second_order =
                    lane_fma(steps[r].entry, lane_fma(steps[r].entry, lane_set((real)0.5), dot),
                             tally.second_order);
                shifts = shifts + steps[r].shift;
                is_left = is_left | lane_less(lane_zero(), lane_abs(steps[r].left));
            }
            UNROLL_FULLY
            for (int r = 0; r < ROWS_AT_ONCE; r++) {
                lane_store(row_of(w->e, first + r) + j, steps[r].entry);
                lane_store(row_of(gram, first + r) + j, steps[r].left);
            }
        }
        lane_store(finding(w, 0, part) + j, tally.second_order);
        lane_store(finding(w, 1, part) + j, tally.largest);
        lane_store(finding(w, 2, part) + j,
                   tally.rest + lane_min(shifts, own.scale) * reciprocal(own.scale));
    }
    return holds_anywhere(team, is_left);
}

/* From a matrix in `hot` to V in cold[1]: its guess, or after the first one V times that. Returns
 * as guess_symmetric. */
INLINE bool turn_by_symmetric_guess(team_t team, svd_space *s, bool is_first) {
    const int n = s->n;
    const row_major v = s->cold[1], other = s->cold[2];
    const bool has_clusters = guess_symmetric(team, s);
    if (is_first)
        move_rows(team, other, s->hot, padded(n), padded(n), NULL, lane_one(), lane_one());
    else
        multiply(team, staged(product_of(other, v, false, s->hot, n, n, n), s->stage), C_IS_AB);
    team_sync(team);
    s->cold[1] = other;
    s->cold[2] = v;
    return has_clusters;
}

/* From A in `hot` and cold[0] to V in cold[1], and the EIGENVALUES. Returns whether the sweeps ran
 * out. */
INLINE bool settle_symmetric(team_t team, svd_space *s, int max_sweeps) {
    const int n = s->n;
    const correction_work w = correction_in(s);
    const real tolerance = lane_first(lane_sqrt(lane_set((real)n)));
    bool is_open = true, guesses = true;
    for (int round = 0; is_open && round < max_sweeps; round++) {
        const bool has_clusters = guesses && turn_by_symmetric_guess(team, s, round == 0);
        const row_major v = s->cold[1], other = s->cold[2];
        measure_guess(team, s, &w, round);
        guesses = round == 0 && has_clusters && isolate_clusters(team, s);
        if (guesses)
            continue;
        const bool is_left = find_turns(team, &w, other, turning_rule_for(n, round, tolerance));
        is_open = find_diagonal(team, &w) || is_left;
        if (is_left) { /* I + E takes the rotations */
            const sparse_symmetric repair = {other, w.squares, w.e, n};
            FOR_SHARE(j, team, n) { row_of(w.e, (int)j)[j] += 1; }
            sweep_sparse(team, &repair, max_sweeps);
            FOR_SHARE(j, team, n) { row_of(w.e, (int)j)[j] -= 1; }
            team_sync(team);
        }
        multiply(team, staged(product_of(other, v, false, w.e, n, n, n), s->stage), C_IS_A_PLUS_AB);
        team_sync(team);
        s->cold[1] = other;
        s->cold[2] = v;
    }
    return is_open;
}

/* From the upper triangle of A in cold[0] to the ascending, scaled values and their vectors, or to
 * zeros if A is not finite. V may go to `hot`, and the values to KEPT_DIAGONAL. */
INLINE svd_outcome decompose_symmetric(team_t team, svd_space *s, int max_sweeps, column_major v,
                                       real *values) {
    svd_outcome outcome = {sort_symmetric(team, s), false};
    if (outcome.input.not_finite) {
        FOR_SHARE(e, team, (idx)s->n * v.pitch) { v.data[e] = 0; }
        FOR_SHARE(j, team, s->n) { values[j] = 0; }
        team_sync(team);
        return outcome;
    }
    outcome.unsettled = settle_symmetric(team, s, max_sweeps);
    real *keys = vector_in(s, EIGENVALUES), *places = vector_in(s, OFF_DIAGONAL);
    FOR_SHARE(j, team, s->n) { keys[j] = -keys[j]; }
    team_sync(team);
    find_places(team, places, keys, s->n);
    FOR_SHARE(j, team, s->n) { values[(int)places[j]] = -keys[j]; }
    move_out(team, v, s->cold[1], s->n, s->n, places, vector_in(s, ROW_PLACES), true);
    team_sync(team);
    return outcome;
}

#endif
