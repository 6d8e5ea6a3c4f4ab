/* The QR of core/precondition.h, with each reflector applied to a bundle of columns at once. The
 * columns are bundled in the order of their turns. */
#include "core/gang.h"
#include "core/reflector.h"
#include "cpu/kernels/bundles.h"

/* The columns up to k get a tau of zero, which leaves them as they are. */
static void reflect_later_bundles(tile bundles, const lane *below, idx k, real tau, real inverse) {
    const lane offsets = lane_counting(1);
    for (idx b = (k + 1) / LANE_WIDTH; b < bundles.cols; b++) {
        const mask later = lane_less(lane_set((real)(k - b * LANE_WIDTH)), offsets);
        reflect_column(team_of_one(), column_of(bundles, b), below, bundles.rows, k,
                       lane_keep(later, lane_set(tau)), lane_set(inverse));
    }
}

static void form_bundled_q(tile bundles, idx cols, lane *below, const real *taus,
                           const real *inverses) {
    for (idx k = cols - 1; k >= 0; k--) {
        spread_column(below, bundles, k);
        reflect_later_bundles(bundles, below, k, taus[k], inverses[k]);
        const mask own = lane_equal(lane_counting(1), lane_set((real)(k % LANE_WIDTH)));
        lane *column = column_of(bundles, k / LANE_WIDTH);
        for (idx i = k; i < bundles.rows; i++) {
            const lane entry =
                reflected_axis(i == k, column[i], lane_set(taus[k]), lane_set(inverses[k]));
            column[i] = lane_select(own, entry, column[i]);
        }
    }
}

void KERNEL(precondition_across)(dense_matrix a, real *w, const idx *order, bool needs_q,
                                 void *scratch) {
    const idx m = a.rows, n = a.cols;
    lane *below = scratch, *next = below + m;
    const tile bundles = take_bundles(&next, m, n);
    real *taus = position(next, 0), *inverses = taus + n;
    for (idx k = 0; k < n; k++)
        move_column(PACK, bundled_column(bundles, k), a.data + order[k] * m, m);
    memset(w, 0, (size_t)(n * n) * sizeof(real));
    for (idx k = 0; k < n; k++) {
        real *pivot = bundled_column(bundles, k), *corner = &w[order[k] + order[k] * n];
        for (idx i = 0; i <= k; i++) {
            w[order[k] + order[i] * n] = pivot[i * LANE_WIDTH];
            pivot[i * LANE_WIDTH] = 0;
        }
        spread_column(below, bundles, k);
        reflector h = reflector_of(lane_set(*corner), column_dot(below, below, m));
        *corner = *position(&h.diagonal, 0);
        taus[k] = *position(&h.tau, 0);
        inverses[k] = *position(&h.inverse, 0);
        reflect_later_bundles(bundles, below, k, taus[k], inverses[k]);
    }
    if (!needs_q)
        return;
    form_bundled_q(bundles, n, below, taus, inverses);
    for (idx k = 0; k < n; k++)
        move_column(UNPACK, bundled_column(bundles, k), a.data + order[k] * m, m);
}
