/* The library's entry points and their parameters, from the library's table. */
#ifndef BSVD_TESTS_OPERATION_H
#define BSVD_TESTS_OPERATION_H

#include "test.h"

/* In the order of bsvd_operation_at. Each operation from FIRST_GEOMETRY on is followed by its
 * backward, if it has one. */
typedef enum operation {
    OP_SVD,
    OP_BACKWARD,
    OP_MATMUL,
    OP_ROTATION,
    OP_ROTATION_BACKWARD,
    OP_POLAR,
    OP_POLAR_BACKWARD,
    OP_NULL_VECTOR,
    OP_NULL_VECTOR_BACKWARD,
    OP_PINV,
    OP_PINV_BACKWARD,
    OP_SPECTRAL,
    OP_SPECTRAL_BACKWARD,
    OP_PROCRUSTES,
    OP_PROCRUSTES_BACKWARD,
    OP_EIGH,
    OP_EIGH_BACKWARD,
    OP_HERMITIAN,
    OP_HERMITIAN_BACKWARD,
    OP_JACOBIAN,
    OP_MATCH,
    OP_PCA,
    OP_PCA_BACKWARD,
    OP_NULL_VECTOR_OF_SETS,
    OP_NULL_VECTOR_OF_SETS_BACKWARD,
    OP_PROCRUSTES_OF_SETS,
    OP_PROCRUSTES_OF_SETS_BACKWARD,
    OP_COUNT,
    FIRST_GEOMETRY = OP_ROTATION,
    FIRST_OF_SETS = OP_PCA
} operation;

typedef enum argument {
    ARG_A,
    ARG_B,
    ARG_C,
    ARG_U,
    ARG_S,
    ARG_VH,
    ARG_GRAD_U,
    ARG_GRAD_S,
    ARG_GRAD_VH,
    ARG_GRAD_A,
    ARG_SLOPES,
    ARG_JACOBIAN,
    ARG_MATCHED_U,
    ARG_OFFSETS,
    ARG_INDICES,
    /* Each of these is followed by its gradient. */
    ARG_ROTATION,
    ARG_GRAD_ROTATION,
    ARG_Q,
    ARG_GRAD_Q,
    ARG_P,
    ARG_GRAD_P,
    ARG_V,
    ARG_GRAD_V,
    ARG_INVERSE,
    ARG_GRAD_INVERSE,
    ARG_VALUES,
    ARG_GRAD_VALUES,
    ARG_X,
    ARG_GRAD_X,
    ARG_Y,
    ARG_GRAD_Y,
    ARG_WEIGHTS,
    ARG_GRAD_WEIGHTS,
    ARG_TRANSLATION,
    ARG_GRAD_TRANSLATION,
    ARG_SCALE,
    ARG_GRAD_SCALE,
    ARG_W,
    ARG_GRAD_W,
    ARG_POINTS,
    ARG_GRAD_POINTS,
    ARG_MEAN,
    ARG_GRAD_MEAN,
    ARG_VARIANCES,
    ARG_GRAD_VARIANCES,
    ARG_AXES,
    ARG_GRAD_AXES,
    ARG_STATUS,
    ARG_COUNT
} argument;

enum { MOST_PARAMETERS = 11 };

typedef uint64_t argument_set;
#define ONLY(name) ((argument_set)1 << ARG_##name)
static inline bool is_in(argument_set set, argument which) { return set >> which & 1; }

typedef enum role { NO_ROLE, REQUIRED, OPTIONAL, COTANGENT, OUTPUT, SELECTS } role;

/* `form` is a bsvd_parameter's `sides`. */
typedef struct parameter {
    argument which;
    role role;
    char form[3];
    bool broadcasts, is_per_set;
} parameter;

/* Visits an operation's batches in the header's order. The status is not one of them, nor are the
 * members of a selection. */
#define FOR_PARAMETERS(op, each)                                                                   \
    for (const parameter *(each) = parameters_of(op); (each)->role; (each)++)
const parameter *parameters_of(operation op);

/* The same with those members, as bsvd_call takes them. */
#define FOR_ALL_PARAMETERS(op, each)                                                               \
    for (const parameter *(each) = all_parameters_of(op); (each)->role; (each)++)
const parameter *all_parameters_of(operation op);

role role_of(operation op, argument which);
bool is_output(operation op, argument which);
bool is_vector(operation op, argument which);
argument lead_of(operation op);       /* it sets the type and the batch sizes */
argument gradient_of(argument which); /* of `a`, or of an argument that only geometry has */

static inline bool takes_selection(operation op) { return op >= FIRST_OF_SETS; }
static inline bool is_symmetric_op(operation op) { return op >= OP_EIGH && op < OP_JACOBIAN; }

static inline bool needs_square(operation op) {
    return op == OP_ROTATION || op == OP_ROTATION_BACKWARD || is_symmetric_op(op) || op == OP_MATCH;
}

static inline bool takes_factors(operation op) {
    return op == OP_SPECTRAL || op == OP_SPECTRAL_BACKWARD || (op > OP_EIGH && op <= OP_MATCH);
}

/* Whether it is not one of a forward and a backward that has the forward's inputs. */
static inline bool stands_alone(operation op) {
    return op >= OP_EIGH && op <= OP_MATCH && op != OP_HERMITIAN && op != OP_HERMITIAN_BACKWARD;
}

/* For geometry. Each gives `op` itself if it is of that kind already, or stands alone. */
static inline operation forward_op(operation op) {
    return stands_alone(op) ? op : op - (op - FIRST_GEOMETRY) % 2;
}

static inline operation backward_op(operation op) {
    return stands_alone(op) ? op : forward_op(op) + 1;
}

static inline bool is_procrustes(operation op) {
    return forward_op(op) == OP_PROCRUSTES || forward_op(op) == OP_PROCRUSTES_OF_SETS;
}

/* Whether its matrices are weighted rows, which may be many but not long. */
static inline bool takes_points(operation op) { return is_procrustes(op) || takes_selection(op); }

/* As the header spells them. */
const char *operation_name(operation op);
const char *argument_name(argument which);

#endif
