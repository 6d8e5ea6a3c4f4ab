/* What each geometry operation does after its SVD, as a list of instructions. The CPU and the GPU's
 * fused kernels run the list on a matrix's tiles, and cuda/geometry/large.cu launches a kernel for
 * each instruction, all to the same bits. ops/steps.h has the entrywise steps. */
#ifndef BSVD_OPS_RECIPE_H
#define BSVD_OPS_RECIPE_H

#include "ops/layout.h"

typedef enum geometry_step {
    STEP_PRODUCT,
    STEP_RELATE_VALUES, /* S in units of a power of two near A's largest entry */
    STEP_LINES,
    STEP_THRESHOLDS,
    STEP_ROUNDING_OF_F,
    STEP_CHECK_UNIQUE,
    STEP_INVERT_VALUES,
    STEP_COPY,       /* out = a */
    STEP_DIAGONAL,   /* out = that of a */
    STEP_WEIGH,      /* out = a diag(b) */
    STEP_MIRROR,     /* P from its upper triangle, back in A's units */
    STEP_SYMMETRISE, /* out = (out + out') / 2 */
    STEP_RELATE_COTANGENT,
    STEP_OUTSIDE,
    STEP_COEFFICIENTS,
    STEP_NULL_COEFFICIENTS,
    STEP_CHECK_NULL_REST,
    STEP_FIT_PIVOTS,
    STEP_FIT_POLISH,
    STEP_FIT_SCALE,
    STEP_FIT_TRANSLATION,
    STEP_FIT_COTANGENT,
    STEP_FIT_PULL,
    STEP_FRAME_AXES,
    STEP_FRAME_EXTENTS,
    STEP_FRAME_VERDICT,
    STEP_FRAME_NEXT
} geometry_step;

/* Added to the name of a product's operand. */
enum { TRANSPOSED = 128 };

/* A product, or a step that is taken for each entry of `out`. */
typedef struct instruction {
    uint8_t step, mode;
    uint8_t out, a, b;
} instruction;

enum { MAX_INSTRUCTIONS = 20 };

/* The tile of each operand of the job, and the instructions. */
typedef struct recipe {
    int input_count, output_count, length;
    uint8_t inputs[MAX_INPUTS], outputs[MAX_OUTPUTS];
    instruction program[MAX_INSTRUCTIONS];
} recipe;

CONSTEXPR void take(recipe *r, tile_name name) { r->inputs[r->input_count++] = (uint8_t)name; }

CONSTEXPR void give(recipe *r, tile_name name) { r->outputs[r->output_count++] = (uint8_t)name; }

CONSTEXPR void append(recipe *r, geometry_step step, product_mode mode, int out, int a, int b) {
    const instruction added = {(uint8_t)step, (uint8_t)mode, (uint8_t)out, (uint8_t)a, (uint8_t)b};
    r->program[r->length++] = added;
}

CONSTEXPR void multiply(recipe *r, tile_name out, product_mode mode, int a, int b) {
    append(r, STEP_PRODUCT, mode, out, a, b);
}

CONSTEXPR void apply(recipe *r, geometry_step step, tile_name out) {
    append(r, step, PRODUCT_SET, out, TILE_NONE, TILE_NONE);
}

/* out = left diag(values) right', by way of `spare`. */
CONSTEXPR void compose(recipe *r, tile_name out, tile_name left, tile_name values, tile_name right,
                       tile_name spare) {
    append(r, STEP_WEIGH, PRODUCT_SET, spare, left, values);
    multiply(r, out, PRODUCT_SET, spare, (int)right + TRANSPOSED);
}

CONSTEXPR void map_forward(recipe *r, geometry_form form) {
    give(r, TILE_X);
    if (form.kind == KIND_PINV || form.kind == KIND_SPECTRAL)
        compose(r, TILE_X, TILE_U, TILE_VALUES, TILE_V, TILE_SPARE);
    else
        multiply(r, TILE_X, PRODUCT_SET, TILE_U, TILE_V + TRANSPOSED);
    if (form.with_p) {
        compose(r, TILE_P, TILE_RIGHT, TILE_S, TILE_RIGHT, TILE_TIMES);
        apply(r, STEP_MIRROR, TILE_P);
        give(r, TILE_P);
    }
}

/* gA = (U C + (X V - U B) diag(q)) V', where C comes from B = U' X V, pair by pair. */
CONSTEXPR void map_backward(recipe *r, geometry_form form) {
    if (form.with_p) {
        take(r, TILE_P);
        apply(r, STEP_SYMMETRISE, TILE_P);
        multiply(r, TILE_TIMES, PRODUCT_SET, TILE_P, TILE_RIGHT);
        if (!form.wide)
            multiply(r, TILE_OF_P, PRODUCT_SET, TILE_V + TRANSPOSED, TILE_TIMES);
    }
    multiply(r, TILE_OUTER, PRODUCT_SET, TILE_X, TILE_V);
    if (takes_svd(form))
        apply(r, STEP_RELATE_COTANGENT, TILE_OUTER);
    multiply(r, TILE_INNER, PRODUCT_SET, TILE_U + TRANSPOSED, TILE_OUTER);
    if (form.m > form.n) {
        multiply(r, TILE_OUTER, PRODUCT_SUBTRACT, TILE_U, TILE_INNER);
        apply(r, STEP_OUTSIDE, TILE_OUTER);
    }
    if (form.kind == KIND_SPECTRAL)
        append(r, STEP_DIAGONAL, PRODUCT_SET, TILE_GRAD_VALUES, TILE_INNER, TILE_NONE);
    apply(r, STEP_COEFFICIENTS, TILE_INNER);
    multiply(r, TILE_OUTER, form.m > form.n ? PRODUCT_ADD : PRODUCT_SET, TILE_U, TILE_INNER);
    multiply(r, TILE_X, PRODUCT_SET, TILE_OUTER, TILE_V + TRANSPOSED);
    give(r, TILE_X);
}

/* gA = U C V'. If the matrix is wide, C has one row, for the null vector itself. */
CONSTEXPR void null_vector_backward(recipe *r, geometry_form form) {
    take(r, TILE_VECTOR);
    apply(r, STEP_RELATE_COTANGENT, TILE_VECTOR);
    multiply(r, TILE_ALONG, PRODUCT_SET, TILE_RIGHT + TRANSPOSED, TILE_VECTOR);
    apply(r, STEP_NULL_COEFFICIENTS, TILE_INNER);
    multiply(r, TILE_SPARE, PRODUCT_SET, TILE_INNER, TILE_V + TRANSPOSED);
    multiply(r, TILE_X, PRODUCT_SET, form.wide ? TILE_LAST : TILE_U, TILE_SPARE);
    give(r, TILE_X);
    if (form.wide && form.m > form.n + 1) {
        multiply(r, TILE_ALONG_LAST, PRODUCT_SET, TILE_LAST + TRANSPOSED, TILE_VECTOR);
        multiply(r, TILE_VECTOR, PRODUCT_SUBTRACT, TILE_U, TILE_ALONG);
        multiply(r, TILE_VECTOR, PRODUCT_SUBTRACT, TILE_LAST, TILE_ALONG_LAST);
        apply(r, STEP_CHECK_NULL_REST, TILE_VECTOR);
    }
}

/* Takes the rotation and the translation out of the frames, or with TRANSPOSED into them. */
CONSTEXPR void change_frames(recipe *r, geometry_form form, int way) {
    if (!takes_frames(form.n))
        return;
    multiply(r, TILE_SPARE, PRODUCT_SET, TILE_AXES_Y + way, TILE_X);
    multiply(r, TILE_X, PRODUCT_SET, TILE_SPARE, TILE_AXES_X + (TRANSPOSED - way));
    multiply(r, TILE_ALONG, PRODUCT_SET, TILE_AXES_Y + way, TILE_VECTOR);
    append(r, STEP_COPY, PRODUCT_SET, TILE_VECTOR, TILE_ALONG, TILE_NONE);
}

CONSTEXPR void next_frames(recipe *r) {
    apply(r, STEP_FRAME_AXES, TILE_AXES);
    apply(r, STEP_FRAME_EXTENTS, TILE_EXTENTS);
    apply(r, STEP_FRAME_VERDICT, TILE_VERDICT);
    multiply(r, TILE_NEXT_X, PRODUCT_SET, TILE_AXES_X, TILE_V);
    multiply(r, TILE_NEXT_Y, PRODUCT_SET, TILE_AXES_Y, TILE_U);
    apply(r, STEP_FRAME_NEXT, TILE_NEXT);
    give(r, TILE_NEXT);
}

CONSTEXPR void fit_forward(recipe *r, geometry_form form) {
    map_forward(r, form);
    apply(r, STEP_FIT_TRANSLATION, TILE_VECTOR);
    apply(r, STEP_FIT_SCALE, TILE_SCALE);
    change_frames(r, form, 0);
    give(r, TILE_VECTOR);
    give(r, TILE_SCALE);
}

CONSTEXPR void fit_backward(recipe *r, geometry_form form) {
    take(r, TILE_VECTOR);
    take(r, TILE_SCALE);
    change_frames(r, form, TRANSPOSED);
    if (takes_frames(form.n)) {
        multiply(r, TILE_SPARE, PRODUCT_SET, TILE_U + TRANSPOSED, TILE_U);
        apply(r, STEP_FIT_POLISH, TILE_U);
    }
    multiply(r, TILE_SPARE, PRODUCT_SET, TILE_U, TILE_V + TRANSPOSED);
    multiply(r, TILE_ALONG, PRODUCT_SET, TILE_SPARE + TRANSPOSED, TILE_VECTOR);
    apply(r, STEP_FIT_COTANGENT, TILE_X);
    apply(r, STEP_FIT_PULL, TILE_PULL);
    map_backward(r, form);
    give(r, TILE_PULL);
}

CONSTEXPR void take_factors(recipe *r, geometry_form form) {
    take(r, TILE_U);
    if (takes_svd(form)) {
        apply(r, STEP_RELATE_VALUES, TILE_S);
        return;
    }
    if (form.backward)
        take(r, TILE_S);
    take(r, TILE_V);
    take(r, TILE_VALUES);
    if (form.backward)
        take(r, TILE_SLOPES);
}

CONSTEXPR void judge_values(recipe *r, geometry_form form) {
    const bool has_status = form.kind != KIND_PINV && form.kind != KIND_SPECTRAL;
    if (form.kind == KIND_FIT && takes_frames(form.n))
        apply(r, STEP_FIT_PIVOTS, TILE_PIVOTS);
    if (form.kind != KIND_FIT && (takes_svd(form) || form.backward))
        apply(r, STEP_LINES, TILE_LINES);
    if (has_status || form.backward)
        apply(r, STEP_THRESHOLDS, TILE_TAUS);
    if (has_status)
        apply(r, STEP_CHECK_UNIQUE, TILE_NONE);
    else if (form.kind == KIND_PINV)
        apply(r, STEP_INVERT_VALUES, TILE_VALUES);
    else if (form.backward)
        apply(r, STEP_ROUNDING_OF_F, TILE_ROUNDING);
}

CONSTEXPR recipe recipe_for(geometry_form form) {
    recipe r = ALL_ZERO;
    take_factors(&r, form);
    if (takes_summary(form))
        take(&r, TILE_SUMMARY);
    if (takes_summary(form) && takes_frames(form.n))
        take(&r, TILE_FRAME);
    if (form.kind == KIND_FRAMES) {
        next_frames(&r);
        return r;
    }
    judge_values(&r, form);
    if (form.kind == KIND_NULL_VECTOR && form.backward) {
        null_vector_backward(&r, form);
    } else if (form.kind == KIND_NULL_VECTOR) {
        append(&r, STEP_COPY, PRODUCT_SET, TILE_VECTOR, TILE_LAST, TILE_NONE);
        give(&r, TILE_VECTOR);
    } else if (form.backward) {
        take(&r, TILE_X);
        if (form.kind == KIND_FIT)
            fit_backward(&r, form);
        else
            map_backward(&r, form);
        if (form.kind == KIND_SPECTRAL)
            give(&r, TILE_GRAD_VALUES);
    } else if (form.kind == KIND_FIT) {
        fit_forward(&r, form);
    } else {
        map_forward(&r, form);
    }
    return r;
}

typedef struct geometry_plan {
    geometry_form form;
    geometry_layout layout;
    recipe steps;
} geometry_plan;

CONSTEXPR geometry_plan plan_for(geometry_form form) {
    const geometry_plan plan = {form, layout_for(form, false, 0), recipe_for(form)};
    return plan;
}

#endif
