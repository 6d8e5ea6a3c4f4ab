/* Completes some orthonormal columns to a basis: the further columns of the Q of their QR. */
#ifndef BSVD_FACTOR_LARGE_COMPLETION_H
#define BSVD_FACTOR_LARGE_COMPLETION_H

#include "factor/large/pivoted_qr.h"

/* Neither number of columns is above the space's n. This works in cold[0] and cold[1], where the
 * second may hold the result, and leaves the vector SQUARES_OF_W alone. */
STAGE void complete_basis(team_t team, svd_space space, completion job) {
    space.how = BLOCKED; /* at any size, which keeps this rare code small */
    space.stage = 0;
    const svd_space *s = &space;
    const row_major a = s->cold[0];
    const int rows = padded(job.rows), width = padded(job.found_cols);
    qr_work w = qr_work_in(s, a, s->cold[1], job.rows, job.known_cols);
    if (job.known_cols > 0) {
        FOR_GRID(i, j, team, rows, padded(job.known_cols), 1, 1) {
            const bool exists = i < job.rows && j < job.known_cols;
            row_of(a, i)[j] = exists ? job.known.data[i + (idx)j * job.known.pitch] : 0;
        }
        team_sync(team);
        w.q.count = pivoted_qr(team, &w);
    }
    fill_matrix(team, a, job.known_cols, width, 0);
    fill_matrix(team, rows_from(a, job.known_cols), rows - job.known_cols, width, job.found_cols);
    team_sync(team);
    apply_reflectors(team, s, a, job.found_cols, w.q);
    FOR_GRID(j, i, team, job.found_cols, job.rows, 1, 1) {
        job.found.data[i + (idx)j * job.found.pitch] = row_of(a, i)[j];
    }
    team_sync(team);
}

#endif
