/* The gradient of gradient_terms.h, for a matrix whose factors lie in tiles. backward/lines.cu,
 * backward/patch.cu and backward/large.cu in cuda/ take the same steps, each with the matrix spread
 * over threads in its own way. */
#ifndef BSVD_OPS_SVD_BACKWARD_H
#define BSVD_OPS_SVD_BACKWARD_H

#include "factor/product.h"
#include "ops/gradient_terms.h"

/* Every tile is overwritten. An absent cotangent is a tile of zeros. */
typedef struct backward_state {
    tile u, grad_u; /* m x k, or m x m; gA replaces the first k columns of `u` */
    tile v, grad_v; /* k x k; `grad_v` has room for u.cols rows */
    tile spare;     /* k x k */
    lane *s, *grad_s;
    lane *noise; /* u.cols lanes */
    lane *taus;  /* tie_scratch_size lanes */
    lane *trial; /* 3 m lanes, if `u` has extra columns */
    bool tall;   /* whether m > k, padding aside */
} backward_state;

INLINE lane probe_tile(team_t team, lane probe, tile t) {
    UNROLL
    FOR_SHARE(j, team, t.cols) {
        UNROLL
        for (idx i = 0; i < t.rows; i++)
            probe = probe_add(probe, AT(t, i, j));
    }
    return probe;
}

INLINE mask inputs_not_finite(team_t team, const backward_state *st) {
    lane probe = probe_tile(team, lane_zero(), st->u);
    probe = probe_tile(team, probe, st->grad_u);
    probe = probe_tile(team, probe, st->v);
    probe = probe_tile(team, probe, st->grad_v);
    probe = probe_tile(team, probe, tile_of(st->s, 1, st->v.cols, 1));
    probe = probe_tile(team, probe, tile_of(st->grad_s, 1, st->v.cols, 1));
    return team_any(team, probe_failed(probe));
}

#ifdef __CUDACC__
INLINE lane rounding_level(const lane *x, idx rows) { return segment_length(x, rows, REAL_EPS); }
#else
/* eps times the column's length. */
OUTLINE lane rounding_level(const lane *x, idx rows) {
    if (rows <= LENGTH_SEGMENT)
        return segment_length(x, rows, REAL_EPS);
    idx span = LENGTH_SEGMENT, count = 0;
    while (span * LENGTH_SEGMENT < rows)
        span *= LENGTH_SEGMENT;
    lane segments[LENGTH_SEGMENT];
    for (idx first = 0; first < rows; first += span)
        segments[count++] = rounding_level(x + first, at_most(span, rows - first));
    return segment_length(segments, count, 1);
}
#endif

INLINE void measure_noise(team_t team, const backward_state *st) {
    UNROLL
    FOR_SHARE(j, team, st->u.cols) {
        st->noise[j] = rounding_level(column_of(st->grad_u, j), st->u.rows);
        if (j < st->v.cols)
            st->noise[j] = st->noise[j] + rounding_level(column_of(st->grad_v, j), st->v.rows);
    }
    team_sync(team);
}

INLINE value_traits traits_at(const backward_state *st, idx j) {
    const value_traits value = {st->s[j], st->taus[j], st->noise[j]};
    return value;
}

INLINE mask depends_on_extra_basis(team_t team, const backward_state *st,
                                   const backward_task *task) {
    const idx k = st->v.cols, m = st->u.rows, extra = st->u.cols - k;
    const tile z = tile_part(st->u, 0, k, m, extra), grad_z = tile_part(st->grad_u, 0, k, m, extra);
    lane *x = st->trial, *z_x = x + m, *grad_z_x = z_x + m;
    FOR_SHARE(j, team, extra) { x[j] = trial_entry(j); }
    team_sync(team);
    FOR_SHARE(i, team, m) {
        z_x[i] = inner_sum(&AT(z, i, 0), z.col_step, x, 1, extra);
        grad_z_x[i] = inner_sum(&AT(grad_z, i, 0), grad_z.col_step, x, 1, extra);
    }
    team_sync(team);
    lane all_noise = lane_zero();
    for (idx j = 0; j < extra; j++)
        all_noise = all_noise + st->noise[k + j];
    mask depends = mask_none();
    FOR_SHARE(j, team, extra) {
        depends = depends | depends_on_basis(inner_sum(column_of(z, j), 1, grad_z_x, 1, m),
                                             inner_sum(column_of(grad_z, j), 1, z_x, 1, m),
                                             st->noise[k + j], all_noise, extra, task);
    }
    return depends;
}

INLINE void divide_by_values(team_t team, const backward_state *st, tile outside,
                             const backward_task *task, mask *lost) {
    UNROLL
    FOR_SHARE(j, team, outside.cols) {
        const value_traits value = traits_at(st, j);
        const lane alarm = alarm_ratio(task->cotangent_type) * value.noise;
        UNROLL
        for (idx i = 0; i < outside.rows; i++)
            AT(outside, i, j) = outside_term(AT(outside, i, j), value.s, value.tau, alarm, lost);
    }
    team_sync(team);
}

/* Turns `c` from U' gU into C, given V' gV. */
INLINE void coefficients(team_t team, const backward_state *st, tile c, tile right,
                         const backward_task *task, mask *lost) {
    UNROLL
    FOR_SHARE(j, team, c.cols) {
        UNROLL
        for (idx i = 0; i < j; i++) {
            const entry_pair of_u = {AT(c, i, j), AT(c, j, i)};
            const entry_pair of_v = {AT(right, i, j), AT(right, j, i)};
            const entry_pair found =
                pair_coefficients(of_u, of_v, traits_at(st, i), traits_at(st, j), task, lost);
            AT(c, i, j) = found.upper;
            AT(c, j, i) = found.lower;
        }
        AT(c, j, j) = st->grad_s[j];
    }
    team_sync(team);
}

/* Leaves gA V in the first k columns of grad_u. Returns where a term was lost. */
INLINE mask gradient_times_v(team_t team, const backward_state *st, const backward_task *task) {
    const idx m = st->u.rows, k = st->v.cols, extra = st->u.cols - k;
    const tile u = tile_part(st->u, 0, 0, m, k), result = tile_part(st->grad_u, 0, 0, m, k);
    const bool may_tie =
        find_thresholds(team, st->u, st->v, st->s, task->tie_rtol, st->taus + k, st->taus);
    measure_noise(team, st);
    product(team, st->spare, PRODUCT_SET, tile_transposed(st->v), st->grad_v);

    /* U' gU, and below it gZ' U, take the place of gV. */
    const tile inside = tile_part(st->grad_v, 0, 0, k + extra, k);
    const tile c = tile_part(inside, 0, 0, k, k);
    product(team, c, PRODUCT_SET, tile_transposed(u), result);
    mask lost =
        may_tie ? shows_lost_term(st->s, st->taus, st->grad_s, k, st->tall, task) : mask_none();
    if (extra > 0) {
        const tile grad_z = tile_part(st->grad_u, 0, k, m, extra);
        product(team, tile_part(inside, k, 0, extra, k), PRODUCT_SET, tile_transposed(grad_z), u);
        lost = lost | depends_on_extra_basis(team, st, task);
    }
    if (st->tall) {
        product(team, result, PRODUCT_SUBTRACT, st->u, inside);
        divide_by_values(team, st, result, task, &lost);
    }
    coefficients(team, st, c, st->spare, task, &lost);
    if (st->tall)
        product(team, result, PRODUCT_ADD, u, c);
    else
        product(team, result, PRODUCT_SET, u, c);
    return team_any(team, lost);
}

/* The same when only the values have a cotangent: U diag(gs), with the same bits. */
INLINE void values_gradient_times_v(team_t team, const backward_state *st) {
    UNROLL
    FOR_SHARE(j, team, st->v.cols) {
        UNROLL
        for (idx i = 0; i < st->u.rows; i++)
            AT(st->grad_u, i, j) = AT(st->u, i, j) * st->grad_s[j];
    }
    team_sync(team);
}

/* Computes gA and returns the status. */
INLINE lane backward(team_t team, const backward_state *st, const backward_task *task) {
    const idx m = st->u.rows, k = st->v.cols;
    const mask bad = inputs_not_finite(team, st);
    team_sync(team);
    mask lost = mask_none();
    if (task->has_vectors)
        lost = gradient_times_v(team, st, task);
    else
        values_gradient_times_v(team, st);

    const tile grad_a = tile_part(st->u, 0, 0, m, k);
    product(team, grad_a, PRODUCT_SET, tile_part(st->grad_u, 0, 0, m, k), tile_transposed(st->v));
    mask overflow = mask_none();
    UNROLL
    FOR_SHARE(j, team, k) {
        UNROLL
        for (idx i = 0; i < m; i++) {
            overflow = overflow | overflows(AT(grad_a, i, j), task->result_type);
            AT(grad_a, i, j) = lane_canonical(AT(grad_a, i, j));
        }
    }
    if (mask_any(bad))
        tile_spoil(team, grad_a, bad);
    team_sync(team);
    return status_of(bad, status_flag(team_any(team, overflow), BSVD_STATUS_OVERFLOW) +
                              status_flag(lost, BSVD_STATUS_DROPPED_TERM));
}

#endif
