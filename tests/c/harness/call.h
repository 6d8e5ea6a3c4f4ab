/* Runs a problem on a back end, and checks that the call wrote its outputs and nothing else. */
#ifndef BSVD_TESTS_CALL_H
#define BSVD_TESTS_CALL_H

#include "operand.h"
#include "problem.h"

/* Zero is the back end under test, with row-major arguments between guard zones. Unless
 * the context has a workspace, the call gets a poisoned one of exactly the size that it asks for.
 */
typedef struct setup {
    const bsvd_context *context;
    layout inputs, outputs;
    bool nested, exact; /* as in `placement` */
} setup;

/* The same problem with its outputs filled in. */
problem solve(problem p);
problem solve_with(problem p, setup how);
problem solve_on_baseline(problem p);

/* What the library is handed. A batch with neither type nor data is passed as NULL. */
typedef struct arguments {
    operation op;
    bsvd_context context;
    bsvd_options options;
    bsvd_batch batch[ARG_COUNT];
} arguments;

/* The arguments of a problem without their data, which is enough for a query. */
arguments arguments_for_query(problem p, bsvd_context context);

/* Any thread may call these two. */
bsvd_code invoke(const arguments *args);
bsvd_code query_workspace(const arguments *args, size_t *bytes);

/* solve_with in steps, for a test that changes the arguments or makes the call itself. */
typedef struct call {
    problem source;
    arguments args;
    operand operands[ARG_COUNT], workspace;
} call;

call call_new(problem p, setup how);
void call_expect_untouched(const call *c);
void call_free(call *c);

/* Each gives the solved problem and frees the call. call_run invokes it first. */
problem call_finish(call *c);
problem call_run(call *c);

void expect_ok(bsvd_code code);

#endif
