/* The state of one SVD, from the input to the factors.
 *
 * The matrix is tall or square: a wide one comes transposed. Rotations from the right make
 * the columns of W = A V orthogonal. Their lengths are then the singular values, and their
 * directions the left vectors. */
#ifndef BSVD_FACTOR_SVD_STATE_H
#define BSVD_FACTOR_SVD_STATE_H

#include "factor/survey.h"
#include "factor/svd_task.h"
#include "factor/tile.h"

typedef struct svd_state {
    input_traits input;
    lane sweeps; /* that the matrix took, not counting those of its neighbours */
    mask unsettled;
    tile w;        /* A, then W, then the left vectors; a full factor has more columns than `v` */
    tile v;        /* the rotations so far */
    lane *values;  /* the columns' squared lengths, then the singular values */
    lane *scratch; /* svd_scratch_size lanes */
    /* If A is the R of a scaled matrix, that one's largest magnitude, negated if it was graded. */
    const lane *outer_largest;
    idx true_rows; /* the rows of `w` from here on are zero padding */
} svd_state;

/* A copy in which the compiler sees the sizes and steps. `cols` is that of `w`. */
INLINE svd_state dense_state(const svd_state *given, idx m, idx n, idx cols) {
    svd_state st = *given;
    st.w = tile_of(given->w.data, m, cols, m);
    st.v = tile_of(given->v.data, n, n, n);
    st.true_rows = m;
    return st;
}

#endif
