#include "operation.h"

#include <string.h>

static struct {
    parameter all[MOST_PARAMETERS + 1], without_selection[MOST_PARAMETERS + 1];
} signatures[OP_COUNT];

static role role_for(const bsvd_parameter *given) {
    if (given->flags & BSVD_SELECTS)
        return SELECTS;
    if (given->flags & (BSVD_OUTPUT | BSVD_REQUIRED))
        return given->flags & BSVD_OUTPUT ? OUTPUT : REQUIRED;
    return strncmp(given->name, "grad_", strlen("grad_")) == 0 ? COTANGENT : OPTIONAL;
}

__attribute__((constructor)) static void read_signatures(void) {
    for (operation op = 0; op < OP_COUNT; op++) {
        parameter *all = signatures[op].all, *others = signatures[op].without_selection;
        for (const bsvd_parameter *given = bsvd_operation_at(op)->parameters; given->name;
             given++) {
            argument which = 0;
            while (which < ARG_STATUS && strcmp(argument_name(which), given->name) != 0)
                which++;
            const parameter own = {which,
                                   role_for(given),
                                   {given->sides[0], given->sides[1]},
                                   given->flags & BSVD_BROADCASTS,
                                   given->flags & BSVD_PER_SET};
            *all++ = own;
            if (own.role != SELECTS)
                *others++ = own;
        }
    }
}

const parameter *parameters_of(operation op) { return signatures[op].without_selection; }
const parameter *all_parameters_of(operation op) { return signatures[op].all; }

static parameter find(operation op, argument which) {
    FOR_ALL_PARAMETERS(op, each) {
        if (each->which == which)
            return *each;
    }
    return (parameter){0};
}

role role_of(operation op, argument which) { return find(op, which).role; }

bool is_output(operation op, argument which) {
    return which == ARG_STATUS || role_of(op, which) == OUTPUT;
}

bool is_vector(operation op, argument which) { return find(op, which).form[1] == '1'; }

argument lead_of(operation op) { return op == OP_MATMUL ? ARG_C : parameters_of(op)->which; }

argument gradient_of(argument which) { return which == ARG_A ? ARG_GRAD_A : which + 1; }

const char *operation_name(operation op) { return bsvd_operation_at(op)->name; }

const char *argument_name(argument which) {
    /* clang-format off */
    static const char *const names[ARG_COUNT] = {
        "a", "b", "c", "u", "s", "vh", "grad_u", "grad_s", "grad_vh", "grad_a", "slopes",
        "jacobian", "matched_u", "offsets", "indices", "rotation", "grad_rotation", "q", "grad_q",
        "p", "grad_p", "v", "grad_v", "inverse", "grad_inverse", "values", "grad_values", "x",
        "grad_x", "y", "grad_y", "weights", "grad_weights", "translation", "grad_translation",
        "scale", "grad_scale", "w", "grad_w", "points", "grad_points", "mean", "grad_mean",
        "variances", "grad_variances", "axes", "grad_axes", "status"};
    /* clang-format on */
    return names[which];
}
