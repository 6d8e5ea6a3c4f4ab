/* factor/two_sided.h for a large S that has both triangles, and few entries off its diagonal. The
 * team searches each row for them, and takes one rotation at a time. */
#ifndef BSVD_FACTOR_LARGE_SYMMETRIC_SWEEPS_H
#define BSVD_FACTOR_LARGE_SYMMETRIC_SWEEPS_H

#include "factor/large/row_major.h"
#include "factor/two_sided.h"

typedef struct sparse_symmetric {
    row_major s; /* with zeros on its diagonal */
    real *diagonal;
    row_major v;
    int n;
} sparse_symmetric;

/* The first column from `first` on that row x must be rotated with, or else n. */
INLINE int next_partner(team_t team, const sparse_symmetric *w, int x, int first) {
    lane from_end = lane_zero();
    FOR_LANES(j, team, first, w->n) {
        const mask needed = mask_not(is_before(j, first)) &
                            needs_rotation(lane_set(w->diagonal[x]), lane_load(row_of(w->s, x) + j),
                                           lane_load(w->diagonal + j));
        from_end = lane_max(from_end, lane_keep(needed, lane_set((real)w->n) - lane_places(j)));
    }
    return w->n - (int)lane_largest(team_max(team, from_end));
}

INLINE void rotate_sparse(team_t team, const sparse_symmetric *w, int x, int y) {
    const lane xx = lane_set(w->diagonal[x]), yy = lane_set(w->diagonal[y]);
    const lane xy = lane_set(row_of(w->s, x)[y]), half_tan = block_tangent(xx, xy, yy);
    const block_rotation made = rotate_block(xx, xy, yy, half_tan, sine_of(half_tan));
    team_sync(team);
    FOR_LANES(j, team, 0, w->n) {
        lane left = lane_gather(row_of(w->v, j) + x, w->v.pitch);
        lane right = lane_gather(row_of(w->v, j) + y, w->v.pitch);
        rotate_entries(made.turn, &left, &right);
        lane_scatter(row_of(w->v, j) + x, w->v.pitch, left);
        lane_scatter(row_of(w->v, j) + y, w->v.pitch, right);
        left = lane_load(row_of(w->s, x) + j);
        right = lane_load(row_of(w->s, y) + j);
        rotate_entries(made.turn, &left, &right);
        const mask in_block = is_at(j, x) | is_at(j, y);
        lane_store(row_of(w->s, x) + j,
                   lane_select(in_block, lane_keep(is_at(j, y), made.xy), left));
        lane_store(row_of(w->s, y) + j,
                   lane_select(in_block, lane_keep(is_at(j, x), made.xy), right));
    }
    team_sync(team);
    FOR_SHARE(j, team, w->n) {
        if (j == x || j == y) {
            w->diagonal[j] = lane_first(j == x ? made.xx : made.yy);
        } else {
            row_of(w->s, (int)j)[x] = row_of(w->s, x)[j];
            row_of(w->s, (int)j)[y] = row_of(w->s, y)[j];
        }
    }
    team_sync(team);
}

STAGE void sweep_sparse(team_t team, const sparse_symmetric *w, int max_sweeps) {
    team = afresh(team);
    for (bool again = true; again && max_sweeps > 0; max_sweeps--) {
        again = false;
        for (int x = 0; x < w->n - 1; x++)
            for (int y = x; (y = next_partner(team, w, x, y + 1)) < w->n; again = true) {
                rotate_sparse(team, w, x, y);
            }
    }
}

#endif
