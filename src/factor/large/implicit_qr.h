/* The eigenvectors of a tridiagonal matrix by the implicit QR iteration, with Wilkinson's shift.
 * They are orthogonal however close the values. But one member has to find the rotations, each
 * from the last, while the others wait. */
#ifndef BSVD_FACTOR_LARGE_IMPLICIT_QR_H
#define BSVD_FACTOR_LARGE_IMPLICIT_QR_H

#include "factor/large/tridiagonal.h"
#include "factor/rotation.h"

/* The rotations of one iteration: number i turns rows i and i + 1. */
typedef struct chase {
    real *cosines, *sines;
} chase;

INLINE bool is_negligible(tridiagonal t, int i) {
    const real size = t.d[i] * t.d[i + 1];
    return t.e[i] * t.e[i] <= (size < 0 ? -size : size) * (REAL_EPS * REAL_EPS / 4) + LEAST_SQUARE;
}

/* The last i before `end` where is_negligible is `wanted`, or -1. */
INLINE int last_where(team_t team, tridiagonal t, int end, bool wanted) {
    enum { AT_ONCE = BY_PLATFORM(1, 32) };
    for (; end > 0; end -= AT_ONCE) {
        const int i = end - 1 - team.rank % AT_ONCE;
        const bool found = i >= 0 && is_negligible(t, i) == wanted;
        const int last = BY_PLATFORM(found ? i : -1, (int)largest_in_warp(found ? i + 1 : 0) - 1);
        if (last >= 0)
            return last;
    }
    return -1;
}

/* 1 / sqrt(x) to about an eps, by Newton's method from the bits of x. */
INLINE lane inverse_root(lane x) {
    lane r = lane_of(bits_of(lane_set(BY_PRECISION(0x1.6eb3bep63F, 0x1.6eb3bep511))) -
                     (bits_of(x) >> 1));
    UNROLL_FULLY
    for (int round = 0; round < BY_PRECISION(2, 3); round++) {
        const lane error = lane_fma(-(x * r), r, lane_one());
        r = lane_fma(r * error, lane_fma(error, lane_set((real)0.375), lane_set((real)0.5)), r);
    }
    return r;
}

/* Returns the length of (x, y), and gives its direction. Their squares may be out of range. */
INLINE lane direction_of(lane x, lane y, lane *cosine, lane *sine) {
    const lane size = lane_abs(x) + lane_abs(y);
    const lane scale = rough_reciprocal(bits_of(size + lane_set(LEAST_SQUARE)));
    const lane along = lane_select(lane_less(lane_set(LEAST_SQUARE), size), x * scale, lane_one());
    const lane across = y * scale, inverse = inverse_root(lane_fma(along, along, across * across));
    *cosine = along * inverse;
    *sine = across * inverse;
    return lane_fma(*cosine, x, *sine * y);
}

/* One iteration on the block from row `first` to row `last`. It chases the bulge from the large
 * end of a graded matrix. */
INLINE void iterate(tridiagonal t, int first, int last, chase turns) {
    const lane corner = lane_set(t.e[last - 1]);
    const lane half = lane_set((t.d[last - 1] - t.d[last]) * (real)0.5);
    const lane root = lane_sqrt(lane_fma(half, half, corner * corner));
    const lane divisor = half + lane_select(lane_less(half, lane_zero()), -root, root);
    lane lead = lane_set(t.d[first] - t.d[last]) + corner * corner / divisor;
    lane cosine = lane_one(), sine = lane_one();
    lane own = lane_set(t.d[first]), beside = lane_set(t.e[first]);
    ROLLED
    for (int i = first; i < last; i++) {
        const lane next = lane_set(t.d[i + 1]), next_beside = lane_set(t.e[i + 1]);
        const lane bulge = sine * beside, kept = cosine * beside;
        const lane length = direction_of(lead, bulge, &cosine, &sine);
        const lane mixed = lane_fma(next - own, sine, (cosine + cosine) * kept);
        lead = lane_fma(cosine, mixed, -kept);
        if (i > first)
            t.e[i - 1] = lane_first(length);
        t.d[i] = lane_first(lane_fma(sine, mixed, own));
        turns.cosines[i] = lane_first(cosine);
        turns.sines[i] = lane_first(sine);
        own = lane_fma(-sine, mixed, next);
        beside = next_beside;
    }
    t.d[last] = lane_first(own);
    t.e[last - 1] = lane_first(lead);
    if (first > 0)
        t.e[first - 1] = 0;
}

/* A GPU reads a few rows before it writes any, and the CPU takes a few lanes side by side. */
INLINE void rotate_rows(team_t team, row_major z, int width, chase turns, int first, int last) {
    enum {
        LANES = BY_PLATFORM(PADDING / LANE_WIDTH < RUN ? PADDING / LANE_WIDTH : RUN, 1),
        ROWS = BY_PLATFORM(1, 16)
    };
    ROLLED
    for (int j = team.rank * LANES * LANE_WIDTH; j < width; j += team.size * LANES * LANE_WIDTH) {
        lane upper[LANES], lower[ROWS][LANES];
        UNROLL_FULLY
        for (int c = 0; c < LANES; c++)
            upper[c] = lane_load(row_of(z, first) + j + (idx)c * LANE_WIDTH);
        ROLLED
        for (int i = first; i < last; i += ROWS) {
            UNROLL_FULLY
            for (int e = 0; e < ROWS * LANES; e++)
                lower[e / LANES][e % LANES] = lane_load(row_of(z, lesser(i + e / LANES + 1, last)) +
                                                        j + (idx)(e % LANES) * LANE_WIDTH);
            UNROLL_FULLY
            for (int e = 0; e < ROWS * LANES; e++) {
                const int r = e / LANES, c = e % LANES;
                if (i + r >= last)
                    continue;
                const lane cosine = lane_set(turns.cosines[i + r]),
                           sine = lane_set(turns.sines[i + r]);
                lane_store(row_of(z, i + r) + j + (idx)c * LANE_WIDTH,
                           lane_fma(cosine, upper[c], sine * lower[r][c]));
                upper[c] = lane_fma(-sine, upper[c], cosine * lower[r][c]);
            }
        }
        UNROLL_FULLY
        for (int c = 0; c < LANES; c++)
            lane_store(row_of(z, last) + j + (idx)c * LANE_WIDTH, upper[c]);
    }
}

INLINE real unless_faint(real x) { return x < LEAST_COMPONENT && x > -LEAST_COMPONENT ? 0 : x; }

/* The vectors become the columns of Z, in no order. Z has `size` rows, and is the identity past
 * t.n. If the iterations run out, Z is orthogonal all the same. */
STAGE void vectors_by_iteration(team_t team, tridiagonal t, row_major z, int size, chase turns) {
    team = afresh(team);
    fill_matrix(team, z, padded(size), padded(size), size);
    team_sync(team);
    /* The rotations would fill zeros with subnormal numbers. This haze is cleared afterwards. */
    FOR_GRID(i, j, team, t.n, padded(t.n), 1, LANE_WIDTH) {
        const lane haze = lane_keep(is_before(j, t.n), lane_set(LEAST_COMPONENT / 64));
        lane_store(row_of(z, i) + j, lane_load(row_of(z, i) + j) + haze);
    }
    for (int last = t.n - 1, left = 8 * t.n; left > 0; left--) {
        last = last_where(team, t, last, false) + 1;
        const int first = last_where(team, t, last, true) + 1;
        team_sync(team);
        if (last == 0)
            break;
        if (last_first(team).rank == 0)
            iterate(t, first, last, turns);
        team_sync(team);
        rotate_rows(team, z, padded(t.n), turns, first, last);
    }
    team_sync(team);
    FOR_SHARE(j, team, t.n) {
        for (int i = 0; i <= j; i++) {
            const real upper = row_of(z, i)[j];
            row_of(z, i)[j] = unless_faint(row_of(z, (int)j)[i]);
            row_of(z, (int)j)[i] = unless_faint(upper);
        }
    }
    team_sync(team);
}

#endif
