/* A team split into gangs. A gang takes a column, and shares out its rows. */
#ifndef BSVD_CORE_GANG_H
#define BSVD_CORE_GANG_H

#include "core/sum.h"
#include "lane/team.h"

typedef struct workforce {
    team crew;  /* everyone */
    team gangs; /* this member's gang, among all gangs */
    team gang;  /* this member, within its gang: a power of two, up to a warp */
} workforce;

INLINE workforce gangs_of_one(team crew) {
    const workforce all = {crew, crew, team_of_one()};
    return all;
}

/* column_dot, known to the whole gang. It has one member, or at least half as many as chains. What
 * the members read before this, any of them may overwrite after it. */
INLINE lane gang_dot(team gang, const lane *x, const lane *y, idx rows) {
#ifdef __CUDACC__
    if (gang.size > 1) {
        const idx chains = (idx)chains_for(rows);
        lane sum = lane_zero();
        if (chains > gang.size)
            sum = chain_dot(x, y, 2 * gang.rank, rows, chains) +
                  chain_dot(x, y, 2 * gang.rank + 1, rows, chains);
        else if (gang.rank < chains)
            sum = chain_dot(x, y, gang.rank, rows, chains);
        __syncwarp(gang.members);
        return add_neighbours(sum, gang.size, gang.members);
    }
#endif
    (void)gang;
    return column_dot(x, y, rows);
}

#endif
