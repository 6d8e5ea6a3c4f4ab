/* The gradient of the SVD of a tall or square A = U S V', entry by entry. With Z the extra columns
 * of a full U, J = skew(U' gU) and K = skew(V' gV):
 *
 *     gA = (U C + (gU - U U' gU - Z gZ' U) / S) V'
 *     C_ii = gs_i,   C_ij = (J + K)_ij / (s_j - s_i) + (J - K)_ij / (s_j + s_i)
 *
 * Tie rule: a term whose divisor is within tau (ties.h) of zero is dropped. Noise rule: a numerator
 * that is only rounding error is zero, lest a gap just above tau magnify it. No square of a
 * singular value and no reciprocal is formed, so the result is as good at 1e-37 or 1e37 as at 1.
 *
 * The `noise` of column j is eps (|gU_j| + |gV_j|). A function with a `lost` adds to it where a
 * term is missing whose numerator is above an alarm level. */
#ifndef BSVD_OPS_GRADIENT_TERMS_H
#define BSVD_OPS_GRADIENT_TERMS_H

#include "factor/ties.h"
#include "lane/half.h"
#include "ops/form.h"

/* The part of a cotangent that lies outside the factor's span is this many times noisier than an
 * entry of J or K, because it takes in the factor's whole loss of orthogonality. */
#define OUTSIDE_NOISE 4

/* A longer column's length is the length of the lengths of its segments of this many rows. */
enum { LENGTH_SEGMENT = 64 };

#define HALF_THE_DIGITS BY_PRECISION(0x1p11F, 0x1p26)

/* The alarm level over the noise. Cotangents come out of the caller's arithmetic, which may have
 * cost them half their digits, or have rounded them to 16 bits. */
INLINE lane alarm_ratio(bsvd_dtype cotangent_type) {
    if (is_half(cotangent_type))
        return lane_set(2 * type_eps(cotangent_type) / REAL_EPS);
    return lane_set(HALF_THE_DIGITS);
}

/* What the terms need to know of one singular value. */
typedef struct value_traits {
    lane s, tau, noise;
} value_traits;

/* An entry of gU - U U' gU - Z gZ' U, over its column's singular value. */
INLINE lane outside_term(lane outside, lane s, lane tau, lane alarm, mask *lost) {
    const mask kept = lane_less(tau, lane_abs(s));
    *lost = *lost | (mask_not(kept) & lane_less(alarm, lane_abs(outside)));
    return lane_keep(kept, outside / lane_select(kept, s, lane_one()));
}

/* A loss of U f(S) V' has no cotangents on u_j and v_j where f_j is zero, so only gs can show that
 * a term is lost. It does in two ways. It tells equal values apart, as no smooth function of them
 * would. Or it is not zero at a zero value whose vectors are not determined, which they are only in
 * a square matrix with one such value. */
INLINE mask shows_lost_term(const lane *s, const lane *taus, const lane *grad_s, idx k, bool tall,
                            const geometry_task *task) {
    if (!task->has_grad_s)
        return mask_none();
    lane zeros = lane_set(tall ? 1 : 0), of_zeros = lane_zero(), of_ties = lane_zero();
    UNROLL
    for (idx j = 0; j < k; j++) {
        const mask is_zero = lane_at_most(lane_abs(s[j]), taus[j]);
        zeros = zeros + lane_keep(is_zero, lane_one());
        of_zeros = lane_max(of_zeros, lane_keep(is_zero, lane_abs(grad_s[j])));
        if (j == 0)
            continue;
        const lane own = lane_select(lane_less(s[j], lane_zero()), -grad_s[j], grad_s[j]);
        const mask is_equal = lane_equal(lane_abs(s[j]), s[j - 1]) & mask_not(is_zero);
        of_ties = lane_max(of_ties, lane_keep(is_equal, lane_abs(own - grad_s[j - 1])));
    }
    const lane alarm =
        alarm_ratio(task->cotangent_type) * lane_set(REAL_EPS) * largest_magnitude(grad_s, k);
    const mask tells_apart = lane_less(alarm, of_ties);
    if (!task->has_all)
        return tells_apart;
    return tells_apart | (lane_less(lane_one(), zeros) & lane_less(alarm, of_zeros));
}

/* A loss that depends on the basis chosen for the extra columns has no gradient: they belong to
 * equal, zero, singular values. It does so if Z' gZ is not symmetric. Forming that takes the cube
 * of the long side, so Z' (gZ x) is compared with gZ' (Z x), for one x without a pattern. */
INLINE lane trial_entry(int64_t j) {
    uint32_t hash = (uint32_t)(j + 1) * 0x9e3779b9U;
    hash = (hash ^ hash >> 15) * 0x9e3779b9U;
    return lane_set((real)((hash >> 9) + 0x800000U) * (real)0x1p-24);
}

/* From entry j of both products, the noise of extra column j, and the sum of that of all `count`.
 */
INLINE mask depends_on_basis(lane one_way, lane other_way, lane noise, lane all_noise,
                             int64_t count, const geometry_task *task) {
    const lane columns = lane_set((real)count);
    const lane ratio =
        lane_max(lane_set(OUTSIDE_NOISE) * columns, alarm_ratio(task->cotangent_type));
    const lane alarm = ratio * (noise + all_noise / columns);
    return lane_less(lane_zero(), alarm) & lane_less(alarm, lane_abs(one_way - other_way));
}

/* (a + b) / 2, which cannot overflow. */
INLINE lane midpoint(lane a, lane b) {
    return lane_rounded(lane_set((real)0.5) * a) + lane_rounded(lane_set((real)0.5) * b);
}

/* These take half the divisor, because a sum of two values could overflow. */
INLINE mask is_apart(lane half_divisor, lane tau) {
    return lane_less(lane_set((real)0.5) * tau, lane_abs(half_divisor));
}

INLINE lane pair_term(lane numerator, lane half_divisor, lane tau, lane alarm, mask *lost) {
    const mask apart = is_apart(half_divisor, tau);
    *lost = *lost | mask_not(apart | lane_at_most(lane_abs(numerator), alarm));
    const lane divisor = lane_select(apart, half_divisor, lane_one());
    return lane_keep(apart, lane_set((real)0.5) * numerator / divisor);
}

/* A matrix's entries at (i, j) and (j, i), where i < j. */
typedef struct entry_pair {
    lane upper, lower;
} entry_pair;

/* From the symmetric and the skew part. */
INLINE entry_pair pair_of(lane even, lane odd) {
    const entry_pair c = {even + odd, even - odd};
    return c;
}

/* Within this relative gap, a term whose numerator is only noise can be a tenth of the gradient. */
#define BLURRED_GAP (64 * REAL_EPS)

/* C, from U' gU and V' gV. Two signed values of opposite sign have their pole in the second term,
 * so the noise rule covers that term too.
 *
 * At the pole, a loss of U f(S) V' sends the same cotangents whatever the slope of f. A term in
 * that slope times their symmetric part is then missing, unless S has no cotangent. */
INLINE entry_pair pair_coefficients(entry_pair left, entry_pair right, value_traits one,
                                    value_traits other, const geometry_task *task, mask *lost) {
    const mask denoise = lane_less(lane_zero(), lane_set(task->noise_rule ? 1 : 0));
    const mask opposite = lane_less(lane_min(one.s, other.s), lane_zero());
    const lane tau = lane_max(one.tau, other.tau), noise = one.noise + other.noise;
    const lane alarm = alarm_ratio(task->cotangent_type) * noise;
    const lane j = midpoint(left.upper, -left.lower), k = midpoint(right.upper, -right.lower);
    const lane half_gap = midpoint(other.s, -one.s), half_sum = midpoint(other.s, one.s);
    const mask even_is_noise = lane_at_most(lane_abs(j + k), noise);
    const mask odd_is_noise = opposite & lane_at_most(lane_abs(j - k), noise);

    const lane pole = lane_min(lane_abs(half_gap), lane_abs(half_sum));
    const lane blur = lane_set(BLURRED_GAP) * lane_max(lane_abs(half_gap), lane_abs(half_sum));
    if (__builtin_expect(
            task->has_grad_s && mask_needs(mask_not(is_apart(pole, lane_max(tau, blur)))), false)) {
        const mask is_noise = odd_is_noise | (mask_not(opposite) & even_is_noise);
        const mask unseen = mask_not(is_apart(pole, lane_max(tau, lane_keep(is_noise, blur))));
        const lane of_v = midpoint(right.upper, right.lower);
        const lane symmetric =
            midpoint(left.upper, left.lower) + lane_select(opposite, -of_v, of_v);
        *lost = *lost | (unseen & lane_less(alarm, lane_abs(symmetric)));
    }
    const lane even = pair_term(j + k, half_gap, tau, alarm, lost);
    const lane odd = pair_term(j - k, half_sum, tau, alarm, lost);
    return pair_of(lane_keep(mask_not(denoise & even_is_noise), even),
                   lane_keep(mask_not(denoise & odd_is_noise), odd));
}

#endif
