/* Products of sheets. */
#ifndef BSVD_FACTOR_PRODUCT_H
#define BSVD_FACTOR_PRODUCT_H

#include "factor/product_job.h"
#include "factor/tensor_product.h"
#ifndef BSVD_LANE_IS_SCALAR
#include "factor/simd_product.h"
#endif

typedef lane patch[PATCH_ROWS][PATCH_LANES];

INLINE void add_products(patch sums, const product_job *p, int i, int j, int first, int end,
                         int lanes) {
    const int down = p->transposed ? 1 : p->a.pitch, along = p->transposed ? p->a.pitch : 1;
    const real *a = p->a.data + (idx)i * down + (idx)end * along, *b = row_of(p->b, end) + j;
    ROLLED
    for (int k = end - RUN; k >= first; k -= RUN) {
        a -= (idx)RUN * along;
#ifdef __CUDACC__
        lane left[PATCH_ROWS * RUN];
        const int length = p->transposed ? p->patch_rows : RUN;
        UNROLL
        for (int r = 0; r < p->patch_rows * RUN / length; r++)
            load_run(left + r * length, a + r * p->a.pitch, length);
        if (k >= AHEAD) {
            /* Neighbours that share an operand ask for different rows of it. */
            const int own = (int)threadIdx.x;
            prefetch(a - AHEAD * along +
                     (own & (p->transposed ? RUN - 1 : p->patch_rows - 1)) * p->a.pitch);
            prefetch(b - (AHEAD + 1 + (own + own / 16) % RUN) * p->b.pitch);
        }
#endif
        UNROLL_FULLY
        for (int step = RUN - 1; step >= 0; step--) {
            lane right[PATCH_LANES];
            b -= p->b.pitch;
            load_run(right, b, lanes);
            UNROLL_FULLY
            for (int r = 0; r < p->patch_rows; r++) {
                const lane entry =
                    BY_PLATFORM(lane_set(a[(idx)r * down + (idx)step * along]),
                                left[p->transposed ? step * length + r : r * RUN + step]);
                UNROLL_FULLY
                for (int c = 0; c < lanes; c++)
                    sums[r][c] = lane_fma(entry, right[c], sums[r][c]);
            }
        }
    }
}

/* The products from `first` up to `end` go into the patch of C at (i, j). */
INLINE void multiply_patch(const product_job *p, product_form form, int i, int j, int first,
                           int end, bool adds, int lanes) {
    patch sums;
    UNROLL_FULLY
    for (int r = 0; r < p->patch_rows; r++) {
        UNROLL_FULLY
        for (int c = 0; c < lanes; c++)
            sums[r][c] = lane_zero();
        if (form == C_LESS_AB)
            prefetch(row_of(p->c, i + r) + j);
    }
    add_products(sums, p, i, j, first, end, lanes);
    UNROLL_FULLY
    for (int r = 0; r < p->patch_rows; r++) {
        lane base[PATCH_LANES];
        UNROLL_FULLY
        for (int c = 0; c < lanes; c++)
            base[c] = lane_zero();
        if (adds)
            load_run(base, row_of(form == C_IS_A_PLUS_AB ? p->a : p->c, i + r) + j, lanes);
        UNROLL_FULLY
        for (int c = 0; c < lanes; c++)
            sums[r][c] =
                lane_fma(sums[r][c], lane_set(form == C_LESS_AB ? -1 : p->factor), base[c]);
    }
    UNROLL_FULLY
    for (int r = 0; r < p->patch_rows; r++)
        store_run(row_of(p->c, i + r) + j, sums[r], lanes);
}

INLINE void multiply_chunks(const product_job *p, product_form form, int i, int j, int lanes) {
    const term_range terms = terms_of(p, form, i, j, p->patch_rows, lanes * LANE_WIDTH);
    int last = terms.end;
    do {
        const int first = chain_start(p, form, terms, last);
        multiply_patch(p, form, i, j, first, last, form != C_IS_AB || last < terms.end, lanes);
        last = first;
    } while (last > terms.start);
}

/* The caller synchronises. */
INLINE void multiply(team crew, product_job p, product_form form) {
#ifdef HAS_TENSOR_PRODUCT
    multiply_by_warps(crew, p, form);
#elif !defined(BSVD_LANE_IS_SCALAR)
    (void)crew;
    if (form == C_LESS_AB)
        subtract_by_rows(&p);
    else
        multiply_by_strips(&p, form);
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
    FOR_GRID(line, right, crew, down * strips, strip, 1, 1) {
        const int strips_done = form == C_LESS_AB ? 0 : small_quotient(line, down);
        const int i = first_row + (line - strips_done * down) * p.patch_rows;
        const int j = first_col + (strips_done * strip + right) * SPAN;
        if (j >= p.width || (p.upper_only && i >= j + SPAN))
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
STAGE void subtract_product(team crew, sheet c, sheet a, sheet b, int depth, int first, int rows,
                            int width) {
    product_job p = product_of(c, a, true, b, rows, width, depth);
    p.first = first;
    multiply(crew, p, C_LESS_AB);
    team_sync(crew);
}

/* C = factor A' A. Above some size, copying one triangle is faster than computing it. */
STAGE void gram_matrix(team crew, sheet c, sheet a, int rows, int width, bool is_lower,
                       real factor) {
    product_job p = product_of(c, a, true, a, width, width, rows);
    p.upper_only = width > BY_PLATFORM(32, 96);
    p.is_lower = is_lower;
    p.factor = factor;
    multiply(crew, p, C_IS_AB);
    team_sync(crew);
    if (p.upper_only)
        transpose_sheet(crew, c, c, width, width);
}

#endif
