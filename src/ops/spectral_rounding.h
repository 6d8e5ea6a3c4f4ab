/* How far rounding may have moved the values of spectral's f, judged from them and its slopes.
 *
 * A careful f is right to a few eps of its value and of s times its slope. One that passes through
 * a larger number, as log(1 + s) and exp(s) - 1 do, loses more, and its values then misfit its
 * slopes. But so do those of s + 1e-8, or of a threshold at any scale. So a misfit counts as
 * rounding only if it bears a mark of rounding. */
#ifndef BSVD_OPS_SPECTRAL_ROUNDING_H
#define BSVD_OPS_SPECTRAL_ROUNDING_H

#include "ops/maps.h"

enum {
    TILE_VALUES = OWN_TILES, /* f(s) */
    TILE_ROUNDING,           /* that of f(s) */
    TILE_SLOPES,
    TILE_GRAD_VALUES,
    SPECTRAL_TILES_END
};

#define FEW_EPS (4 * REAL_EPS)

INLINE lane f_at(const geometry_state *st, idx i) { return *entry_of(st, TILE_VALUES, i); }

INLINE lane slope_at(const geometry_state *st, idx i, idx j) {
    if (st->plan->form.coupled)
        return AT(tile_named(st, TILE_SLOPES), i, j);
    return i == j ? *entry_of(st, TILE_SLOPES, i) : lane_zero();
}

/* That of f_i, as values i and j move apart. */
INLINE lane slope_across(const geometry_state *st, idx i, idx j) {
    return slope_at(st, i, i) - slope_at(st, i, j);
}

INLINE mask is_nonzero(lane x) { return lane_less(lane_zero(), lane_abs(x)); }

INLINE mask are_close(lane x, lane y) {
    return lane_less(lane_abs(x - y), lane_set(BY_PRECISION(0x1p-8F, 0x1p-18)) * lane_abs(x));
}

/* Whether a small x is a multiple of eps / 2, as any difference from 1 is. */
INLINE mask is_on_grid(lane x, lane slack) {
    const lane size = lane_abs(x), half = lane_set((real)0.5);
    return lane_at_most(lane_abs(size + half - half - size), slack);
}

/* Whether x has more than four bits. Exact results of shorter numbers are on the grid too. */
INLINE mask is_long(lane x) {
    const real_bits low = ((real_bits)1 << (BY_PRECISION(FLT_MANT_DIG, DBL_MANT_DIG) - 4)) - 1;
    return mask_not(lane_equal(x, lane_of(bits_of(x) & ~low)));
}

/* Or on that of a difference from 1 / 2. */
INLINE mask both_on_grid(const geometry_state *st, idx i, idx j) {
    const lane f_i = f_at(st, i), f_j = f_at(st, j);
    return is_on_grid(f_i + f_i, lane_zero()) & is_on_grid(f_j + f_j, lane_zero()) &
           (is_long(value_at(st, i)) | is_long(value_at(st, j)));
}

/* How far from the grid a passage through 1 can leave x. A bend, as of a logarithm, moves it by its
 * square. */
INLINE lane grid_slack(lane x, mask may_bend) {
    return lane_abs(x) * (lane_keep(may_bend, lane_abs(x)) + lane_set(FEW_EPS / 2));
}

/* Whether f_i is what a passage through 1 leaves of `linear`, in the unit of 1 or of its slope.
 * Then f is nearly straight and on the grid at every small value. */
INLINE mask has_passed_one(const geometry_state *st, idx i, lane linear, bool per_slope) {
    const lane slope = slope_at(st, i, i), unit = per_slope ? slope : lane_one();
    const lane x = f_at(st, i) / unit, exact = linear / unit;
    mask found = lane_less(x * x, lane_set(REAL_EPS / 4)), may_bend = is_long(slope);
    UNROLL_IF_FIXED
    for (idx j = 0; j < value_count(st); j++) {
        const lane other = slope_at(st, j, j), y = f_at(st, j) / (per_slope ? other : lane_one());
        const mask is_small = lane_less(y * y, lane_set(FEW_EPS)) & is_nonzero(other);
        const mask is_far = lane_less(lane_set(4 * FEW_EPS), lane_abs(x - y));
        found = found & (mask_not(is_small) |
                         (are_close(other, slope) & is_on_grid(y, grid_slack(y, is_long(other)))));
        may_bend = may_bend & mask_not(is_far & lane_equal(other, slope));
    }
    const lane slack = grid_slack(x, may_bend), misfit = lane_abs(x - exact);
    const mask is_rounded = lane_at_most(lane_abs(x - (lane_one() + exact - lane_one())), slack);
    const mask moves_one = lane_less(lane_set(REAL_EPS / 8), lane_abs(exact));
    return found & moves_one & is_nonzero(slope) & is_on_grid(x, slack) & lane_less(slack, misfit) &
           lane_less(misfit, lane_set(FEW_EPS / 2)) & (is_long(value_at(st, i)) | is_rounded);
}

/* The loss that f_i shows against `linear`, which is what its slopes make of S. A tiny value may
 * also be lost whole. */
INLINE lane loss_near_zero(const geometry_state *st, idx i, lane linear, lane usual) {
    const lane f = f_at(st, i), misfit = lane_abs(f - linear), few_eps = lane_set(FEW_EPS);
    const lane per_slope = few_eps * lane_abs(slope_at(st, i, i));
    const mask is_zero = lane_equal(f, lane_zero());
    const mask is_lost = is_zero & lane_less(misfit, lane_set(16) * per_slope);
    const mask misfits = lane_less(usual, misfit) & lane_less(misfit, few_eps + per_slope);
    lane loss = lane_zero();
    if (mask_needs(misfits))
        loss = lane_max(lane_keep(has_passed_one(st, i, linear, false), few_eps),
                        lane_keep(has_passed_one(st, i, linear, true), per_slope));
    return lane_select(is_lost, misfit + misfit, lane_keep(misfits & mask_not(is_zero), loss));
}

/* The loss that the misfit between f_i and f_j shows, if it is more than an inflection would leave.
 * One mark is that both are on the grid. The other is that f is nearly
 * straight from zero to values of one sign, and yet the quotient is not between the slopes. Then f
 * has not moved at all, or has rounded s to the digits of the distance over which its slope
 * doubles, as c log(1 + s / c) rounds it to those of c. */
INLINE lane loss_across_gap(const geometry_state *st, idx i, idx j, lane usual, lane intercept) {
    const lane s_i = value_at(st, i), s_j = value_at(st, j), few_eps = lane_set(FEW_EPS);
    const lane p_i = slope_across(st, i, j), p_j = slope_across(st, j, i), steep = lane_abs(p_i);
    const lane f_i = f_at(st, i), f_j = f_at(st, j), rise = f_i - f_j;
    const lane linear = midpoint(p_i, p_j) * (s_i - s_j);
    const lane misfit = lane_abs(rise - linear), bend = lane_abs(p_i - p_j);
    const lane most = lane_set(HALF_THE_DIGITS * REAL_EPS) * steep;
    const lane of_j = few_eps * (lane_abs(f_j) + lane_abs(p_j * s_j));
    const lane run = lane_abs(s_i - s_j), of_inflection = lane_set(64) * run * run * run * steep;
    const mask misfits =
        lane_less(usual + of_j + of_inflection, misfit) & lane_less(misfit, few_eps + most);
    if (!mask_needs(misfits))
        return lane_zero();
    const mask on_grid = both_on_grid(st, i, j) & lane_less(few_eps, steep);
    const idx last = value_count(st) - 1;
    const mask is_bent = mask_not(lane_equal(slope_at(st, 0, 0), slope_at(st, last, last)));
    const lane change = lane_max(bend / steep, lane_keep(is_bent, lane_set(REAL_EPS)));
    const lane by_bend = few_eps * lane_max(lane_abs(rise), lane_abs(linear)) / change;
    const lane if_straight =
        lane_select(lane_equal(rise, lane_zero()), lane_min(lane_set(16) * misfit, most), by_bend);
    const lane of_curvature =
        lane_fma(few_eps, steep, bend) * lane_abs(s_i) * (lane_abs(s_i) / run);
    const mask is_straight =
        are_close(p_i, p_j) & lane_at_most(intercept, if_straight + if_straight + of_curvature) &
        lane_at_most(if_straight, most) & lane_less(bend * run, misfit + misfit) &
        lane_at_most(run, lane_abs(s_i + s_j));
    const lane loss =
        lane_max(lane_keep(on_grid, few_eps),
                 lane_keep(is_straight, lane_min(if_straight, lane_set(16) * misfit)));
    return lane_keep(misfits & lane_at_most(misfit, loss), loss);
}

INLINE lane rounding_of_f(const geometry_state *st, idx i) {
    const lane few_eps = lane_set(FEW_EPS);
    lane usual = few_eps * lane_abs(f_at(st, i)), linear = lane_zero();
    UNROLL_IF_FIXED
    for (idx j = 0; j < value_count(st); j++) {
        if (j != i && !st->plan->form.coupled)
            continue;
        usual = lane_fma(few_eps * lane_abs(slope_at(st, i, j)), lane_abs(value_at(st, j)), usual);
        linear = lane_fma(slope_at(st, i, j), value_at(st, j), linear);
    }
    lane loss = loss_near_zero(st, i, linear, usual);
    UNROLL_IF_FIXED
    for (idx j = 0; j < value_count(st); j++)
        if (j != i)
            loss = lane_max(loss, loss_across_gap(st, i, j, usual, lane_abs(f_at(st, i) - linear)));
    return usual + loss;
}

INLINE void find_rounding_of_f(geometry_state *st) {
    const tile rounding = tile_named(st, TILE_ROUNDING);
    if (begin_step(st, rounding))
        FOR_OWN_ENTRIES(i, j, st, rounding) {
            AT(rounding, i, j) = rounding_of_f(st, i);
        }
}

#endif
