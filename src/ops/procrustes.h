/* Procrustes, from the summary of the points and the signed SVD of their covariance M:
 *
 *     R = U V',   c = trace(R' M) / spread,   t = mean y - c R mean x
 *
 * The backward passes gt on to R, c and the means, and gc to M and the spread. R is a maximum of
 * the trace, so the trace's gradient is R alone.
 *
 * All of this happens within the clouds' frames. The results are turned out of them, and the
 * cotangents into them. The passes over the points are in ops/points/. */
#ifndef BSVD_OPS_PROCRUSTES_H
#define BSVD_OPS_PROCRUSTES_H

#include "ops/nearest_rotation.h"
#include "ops/points/summary_tiles.h"

enum {
    TILE_TRANSLATION = AFTER_SUMMARY_TILES, /* or its cotangent */
    TILE_SCALE,                             /* or its cotangent */
    TILE_TURNED,                            /* a vector on its way through a rotation */
    TILE_GRAD_SUMMARY                       /* less that of the covariance, which is gA */
};

CONSTEXPR void plan_fit(geometry_plan *plan) {
    const int64_t d = plan->form.n;
    place_map(plan);
    place_tile(plan, TILE_SPARE, d, d);
    place_tile(plan, TILE_TAUS, d, 1);
    place_summary(plan);
    place_tile(plan, TILE_TRANSLATION, d, 1);
    place_tile(plan, TILE_SCALE, 1, 1);
    place_tile(plan, TILE_TURNED, d, 1);
    if (!plan->form.backward) {
        add_output(plan, TILE_TRANSLATION);
        add_output(plan, TILE_SCALE);
        return;
    }
    place_tile(plan, TILE_GRAD_SUMMARY, covariance_gradient_field(COVARIANCE_SUMMARY, d), 1);
    add_cotangent(plan, TILE_X);
    add_input(plan, TILE_TRANSLATION);
    add_input(plan, TILE_SCALE);
    add_output(plan, TILE_GRAD_SUMMARY);
    plan->is_intermediate = true;
}

/* Coordinate j of a pivot, counted from the caller's origin in place of the frame's. */
INLINE lane pivot_from_origin(const geometry_state *st, row_part part, idx j, lane pivot) {
    const tile frame = tile_named(st, TILE_FRAME);
    const lane inverse = inverse_unit(summary_unit(st, part));
    UNROLL_IF_FIXED
    for (idx i = 0; i < frame.rows; i++)
        pivot = lane_fma(AT(frame, i, (idx)axes_column(part, frame.rows) + j),
                         AT(frame, i, (idx)origin_column(part)) * inverse, pivot);
    return pivot;
}

/* The roots of the sums of w times the squares of a cloud's coordinates: of the centred ones along
 * singular vector j, and of all as they are given. */
typedef struct cloud_size {
    lane extent, whole;
} cloud_size;

INLINE cloud_size size_of_cloud(const geometry_state *st, row_part part, idx j) {
    const tile factor = factor_of(st, part);
    const lane weight = lane_abs(summary_field(st, 0));
    lane along = lane_zero(), all = spread_of(st, part);
    UNROLL_IF_FIXED
    for (idx i = 0; i < factor.rows; i++) {
        along = lane_fma(AT(factor, i, j) * AT(factor, i, j), spread_along(st, part, i), along);
        all = lane_fma(weight * mean_of(st, part, i), mean_of(st, part, i), all);
    }
    const cloud_size size = {lane_sqrt(along), lane_sqrt(all)};
    return size;
}

/* The tie threshold of value j: the rounding of its sum, and that of the points themselves, which
 * is all that there is to the thickness of a straight line. Points far from the origin may well be
 * exact, so their part is held to a few eps of the largest value. */
INLINE lane fit_threshold(const geometry_state *st, idx j) {
    const cloud_size x = size_of_cloud(st, OF_X, j), y = size_of_cloud(st, OF_Y, j);
    const lane eps = per_unit(st, lane_set(REAL_EPS));
    const lane of_points = eps * lane_fma(x.whole, y.extent, x.extent * y.whole);
    return lane_fma(lane_set(TIE_WIDTH) * eps, x.extent * y.extent,
                    lane_min(of_points, lane_set(TIE_WIDTH) * widest_of(st)));
}

/* Whether c comes from the points. Otherwise it is 1. */
INLINE mask scale_is_fitted(const geometry_state *st) {
    if (!st->task->fits_scale)
        return mask_none();
    return lane_less(lane_zero(), spread_of(st, OF_X));
}

/* x / spread where the scale is fitted, and else 0. */
INLINE lane per_spread(const geometry_state *st, lane x) {
    if (!st->task->fits_scale)
        return lane_zero();
    const mask fitted = scale_is_fitted(st);
    return lane_keep(fitted, x / lane_select(fitted, spread_of(st, OF_X), lane_one()));
}

INLINE lane unit_exponent(const geometry_state *st, row_part part) {
    return exponent_of(summary_unit(st, part));
}

/* c from x's unit to y's, where it is fitted. */
INLINE lane relative_scale(const geometry_state *st) {
    lane trace = lane_zero();
    UNROLL_IF_FIXED
    for (idx j = value_count(st) - 1; j >= 0; j--)
        trace = trace + value_at(st, j);
    return per_spread(st, trace * matrix_unit(st));
}

INLINE lane fitted_scale(const geometry_state *st) {
    const lane ratio = unit_exponent(st, OF_Y) - unit_exponent(st, OF_X);
    return lane_select(scale_is_fitted(st), times_power(relative_scale(st), ratio), lane_one());
}

/* c times x's unit. It is in range even where c is not. */
INLINE lane stretch_of(const geometry_state *st) {
    return lane_select(scale_is_fitted(st), relative_scale(st) * summary_unit(st, OF_Y),
                       summary_unit(st, OF_X));
}

INLINE void check_fit(geometry_state *st) {
    const idx d = value_count(st);
    const tile pivots = tile_of(entry_of(st, TILE_SUMMARY, (idx)part_start(OF_X, d)), d, 2, d);
    const tile taus = tile_named(st, TILE_TAUS);
    if (takes_frames(value_count(st)) && begin_step(st, pivots))
        FOR_OWN_ENTRIES(i, j, st, pivots) {
            AT(pivots, i, j) = pivot_from_origin(st, j == 0 ? OF_X : OF_Y, i, AT(pivots, i, j));
        }
    if (begin_step(st, taus))
        FOR_OWN_ENTRIES(i, j, st, taus) {
            AT(taus, i, j) = fit_threshold(st, i);
        }
    if (!begin_single_step(st))
        return;
    st->found.invalid = lane_at_most(summary_field(st, 0), lane_zero());
    st->found.not_unique = rotation_is_tied(st);
    if (st->task->fits_scale)
        st->found.not_unique = st->found.not_unique | mask_not(scale_is_fitted(st));
}

/* Far from the origin the pivots cancel, so they go first. */
INLINE lane translation_entry(const geometry_state *st, idx i) {
    const tile r = tile_named(st, TILE_X);
    const lane stretch = stretch_of(st);
    lane sum = lane_zero();
    UNROLL_IF_FIXED
    for (int is_offset = 0; is_offset < 2; is_offset++) {
        lane turned = lane_zero();
        UNROLL_IF_FIXED
        for (idx j = 0; j < r.cols; j++)
            turned = lane_fma(AT(r, i, j), mean_term(st, OF_X, j, is_offset), turned);
        sum = sum + lane_fma(-stretch, turned,
                             mean_term(st, OF_Y, i, is_offset) * summary_unit(st, OF_Y));
    }
    return sum;
}

/* R becomes left R right, and t becomes left t. */
INLINE void turn_results(geometry_state *st, tile left, tile right) {
    const tile r = tile_named(st, TILE_X), spare = tile_named(st, TILE_SPARE);
    const tile translation = tile_named(st, TILE_TRANSLATION), turned = tile_named(st, TILE_TURNED);
    multiply(st, spare, PRODUCT_SET, left, r);
    multiply(st, r, PRODUCT_SET, spare, right);
    multiply(st, turned, PRODUCT_SET, left, translation);
    copy_tile(st, translation, turned);
}

INLINE void fit_forward(geometry_state *st) {
    const tile translation = tile_named(st, TILE_TRANSLATION);
    check_fit(st);
    multiply_factors(st, TILE_X);
    if (begin_step(st, translation))
        FOR_OWN_ENTRIES(i, j, st, translation) {
            AT(translation, i, j) = translation_entry(st, i);
        }
    if (begin_single_step(st))
        *entry_of(st, TILE_SCALE, 0) = fitted_scale(st);
    if (takes_frames(value_count(st)))
        turn_results(st, tile_named(st, TILE_AXES_Y), transpose_of(st, TILE_AXES_X));
}

/* One Gram-Schmidt pass. The later columns of U are orthogonal to the first only to within eps, and
 * a heavy point's gradient would be off by that times its weight. */
INLINE void reorthogonalise_u(geometry_state *st) {
    const tile u = tile_named(st, TILE_U), gram = tile_named(st, TILE_SPARE);
    const tile rows = tile_part(u, 0, 0, u.rows, 1);
    multiply(st, gram, PRODUCT_SET, tile_transposed(u), u);
    if (begin_step(st, rows))
        FOR_OWN_ENTRIES(i, unused, st, rows) {
            UNROLL_IF_FIXED
            for (idx j = u.cols - 1; j > 0; j--) {
                lane excess = lane_zero();
                UNROLL_IF_FIXED
                for (idx l = 0; l < j; l++)
                    excess = lane_fma(AT(u, i, l), AT(gram, l, j), excess);
                AT(u, i, j) = AT(u, i, j) - excess;
            }
        }
}

/* In its own unit a cotangent has about this exponent, which leaves room on both sides. */
enum { COTANGENT_LEVEL = 3 * FRACTION_BITS / 2 };

INLINE lane *term_exponent(const geometry_state *st, int term) {
    return entry_of(st, TILE_GRAD_SUMMARY, (idx)exponent_field(term, 2 * value_count(st)));
}

INLINE lane largest_of_mean(const geometry_state *st) {
    lane largest = lane_zero();
    UNROLL_IF_FIXED
    for (idx j = 0; j < value_count(st); j++)
        largest = lane_max(largest, lane_abs(mean_of(st, OF_X, j)));
    return largest;
}

/* Chooses the units of the three terms (ops/points/records.h). gt goes into those of the means, and
 * gR and gc into that of the covariance, which allows for the division by its values or by the
 * spread. */
INLINE void convert_cotangents(geometry_state *st) {
    const tile grad_r = tile_named(st, TILE_X);
    if (begin_single_step(st)) {
        lane *grad_t = entry_of(st, TILE_TRANSLATION, 0), *grad_c = entry_of(st, TILE_SCALE, 0);
        const mask fitted = scale_is_fitted(st);
        const lane x = unit_exponent(st, OF_X), y = unit_exponent(st, OF_Y);
        const lane level = lane_set(COTANGENT_LEVEL), stretch = lane_select(fitted, y, x);
        const lane of_t = cotangent_exponent(largest_magnitude(grad_t, value_count(st)));
        const lane from_t = of_t + stretch + cotangent_exponent(largest_of_mean(st));
        const lane from_c = cotangent_exponent(lane_keep(fitted, *grad_c)) + y - x;
        const lane spread = lane_keep(fitted, exponent_of(spread_of(st, OF_X)));
        const lane of_values = value_count(st) > 1 ? exponent_of(matrix_unit(st)) : lane_zero();
        const lane divisor = lane_min(lane_min(of_values, spread), lane_zero());
        const lane loss =
            lane_max(cotangent_exponent(st->largest[DIVIDED]), lane_max(from_t, from_c)) - divisor -
            level;
        *term_exponent(st, OF_COVARIANCE) = loss;
        *term_exponent(st, OF_X) = of_t + stretch - level;
        *term_exponent(st, OF_Y) = of_t + y - level;
        *grad_c = times_power(*grad_c, y - x - loss);
        UNROLL_IF_FIXED
        for (idx i = 0; i < value_count(st); i++)
            grad_t[i] = times_power(grad_t[i], level - of_t);
    }
    if (!begin_step(st, grad_r))
        return;
    const lane loss = *term_exponent(st, OF_COVARIANCE);
    FOR_OWN_ENTRIES(i, j, st, grad_r) {
        AT(grad_r, i, j) = times_power(AT(grad_r, i, j), -loss);
    }
}

/* c between the clouds' units, where it is fitted, and else 1. */
INLINE lane scale_in_units(const geometry_state *st) {
    return lane_select(scale_is_fitted(st), relative_scale(st), lane_one());
}

/* From the unit of the term for the mean of x to that for the covariance. */
INLINE lane mean_to_covariance(const geometry_state *st) {
    return *term_exponent(st, OF_X) - *term_exponent(st, OF_COVARIANCE);
}

/* Adds to gR what t passes on. */
INLINE void add_translation_term(geometry_state *st) {
    const tile grad_r = tile_named(st, TILE_X);
    if (!begin_step(st, grad_r))
        return;
    const lane scale = scale_in_units(st), exponent = mean_to_covariance(st);
    FOR_OWN_ENTRIES(i, j, st, grad_r) {
        const lane term = *entry_of(st, TILE_TRANSLATION, i) * (scale * mean_of(st, OF_X, j));
        AT(grad_r, i, j) = AT(grad_r, i, j) - times_power(term, exponent);
    }
}

/* A bound on the entries of gR after that. */
INLINE lane largest_cotangent(const geometry_state *st) {
    const lane of_t = largest_magnitude(entry_of(st, TILE_TRANSLATION, 0), value_count(st)) *
                      lane_abs(scale_in_units(st) * largest_of_mean(st));
    return times_power(st->largest[DIVIDED], -*term_exponent(st, OF_COVARIANCE)) +
           times_power(of_t, mean_to_covariance(st));
}

/* gc, with what t passes on, over the spread. */
INLINE lane trace_gradient(const geometry_state *st) {
    lane of_t = lane_zero();
    UNROLL_IF_FIXED
    for (idx j = 0; j < value_count(st); j++)
        of_t = lane_fma(*entry_of(st, TILE_TURNED, j), mean_of(st, OF_X, j), of_t);
    return per_spread(st, *entry_of(st, TILE_SCALE, 0) - times_power(of_t, mean_to_covariance(st)));
}

INLINE void find_mean_gradients(geometry_state *st) {
    const idx d = value_count(st);
    const tile means = tile_of(entry_of(st, TILE_GRAD_SUMMARY, (idx)part_start(OF_X, d)), d, 2, d);
    if (!begin_step(st, means))
        return;
    const lane scale = scale_in_units(st);
    FOR_OWN_ENTRIES(i, j, st, means) {
        const lane of_x = -(scale * *entry_of(st, TILE_TURNED, i));
        AT(means, i, j) =
            (j == 0 ? of_x : *entry_of(st, TILE_TRANSLATION, i)) / summary_field(st, 0);
    }
}

INLINE void fit_backward(geometry_state *st) {
    check_fit(st);
    convert_cotangents(st);
    if (takes_frames(value_count(st))) {
        turn_results(st, transpose_of(st, TILE_AXES_Y), tile_named(st, TILE_AXES_X));
        reorthogonalise_u(st);
    }
    multiply_factors(st, TILE_SPARE);
    multiply(st, tile_named(st, TILE_TURNED), PRODUCT_SET, transpose_of(st, TILE_SPARE),
             tile_named(st, TILE_TRANSLATION));
    add_translation_term(st);
    find_mean_gradients(st);
    if (begin_single_step(st))
        *entry_of(st, TILE_GRAD_SUMMARY, (idx)spread_gradient_field(value_count(st))) =
            -(trace_gradient(st) * relative_scale(st));
    scale_cotangent(st, cotangent_times_v(st));
    const tile inner = project_on_u(st);
    if (begin_step(st, inner))
        rotation_coefficients(st, inner, trace_gradient(st),
                              alarm_level(st, per_unit(st, largest_cotangent(st))));
    assemble_gradient(st);
}

#endif
