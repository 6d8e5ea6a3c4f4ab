/* The left factor of a square A = U S V' that is symmetric to within rounding. The SVD may give a
 * value that is only rounding error any left vector, such as minus its right one. That does no harm
 * to U S V', but it does to U f(S) V' if f(0) is not zero.
 *
 * With the thresholds of factor/ties.h, and M = V' U:
 *
 *     semidefinite   s_j |u_j - v_j| is rounding error for every j. U becomes V.
 *     indefinite     M S is symmetric, and a value is within its threshold of zero. Those values
 *                    get u_j = v_j, and the other left vectors are made orthogonal to them.
 *
 * Any other U stays as it is. In the second test, a threshold also covers the rounding of A's
 * entries where they are subnormal or have 16 bits. */
#ifndef BSVD_OPS_MATCH_FACTORS_H
#define BSVD_OPS_MATCH_FACTORS_H

#include "ops/maps.h"

enum {
    TILE_COSINES = OWN_TILES, /* M */
    TILE_APART,               /* for each j: 1 if u_j is not v_j, and else 0 */
    TILE_ASYMMETRIC,          /* likewise, if column j of M S is not its row j */
    TILE_REMAINING            /* the length of u_j outside the right vectors of the zero values */
};

/* The difference of two entries or vectors that are each right to within tau. */
#define MISMATCH_WIDTH 2

CONSTEXPR void plan_match(geometry_plan *plan) {
    const int64_t n = plan->form.n;
    place_factors(plan);
    add_input(plan, TILE_S);
    add_input(plan, TILE_V);
    add_output(plan, TILE_U);
    add_thresholds(plan, NO_DIVISORS);
    place_tile(plan, TILE_COSINES, n, n);
    place_tile(plan, TILE_APART, n, 1);
    place_tile(plan, TILE_ASYMMETRIC, n, 1);
    place_tile(plan, TILE_REMAINING, n, 1);
}

/* Whether s_j |u_j - v_j| is more than rounding error, for a value with this threshold. */
INLINE mask vectors_differ(const geometry_state *st, idx j, lane tau) {
    const tile u = tile_named(st, TILE_U), v = tile_named(st, TILE_V);
    lane square = lane_zero();
    UNROLL_IF_FIXED
    for (idx i = 0; i < v.rows; i++) {
        const lane apart = AT(u, i, j) - AT(v, i, j);
        square = lane_fma(apart, apart, square);
    }
    const lane distance = lane_sqrt(square) * lane_set((real)1 / MISMATCH_WIDTH);
    return lane_less(tau, lane_abs(value_at(st, j)) * distance);
}

/* The caller tells of a 16-bit A by giving S in that type, beside a float32 U. */
INLINE bsvd_dtype entry_type(const geometry_state *st) {
    return is_half(st->task->input_type) ? REAL_DTYPE : st->task->cotangent_type;
}

/* A few times the spacing of A's subnormal entries. */
INLINE lane least_threshold(const geometry_state *st) {
    const bsvd_dtype type = entry_type(st);
    return lane_set(TIE_WIDTH * type_eps(type) * (type == BSVD_FLOAT16 ? (real)0x1p-14 : REAL_MIN));
}

/* How far the rounding of A's entries can take value j below zero. It leaves a diagonal entry its
 * sign. */
INLINE lane entry_rounding(const geometry_state *st, idx j) {
    const tile v = tile_named(st, TILE_V);
    lane spread = lane_zero();
    UNROLL_IF_FIXED
    for (idx i = 0; i < v.rows; i++)
        spread = spread + lane_abs(AT(v, i, j));
    const lane least = lane_keep(lane_less(lane_one(), spread), spread * least_threshold(st));
    if (!is_half(entry_type(st)))
        return least;
    return lane_fma(typical_rounding(v, j, entry_of(st, TILE_LINES, 0)),
                    lane_set(type_eps(entry_type(st)) / REAL_EPS), least);
}

/* A quick test, which spares most matrices that are not symmetric all the rest. */
INLINE mask may_need_matching(const geometry_state *st) {
    const idx n = value_count(st);
    if (n == 0)
        return mask_none();
    const lane widest = widest_of(st);
    const lane of_entries = lane_fma(lane_set(type_eps(entry_type(st))), lane_abs(value_at(st, 0)),
                                     lane_set((real)n) * least_threshold(st));
    return lane_at_most(lane_abs(value_at(st, n - 1)), lane_max(widest, of_entries)) |
           mask_not(vectors_differ(st, 0, widest));
}

INLINE mask is_zero_value(const geometry_state *st, idx j) {
    return lane_at_most(lane_abs(value_at(st, j)), *entry_of(st, TILE_TAUS, j));
}

INLINE mask any_is_set(const geometry_state *st, int flags) {
    return lane_less(lane_zero(), largest_magnitude(entry_of(st, flags, 0), value_count(st)));
}

/* Fills TILE_TAUS and TILE_APART. A matrix that fails the quick test has no zero value, and vectors
 * that are apart. */
INLINE void compare_vectors(geometry_state *st) {
    const tile lines = tile_named(st, TILE_LINES), taus = tile_named(st, TILE_TAUS);
    if (begin_step(st, lines) && mask_needs(may_need_matching(st)))
        fill_line_rounding(st);
    if (!begin_step(st, taus))
        return;
    const mask candidate = may_need_matching(st);
    FOR_OWN_ENTRIES(j, unused, st, taus) {
        lane tau = lane_zero();
        mask apart = mask_not(candidate);
        if (mask_needs(candidate)) {
            tau = threshold_from_lines(st, j);
            apart = apart | vectors_differ(st, j, tau);
            tau = lane_max(tau, entry_rounding(st, j));
        }
        AT(taus, j, 0) = lane_select(candidate, tau, -lane_one());
        *entry_of(st, TILE_APART, j) = lane_keep(apart, lane_one());
    }
}

/* Whether it is not semidefinite, and has a zero value. */
INLINE mask may_be_indefinite(const geometry_state *st) {
    mask has_zero = mask_none();
    UNROLL_IF_FIXED
    for (idx j = 0; j < value_count(st); j++)
        has_zero = has_zero | is_zero_value(st, j);
    return has_zero & any_is_set(st, TILE_APART);
}

INLINE void judge_column(const geometry_state *st, idx j) {
    const tile cosines = tile_named(st, TILE_COSINES);
    mask asymmetric = mask_none();
    lane square = lane_one();
    UNROLL_IF_FIXED
    for (idx i = 0; i < cosines.rows; i++) {
        const lane cosine = AT(cosines, i, j), shrink = lane_set((real)1 / MISMATCH_WIDTH);
        const lane mismatch =
            shrink * cosine * value_at(st, j) - shrink * AT(cosines, j, i) * value_at(st, i);
        asymmetric = asymmetric | lane_less(own_tau(st, i, j), lane_abs(mismatch));
        square = lane_fma(-lane_keep(is_zero_value(st, i), cosine), cosine, square);
    }
    *entry_of(st, TILE_ASYMMETRIC, j) = lane_keep(asymmetric, lane_one());
    *entry_of(st, TILE_REMAINING, j) = lane_sqrt(lane_max(square, lane_zero()));
}

/* Few matrices need M, and `multiply` could not be skipped for the others. */
INLINE void test_symmetry(geometry_state *st) {
    const tile u = tile_named(st, TILE_U), v = tile_named(st, TILE_V);
    const tile cosines = tile_named(st, TILE_COSINES), flags = tile_named(st, TILE_ASYMMETRIC);
    if (begin_step(st, cosines) && mask_needs(may_be_indefinite(st)))
        FOR_OWN_ENTRIES(i, j, st, cosines) {
            lane sum = lane_zero();
            UNROLL_IF_FIXED
            for (idx k = 0; k < v.rows; k++)
                sum = lane_fma(AT(v, k, i), AT(u, k, j), sum);
            AT(cosines, i, j) = sum;
        }
    if (begin_step(st, flags) && mask_needs(may_be_indefinite(st)))
        FOR_OWN_ENTRIES(j, unused, st, flags) {
            judge_column(st, j);
        }
}

/* Whether u_j becomes v_j in an indefinite matrix. A left vector that lies mostly among those of
 * the zero values belongs to a value that is barely more. */
INLINE mask takes_right_vector(const geometry_state *st, idx j) {
    return is_zero_value(st, j) | lane_less(*entry_of(st, TILE_REMAINING, j), lane_set((real)0.5));
}

/* Signed factors must stay rotations. So the last left vector is minus the right one if an odd
 * number of the other eigenvalues is negative. Each of those takes 2 from the trace of M. */
INLINE mask last_vector_is_opposite(const geometry_state *st) {
    const tile cosines = tile_named(st, TILE_COSINES);
    if (!st->task->is_signed)
        return mask_none();
    lane pairs = lane_zero();
    UNROLL_IF_FIXED
    for (idx j = 0; j < cosines.cols; j++) {
        const lane cosine = AT(cosines, j, j) / *entry_of(st, TILE_REMAINING, j);
        pairs = pairs + lane_keep(mask_not(takes_right_vector(st, j)),
                                  (lane_one() - cosine) * lane_set((real)0.25));
    }
    const lane whole = pairs + lane_set(1 / REAL_EPS) - lane_set(1 / REAL_EPS);
    return lane_less(lane_set((real)0.25), lane_abs(pairs - whole));
}

/* Entry (i, j) of the U of an indefinite matrix. */
INLINE lane matched_entry(const geometry_state *st, idx i, idx j, mask flips_last) {
    const tile v = tile_named(st, TILE_V), cosines = tile_named(st, TILE_COSINES);
    lane rest = AT(tile_named(st, TILE_U), i, j);
    UNROLL_IF_FIXED
    for (idx k = 0; k < v.cols; k++)
        rest = lane_fma(-AT(v, i, k), lane_keep(is_zero_value(st, k), AT(cosines, k, j)), rest);
    const lane entry = lane_select(takes_right_vector(st, j), AT(v, i, j),
                                   rest / *entry_of(st, TILE_REMAINING, j));
    return j == v.cols - 1 ? lane_select(flips_last, -entry, entry) : entry;
}

INLINE void match_factors(geometry_state *st) {
    const tile u = tile_named(st, TILE_U), v = tile_named(st, TILE_V);
    compare_vectors(st);
    test_symmetry(st);
    if (!begin_step(st, u))
        return;
    const mask semidefinite = mask_not(any_is_set(st, TILE_APART));
    mask indefinite = may_be_indefinite(st), flips_last = mask_none();
    if (mask_needs(indefinite)) {
        indefinite = indefinite & mask_not(any_is_set(st, TILE_ASYMMETRIC));
        flips_last = last_vector_is_opposite(st);
    }
    FOR_OWN_ENTRIES(i, j, st, u) {
        lane entry = lane_select(semidefinite, AT(v, i, j), AT(u, i, j));
        if (mask_needs(indefinite))
            entry = lane_select(indefinite, matched_entry(st, i, j, flips_last), entry);
        AT(u, i, j) = entry;
    }
}

#endif
