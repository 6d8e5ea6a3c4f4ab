/* The gradient of the SVD of a tall or square A = U S V'. With Z the extra columns of a full U,
 * J = skew(U' gU) and K = skew(V' gV):
 *
 *     gA = (U C + (gU - U U' gU - Z gZ' U) / S) V'
 *     C_ii = gs_i,   C_ij = (J + K)_ij / (s_j - s_i) + (J - K)_ij / (s_j + s_i)
 *
 * Tie rule: a term whose divisor is within tau of zero is dropped. Noise rule: a numerator that is
 * only rounding error is zero, lest a gap just above tau magnify it. No square of a singular value
 * and no reciprocal is formed, so the result is as good at 1e-37 or 1e37 as at 1. */
#ifndef BSVD_CORE_BACKWARD_H
#define BSVD_CORE_BACKWARD_H

#include "bsvd.h"
#include "core/product.h"
#include "core/scale.h"
#include "core/sum.h"
#include "job.h"

/* Every tile is overwritten. An absent cotangent is a tile of zeros. */
typedef struct backward_state {
    tile u, grad_u; /* m x k, or m x m; gA replaces the first k columns of `u` */
    tile v, grad_v; /* k x k; `grad_v` has room for u.cols rows */
    tile spare;     /* k x k */
    lane *s, *grad_s;
    lane *noise; /* u.cols lanes */
    bool tall;   /* whether m > k, padding aside */
} backward_state;

/* The part of a cotangent that lies outside the factor's span is this many times noisier than an
 * entry of J or K, because it takes in the factor's whole loss of orthogonality. */
#define OUTSIDE_NOISE 4

INLINE lane probe_tile(team crew, lane probe, tile t) {
    UNROLL
    FOR_SHARE(j, crew, t.cols) {
        UNROLL
        for (int i = 0; i < t.rows; i++)
            probe = probe_add(probe, AT(t, i, j));
    }
    return probe;
}

INLINE mask inputs_not_finite(team crew, const backward_state *st) {
    lane probe = probe_tile(crew, lane_zero(), st->u);
    probe = probe_tile(crew, probe, st->grad_u);
    probe = probe_tile(crew, probe, st->v);
    probe = probe_tile(crew, probe, st->grad_v);
    probe = probe_tile(crew, probe, tile_of(st->s, 1, st->v.cols, 1));
    probe = probe_tile(crew, probe, tile_of(st->grad_s, 1, st->v.cols, 1));
    return team_any(crew, probe_failed(probe));
}

INLINE lane largest_magnitude(const lane *x, int count) {
    lane largest = lane_zero();
    UNROLL
    for (int i = 0; i < count; i++)
        largest = lane_max(largest, lane_abs(x[i]));
    return largest;
}

/* eps times the column's length, at any scale. */
INLINE lane rounding_level(const lane *x, int rows) {
    const scaling by = scaling_for(largest_magnitude(x, rows));
    lane square = lane_zero();
    UNROLL
    for (int i = 0; i < rows; i++) {
        const lane entry = scaled(by, x[i]);
        square = lane_fma(entry, entry, square);
    }
    return unscaled(by, lane_sqrt(square) * lane_set(REAL_EPS));
}

INLINE void measure_noise(team crew, const backward_state *st) {
    UNROLL
    FOR_SHARE(j, crew, st->u.cols) {
        st->noise[j] = rounding_level(column_of(st->grad_u, j), st->u.rows);
        if (j < st->v.cols)
            st->noise[j] = st->noise[j] + rounding_level(column_of(st->grad_v, j), st->v.rows);
    }
    team_sync(crew);
}

/* Whether the loss depends on the basis chosen for the extra columns, which has no gradient: they
 * belong to equal, zero, singular values. */
INLINE mask depends_on_extra_basis(team crew, const backward_state *st) {
    const int k = st->v.cols, rows = st->u.rows;
    mask depends = mask_none();
    FOR_SHARE(extra, crew, st->u.cols - k) {
        const int j = k + extra;
        for (int i = k; i < j; i++) {
            const lane twist = column_dot(column_of(st->u, i), column_of(st->grad_u, j), rows) -
                               column_dot(column_of(st->u, j), column_of(st->grad_u, i), rows);
            const lane noise = lane_set(OUTSIDE_NOISE) * (st->noise[i] + st->noise[j]);
            depends = depends | lane_less(noise, lane_abs(twist));
        }
    }
    return depends;
}

/* Divides each column by its singular value, under the tie rule. Returns where a term was lost. */
INLINE mask divide_by_values(team crew, const backward_state *st, tile outside, lane tau) {
    mask lost = mask_none();
    UNROLL
    FOR_SHARE(j, crew, outside.cols) {
        const mask kept = lane_less(tau, lane_abs(st->s[j]));
        const lane size = largest_magnitude(column_of(outside, j), outside.rows);
        lost = lost | (mask_not(kept) & lane_less(lane_set(OUTSIDE_NOISE) * st->noise[j], size));
        const lane divisor = lane_select(kept, st->s[j], lane_one());
        UNROLL
        for (int i = 0; i < outside.rows; i++)
            AT(outside, i, j) = lane_keep(kept, AT(outside, i, j) / divisor);
    }
    team_sync(crew);
    return lost;
}

/* One term of C. It takes half the divisor, because a sum of two values could overflow. */
INLINE lane pair_term(lane numerator, lane half_divisor, lane tau, lane noise, mask denoise,
                      mask *lost) {
    const lane half = lane_set((real)0.5);
    const mask apart = lane_less(half * tau, lane_abs(half_divisor));
    const mask negligible =
        lane_less(lane_abs(numerator), noise) | lane_equal(lane_abs(numerator), noise);
    *lost = *lost | mask_not(apart | negligible);
    const lane term = half * numerator / lane_select(apart, half_divisor, lane_one());
    return lane_keep(apart & mask_not(denoise & negligible), term);
}

/* Turns `c` from U' gU into C, given V' gV. Returns where a term was lost. Two signed values of
 * opposite sign have their pole in the second term, so there the noise rule covers that too. */
INLINE mask coefficients(team crew, const backward_state *st, tile c, tile right, lane tau,
                         bool noise_rule) {
    const lane half = lane_set((real)0.5), zero = lane_zero();
    const mask denoise = lane_less(zero, lane_set(noise_rule ? 1 : 0));
    mask lost = mask_none();
    UNROLL
    FOR_SHARE(j, crew, c.cols) {
        UNROLL
        for (int i = 0; i < j; i++) {
            const lane skew_u = half * AT(c, i, j) - half * AT(c, j, i);
            const lane skew_v = half * AT(right, i, j) - half * AT(right, j, i);
            const lane s_i = half * st->s[i], s_j = half * st->s[j];
            const lane noise = st->noise[i] + st->noise[j];
            const mask opposite = lane_less(lane_min(s_i, s_j), zero);
            const lane even = pair_term(skew_u + skew_v, s_j - s_i, tau, noise, denoise, &lost);
            const lane odd =
                pair_term(skew_u - skew_v, s_j + s_i, tau, noise, denoise & opposite, &lost);
            AT(c, i, j) = even + odd;
            AT(c, j, i) = even - odd;
        }
        AT(c, j, j) = st->grad_s[j];
    }
    team_sync(crew);
    return lost;
}

/* Leaves gA V in the first k columns of grad_u. Returns where a term was lost. */
INLINE mask gradient_times_v(team crew, const backward_state *st, const backward_task *task) {
    const int m = st->u.rows, k = st->v.cols, extra = st->u.cols - k;
    const tile u = tile_part(st->u, 0, 0, m, k), result = tile_part(st->grad_u, 0, 0, m, k);
    const lane rtol = lane_set(task->tie_rtol < 0 ? 16 * REAL_EPS : (real)task->tie_rtol);
    const lane tau = rtol * largest_magnitude(st->s, k);
    measure_noise(crew, st);
    product(crew, st->spare, PRODUCT_SET, tile_transposed(st->v), st->grad_v);

    /* U' gU, and below it gZ' U, take the place of gV. */
    const tile inside = tile_part(st->grad_v, 0, 0, k + extra, k);
    const tile c = tile_part(inside, 0, 0, k, k);
    product(crew, c, PRODUCT_SET, tile_transposed(u), result);
    mask lost = mask_none();
    if (extra > 0) {
        const tile grad_z = tile_part(st->grad_u, 0, k, m, extra);
        product(crew, tile_part(inside, k, 0, extra, k), PRODUCT_SET, tile_transposed(grad_z), u);
        lost = depends_on_extra_basis(crew, st);
    }
    if (st->tall) {
        product(crew, result, PRODUCT_SUBTRACT, st->u, inside);
        lost = lost | divide_by_values(crew, st, result, tau);
    }
    lost = lost | coefficients(crew, st, c, st->spare, tau, task->noise_rule);
    if (st->tall)
        product(crew, result, PRODUCT_ADD, u, c);
    else
        product(crew, result, PRODUCT_SET, u, c);
    return team_any(crew, lost);
}

/* The same when only the values have a cotangent: U diag(gs), with the same bits. */
INLINE void values_gradient_times_v(team crew, const backward_state *st) {
    UNROLL
    FOR_SHARE(j, crew, st->v.cols) {
        UNROLL
        for (int i = 0; i < st->u.rows; i++)
            AT(st->grad_u, i, j) = AT(st->u, i, j) * st->grad_s[j];
    }
    team_sync(crew);
}

/* Computes gA and returns the status. */
INLINE lane backward(team crew, const backward_state *st, const backward_task *task) {
    const int m = st->u.rows, k = st->v.cols;
    const mask bad = inputs_not_finite(crew, st);
    team_sync(crew);
    mask lost = mask_none();
    if (task->has_vectors)
        lost = gradient_times_v(crew, st, task);
    else
        values_gradient_times_v(crew, st);

    const tile grad_a = tile_part(st->u, 0, 0, m, k);
    product(crew, grad_a, PRODUCT_SET, tile_part(st->grad_u, 0, 0, m, k), tile_transposed(st->v));
    const mask overflow = team_any(crew, probe_failed(probe_tile(crew, lane_zero(), grad_a)));
    UNROLL
    FOR_SHARE(j, crew, k) {
        UNROLL
        for (int i = 0; i < m; i++)
            AT(grad_a, i, j) = lane_canonical(AT(grad_a, i, j));
    }
    if (mask_any(bad))
        tile_spoil(crew, grad_a, bad);
    team_sync(crew);
    return lane_select(bad, lane_set(BSVD_STATUS_NOT_FINITE),
                       status_flag(overflow, BSVD_STATUS_OVERFLOW) +
                           status_flag(lost, BSVD_STATUS_DROPPED_TERM));
}

#endif
