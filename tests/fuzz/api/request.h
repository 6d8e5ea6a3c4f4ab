/* The arguments of one call, however wrong, and the way into the library. */
#ifndef BSVD_FUZZ_REQUEST_H
#define BSVD_FUZZ_REQUEST_H

#include "harness/operation.h"

/* The batches take the first slots, in the header's order. */
enum { STATUS_SLOT = MOST_PARAMETERS, SLOT_COUNT };

typedef struct slot {
    bool present, written, is_per_set;
    bsvd_batch batch; /* for the status: a dense float32 vector for each table, of its sets */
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

/* ARG_OFFSETS or ARG_INDICES; NULL if it is absent. */
const bsvd_batch *selection_member(const request *r, argument which);

/* Those of absurd shapes wrap. */
int64_t sets_in_table(const request *r);

/* The batch whose batch sizes those of the slot broadcast to. */
const bsvd_batch *lead_for(const request *r, const slot *s);

bsvd_code make_call(const request *r);
bsvd_code make_query(const request *r, size_t *bytes);

/* bsvd_cpu_info with the request's context. */
bsvd_code make_cpu_query(const request *r, int32_t *isa, int32_t *threads);

#endif
