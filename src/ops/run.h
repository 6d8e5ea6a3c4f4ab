/* Runs a recipe on a matrix whose tiles a team holds. run_recipe shows the order of the calls. */
#ifndef BSVD_OPS_RUN_H
#define BSVD_OPS_RUN_H

#include "factor/product.h"
#include "factor/svd_state.h"
#include "ops/steps.h"

/* The SVD works in place, on A in TILE_U. */
INLINE svd_state svd_state_in(const geometry_state *st) {
    svd_state svd;
    svd.w = tile_named(st, TILE_LEFT);
    svd.v = tile_named(st, TILE_V);
    svd.values = tile_named(st, TILE_S).data;
    svd.scratch = tile_named(st, TILE_SPARE).data;
    svd.outer_largest = NULL;
    svd.true_rows = st->true_rows;
    return svd;
}

INLINE void survey_input(team_t team, geometry_state *st, int k, findings *found) {
    const int name = st->plan->steps.inputs[k];
    const tile input = tile_named(st, name);
    survey seen = survey_start();
    UNROLL
    FOR_SHARE(j, team, input.cols) { survey_column(&seen, column_of(input, j), input.rows); }
    if (cotangent_in(st->plan, name) == MAIN_COTANGENT)
        st->largest[MAIN_COTANGENT] = team_max(team, seen.largest);
    else if (cotangent_in(st->plan, name) == P_COTANGENT)
        st->largest[P_COTANGENT] = team_max(team, seen.largest);
    found->not_finite = found->not_finite | probe_failed(seen.probe);
    team_sync(team);
}

INLINE void run_product(team_t team, const geometry_state *st, instruction what) {
    product(team, tile_named(st, what.out), (product_mode)what.mode, tile_named(st, what.a),
            tile_named(st, what.b));
}

FOR_KNOWN_STEP
INLINE void run_step(team_t team, const geometry_state *st, instruction what, findings *found) {
    const tile out = tile_named(st, what.out);
    /* The members share a matrix by its columns, and a vector by its entries. */
    const team_t across = out.cols == 1 ? team_of_one() : team;
    const team_t down = out.cols == 1 ? team : team_of_one();
    if (!is_idle(st, what)) {
        UNROLL
        FOR_SHARE(j, across, out.cols) {
            UNROLL
            FOR_SHARE(i, down, out.rows) { OF_KNOWN_STEP(take_step)(st, what, i, j, found); }
        }
    }
    team_sync(team);
}

INLINE void finish_output(team_t team, const geometry_state *st, int k, findings *found) {
    const tile output = tile_named(st, st->plan->steps.outputs[k]);
    const bsvd_dtype type = st->task->output_types[k];
    if (!is_asked_for(type))
        return;
    UNROLL
    FOR_SHARE(j, team, output.cols) {
        UNROLL
        for (idx i = 0; i < output.rows; i++) {
            if (reports_overflow(st->plan->form))
                found->overflow = found->overflow | overflows(AT(output, i, j), type);
            AT(output, i, j) = AT(output, i, j) + lane_zero();
        }
    }
    /* An entry that is NaN has counted as an overflow. */
    const mask spoilt = team_any(team, found->not_finite | found->invalid);
    if (mask_any(found->overflow | spoilt)) {
        UNROLL
        FOR_SHARE(j, team, output.cols) {
            UNROLL
            for (idx i = 0; i < output.rows; i++)
                AT(output, i, j) =
                    lane_select(spoilt, lane_nan(), lane_canonical(AT(output, i, j)));
        }
    }
    team_sync(team);
}

INLINE findings findings_of_svd(lane svd_status) {
    findings found = no_findings();
    found.not_finite = lane_equal(svd_status, lane_set(BSVD_STATUS_NOT_FINITE));
    return found;
}

INLINE lane status_from(team_t team, lane svd_status, findings found) {
    const lane flags = svd_status +
                       status_flag(team_any(team, found.overflow), BSVD_STATUS_OVERFLOW) +
                       status_flag(team_any(team, found.not_unique), BSVD_STATUS_NOT_UNIQUE) +
                       status_flag(team_any(team, found.dropped), BSVD_STATUS_DROPPED_TERM);
    return status_unless(team_any(team, found.not_finite), team_any(team, found.invalid), flags);
}

/* From the factors and the other inputs to the outputs. Returns the status. */
INLINE lane run_recipe(team_t team, geometry_state *st, lane svd_status) {
    const recipe *steps = &st->plan->steps;
    findings found = findings_of_svd(svd_status);
    for (int k = first_unseen_input(st->plan->form); k < steps->input_count; k++)
        survey_input(team, st, k, &found);
    for (int k = 0; k < steps->length; k++) {
        if (steps->program[k].step == STEP_PRODUCT)
            run_product(team, st, steps->program[k]);
        else
            run_step(team, st, steps->program[k], &found);
    }
    for (int k = 0; k < steps->output_count; k++)
        finish_output(team, st, k, &found);
    return status_from(team, svd_status, found);
}

#endif
