/* A patch of a product over scalar lanes, which is a GPU thread's part. */
#ifndef BSVD_FACTOR_LARGE_SCALAR_PRODUCT_H
#define BSVD_FACTOR_LARGE_SCALAR_PRODUCT_H

#include "factor/large/product_job.h"

typedef lane patch[PATCH_ROWS][PATCH_LANES];

INLINE int patch_rows_of(const product_job *p) {
    return BY_PLATFORM(true, false) ? (int)PATCH_ROWS : p->patch_rows;
}

INLINE void add_products(patch sums, const product_job *p, int i, int j, int first, int end,
                         int lanes) {
    const int down = p->transposed ? 1 : p->a.pitch, along = p->transposed ? p->a.pitch : 1;
    const real *a = p->a.data + (idx)i * down + (idx)end * along, *b = row_of(p->b, end) + j;
    ROLLED
    for (int k = end - RUN; k >= first; k -= RUN) {
        a -= (idx)RUN * along;
#ifdef __CUDACC__
        lane left[PATCH_ROWS * RUN];
        const int length = p->transposed ? patch_rows_of(p) : RUN;
        UNROLL
        for (int r = 0; r < patch_rows_of(p) * RUN / length; r++)
            load_run(left + r * length, a + r * p->a.pitch, length);
        if (k >= AHEAD) {
            /* Neighbours that share an operand ask for different rows of it. */
            const int own = (int)threadIdx.x;
            prefetch(a - AHEAD * along +
                     (own & (p->transposed ? RUN - 1 : patch_rows_of(p) - 1)) * p->a.pitch);
            prefetch(b - (AHEAD + 1 + (own + own / 16) % RUN) * p->b.pitch);
        }
#endif
        UNROLL_FULLY
        for (int step = RUN - 1; step >= 0; step--) {
            lane right[PATCH_LANES];
            b -= p->b.pitch;
            load_run(right, b, lanes);
            UNROLL_FULLY
            for (int r = 0; r < patch_rows_of(p); r++) {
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
    for (int r = 0; r < patch_rows_of(p); r++) {
        UNROLL_FULLY
        for (int c = 0; c < lanes; c++)
            sums[r][c] = lane_zero();
        if (form == C_LESS_AB)
            prefetch(row_of(p->c, i + r) + j);
    }
    add_products(sums, p, i, j, first, end, lanes);
    UNROLL_FULLY
    for (int r = 0; r < patch_rows_of(p); r++) {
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
    for (int r = 0; r < patch_rows_of(p); r++)
        store_run(row_of(p->c, i + r) + j, sums[r], lanes);
}

INLINE void multiply_chunks(const product_job *p, product_form form, int i, int j, int lanes) {
    const term_range terms = terms_of(p, form, i, j, patch_rows_of(p), lanes * LANE_WIDTH);
    int last = terms.end;
    do {
        const int first = chain_start(p, form, terms, last);
        multiply_patch(p, form, i, j, first, last, form != C_IS_AB || last < terms.end, lanes);
        last = first;
    } while (last > terms.start);
}

#endif
