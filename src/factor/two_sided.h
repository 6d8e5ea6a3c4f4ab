/* Two-sided Jacobi on a symmetric matrix S, of which only the lower triangle is used. Each rotation
 * J makes it J'S J, and V becomes V J.
 *
 * An entry is rounding error once it is below eps times the geometric mean of its two diagonal
 * entries. That keeps the small values of a graded matrix (Demmel and Veselic). */
#ifndef BSVD_FACTOR_TWO_SIDED_H
#define BSVD_FACTOR_TWO_SIDED_H

#include "factor/jacobi.h"

/* sqrt(|x y|) within 6%, from the bits. */
INLINE lane rough_mean(lane x, lane y) {
    return lane_of((bits_of(lane_abs(x)) + bits_of(lane_abs(y))) >> 1);
}

/* For a matrix that factor/scale.h has scaled. */
INLINE mask is_coupling(lane entry, lane xx, lane yy, real tolerance) {
    return lane_less(lane_fma(rough_mean(xx, yy), lane_set(tolerance), lane_set(RANGE_FLOOR)),
                     lane_abs(entry));
}

INLINE mask needs_rotation(lane xx, lane xy, lane yy) {
    return is_coupling(xy, xx, yy, REAL_EPS / 2);
}

/* For the block (xx, xy; xy, yy), or 0 if it needs no rotation. The sign of a zero must not choose
 * the angle. */
INLINE lane block_tangent(lane xx, lane xy, lane yy) {
    return lane_keep(needs_rotation(xx, xy, yy), half_tangent(xy, (yy - xx) + lane_zero()));
}

/* A rotation, and what the block becomes. Its angle is only close, so a small xy remains. */
typedef struct block_rotation {
    rotation turn;
    lane xx, xy, yy;
} block_rotation;

INLINE block_rotation rotate_block(lane xx, lane xy, lane yy, lane half_tan, lane sine) {
    const lane cosine = lane_fma(-sine, half_tan, lane_one()), gap = yy - xx, twice = xy + xy;
    const lane shift = lane_fma(sine, gap, -(cosine * twice));
    const block_rotation made = {{sine, half_tan, mask_none()},
                                 lane_fma(sine, shift, xx),
                                 lane_fma(-sine, lane_fma(cosine, gap, sine * twice), xy),
                                 lane_fma(-sine, shift, yy)};
    return made;
}

/* Each angle is a long chain of dependent operations. So a CPU takes a few groups side by side,
 * whose tiles lie `apart` lanes apart. */
typedef struct symmetric_work {
    tile s, v;
    bool needs_v;
    int groups;
    idx apart;
    lookahead *ahead; /* NULL, or for groups in SIMD lanes */
} symmetric_work;

INLINE tile tile_of_group(symmetric_work work, tile t, int k) {
    t.data += k * work.apart;
    return t;
}

INLINE lane *lower_entry(tile s, idx i, idx j) { return i < j ? &AT(s, j, i) : &AT(s, i, j); }

/* For x < y. Every member has the angle, and they share the rows. */
INLINE void rotate_symmetric(team_t team, tile s, tile v, bool needs_v, idx x, idx y, lane half_tan,
                             lane sine) {
    const block_rotation made = rotate_block(AT(s, x, x), AT(s, y, x), AT(s, y, y), half_tan, sine);
    team_sync(team);
    if (team.rank == 0) {
        AT(s, x, x) = made.xx;
        AT(s, y, x) = made.xy;
        AT(s, y, y) = made.yy;
    }
    UNROLL_IF_FIXED
    FOR_SHARE(i, team, s.rows) {
        if (i != x && i != y)
            rotate_entries(made.turn, lower_entry(s, i, x), lower_entry(s, i, y));
        if (needs_v)
            rotate_entries(made.turn, &AT(v, i, x), &AT(v, i, y));
    }
    team_sync(team);
}

/* The groups take each stage together. */
INLINE void rotate_groups(team_t team, symmetric_work work, idx x, idx y) {
    lane tangents[MAX_STATES], sines[MAX_STATES];
    const int count = MAX_STATES > 1 ? work.groups : 1;
    if (LANE_WIDTH > 1 && work.ahead)
        lookahead_advance(work.ahead);
    ROLLED
    for (int k = 0; k < count; k++) {
        const tile s = tile_of_group(work, work.s, k);
        tangents[k] = block_tangent(AT(s, x, x), AT(s, y, x), AT(s, y, y));
    }
    ROLLED
    for (int k = 0; k < count; k++)
        sines[k] = sine_of(tangents[k]);
    ROLLED
    for (int k = 0; k < count; k++) {
        const tile s = tile_of_group(work, work.s, k);
        if (HAS_FIXED_SIZES ||
            team_needs(team, needs_rotation(AT(s, x, x), AT(s, y, x), AT(s, y, y))))
            rotate_symmetric(team, s, tile_of_group(work, work.v, k), work.needs_v, x, y,
                             tangents[k], sines[k]);
    }
}

INLINE mask has_couplings(team_t team, tile s) {
    mask found = mask_none();
    UNROLL_IF_FIXED
    FOR_SHARE(j, team, s.cols) {
        UNROLL_IF_FIXED
        for (idx i = 1; i < s.rows; i++)
            if (i > j)
                found = found | needs_rotation(AT(s, j, j), AT(s, i, j), AT(s, i, i));
    }
    return team_any(team, found);
}

/* Sweeps a finite, scaled S until it is diagonal. has_couplings then tells whether the sweeps ran
 * out. */
INLINE void sweep_symmetric(team_t team, symmetric_work work, int max_sweeps) {
    const idx n = work.s.cols, seats = seats_for(n);
    ROLLED
    for (int sweep = 0; sweep < max_sweeps; sweep++) {
        bool again = false;
        for (int k = 0; k < work.groups && !again; k++)
            again = team_needs(team, has_couplings(team, tile_of_group(work, work.s, k)));
        if (!again)
            return;
        UNROLL_IF_FIXED
        for (idx step = 0; step < seats; step++) {
            UNROLL_IF_FIXED
            for (idx seat = step % 2; seat < seats - 1; seat += 2) {
                const idx x = column_at(seat, step, seats), y = column_at(seat + 1, step, seats);
                if (y < n)
                    rotate_groups(team, work, x, y);
            }
        }
    }
}

#endif
