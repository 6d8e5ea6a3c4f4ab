/* The SVD and `eigh` of more than WARP_SIDE columns on the CPU, by a team of one. */
#include "cpu/kernels/across.h"
#include "cpu/kernels/copy.h"
#include "factor/large/completion.h"
#include "factor/large/eigh.h"
#include "factor/large/svd.h"

static svd_space lay_out(dense_matrix a, real *scratch) {
    const int m = (int)a.rows, n = (int)a.cols, pitch = large_pitch(n);
    if (n <= WARP_SIDE || m < n) /* for the static analyser */
        __builtin_unreachable();
    const idx size = (idx)padded(m) * pitch;
    svd_space space = {.m = m, .n = n, .how = blocking_for(m, n), .hot = {scratch, pitch}};
    for (int k = 0; k < 3; k++)
        space.cold[k] = (row_major){scratch + (k + 1) * size, pitch};
    space.wide_weights = scratch + 4 * size;
    space.vectors = (row_major){space.wide_weights + wide_weights_size(pitch, space.how), pitch};
    return space;
}

svd_outcome KERNEL(decompose_large)(dense_matrix a, real *w, real *values, int max_sweeps,
                                    void *scratch) {
    svd_space space = lay_out(a, scratch);
    const int m = space.m, n = space.n;
    fill_matrix(team_of_one(), space.cold[0], padded(m), padded(n), 0);
    copy_reals((strided){space.cold[0].data, space.cold[0].pitch, 1}, (strided){a.data, 1, m}, m,
               n);
    return decompose_matrix(team_of_one(), &space, max_sweeps, (column_major){a.data, m},
                            (column_major){w, n}, values);
}

void KERNEL(complete_large)(dense_matrix a, completion job, void *scratch) {
    complete_basis(team_of_one(), lay_out(a, scratch), job);
}

svd_outcome KERNEL(eigh_large)(dense_matrix a, real *v, real *values, int max_sweeps,
                               void *scratch) {
    svd_space space = lay_out(a, scratch);
    const int n = space.n;
    fill_matrix(team_of_one(), space.cold[0], padded(n), padded(n), 0);
    copy_reals((strided){space.cold[0].data, 1, space.cold[0].pitch}, (strided){a.data, 1, n}, n,
               n);
    return decompose_symmetric(team_of_one(), &space, max_sweeps, (column_major){v, n}, values);
}
