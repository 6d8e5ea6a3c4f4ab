/* The tiles of a geometry operation, and where they lie in the slot of memory that a matrix gets.
 * Five large ones are the most that a GPU's shared memory holds, so a tile whose contents are spent
 * lends its room to another. */
#ifndef BSVD_OPS_LAYOUT_H
#define BSVD_OPS_LAYOUT_H

#include "ops/form.h"
#include "ops/points/records.h"

typedef enum tile_name {
    TILE_NONE, /* 1 x 1 and without room, for a step that is taken once */
    TILE_LEFT, /* the left factor with its extra columns */
    TILE_U,    /* its first n columns, which start as A */
    TILE_LAST, /* its last column */
    TILE_S,
    TILE_V,
    TILE_RIGHT,    /* the caller's right vectors: V, or U if the matrix is wide */
    TILE_X,        /* m x n: the main result; in a backward its cotangent, and then gA */
    TILE_P,        /* the polar P, or its cotangent */
    TILE_SPARE,    /* also the SVD's scratch */
    TILE_TIMES,    /* a matrix times RIGHT */
    TILE_OUTER,    /* X V, and then gA V */
    TILE_INNER,    /* U' X V, and then the coefficients */
    TILE_OF_P,     /* V' gP V */
    TILE_LINES,    /* the rounding of A's columns, and then of its rows */
    TILE_TAUS,     /* the tie thresholds */
    TILE_VALUES,   /* f(s) */
    TILE_ROUNDING, /* that of f(s) */
    TILE_SLOPES,
    TILE_GRAD_VALUES,
    TILE_VECTOR,     /* the null vector or the translation, or its cotangent */
    TILE_ALONG,      /* that cotangent in the basis RIGHT, or rotated back */
    TILE_ALONG_LAST, /* and along LAST */
    TILE_SCALE,      /* the fit's, or its cotangent */
    TILE_SUMMARY,    /* less the covariance, which is A */
    TILE_PULL,       /* less that of the covariance, which is gA */
    TILE_PIVOTS,     /* those of x and y within the summary */
    TILE_FRAME,
    TILE_AXES, /* within that: both sets */
    TILE_AXES_X,
    TILE_AXES_Y,
    TILE_NEXT,   /* the next frames */
    TILE_NEXT_X, /* their axes */
    TILE_NEXT_Y,
    TILE_EXTENTS, /* of x and y along the singular vectors */
    TILE_VERDICT,
    TILE_COUNT
} tile_name;

/* Column by column. A tile that the operation does not use is empty. */
typedef struct tile_place {
    int64_t offset, rows, cols, pitch;
} tile_place;

typedef struct geometry_layout {
    int64_t size;
    bool odd_pitches; /* for shared memory's banks */
    int64_t svd_room; /* the least that the factors and the spare tile take */
    tile_place at[TILE_COUNT];
} geometry_layout;

CONSTEXPR void place_tile(geometry_layout *layout, tile_name name, int64_t rows, int64_t cols) {
    const tile_place place = {layout->size, rows, cols, rows | layout->odd_pitches};
    layout->at[name] = place;
    layout->size += place.pitch * cols;
}

CONSTEXPR void lend_tile(geometry_layout *layout, tile_name name, tile_name lender, int64_t rows,
                         int64_t cols) {
    const tile_place place = {layout->at[lender].offset, rows, cols, layout->at[lender].pitch};
    layout->at[name] = place;
}

/* The columns of the lender from `first` on. */
CONSTEXPR void lend_columns(geometry_layout *layout, tile_name name, tile_name lender,
                            int64_t first, int64_t cols) {
    lend_tile(layout, name, lender, layout->at[lender].rows, cols);
    layout->at[name].offset += first * layout->at[name].pitch;
}

CONSTEXPR void place_factors(geometry_layout *layout, geometry_form form) {
    const int64_t m = form.m, n = form.n, left = left_columns(form);
    place_tile(layout, TILE_LEFT, m, left);
    place_tile(layout, TILE_S, n, 1);
    place_tile(layout, TILE_V, n, n);
    lend_tile(layout, TILE_NONE, TILE_LEFT, 1, 1);
    lend_tile(layout, TILE_U, TILE_LEFT, m, n);
    lend_tile(layout, TILE_RIGHT, form.wide ? TILE_U : TILE_V, right_length(form), n);
    if (form.kind == KIND_NULL_VECTOR)
        lend_columns(layout, TILE_LAST, form.wide ? TILE_LEFT : TILE_V, left - 1, 1);
}

/* The pseudo-inverse's cutoff for 16 bits asks all the rows. */
CONSTEXPR void place_thresholds(geometry_layout *layout, geometry_form form) {
    const int64_t rows = form.kind == KIND_PINV ? form.m : stored_rows(form.m);
    if (form.kind == KIND_FRAMES || (form.kind == KIND_SPECTRAL && !form.backward))
        return;
    place_tile(layout, TILE_TAUS, form.n, 1);
    if (form.kind != KIND_FIT)
        place_tile(layout, TILE_LINES, form.n + rows, 1);
}

CONSTEXPR void place_spare(geometry_layout *layout, geometry_form form, int64_t rows) {
    place_tile(layout, TILE_SPARE, rows, form.n);
    const int64_t scratch = svd_scratch_size(form.m, is_rotation(form));
    const int64_t end = layout->at[TILE_SPARE].offset + scratch;
    if (takes_svd(form) && !takes_qr(form.m, form.n) && end > layout->size)
        layout->size = end;
    if (layout->svd_room > layout->size)
        layout->size = layout->svd_room;
}

CONSTEXPR void place_null_vector(geometry_layout *layout, geometry_form form) {
    const int64_t inner_rows = !form.backward ? 0 : form.wide ? 1 : form.n;
    place_spare(layout, form, inner_rows);
    place_tile(layout, TILE_VECTOR, right_length(form), 1);
    if (!form.backward)
        return;
    place_tile(layout, TILE_X, form.m, form.n);
    place_tile(layout, TILE_ALONG, form.n, 1);
    place_tile(layout, TILE_ALONG_LAST, 1, 1);
    lend_tile(layout, TILE_INNER, TILE_X, inner_rows, form.n);
}

CONSTEXPR void place_map(geometry_layout *layout, geometry_form form) {
    const int64_t m = form.m, n = form.n, length = right_length(form);
    const bool spares = form.backward || form.kind == KIND_PINV || form.kind == KIND_SPECTRAL ||
                        form.kind == KIND_FIT;
    place_spare(layout, form, spares ? m : form.with_p ? length : 0);
    place_tile(layout, TILE_X, m, n);
    if (form.with_p) {
        place_tile(layout, TILE_P, length, length);
        lend_tile(layout, TILE_TIMES, TILE_SPARE, length, n);
        lend_tile(layout, TILE_OF_P, TILE_P, n, n);
    }
    lend_tile(layout, TILE_OUTER, form.with_p && form.wide ? TILE_P : TILE_SPARE, m, n);
    lend_tile(layout, TILE_INNER, TILE_X, n, n);
    if (form.kind == KIND_PINV || form.kind == KIND_SPECTRAL)
        place_tile(layout, TILE_VALUES, n, 1);
    if (form.kind == KIND_SPECTRAL && form.backward) {
        place_tile(layout, TILE_ROUNDING, n, 1);
        place_tile(layout, TILE_SLOPES, n, form.coupled ? n : 1);
        place_tile(layout, TILE_GRAD_VALUES, n, 1);
    }
}

CONSTEXPR void place_summary(geometry_layout *layout, int64_t d) {
    place_tile(layout, TILE_SUMMARY, covariance_field(d), 1);
    const tile_place pivots = {layout->at[TILE_SUMMARY].offset + part_start(OF_X, d), d, 2, d};
    layout->at[TILE_PIVOTS] = pivots;
    if (!takes_frames(d))
        return;
    place_tile(layout, TILE_FRAME, d, frame_columns(d));
    lend_columns(layout, TILE_AXES, TILE_FRAME, axes_column(OF_X, d), 2 * d);
    lend_columns(layout, TILE_AXES_X, TILE_FRAME, axes_column(OF_X, d), d);
    lend_columns(layout, TILE_AXES_Y, TILE_FRAME, axes_column(OF_Y, d), d);
}

CONSTEXPR void place_fit(geometry_layout *layout, geometry_form form) {
    place_tile(layout, TILE_VECTOR, form.n, 1);
    place_tile(layout, TILE_SCALE, 1, 1);
    place_tile(layout, TILE_ALONG, form.n, 1);
    if (form.backward)
        place_tile(layout, TILE_PULL, covariance_gradient_field(form.n), 1);
}

CONSTEXPR void place_next_frames(geometry_layout *layout, geometry_form form) {
    const int64_t d = form.n;
    place_spare(layout, form, 0);
    place_tile(layout, TILE_EXTENTS, d, 2);
    place_tile(layout, TILE_VERDICT, 1, 1);
    place_tile(layout, TILE_NEXT, d, frame_columns(d));
    lend_columns(layout, TILE_NEXT_X, TILE_NEXT, axes_column(OF_X, d), d);
    lend_columns(layout, TILE_NEXT_Y, TILE_NEXT, axes_column(OF_Y, d), d);
}

CONSTEXPR geometry_layout layout_for(geometry_form form, bool odd_pitches, int64_t svd_room) {
    geometry_layout layout = ALL_ZERO;
    layout.odd_pitches = odd_pitches;
    layout.svd_room = svd_room;
    place_factors(&layout, form);
    if (form.kind == KIND_NULL_VECTOR)
        place_null_vector(&layout, form);
    else if (form.kind == KIND_FRAMES)
        place_next_frames(&layout, form);
    else
        place_map(&layout, form);
    place_thresholds(&layout, form);
    if (takes_summary(form))
        place_summary(&layout, form.n);
    if (form.kind == KIND_FIT)
        place_fit(&layout, form);
    return layout;
}

#endif
