/* The operations that can be run: their arguments, and how bsvd is called. */
#ifndef BSVD_COMMON_OPERATIONS_H
#define BSVD_COMMON_OPERATIONS_H

#include "support/matrices.h"

/* Every argument of an operation and of its backward has a slot. */
typedef enum slot {
    IN_A,
    IN_B,
    OUT_0,
    OUT_1,
    OUT_2,
    GRAD_A,
    GRAD_B,
    GRAD_OUT_0,
    GRAD_OUT_1,
    GRAD_OUT_2,
    /* What the spectral maps take in place of A. A symmetric one has no Vh. */
    GIVEN_U,
    GIVEN_S,
    GIVEN_VH,
    GIVEN_VALUES,
    GIVEN_SLOPES,
    SLOT_COUNT,
    NO_SLOT,       /* for an argument that is left out */
    TRANSPOSED_A,  /* and for IN_A, transposed */
    OUT_U = OUT_0, /* or eigh's V, with its w as S */
    OUT_S = OUT_1,
    OUT_VH = OUT_2
} slot;

enum { MAX_INPUTS = 2, MAX_OUTPUTS = 3 };

typedef enum pass { FORWARD = 1, BACKWARD = 2, BOTH = FORWARD | BACKWARD } pass;

enum { MAX_PARAMETERS = 9 };

/* A function in bsvd's table of operations, with a slot for each of its parameters. */
typedef struct entry_point {
    const char *function;
    slot arguments[MAX_PARAMETERS];
} entry_point;

/* Makes the right outputs of one float64 problem, and may overwrite its inputs. It reads bsvd's
 * outputs only to match their signs. */
typedef void formula(const matrices *slots, matrices *outputs);

typedef enum operation_kind {
    KIND_OTHER,
    KIND_SVD,
    KIND_EIGH,
    KIND_PRODUCT,
    KIND_JACOBIAN,
    KIND_MATCH
} operation_kind;

typedef struct operation {
    const char *name;
    /* The rows and columns of each, as two letters. A is m x n, k is the smaller of those, p is the
     * number of B's columns, e is m n, and 1 is one. */
    const char *inputs[MAX_INPUTS], *outputs[MAX_OUTPUTS];
    entry_point forward, backward; /* the second may have no function */
    formula *expected;
    operation_kind kind; /* which peers it has, and how it is checked */
    bool symmetric;      /* whether A is given by its lower triangle */
    uint32_t flags;      /* of bsvd_options */
} operation;

/* A NULL name ends it. */
extern const operation OPERATIONS[];

/* The entry with this name, which must be one of them. */
const operation *operation_named(const char *name);

/* "", "-backward" or "-both", which follows the operation's name. */
const char *pass_suffix(pass p);

/* Such as "mk"; NULL for a slot that these passes do not need. */
const char *slot_form(const operation *op, pass p, slot which);

/* Whether one pass, FORWARD or BACKWARD, reads or writes a slot. */
bool pass_touches(const operation *op, pass p, slot which);

static inline bool takes_factors(const operation *op) {
    return op->forward.arguments[0] == GIVEN_U;
}

/* The decomposition of A into the given factors. */
const entry_point *decompose_given(const operation *op);

#endif
