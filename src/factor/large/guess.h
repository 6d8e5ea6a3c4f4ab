/* A guess at the rotation that makes the columns of W orthogonal: the eigenvectors of W'W. That is
 * accurate if W's columns are graded, longest first. */
#ifndef BSVD_FACTOR_LARGE_GUESS_H
#define BSVD_FACTOR_LARGE_GUESS_H

#include "factor/large/bisection.h"
#include "factor/large/implicit_qr.h"
#include "factor/large/space.h"

/* Below this fraction of the first square, the squares of the entries of W'W leave the range. */
#define GUESS_RANGE BY_PRECISION(0x1p-88F, 0x1p-880)

/* How many of the first `count` columns one guess can take. It also ends at a steep drop after a
 * level stretch, as at a deficient rank, because the reduction would mix the short columns'
 * rounding with the long ones'. The angles across such a drop are small enough for a correction. */
INLINE int columns_to_cover(team_t team, const svd_space *s, const real *squares, int count) {
    enum { STRETCH = 4 };
    real *ends = vector_in(s, SPARE_VECTOR);
    const real drop = (real)(16 * s->n) * (real)(16 * s->n);
    const real least =
        squares[0] * GUESS_RANGE > RANGE_FLOOR ? squares[0] * GUESS_RANGE : RANGE_FLOOR;
    FOR_SHARE(j, team, count) {
        const bool drops = j >= STRETCH && squares[j] * drop < squares[j - 1] &&
                           squares[j - 1] * drop > squares[j - STRETCH];
        ends[j] = squares[j] <= least || drops ? 1 : 0;
    }
    team_sync(team);
    const int end = place_of_largest(team, ends, 0, count);
    return ends[end] > 0 ? end : count;
}

/* Whether the columns are orthogonal already, from their Gram matrix G. Among equal values even
 * cosines of an eps can add up, so it takes far less. The last row tells for nearly any that are
 * not. */
STAGE bool is_diagonal(team_t team, row_major g, const real *squares, real factor, int n) {
    team = afresh(team);
    const real most = 256 * REAL_EPS * REAL_EPS / (real)(n * n);
    for (int end = n, first = n - 1; end > 0; end = first, first = 0) {
        mask is_skew = mask_none();
        FOR_GRID(row, j, team, end - first, padded(n), 1, LANE_WIDTH) {
            const lane entry = lane_load(row_of(g, first + row) + j);
            const lane bound = lane_set(squares[first + row] * factor * most) *
                               (lane_load(squares + j) * lane_set(factor));
            is_skew = is_skew | (is_before(j, first + row) & lane_less(bound, entry * entry));
        }
        if (holds_anywhere(team, is_skew))
            return false;
    }
    return true;
}

/* Whether the rounding of W Z would be far more than that of W, for one of W's columns. Column j of
 * W Z is rounded as if its square were r_j, the sum over i of Z_ij^2 squares[i]. That amounts to an
 * error in column i of W whose square is eps^2 times the sum over j of Z_ij^2 r_j. It takes a
 * structure that defeats the grading, such as diagonal blocks that are each ill-conditioned. */
STAGE bool mixes_scales(team_t team, const svd_space *s, const real *squares, int covered) {
    const real most = (real)(4 * greater(s->n, BLOCK_SIDE)); /* graded rows reach 1.5 n */
    team = afresh(team);
    real *reaches = vector_in(s, DIAGONAL);
    const row_major partials = vectors_in(s, PARTIALS);
    sum_columns(team, partials, s->hot, SQUARES_TIMES_WEIGHTS, squares, 0, covered, 0,
                padded(covered));
    team_sync(team);
    FOR_LANES(j, team, 0, padded(covered)) { lane_store(reaches + j, column_sum(partials, j)); }
    team_sync(team);
    bool mixes = false;
    FOR_SHARE(task, half_warps_of(team), round_up(covered, 2)) {
        const int i = lesser((int)task, covered - 1);
        const real error =
            row_sum(half_warp_of(team), reaches, row_of(s->hot, i), true, 0, covered);
        mixes = mixes || !(error <= most * squares[i]);
    }
    return holds_anywhere(team, mask_of(mixes));
}

/* If T's values are all close, takes most of them off its diagonal, which is exact. That changes no
 * vector, and makes the gaps large beside the values. Returns the shift, and lowers `least`. */
INLINE real shift_cluster(team_t team, tridiagonal t, real *least) {
    if (!(t.d[t.n - 1] > t.d[0] / 2))
        return 0;
    lane highest = lane_zero(), lowest = lane_set(REAL_MAX);
    FOR_SHARE(i, team, t.n) {
        const lane radius = lane_abs(lane_set(t.e[i])) + lane_abs(lane_set(i > 0 ? t.e[i - 1] : 0));
        highest = lane_max(highest, lane_set(t.d[i]) + radius);
        lowest = lane_min(lowest, lane_set(t.d[i]) - radius);
    }
    const real high = lane_first(team_max(team, highest)),
               low = -lane_first(team_max(team, -lowest));
    const real margin = (high - low) / 8 + high * REAL_EPS, shift = low - margin;
    if (!(shift > high / 2))
        return 0;
    *least = margin / 4;
    FOR_SHARE(i, team, t.n) { t.d[i] -= shift; }
    team_sync(team);
    return shift;
}

/* Reduces G in `hot`. The reflectors go to `spare`. */
INLINE reduction_work reduce_hot(team_t team, const svd_space *s, int size, row_major spare) {
    const reduction_work reduction = {
        s->hot,
        {vector_in(s, DIAGONAL), vector_in(s, OFF_DIAGONAL), size},
        s->how,
        {spare, vector_in(s, TAUS), size, size - 1, block_for(s->how)},
        vectors_in(s, PANELS),
        vectors_in(s, PARTIALS),
        vector_in(s, SPARE_VECTOR),
        vector_in(s, DOTS)};
    tridiagonalise(team, &reduction);
    return reduction;
}

/* From G in `hot` to its eigenvectors there. No eigenvalue is expected below `least`. */
INLINE void find_eigenvectors(team_t team, const svd_space *s, int size, real least,
                              row_major spare) {
    const reduction_work reduction = reduce_hot(team, s, size, spare);
    const tridiagonal t = reduction.t;
    const real shift = shift_cluster(team, t, &least);
    const bisection_work bisection = {t, least, s->hot, s->n, vectors_in(s, PANELS)};
    if (!vectors_by_bisection(team, &bisection)) {
        FOR_SHARE(i, team, size) { t.d[i] += shift; }
        team_sync(team);
        vectors_by_iteration(team, t, s->hot, s->n, vectors_in(s, PANELS));
    }
    apply_reflectors(team, s, s->hot, size, reduction.h);
}

enum { GUESS_FAILED = -1 };

/* Leaves Z in `hot`, for at most the first `count` columns of W. Returns the number from which on Z
 * is the identity, or GUESS_FAILED with the identity. */
INLINE int guess_vectors(team_t team, const svd_space *s, row_major w, bool is_lower, int count,
                         row_major spare) {
    const int n = s->n, width = padded(n);
    real *squares = vector_in(s, SQUARES_OF_W);
    measure_matrix(team, squares, vectors_in(s, PARTIALS), w, SQUARES, 0, n, padded(count));
    const int covered = columns_to_cover(team, s, squares, count);
    int outcome = 0;
    if (covered > 1) {
        /* No eigenvalue is above n times the first square. */
        const lane unit = unit_for(lane_set(squares[0] * (real)(2 * n)));
        const real factor = lane_first(
            lane_min(lane_set(EIGENVALUE_TOP) * inverse_unit(unit), lane_set(1 / REAL_MIN)));
        gram_matrix(team, s->hot, w, n, covered, is_lower, factor, s->stage);
        if (!is_diagonal(team, s->hot, squares, factor, covered)) {
            find_eigenvectors(team, s, covered, squares[covered - 1] * factor * (real)0x1p-12,
                              spare);
            if (!mixes_scales(team, s, squares, covered))
                return covered;
            outcome = GUESS_FAILED;
        }
    }
    fill_matrix(team, s->hot, width, width, n);
    team_sync(team);
    return outcome;
}

#endif
