/* One solver's arguments for one task, in the device's memory. They hold one batch or several, and
 * each call takes the next. device_error describes a failure. */
#ifndef BSVD_COMMON_JOB_H
#define BSVD_COMMON_JOB_H

#include "task.h"

typedef struct job job;

/* Runs or queues one call on the job's `slots`. Given `workspace_bytes`, which starts at 0, it
 * only sets that to what a call needs. Such a query always comes before the calls. */
typedef bool solver_function(job *j, size_t *workspace_bytes);

/* bsvd, or a peer from another library. */
typedef struct solver {
    const char *name;
    solver_function *run;
    bool (*accepts)(const task *t); /* NULL if it takes every task */
    void (*adapt)(job *j); /* changes the job's task, orders or shapes to its own; may be NULL */
    int routine;           /* tells apart the solvers that share a `run` */
    bool is_bsvd, overwrites_input; /* eigh's V then takes the place of A */
    int64_t largest_batch;          /* 0 means no limit */
} solver;

struct job {
    const solver *who;
    task t;
    bsvd_context context;
    operand operands[SLOT_COUNT];
    int64_t count, batches, next; /* matrices in a batch; batches; the one that comes next */
    bsvd_batch slots[SLOT_COUNT]; /* the batch of the latest call */
    int32_t *status;              /* of that batch */
    size_t workspace_bytes;
};

solver_function run_bsvd;
extern const solver BSVD;

/* Works out the shapes, and touches no memory. A job needs no closing: it uses the device's
 * buffers, and so lasts until the next job_load on that device. */
job job_new(const solver *who, const task *t);

/* Whether bsvd takes `count` matrices of the task's shape. It allocates nothing. */
bool bsvd_accepts(const task *t, int64_t count);

/* The memory that the arguments of one matrix take. */
double job_bytes(const job *j);

/* Lays out the batches, fills the inputs, and puts NaN in the outputs. */
bool job_load(job *j, int64_t count, int64_t batches);

/* Calls the solver of a job on the next batch; after the last comes the first again. */
bool job_call(void *argument);

/* For a peer's `accepts`. */
static inline bool is_forward(const task *t, operation_kind kind) {
    return t->op->kind == kind && t->passes == FORWARD;
}

/* For a solver's `adapt`. The last suits one that gives V, since column-major V is row-major Vh. */
void use_row_major(job *j);
void use_column_major(job *j);
void use_column_major_with_v(job *j);

#endif
