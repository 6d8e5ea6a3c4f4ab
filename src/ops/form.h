/* The geometry operations as a back end gets them. Each is an SVD and then a short recipe of
 * products and entrywise steps (recipe.h) on a few tiles (layout.h). Procrustes first sums its
 * points into a covariance (points.h). As in ../job.h, a wide matrix comes transposed. */
#ifndef BSVD_OPS_FORM_H
#define BSVD_OPS_FORM_H

#include "factor/svd_task.h"

/* The type of an absent operand is 0. */
HOST_DEVICE bool is_asked_for(bsvd_dtype type) { return (int)type != 0; }

typedef struct backward_task {
    bool has_vectors; /* whether u or v has a cotangent */
    bool has_grad_s;
    bool has_all; /* whether u, s and v all have one */
    bool noise_rule;
    bsvd_dtype cotangent_type; /* the narrowest of the inputs' */
    bsvd_dtype result_type;
    double tie_rtol; /* negative for the default */
} backward_task;

typedef enum geometry_kind {
    KIND_ROTATION,
    KIND_POLAR,
    KIND_NULL_VECTOR,
    KIND_PINV,
    KIND_SPECTRAL, /* is given the factors, and takes no SVD */
    KIND_FIT,      /* Procrustes, from the summary of the points */
    KIND_FRAMES    /* the frames for its next sum, from the same */
} geometry_kind;

enum { MAX_INPUTS = 6, MAX_OUTPUTS = 3 };

/* What a recipe depends on. The matrix is m x n with m >= n. */
typedef struct geometry_form {
    geometry_kind kind;
    bool backward;
    bool wide;
    bool with_p;  /* polar: P is asked for, or has a cotangent */
    bool coupled; /* spectral: the slopes are a whole Jacobian */
    int64_t m, n;
} geometry_form;

typedef struct geometry_task {
    int max_sweeps;
    bool fits_scale;
    bsvd_dtype input_type;                /* in which the sign rule compares */
    bsvd_dtype cotangent_type;            /* the narrowest of the inputs' */
    bsvd_dtype output_types[MAX_OUTPUTS]; /* 0 for one that is not asked for */
    double tie_rtol, pinv_rtol;           /* negative for the default */
} geometry_task;

CONSTEXPR bool takes_svd(geometry_form form) { return form.kind != KIND_SPECTRAL; }

/* A is the first input, and only the SVD looks at it. */
CONSTEXPR int first_unseen_input(geometry_form form) { return takes_svd(form) ? 1 : 0; }

CONSTEXPR bool takes_summary(geometry_form form) {
    return form.kind == KIND_FIT || form.kind == KIND_FRAMES;
}

CONSTEXPR bool is_rotation(geometry_form form) {
    return form.kind == KIND_ROTATION || takes_summary(form);
}

/* A fit's backward writes only the grad_summary. Whether that does harm shows in the points'
 * gradients. */
CONSTEXPR bool reports_overflow(geometry_form form) {
    return form.kind != KIND_FIT || !form.backward;
}

/* The length of the caller's right vectors. */
CONSTEXPR int64_t right_length(geometry_form form) { return form.wide ? form.m : form.n; }

/* The columns of the left factor. A wide matrix's null vector is the last of them. */
CONSTEXPR int64_t left_columns(geometry_form form) {
    if (form.kind != KIND_NULL_VECTOR || !form.wide)
        return form.n;
    return takes_qr(form.m, form.n) ? form.n + 1 : form.m;
}

/* Only a null vector depends on the signs of the factors. */
HOST_DEVICE svd_task svd_task_for(geometry_form form, const geometry_task *task,
                                  bsvd_dtype computed_in) {
    const bool is_null = form.kind == KIND_NULL_VECTOR;
    svd_task svd = ALL_ZERO;
    svd.wide = svd.last_extra_only = is_null && form.wide;
    svd.is_signed = is_rotation(form) && form.n > 0;
    svd.needs_w = svd.needs_v = true;
    svd.any_signs = !is_null;
    svd.keeps_scale = true;
    svd.max_sweeps = task->max_sweeps;
    svd.input_type = task->input_type;
    svd.values_type = computed_in;
    return svd;
}

#endif
