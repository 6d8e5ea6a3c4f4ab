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
    space.stage = stage_size(pitch) > 0 ? scratch + 4 * size : NULL;
    space.wide_weights = scratch + 4 * size + stage_size(pitch);
    space.vectors = (row_major){space.wide_weights + wide_weights_size(pitch, space.how), pitch};
    return space;
}

/* Copies A to cold[0], with zeros in the padding. */
static void take_input(const svd_space *s, strided a) {
    const row_major into = s->cold[0];
    const int whole = round_down(s->n - 1, PADDING);
    fill_matrix(team_of_one(), part_of(into, 0, whole), s->m, PADDING, 0);
    fill_matrix(team_of_one(), rows_from(into, s->m), padded(s->m) - s->m, padded(s->n), 0);
    copy_reals((strided){into.data, into.pitch, 1}, a, s->m, s->n);
}

svd_outcome KERNEL(decompose_large)(strided given, dense_matrix a, real *w, real *values,
                                    int max_sweeps, void *scratch) {
    svd_space space = lay_out(a, scratch);
    take_input(&space, given);
    return decompose_matrix(team_of_one(), &space, max_sweeps, (column_major){a.data, space.m},
                            (column_major){w, space.n}, values);
}

void KERNEL(complete_large)(dense_matrix a, completion job, void *scratch) {
    complete_basis(team_of_one(), lay_out(a, scratch), job);
}

svd_outcome KERNEL(eigh_large)(dense_matrix a, real *v, real *values, int max_sweeps,
                               void *scratch) {
    svd_space space = lay_out(a, scratch);
    const int n = space.n;
    take_input(&space, (strided){a.data, n, 1});
    return decompose_symmetric(team_of_one(), &space, max_sweeps, (column_major){v, n}, values);
}
