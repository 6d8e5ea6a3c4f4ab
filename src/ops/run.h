/* Plans and runs any geometry operation. run_geometry shows the order of the calls. */
#ifndef BSVD_OPS_RUN_H
#define BSVD_OPS_RUN_H

#include "ops/eigh_backward.h"
#include "ops/match_factors.h"
#include "ops/nearest_rotation.h"
#include "ops/null_vector.h"
#include "ops/pca.h"
#include "ops/pinv.h"
#include "ops/points/choose_frames.h"
#include "ops/polar.h"
#include "ops/procrustes.h"
#include "ops/sequence.h"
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
    prepare_values(st);
#define RUN_IF_CHOSEN(name, start, make_plan, forward, backward)                                   \
    (kinds >> (name)&1) && kind == (name) ? (is_backward ? backward(st) : forward(st)):
    GEOMETRY_OPERATIONS(RUN_IF_CHOSEN)(void) 0;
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
