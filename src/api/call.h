/* A call of any operation, from its arguments to a job for a back end. */
#ifndef BSVD_API_CALL_H
#define BSVD_API_CALL_H

#include "batch/backend.h"

enum { MAX_ARGUMENTS = 9, MAX_SPANS = MAX_ARGUMENTS + 2 };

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
    /* Checks the matrices' shapes. Gives the reals of workspace for each, if the call has `rules`.
     */
    bsvd_code (*check)(call *c, int64_t *workspace);
    /* Runs a checked call that has something to write. */
    bsvd_code (*run)(const call *c);
    /* The last parameter comes first, there are no statuses or options, and less workspace will
     * do. */
    bool is_matmul;
} operation_steps;

extern const operation_steps bsvd_svd_steps, bsvd_svd_backward_steps, bsvd_matmul_steps,
    bsvd_geometry_steps, bsvd_procrustes_steps, bsvd_eigh_steps;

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
    int64_t matrices;
    const workspace_rules *rules; /* NULL if the call takes no workspace */

    /* And these for `run`. An absent argument's operand is all zero. */
    size_t workspace_bytes;
    batch_shape batch;
    operand operands[MAX_ARGUMENTS];
};

/* Checks and runs a call, or answers its workspace query. */
bsvd_code bsvd_run_call(const operation *op, const bsvd_context *context,
                        const bsvd_batch *const *given, int32_t *status,
                        const bsvd_options *options);
bsvd_code bsvd_query_call(const operation *op, const bsvd_context *context,
                          const bsvd_batch *const *given, const bsvd_options *options,
                          size_t *bytes);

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
