/* The start and the end of a symmetric eigendecomposition A = V diag(w) V', and all of it for a
 * matrix that is small enough for sweeps alone.
 *
 * Its state and task are those of an SVD without a left factor. `w` of the state holds A, of which
 * only the lower triangle is read, and `values` gets the eigenvalues. */
#ifndef BSVD_FACTOR_EIGH_H
#define BSVD_FACTOR_EIGH_H

#include "factor/factors.h"
#include "factor/jacobi.h"
#include "factor/two_sided.h"

/* Scales the lower triangle. A matrix that is not finite becomes zero. */
INLINE input_traits scale_symmetric(team_t team, tile a) {
    lane largest = lane_zero(), probe = lane_zero();
    UNROLL_IF_FIXED
    FOR_SHARE(j, team, a.cols) {
        UNROLL_IF_FIXED
        for (idx i = j; i < a.rows; i++) {
            largest = lane_max(largest, lane_abs(AT(a, i, j)));
            probe = probe_add(probe, AT(a, i, j));
        }
    }
    const input_traits input =
        traits_for_guess(team_max(team, largest), team_any(team, probe_failed(probe)));
    UNROLL_IF_FIXED
    FOR_SHARE(j, team, a.cols) {
        UNROLL_IF_FIXED
        for (idx i = j; i < a.rows; i++)
            AT(a, i, j) = lane_keep(mask_not(input.not_finite), scaled(input.scale, AT(a, i, j)));
    }
    team_sync(team);
    return input;
}

/* From the sorted, scaled values and their vectors on. Returns the status. */
INLINE lane finish_eigh(team_t team, svd_state st, svd_task task) {
    st.w = tile_part(st.v, 0, 0, 0, st.v.cols);
    st.outer_largest = NULL;
    task.wide = task.is_signed = task.needs_w = task.any_signs = task.keeps_scale = false;
    return finish_complete(team, &st, &task, st.unsettled);
}

/* Equal values keep their order. */
INLINE void sort_ascending(const svd_state *st, bool needs_v) {
    UNROLL_IF_FIXED
    for (idx j = 0; j < st->v.cols; j++)
        st->values[j] = AT(st->w, j, j);
    UNROLL_IF_FIXED
    for (idx last = 1; last < st->v.cols; last++) {
        UNROLL_IF_FIXED
        for (idx j = last; j > 0; j--) {
            const mask swap = lane_less(st->values[j], st->values[j - 1]);
            exchange_if(swap, &st->values[j - 1], &st->values[j], 1);
            if (needs_v)
                exchange_if(swap, column_of(st->v, j - 1), column_of(st->v, j), st->v.rows);
        }
    }
}

/* For `count` states of n x n, whose tiles have no gaps and lie `apart` lanes apart. */
INLINE void eigh_by_sweeps(svd_state *states, int count, idx apart, idx n, svd_task task,
                           lookahead *ahead, lane *statuses) {
    const team_t alone = team_of_one();
    ROLLED
    for (int k = 0; k < count; k++) {
        const svd_state st = dense_state(&states[k], n, n, n);
        states[k].input = scale_symmetric(alone, st.w);
        set_identity(st.v);
    }
    const svd_state first = dense_state(states, n, n, n);
    const symmetric_work work = {first.w, first.v, task.needs_v, count, apart, ahead};
    sweep_symmetric(alone, work, task.max_sweeps);
    ROLLED
    for (int k = 0; k < count; k++) {
        svd_state st = dense_state(&states[k], n, n, n);
        st.unsettled = has_couplings(alone, st.w);
        sort_ascending(&st, task.needs_v);
        statuses[k] = finish_eigh(alone, st, task);
    }
}

#endif
