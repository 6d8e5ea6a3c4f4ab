/* The lanes that work on one matrix together. Whole columns, rows or entries are dealt out to
 * the members, so no result depends on how many there are. On the CPU, and where a GPU thread has a
 * matrix to itself, a team has one member and all of this compiles to nothing. */
#ifndef BSVD_TEAM_TEAM_H
#define BSVD_TEAM_TEAM_H

#include "lane/lane.h"
#ifdef __CUDACC__
#include "team/warp.h"
#endif

/* Which GPU threads must keep step. Several teams can share a warp or a block. */
typedef enum team_scope { TEAM_ALONE, TEAM_IN_WARP, TEAM_IN_BLOCK } team_scope;

typedef struct team_t {
    int rank; /* TEAM_BYSTANDER for a thread that is dealt nothing but must keep step */
    int size;
    team_scope scope;
    unsigned members; /* TEAM_IN_WARP: the team's threads */
} team_t;

enum { TEAM_BYSTANDER = 1 << 20 };

/* Loops over this member's share of 0 .. count - 1. */
/* NOLINTNEXTLINE(bugprone-macro-parentheses): it declares i */
#define FOR_SHARE(i, team, count) for (idx i = (team).rank; (i) < (count); (i) += (team).size)

/* a / b, for numbers below 2^20. A GPU has no instruction that divides integers. */
INLINE int small_quotient(int a, int b) {
    return BY_PLATFORM(a / b, (int)__fdividef((float)a + 0.5F, (float)b));
}

INLINE team_t team_of_one(void) {
    const team_t team = {0, 1, TEAM_ALONE, 0};
    return team;
}

#ifdef __CUDACC__
INLINE team_t whole_block() { return {(int)threadIdx.x, (int)blockDim.x, TEAM_IN_BLOCK, 0}; }

/* `size` is a power of two. */
INLINE team_t part_of_warp(int size) {
    const int thread = (int)threadIdx.x % WARP;
    return {thread & (size - 1), size, TEAM_IN_WARP,
            WHOLE_WARP >> (WARP - size) << (thread & -size)};
}
#endif

/* Whether the tiles of an SVD are arrays of a fixed size that no pointer may escape from. */
INLINE bool keeps_tiles_in_registers(team_t team) {
    return HAS_FIXED_SIZES && team.scope == TEAM_ALONE;
}

/* Whether to take a step that is needed where the mask holds, which all members agree on. The teams
 * of a warp take it together. */
INLINE bool team_needs(team_t team, mask m) {
    return team.scope == TEAM_IN_WARP ? mask_any(m) : mask_needs(m);
}

/* team_sync makes the members' writes visible to each other. team_any tells every member whether
 * the mask holds for one of them, team_count for how many, team_max the largest of their values and
 * team_first their least index. In a block, these take the team to be the whole block. Every thread
 * of the scope must reach them. */
#ifdef __CUDACC__
INLINE void team_sync(team_t team) {
    if (team.scope == TEAM_IN_WARP)
        warp_sync();
    else if (team.scope == TEAM_IN_BLOCK)
        block_sync();
}

INLINE mask team_any(team_t team, mask m) {
    if (team.scope == TEAM_IN_WARP)
        return (warp_ballot(m) & team.members) != 0;
    return team.scope == TEAM_IN_BLOCK ? block_any(m) : m;
}

/* `size` neighbours in a warp form a ring. It can have any size, as a repeat does no harm. */
INLINE lane ring_max(int rank, int size, lane value) {
    const int thread = (int)threadIdx.x % WARP;
    for (int hop = 1; hop < size; hop *= 2) {
        const int ahead = rank + hop < size ? hop : hop - size;
        const int source = rank == TEAM_BYSTANDER ? thread : thread + ahead;
        value = lane_max(value, shuffle(value, source));
    }
    return value;
}

INLINE lane team_max(team_t team, lane value) {
    if (team.scope != TEAM_IN_BLOCK)
        return ring_max(team.rank, team.size, value);
    __shared__ lane of_warps[WARP];
    const int thread = (int)threadIdx.x % WARP;
    value = ring_max(thread, WARP, value);
    if (team.rank % WARP == 0)
        of_warps[team.rank / WARP] = value;
    block_sync();
    value = of_warps[team.rank % WARP < team.size / WARP ? team.rank % WARP : 0];
    block_sync();
    return ring_max(thread, WARP, value);
}

INLINE lane team_count(team_t team, mask m) {
    if (team.scope == TEAM_IN_WARP)
        return (real)__popc(warp_ballot(m) & team.members);
    return (real)(team.scope == TEAM_IN_BLOCK ? block_count(m) : m);
}

INLINE idx team_first(team_t team, idx i) {
    if (team.scope != TEAM_IN_BLOCK)
        return team.scope == TEAM_ALONE ? i : (idx)-team_max(team, -(real)i);
    __shared__ unsigned long long least;
    if (team.rank == 0)
        least = i;
    block_sync();
    atomicMin(&least, (unsigned long long)i);
    block_sync();
    i = (idx)least;
    block_sync();
    return i;
}
#else
INLINE lane team_count(team_t team, mask m) {
    (void)team;
    return lane_keep(m, lane_one());
}

INLINE idx team_first(team_t team, idx i) {
    (void)team;
    return i;
}

INLINE lane team_max(team_t team, lane value) {
    (void)team;
    return value;
}

INLINE void team_sync(team_t team) { (void)team; }

INLINE mask team_any(team_t team, mask m) {
    (void)team;
    return m;
}
#endif

#endif
