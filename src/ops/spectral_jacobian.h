/* The whole Jacobian of the map of ops/spectral.h. Row (i, j) is the gradient of Y_ij, for which
 * B_ab = U_ia V_jb.
 *
 * In the orthonormal basis that the factors give, the Jacobian is diagonal but for one block:
 *
 *     U diag(p) V'                              P, on the vectors p
 *     U (e_a e_b' + e_b e_a') V' / sqrt(2)      the quotient over the gap of values a and b
 *     U (e_a e_b' - e_b e_a') V' / sqrt(2)      that over their sum
 *     z v_b', for a z orthogonal to U           f_b / s_b
 *
 * So the nearest positive semidefinite one has the nearest such P, and no negative quotient (Smith,
 * de Goes and Kim, "Analytic eigensystems for isotropic distortion energies", 2019). */
#ifndef BSVD_OPS_SPECTRAL_JACOBIAN_H
#define BSVD_OPS_SPECTRAL_JACOBIAN_H

#include "factor/eigh.h"
#include "ops/spectral.h"

enum {
    TILE_JACOBIAN = SPECTRAL_TILES_END,
    TILE_QUOTIENTS,   /* the weights in C_ab, for a < b, of B_ab at (a, b) and of B_ba at (b, a);
                         and f_b / s_b on the diagonal */
    TILE_SLOPE_BLOCK, /* sym(P), on its way to being diagonal */
    TILE_SLOPE_AXES   /* its eigenvectors */
};

CONSTEXPR void plan_jacobian(geometry_plan *plan) {
    const geometry_form form = plan->form;
    const int64_t block = form.coupled ? form.n : 0;
    place_factors(plan);
    add_input(plan, TILE_S);
    add_input(plan, TILE_V);
    add_values(plan);
    add_slopes(plan);
    add_thresholds(plan, EVERY_GAP);
    place_tile(plan, TILE_QUOTIENTS, form.n, form.n);
    place_tile(plan, TILE_SLOPE_BLOCK, block, block);
    place_tile(plan, TILE_SLOPE_AXES, block, block);
    place_tile(plan, TILE_JACOBIAN, form.m * form.n, form.m * form.n);
    add_output(plan, TILE_JACOBIAN);
}

INLINE lane positive_part(lane x) { return lane_keep(mask_not(lane_less(x, lane_zero())), x); }

/* A quotient as an eigenvalue of the result. One that tends to minus infinity, as in a collapsed
 * element, projects to zero, and then no term is lost. */
INLINE lane jacobian_eigenvalue(geometry_state *st, secant of) {
    if (!st->task->projects) {
        st->found.dropped = st->found.dropped | of.jumps;
        return of.value;
    }
    st->found.dropped = st->found.dropped | (of.jumps & mask_not(of.falls));
    return lane_keep(mask_not(of.jumps & of.falls), positive_part(of.value));
}

INLINE void find_quotients(geometry_state *st) {
    const tile weights = tile_named(st, TILE_QUOTIENTS);
    if (!begin_step(st, weights))
        return;
    FOR_OWN_ENTRIES(a, b, st, weights) {
        if (a == b && st->plan->form.m > st->plan->form.n)
            AT(weights, b, b) = jacobian_eigenvalue(st, quotient_over_value(st, b));
        if (a >= b)
            continue;
        const lane even = jacobian_eigenvalue(st, quotient_over_gap(st, a, b));
        const lane odd = jacobian_eigenvalue(st, quotient_over_sum(st, a, b));
        AT(weights, a, b) = midpoint(even, odd);
        AT(weights, b, a) = midpoint(even, -odd);
    }
}

/* Leaves the eigenvalues of sym(P) on the diagonal of its tile. No status could tell of a sweep
 * limit here, so it takes one that finite input does not reach. */
INLINE void diagonalise_slopes(const geometry_state *st) {
    const tile block = tile_named(st, TILE_SLOPE_BLOCK), axes = tile_named(st, TILE_SLOPE_AXES);
    UNROLL_IF_FIXED
    for (idx b = 0; b < block.cols; b++) {
        UNROLL_IF_FIXED
        for (idx a = 0; a < block.rows; a++) {
            AT(block, a, b) = midpoint(slope_at(st, a, b), slope_at(st, b, a));
            AT(axes, a, b) = lane_set(a == b ? 1 : 0);
        }
    }
    const scaling scale = scale_symmetric(team_of_one(), block).scale;
    const symmetric_work work = {block, axes, true, 1, 0, NULL};
    sweep_symmetric(team_of_one(), work, default_sweep_limit(block.cols));
    UNROLL_IF_FIXED
    for (idx a = 0; a < block.rows; a++)
        AT(block, a, a) = unscaled(scale, AT(block, a, a));
}

INLINE lane projected_slope(const geometry_state *st, idx a, idx b) {
    if (!st->plan->form.coupled)
        return positive_part(slope_at(st, a, a));
    const tile block = tile_named(st, TILE_SLOPE_BLOCK), axes = tile_named(st, TILE_SLOPE_AXES);
    lane sum = lane_zero();
    UNROLL_IF_FIXED
    for (idx e = 0; e < block.cols; e++)
        sum = lane_fma(AT(axes, a, e) * AT(axes, b, e), positive_part(AT(block, e, e)), sum);
    return sum;
}

INLINE void project_slopes(geometry_state *st) {
    const tile slopes = tile_named(st, TILE_SLOPES);
    if (st->plan->form.coupled && begin_single_step(st) && st->task->projects)
        diagonalise_slopes(st);
    if (begin_step(st, slopes) && st->task->projects)
        FOR_OWN_ENTRIES(a, b, st, slopes) {
            AT(slopes, a, b) = projected_slope(st, a, b);
        }
}

/* C_ab in the gradient of Y_ij. */
INLINE lane entry_coefficient(const geometry_state *st, idx i, idx j, idx a, idx b) {
    const tile u = tile_named(st, TILE_U), v = tile_named(st, TILE_V);
    if (a != b) {
        const entry_pair weights =
            pair_at(tile_named(st, TILE_QUOTIENTS), a < b ? a : b, a < b ? b : a);
        return lane_fma(weights.upper, AT(u, i, a) * AT(v, j, b),
                        weights.lower * (AT(u, i, b) * AT(v, j, a)));
    }
    if (!st->plan->form.coupled)
        return AT(u, i, b) * AT(v, j, b) * slope_at(st, b, b);
    lane sum = lane_zero();
    UNROLL_IF_FIXED
    for (idx e = 0; e < v.cols; e++)
        sum = lane_fma(AT(u, i, e) * AT(v, j, e), slope_at(st, e, b), sum);
    return sum;
}

/* Entry (i, k) of I - U U'. */
INLINE lane outside_projector(tile u, idx i, idx k) {
    lane sum = lane_set(i == k ? 1 : 0);
    UNROLL_IF_FIXED
    for (idx a = 0; a < u.cols; a++)
        sum = lane_fma(-AT(u, i, a), AT(u, k, a), sum);
    return sum;
}

/* Where entry (i, j) of the tall matrix comes among the caller's entries, row by row. */
INLINE idx entry_number(const geometry_state *st, idx i, idx j) {
    return st->plan->form.wide ? j * (idx)st->plan->form.m + i : i * value_count(st) + j;
}

/* Row k of the gradient of Y_ij, as row k of gA V times V'. */
INLINE void find_gradient_row(const geometry_state *st, idx i, idx j, idx k) {
    const tile u = tile_named(st, TILE_U), v = tile_named(st, TILE_V);
    const tile jacobian = tile_named(st, TILE_JACOBIAN);
    const bool is_tall = u.rows > u.cols;
    const lane outside = is_tall ? outside_projector(u, i, k) : lane_zero();
    UNROLL_IF_FIXED
    for (idx b = 0; b < v.cols; b++) {
        lane sum = lane_zero();
        if (is_tall)
            sum = outside * AT(v, j, b) * AT(tile_named(st, TILE_QUOTIENTS), b, b);
        UNROLL_IF_FIXED
        for (idx a = 0; a < v.cols; a++)
            sum = lane_fma(AT(u, k, a), entry_coefficient(st, i, j, a, b), sum);
        UNROLL_IF_FIXED
        for (idx l = 0; l < v.rows; l++) {
            lane *entry = &AT(jacobian, entry_number(st, i, j), entry_number(st, k, l));
            *entry = lane_fma(sum, AT(v, l, b), b > 0 ? *entry : lane_zero());
        }
    }
}

INLINE void spectral_jacobian(geometry_state *st) {
    const tile jacobian = tile_named(st, TILE_JACOBIAN);
    const idx n = value_count(st);
    find_rounding_of_f(st);
    find_quotients(st);
    project_slopes(st);
    /* An entry of this step is a row of A, and an entry of Y. */
    const tile rows = tile_part(jacobian, 0, 0, n > 0 ? (idx)st->plan->form.m : 0, jacobian.cols);
    if (begin_step(st, rows))
        FOR_OWN_ENTRIES(k, entry, st, rows) {
            find_gradient_row(st, entry / n, entry % n, k);
        }
    if (begin_step(st, jacobian) && st->task->projects)
        mirror_own_entries(st, jacobian);
}

#endif
