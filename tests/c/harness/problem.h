/* An operation with its arguments in host memory, before or after it has run. */
#ifndef BSVD_TESTS_PROBLEM_H
#define BSVD_TESTS_PROBLEM_H

#include "algebra.h"
#include "operation.h"

/* Stands for a NULL argument. */
#define ABSENT ((matrices){0})

/* An output has a shape but no data until the problem is solved. The statuses travel as the bits
 * of 1x1 float32 matrices, so that they are placed and compared like any other output. */
typedef struct problem {
    operation op;
    bsvd_options options;
    union {
        struct {
            matrices a, b, c, u, s, vh, grad_u, grad_s, grad_vh, grad_a, slopes;
            matrices jacobian, matched_u, offsets, indices;
            matrices rotation, grad_rotation, q, grad_q, p, grad_p, v, grad_v, inverse,
                grad_inverse;
            matrices values, grad_values, x, grad_x, y, grad_y, weights, grad_weights;
            matrices translation, grad_translation, scale, grad_scale, w, grad_w;
            matrices points, grad_points, mean, grad_mean, variances, grad_variances, axes,
                grad_axes;
            matrices status;
        };
        matrices arg[ARG_COUNT];
    };
} problem;

static inline bool is_present(matrices m) { return m.dtype != 0; }

problem svd_of(matrices a);
problem full_svd_of(matrices a);
problem signed_svd_of(matrices a);
problem eigh_of(matrices a);
problem product_of(matrices a, matrices b); /* an operand of one matrix is broadcast */

/* `forward` is a solved SVD, whose options are kept. */
problem backward_of(problem forward, matrices grad_u, matrices grad_s, matrices grad_vh);
problem random_backward_of(problem forward, uint64_t seed); /* Gaussian cotangents */

/* The backward of the loss <weights, U diag(S) Vh> or <weights, U Vh>, on thin factors. */
problem reconstruction_loss(problem forward, matrices weights);
problem polar_loss(problem forward, matrices weights);

/* Signed mode for a square matrix, and else the full factors, or the thin where those cost much. */
problem other_svd_of(matrices a);

/* A solved SVD cut down to its thin factors. */
problem thin_part(problem full);

/* converted() for every argument but the statuses and a selection. */
problem problem_converted(problem p, bsvd_dtype dtype);

/* cycled() for every argument, of a problem without a selection. */
problem problem_cycled(problem p, int64_t first, int64_t count);

int64_t problem_count(problem p);
int64_t sets_per_table(problem p); /* 1 without a selection */
shape problem_shape(problem p);    /* of A, or of the points */
int32_t status_of(problem solved, int64_t index);
factors factors_of(problem solved); /* a view: do not free it */

#endif
