/* The gradient of a symmetric A = V diag(w) V', from given factors. With B = V' gV:
 *
 *     gA = V C V',   C_ii = gw_i,   C_ij = skew(B)_ij / (w_j - w_i)
 *
 * The tie rule, the noise rule and the alarms are those of ops/gradient_terms.h. */
#ifndef BSVD_OPS_EIGH_BACKWARD_H
#define BSVD_OPS_EIGH_BACKWARD_H

#include "ops/symmetric.h"

enum {
    TILE_GRAD_W = OWN_TILES,
    TILE_VECTOR_NOISE /* eps times the length of each column of gV */
};

/* gV arrives in TILE_OUTER. */
CONSTEXPR void plan_eigh_backward(geometry_plan *plan) {
    place_symmetric_map(plan);
    place_tile(plan, TILE_GRAD_W, plan->form.n, 1);
    add_input_as(plan, TILE_GRAD_W, DIRECT);
    if (!plan->form.has_grad_v)
        return;
    place_tile(plan, TILE_VECTOR_NOISE, plan->form.n, 1);
    add_cotangent(plan, TILE_OUTER);
}

/* A loss of V f(w) V' has no cotangents on the vectors where f is zero, so only gw can show that a
 * term is lost between equal values. It tells them apart, or they are zero and it is not. */
INLINE mask values_show_lost_term(const geometry_state *st, idx i, idx j) {
    const lane of_i = *entry_of(st, TILE_GRAD_W, i), of_j = *entry_of(st, TILE_GRAD_W, j);
    const lane alarm =
        alarm_ratio(st->task->cotangent_type) * lane_set(REAL_EPS) * st->largest[DIRECT];
    const mask is_zero = lane_equal(value_at(st, i), lane_zero());
    return lane_equal(value_at(st, i), value_at(st, j)) &
           (lane_less(alarm, lane_abs(of_i - of_j)) | (is_zero & lane_less(alarm, lane_abs(of_i))));
}

/* C_ij. At a tie, a loss of V f(w) V' sends the same gV whatever the slope of f. A term in that
 * slope times sym(B)_ij is then missing, unless w has no cotangent or `slope_counts` is false. */
INLINE lane eigh_coefficient(geometry_state *st, idx i, idx j, entry_pair b, mask slope_counts) {
    const lane w_i = value_at(st, i), w_j = value_at(st, j), tau = own_tau(st, i, j);
    const lane noise = *entry_of(st, TILE_VECTOR_NOISE, i) + *entry_of(st, TILE_VECTOR_NOISE, j);
    const lane alarm = alarm_ratio(st->task->cotangent_type) * noise;
    const lane skew = midpoint(b.upper, -b.lower), half_gap = midpoint(w_j, -w_i);
    const mask is_noise = lane_at_most(lane_abs(skew), noise);
    if (st->task->has_all) {
        const lane blur = lane_keep(is_noise, lane_set(BLURRED_GAP) * lane_abs(midpoint(w_i, w_j)));
        const mask unseen = mask_not(is_apart(half_gap, lane_max(tau, blur)));
        const mask lost = values_show_lost_term(st, i, j) |
                          (unseen & lane_less(alarm, lane_abs(midpoint(b.upper, b.lower))));
        st->found.dropped = st->found.dropped | (lost & slope_counts);
    }
    const lane term = pair_term(skew, half_gap, tau, alarm, &st->found.dropped);
    return st->task->noise_rule ? lane_keep(mask_not(is_noise), term) : term;
}

INLINE void find_vector_noise(geometry_state *st) {
    const tile grad_v = tile_named(st, TILE_OUTER), noise = tile_named(st, TILE_VECTOR_NOISE);
    if (begin_step(st, noise))
        FOR_OWN_ENTRIES(j, unused, st, noise) {
            AT(noise, j, 0) =
                strided_length(column_of(grad_v, j), grad_v.row_step, grad_v.rows, REAL_EPS);
        }
}

INLINE void find_eigh_coefficients(geometry_state *st) {
    find_eigenvalue_thresholds(st);
    find_vector_noise(st);
    const tile c = project_on_u(st);
    if (begin_step(st, c)) {
        FOR_OWN_DIAGONAL(j, st, c.cols) {
            AT(c, j, j) = *entry_of(st, TILE_GRAD_W, j);
        }
        FOR_OWN_PAIRS(i, j, st, c.cols) {
            AT(c, j, i) = AT(c, i, j) =
                eigh_coefficient(st, i, j, pair_at(c, i, j), mask_not(mask_none()));
        }
    }
}

/* Where only the values have a cotangent, V C is V diag(gw), with the same bits. */
INLINE void eigh_backward(geometry_state *st) {
    if (st->plan->form.has_grad_v) {
        find_eigh_coefficients(st);
        assemble_gradient(st);
    } else {
        compose(st, TILE_X, TILE_V, TILE_GRAD_W, TILE_V, TILE_OUTER);
    }
    mirror_upper_triangle(st, TILE_X);
}

#endif
