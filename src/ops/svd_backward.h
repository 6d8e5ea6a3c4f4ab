/* The SVD's backward: the gradient of ops/gradient_terms.h, from given factors. A GPU has faster
 * kernels for most shapes, in cuda/backward/, which give the same bits. */
#ifndef BSVD_OPS_SVD_BACKWARD_H
#define BSVD_OPS_SVD_BACKWARD_H

#include "ops/maps.h"

enum {
    TILE_GRAD_LEFT = OWN_TILES, /* empty if it is absent, as is the next but one */
    TILE_GRAD_S,
    TILE_GRAD_V,
    TILE_V_INNER,   /* V' gV */
    TILE_NOISE,     /* for each column of the left factor */
    TILE_U_LENGTHS, /* of the segments of those cotangents' columns */
    TILE_V_LENGTHS,
    TILE_TRIALS /* x, gZ x and Z x */
};

/* The rows for the lengths of a long column's segments, of their segments, and so on. */
CONSTEXPR int64_t lengths_rows(int64_t rows) {
    int64_t all = 0;
    for (; rows > LENGTH_SEGMENT; all += rows)
        rows = (rows + LENGTH_SEGMENT - 1) / LENGTH_SEGMENT;
    return all;
}

/* TILE_INNER has U' gU, and below it gZ' U. gA takes the place of U. */
CONSTEXPR void plan_svd_backward(geometry_plan *plan) {
    const geometry_form form = plan->form;
    const int64_t m = form.m, n = form.n, cols = left_columns(form);
    place_factors(plan);
    plan->inputs[0] = TILE_LEFT;
    place_tile(plan, TILE_GRAD_LEFT, m, form.has_grad_u ? cols : 0);
    place_tile(plan, TILE_GRAD_S, n, 1);
    place_tile(plan, TILE_GRAD_V, n, form.has_grad_v ? n : 0);
    add_input(plan, TILE_S);
    add_input(plan, TILE_V);
    add_cotangent(plan, TILE_GRAD_LEFT);
    add_input_as(plan, TILE_GRAD_S, DIRECT);
    add_cotangent(plan, TILE_GRAD_V);
    add_output(plan, TILE_U);
    if (form.has_grad_u)
        overlay_tile(plan, TILE_OUTER, TILE_GRAD_LEFT, m, n);
    else
        place_tile(plan, TILE_OUTER, m, n);
    if (!form.has_grad_u && !form.has_grad_v)
        return;
    if (form.has_grad_v)
        place_result(plan, TILE_V_INNER, TILE_GRAD_V, n, n);
    place_tile(plan, TILE_INNER, cols, n);
    place_tile(plan, TILE_NOISE, cols, 1);
    place_tile(plan, TILE_U_LENGTHS, lengths_rows(m), m > LENGTH_SEGMENT ? cols : 0);
    place_tile(plan, TILE_V_LENGTHS, lengths_rows(n), n > LENGTH_SEGMENT ? n : 0);
    place_tile(plan, TILE_TRIALS, m, cols > n ? 3 : 0);
    add_thresholds(plan, NO_DIVISORS);
}

/* The given values may be in any order, so these are not the steps of ops/thresholds.h. No GPU
 * launches them one by one, so they can share `ties`. */
INLINE void judge_given_values(geometry_state *st) {
    const idx m = (idx)st->plan->form.m, n = value_count(st);
    const tile u = tile_named(st, TILE_U), v = tile_named(st, TILE_V);
    const tile lines = tile_named(st, TILE_LINES), taus = tile_named(st, TILE_TAUS);
    const lane *s = entry_of(st, TILE_S, 0);
    const tie_outlook ties = outlook_for(s, n, st->task->tie_rtol);
    if (begin_step(st, lines) && mask_needs(ties.by_own))
        FOR_OWN_ENTRIES(i, j, st, lines) {
            AT(lines, i, j) = line_rounding(i < n ? v : u, i < n ? i : i - n, s, n);
        }
    if (begin_step(st, taus))
        FOR_OWN_ENTRIES(i, j, st, taus) {
            AT(taus, i, j) = ties.common;
            if (mask_needs(ties.by_own))
                AT(taus, i, j) = own_threshold(u, v, s, i, lines.data, m, n, ties.widest);
        }
    if (begin_single_step(st) && (st->task->tie_rtol >= 0 || mask_needs(ties.by_own)))
        st->found.dropped =
            shows_lost_term(s, taus.data, entry_of(st, TILE_GRAD_S, 0), n, m > n, st->task);
}

/* Columns of at most one segment, whose lengths times `factor` are eps times those of others. */
typedef struct short_columns {
    tile x;
    real factor;
} short_columns;

INLINE lane length_of_column(short_columns of, idx j) {
    return strided_length(column_of(of.x, j), of.x.row_step, of.x.rows, of.factor);
}

INLINE lane length_of_segment(short_columns of, idx segment, idx j) {
    const idx first = segment * LENGTH_SEGMENT;
    of.x = tile_part(of.x, first, 0, at_most(of.x.rows - first, LENGTH_SEGMENT), of.x.cols);
    return length_of_column(of, j);
}

INLINE short_columns shorten_columns(geometry_state *st, int name, int lengths) {
    short_columns now = {tile_named(st, name), REAL_EPS};
    for (idx used = 0; now.x.rows > LENGTH_SEGMENT && now.x.cols > 0; used += now.x.rows) {
        const tile next = tile_part(tile_named(st, lengths), used, 0,
                                    (now.x.rows + LENGTH_SEGMENT - 1) / LENGTH_SEGMENT, now.x.cols);
        if (begin_step(st, next))
            FOR_OWN_ENTRIES(i, j, st, next) {
                AT(next, i, j) = length_of_segment(now, i, j);
            }
        now.x = next;
        now.factor = 1;
    }
    return now;
}

INLINE void measure_noise(geometry_state *st) {
    const short_columns of_u = shorten_columns(st, TILE_GRAD_LEFT, TILE_U_LENGTHS);
    const short_columns of_v = shorten_columns(st, TILE_GRAD_V, TILE_V_LENGTHS);
    const tile noise = tile_named(st, TILE_NOISE);
    if (begin_step(st, noise))
        FOR_OWN_ENTRIES(j, unused, st, noise) {
            lane sum = lane_zero();
            if (j < of_u.x.cols)
                sum = length_of_column(of_u, j);
            if (j < of_v.x.cols)
                sum = sum + length_of_column(of_v, j);
            AT(noise, j, 0) = sum;
        }
}

INLINE value_traits traits_at(const geometry_state *st, idx j) {
    const value_traits value = {*entry_of(st, TILE_S, j), *entry_of(st, TILE_TAUS, j),
                                *entry_of(st, TILE_NOISE, j)};
    return value;
}

/* Entry i of a x. For one column that takes a GPU far fewer instructions than `multiply`. */
INLINE lane row_times(tile a, idx i, tile x) {
    return inner_sum(&AT(a, i, 0), a.col_step, x.data, x.row_step, a.cols);
}

/* Leaves gZ' U below U' gU, and asks whether the loss depends on the basis of Z. */
INLINE void project_extra_columns(geometry_state *st) {
    const tile left = tile_named(st, TILE_LEFT), trials = tile_named(st, TILE_TRIALS);
    const idx m = left.rows, n = value_count(st), extra = left.cols - n;
    const tile z = tile_part(left, 0, n, m, extra);
    const tile grad_z = tile_part(tile_named(st, TILE_GRAD_LEFT), 0, n, m, extra);
    multiply(st, tile_part(tile_named(st, TILE_INNER), n, 0, extra, n), PRODUCT_SET,
             tile_transposed(grad_z), tile_named(st, TILE_U));
    const tile x = tile_part(trials, 0, 0, extra, 1);
    if (begin_step(st, x))
        FOR_OWN_ENTRIES(i, j, st, x) {
            AT(x, i, j) = trial_entry(i);
        }
    const tile grad_z_x = tile_part(trials, 0, 1, m, 1), z_x = tile_part(trials, 0, 2, m, 1);
    if (begin_step(st, z_x))
        FOR_OWN_ENTRIES(i, j, st, z_x) {
            AT(grad_z_x, i, j) = row_times(grad_z, i, x);
            AT(z_x, i, j) = row_times(z, i, x);
        }
    if (!begin_step(st, x))
        return;
    lane all_noise = lane_zero();
    for (idx j = n; j < left.cols; j++)
        all_noise = all_noise + *entry_of(st, TILE_NOISE, j);
    FOR_OWN_ENTRIES(i, unused, st, x) {
        st->found.dropped =
            st->found.dropped | depends_on_basis(row_times(tile_transposed(z), i, grad_z_x),
                                                 row_times(tile_transposed(grad_z), i, z_x),
                                                 *entry_of(st, TILE_NOISE, n + i), all_noise, extra,
                                                 st->task);
    }
}

/* Turns gU into (gU - U U' gU - Z gZ' U) / S. */
INLINE void divide_outside_part(geometry_state *st) {
    const tile outer = tile_named(st, TILE_OUTER);
    multiply(st, outer, PRODUCT_SUBTRACT, tile_named(st, TILE_LEFT), tile_named(st, TILE_INNER));
    if (!begin_step(st, outer))
        return;
    const lane ratio = alarm_ratio(st->task->cotangent_type);
    FOR_OWN_ENTRIES(i, j, st, outer) {
        const value_traits value = traits_at(st, j);
        AT(outer, i, j) = outside_term(AT(outer, i, j), value.s, value.tau, ratio * value.noise,
                                       &st->found.dropped);
    }
}

/* The body of the step from U' gU to C. */
INLINE void svd_coefficients(geometry_state *st, tile c) {
    const geometry_form form = st->plan->form;
    const tile v_inner = tile_named(st, TILE_V_INNER);
    FOR_OWN_DIAGONAL(j, st, c.cols) {
        AT(c, j, j) = *entry_of(st, TILE_GRAD_S, j);
    }
    FOR_OWN_PAIRS(i, j, st, c.cols) {
        entry_pair of_u = {lane_zero(), lane_zero()}, of_v = of_u;
        if (form.has_grad_u)
            of_u = pair_at(c, i, j);
        if (form.has_grad_v)
            of_v = pair_at(v_inner, i, j);
        set_pair(c, i, j,
                 pair_coefficients(of_u, of_v, traits_at(st, i), traits_at(st, j), st->task,
                                   &st->found.dropped));
    }
}

/* Leaves gA V in TILE_OUTER. */
INLINE void gradient_times_v(geometry_state *st) {
    const geometry_form form = st->plan->form;
    const idx n = value_count(st);
    const tile outer = tile_named(st, TILE_OUTER);
    const tile c = tile_part(tile_named(st, TILE_INNER), 0, 0, n, n);
    const bool has_outside = form.has_grad_u && form.m > form.n;
    judge_given_values(st);
    measure_noise(st);
    if (form.has_grad_v)
        multiply(st, tile_named(st, TILE_V_INNER), PRODUCT_SET, transpose_of(st, TILE_V),
                 tile_named(st, TILE_GRAD_V));
    if (form.has_grad_u)
        multiply(st, c, PRODUCT_SET, transpose_of(st, TILE_U), outer);
    if (form.is_full)
        project_extra_columns(st);
    if (has_outside)
        divide_outside_part(st);
    if (begin_step(st, c))
        svd_coefficients(st, c);
    multiply(st, outer, has_outside ? PRODUCT_ADD : PRODUCT_SET, tile_named(st, TILE_U), c);
}

/* Where only the values have a cotangent, gA V is U diag(gs), with the same bits. */
INLINE void svd_backward(geometry_state *st) {
    if (st->plan->form.has_grad_u || st->plan->form.has_grad_v) {
        gradient_times_v(st);
        multiply(st, tile_named(st, TILE_U), PRODUCT_SET, tile_named(st, TILE_OUTER),
                 transpose_of(st, TILE_V));
    } else {
        compose(st, TILE_U, TILE_U, TILE_GRAD_S, TILE_V, TILE_OUTER);
    }
}

#endif
