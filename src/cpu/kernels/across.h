/* One matrix with its columns spread across the positions of SIMD lanes. The kernels over scalar
 * lanes hand their heavy steps to these, which another compilation provides. So no `lane` or `tile`
 * appears here. Each gives the bits of the core's function that it is named after. */
#ifndef BSVD_CPU_KERNELS_ACROSS_H
#define BSVD_CPU_KERNELS_ACROSS_H

#include "cpu/kernels.h"
#include "factor/space.h"

/* Column by column, without gaps. */
typedef struct dense_matrix {
    real *data;
    idx rows, cols;
} dense_matrix;

/* A finite matrix's part of an svd_state. `v` has no rows if it is not needed. */
typedef struct across_state {
    dense_matrix w, v;
    real *values;
    real floor;
    int sweeps;
    bool unsettled;
} across_state;

void KERNEL(orthogonalise_across)(across_state *st, int max_sweeps, void *scratch);
void KERNEL(polish_across)(dense_matrix q, void *scratch);

/* factor/svd.h, from A in `a` to U in its place, and factor/completion.h for that shape. Scalar
 * lanes have these too. */
svd_outcome KERNEL(decompose_large)(dense_matrix a, real *w, real *values, int max_sweeps,
                                    void *scratch);
void KERNEL(complete_large)(dense_matrix a, completion job, void *scratch);

struct across_kernels {
    svd_outcome (*decompose_large)(dense_matrix a, real *w, real *values, int max_sweeps,
                                   void *scratch);
    void (*complete_large)(dense_matrix a, completion job, void *scratch);
    void (*orthogonalise)(across_state *st, int max_sweeps, void *scratch);
    void (*polish)(dense_matrix q, void *scratch);
};

/* The positions in the widest lane. */
enum { MOST_POSITIONS = 64 / sizeof(real) };

/* An odd number of paddings, so that the entries of a column lie in different sets of a cache. */
INLINE int large_pitch(int n) { return padded(n) | PADDING; }

/* The reals of scratch that they need for an m x n matrix: a whole number of the widest lanes. */
INLINE int64_t across_scratch_size(int64_t m, int64_t n) {
    if (n > WARP_SIDE)
        return 4 * padded((int)m) * large_pitch((int)n) + vectors_size((int)m, padded((int)n));
    return 2 * (m + MOST_POSITIONS) * (divide_up(n, MOST_POSITIONS) + 4) * MOST_POSITIONS;
}

#endif
