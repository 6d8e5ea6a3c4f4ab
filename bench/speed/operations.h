/* The operations that can be timed: their arguments, and how bsvd is called. */
#ifndef BSVD_SPEED_OPERATIONS_H
#define BSVD_SPEED_OPERATIONS_H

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
    /* What `spectral` takes in place of A. */
    GIVEN_U,
    GIVEN_S,
    GIVEN_VH,
    GIVEN_VALUES,
    GIVEN_SLOPES,
    SLOT_COUNT,
    OUT_U = OUT_0,
    OUT_S = OUT_1,
    OUT_VH = OUT_2
} slot;

enum { MAX_INPUTS = 2, MAX_OUTPUTS = 3 };

typedef unsigned slot_set;
#define ONLY(which) (1u << (which))

typedef enum pass { FORWARD = 1, BACKWARD = 2, BOTH = FORWARD | BACKWARD } pass;

/* With `bytes`, a call only asks for the size of its workspace. */
typedef struct call {
    const bsvd_context *context;
    const bsvd_batch *slots;
    int32_t *status;
    size_t *bytes;
} call;

typedef bsvd_code entry_point(const call *c);

/* Writes new outputs for one float64 problem. It takes those that bsvd gave only to settle signs.
 */
typedef void formula(const matrices *slots, matrices *outputs);

typedef enum operation_kind { KIND_OTHER, KIND_SVD, KIND_PRODUCT } operation_kind;

typedef struct operation {
    const char *name;
    /* The rows and columns of each: m and n of A, k for the smaller of those, or 1. */
    const char *inputs[MAX_INPUTS], *outputs[MAX_OUTPUTS];
    entry_point *forward, *backward; /* the second may be NULL */
    formula *expected;
    operation_kind kind; /* which peers it has, and how it is checked */
    /* What each pass reads, cotangents aside; 0 stands for the inputs. */
    slot_set forward_reads, backward_reads;
    bool transposes_a;
} operation;

/* A NULL name ends it. */
extern const operation OPERATIONS[];

/* "", "-backward" or "-both", which follows the operation's name. */
const char *pass_suffix(pass p);

/* Such as "mk"; NULL for a slot that these passes do not need. */
const char *slot_form(const operation *op, pass p, slot which);

/* What one pass, FORWARD or BACKWARD, reads or writes. */
slot_set slots_moved(const operation *op, pass p);

static inline bool takes_factors(const operation *op) { return op->forward_reads & ONLY(GIVEN_U); }

/* The SVD of A into the given factors. */
entry_point decompose_given;

#endif
