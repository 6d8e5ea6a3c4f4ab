#include "operation.h"

#include <string.h>

static parameter signatures[OP_COUNT][MOST_PARAMETERS + 1];

static role role_for(const bsvd_parameter *given) {
    if (given->flags & (BSVD_OUTPUT | BSVD_REQUIRED))
        return given->flags & BSVD_OUTPUT ? OUTPUT : REQUIRED;
    return strncmp(given->name, "grad_", strlen("grad_")) == 0 ? COTANGENT : OPTIONAL;
}

__attribute__((constructor)) static void read_signatures(void) {
    for (operation op = 0; op < OP_COUNT; op++) {
        parameter *own = signatures[op];
        for (const bsvd_parameter *given = bsvd_operation_at(op)->parameters; given->name;
             given++) {
            argument which = 0;
            while (which < ARG_STATUS && strcmp(argument_name(which), given->name) != 0)
                which++;
            *own++ = (parameter){which, role_for(given), {given->sides[0], given->sides[1]}};
        }
    }
}

const parameter *parameters_of(operation op) { return signatures[op]; }

static parameter find(operation op, argument which) {
    FOR_PARAMETERS(op, each) {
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
        "jacobian", "matched_u", "rotation", "grad_rotation", "q", "grad_q", "p", "grad_p", "v",
        "grad_v", "inverse", "grad_inverse", "values", "grad_values", "x", "grad_x", "y", "grad_y",
        "weights", "grad_weights", "translation", "grad_translation", "scale", "grad_scale", "w",
        "grad_w", "status"};
    /* clang-format on */
    return names[which];
}
