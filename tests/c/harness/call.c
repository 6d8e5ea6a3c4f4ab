#include "call.h"

static const bsvd_batch *pointer_to(const arguments *args, argument which) {
    const bsvd_batch *batch = &args->batch[which];
    return batch->dtype || batch->data ? batch : NULL;
}

static const bsvd_batch *const *in_order(const arguments *args, const bsvd_batch **batches) {
    int count = 0;
    FOR_ALL_PARAMETERS(args->op, each) { batches[count++] = pointer_to(args, each->which); }
    return batches;
}

bsvd_code invoke(const arguments *args) {
    const bsvd_batch *batches[MOST_PARAMETERS];
    return bsvd_call(operation_name(args->op), &args->context, in_order(args, batches),
                     args->batch[ARG_STATUS].data, &args->options);
}

bsvd_code query_workspace(const arguments *args, size_t *bytes) {
    const bsvd_batch *batches[MOST_PARAMETERS];
    return bsvd_call_workspace(operation_name(args->op), &args->context, in_order(args, batches),
                               &args->options, bytes);
}

void expect_ok(bsvd_code code) { require(code == BSVD_OK, "code %d: %s", code, bsvd_last_error()); }

arguments arguments_for_query(problem p, bsvd_context context) {
    arguments args = {.op = p.op, .context = context, .options = p.options};
    for (argument which = 0; which < ARG_STATUS; which++) {
        p.arg[which].data = NULL;
        if (is_present(p.arg[which]))
            args.batch[which] = matrices_batch(&p.arg[which]);
    }
    return args;
}

/* A query that fails gives none, and the call then fails in the same way. */
static void add_workspace(call *c, bool exact) {
    bsvd_context *context = &c->args.context;
    size_t bytes = 0;
    if (context->workspace || query_workspace(&c->args, &bytes) != BSVD_OK || bytes == 0)
        return;
    c->workspace = operand_scratch("the workspace", context, bytes, exact);
    context->workspace = c->workspace.batch.data;
    context->workspace_bytes = bytes;
}

call call_new(problem p, setup how) {
    call c = {.source = p, .args = {.op = p.op, .options = p.options}};
    c.args.context = how.context ? *how.context : tested;
    for (argument which = 0; which < ARG_COUNT; which++) {
        matrices values = p.arg[which];
        if (!is_present(values))
            continue;
        placement where = {how.inputs, how.nested, how.exact};
        if (is_output(p.op, which)) {
            values.data = NULL;
            where.order = which == ARG_STATUS && how.outputs != UNALIGNED ? ROW_MAJOR : how.outputs;
        }
        c.operands[which] = operand_new(argument_name(which), &c.args.context, values, where);
        c.args.batch[which] = c.operands[which].batch;
    }
    add_workspace(&c, how.exact);
    return c;
}

void call_expect_untouched(const call *c) {
    for (argument which = 0; which < ARG_COUNT; which++)
        if (c->operands[which].memory)
            operand_expect_untouched(&c->operands[which]);
    if (c->workspace.memory)
        operand_expect_untouched(&c->workspace);
}

void call_free(call *c) {
    for (argument which = 0; which < ARG_COUNT; which++)
        if (c->operands[which].memory)
            operand_free(&c->operands[which]);
    if (c->workspace.memory)
        operand_free(&c->workspace);
}

problem call_finish(call *c) {
    problem p = c->source;
    for (argument which = 0; which < ARG_COUNT; which++) {
        if (!c->operands[which].memory)
            continue;
        if (is_output(p.op, which))
            p.arg[which] = operand_fetch(&c->operands[which]);
        else
            operand_expect_untouched(&c->operands[which]);
    }
    if (c->workspace.memory)
        operand_expect_guarded(&c->workspace);
    call_free(c);
    return p;
}

problem call_run(call *c) {
    expect_ok(invoke(&c->args));
    return call_finish(c);
}

problem solve_with(problem p, setup how) {
    call c = call_new(p, how);
    return call_run(&c);
}

problem solve(problem p) { return solve_with(p, (setup){0}); }

problem solve_on_baseline(problem p) { return solve_with(p, (setup){.context = &baseline}); }
