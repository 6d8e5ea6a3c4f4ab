/* The arguments of one call, however wrong, and the way into the library. */
#ifndef BSVD_FUZZ_REQUEST_H
#define BSVD_FUZZ_REQUEST_H

#include "harness/operation.h"

/* The batches take the first slots, in the header's order. */
enum { STATUS_SLOT = 9, SLOT_COUNT };

typedef struct slot {
    bool present, written;
    bsvd_batch batch; /* for the status: 1x1 float32 matrices, as dense as it must be */
} slot;

#define FOR_PRESENT(request, each)                                                                 \
    for (const slot *(each) = (request)->slots; (each) < (request)->slots + SLOT_COUNT; (each)++)  \
        if ((each)->present)

/* The context and the options are passed in exactly as many bytes as their `size` says, and as NULL
 * if that is ABSENT_SIZE. `tail` fills those bytes that this release does not know. */
#define ABSENT_SIZE ((size_t)1)

typedef struct request {
    operation op;
    bsvd_context context;
    bsvd_options options;
    unsigned char tail;
    slot slots[SLOT_COUNT];
} request;

/* The batch that sets the type and the batch sizes. */
static inline const bsvd_batch *lead_batch(const request *r) {
    return &r->slots[r->op == OP_MATMUL ? 2 : 0].batch;
}

bsvd_code make_call(const request *r);
bsvd_code make_query(const request *r, size_t *bytes);

/* bsvd_cpu_info with the request's context. */
bsvd_code make_cpu_query(const request *r, int32_t *isa, int32_t *threads);

#endif
