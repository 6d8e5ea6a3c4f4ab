#include "request.h"

#include "fuzz.h"

#include <string.h>

enum { MOST_STRUCT_BYTES = 4096 };

const bsvd_batch *selection_member(const request *r, argument which) {
    FOR_ALL_PARAMETERS(r->op, each) {
        const slot *s = &r->slots[each - all_parameters_of(r->op)];
        if (each->which == which && s->present)
            return &s->batch;
    }
    return NULL;
}

int64_t sets_in_table(const request *r) {
    const bsvd_batch *offsets = selection_member(r, ARG_OFFSETS);
    const bsvd_batch *indices = selection_member(r, ARG_INDICES);
    if (offsets)
        return (int64_t)((uint64_t)offsets->rows * (uint64_t)offsets->cols - 1);
    return indices ? indices->rows : 1;
}

const bsvd_batch *lead_for(const request *r, const slot *s) {
    return s->is_per_set ? &s->batch : lead_batch(r);
}

/* An allocation of its own lets a sanitizer see a read past the size. */
static void *sized_copy(const void *given, size_t known, size_t size, unsigned char tail) {
    if (size == ABSENT_SIZE)
        return NULL;
    if (size < sizeof size || size > MOST_STRUCT_BYTES)
        size = sizeof size;
    void *copy = malloc(size);
    insist(copy, "out of memory");
    memset(copy, tail, size);
    return memcpy(copy, given, size < known ? size : known);
}

/* With `bytes` it is the query, and without it the call. */
static bsvd_code enter(const request *r, size_t *bytes) {
    const bsvd_batch *x[SLOT_COUNT];
    for (int i = 0; i < SLOT_COUNT; i++)
        x[i] = r->slots[i].present ? &r->slots[i].batch : NULL;
    bsvd_context *context = sized_copy(&r->context, sizeof r->context, r->context.size, r->tail);
    bsvd_options *options = sized_copy(&r->options, sizeof r->options, r->options.size, r->tail);
    const char *name = operation_name(r->op);
    int32_t *status = x[STATUS_SLOT] ? x[STATUS_SLOT]->data : NULL;
    const bsvd_code code = bytes ? bsvd_call_workspace(name, context, x, options, bytes)
                                 : bsvd_call(name, context, x, status, options);
    free(context);
    free(options);
    return code;
}

bsvd_code make_call(const request *r) { return enter(r, NULL); }

bsvd_code make_query(const request *r, size_t *bytes) { return enter(r, bytes); }

bsvd_code make_cpu_query(const request *r, int32_t *isa, int32_t *threads) {
    bsvd_context *context = sized_copy(&r->context, sizeof r->context, r->context.size, r->tail);
    const bsvd_code code = bsvd_cpu_info(context, isa, threads);
    free(context);
    return code;
}
