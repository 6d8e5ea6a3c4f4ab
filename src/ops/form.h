/* The list of the geometry operations, and what a back end knows of a call before it chooses a
 * precision. Each operation is an SVD and then a few products and entrywise steps. A wide matrix
 * comes transposed. */
#ifndef BSVD_OPS_FORM_H
#define BSVD_OPS_FORM_H

#include "factor/svd_task.h"

/* The type of an absent operand is 0. */
HOST_DEVICE bool is_asked_for(bsvd_dtype type) { return (int)type != 0; }

/* The factors that an operation starts from. */
typedef enum geometry_start {
    FROM_SVD,
    FROM_SIGNED_SVD,  /* of a square matrix, with two rotations as factors */
    FROM_NULL_VECTOR, /* with the sign rule, and a last right vector also if the matrix is wide */
    FROM_GIVEN_FACTORS,
    FROM_SUMMARY /* of the R of some points: with the sign rule, and without a left factor */
} geometry_start;

/* X(kind, start, plan, forward, backward). The functions are in the operation's own file, which
 * ops/run.h includes. */
#define GEOMETRY_OPERATIONS(X)                                                                     \
    X(KIND_ROTATION, FROM_SIGNED_SVD, plan_polar, rotation_forward, rotation_backward)             \
    X(KIND_POLAR, FROM_SVD, plan_polar, polar_forward, polar_backward)                             \
    X(KIND_NULL_VECTOR, FROM_NULL_VECTOR, plan_null_vector, null_vector_forward,                   \
      null_vector_backward)                                                                        \
    X(KIND_PINV, FROM_SVD, plan_pinv, pinv_forward, pinv_backward)                                 \
    X(KIND_SPECTRAL, FROM_GIVEN_FACTORS, plan_spectral, spectral_forward, spectral_backward)       \
    X(KIND_FIT, FROM_SIGNED_SVD, plan_fit, fit_forward, fit_backward)                              \
    X(KIND_FRAMES, FROM_SIGNED_SVD, plan_frames, choose_frames, no_steps)                          \
    X(KIND_SVD, FROM_GIVEN_FACTORS, plan_svd_backward, no_steps, svd_backward)                     \
    X(KIND_EIGH, FROM_GIVEN_FACTORS, plan_eigh_backward, no_steps, eigh_backward)                  \
    X(KIND_HERMITIAN, FROM_GIVEN_FACTORS, plan_hermitian, hermitian_forward, hermitian_backward)   \
    X(KIND_JACOBIAN, FROM_GIVEN_FACTORS, plan_jacobian, spectral_jacobian, no_steps)               \
    X(KIND_MATCH, FROM_GIVEN_FACTORS, plan_match, match_factors, no_steps)                         \
    X(KIND_PCA, FROM_SUMMARY, plan_pca, pca_forward, pca_backward)                                 \
    X(KIND_LAST_AXIS, FROM_SUMMARY, plan_pca, pca_forward, pca_backward)

#define KIND_NAME(kind, start, plan, forward, backward) kind,
typedef enum geometry_kind { GEOMETRY_OPERATIONS(KIND_NAME) KIND_COUNT } geometry_kind;

CONSTEXPR geometry_start start_of_kind(geometry_kind kind) {
#define KIND_START(kind, start, plan, forward, backward) start,
    const geometry_start starts[] = {GEOMETRY_OPERATIONS(KIND_START)};
    return starts[kind];
}

enum { MAX_INPUTS = 6, MAX_OUTPUTS = 3 };

/* Of a matrix whose Jacobian is asked for. That has the square of this, and lies whole in a slot.
 */
enum { MAX_JACOBIAN_SIDE = 256 };

/* What the tiles and the sequence of steps depend on. The matrix is m x n with m >= n. */
typedef struct geometry_form {
    geometry_kind kind;
    geometry_start start;
    bool backward;
    bool wide;
    bool with_p;                 /* polar: P is asked for, or has a cotangent */
    bool coupled;                /* spectral: the slopes are a whole Jacobian */
    bool has_grad_u, has_grad_v; /* a decomposition's backward: which factors have a cotangent */
    bool is_full;                /* and whether the left one has extra columns with one */
    int64_t m, n;
} geometry_form;

typedef struct geometry_task {
    int max_sweeps;
    bool fits_scale, projects;
    bool is_signed; /* the given factors are rotations */
    bool noise_rule, has_grad_s,
        has_all;               /* a decomposition's backward; the last is for all cotangents */
    bsvd_dtype input_type;     /* in which the sign rule compares */
    bsvd_dtype cotangent_type; /* the narrowest of the inputs' */
    bsvd_dtype output_types[MAX_OUTPUTS]; /* 0 for one that is not asked for */
    double tie_rtol, pinv_rtol;           /* negative for the default */
} geometry_task;

CONSTEXPR geometry_form form_for(geometry_kind kind, bool backward, int64_t rows, int64_t cols) {
    geometry_form form = ALL_ZERO;
    form.kind = kind;
    form.start = start_of_kind(kind);
    form.backward = backward;
    form.wide = rows < cols;
    form.m = form.wide ? cols : rows;
    form.n = form.wide ? rows : cols;
    return form;
}

/* If so, A is the first input, and only the SVD reads it. */
CONSTEXPR bool takes_svd(geometry_form form) { return form.start != FROM_GIVEN_FACTORS; }

/* If so, the given factors are those of a symmetric eigendecomposition. */
CONSTEXPR bool is_symmetric(geometry_form form) {
    return form.kind == KIND_EIGH || form.kind == KIND_HERMITIAN;
}

/* Several times what any finite input takes; docs/accuracy.md has the counts. */
CONSTEXPR int default_sweep_limit(int64_t short_side) { return 100 + 2 * (int)short_side; }

/* The length of the caller's right vectors. */
CONSTEXPR int64_t right_length(geometry_form form) { return form.wide ? form.m : form.n; }

/* The columns of the left factor. A wide matrix's null vector is the last of them. */
CONSTEXPR int64_t left_columns(geometry_form form) {
    if (form.start != FROM_NULL_VECTOR || !form.wide)
        return form.is_full ? form.m : form.n;
    return takes_qr(form.m, form.n) ? form.n + 1 : form.m;
}

HOST_DEVICE svd_task svd_task_for(geometry_form form, const geometry_task *task,
                                  bsvd_dtype computed_in) {
    const bool is_null = form.start == FROM_NULL_VECTOR;
    svd_task svd = ALL_ZERO;
    svd.wide = svd.last_extra_only = is_null && form.wide;
    svd.is_signed = form.start == FROM_SIGNED_SVD && form.n > 0;
    svd.needs_w = form.start != FROM_SUMMARY;
    svd.needs_v = true;
    svd.any_signs = !is_null && form.start != FROM_SUMMARY;
    svd.keeps_scale = true;
    svd.max_sweeps = task->max_sweeps;
    svd.input_type = task->input_type;
    svd.values_type = computed_in;
    return svd;
}

#endif
