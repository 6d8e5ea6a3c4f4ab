/* factor/large/eigh.h for columns that stay with their members.
 *
 * A lies in `tall`, and V in `square`, both row by row. A third matrix, `spare`, is a tile of
 * cols x cols with an odd pitch. */
#ifndef BSVD_FACTOR_SMALL_EIGH_H
#define BSVD_FACTOR_SMALL_EIGH_H

#include "factor/eigh.h"
#include "factor/small/correction.h"
#include "factor/small/symmetric_guess.h"
#include "factor/symmetric_correction.h"

/* The vectors that the SVD's QR would have. */
enum { ROW_GRADES = ROW_SQUARES, FINAL_VALUES = QR_HEADS };

/* A column's other note is its SHORTFALL. */
enum { ESTIMATE = OWN_SQUARE };

/* Both triangles and the padding, from the lower triangle of `a`. Then the grades, and the order of
 * the rows by them. */
INLINE void take_symmetric(team_t team, const small_space *s, tile a) {
    lane *inverses = small_vector(s, SCRATCH_VECTOR), *keys = small_vector(s, COLUMN_ORDER);
    lane *grades = small_vector(s, ROW_GRADES);
    ROLLED
    FOR_SHARE(j, team, s->cols) {
        lane largest = lane_zero();
        OVERLAPPED
        for (int i = 0; i < s->cols; i++) {
            const lane entry = i < s->n && j < s->n ? *lower_entry(a, i, j) : lane_zero();
            small_row(s, s->tall, i)[j] = entry;
            largest = lane_max(largest, lane_abs(entry));
        }
        inverses[j] = inverse_size(largest);
        grades[j] = lane_abs(small_row(s, s->tall, (int)j)[j]);
    }
    ROLLED
    for (int pass = 0; pass < 2; pass++) {
        team_sync(team);
        ROLLED
        FOR_SHARE(j, team, s->cols) {
            lane grade = grades[j];
            OVERLAPPED
            for (int i = 0; i < s->n; i++)
                grade = raise_grade(grade, small_row(s, s->tall, i)[j], inverses[i]);
            grades[j] = grade;
            keys[j] = sort_key(grade, (int)j);
        }
        team_sync(team);
        ROLLED
        FOR_SHARE(j, team, s->cols) { inverses[j] = inverse_size(grades[j]); }
    }
    order_by_keys(team, s, keys);
}

/* The member's columns become those of left' right. */
INLINE void multiply_into_own(const small_space *s, int j, lane *left, const lane *right,
                              int pitch) {
    UNROLL
    for (int first = 0; first < s->cols; first += gram_rows(s)) {
        lane dots[MOST_GRAM_ROWS][MOST_HELD];
        product_part(s, j, left, right, pitch, s->n, first, dots);
        UNROLL_FULLY
        for (int r = 0; r < gram_rows(s); r++)
            FOR_HELD(h, s) { own_row(s, j, first + r)[h] = dots[r][h]; }
    }
}

/* From A V in the member's columns to R, with the first estimates in their notes. */
INLINE void take_residuals(const small_space *s, int j) {
    lane *estimates = own_note(s, j, ESTIMATE);
    FOR_HELD(h, s) { estimates[h] = lane_zero(); }
    UNROLL
    for (int i = 0; i < s->cols; i++) {
        const lane *v = small_row(s, s->square, i) + j, *own = own_row(s, j, i);
        FOR_HELD(h, s) { estimates[h] = lane_fma(v[h], own[h], estimates[h]); }
    }
    UNROLL
    for (int i = 0; i < s->cols; i++) {
        lane *v = small_row(s, s->square, i) + j, *own = own_row(s, j, i);
        FOR_HELD(h, s) { own[h] = lane_fma(-estimates[h], v[h], own[h]); }
    }
}

/* Leaves R'V in `spare`, by way of R'. */
INLINE void project_residuals(team_t team, const small_space *s, tile spare) {
    ROLLED
    for (int side = 0; side < 2; side++) {
        team_sync(team);
        const team_t anew = afresh(team);
        FOR_OWN(j, anew, s) {
            multiply_into_own(s, j, side ? s->square : s->tall, side ? spare.data : s->square,
                              side ? (int)spare.col_step : s->cols);
            if (side == 0)
                take_residuals(s, j);
            UNROLL
            for (int i = 0; i < s->cols; i++)
                write_held(s, column_of(spare, i), j, own_row(s, j, i));
        }
    }
}

/* The values go to T_DIAGONAL, their scales to T_BESIDE, and each N_jj to its column's note. */
INLINE void publish_eigenvalues(team_t team, const small_space *s, tile spare, int round) {
    FOR_OWN(j, team, s) {
        lane squares[MOST_HELD], weighted[MOST_HELD];
        measure_own(s, j, s->square, s->n, (real)-0.5, squares);
        FOR_HELD(h, s) { weighted[h] = lane_zero(); }
        OVERLAPPED
        for (int i = 0; i < s->n; i++) {
            const lane *row = small_row(s, s->square, i) + j;
            const lane grade = small_vector(s, ROW_GRADES)[i];
            FOR_HELD(h, s) { weighted[h] = lane_fma(row[h] * grade, row[h], weighted[h]); }
        }
        FOR_HELD(h, s) {
            const lane shortfall =
                lane_if(j + h < s->n, lane_set((real)0.5) - squares[h], lane_zero());
            const lane value = own_note(s, j, ESTIMATE)[h] + AT(spare, j + h, j + h);
            small_vector(s, T_DIAGONAL)[j + h] = AT(spare, j + h, j + h) = value;
            small_vector(s, T_BESIDE)[j + h] = scale_of(value, weighted[h], round);
            own_note(s, j, SHORTFALL)[h] = shortfall;
        }
    }
    team_sync(team);
}

INLINE eigenvalue published_eigenvalue(const small_space *s, int j) {
    const eigenvalue found = {small_vector(s, T_DIAGONAL)[j], small_vector(s, T_BESIDE)[j]};
    return found;
}

/* From R'V in the upper triangle of `spare` to the member's columns of E. What is left of K, in the
 * matrices that are `wanted`, goes to the lower one. */
INLINE small_verdict find_symmetric_entries(const small_space *s, int j, tile spare,
                                            turning_rule rule, mask wanted) {
    lane squares[MOST_HELD], shifts[MOST_HELD], left[MOST_HELD];
    FOR_HELD(h, s) { squares[h] = shifts[h] = left[h] = lane_zero(); }
    UNROLL
    for (int first = 0; first < s->cols; first += gram_rows(s)) {
        lane dots[MOST_GRAM_ROWS][MOST_HELD];
        gram_part(s, j, s->square, s->n, first, dots);
        UNROLL
        for (int r = 0; r < gram_rows(s); r++) {
            const int i = first + r;
            FOR_HELD(h, s) {
                const bool is_pair = i != j + h;
                const symmetric_step step = symmetric_step_for(
                    AT(spare, lesser(i, j + h), greater(i, j + h)), dots[r][h], mask_of(i < j + h),
                    published_eigenvalue(s, i), published_eigenvalue(s, j + h), rule);
                const lane entry = lane_if(is_pair, step.entry,
                                           own_note(s, j, SHORTFALL)[h] * lane_set((real)0.5));
                own_row(s, j, i)[h] = entry;
                squares[h] = lane_fma(entry, entry, squares[h]);
                shifts[h] = shifts[h] + step.shift;
                if (i > j + h) {
                    AT(spare, i, j + h) = lane_keep(wanted, step.left);
                    left[h] = left[h] + lane_abs(step.left);
                }
            }
        }
    }
    small_verdict found = {mask_none(), mask_none()};
    FOR_HELD(h, s) {
        const lane most = lane_set(REAL_EPS / 2);
        found.is_left = found.is_left | lane_less(lane_zero(), left[h]);
        found.is_rough = found.is_rough | lane_less(most, squares[h]) |
                         lane_less(most * small_vector(s, T_BESIDE)[j + h], shifts[h]);
    }
    return found;
}

/* Corrects V until a correction finds it right, and leaves the FINAL_VALUES. Returns where the
 * sweeps ran out. */
INLINE mask settle_eigenvectors(team_t team, const small_space *s, tile spare, int max_sweeps) {
    enum { TOLERANCE = 4 }; /* the guess seldom leaves more, and it cannot add up to much */
    mask open = mask_of(true);
    ROLLED
    for (int round = 0; round < max_sweeps; round++) {
        project_residuals(team, s, spare);
        publish_eigenvalues(team, s, spare, round);
        small_verdict found = {mask_none(), mask_none()};
        const team_t anew = afresh(team);
        FOR_OWN(j, anew, s) {
            const small_verdict own =
                find_symmetric_entries(s, j, spare, turning_rule_for(s->n, round, TOLERANCE), open);
            found.is_rough = found.is_rough | own.is_rough;
            found.is_left = found.is_left | own.is_left;
            lane *kept = small_vector(s, FINAL_VALUES) + j;
            FOR_HELD(h, s) {
                kept[h] = lane_select(open, small_vector(s, T_DIAGONAL)[j + h], kept[h]);
            }
        }
        add_correction(team, s, s->square, s->n, open);
        const mask is_left = open & team_any(team, found.is_left);
        const symmetric_work repair = {tile_part(spare, 0, 0, s->n, s->n),
                                       tile_transposed(tile_of(s->square, s->n, s->n, s->cols)),
                                       true,
                                       1,
                                       0,
                                       NULL};
        if (__builtin_expect(team_needs(team, is_left), false))
            sweep_symmetric(team, repair, max_sweeps);
        open = (open & team_any(team, found.is_rough)) | is_left;
        if (!team_needs(team, open))
            break;
    }
    return open;
}

/* Equal values keep their order. */
INLINE void write_ascending(team_t team, const small_space *s, const svd_state *st) {
    const lane *values = small_vector(s, FINAL_VALUES);
    ROLLED
    FOR_SHARE(j, team, s->n) {
        lane place = lane_zero();
        OVERLAPPED
        for (int other = 0; other < s->n; other++) {
            const mask is_ahead = other < j ? mask_not(lane_less(values[j], values[other]))
                                            : lane_less(values[other], values[j]);
            place = place + lane_keep(is_ahead, lane_one());
        }
        place = number_from(place);
        lane_put(st->values, 1, place, values[j]);
        OVERLAPPED
        for (int i = 0; i < s->n; i++)
            lane_put(&AT(st->v, i, 0), st->v.col_step, place, small_row(s, s->square, i)[j]);
    }
    team_sync(team);
}

/* The state's A and V may both lie in `spare`. Returns the status. */
INLINE lane small_eigh(team_t team, const small_space *s, tile spare, svd_state st, svd_task task) {
    st.input = scale_symmetric(team, st.w);
    take_symmetric(team, s, st.w);
    keep_step();
    guess_eigenvectors(team, s, spare);
    keep_step();
    st.unsettled = settle_eigenvectors(team, s, spare, task.max_sweeps);
    write_ascending(team, s, &st);
    return finish_eigh(team, st, task);
}

#endif
