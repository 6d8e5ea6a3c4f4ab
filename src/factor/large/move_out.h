/* The last move of a large factor, which undoes the order of its rows and sorts its columns. */
#ifndef BSVD_FACTOR_LARGE_MOVE_OUT_H
#define BSVD_FACTOR_LARGE_MOVE_OUT_H

#include "factor/large/space.h"

/* Column j of `from` goes to column places[j]. Its rows come from, or go to, the `rows`. */
INLINE void move_out(team_t team, column_major into, row_major from, int m, int n,
                     const real *places, const real *rows, bool gathers) {
#ifdef __CUDACC__
    FOR_GRID(j, i, team, round_up(n, PANEL), m, PANEL, 1) {
        const int source = gathers ? (int)rows[i] : i, target = gathers ? i : (int)rows[i];
        real entries[PANEL];
        load_run(entries, row_of(from, source) + j, PANEL);
        UNROLL_FULLY
        for (int c = 0; c < PANEL; c++)
            if (j + c < n)
                into.data[target + (idx)places[j + c] * into.pitch] = entries[c];
    }
#else
    (void)team;
    int sources[2 * MAX_SHORT_SIDE]; /* loads in no order are faster than such stores */
    for (int i = 0; i < m; i++)
        sources[gathers ? i : (int)rows[i]] = gathers ? (int)rows[i] : i;
    for (int next = 0; next < n; next += PANEL) {
        const int j = lesser(next, n - PANEL);
        real *columns[PANEL];
        for (int c = 0; c < PANEL; c++)
            columns[c] = into.data + (idx)places[j + c] * into.pitch;
        for (int i = 0; i < m; i++) {
            const real *source = row_of(from, sources[i]) + j;
            prefetch_beside(source);
            UNROLL_FULLY
            for (int c = 0; c < PANEL; c++)
                columns[c][i] = source[c];
        }
    }
#endif
}

#endif
