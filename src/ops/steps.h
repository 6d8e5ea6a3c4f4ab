/* The entrywise steps of ops/recipe.h. The entries of one step may go in any order, and at the
 * same time. */
#ifndef BSVD_OPS_STEPS_H
#define BSVD_OPS_STEPS_H

#include "ops/frames.h"
#include "ops/maps.h"
#include "ops/null_vector.h"

INLINE void check_unique(const geometry_state *st, findings *found) {
    const geometry_form form = st->plan->form;
    const mask tied = form.kind == KIND_NULL_VECTOR ? null_is_tied(st) : polar_is_tied(st);
    found->not_unique = found->not_unique | tied;
    if (form.kind == KIND_FIT)
        check_fit(st, found);
}

INLINE lane related_entry(const geometry_state *st, idx i, idx j, lane x) {
    if (has_wide_p(st))
        return lane_fma(AT(tile_named(st, TILE_TIMES), i, j), value_at(st, j), related(st, x));
    return related(st, x);
}

/* A step that writes (i, j) and (j, i) together, where i <= j. */
INLINE void take_pair_step(const geometry_state *st, geometry_step step, tile out, idx i, idx j,
                           findings *found) {
    if (step == STEP_COEFFICIENTS)
        find_coefficients(st, out, i, j, &found->dropped);
    else if (step == STEP_MIRROR)
        AT(out, j, i) = AT(out, i, j) = AT(out, i, j) * matrix_unit(st);
    else
        AT(out, j, i) = AT(out, i, j) = midpoint(AT(out, i, j), AT(out, j, i));
}

/* Whether a step may be left out, because nothing reads what it writes. */
INLINE bool is_idle(const geometry_state *st, instruction what) {
    return what.step == STEP_LINES && !mask_needs(needs_lines(st));
}

/* A GPU kernel that knows its step says so, and the compiler is spared all the others. */
#ifdef __CUDACC__
/* NOLINTNEXTLINE(bugprone-macro-parentheses): it starts a template */
#define FOR_KNOWN_STEP template <int KNOWN_STEP = -1>
#define OF_KNOWN_STEP(function) function<KNOWN_STEP>
#else
#define FOR_KNOWN_STEP
#define OF_KNOWN_STEP(function) function
enum { KNOWN_STEP = -1 };
#endif

FOR_KNOWN_STEP
INLINE void take_step(const geometry_state *st, instruction what, idx i, idx j, findings *found) {
    const tile out = tile_named(st, what.out);
    lane *entry = &AT(out, i, j);
    switch ((geometry_step)(KNOWN_STEP < 0 ? what.step : KNOWN_STEP)) {
    case STEP_PRODUCT:
        break;
    case STEP_RELATE_VALUES:
        *entry = *entry * (per_unit(st, matrix_power(st)) * lane_set(1 / SCALE_TOP));
        break;
    case STEP_LINES:
        *entry = rounding_of_line(st, i);
        break;
    case STEP_THRESHOLDS:
        *entry = threshold_of_value(st, i);
        break;
    case STEP_ROUNDING_OF_F:
        *entry = rounding_of_f(st, i);
        break;
    case STEP_DIAGONAL:
        *entry = AT(tile_named(st, what.a), i, i);
        break;
    case STEP_CHECK_UNIQUE:
        check_unique(st, found);
        break;
    case STEP_INVERT_VALUES:
        *entry = inverted_value(st, i);
        break;
    case STEP_COPY:
        *entry = AT(tile_named(st, what.a), i, j);
        break;
    case STEP_WEIGH:
        *entry = AT(tile_named(st, what.a), i, j) * AT(tile_named(st, what.b), j, 0);
        break;
    case STEP_MIRROR:
    case STEP_SYMMETRISE:
    case STEP_COEFFICIENTS:
        if (i <= j)
            take_pair_step(st, (geometry_step)what.step, out, i, j, found);
        break;
    case STEP_RELATE_COTANGENT:
        *entry = related_entry(st, i, j, *entry);
        break;
    case STEP_OUTSIDE:
        *entry = outside_entry(st, i, j, *entry, &found->dropped);
        break;
    case STEP_NULL_COEFFICIENTS:
        *entry = null_coefficient(st, i, j, &found->dropped);
        break;
    case STEP_CHECK_NULL_REST: /* What is left of gv would turn v within the null space. */
        found->dropped = found->dropped | lane_less(cotangent_alarm(st), lane_abs(*entry));
        break;
    case STEP_FIT_PIVOTS:
        *entry = pivot_from_origin(st, j == 0 ? OF_X : OF_Y, i, *entry);
        break;
    case STEP_FIT_POLISH:
        if (j == 0)
            polish_row(out, i, tile_named(st, TILE_SPARE));
        break;
    case STEP_FIT_SCALE:
        *entry = fitted_scale(st);
        break;
    case STEP_FIT_TRANSLATION:
        *entry = translation_entry(st, i);
        break;
    case STEP_FIT_COTANGENT:
        *entry = rotation_cotangent(st, i, j, *entry);
        break;
    case STEP_FIT_PULL:
        *entry = pull_entry(st, i);
        break;
    case STEP_FRAME_AXES:
        *entry = axes_entry(st, i, j, *entry);
        break;
    case STEP_FRAME_EXTENTS:
        *entry = rounded_extent(st, j == 0 ? OF_X : OF_Y, i);
        break;
    case STEP_FRAME_VERDICT:
        *entry = frames_verdict(st);
        break;
    case STEP_FRAME_NEXT:
        *entry = next_frame_entry(st, i, j, entry);
        break;
    }
}

#endif
