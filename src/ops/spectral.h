/* The map of ops/maps.h for any f, from given factors, the values of f and its Jacobian
 * P_ij = df_i / ds_j.
 *
 * Each term of the gradient has a quotient, and a limit for where its divisor is zero:
 *
 *     (f_i - f_j) / (s_i - s_j)     (P_ii + P_jj - P_ij - P_ji) / 2
 *     (f_i + f_j) / (s_i + s_j)     (P_ii + P_jj + P_ij + P_ji) / 2
 *     f_i / s_i                     P_ii
 *
 * The quotient is the truth, but loses digits as its divisor shrinks. So the limit stands in for it
 * wherever the two agree to within that loss, and at a tie. */
#ifndef BSVD_OPS_SPECTRAL_H
#define BSVD_OPS_SPECTRAL_H

#include "ops/spectral_rounding.h"

CONSTEXPR void add_values(geometry_plan *plan) {
    place_tile(plan, TILE_VALUES, plan->form.n, 1);
    add_input(plan, TILE_VALUES);
}

CONSTEXPR void add_slopes(geometry_plan *plan) {
    const geometry_form form = plan->form;
    place_tile(plan, TILE_ROUNDING, form.n, 1);
    place_tile(plan, TILE_SLOPES, form.n, form.coupled ? form.n : 1);
    add_input(plan, TILE_SLOPES);
}

/* The operands of a backward that follow the values. */
CONSTEXPR void add_spectral_cotangent(geometry_plan *plan) {
    add_slopes(plan);
    add_cotangent(plan, TILE_X);
    place_tile(plan, TILE_GRAD_VALUES, plan->form.n, 1);
    add_output(plan, TILE_GRAD_VALUES);
}

CONSTEXPR void plan_spectral(geometry_plan *plan) {
    place_composed_map(plan);
    if (plan->form.backward)
        add_input(plan, TILE_S);
    add_input(plan, TILE_V);
    add_values(plan);
    if (!plan->form.backward)
        return;
    add_spectral_cotangent(plan);
    add_thresholds(plan, EVERY_GAP);
}

INLINE void spectral_forward(geometry_state *st) { compose_map(st, TILE_VALUES); }

/* That at the value of largest magnitude, which among eigenvalues is at either end. */
INLINE lane rounding_at_top(const geometry_state *st) {
    const lane first = *entry_of(st, TILE_ROUNDING, 0);
    if (!is_symmetric(st->plan->form))
        return first;
    return lane_max(first, *entry_of(st, TILE_ROUNDING, value_count(st) - 1));
}

/* A quotient by its halves, which cannot overflow. */
typedef struct difference {
    lane half_rise, half_run, limit;
    lane hidden_rounding; /* what f may have lost on the way, which its value does not show */
} difference;

/* An f may lose digits without a mark. Up to half of them count as rounding where the values and
 * the slopes are so close that the limit has most digits anyway. */
INLINE lane rounding_inside_f(const geometry_state *st, idx i, idx j) {
    const lane slope = slope_across(st, i, j);
    const lane size = lane_min(lane_abs(f_at(st, i)), lane_abs(slope * value_at(st, i)));
    return lane_keep(are_close(value_at(st, i), value_at(st, j)) &
                         are_close(slope, slope_across(st, j, i)),
                     lane_fma(lane_set(HALF_THE_DIGITS * REAL_EPS), size,
                              lane_set(16 * REAL_EPS) * lane_abs(slope)));
}

/* Between nearly opposite values a tiny f(0) does not cancel, so there a loss needs its mark. */
INLINE lane rounding_of_sum(const geometry_state *st, idx i, idx j) {
    const mask opposite = are_close(value_at(st, i), -value_at(st, j));
    if (!mask_needs(opposite))
        return lane_zero();
    const mask is_odd = lane_less(f_at(st, i) * f_at(st, j), lane_zero());
    return lane_keep(opposite & is_odd & both_on_grid(st, i, j), lane_set(FEW_EPS));
}

/* A quotient, or the limit that stands in for it. */
typedef struct secant {
    lane value;
    mask jumps; /* at a tie, the limit does not explain the rise */
    mask falls; /* the rise is negative, and the run is not */
} secant;

/* Of values i and j. */
INLINE secant quotient_of(const geometry_state *st, idx i, idx j, difference of) {
    const lane misfit = lane_abs(lane_fma(-of.limit, of.half_run, of.half_rise));
    const lane rounding =
        lane_max(*entry_of(st, TILE_ROUNDING, i), *entry_of(st, TILE_ROUNDING, j)) +
        of.hidden_rounding;
    const lane tau = is_symmetric(st->plan->form) ? own_tau(st, i, j) : tau_of(st, i, j, 0);
    const mask tied = mask_not(is_apart(of.half_run, tau));
    const lane ratio = of.half_rise / lane_select(tied, lane_one(), of.half_run);
    const secant found = {
        lane_select(tied | lane_at_most(misfit + misfit, rounding), of.limit, ratio),
        (mask)(tied & lane_less(rounding + rounding_at_top(st), misfit)),
        (mask)(lane_less(of.half_rise, lane_zero()) & lane_at_most(lane_zero(), of.half_run))};
    return found;
}

INLINE lane own_slopes(const geometry_state *st, idx i, idx j) {
    return midpoint(slope_at(st, i, i), slope_at(st, j, j));
}

INLINE lane cross_slopes(const geometry_state *st, idx i, idx j) {
    return midpoint(slope_at(st, i, j), slope_at(st, j, i));
}

INLINE secant quotient_over_gap(const geometry_state *st, idx i, idx j) {
    const difference even = {
        midpoint(f_at(st, i), -f_at(st, j)), midpoint(value_at(st, i), -value_at(st, j)),
        own_slopes(st, i, j) - cross_slopes(st, i, j), rounding_inside_f(st, i, j)};
    return quotient_of(st, i, j, even);
}

INLINE secant quotient_over_sum(const geometry_state *st, idx i, idx j) {
    const difference odd = {
        midpoint(f_at(st, i), f_at(st, j)), midpoint(value_at(st, i), value_at(st, j)),
        own_slopes(st, i, j) + cross_slopes(st, i, j), rounding_of_sum(st, i, j)};
    return quotient_of(st, i, j, odd);
}

INLINE secant quotient_over_value(const geometry_state *st, idx j) {
    const lane half = lane_set((real)0.5);
    const difference from_zero = {half * f_at(st, j), half * value_at(st, j), slope_at(st, j, j),
                                  lane_zero()};
    return quotient_of(st, j, j, from_zero);
}

/* Where f jumps, that drops a term, unless `x` is only rounding error. */
INLINE lane times_quotient(geometry_state *st, lane x, secant by, lane alarm) {
    st->found.dropped = st->found.dropped | (by.jumps & lane_less(alarm, lane_abs(x)));
    return x * by.value;
}

INLINE entry_pair spectral_pair(geometry_state *st, idx i, idx j, entry_pair b, lane alarm) {
    return pair_of(
        times_quotient(st, midpoint(b.upper, b.lower), quotient_over_gap(st, i, j), alarm),
        times_quotient(st, midpoint(b.upper, -b.lower), quotient_over_sum(st, i, j), alarm));
}

INLINE void find_grad_values(geometry_state *st, tile b) {
    const tile grad_values = tile_named(st, TILE_GRAD_VALUES);
    if (begin_step(st, grad_values))
        FOR_OWN_ENTRIES(i, j, st, grad_values) {
            AT(grad_values, i, j) = AT(b, i, i);
        }
}

/* C_jj, from the diagonal of B, which is the gradient of the values. */
INLINE lane spectral_diagonal(const geometry_state *st, idx j) {
    if (!st->plan->form.coupled)
        return *entry_of(st, TILE_GRAD_VALUES, j) * slope_at(st, j, j);
    lane sum = lane_zero();
    UNROLL_IF_FIXED
    for (idx i = 0; i < value_count(st); i++)
        sum = lane_fma(*entry_of(st, TILE_GRAD_VALUES, i), slope_at(st, i, j), sum);
    return sum;
}

INLINE void spectral_backward(geometry_state *st) {
    const lane alarm = alarm_level(st, st->largest[0]);
    find_rounding_of_f(st);
    const tile outer = cotangent_times_v(st), c = project_on_u(st);
    if (begin_outside_step(st))
        FOR_OWN_ENTRIES(i, j, st, outer) {
            AT(outer, i, j) =
                times_quotient(st, AT(outer, i, j), quotient_over_value(st, j), alarm);
        }
    find_grad_values(st, c);
    if (begin_step(st, c)) {
        FOR_OWN_DIAGONAL(j, st, c.cols) {
            AT(c, j, j) = spectral_diagonal(st, j);
        }
        FOR_OWN_PAIRS(i, j, st, c.cols) {
            set_pair(c, i, j, spectral_pair(st, i, j, pair_at(c, i, j), alarm));
        }
    }
    assemble_gradient(st);
}

#endif
