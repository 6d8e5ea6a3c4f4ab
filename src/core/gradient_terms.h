/* The gradient of the SVD of a tall or square A = U S V', entry by entry. With Z the extra columns
 * of a full U, J = skew(U' gU) and K = skew(V' gV):
 *
 *     gA = (U C + (gU - U U' gU - Z gZ' U) / S) V'
 *     C_ii = gs_i,   C_ij = (J + K)_ij / (s_j - s_i) + (J - K)_ij / (s_j + s_i)
 *
 * Tie rule: a term whose divisor is within tau of zero is dropped. Noise rule: a numerator that is
 * only rounding error is zero, lest a gap just above tau magnify it. No square of a singular value
 * and no reciprocal is formed, so the result is as good at 1e-37 or 1e37 as at 1.
 *
 * The `noise` of column j is eps (|gU_j| + |gV_j|). A function with a `lost` adds to it where it
 * drops a term that is more than noise. */
#ifndef BSVD_CORE_GRADIENT_TERMS_H
#define BSVD_CORE_GRADIENT_TERMS_H

#include "core/half.h"
#include "core/scale.h"
#include "job.h"

/* The part of a cotangent that lies outside the factor's span is this many times noisier than an
 * entry of J or K, because it takes in the factor's whole loss of orthogonality. */
#define OUTSIDE_NOISE 4

/* A longer column's length is the length of the lengths of its segments of this many rows. */
enum { LENGTH_SEGMENT = 64 };

INLINE lane largest_magnitude(const lane *x, idx count) {
    lane largest = lane_zero();
    UNROLL
    for (idx i = 0; i < count; i++)
        largest = lane_max(largest, lane_abs(x[i]));
    return largest;
}

INLINE lane add_square(lane sum, scaling by, lane x) {
    const lane entry = scaled(by, x);
    return lane_fma(entry, entry, sum);
}

INLINE lane length_from(lane sum, scaling by, real factor) {
    return unscaled(by, lane_sqrt(sum) * lane_set(factor));
}

/* `factor` times the length of one segment, at any scale. */
INLINE lane segment_length(const lane *x, idx rows, real factor) {
    const scaling by = scaling_for(largest_magnitude(x, rows));
    lane sum = lane_zero();
    UNROLL
    for (idx i = 0; i < rows; i++)
        sum = add_square(sum, by, x[i]);
    return length_from(sum, by, factor);
}

INLINE lane tie_threshold(double tie_rtol, lane largest_value) {
    return lane_set(tie_rtol < 0 ? 16 * REAL_EPS : (real)tie_rtol) * largest_value;
}

/* An entry of gU - U U' gU - Z gZ' U, over its column's singular value. */
INLINE lane outside_term(lane outside, lane s, lane tau, lane noise, mask *lost) {
    const mask kept = lane_less(tau, lane_abs(s));
    *lost =
        *lost | (mask_not(kept) & lane_less(lane_set(OUTSIDE_NOISE) * noise, lane_abs(outside)));
    return lane_keep(kept, outside / lane_select(kept, s, lane_one()));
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
                             int64_t count) {
    const lane allowed =
        lane_set(OUTSIDE_NOISE) * lane_fma(lane_set((real)count), noise, all_noise);
    return lane_less(lane_zero(), allowed) & lane_less(allowed, lane_abs(one_way - other_way));
}

/* (a + b) / 2, which cannot overflow. */
INLINE lane midpoint(lane a, lane b) { return lane_set((real)0.5) * a + lane_set((real)0.5) * b; }

/* It takes half the divisor, because a sum of two values could overflow. */
INLINE lane pair_term(lane numerator, lane half_divisor, lane tau, lane noise, mask denoise,
                      mask *lost) {
    const lane half = lane_set((real)0.5);
    const mask apart = lane_less(half * tau, lane_abs(half_divisor));
    const mask negligible = lane_at_most(lane_abs(numerator), noise);
    *lost = *lost | mask_not(apart | negligible);
    const lane term = half * numerator / lane_select(apart, half_divisor, lane_one());
    return lane_keep(apart & mask_not(denoise & negligible), term);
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

/* C, from U' gU and V' gV. Two signed values of opposite sign have their pole in the second term,
 * so there the noise rule covers that term too. */
INLINE entry_pair pair_coefficients(entry_pair left, entry_pair right, lane s_i, lane s_j, lane tau,
                                    lane pair_noise, bool noise_rule, mask *lost) {
    const mask denoise = lane_less(lane_zero(), lane_set(noise_rule ? 1 : 0));
    const mask opposite = lane_less(lane_min(s_i, s_j), lane_zero());
    const lane j = midpoint(left.upper, -left.lower), k = midpoint(right.upper, -right.lower);
    const lane even = pair_term(j + k, midpoint(s_j, -s_i), tau, pair_noise, denoise, lost);
    const lane odd =
        pair_term(j - k, midpoint(s_j, s_i), tau, pair_noise, denoise & opposite, lost);
    return pair_of(even, odd);
}

#endif
