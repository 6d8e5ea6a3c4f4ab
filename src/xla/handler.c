/* The handlers through which XLA, and so JAX, calls every operation. They use the library through
 * its public header alone. python/bsvd/_jax/lowering.py writes the calls, with these attributes:
 *
 *     operation    the name of the C function
 *     present      bit i is set if the function's i-th bsvd_batch is there
 *     batch_dims   how many leading dimensions of each buffer are the batch
 *     flags, max_sweeps, tie_rtol, pinv_rtol    as in bsvd_options
 *
 * The operands and then the results are the batches that are there, in order. An int32 result after
 * those is the status, and a uint8 one the workspace. With a selection, batch_dims counts the
 * dimensions of the tables, and a buffer for each set has one more. */
#include <stdbool.h>
#include <string.h>

#include "bsvd.h"
#include "xla/abi.h"
#include "xla/batches.h"
#include "xla/handshake.h"

/* The most batches that an operation takes, inputs and outputs together. */
enum { MAX_ARGUMENTS = 11 };

typedef struct request {
    const bsvd_operation *operation;
    int64_t present, batch_dims;
    bsvd_options options;
    const xla_buffer *buffers[MAX_ARGUMENTS], *status, *workspace;
} request;

static xla_error *fail(const xla_frame *frame, int code, const char *message) {
    xla_error_request error = {{sizeof error, NULL}, message, code};
    return frame->services->make_error(&error);
}

static int error_kind(bsvd_code code) {
    if (code == BSVD_ERROR_MEMORY)
        return XLA_RESOURCE_EXHAUSTED;
    return code < BSVD_ERROR_MEMORY ? XLA_INVALID_ARGUMENT : XLA_FAILED_PRECONDITION;
}

/* ---- Reading the call ---- */

static bool spells(const xla_string *text, const char *name) {
    return text->length == strlen(name) && memcmp(text->text, name, text->length) == 0;
}

static const void *attribute(const xla_attributes *all, const char *name, int kind) {
    for (int64_t i = 0; i < all->count; i++)
        if (all->kinds[i] == kind && spells(all->names[i], name))
            return all->items[i];
    return NULL;
}

/* `type` is XLA_S64 or XLA_F64. */
static bool read_number(const xla_attributes *all, const char *name, int type, void *value) {
    const xla_scalar *found = attribute(all, name, XLA_SCALAR_ATTRIBUTE);
    if (!found || found->type != type)
        return false;
    memcpy(value, found->value, sizeof(int64_t));
    return true;
}

static const char *read_attributes(const xla_attributes *all, request *r) {
    const xla_string *name = attribute(all, "operation", XLA_STRING_ATTRIBUTE);
    for (int32_t i = 0; name && bsvd_operation_at(i); i++)
        if (spells(name, bsvd_operation_at(i)->name))
            r->operation = bsvd_operation_at(i);
    if (!r->operation)
        return "expected the attribute operation to name a function of bsvd.h";
    int64_t flags, max_sweeps;
    if (!read_number(all, "present", XLA_S64, &r->present) ||
        !read_number(all, "batch_dims", XLA_S64, &r->batch_dims) ||
        !read_number(all, "flags", XLA_S64, &flags) ||
        !read_number(all, "max_sweeps", XLA_S64, &max_sweeps) ||
        !read_number(all, "tie_rtol", XLA_F64, &r->options.tie_rtol) ||
        !read_number(all, "pinv_rtol", XLA_F64, &r->options.pinv_rtol))
        return "expected the int64 attributes present, batch_dims, flags and max_sweeps, and the "
               "float64 ones tie_rtol and pinv_rtol";
    r->options.size = sizeof r->options;
    r->options.flags = (uint32_t)flags;
    r->options.max_sweeps = (int32_t)max_sweeps;
    return NULL;
}

static const char *read_buffers(const xla_frame *frame, request *r) {
    const xla_buffers *operands = &frame->operands, *results = &frame->results;
    int64_t operand = 0, result = 0;
    for (int i = 0; i < MAX_ARGUMENTS; i++) {
        if (!((uint64_t)r->present >> i & 1))
            continue;
        if (operand < operands->count)
            r->buffers[i] = operands->items[operand++];
        else if (result < results->count)
            r->buffers[i] = results->items[result++];
        else
            return "expected a buffer for each bit of the attribute present";
    }
    if (result < results->count && results->items[result]->type == XLA_S32)
        r->status = results->items[result++];
    if (result < results->count && results->items[result]->type == XLA_U8)
        r->workspace = results->items[result++];
    if (operand < operands->count || result < results->count)
        return "expected a bit of the attribute present for each buffer";
    return NULL;
}

static int64_t element_count(const xla_buffer *x) {
    int64_t count = 1;
    for (int64_t axis = 0; axis < x->rank; axis++)
        count *= x->sizes[axis];
    return count;
}

/* Fills the batch of each buffer that is there. Returns NULL, or what is wrong. */
static const char *describe(const request *r, bsvd_batch *batches) {
    const bsvd_parameter *parameters = r->operation->parameters;
    int count = 0, selector = -1;
    for (; count < MAX_ARGUMENTS && parameters[count].name; count++)
        if (selector < 0 && r->buffers[count] && parameters[count].flags & BSVD_SELECTS)
            selector = count;
    const xla_buffer *of_tables[MAX_ARGUMENTS] = {0}, *of_sets[MAX_ARGUMENTS] = {0};
    for (int i = 0; i < MAX_ARGUMENTS; i++) {
        const bool per_set = selector >= 0 && i < count && parameters[i].flags & BSVD_PER_SET;
        (per_set ? of_sets : of_tables)[i] = r->buffers[i];
    }
    int64_t statuses = 0, described = 0;
    const char *fault =
        bsvd_xla_describe(of_tables, MAX_ARGUMENTS, r->batch_dims, batches, &statuses);
    if (!fault && selector >= 0) {
        const bool has_offsets = strcmp(parameters[selector].name, "offsets") == 0;
        statuses *= batches[selector].rows - has_offsets;
        fault = bsvd_xla_describe(of_sets, MAX_ARGUMENTS, r->batch_dims + 1, batches, &described);
    }
    if (!fault && r->status && element_count(r->status) != statuses)
        return "expected one status for each matrix";
    return fault;
}

/* ---- Answering it ---- */

static xla_error *run(const xla_frame *frame, bsvd_context context) {
    if (!bsvd_xla_knows_buffers(&frame->operands) || !bsvd_xla_knows_buffers(&frame->results))
        return fail(frame, XLA_FAILED_PRECONDITION,
                    "bsvd does not know how this XLA describes a buffer; expected an older JAX, or "
                    "a newer bsvd");
    request r = {0};
    bsvd_batch batches[MAX_ARGUMENTS];
    const char *fault = read_attributes(&frame->attributes, &r);
    if (!fault)
        fault = read_buffers(frame, &r);
    if (!fault)
        fault = describe(&r, batches);
    if (fault)
        return fail(frame, XLA_INVALID_ARGUMENT, fault);

    const bsvd_batch *arguments[MAX_ARGUMENTS];
    for (int i = 0; i < MAX_ARGUMENTS; i++)
        arguments[i] = r.buffers[i] ? &batches[i] : NULL;
    if (r.workspace) {
        context.workspace = r.workspace->data;
        context.workspace_bytes = (size_t)element_count(r.workspace);
    }
    const bsvd_code code = bsvd_call(r.operation->name, &context, arguments,
                                     r.status ? r.status->data : NULL, &r.options);
    return code == BSVD_OK ? NULL : fail(frame, error_kind(code), bsvd_last_error());
}

BSVD_API xla_error *bsvd_xla_cpu(const xla_frame *frame) {
    if (bsvd_xla_answer_metadata(frame, 0))
        return NULL;
    return run(frame, (bsvd_context){.size = sizeof(bsvd_context)});
}

/* What a call launches depends on its shapes and options alone, so XLA may replay it as a graph. */
BSVD_API xla_error *bsvd_xla_cuda(const xla_frame *frame) {
    if (bsvd_xla_answer_metadata(frame, XLA_CAN_BE_CAPTURED))
        return NULL;
    xla_stream_request stream = {{sizeof stream, NULL}, frame->invocation, NULL};
    xla_device_request device = {{sizeof device, NULL}, frame->invocation, 0};
    xla_error *error = frame->services->get_stream(&stream);
    if (!error)
        error = frame->services->get_device(&device);
    if (error)
        return error;
    return run(frame, (bsvd_context){.size = sizeof(bsvd_context),
                                     .backend = BSVD_CUDA,
                                     .device = device.device,
                                     .stream = stream.stream});
}
