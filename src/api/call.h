/* A call of any operation, from its arguments to a job for a back end. */
#ifndef BSVD_API_CALL_H
#define BSVD_API_CALL_H

#include "batch/backend.h"

enum { MAX_ARGUMENTS = 11, MAX_SPANS = MAX_ARGUMENTS + 2 };

typedef struct call call;

/* A row of the table in api/operations.c. */
typedef struct operation {
    bsvd_operation described;
    const struct operation_steps *steps;
    geometry_kind kind; /* for a geometry operation */
    bool backward;
} operation;

/* What the operations of one family do in their own way. */
typedef struct operation_steps {
    /* Checks the matrices' shapes. If the call has `rules`, it gives the reals of workspace for
     * each, or sets the call's bytes. */
    bsvd_code (*check)(call *c, int64_t *workspace);
    /* Runs a checked call that has something to write. */
    bsvd_code (*run)(const call *c);
    /* The last parameter comes first, there are no statuses or options, and less workspace will
     * do. */
    bool is_matmul;
} operation_steps;

extern const operation_steps bsvd_svd_steps, bsvd_svd_backward_steps, bsvd_matmul_steps,
    bsvd_geometry_steps, bsvd_points_steps, bsvd_eigh_steps;

typedef struct argument {
    const char *name;
    const bsvd_batch *batch; /* NULL if absent */
    unsigned role;           /* its bsvd_parameter_flags */
    const char *sides;
} argument;

struct call {
    /* These are set for `check`. The first argument is required, and sets the type and the batch
     * sizes. */
    const operation *op;
    argument arguments[MAX_ARGUMENTS];
    int count;
    int32_t *status;
    bsvd_context context;
    bsvd_options options;
    const backend *runner;
    bsvd_dtype dtype;     /* that it is computed in */
    const argument *half; /* the first 16-bit argument, if there is one */
    int64_t tables;       /* the matrices of the first argument */
    int64_t matrices;     /* the same, but with a selection `check` makes it the sets of them all */
    bool has_selection;
    const workspace_rules *rules; /* NULL if the call takes no workspace */
    size_t workspace_bytes;
    operand operands[MAX_ARGUMENTS]; /* an absent argument's is all zero */

    /* And these for `run`, with the operands' batch strides to suit. */
    batch_shape batch;
    batch_shape table_batch; /* only with a selection */
};

/* Checks and runs a call, or answers its workspace query. */
bsvd_code bsvd_run_call(const operation *op, const bsvd_context *context,
                        const bsvd_batch *const *given, int32_t *status,
                        const bsvd_options *options);
bsvd_code bsvd_query_call(const operation *op, const bsvd_context *context,
                          const bsvd_batch *const *given, const bsvd_options *options,
                          size_t *bytes);

/* Whether an argument has the batch of the sets, where that is not the first argument's. */
static inline bool is_per_set(const call *c, const argument *x) {
    return c->has_selection && (x->role & BSVD_PER_SET);
}

/* Takes the number of sets in each table, and checks the batches of the arguments that go with
 * them. */
bsvd_code bsvd_expect_sets(call *c, int64_t sets);

/* An option that has a flag to say that it is set, or -1 if it is not. */
static inline double optional(const call *c, uint32_t flag, double value) {
    return c->options.flags & flag ? value : -1;
}

/* The type of the inputs that has the fewest bits. */
static inline bsvd_dtype narrowest_input(const call *c) {
    return c->half && !(c->half->role & BSVD_OUTPUT) ? c->half->batch->dtype : c->dtype;
}

static inline int sweep_limit(const call *c, int64_t short_side) {
    return c->options.max_sweeps ? c->options.max_sweeps : default_sweep_limit(short_side);
}

/* Fills in a job whose form and operands are set. */
void bsvd_complete_geometry_job(const call *c, geometry_job *job);

/* Checks the pointers, strides and overlaps, and lists the memory that the call touches. `spans`
 * has room for MAX_SPANS. */
bsvd_code bsvd_check_memory(const call *c, memory_span *spans, int *span_count);

#endif
