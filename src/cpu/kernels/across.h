/* One matrix with its columns spread across the positions of SIMD lanes. The kernels over scalar
 * lanes hand their heavy steps to these, which another compilation provides. So no `lane` or `tile`
 * appears here. Each gives the bits of the function in factor/ that it is named after. */
#ifndef BSVD_CPU_KERNELS_ACROSS_H
#define BSVD_CPU_KERNELS_ACROSS_H

#include "cpu/kernels.h"
#include "cpu/kernels/copy.h"
#include "cpu/kernels/lookahead.h"
#include "factor/large/space.h"
#include "factor/sum.h"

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
void KERNEL(reorthogonalise_across)(dense_matrix q, void *scratch);

/* factor/large/svd.h, from the `given` A to U in `a`, which may be its place, and
 * factor/large/completion.h for that shape. Scalar lanes have these too. */
svd_outcome KERNEL(decompose_large)(strided given, dense_matrix a, real *w, real *values,
                                    int max_sweeps, void *scratch);
void KERNEL(complete_large)(dense_matrix a, completion job, void *scratch);

/* factor/large/eigh.h, from the lower triangle of `a`. Scalar lanes have this too. */
svd_outcome KERNEL(eigh_large)(dense_matrix a, real *v, real *values, int max_sweeps,
                               void *scratch);

/* The positions in the widest lane. */
enum { MOST_POSITIONS = 64 / sizeof(real) };

/* Column by column. The `y` of factor/tall_qr.h is aligned for any lane, and has zeros from its
 * last row up to tall_pitch. */
typedef struct tall_matrix {
    real *data;
    idx rows, cols, pitch;
} tall_matrix;

/* Whole runs of lanes, and then a cache line, which makes their number odd. */
INLINE int64_t tall_pitch(int64_t m) {
    return divide_up(m, RUN * MOST_POSITIONS) * RUN * MOST_POSITIONS + MOST_POSITIONS;
}

/* Takes weights[j] times column k - 1, if there is one, off each column j > k. Then every
 * weights[j] becomes the column_dot of columns k and j. That must have at least MOST_POSITIONS
 * chains. */
void KERNEL(reflect_across)(const tall_matrix *a, idx k, real *weights, lookahead *ahead);

/* expand_column and expanded_entry, as outputs, for up to VECTORS_AT_ONCE columns from `first` on.
 * Either all or none of them are before column n. The scratch holds twice as many columns of X. */
enum { VECTORS_AT_ONCE = 16 };
void KERNEL(expand_across)(const tall_matrix *q, const real *x, idx first, tall_matrix into,
                           void *scratch);

struct across_kernels {
    svd_outcome (*decompose_large)(strided given, dense_matrix a, real *w, real *values,
                                   int max_sweeps, void *scratch);
    void (*complete_large)(dense_matrix a, completion job, void *scratch);
    svd_outcome (*eigh_large)(dense_matrix a, real *v, real *values, int max_sweeps, void *scratch);
    void (*orthogonalise)(across_state *st, int max_sweeps, void *scratch);
    void (*reorthogonalise)(dense_matrix q, void *scratch);
    void (*reflect)(const tall_matrix *a, idx k, real *weights, lookahead *ahead);
    void (*expand)(const tall_matrix *q, const real *x, idx first, tall_matrix into, void *scratch);
};

/* An odd number of cache lines, so that a column's entries lie in different sets of a cache. */
INLINE int large_pitch(int n) { return padded(n) | MOST_POSITIONS; }

/* In reals. Up to a pitch of half a page, products are as fast without a stage. */
INLINE int stage_size(int pitch) { return pitch * sizeof(real) > 2048 ? CHUNK * pitch : 0; }

/* The reals of scratch that they need for an m x n matrix: a whole number of the widest lanes. */
INLINE int64_t across_scratch_size(int64_t m, int64_t n) {
    if (n > WARP_SIDE) {
        const int pitch = large_pitch((int)n);
        const blocking how = blocking_for((int)m, (int)n);
        return 4 * padded((int)m) * pitch + stage_size(pitch) + wide_weights_size(pitch, how) +
               vectors_size((int)m, pitch, how);
    }
    return 2 * (m + MOST_POSITIONS) * (divide_up(n, MOST_POSITIONS) + 4) * MOST_POSITIONS;
}

#endif
