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

#include "ops/maps.h"

enum {
    TILE_VALUES = OWN_TILES, /* f(s) */
    TILE_ROUNDING,           /* that of f(s) */
    TILE_SLOPES,
    TILE_GRAD_VALUES
};

CONSTEXPR void plan_spectral(geometry_plan *plan) {
    const geometry_form form = plan->form;
    place_composed_map(plan);
    place_tile(plan, TILE_VALUES, form.n, 1);
    if (form.backward)
        add_input(plan, TILE_S);
    add_input(plan, TILE_V);
    add_input(plan, TILE_VALUES);
    if (!form.backward)
        return;
    place_tile(plan, TILE_ROUNDING, form.n, 1);
    place_tile(plan, TILE_SLOPES, form.n, form.coupled ? form.n : 1);
    place_tile(plan, TILE_GRAD_VALUES, form.n, 1);
    add_thresholds(plan, EVERY_GAP);
    add_input(plan, TILE_SLOPES);
    add_cotangent(plan, TILE_X);
    add_output(plan, TILE_GRAD_VALUES);
}

INLINE void spectral_forward(geometry_state *st) { compose_map(st, TILE_VALUES); }

INLINE lane slope_at(const geometry_state *st, idx i, idx j) {
    if (st->plan->form.coupled)
        return AT(tile_named(st, TILE_SLOPES), i, j);
    return i == j ? *entry_of(st, TILE_SLOPES, i) : lane_zero();
}

/* How far rounding can move f_i, on the way from S and at the end. */
INLINE lane rounding_of_f(const geometry_state *st, idx i) {
    const lane few_eps = lane_set(4 * REAL_EPS);
    lane sum = few_eps * lane_abs(*entry_of(st, TILE_VALUES, i));
    if (!st->plan->form.coupled)
        return lane_fma(few_eps * lane_abs(slope_at(st, i, i)), lane_abs(value_at(st, i)), sum);
    UNROLL_IF_FIXED
    for (idx j = 0; j < value_count(st); j++)
        sum = lane_fma(few_eps * lane_abs(slope_at(st, i, j)), lane_abs(value_at(st, j)), sum);
    return sum;
}

/* A quotient by its halves, which cannot overflow. */
typedef struct difference {
    lane half_rise, half_run, limit;
    lane hidden_rounding; /* what f may have lost on the way, which its value does not show */
} difference;

INLINE mask are_close(lane x, lane y) {
    return lane_less(lane_abs(x - y), lane_set(BY_PRECISION(0x1p-8F, 0x1p-18)) * lane_abs(x));
}

/* An f such as log(1 + s) or exp(s) - 1 rounds a small s to the digits of 1, and one such as
 * 100 log(1 + s / 100) loses digits of its own: up to half of them count as rounding. That is
 * allowed for only where the values and the slopes are so close that the limit has most digits
 * anyway. */
INLINE lane rounding_inside_f(const geometry_state *st, idx i, idx j) {
    const lane slope = slope_at(st, i, i) - slope_at(st, i, j);
    const lane size =
        lane_min(lane_abs(*entry_of(st, TILE_VALUES, i)), lane_abs(slope * value_at(st, i)));
    return lane_keep(are_close(value_at(st, i), value_at(st, j)) &
                         are_close(slope, slope_at(st, j, j) - slope_at(st, j, i)),
                     lane_fma(lane_set(HALF_THE_DIGITS * REAL_EPS), size,
                              lane_set(16 * REAL_EPS) * lane_abs(slope)));
}

/* `x` times a quotient of values i and j. At a tie whose limit does not explain the rise, f has a
 * jump. */
INLINE lane times_difference(geometry_state *st, lane x, idx i, idx j, difference of, lane alarm) {
    const lane misfit = lane_abs(lane_fma(-of.limit, of.half_run, of.half_rise));
    const lane rounding =
        lane_max(*entry_of(st, TILE_ROUNDING, i), *entry_of(st, TILE_ROUNDING, j)) +
        of.hidden_rounding;
    const mask tied = mask_not(is_apart(of.half_run, tau_of(st, i, j, 0)));
    st->found.dropped =
        st->found.dropped | (tied & lane_less(rounding + *entry_of(st, TILE_ROUNDING, 0), misfit) &
                             lane_less(alarm, lane_abs(x)));
    const lane quotient = of.half_rise / lane_select(tied, lane_one(), of.half_run);
    return x * lane_select(tied | lane_at_most(misfit + misfit, rounding), of.limit, quotient);
}

INLINE entry_pair spectral_pair(geometry_state *st, idx i, idx j, entry_pair b, lane alarm) {
    const lane s_i = value_at(st, i), s_j = value_at(st, j);
    const lane f_i = *entry_of(st, TILE_VALUES, i), f_j = *entry_of(st, TILE_VALUES, j);
    const lane own = midpoint(slope_at(st, i, i), slope_at(st, j, j));
    const lane cross = midpoint(slope_at(st, i, j), slope_at(st, j, i));
    const difference even = {midpoint(f_i, -f_j), midpoint(s_i, -s_j), own - cross,
                             rounding_inside_f(st, i, j)};
    const difference odd = {midpoint(f_i, f_j), midpoint(s_i, s_j), own + cross, lane_zero()};
    return pair_of(times_difference(st, midpoint(b.upper, b.lower), i, j, even, alarm),
                   times_difference(st, midpoint(b.upper, -b.lower), i, j, odd, alarm));
}

INLINE lane spectral_outside(geometry_state *st, idx j, lane x, lane alarm) {
    const lane half = lane_set((real)0.5);
    const difference from_zero = {half * *entry_of(st, TILE_VALUES, j), half * value_at(st, j),
                                  slope_at(st, j, j), lane_zero()};
    return times_difference(st, x, j, j, from_zero, alarm);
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
    const tile rounding = tile_named(st, TILE_ROUNDING);
    const tile grad_values = tile_named(st, TILE_GRAD_VALUES);
    const lane alarm = alarm_level(st, st->largest[0]);
    if (begin_step(st, rounding))
        FOR_OWN_ENTRIES(i, j, st, rounding) {
            AT(rounding, i, j) = rounding_of_f(st, i);
        }
    const tile outer = cotangent_times_v(st), c = project_on_u(st);
    if (begin_outside_step(st))
        FOR_OWN_ENTRIES(i, j, st, outer) {
            AT(outer, i, j) = spectral_outside(st, j, AT(outer, i, j), alarm);
        }
    if (begin_step(st, grad_values))
        FOR_OWN_ENTRIES(i, j, st, grad_values) {
            AT(grad_values, i, j) = AT(c, i, i);
        }
    if (begin_step(st, c))
        FOR_OWN_ENTRIES(i, j, st, c) {
            if (i == j)
                AT(c, j, j) = spectral_diagonal(st, j);
            else if (i < j)
                set_pair(c, i, j, spectral_pair(st, i, j, pair_at(c, i, j), alarm));
        }
    assemble_gradient(st);
}

#endif
