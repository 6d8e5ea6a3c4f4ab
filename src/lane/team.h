/* The lanes that work on one matrix together. The core deals whole columns, rows or entries out to
 * the members, so no result depends on how many there are. On the CPU, and where a GPU thread has a
 * matrix to itself, a team has one member and all of this compiles to nothing. */
#ifndef BSVD_LANE_TEAM_H
#define BSVD_LANE_TEAM_H

#include "lane/lane.h"

typedef struct team {
    int rank; /* TEAM_BYSTANDER for a thread that is dealt nothing but must keep in step */
    int size;
    bool shares_warp; /* whether its tiles are in memory that other threads of the warp see */
    unsigned members; /* the team's threads within that warp */
} team;

enum { TEAM_BYSTANDER = 1 << 20 };

/* Loops over this member's share of 0 .. count - 1. */
#define FOR_SHARE(i, crew, count) for (int i = (crew).rank; (i) < (count); (i) += (crew).size)

INLINE team team_of_one(void) {
    const team crew = {0, 1, false, 0};
    return crew;
}

/* team_sync makes the members' writes visible to each other. team_any tells every member whether
 * the mask holds for one of them. Every thread of a warp must reach both. */
#ifdef __CUDACC__
INLINE void team_sync(team crew) {
    if (crew.shares_warp)
        __syncwarp();
}

INLINE mask team_any(team crew, mask m) {
    return crew.shares_warp ? (__ballot_sync(~0U, m) & crew.members) != 0 : m;
}
#else
INLINE void team_sync(team crew) { (void)crew; }

INLINE mask team_any(team crew, mask m) {
    (void)crew;
    return m;
}
#endif

#endif
