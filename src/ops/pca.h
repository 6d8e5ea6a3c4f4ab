/* The principal components of a cloud, or its last axis alone, from the summary of its points
 * (ops/points/records.h) and the SVD of their R. The axes are V, and the variances S^2 over the
 * total weight.
 *
 * The backward is that of ops/eigh_backward.h, for the covariance within the frame of those axes.
 * It leaves the frame and that gradient for the passes over the points. */
#ifndef BSVD_OPS_PCA_H
#define BSVD_OPS_PCA_H

#include "ops/eigh_backward.h"
#include "ops/null_vector.h"
#include "ops/points/records.h"

/* A backward has eigh's tiles, with the variances as its w. */
enum {
    TILE_CLOUD = TILE_VECTOR_NOISE + 1, /* the summary, less R */
    TILE_MEAN,                          /* or its cotangent */
    TILE_VARIANCES,
    TILE_WANTED_AXES, /* as columns; or their cotangent */
    TILE_OWN_FRAME,
    TILE_GRAD_CLOUD /* less that of the covariance, which is in TILE_INNER */
};

CONSTEXPR void plan_pca(geometry_plan *plan) {
    const int64_t d = plan->form.n;
    const bool has_all = plan->form.kind == KIND_PCA;
    place_factors(plan);
    place_tile(plan, TILE_LINES, d, 1);
    place_tile(plan, TILE_TAUS, d, 1);
    place_tile(plan, TILE_CLOUD, triangle_field(d), 1);
    add_input(plan, TILE_CLOUD);
    place_tile(plan, TILE_MEAN, has_all ? d : 0, 1);
    place_tile(plan, TILE_WANTED_AXES, d, has_all ? d : 1);
    if (!plan->form.backward) {
        place_tile(plan, TILE_VARIANCES, has_all ? d : 0, 1);
        if (has_all) {
            add_output(plan, TILE_MEAN);
            add_output(plan, TILE_VARIANCES);
        }
        add_output(plan, TILE_WANTED_AXES);
        return;
    }
    place_tile(plan, TILE_GRAD_W, has_all ? d : 0, 1);
    if (has_all) {
        add_input(plan, TILE_MEAN);
        add_input_as(plan, TILE_GRAD_W, DIRECT);
    }
    add_cotangent(plan, TILE_WANTED_AXES);
    place_tile(plan, TILE_VECTOR_NOISE, d, 1);
    place_tile(plan, TILE_OUTER, d, d);
    place_tile(plan, TILE_INNER, d, d);
    place_tile(plan, TILE_GRAD_CLOUD, covariance_gradient_field(QR_SUMMARY, d), 1);
    place_tile(plan, TILE_OWN_FRAME, d, frame_columns(QR_SUMMARY, d));
    add_output(plan, TILE_INNER);
    add_output(plan, TILE_GRAD_CLOUD);
    add_output(plan, TILE_OWN_FRAME);
    plan->is_intermediate = true;
}

INLINE bool has_all_axes(const geometry_state *st) { return st->plan->form.kind == KIND_PCA; }
INLINE lane total_weight(const geometry_state *st) { return *entry_of(st, TILE_CLOUD, 0); }

INLINE lane unit_of_points(const geometry_state *st) {
    return *entry_of(st, TILE_CLOUD, (idx)unit_field(OF_X, value_count(st)));
}

INLINE lane mean_entry(const geometry_state *st, idx j) {
    const lane offset = *entry_of(st, TILE_CLOUD, (idx)offset_field(1 + j, value_count(st)));
    const lane mean = (*entry_of(st, TILE_CLOUD, 1 + j) + offset) * unit_of_points(st);
    return lane_min(lane_max(mean, lane_set(-REAL_MAX)), lane_set(REAL_MAX));
}

/* From the unit of S to that of the caller's coordinates. */
INLINE lane exponent_of_values(const geometry_state *st) {
    return exponent_of(matrix_unit(st)) + exponent_of(unit_of_points(st)) - lane_set(ROW_LIFT);
}

INLINE mask has_narrow_gap(const geometry_state *st) {
    mask found = mask_none();
    UNROLL_IF_FIXED
    for (idx j = 1; j < value_count(st); j++)
        found = found | is_narrow(value_at(st, j - 1) - value_at(st, j), widest_of(st));
    return found;
}

/* The rows of R say nothing of how the points were rounded, so only the columns count. A given
 * tie_rtol is in these. */
INLINE void find_axis_thresholds(geometry_state *st) {
    const tile lines = tile_named(st, TILE_LINES), taus = tile_named(st, TILE_TAUS);
    const tile v = tile_named(st, TILE_V);
    const idx d = value_count(st), model = has_all_axes(st) || d < 2 ? 0 : d - 2;
    const bool is_given = st->task->tie_rtol >= 0, takes_own = !is_given || !has_all_axes(st);
    if (begin_step(st, lines) && takes_own && mask_needs(has_narrow_gap(st)))
        FOR_OWN_ENTRIES(i, j, st, lines) {
            AT(lines, i, j) = line_rounding(v, i, entry_of(st, TILE_S, 0), d);
        }
    if (!begin_step(st, taus))
        return;
    const bool needed = takes_own && mask_needs(has_narrow_gap(st));
    FOR_OWN_ENTRIES(i, j, st, taus) {
        AT(taus, i, j) = lane_set(is_given ? (real)st->task->tie_rtol : 0) * value_at(st, model);
        if (needed)
            AT(taus, i, j) =
                lane_max(AT(taus, i, j), threshold_for(value_rounding(v, i, lines.data, d),
                                                       value_at(st, i), d, widest_of(st)));
    }
}

INLINE mask axes_are_tied(const geometry_state *st) {
    mask tied = mask_none();
    UNROLL_IF_FIXED
    for (idx j = 1; j < value_count(st); j++)
        tied = tied | lane_at_most(value_at(st, j - 1) - value_at(st, j), own_tau(st, j - 1, j));
    return tied;
}

INLINE void check_axes(geometry_state *st) {
    find_axis_thresholds(st);
    if (!begin_single_step(st))
        return;
    st->found.invalid = lane_at_most(total_weight(st), lane_zero());
    st->found.not_unique = has_all_axes(st) ? axes_are_tied(st) : null_is_tied(st);
}

INLINE void pca_forward(geometry_state *st) {
    const tile mean = tile_named(st, TILE_MEAN), axes = tile_named(st, TILE_WANTED_AXES);
    const idx d = value_count(st);
    check_axes(st);
    if (has_all_axes(st) && begin_step(st, mean))
        FOR_OWN_ENTRIES(i, j, st, mean) {
            const lane root = times_power(value_at(st, i), exponent_of_values(st));
            AT(mean, i, j) = mean_entry(st, i);
            *entry_of(st, TILE_VARIANCES, i) = root * (root / total_weight(st));
        }
    copy_tile(st, axes, tile_part(tile_named(st, TILE_V), 0, d - axes.cols, d, axes.cols));
}

/* In its own unit, no term of the summary's gradient has a larger exponent. */
enum { GRADIENT_LEVEL = TOP_EXPONENT - 40 };

INLINE lane *loss_exponent(const geometry_state *st, int term) {
    return entry_of(st, TILE_GRAD_CLOUD, (idx)exponent_field(term, value_count(st)));
}

/* Of the unit that the axes' cotangent is put in, which leaves room to divide it by any gap. */
INLINE lane axes_exponent(const geometry_state *st) {
    return cotangent_exponent(st->largest[DIVIDED]) + lane_set(FRACTION_BITS + 10);
}

/* An axis's cotangent is divided by those gaps between its square and others that are not dropped.
 */
INLINE void choose_loss_units(geometry_state *st) {
    if (!begin_single_step(st))
        return;
    lane least = lane_one(), of_axes = lane_set(ZERO_EXPONENT);
    UNROLL_IF_FIXED
    for (idx j = 0; j < value_count(st); j++) {
        if (j + 1 < value_count(st))
            least = lane_select(lane_less(own_tau(st, j, j), value_at(st, j)),
                                lane_min(least, value_at(st, j)), least);
        of_axes = lane_max(of_axes, cotangent_exponent(*entry_of(st, TILE_VECTOR_NOISE, j)) -
                                        lane_set(2) * exponent_of(least));
    }
    of_axes = of_axes + lane_set(2 * FRACTION_BITS + 3) + axes_exponent(st) -
              lane_set(2) * exponent_of_values(st);
    const lane weight = exponent_of(total_weight(st)), level = lane_set(GRADIENT_LEVEL);
    const tile grad_mean = tile_named(st, TILE_MEAN);
    *loss_exponent(st, OF_COVARIANCE) =
        lane_max(of_axes, cotangent_exponent(st->largest[DIRECT]) - weight) - level;
    *loss_exponent(st, OF_X) =
        cotangent_exponent(largest_magnitude(grad_mean.data, grad_mean.rows)) - weight - level;
}

/* The axes that were not asked for have none. */
INLINE void convert_axes_cotangent(geometry_state *st) {
    const tile given = tile_named(st, TILE_WANTED_AXES), grad_v = tile_named(st, TILE_OUTER);
    if (!begin_step(st, grad_v))
        return;
    const lane exponent = -axes_exponent(st);
    const idx first = grad_v.cols - given.cols;
    FOR_OWN_ENTRIES(i, j, st, grad_v) {
        AT(grad_v, i, j) = j < first ? lane_zero() : times_power(AT(given, i, j - first), exponent);
    }
}

INLINE void find_mean_gradient(geometry_state *st) {
    const tile v = tile_named(st, TILE_V), given = tile_named(st, TILE_MEAN);
    const tile turned = tile_part(tile_named(st, TILE_GRAD_CLOUD), 1, 0, v.cols, 1);
    if (begin_step(st, turned))
        FOR_OWN_ENTRIES(j, unused, st, turned) {
            lane sum = lane_zero();
            UNROLL_IF_FIXED
            for (idx i = 0; i < given.rows; i++)
                sum = lane_fma(AT(v, i, j), times_power(AT(given, i, 0), -*loss_exponent(st, OF_X)),
                               sum);
            AT(turned, j, 0) = sum / total_weight(st);
        }
}

/* Variances of zero stay so to first order, so no slope of a loss is lost between them. */
INLINE void find_covariance_gradient(geometry_state *st) {
    const tile c = tile_named(st, TILE_INNER);
    multiply(st, c, PRODUCT_SET, transpose_of(st, TILE_V), tile_named(st, TILE_OUTER));
    if (!begin_step(st, c))
        return;
    FOR_OWN_DIAGONAL(j, st, c.cols) {
        const lane given = has_all_axes(st) ? *entry_of(st, TILE_GRAD_W, j) : lane_zero();
        AT(c, j, j) = times_power(given, -*loss_exponent(st, OF_COVARIANCE)) / total_weight(st);
    }
    const lane exponent = axes_exponent(st) - lane_set(2) * exponent_of_values(st) -
                          *loss_exponent(st, OF_COVARIANCE);
    FOR_OWN_PAIRS(i, j, st, c.cols) {
        const mask counts = lane_less(own_tau(st, i, j), value_at(st, i));
        const lane sum = lane_select(counts, value_at(st, i) + value_at(st, j), lane_one());
        const lane unit = unit_for(sum);
        const lane term = eigh_coefficient(st, i, j, pair_at(c, i, j), counts);
        AT(c, j, i) = AT(c, i, j) =
            times_power(term / (sum * inverse_unit(unit)), exponent - exponent_of(unit));
    }
}

INLINE void pca_backward(geometry_state *st) {
    const tile frame = tile_named(st, TILE_OWN_FRAME), v = tile_named(st, TILE_V);
    const idx first_axis = (idx)axes_column(OF_X, v.cols);
    check_axes(st);
    convert_axes_cotangent(st);
    find_vector_noise(st);
    choose_loss_units(st);
    find_mean_gradient(st);
    find_covariance_gradient(st);
    if (begin_step(st, frame))
        FOR_OWN_ENTRIES(i, j, st, frame) {
            AT(frame, i, j) = j >= first_axis            ? AT(v, i, j - first_axis)
                              : j == origin_column(OF_X) ? mean_entry(st, i)
                                                         : lane_one();
        }
}

#endif
