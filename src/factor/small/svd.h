/* Steps 1 to 4 of factor/large/svd.h for columns that stay with their members: from A to an
 * orthonormal U and a W with A = U W'. Where the guess fails or the correction leaves a pair, W's
 * columns are not orthogonal yet, and the caller's sweeps go on from there. */
#ifndef BSVD_FACTOR_SMALL_SVD_H
#define BSVD_FACTOR_SMALL_SVD_H

#include "factor/small/correction.h"
#include "factor/small/gram.h"
#include "factor/survey.h"

/* Finds the order of the rows by their largest entries, and the noise_square. The keys take a few
 * vectors that are free as yet. */
INLINE input_traits order_rows(team_t team, const small_space *s, tile a, lane *noise) {
    lane least = lane_set(REAL_MAX);
    lane *keys = small_vector(s, COLUMN_ORDER), largest = lane_zero(), probe = lane_zero();
    ROLLED
    FOR_SHARE(i, team, s->rows) {
        lane size = lane_zero();
        OVERLAPPED
        for (int j = 0; j < (i < s->m ? s->n : 0); j++) {
            size = lane_max(size, lane_abs(AT(a, i, j)));
            least = lane_min(least, lane_abs(AT(a, i, j)));
            probe = probe_add(probe, AT(a, i, j));
        }
        keys[i] = size;
        largest = lane_max(largest, size);
    }
    const input_traits input =
        traits_for_guess(team_max(team, largest), team_any(team, probe_failed(probe)));
    *noise = noise_square(
        lane_keep(mask_not(input.not_finite), scaled(input.scale, -team_max(team, -least))));
    ROLLED
    FOR_SHARE(i, team, s->rows) {
        keys[i] =
            sort_key(lane_keep(mask_not(input.not_finite), scaled(input.scale, keys[i])), (int)i);
    }
    team_sync(team);
    order_by_keys(team, s, keys);
    return input;
}

/* A matrix that is not finite becomes zero. */
INLINE void take_columns(team_t team, const small_space *s, tile a, input_traits input) {
    FOR_OWN(j, team, s) {
        UNROLL
        for (int i = 0; i < s->rows; i++) {
            const lane row = small_vector(s, ROW_ORDER)[i];
            FOR_HELD(h, s) {
                const mask counts = mask_not(input.not_finite) & mask_of(i < s->m && j + h < s->n);
                lane entry = lane_zero();
                if (mask_needs(counts))
                    entry = lane_keep(counts, lane_pick(column_of(a, j + h), 1, row));
                own_row(s, j, i)[h] = scaled(input.scale, entry);
            }
        }
    }
    team_sync(team);
}

/* Whether a column of X Z would be rounded as if it were far longer than it is. That takes a
 * structure that defeats the grading, such as diagonal blocks that are each ill-conditioned. */
INLINE mask own_mix_scales(const small_space *s, int j) {
    enum { MOST = 256 };
    lane reach[MOST_HELD];
    mask mixes = mask_none();
    FOR_HELD(h, s) { reach[h] = lane_zero(); }
    UNROLL
    for (int i = 0; i < s->cols; i++) {
        const lane square = small_vector(s, ROW_SQUARES)[i], *own = own_row(s, j, i);
        FOR_HELD(h, s) { reach[h] = lane_fma(own[h] * square, own[h], reach[h]); }
    }
    FOR_HELD(h, s) {
        if (j + h < s->n)
            mixes = mixes |
                    mask_not(lane_less(reach[h], own_note(s, j, EIGENVALUE)[h] * lane_set(MOST)));
    }
    return mixes;
}

/* Returns where the members' columns have become the eigenvectors of G. After a pivoted QR, value j
 * lies within a few binades of the square of R's row j. */
INLINE mask guess_own_vectors(team_t team, const small_space *s, mask found) {
    if (!team_needs(team, found))
        return found;
    small_tridiagonalise(team, s);
    part_zero_rows(team, s);
    scale_tridiagonal(team, s);
    FOR_OWN(j, team, s) {
        FOR_HELD(h, s) {
            own_note(s, j, EIGENVALUE)[h] =
                small_vector(s, ROW_SQUARES)[j + h] * lane_set((real)0.13);
        }
    }
    found = small_eigenvectors(team, s, found, 16);
    if (!team_needs(team, found))
        return found;
    mask mixes = mask_none();
    FOR_OWN(j, team, s) {
        multiply_by_h(s, j);
        mixes = mixes | own_mix_scales(s, j);
    }
    return found & mask_not(team_any(team, mixes));
}

/* W = X Z and U = Q Z, with their rows back in A's order. Z is the identity where none was found.
 */
INLINE void form_factors(team_t team, const small_space *s, mask found) {
    team_sync(team);
    FOR_OWN(j, team, s) {
        UNROLL
        for (int i = 0; i < s->rows; i++)
            FOR_HELD(h, s) {
                const mask is_found = found & mask_of(i < s->cols && j + h < s->n);
                own_row(s, j, i)[h] = lane_select(is_found, own_row(s, j, i)[h],
                                                  lane_set(i == j + h && i < s->n ? 1 : 0));
            }
        FOR_STEPS(k, edge, s, 0) {
            lane dots[MOST_HELD];
            lane at_edge[LONGEST_EDGE];
            const segment of_r = up_to_row(s, pivot_column(s, k), edge, k, at_edge);
            dot_with_own(s, j, of_r, dots);
            put_held(s, s->square, small_vector(s, COLUMN_ORDER)[k], j, dots);
        }
        multiply_by_q(s, j);
    }
    team_sync(team);
    FOR_OWN(j, team, s) {
        UNROLL
        for (int i = 0; i < s->rows; i++) {
            const lane row = small_vector(s, ROW_ORDER)[i];
            put_held(s, s->tall, row, j, own_row(s, j, i));
        }
    }
    team_sync(team);
}

typedef struct small_start {
    input_traits input;
    tile u, w;
    mask needs_sweeps;
    mask failed; /* to make U orthonormal, which the bounds on Z's errors should rule out */
} small_start;

/* `a` may lie where `tall` does. */
INLINE small_start start_from_guess(team_t team, const small_space *s, tile a) {
    small_start start;
    lane noise;
    start.input = order_rows(team, s, a, &noise);
    take_columns(team, s, a, start.input);
    keep_step();
    small_pivoted_qr(team, s, noise);
    const gram_survey gram = prepare_gram(team, s);
    keep_step();
    const mask found = guess_own_vectors(team, s, gram.is_fit);
    keep_step();
    form_factors(team, s, found);
    keep_step();
    const small_verdict last = small_correct(team, s, gram.has_lengths | found, found,
                                             lane_less(gram.split, lane_set((real)s->n)));
    start.u = tile_transposed(tile_of(s->tall, s->n, s->m, s->cols));
    start.w = tile_transposed(tile_of(s->square, s->n, s->n, s->cols));
    start.needs_sweeps = team_any(team, last.is_left & mask_not(start.input.not_finite));
    start.failed = last.is_rough;
    return start;
}

#endif
