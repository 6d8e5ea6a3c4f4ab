/* A small matrix in the kernel's own memory: registers, shared memory or the CPU's scratch. */
#ifndef BSVD_FACTOR_TILE_H
#define BSVD_FACTOR_TILE_H

#include "bsvd.h"
#include "team/team.h"

typedef struct tile {
    lane *data;
    idx rows, cols;
    idx row_step, col_step;
} tile;

#define AT(t, i, j) ((t).data[(i) * (t).row_step + (j) * (t).col_step])

/* A tile whose columns are contiguous and start `pitch` apart. */
INLINE tile tile_of(lane *data, idx rows, idx cols, idx pitch) {
    tile t;
    t.data = data;
    t.rows = rows;
    t.cols = cols;
    t.row_step = 1;
    t.col_step = pitch;
    return t;
}

INLINE lane *column_of(tile t, idx j) { return &AT(t, 0, j); }

/* A matrix to read is a tile, or on the GPU anything else for which there is a matrix_entry. */
#ifdef __CUDACC__
#define FOR_ANY_MATRIX template <typename any_matrix>
#else
#define FOR_ANY_MATRIX
typedef tile any_matrix;
#endif

INLINE lane matrix_entry(tile t, idx i, idx j) { return AT(t, i, j); }

INLINE tile tile_part(tile t, idx first_row, idx first_col, idx rows, idx cols) {
    t.data = &AT(t, first_row, first_col);
    t.rows = rows;
    t.cols = cols;
    return t;
}

INLINE tile tile_transposed(tile t) {
    const tile flipped = {t.data, t.cols, t.rows, t.col_step, t.row_step};
    return flipped;
}

INLINE void tile_copy(team_t team, tile into, tile from) {
    UNROLL
    FOR_SHARE(j, team, into.cols) {
        UNROLL
        for (idx i = 0; i < into.rows; i++)
            AT(into, i, j) = AT(from, i, j);
    }
    team_sync(team);
}

/* Fills the matrices where `where` holds with NaN. */
INLINE void tile_spoil(team_t team, tile t, mask where) {
    UNROLL
    FOR_SHARE(j, team, t.cols) {
        UNROLL
        for (idx i = 0; i < t.rows; i++)
            AT(t, i, j) = lane_select(where, lane_nan(), AT(t, i, j));
    }
}

/* A status is carried as a real, so that it needs no integer lanes. */
INLINE lane status_flag(mask raised, int flag) { return lane_keep(raised, lane_set((real)flag)); }

/* A matrix that is not finite has that flag alone. */
INLINE lane status_of(mask not_finite, lane flags) {
    return lane_select(not_finite, lane_set(BSVD_STATUS_NOT_FINITE), flags);
}

/* And so has one that is finite but invalid. */
INLINE lane status_unless(mask not_finite, mask invalid, lane flags) {
    return status_of(not_finite, lane_select(invalid, lane_set(BSVD_STATUS_INVALID), flags));
}

#endif
