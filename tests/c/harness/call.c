#include "call.h"

static const bsvd_batch *pointer_to(const arguments *args, argument which) {
    const bsvd_batch *batch = &args->batch[which];
    return batch->dtype || batch->data ? batch : NULL;
}

#define ARG(name) pointer_to(args, ARG_##name)

bsvd_code invoke(const arguments *args) {
    int32_t *status = args->batch[ARG_STATUS].data;
    if (args->op == OP_SVD)
        return bsvd_svd(&args->context, ARG(A), ARG(U), ARG(S), ARG(VH), status, &args->options);
    if (args->op == OP_BACKWARD)
        return bsvd_svd_backward(&args->context, ARG(U), ARG(S), ARG(VH), ARG(GRAD_U), ARG(GRAD_S),
                                 ARG(GRAD_VH), ARG(GRAD_A), status, &args->options);
    return bsvd_matmul(&args->context, ARG(A), ARG(B), ARG(C));
}

bsvd_code query_workspace(const arguments *args, size_t *bytes) {
    if (args->op == OP_SVD)
        return bsvd_svd_workspace(&args->context, ARG(A), ARG(U), ARG(S), ARG(VH), &args->options,
                                  bytes);
    return bsvd_svd_backward_workspace(&args->context, ARG(U), ARG(S), ARG(VH), ARG(GRAD_U),
                                       ARG(GRAD_S), ARG(GRAD_VH), ARG(GRAD_A), &args->options,
                                       bytes);
}

void expect_ok(bsvd_code code) { require(code == BSVD_OK, "code %d: %s", code, bsvd_last_error()); }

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
    return c;
}

void call_expect_untouched(const call *c) {
    for (argument which = 0; which < ARG_COUNT; which++)
        if (c->operands[which].memory)
            operand_expect_untouched(&c->operands[which]);
}

void call_free(call *c) {
    for (argument which = 0; which < ARG_COUNT; which++)
        if (c->operands[which].memory)
            operand_free(&c->operands[which]);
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

problem solve_portably(problem p) { return solve_with(p, (setup){.context = &portable}); }
