/* What runs along one row: a dot product, the largest entry, and the order of the entries. */
#ifndef BSVD_FACTOR_LARGE_VECTOR_H
#define BSVD_FACTOR_LARGE_VECTOR_H

#include "factor/large/sheet.h"

/* The entries of a dot product are dealt round to this many chains. Then the second half of the
 * sums is added to the first, and so on. On a GPU a gang of as many threads takes a chain each. */
enum { ROW_CHAINS = 16 };

#ifdef __CUDACC__
/* This member's gang among all, and its place in the gang. */
INLINE team gangs_in(team crew) {
    return {last_first(crew).rank / ROW_CHAINS, crew.size / ROW_CHAINS, crew.scope, 0};
}

INLINE team gang_in(team crew) { return {crew.rank % ROW_CHAINS, ROW_CHAINS, TEAM_IN_WARP, ~0U}; }

/* The same, for work that the two gangs of a warp do not do together. */
INLINE team lone_gang_in(team crew) {
    team gang = gang_in(crew);
    gang.members = 0xffffU << (crew.rank & ROW_CHAINS);
    return gang;
}

INLINE void gang_sync(team gang) { warp_sync(gang.members); }

/* The sum of x y, or of x y^2, over the places from `first` up to `end`, outside which x is zero.
 * The whole gang calls this. */
INLINE real row_sum(team gang, const real *x, const real *y, bool squares_y, int first, int end) {
    real sum = 0;
    int i = round_down(first, ROW_CHAINS) + gang.rank;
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
    } while (i - gang.rank < end);
    UNROLL
    for (int gap = ROW_CHAINS / 2; gap > 0; gap /= 2)
        sum = sum + shuffle_xor(sum, gap, gang.members);
    return sum;
}
#else
INLINE team gangs_in(team crew) { return crew; }
INLINE team gang_in(team crew) { return crew; }
INLINE team lone_gang_in(team crew) { return crew; }
INLINE void gang_sync(team gang) { (void)gang; }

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

INLINE real row_sum(team gang, const real *x, const real *y, bool squares_y, int first, int end) {
    (void)gang;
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

INLINE real row_dot(team gang, const real *x, const real *y, int first, int end) {
    return row_sum(gang, x, y, false, first, end);
}

/* x times the first `count` rows of a sheet, each to its place in `dots`. With an `odd_offset`,
 * every second one comes from that row on instead. The gangs take turns. */
INLINE void dot_with_rows(team crew, real *dots, const real *x, sheet rows, int count,
                          int odd_offset, int first, int end) {
    const team gangs = gangs_in(crew);
    FOR_SHARE(task, gangs, round_up(count, BY_PLATFORM(1, 2))) {
        const int t = lesser((int)task, count - 1), l = odd_offset ? t / 2 + t % 2 * odd_offset : t;
        const real dot = row_dot(gang_in(crew), x, row_of(rows, l), first, end);
        if (gang_in(crew).rank == 0 && task < count)
            dots[l] = dot;
    }
}

/* The place of the largest entry from `first` up to `end`, as far as the leading 22 bits tell. Of
 * equal ones it is the first. `kept` is a mask for those bits. The rest of a key's 32 bits hold the
 * place, so that a GPU finds it in one instruction. */
INLINE int place_by_bits(team crew, const real *x, int first, int end, int32_t kept) {
    enum { LAST = 2 * MAX_SHORT_SIDE - 1 };
    int32_t best = LAST - first;
    enum { APART = BY_PLATFORM(1, 32), AT_ONCE = BY_PLATFORM(1, 2) };
    ROLLED
    for (int start = first; start < end; start += AT_ONCE * APART) {
        UNROLL_FULLY
        for (int r = 0; r < AT_ONCE; r++) {
            const int i = lesser(start + r * APART + crew.rank % APART, end - 1);
            const union {
                real value;
                real_bits bits;
            } entry = {x[i]};
            const int32_t leading = (int32_t)(entry.bits >> (BSVD_REAL_BITS - 32));
            best = greater(best, (leading & kept & ~LAST) | (LAST - i));
        }
    }
    return LAST - (int)(BY_PLATFORM(best, largest_in_warp(best)) & LAST);
}

/* Negative entries count as zero. */
INLINE int place_of_largest(team crew, const real *x, int first, int end) {
    return place_by_bits(crew, x, first, end, -1);
}

INLINE int place_of_largest_magnitude(team crew, const real *x, int first, int end) {
    return place_by_bits(crew, x, first, end, INT32_MAX);
}

/* The place that each of `count` entries would have with the largest first, and equal ones in their
 * order. */
STAGE void find_places(team crew, real *places, const real *x, int count) {
    crew = afresh(crew);
    FOR_LANES(j, crew, 0, count) {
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
    team_sync(crew);
}

#endif
