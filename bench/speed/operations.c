#include "operations.h"

#include "expected.h"

#define AT(which) (&c->slots[which])
#define CALL(function, ...)                                                                        \
    (c->bytes ? function##_workspace(c->context, __VA_ARGS__, NULL, c->bytes)                      \
              : function(c->context, __VA_ARGS__, c->status, NULL))

static bsvd_code svd(const call *c) {
    return CALL(bsvd_svd, AT(IN_A), AT(OUT_U), AT(OUT_S), AT(OUT_VH));
}

static bsvd_code svd_backward(const call *c) {
    return CALL(bsvd_svd_backward, AT(OUT_U), AT(OUT_S), AT(OUT_VH), AT(GRAD_OUT_0), AT(GRAD_OUT_1),
                AT(GRAD_OUT_2), AT(GRAD_A));
}

static bsvd_code svdvals(const call *c) { return CALL(bsvd_svd, AT(IN_A), NULL, AT(OUT_0), NULL); }

bsvd_code decompose_given(const call *c) {
    return CALL(bsvd_svd, AT(IN_A), AT(GIVEN_U), AT(GIVEN_S), AT(GIVEN_VH));
}

static bsvd_code multiply(const call *c, const bsvd_batch *a) {
    return c->bytes ? bsvd_matmul_workspace(c->context, a, AT(IN_B), AT(OUT_0), c->bytes)
                    : bsvd_matmul(c->context, a, AT(IN_B), AT(OUT_0));
}

static bsvd_code matmul(const call *c) { return multiply(c, AT(IN_A)); }

static bsvd_code covariance(const call *c) {
    const bsvd_batch transposed = bsvd_transposed(*AT(IN_A));
    return multiply(c, &transposed);
}

/* For an operation with one input and one output. */
#define BOTH_WAYS(name)                                                                            \
    static bsvd_code name(const call *c) { return CALL(bsvd_##name, AT(IN_A), AT(OUT_0)); }        \
    static bsvd_code name##_backward(const call *c) {                                              \
        return CALL(bsvd_##name##_backward, AT(IN_A), AT(GRAD_OUT_0), AT(GRAD_A));                 \
    }

BOTH_WAYS(nearest_rotation)
BOTH_WAYS(null_vector)
BOTH_WAYS(pinv)

static bsvd_code polar(const call *c) { return CALL(bsvd_polar, AT(IN_A), AT(OUT_0), AT(OUT_1)); }

static bsvd_code polar_backward(const call *c) {
    return CALL(bsvd_polar_backward, AT(IN_A), AT(GRAD_OUT_0), AT(GRAD_OUT_1), AT(GRAD_A));
}

static bsvd_code spectral(const call *c) {
    return CALL(bsvd_spectral, AT(GIVEN_U), AT(GIVEN_VH), AT(GIVEN_VALUES), AT(OUT_0));
}

static bsvd_code spectral_backward(const call *c) {
    return CALL(bsvd_spectral_backward, AT(GIVEN_U), AT(GIVEN_S), AT(GIVEN_VH), AT(GIVEN_VALUES),
                AT(GIVEN_SLOPES), AT(GRAD_OUT_0), AT(GRAD_A), NULL);
}

static bsvd_code procrustes(const call *c) {
    return CALL(bsvd_procrustes, AT(IN_A), AT(IN_B), NULL, AT(OUT_0), AT(OUT_1), NULL);
}

static bsvd_code procrustes_backward(const call *c) {
    return CALL(bsvd_procrustes_backward, AT(IN_A), AT(IN_B), NULL, AT(GRAD_OUT_0), AT(GRAD_OUT_1),
                NULL, AT(GRAD_A), AT(GRAD_B), NULL);
}

enum {
    FACTORS = ONLY(OUT_U) | ONLY(OUT_S) | ONLY(OUT_VH),
    SPECTRAL = ONLY(GIVEN_U) | ONLY(GIVEN_VH) | ONLY(GIVEN_VALUES),
    SPECTRAL_BACKWARD = SPECTRAL | ONLY(GIVEN_S) | ONLY(GIVEN_SLOPES)
};

/* clang-format off */
const operation OPERATIONS[] = {
    {"svd", {"mn"}, {"mk", "k1", "kn"}, svd, svd_backward,
     .expected = expected_svd, .kind = KIND_SVD, .backward_reads = FACTORS},
    {"svdvals", {"mn"}, {"k1"}, svdvals,
     .expected = expected_svdvals},
    {"matmul", {"mn", "nn"}, {"mn"}, matmul,
     .expected = expected_matmul, .kind = KIND_PRODUCT},
    {"covariance", {"mn", "mn"}, {"nn"}, covariance,
     .expected = expected_covariance, .kind = KIND_PRODUCT, .transposes_a = true},
    {"nearest-rotation", {"mn"}, {"mn"}, nearest_rotation, nearest_rotation_backward,
     .expected = expected_rotation},
    {"polar", {"mn"}, {"mn", "nn"}, polar, polar_backward,
     .expected = expected_polar},
    {"null-vector", {"mn"}, {"n1"}, null_vector, null_vector_backward,
     .expected = expected_null_vector},
    {"pinv", {"mn"}, {"nm"}, pinv, pinv_backward,
     .expected = expected_pinv},
    {"spectral", {"mn"}, {"mn"}, spectral, spectral_backward,
     .expected = expected_spectral, .forward_reads = SPECTRAL, .backward_reads = SPECTRAL_BACKWARD},
    {"procrustes", {"mn", "mn"}, {"nn", "n1"}, procrustes, procrustes_backward,
     .expected = expected_procrustes},
    {.name = NULL},
};
/* clang-format on */

const char *pass_suffix(pass p) {
    return p == FORWARD ? "" : p == BACKWARD ? "-backward" : "-both";
}

const char *slot_form(const operation *op, pass p, slot which) {
    if (which >= GIVEN_U)
        return !takes_factors(op)  ? NULL
               : which == GIVEN_U  ? "mk"
               : which == GIVEN_VH ? "kn"
                                   : "k1";
    if (which >= GRAD_A)
        return p & BACKWARD ? slot_form(op, p, which - GRAD_A) : NULL;
    return which >= OUT_0 ? op->outputs[which - OUT_0] : op->inputs[which];
}

static slot_set slots_between(const operation *op, slot first, slot last) {
    slot_set present = 0;
    for (slot which = first; which <= last; which++)
        present |= slot_form(op, BOTH, which) ? ONLY(which) : 0;
    return present;
}

slot_set slots_moved(const operation *op, pass p) {
    const slot_set reads = p == FORWARD ? op->forward_reads : op->backward_reads;
    return (reads ? reads : slots_between(op, IN_A, IN_B)) |
           (p == FORWARD ? slots_between(op, OUT_0, OUT_2) : slots_between(op, GRAD_A, GRAD_OUT_2));
}
