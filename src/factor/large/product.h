/* Products of matrices. */
#ifndef BSVD_FACTOR_LARGE_PRODUCT_H
#define BSVD_FACTOR_LARGE_PRODUCT_H

#include "factor/large/product_job.h"
#if defined(__CUDACC__)
#include "factor/large/staged_product.h"
#elif defined(BSVD_LANE_IS_SCALAR)
#include "factor/large/scalar_product.h"
#else
#include "factor/large/simd_product.h"
#endif

/* A CPU's patches end before its padding does. */
INLINE void clear_margins(const product_job *p) {
    for (int i = p->width < padded(p->width) ? 0 : p->rows; i < padded(p->rows); i++)
        FOR_LANES(j, team_of_one(), i < p->rows ? p->width : 0, padded(p->width)) {
            lane_store(row_of(p->c, i) + j, lane_zero());
        }
}

/* The caller synchronises. */
INLINE void multiply(team_t team, product_job p, product_form form) {
#ifdef __CUDACC__
    if (p.stage > 0)
        return multiply_staged(p, form);
#else
    if (form != C_LESS_AB)
        clear_margins(&p);
#endif
#ifdef HAS_TENSOR_PRODUCT
    multiply_by_warps(team, p, form);
#elif !defined(BSVD_LANE_IS_SCALAR)
    (void)team;
    multiply_by_rows(&p, form);
#else
    enum { SPAN = PATCH_LANES * LANE_WIDTH };
    const int first_row = round_down(p.first, p.patch_rows);
    const int first_col = round_down(p.first, BY_PLATFORM(LANE_WIDTH, RUN));
    const int across = (p.width - first_col + SPAN - 1) / SPAN;
    const int down = (p.rows - first_row) / p.patch_rows;
    if (across <= 0 || down <= 0)
        return;

    /* The patches go down one strip of B after another, which so stays in the cache. A short B
     * stays there whole. */
    const int strips = form == C_LESS_AB ? 1 : BY_PLATFORM(across, greater((across + 7) / 16, 1));
    const int strip = small_quotient(across + strips - 1, strips);
    FOR_GRID(line, right, team, down * strips, strip, 1, 1) {
        const int strips_done = form == C_LESS_AB ? 0 : small_quotient(line, down);
        const int i = first_row + (line - strips_done * down) * p.patch_rows;
        const int j = first_col + (strips_done * strip + right) * SPAN;
        if (j >= p.width || i >= rows_wanted(&p, j + SPAN))
            continue;
        if (BY_PLATFORM(j + SPAN <= p.width, true))
            multiply_chunks(&p, form, i, j, PATCH_LANES);
        else if (PATCH_LANES > 2 && j + 2 * LANE_WIDTH <= p.width)
            multiply_chunks(&p, form, i, j, 2);
        else
            multiply_chunks(&p, form, i, j, 1);
    }
#endif
}

/* Subtracts A' B from the part of C that starts at (first, first). */
STAGE void subtract_product(team_t team, row_major c, row_major a, row_major b, int depth,
                            int first, int rows, int width, bool upper_only) {
    product_job p = product_of(c, a, true, b, rows, width, depth);
    p.first = first;
    p.upper_only = upper_only;
    multiply(team, p, C_LESS_AB);
    team_sync(team);
}

/* C = factor A' A. Above some size, copying one triangle is faster than computing it. */
STAGE void gram_matrix(team_t team, row_major c, row_major a, int rows, int width, bool is_lower,
                       real factor, stage_place stage) {
    product_job p = product_of(c, a, true, a, width, width, rows);
    p.upper_only = width > BY_PLATFORM(32, 96);
    p.a_is_lower = p.b_is_lower = is_lower;
    p.factor = factor;
    multiply(team, staged(p, stage), C_IS_AB);
    team_sync(team);
    if (p.upper_only)
        transpose_matrix(team, c, c, p.rows, p.rows);
}

#endif
