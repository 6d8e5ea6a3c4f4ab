/* Householder QR, which shrinks a tall m x n matrix to a square one, and the product with Q, which
 * brings the square one's left vectors back. Here is all that is not a sum over the long side.
 *
 * Q = H_0 ... H_(n-1), where H_k = I - tau_k y_k y_k', and y_k is zero above row k and one in it.
 * The column-major array `y` starts as the scaled matrix. It ends with the y_k below its diagonal,
 * the tau_k on it, and the products y_j' y_k above it. With those, Q x = x + Y h, where h comes
 * from a triangular solve that needs only the nonzero rows of x. So each row of the result is a
 * short sum by itself, and applying Q is a plain matrix product. */
#ifndef BSVD_FACTOR_TALL_QR_H
#define BSVD_FACTOR_TALL_QR_H

#include "factor/reflector.h"
#include "factor/sum.h"
#include "team/team.h"

typedef struct reflectors {
    lane *y;
    int64_t pitch;
    int count;
} reflectors;

#define Y_AT(q, i, j) ((q).y[(i) + (j) * (q).pitch])

/* The largest magnitude, or infinity if an entry is not finite. */
INLINE lane largest_or_infinity(survey seen) {
    return lane_select(probe_failed(seen.probe), lane_set(REAL_INF), seen.largest);
}

/* This turns a matrix that is not finite into NaN throughout, and with it R and Q. */
INLINE scaling qr_scaling(lane largest) {
    scaling by = scaling_for(largest);
    by.lift = probe_add(by.lift, largest);
    return by;
}

INLINE mask can_be_graded(lane largest) {
    return lane_less(lane_zero(), largest) & lane_less(largest, lane_set(REAL_INF));
}

/* As an svd_state's `outer_largest`. */
INLINE lane marked_if_graded(lane largest, mask graded) {
    return lane_select(graded, -largest, largest);
}

/* Makes reflector k, and writes row k of `r`, which is column-major and n x n. On entry dots[j] is
 * the column_dot of columns k and j, with the first k + 1 rows of column k taken as zero. On return
 * it is the weight of column j for `reflect_entry`, for j > k, and dots[k] turns the rest of column
 * k into y_k. */
INLINE void make_reflector(team_t team, reflectors q, int k, lane *dots, lane *r) {
    const reflector h = reflector_of(Y_AT(q, k, k), dots[k]);
    team_sync(team);
    UNROLL
    FOR_SHARE(j, team, q.count) {
        const lane entry = Y_AT(q, k, j), along = along_reflector(entry, dots[j], h.inverse);
        lane *in_r = &r[k + j * q.count];
        if (j < k) {
            Y_AT(q, j, k) = along;
            *in_r = lane_zero();
        } else if (j == k) {
            Y_AT(q, k, k) = h.tau;
            *in_r = h.diagonal;
            dots[k] = h.inverse;
        } else {
            dots[j] = h.tau * along;
            *in_r = entry - dots[j];
        }
    }
    team_sync(team);
}

/* The sum of y[l step] x[l] over the l from `first` up to `end`. It runs backwards, as the weights
 * are found, in a chain for each aligned chunk. */
enum { TRIANGLE_CHUNK = 32 };

INLINE lane triangle_sum(const lane *y, int64_t step, const lane *x, int first, int end) {
    lane total = lane_zero(), sum = lane_zero();
    UNROLL
    for (int l = end - 1; l >= first; l--) {
        sum = lane_fma(y[l * step], x[l], sum);
        if (l > first && l % TRIANGLE_CHUNK == 0) {
            total = total + sum;
            sum = lane_zero();
        }
    }
    if (end > TRIANGLE_CHUNK)
        sum = total + sum;
    return sum;
}

/* The h of column j of the tall left factor Q diag(X, I), and that column's first n rows. `top`
 * comes in as column j of X, if j < n. */
INLINE void expand_column(reflectors q, int64_t j, lane *top, lane *h) {
    const int n = q.count;
    UNROLL
    for (int k = n - 1; k >= 0; k--) {
        lane along;
        if (j < n)
            along = top[k] + triangle_sum(&Y_AT(q, 0, k), 1, top, k + 1, n);
        else
            along = Y_AT(q, j, k);
        h[k] = -(Y_AT(q, k, k) * (along + triangle_sum(&Y_AT(q, k, 0), q.pitch, h, k + 1, n)));
    }
    UNROLL
    for (int i = 0; i < n; i++) {
        if (j >= n)
            top[i] = lane_zero();
        top[i] = top[i] + (h[i] + triangle_sum(&Y_AT(q, i, 0), q.pitch, h, 0, i));
    }
}

/* Row i >= n of that column. For j < n these are the bits of a matrix product. */
INLINE lane expanded_entry(reflectors q, int64_t i, int64_t j, const lane *h) {
    return inner_sum(&Y_AT(q, i, 0), q.pitch, h, 1, q.count) + lane_set(i == j ? 1 : 0);
}

#endif
