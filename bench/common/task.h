/* What a solver is asked to do: one operation on given matrices, on one device. */
#ifndef BSVD_COMMON_TASK_H
#define BSVD_COMMON_TASK_H

#include "machine.h"
#include "operand.h"
#include "operations.h"

/* As --layout names it. Cotangents count as outputs, and an input's gradient as an input. */
typedef struct layout {
    const char *name;
    storage_order inputs, outputs;
} layout;

/* The first is row-major, and a NULL name ends it. */
extern const layout LAYOUTS[];

typedef struct task {
    device *on;
    int32_t threads; /* 0 on a GPU */
    const operation *op;
    pass passes;
    const layout *layout;
    /* The matrices that A and B repeat. Without data they are Gaussian, and then `a` still gives
     * the type and the shape, and B has as many columns as A. */
    matrices a, b;
    uint64_t seed;      /* of the Gaussian matrices, and the same in every task */
    int32_t max_sweeps; /* 0 is the library's default */
} task;

/* The type and shape of one slot, for one matrix; no type if it is absent. */
matrices task_shape(const task *t, slot which);

/* The matrices that an input or a cotangent repeats. They last until the next call. */
matrices task_pool(const task *t, slot which);

/* The bytes that the passes read and write for one matrix, its status aside. */
double task_bytes(const task *t);

#endif
