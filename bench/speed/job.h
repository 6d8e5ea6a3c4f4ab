/* One contender's arguments for one task, in the device's memory. They hold several batches, and
 * each call takes the next. device_error describes a failure. */
#ifndef BSVD_SPEED_JOB_H
#define BSVD_SPEED_JOB_H

#include "task.h"

typedef struct job job;

typedef struct contender {
    const char *name;
    bool (*enters)(const task *t); /* NULL for every task */
    /* Changes the job's task, layouts or shapes to those that it runs on. It may be NULL. */
    void (*adapt)(job *j);
    /* Gives the size of the workspace, and keeps what `call` needs. */
    bool (*plan)(job *j, size_t *workspace_bytes);
    /* Runs or queues one call on the job's `slots`. */
    bool (*call)(job *j);
    bool ours, overwrites_input;
    int64_t largest_batch; /* 0 means no limit */
} contender;

struct job {
    const contender *who;
    task t;
    bsvd_context context;
    operand operands[SLOT_COUNT];
    int64_t count, batches, next; /* matrices in a batch; batches; the one that comes next */
    bsvd_batch slots[SLOT_COUNT]; /* the batch of the latest call */
    int32_t *status;              /* of that batch */
    size_t workspace_bytes;
};

/* Works out the shapes of one matrix, and touches no memory. A job needs no closing: its memory is
 * the station's, and lasts until the next job_load there. */
job job_new(const contender *who, const task *t);

/* The memory that the arguments of one matrix take. */
double job_bytes(const job *j);

/* Lays out the batches, fills the inputs, and puts NaN in the outputs. */
bool job_load(job *j, int64_t count, int64_t batches);

/* The matrices that an input or a cotangent repeats. They last until the next call. */
matrices job_pool(const job *j, slot which);

/* Calls the contender on the next batch; after the last comes the first again. */
bool job_call(job *j);

/* Calls bsvd on the job's slots or, given `bytes`, raises that to the workspace which it needs. */
bool job_enter(const job *j, entry_point *entry, size_t *bytes);

#endif
