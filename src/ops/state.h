/* One matrix of a geometry operation, once it has its factors.
 *
 * The steps see S in a unit near A's largest entry, and a cotangent in the matching one. So the
 * scale of A does no harm, even where S itself would overflow. */
#ifndef BSVD_OPS_STATE_H
#define BSVD_OPS_STATE_H

#include "factor/tile.h"
#include "ops/gradient_terms.h"
#include "ops/recipe.h"

/* The largest magnitude in the main cotangent, and in that of P. */
enum { MAIN_COTANGENT, P_COTANGENT, COTANGENTS };

typedef struct geometry_state {
    const geometry_plan *plan;
    const geometry_task *task;
    lane *slot;
    idx true_rows; /* the rows from here on are zero padding */
    scaling scale; /* that the SVD gave A */
    lane largest[COTANGENTS];
} geometry_state;

INLINE geometry_state geometry_state_of(const geometry_plan *plan, const geometry_task *task,
                                        lane *slot, idx true_rows) {
    const geometry_state st = {
        plan, task, slot, true_rows, {lane_one(), lane_one()}, {lane_zero(), lane_zero()}};
    return st;
}

/* What is found out on the way, for the status. */
typedef struct findings {
    mask not_finite, invalid, not_unique, dropped, overflow;
} findings;

INLINE findings no_findings(void) {
    const findings found = {mask_none(), mask_none(), mask_none(), mask_none(), mask_none()};
    return found;
}

INLINE tile tile_named(const geometry_state *st, int name) {
    const tile_place *place = &st->plan->layout.at[name % TRANSPOSED];
    const tile t = tile_of(st->slot + (idx)place->offset, (idx)place->rows, (idx)place->cols,
                           (idx)place->pitch);
    return name >= TRANSPOSED ? tile_transposed(t) : t;
}

/* Entry i of a vector. */
INLINE lane *entry_of(const geometry_state *st, tile_name name, idx i) {
    return &AT(tile_named(st, name), i, 0);
}

INLINE idx value_count(const geometry_state *st) { return (idx)st->plan->form.n; }

/* S, padded with zeros. */
INLINE lane value_at(const geometry_state *st, idx i) {
    if (i >= value_count(st))
        return lane_zero();
    return *entry_of(st, TILE_S, i);
}

INLINE lane matrix_power(const geometry_state *st) {
    return unscaled(st->scale, lane_set(SCALE_TOP));
}

INLINE lane matrix_unit(const geometry_state *st) { return unit_for(matrix_power(st)); }

/* x over A's unit. */
INLINE lane per_unit(const geometry_state *st, lane x) { return x * inverse_unit(matrix_unit(st)); }

/* A cotangent, to go with the relative values. */
INLINE lane related(const geometry_state *st, lane x) {
    if (!takes_svd(st->plan->form))
        return x;
    return per_unit(st, x);
}

INLINE lane widest_of(const geometry_state *st) {
    return widest_threshold(lane_abs(value_at(st, 0)), value_count(st));
}

/* Which of `largest` an input's tile counts for, or COTANGENTS for neither. */
HOST_DEVICE int cotangent_in(const geometry_plan *plan, int name) {
    const tile_name main_tile = plan->form.kind == KIND_NULL_VECTOR ? TILE_VECTOR : TILE_X;
    return name == (int)main_tile ? MAIN_COTANGENT : name == TILE_P ? P_COTANGENT : COTANGENTS;
}

#endif
