/* One case of the benchmark: what is to be timed, on what, and for how long. */
#ifndef BSVD_SPEED_TASK_H
#define BSVD_SPEED_TASK_H

#include "operand.h"
#include "operations.h"
#include "station.h"

/* A layout as --layout names it. Cotangents count as outputs, and an input's gradient as input. */
typedef struct arrangement {
    const char *name;
    layout inputs, outputs;
} arrangement;

/* The first is row-major, and a NULL name ends it. */
extern const arrangement ARRANGEMENTS[];

typedef struct task {
    const char *section;
    station *at;
    int32_t threads; /* 0 on a GPU */
    const operation *op;
    pass passes;
    const char *input; /* a file's path or a family's name */
    matrices a;        /* the type and shape of A, and its pool; no data stands for Gaussian */
    const arrangement *arranged;
    int64_t count;  /* 0 means a batch that fills the device */
    double seconds; /* for each contender's timed calls */
    uint64_t seed;
} task;

/* The type and shape of one slot, for one matrix; no type if it is absent. */
matrices task_shape(const task *t, slot which);

/* The bytes that the timed passes read and write for one matrix, its status aside. */
double task_bytes(const task *t);

/* The time to move those at the station's copy rate. */
double task_floor(const task *t);

#endif
