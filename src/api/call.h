/* The checks that every operation makes, in the order that it makes them: bsvd_call_begin for what
 * needs no memory, then its own checks of the matrix shapes, then bsvd_call_size_workspace and
 * bsvd_call_open. */
#ifndef BSVD_API_CALL_H
#define BSVD_API_CALL_H

#include "batch/backend.h"

enum { MAX_ARGUMENTS = 9, MAX_SPANS = MAX_ARGUMENTS + 2 };

enum {
    ARG_REQUIRED = 1,
    ARG_OUTPUT = 2,
    ARG_BROADCASTS = 4 /* its batch sizes need only broadcast to the call's */
};

typedef struct argument {
    const char *name;
    const bsvd_batch *batch; /* NULL if absent */
    unsigned role;
} argument;

typedef struct call {
    /* Set by the operation. The first argument is required, and sets the type and batch sizes. */
    const argument *arguments;
    int count;
    int32_t *status;

    /* Set by bsvd_call_begin. */
    bsvd_context context;
    bsvd_options options;
    const backend *runner;
    bsvd_dtype dtype;     /* that it is computed in */
    const argument *half; /* the first 16-bit argument, if there is one */
    int64_t matrices;
    const workspace_rules *rules; /* NULL if the call takes no workspace */

    /* Set by bsvd_call_size_workspace. */
    size_t workspace_bytes;

    /* Set by bsvd_call_open. An absent argument's operand is all zero. */
    batch_shape batch;
    operand operands[MAX_ARGUMENTS];
} call;

bsvd_code bsvd_call_begin(call *c, const bsvd_context *context, const bsvd_options *options);
bsvd_code bsvd_call_size_workspace(call *c, int64_t reals_per_matrix);
bsvd_code bsvd_call_open(call *c);

/* Whether an opened call has any element or status to write. */
bool bsvd_call_writes(const call *c);

/* An option that has a flag to say that it is set, or -1 if it is not. */
static inline double optional(const call *c, uint32_t flag, double value) {
    return c->options.flags & flag ? value : -1;
}

/* The type of the inputs that has the fewest bits. */
static inline bsvd_dtype narrowest_input(const call *c) {
    return c->half && !(c->half->role & ARG_OUTPUT) ? c->half->batch->dtype : c->dtype;
}

/* The default is several times what any finite input takes; docs/accuracy.md has the counts. */
static inline int sweep_limit(const call *c, int64_t short_side) {
    return c->options.max_sweeps ? c->options.max_sweeps : 100 + 2 * (int)short_side;
}

/* Ends a workspace query, in place of bsvd_call_open. */
bsvd_code bsvd_call_answer(const call *c, size_t *bytes);

/* Checks the pointers, strides and overlaps, and lists the memory that the call touches. `spans`
 * has room for MAX_SPANS. */
bsvd_code bsvd_check_memory(const call *c, memory_span *spans, int *span_count);

/* Shape checks. An absent argument passes. `reason` ends the sentence "expected 3 x 3 ...". */
bsvd_code bsvd_expect_shape(const argument *x, int64_t rows, int64_t cols, const char *reason);
bsvd_code bsvd_expect_vector(const argument *x, int64_t length, const char *one_for_each);

#endif
