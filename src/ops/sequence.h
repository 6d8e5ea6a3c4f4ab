/* What comes before and after the steps of every geometry operation. run_geometry in ops/run.h
 * shows the order. */
#ifndef BSVD_OPS_SEQUENCE_H
#define BSVD_OPS_SEQUENCE_H

#include "factor/svd_state.h"
#include "ops/cotangent_shift.h"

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

INLINE void prepare_values(geometry_state *st) {
    if (takes_svd(st->plan->form))
        scale_values(st);
    if (st->plan->smallest != NO_DIVISORS || st->plan->judges_input_rounding)
        find_line_rounding(st);
    if (st->plan->smallest != NO_DIVISORS)
        find_taus(st);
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

#endif
