/* One two-sided Jacobi sweep of small angles, all at once, on a guess V at the eigenvectors of A
 * (after Ogita and Aishima). With the Rayleigh quotients l, the residuals R = A V - V diag(l) and
 * N = I - V'V, V becomes V + V E. For i < j:
 *
 *     K_ij = K_ji = (R'V)_ij + N_ij (l_j - l_i) / 2,   E_ij = N_ij / 2 + K_ij / (l_j - l_i)
 *
 * K is what V'A V would be for an orthonormal V. Either residual would give it, but that of the
 * larger value gives more digits, and a guess tends to have those first. Where its angle is too
 * large, a pair is only made orthogonal, and K_ij is left for proper rotations unless it is
 * rounding error.
 *
 * That error is about eps sqrt(r_i r_j). The scale r_j of a vector is the larger of |l_j| and the
 * sum over k of V_kj^2 g_k, where the grades g of the rows have g_k g_l >= A_kl^2. They start as
 * the |A_kk|, which in a semidefinite matrix they remain. One pass raises each to A_kl^2 over row
 * l's largest magnitude, and a second to A_kl^2 / g_l. So the small values of a graded matrix are
 * judged by their own size, and those of a dense matrix of low rank by that of its entries. */
#ifndef BSVD_FACTOR_SYMMETRIC_CORRECTION_H
#define BSVD_FACTOR_SYMMETRIC_CORRECTION_H

#include "factor/two_sided.h"

INLINE lane inverse_size(lane largest) {
    return reciprocal(lane_max(largest, lane_set(RANGE_FLOOR)));
}

/* Takes in A_kl, given the inverse_size of its divisor. */
INLINE lane raise_grade(lane grade, lane entry, lane inverse) {
    return lane_max(grade, entry * inverse * entry);
}

typedef struct eigenvalue {
    lane value, scale;
} eigenvalue;

/* A round gains an eps on the small values, so these rounds span the type's range. A matrix that
 * they do not settle is judged by its largest entry. */
INLINE lane scale_of(lane value, lane weighted_squares, int round) {
    enum { RELATIVE_ROUNDS = 32 };
    return lane_max(lane_max(lane_abs(value), weighted_squares),
                    lane_set(round < RELATIVE_ROUNDS ? RANGE_FLOOR : SCALE_TOP));
}

typedef struct turning_rule {
    real tolerance;  /* up to this times its scale, K_ij is rounding error */
    real most_angle; /* for a pair whose K_ij is more */
    real free_angle; /* and for one whose K_ij is not */
} turning_rule;

/* For a tolerance of so many eps. No sum of the largest angles can spoil V, and after the first
 * round the free ones are smaller. The tolerance grows, lest sweeps and corrections take turns for
 * ever, and in the end only sweeps rotate. */
INLINE turning_rule turning_rule_for(int n, int round, real tolerance) {
    enum { PATIENCE = 7 };
    const real free_angle = BY_PRECISION(0x1p-13F, 0x1p-28) * (round == 0 ? 1 : (real)0.0625);
    const turning_rule rule = {REAL_EPS * (tolerance + (real)round),
                               round < PATIENCE ? (real)0.5 / (real)n : free_angle, free_angle};
    return rule;
}

typedef struct symmetric_step {
    lane entry; /* E_ij */
    lane shift; /* how far that moves l_j, unless K_ij is rounding error */
    lane left;  /* K_ij if it needs a proper rotation, or else 0 */
} symmetric_step;

/* For the column of `own`, from (V'V)_ij and the entry of R'V in the row of the earlier one. */
INLINE symmetric_step symmetric_step_for(lane projected, lane dot, mask own_is_later,
                                         eigenvalue other, eigenvalue own, turning_rule rule) {
    const lane half_n = dot * lane_set((real)-0.5), gap = own.value - other.value;
    const lane k = lane_fma(half_n, lane_select(own_is_later, gap, -gap), projected);
    const mask matters = is_coupling(k, own.scale, other.scale, rule.tolerance);
    const lane most = lane_select(matters, lane_set(rule.most_angle), lane_set(rule.free_angle));
    const mask turns =
        lane_less(lane_abs(k), lane_fma(most, lane_abs(gap), lane_set(-RANGE_FLOOR)));
    const lane angle = lane_keep(turns, k * reciprocal(gap));
    const symmetric_step step = {half_n + angle, lane_keep(matters, lane_abs(k * angle)),
                                 lane_keep(matters & mask_not(turns), k)};
    return step;
}

#endif
