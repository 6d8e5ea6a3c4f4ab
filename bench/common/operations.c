#include "operations.h"

#include "expected.h"

#include <string.h>

#define AT(which) (&c->slots[which])
#define CALL(function, ...)                                                                        \
    (c->bytes ? function##_workspace(c->context, __VA_ARGS__, c->options, c->bytes)                \
              : function(c->context, __VA_ARGS__, c->status, c->options))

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

static bsvd_code nearest_rotation(const call *c) {
    return CALL(bsvd_nearest_rotation, AT(IN_A), AT(OUT_0));
}

static bsvd_code nearest_rotation_backward(const call *c) {
    return CALL(bsvd_nearest_rotation_backward, AT(IN_A), AT(GRAD_OUT_0), AT(GRAD_A));
}

static bsvd_code null_vector(const call *c) { return CALL(bsvd_null_vector, AT(IN_A), AT(OUT_0)); }

static bsvd_code null_vector_backward(const call *c) {
    return CALL(bsvd_null_vector_backward, AT(IN_A), AT(GRAD_OUT_0), AT(GRAD_A));
}

static bsvd_code pinv(const call *c) { return CALL(bsvd_pinv, AT(IN_A), AT(OUT_0)); }

static bsvd_code pinv_backward(const call *c) {
    return CALL(bsvd_pinv_backward, AT(IN_A), AT(GRAD_OUT_0), AT(GRAD_A));
}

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
    {"matmul", {"mn", "np"}, {"mp"}, matmul,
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

const operation *operation_named(const char *name) {
    const operation *op = OPERATIONS;
    while (strcmp(op->name, name) != 0)
        op++;
    return op;
}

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

bool pass_touches(const operation *op, pass p, slot which) {
    const slot_set listed = p == FORWARD ? op->forward_reads : op->backward_reads;
    const slot_set reads = listed ? listed : ONLY(IN_A) | ONLY(IN_B);
    const bool of_this_pass =
        p == FORWARD ? which >= OUT_0 && which <= OUT_2 : which >= GRAD_A && which <= GRAD_OUT_2;
    return slot_form(op, p, which) && (of_this_pass || reads & ONLY(which));
}
