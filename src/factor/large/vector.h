/* What runs along one row: a dot product, the largest entry, and the order of the entries. */
#ifndef BSVD_FACTOR_LARGE_VECTOR_H
#define BSVD_FACTOR_LARGE_VECTOR_H

#include "factor/large/row_major.h"

/* The entries of a dot product are dealt round to this many chains. Then the second half of the
 * sums is added to the first, and so on. On a GPU a half-warp of as many threads takes a chain
 * each. */
enum { ROW_CHAINS = 16 };

#ifdef __CUDACC__
/* This member's half-warp among all, and its place in the half-warp. */
INLINE team_t half_warps_of(team_t team) {
    return {last_first(team).rank / ROW_CHAINS, team.size / ROW_CHAINS, team.scope, 0};
}

INLINE team_t half_warp_of(team_t team) {
    return {team.rank % ROW_CHAINS, ROW_CHAINS, TEAM_IN_WARP, ~0U};
}

/* The same, for work that the two half-warps of a warp do not do together. */
INLINE team_t separate_half_warp_of(team_t team) {
    team_t half_warp = half_warp_of(team);
    half_warp.members = 0xffffU << (team.rank & ROW_CHAINS);
    return half_warp;
}

INLINE void half_warp_sync(team_t half_warp) { warp_sync(half_warp.members); }

/* The sum of x y, or of x y^2, over the places from `first` up to `end`, outside which x is zero.
 * The whole half-warp calls this. */
INLINE real row_sum(team_t half_warp, const real *x, const real *y, bool squares_y, int first,
                    int end) {
    real sum = 0;
    int i = round_down(first, ROW_CHAINS) + half_warp.rank;
    do {
        real left[RUN] = {}, right[RUN] = {};
        UNROLL
        for (int r = 0; r < RUN; r++, i += ROW_CHAINS) {
            if (i < end) {
                left[r] = x[i];
                right[r] = y[i];
            }
        }
        UNROLL
        for (int r = 0; r < RUN; r++)
            sum = lane_fma(left[r], squares_y ? right[r] * right[r] : right[r], sum);
    } while (i - half_warp.rank < end);
    UNROLL
    for (int gap = ROW_CHAINS / 2; gap > 0; gap /= 2)
        sum = sum + shuffle_xor(sum, gap, half_warp.members);
    return sum;
}
#else
INLINE team_t half_warps_of(team_t team) { return team; }
INLINE team_t half_warp_of(team_t team) { return team; }
INLINE team_t separate_half_warp_of(team_t team) { return team; }
INLINE void half_warp_sync(team_t half_warp) { (void)half_warp; }

enum { CHAIN_LANES = ROW_CHAINS / LANE_WIDTH };

INLINE real add_row_chains(lane *sums) {
    UNROLL_FULLY
    for (int half = CHAIN_LANES / 2; half > 0; half /= 2) {
        UNROLL_FULLY
        for (int c = 0; c < half; c++)
            sums[c] = sums[c] + sums[c + half];
    }
    return lane_total(sums[0]);
}

INLINE real row_sum(team_t half_warp, const real *x, const real *y, bool squares_y, int first,
                    int end) {
    (void)half_warp;
    lane sums[CHAIN_LANES];
    UNROLL_FULLY
    for (int c = 0; c < CHAIN_LANES; c++)
        sums[c] = lane_zero();
    for (int i = round_down(first, ROW_CHAINS); i < end; i += ROW_CHAINS) {
        UNROLL_FULLY
        for (int c = 0, at = i; c < CHAIN_LANES; c++, at += LANE_WIDTH) {
            lane right = lane_load(y + at);
            if (squares_y)
                right = right * right;
            sums[c] = lane_fma(lane_load(x + at), right, sums[c]);
        }
    }
    return add_row_chains(sums);
}
#endif

INLINE real row_dot(team_t half_warp, const real *x, const real *y, int first, int end) {
    return row_sum(half_warp, x, y, false, first, end);
}

/* x times the first `count` rows of a matrix, each to its place in `dots`. With an `odd_offset`,
 * every second one comes from that row on instead. The half-warps take turns. */
INLINE void dot_with_rows(team_t team, real *dots, const real *x, row_major rows, int count,
                          int odd_offset, int first, int end) {
    const team_t half_warps = half_warps_of(team);
    FOR_SHARE(task, half_warps, round_up(count, BY_PLATFORM(1, 2))) {
        const int t = lesser((int)task, count - 1), l = odd_offset ? t / 2 + t % 2 * odd_offset : t;
        const real dot = row_dot(half_warp_of(team), x, row_of(rows, l), first, end);
        if (half_warp_of(team).rank == 0 && task < count)
            dots[l] = dot;
    }
}

/* The place of the largest entry from `first` up to `end`, as far as the top 22 bits tell. Of
 * equal ones it is the first. `kept` is a mask for those bits. The rest of a key's 32 bits hold the
 * place, so that a GPU finds it in one instruction. */
INLINE int place_by_bits(team_t team, const real *x, int first, int end, int32_t kept) {
    enum { LAST = 2 * MAX_SHORT_SIDE - 1 };
    int32_t best = LAST - first;
    enum { APART = BY_PLATFORM(1, 32), AT_ONCE = BY_PLATFORM(1, 2) };
    ROLLED
    for (int start = first; start < end; start += AT_ONCE * APART) {
        UNROLL_FULLY
        for (int r = 0; r < AT_ONCE; r++) {
            const int i = lesser(start + r * APART + team.rank % APART, end - 1);
            const union {
                real value;
                real_bits bits;
            } entry = {x[i]};
            const int32_t high_word = (int32_t)(entry.bits >> (BSVD_REAL_BITS - 32));
            best = greater(best, (high_word & kept & ~LAST) | (LAST - i));
        }
    }
    return LAST - (int)(BY_PLATFORM(best, largest_in_warp(best)) & LAST);
}

/* Negative entries count as zero. */
INLINE int place_of_largest(team_t team, const real *x, int first, int end) {
    return place_by_bits(team, x, first, end, -1);
}

INLINE int place_of_largest_magnitude(team_t team, const real *x, int first, int end) {
    return place_by_bits(team, x, first, end, INT32_MAX);
}

/* The place that each of `count` entries would have with the largest first, and equal ones in their
 * order. */
STAGE void find_places(team_t team, real *places, const real *x, int count) {
    team = afresh(team);
    FOR_LANES(j, team, 0, count) {
        const lane own = lane_load(x + j);
        lane place = lane_zero();
        OVERLAPPED
        for (int i = 0; i < count; i++) {
            const lane other = lane_set(x[i]);
            const mask ahead =
                lane_less(own, other) | (lane_equal(own, other) & mask_not(is_before(j, i + 1)));
            place = place + lane_keep(ahead, lane_one());
        }
        lane_store(places + j, place);
    }
    team_sync(team);
}

#endif
