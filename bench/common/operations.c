#include "operations.h"

#include "expected.h"

#include <string.h>

const entry_point *decompose_given(const operation *op) {
    static const entry_point SVD = {"bsvd_svd", {IN_A, GIVEN_U, GIVEN_S, GIVEN_VH}};
    static const entry_point EIGH = {"bsvd_eigh", {IN_A, GIVEN_S, GIVEN_U}};
    return op->symmetric ? &EIGH : &SVD;
}

/* clang-format off */
const operation OPERATIONS[] = {
    {"svd", {"mn"}, {"mk", "k1", "kn"}, {"bsvd_svd", {IN_A, OUT_U, OUT_S, OUT_VH}},
     {"bsvd_svd_backward", {OUT_U, OUT_S, OUT_VH, GRAD_OUT_0, GRAD_OUT_1, GRAD_OUT_2, GRAD_A}},
     .expected = expected_svd, .kind = KIND_SVD},
    {"svdvals", {"mn"}, {"k1"}, {"bsvd_svd", {IN_A, NO_SLOT, OUT_0, NO_SLOT}},
     .expected = expected_svdvals},
    {"eigh", {"mn"}, {"nn", "n1"}, {"bsvd_eigh", {IN_A, OUT_S, OUT_U}},
     {"bsvd_eigh_backward", {OUT_S, OUT_U, GRAD_OUT_1, GRAD_OUT_0, GRAD_A}},
     .expected = expected_eigh, .kind = KIND_EIGH, .symmetric = true},
    {"eigvalsh", {"mn"}, {"n1"}, {"bsvd_eigh", {IN_A, OUT_0, NO_SLOT}},
     .expected = expected_eigvalsh, .symmetric = true},
    {"matmul", {"mn", "np"}, {"mp"}, {"bsvd_matmul", {IN_A, IN_B, OUT_0}},
     .expected = expected_matmul, .kind = KIND_PRODUCT},
    {"covariance", {"mn", "mn"}, {"nn"}, {"bsvd_matmul", {TRANSPOSED_A, IN_B, OUT_0}},
     .expected = expected_covariance, .kind = KIND_PRODUCT},
    {"nearest-rotation", {"mn"}, {"mn"}, {"bsvd_nearest_rotation", {IN_A, OUT_0}},
     {"bsvd_nearest_rotation_backward", {IN_A, GRAD_OUT_0, GRAD_A}},
     .expected = expected_rotation},
    {"polar", {"mn"}, {"mn", "nn"}, {"bsvd_polar", {IN_A, OUT_0, OUT_1}},
     {"bsvd_polar_backward", {IN_A, GRAD_OUT_0, GRAD_OUT_1, GRAD_A}},
     .expected = expected_polar},
    {"null-vector", {"mn"}, {"n1"}, {"bsvd_null_vector", {IN_A, OUT_0}},
     {"bsvd_null_vector_backward", {IN_A, GRAD_OUT_0, GRAD_A}},
     .expected = expected_null_vector},
    {"pinv", {"mn"}, {"nm"}, {"bsvd_pinv", {IN_A, OUT_0}},
     {"bsvd_pinv_backward", {IN_A, GRAD_OUT_0, GRAD_A}},
     .expected = expected_pinv},
    {"spectral", {"mn"}, {"mn"}, {"bsvd_spectral", {GIVEN_U, GIVEN_VH, GIVEN_VALUES, OUT_0}},
     {"bsvd_spectral_backward",
      {GIVEN_U, GIVEN_S, GIVEN_VH, GIVEN_VALUES, GIVEN_SLOPES, GRAD_OUT_0, GRAD_A, NO_SLOT}},
     .expected = expected_spectral},
    {"spectral-hermitian", {"mn"}, {"mn"},
     {"bsvd_spectral_hermitian", {GIVEN_U, GIVEN_VALUES, OUT_0}},
     {"bsvd_spectral_hermitian_backward",
      {GIVEN_S, GIVEN_U, GIVEN_VALUES, GIVEN_SLOPES, GRAD_OUT_0, GRAD_A, NO_SLOT}},
     .expected = expected_hermitian, .symmetric = true},
    {"spectral-jacobian", {"mn"}, {"ee"},
     {"bsvd_spectral_jacobian", {GIVEN_U, GIVEN_S, GIVEN_VH, GIVEN_VALUES, GIVEN_SLOPES, OUT_0}},
     .kind = KIND_JACOBIAN},
    {"projected-jacobian", {"mn"}, {"ee"},
     {"bsvd_spectral_jacobian", {GIVEN_U, GIVEN_S, GIVEN_VH, GIVEN_VALUES, GIVEN_SLOPES, OUT_0}},
     .kind = KIND_JACOBIAN, .flags = BSVD_PROJECT},
    {"match-factors", {"mn"}, {"mn"}, {"bsvd_match_factors", {GIVEN_U, GIVEN_S, GIVEN_VH, OUT_0}},
     .kind = KIND_MATCH},
    {"procrustes", {"mn", "mn"}, {"nn", "n1"},
     {"bsvd_procrustes", {IN_A, IN_B, NO_SLOT, OUT_0, OUT_1, NO_SLOT}},
     {"bsvd_procrustes_backward",
      {IN_A, IN_B, NO_SLOT, GRAD_OUT_0, GRAD_OUT_1, NO_SLOT, GRAD_A, GRAD_B, NO_SLOT}},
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
               : which == GIVEN_VH ? op->symmetric ? NULL : "kn"
                                   : "k1";
    if (which >= GRAD_A)
        return p & BACKWARD ? slot_form(op, p, which - GRAD_A) : NULL;
    return which >= OUT_0 ? op->outputs[which - OUT_0] : op->inputs[which];
}

bool pass_touches(const operation *op, pass p, slot which) {
    const entry_point *entry = p == FORWARD ? &op->forward : &op->backward;
    int index = 0;
    while (strcmp(bsvd_operation_at(index)->name, entry->function) != 0)
        index++;
    for (int i = 0; bsvd_operation_at(index)->parameters[i].name; i++)
        if (which == (entry->arguments[i] == TRANSPOSED_A ? IN_A : entry->arguments[i]))
            return true;
    return false;
}
