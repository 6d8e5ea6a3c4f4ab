/* What the inline header and the GPU's kernel with a thread for each matrix share: an operation
 * whose plan is a constant, so that its whole slot stays in registers. */
#ifndef BSVD_OPS_IN_REGISTERS_H
#define BSVD_OPS_IN_REGISTERS_H

#include "factor/factors.h"
#include "factor/jacobi.h"
#include "ops/sequence.h"

/* With every operand. An absent output is not written, and an absent cotangent reads as zeros. */
CONSTEXPR geometry_form whole_form(geometry_kind kind, bool backward, int rows, int cols) {
    geometry_form form = form_for(kind, backward, rows, cols);
    form.with_p = kind == KIND_POLAR;
    form.has_grad_u = kind == KIND_SVD;
    form.has_grad_v = kind == KIND_SVD || kind == KIND_EIGH;
    return form;
}

/* Replaces A by its factors, and returns their status. */
INLINE lane find_factors(geometry_state *st) {
    const svd_task task = svd_task_for(st->plan->form, st->task, REAL_DTYPE);
    svd_state svd = svd_state_in(st);
    jacobi(&svd, &task);
    const lane status = finish_factors(st->team, &svd, &task);
    take_svd_results(st, svd.input.scale, status);
    return status;
}

/* A loop over the inputs would be unrolled too late for their tiles to stay in registers. */
#define FOR_INPUTS(step, ...)                                                                      \
    step(__VA_ARGS__, 0), step(__VA_ARGS__, 1), step(__VA_ARGS__, 2), step(__VA_ARGS__, 3),        \
        step(__VA_ARGS__, 4), step(__VA_ARGS__, 5)

INLINE void shift_if_present(geometry_state *st, int k) {
    if (k < st->plan->input_count)
        shift_input(st, k);
}

INLINE void shift_cotangents_unrolled(geometry_state *st) {
    if (find_shift(st))
        FOR_INPUTS(shift_if_present, st);
}

#endif
