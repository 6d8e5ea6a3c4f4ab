/* The products of a map Y = U f(S) V' of a tall or square A, and of its gradient. With B = U' gY V:
 *
 *     gA = (U C + (gY V - U B) diag(q)) V',   q_i = f_i / s_i
 *     C_ii = the sum over j of B_jj df_j / ds_i
 *     C_ij = sym(B)_ij (f_j - f_i) / (s_j - s_i) + skew(B)_ij (f_j + f_i) / (s_j + s_i)
 *
 * The first quotient is known in closed form for the polar factor and the pseudo-inverse, and has a
 * limit otherwise. So equal values do no harm. Each operation has its own steps for q and C. */
#ifndef BSVD_OPS_MAPS_H
#define BSVD_OPS_MAPS_H

#include "ops/thresholds.h"

/* The tiles of a backward, from Y's cotangent to gA. */
CONSTEXPR void place_map_gradient(geometry_plan *plan) {
    const int64_t m = plan->form.m, n = plan->form.n;
    place_tile(plan, TILE_X, m, n);
    place_result(plan, TILE_OUTER, TILE_X, m, n);
    if (plan->style == IN_WARP && m > n)
        place_tile(plan, TILE_INNER, n, n);
    else
        overlay_tile(plan, TILE_INNER, TILE_X, n, n);
}

/* Adds A as the first input, and TILE_X as the first output: Y, or gA. A backward adds it as an
 * input too, for Y's cotangent. A forward must be done with U once it has Y. */
CONSTEXPR void place_map(geometry_plan *plan) {
    place_factors(plan);
    add_output(plan, TILE_X);
    if (plan->form.backward)
        place_map_gradient(plan);
    else
        place_result(plan, TILE_X, TILE_U, plan->form.m, plan->form.n);
}

/* The same for a forward that calls `compose_map`. */
CONSTEXPR void place_composed_map(geometry_plan *plan) {
    place_map(plan);
    if (!plan->form.backward)
        place_result(plan, TILE_SPARE, TILE_U, plan->form.m, plan->form.n);
}

/* out = left diag(values) right', by way of `spare`. */
INLINE void compose(geometry_state *st, int out, int left, int values, int right, int spare) {
    const tile scaled_left = tile_named(st, spare);
    if (begin_step(st, scaled_left))
        FOR_OWN_ENTRIES(i, j, st, scaled_left) {
            AT(scaled_left, i, j) = AT(tile_named(st, left), i, j) * *entry_of(st, values, j);
        }
    multiply(st, tile_named(st, out), PRODUCT_SET, scaled_left, transpose_of(st, right));
}

/* Y, from the tile of f(S). */
INLINE void compose_map(geometry_state *st, int values) {
    compose(st, TILE_X, TILE_U, values, TILE_V, TILE_SPARE);
}

/* U V', where f is 1. */
INLINE void multiply_factors(geometry_state *st, int out) {
    multiply(st, tile_named(st, out), PRODUCT_SET, tile_named(st, TILE_U),
             transpose_of(st, TILE_V));
}

/* A backward goes through the next four in order. This leaves gY V in TILE_OUTER, and returns it.
 */
INLINE tile cotangent_times_v(geometry_state *st) {
    const tile outer = tile_named(st, TILE_OUTER);
    multiply(st, outer, PRODUCT_SET, tile_named(st, TILE_X), tile_named(st, TILE_V));
    return outer;
}

/* Leaves B in TILE_INNER, and returns it. The operation turns it into C. */
INLINE tile project_on_u(geometry_state *st) {
    const tile inner = tile_named(st, TILE_INNER);
    multiply(st, inner, PRODUCT_SET, transpose_of(st, TILE_U), tile_named(st, TILE_OUTER));
    return inner;
}

/* If the matrix is tall, leaves gY V - U B in TILE_OUTER, and begins the step that multiplies its
 * columns by q. */
INLINE bool begin_outside_step(geometry_state *st) {
    const tile outer = tile_named(st, TILE_OUTER);
    if (st->plan->form.m == st->plan->form.n)
        return false;
    multiply(st, outer, PRODUCT_SUBTRACT, tile_named(st, TILE_U), tile_named(st, TILE_INNER));
    return begin_step(st, outer);
}

/* Leaves gA in TILE_X. */
INLINE void assemble_gradient(geometry_state *st) {
    const tile outer = tile_named(st, TILE_OUTER);
    multiply(st, outer, st->plan->form.m > st->plan->form.n ? PRODUCT_ADD : PRODUCT_SET,
             tile_named(st, TILE_U), tile_named(st, TILE_INNER));
    multiply(st, tile_named(st, TILE_X), PRODUCT_SET, outer, transpose_of(st, TILE_V));
}

/* A step over a square tile takes entries (i, j) and (j, i) together, where i < j. */
INLINE entry_pair pair_at(tile t, idx i, idx j) {
    const entry_pair pair = {AT(t, i, j), AT(t, j, i)};
    return pair;
}

INLINE void set_pair(tile t, idx i, idx j, entry_pair pair) {
    AT(t, i, j) = pair.upper;
    AT(t, j, i) = pair.lower;
}

/* Makes a tile that is symmetric but for rounding exactly so: within a step, and as a step. */
INLINE void mirror_own_entries(const geometry_state *st, tile t) {
    FOR_OWN_PAIRS(i, j, st, t.cols) {
        AT(t, j, i) = AT(t, i, j);
    }
}

INLINE void mirror_upper_triangle(geometry_state *st, int name) {
    if (begin_step(st, tile_named(st, name)))
        mirror_own_entries(st, tile_named(st, name));
}

#endif
