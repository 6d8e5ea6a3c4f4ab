/* Plans and runs any geometry operation. run_geometry shows the order of the calls. */
#ifndef BSVD_OPS_RUN_H
#define BSVD_OPS_RUN_H

#include "factor/svd_state.h"
#include "ops/cotangent_shift.h"
#include "ops/eigh_backward.h"
#include "ops/match_factors.h"
#include "ops/nearest_rotation.h"
#include "ops/null_vector.h"
#include "ops/pinv.h"
#include "ops/points/choose_frames.h"
#include "ops/polar.h"
#include "ops/procrustes.h"
#include "ops/spectral.h"
#include "ops/spectral_hermitian.h"
#include "ops/spectral_jacobian.h"
#include "ops/svd_backward.h"

/* The SVD gets at least `svd_room` at the start of the slot. */
CONSTEXPR geometry_plan plan_for(geometry_form form, slot_style style, int64_t svd_room) {
    geometry_plan plan = ALL_ZERO;
    plan.form = form;
    plan.style = style;
    plan.svd_end = svd_room;
#define PLAN_IF_CHOSEN(name, start, make_plan, forward, backward)                                  \
    form.kind == (name) ? make_plan(&plan):
    GEOMETRY_OPERATIONS(PLAN_IF_CHOSEN)(void) 0;
    if (style == IN_WARP)
        plan.size += BLOCK_ROWS - 1; /* for a product that reads on behind the last tile */
    plan.size = plan.size > plan.svd_end ? plan.size : plan.svd_end;
    return plan;
}

INLINE void no_steps(geometry_state *st) { (void)st; }

/* A bit for each kind that starts so. */
#define KIND_BIT(name, start, make_plan, forward, backward) | ((start) == wanted) << (name)
CONSTEXPR unsigned kinds_from(geometry_start wanted) { return 0 GEOMETRY_OPERATIONS(KIND_BIT); }

enum { ALL_KINDS = (1 << KIND_COUNT) - 1 };

/* From the factors and the other inputs to the outputs. `kinds` has a bit for each kind that the
 * caller can meet, and no code is made for the others. */
INLINE void run_steps(geometry_state *st, unsigned kinds, bool is_backward) {
    const geometry_kind kind = st->plan->form.kind;
    if (takes_svd(st->plan->form))
        scale_values(st);
    if (st->plan->smallest != NO_DIVISORS || st->plan->judges_input_rounding)
        find_line_rounding(st);
    if (st->plan->smallest != NO_DIVISORS)
        find_taus(st);
#define RUN_IF_CHOSEN(name, start, make_plan, forward, backward)                                   \
    (kinds >> (name)&1) && kind == (name) ? (is_backward ? backward(st) : forward(st)):
    GEOMETRY_OPERATIONS(RUN_IF_CHOSEN)(void) 0;
}

/* The SVD works in place, on A in TILE_U. */
INLINE svd_state svd_state_in(const geometry_state *st) {
    svd_state svd;
    svd.w = tile_named(st, TILE_LEFT);
    svd.v = tile_named(st, TILE_V);
    svd.values = tile_named(st, TILE_S).data;
    svd.scratch = st->slot + (idx)st->plan->svd_scratch;
    svd.outer_largest = NULL;
    svd.true_rows = st->true_rows;
    return svd;
}

INLINE void take_svd_results(geometry_state *st, scaling scale, lane status) {
    st->scale = scale;
    st->found.not_finite = lane_equal(status, lane_set(BSVD_STATUS_NOT_FINITE));
}

INLINE void survey_input(geometry_state *st, int k) {
    const tile input = tile_named(st, st->plan->inputs[k]);
    const input_role role = measure_of(st->plan, k);
    lane probe = lane_zero(), largest = lane_zero();
    share_entries(st, input);
    if (role == NO_COTANGENT) {
        FOR_OWN_ENTRIES(i, j, st, input) {
            probe = probe_add(probe, AT(input, i, j));
        }
    } else {
        FOR_OWN_ENTRIES(i, j, st, input) {
            probe = probe_add(probe, AT(input, i, j));
            largest = lane_max(largest, lane_abs(AT(input, i, j)));
        }
        largest = team_max(st->team, largest);
    }
    st->found.not_finite = st->found.not_finite | probe_failed(probe);
    if (role == DIVIDED)
        st->largest[DIVIDED] = lane_max(st->largest[DIVIDED], largest);
    else if (role == DIRECT)
        st->largest[DIRECT] = largest;
}

INLINE void finish_output(geometry_state *st, int k) {
    const tile output = tile_named(st, st->plan->outputs[k]);
    const bsvd_dtype type = st->task->output_types[k];
    if (!is_asked_for(type))
        return;
    team_sync(st->team);
    share_entries(st, output);
    if (__builtin_expect(mask_needs(is_shifted(st->shift)), false))
        FOR_OWN_ENTRIES(i, j, st, output) {
            AT(output, i, j) = unshifted(st->shift, AT(output, i, j));
        }
    mask overflow = mask_none();
    FOR_OWN_ENTRIES(i, j, st, output) {
        overflow = overflow | overflows(AT(output, i, j), type);
        AT(output, i, j) = AT(output, i, j) + lane_zero();
    }
    if (!st->plan->is_intermediate)
        st->found.overflow = st->found.overflow | overflow;
    /* An entry that is NaN has counted as an overflow. */
    const mask spoilt = team_any(st->team, st->found.not_finite | st->found.invalid);
    if (mask_any(st->found.overflow | spoilt))
        FOR_OWN_ENTRIES(i, j, st, output) {
            AT(output, i, j) = lane_select(spoilt, lane_nan(), lane_canonical(AT(output, i, j)));
        }
}

INLINE lane status_from(const geometry_state *st, lane svd_status) {
    const team_t team = st->team;
    const findings found = st->found;
    const lane flags = svd_status +
                       status_flag(team_any(team, found.overflow), BSVD_STATUS_OVERFLOW) +
                       status_flag(team_any(team, found.not_unique), BSVD_STATUS_NOT_UNIQUE) +
                       status_flag(team_any(team, found.dropped), BSVD_STATUS_DROPPED_TERM);
    return status_unless(team_any(team, found.not_finite), team_any(team, found.invalid), flags);
}

/* All that follows the SVD, by a team. Returns the status. */
INLINE lane run_geometry(geometry_state *st, unsigned kinds, lane svd_status) {
    UNROLL_IF_FIXED
    for (int k = takes_svd(st->plan->form); k < st->plan->input_count; k++)
        survey_input(st, k);
    shift_cotangents(st);
    run_steps(st, kinds, st->plan->form.backward);
    UNROLL_IF_FIXED
    for (int k = 0; k < st->plan->output_count; k++)
        finish_output(st, k);
    return status_from(st, svd_status);
}

#endif
