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

INLINE void survey_input(team crew, geometry_state *st, int k, findings *found) {
    const int name = st->plan->steps.inputs[k];
    const tile input = tile_named(st, name);
    survey seen = survey_start();
    UNROLL
    FOR_SHARE(j, crew, input.cols) { survey_column(&seen, column_of(input, j), input.rows); }
    if (cotangent_in(st->plan, name) == MAIN_COTANGENT)
        st->largest[MAIN_COTANGENT] = team_max(crew, seen.largest);
    else if (cotangent_in(st->plan, name) == P_COTANGENT)
        st->largest[P_COTANGENT] = team_max(crew, seen.largest);
    found->not_finite = found->not_finite | probe_failed(seen.probe);
    team_sync(crew);
}

INLINE void run_product(team crew, const geometry_state *st, instruction what) {
    product(crew, tile_named(st, what.out), (product_mode)what.mode, tile_named(st, what.a),
            tile_named(st, what.b));
}

FOR_KNOWN_STEP
INLINE void run_step(team crew, const geometry_state *st, instruction what, findings *found) {
    const tile out = tile_named(st, what.out);
    /* The members share a matrix by its columns, and a vector by its entries. */
    const team across = out.cols == 1 ? team_of_one() : crew;
    const team down = out.cols == 1 ? crew : team_of_one();
    if (!is_idle(st, what)) {
        UNROLL
        FOR_SHARE(j, across, out.cols) {
            UNROLL
            FOR_SHARE(i, down, out.rows) { OF_KNOWN_STEP(take_step)(st, what, i, j, found); }
        }
    }
    team_sync(crew);
}

INLINE void finish_output(team crew, const geometry_state *st, int k, findings *found) {
    const tile output = tile_named(st, st->plan->steps.outputs[k]);
    const bsvd_dtype type = st->task->output_types[k];
    if (!is_asked_for(type))
        return;
    UNROLL
    FOR_SHARE(j, crew, output.cols) {
        UNROLL
        for (idx i = 0; i < output.rows; i++) {
            if (reports_overflow(st->plan->form))
                found->overflow = found->overflow | overflows(AT(output, i, j), type);
            AT(output, i, j) = AT(output, i, j) + lane_zero();
        }
    }
    /* An entry that is NaN has counted as an overflow. */
    const mask spoilt = team_any(crew, found->not_finite | found->invalid);
    if (mask_any(found->overflow | spoilt)) {
        UNROLL
        FOR_SHARE(j, crew, output.cols) {
            UNROLL
            for (idx i = 0; i < output.rows; i++)
                AT(output, i, j) =
                    lane_select(spoilt, lane_nan(), lane_canonical(AT(output, i, j)));
        }
    }
    team_sync(crew);
}

INLINE findings findings_of_svd(lane svd_status) {
    findings found = no_findings();
    found.not_finite = lane_equal(svd_status, lane_set(BSVD_STATUS_NOT_FINITE));
    return found;
}

INLINE lane status_from(team crew, lane svd_status, findings found) {
    const lane flags = svd_status +
                       status_flag(team_any(crew, found.overflow), BSVD_STATUS_OVERFLOW) +
                       status_flag(team_any(crew, found.not_unique), BSVD_STATUS_NOT_UNIQUE) +
                       status_flag(team_any(crew, found.dropped), BSVD_STATUS_DROPPED_TERM);
    return status_unless(team_any(crew, found.not_finite), team_any(crew, found.invalid), flags);
}

/* From the factors and the other inputs to the outputs. Returns the status. */
INLINE lane run_recipe(team crew, geometry_state *st, lane svd_status) {
    const recipe *steps = &st->plan->steps;
    findings found = findings_of_svd(svd_status);
    for (int k = first_unseen_input(st->plan->form); k < steps->input_count; k++)
        survey_input(crew, st, k, &found);
    for (int k = 0; k < steps->length; k++) {
        if (steps->program[k].step == STEP_PRODUCT)
            run_product(crew, st, steps->program[k]);
        else
            run_step(crew, st, steps->program[k], &found);
    }
    for (int k = 0; k < steps->output_count; k++)
        finish_output(crew, st, k, &found);
    return status_from(crew, svd_status, found);
}

#endif
