/* Products of matrices over SIMD lanes, in an order that suits a CPU's caches. */
#ifndef BSVD_FACTOR_LARGE_SIMD_PRODUCT_H
#define BSVD_FACTOR_LARGE_SIMD_PRODUCT_H

#include "factor/large/patch.h"

/* So many terms of a strip of B take half of the first cache at most. */
enum { PACKED_TERMS = 128 };

/* What all patches have in common. Their terms run backwards. */
INLINE patch_job patches_of(const product_job *p, real factor) {
    return (patch_job){.down = p->transposed ? 1 : p->a.pitch,
                       .along = p->transposed ? -p->a.pitch : -1,
                       .b_pitch = -p->b.pitch,
                       .c_pitch = p->c.pitch,
                       .base_pitch = p->c.pitch,
                       .factor = factor};
}

/* C_LESS_AB. B is short and stays in the cache, so the patches go along the rows of C. */
OUTLINE void subtract_by_rows(const product_job *p) {
    patch_job job = patches_of(p, -1);
    job.count = p->depth;
    const real *last_row = row_of(p->b, p->depth - 1);
    for (int i = round_down(p->first, PATCH_ROWS); i < p->rows; i += PATCH_ROWS) {
        job.a = p->a.data + i * job.down - (p->depth - 1) * job.along;
        const int first = greater(p->first, p->upper_only ? round_down(i, 32) : 0);
        for (int j = round_down(first, LANE_WIDTH), lanes; j < p->width; j += lanes * LANE_WIDTH) {
            lanes = lanes_of_patch((p->width - j) / LANE_WIDTH);
            job.base = job.c = row_of(p->c, i) + j;
            job.b = last_row + j;
            compute_patch(&job, lanes);
        }
    }
}

/* Takes the terms of a stretch into the patches of the strip at column j. `b` starts with the
 * stretch's first row of that strip. A single chain waits in C for the next stretch. */
INLINE void multiply_strip(const product_job *p, product_form form, term_range stretch, int j,
                           row_major b, int lanes) {
    const int width = lanes * LANE_WIDTH,
              rows = p->upper_only ? lesser(p->rows, j + width) : p->rows;
    patch_job job = patches_of(p, form == C_LESS_AB ? -1 : p->factor);
    job.b_pitch = -b.pitch;
    if (form == C_IS_A_PLUS_AB)
        job.base_pitch = p->a.pitch;
    for (int i = p->lower_only ? round_down(j, PATCH_ROWS) : 0; i < rows; i += PATCH_ROWS) {
        job.c = row_of(p->c, i) + j;
        const term_range all = terms_of(p, form, i, j, PATCH_ROWS, width);
        const term_range own = {greater(all.start, stretch.start), lesser(all.end, stretch.end)};
        if (all.start >= all.end && stretch.start == 0)
            compute_patch(&(patch_job){.c = job.c, .c_pitch = job.c_pitch}, lanes);
        for (int last = own.end; last > own.start; last -= job.count) {
            job.count = last - greater(chain_start(p, form, own, last), own.start);
            job.a = p->a.data + i * job.down - (last - 1) * job.along;
            job.b = row_of(b, last - 1 - stretch.start);
            if (form == C_IS_AB) {
                job.base = last < all.end ? job.c : NULL;
            } else {
                job.start = last < all.end ? job.c : NULL;
                job.base = own.start > 0 ? NULL : row_of(form == C_LESS_AB ? p->c : p->a, i) + j;
            }
            compute_patch(&job, lanes);
        }
    }
}

/* Any other product, a stretch of terms at a time. C_LESS_AB must have only one. */
OUTLINE void multiply_by_strips(const product_job *p, product_form form) {
    lane packed[PACKED_TERMS][PATCH_LANES];
    const bool packs = p->rows > BLOCK_SIDE;
    /* A few rows of C stay in the cache, and B had better be read from one end to the other. */
    const int length = p->rows <= BLOCK && p->width > BLOCK_SIDE ? p->chunk : PACKED_TERMS;
    for (int end = p->depth, start; end > 0; end = start) {
        start = round_down(end - 1, length);
        const term_range stretch = {start, end};
        for (int j = 0, lanes; j < p->width; j += lanes * LANE_WIDTH) {
            lanes = lanes_of_patch((p->width - j) / LANE_WIDTH);
            row_major b = {row_of(p->b, start) + j, p->b.pitch};
            if (packs) {
                for (int k = 0; k < end - start; k++)
                    for (int c = 0; c < PATCH_LANES; c++)
                        packed[k][c] = lane_load(row_of(b, k) + lesser(c, lanes - 1) * LANE_WIDTH);
                b = (row_major){(real *)packed, PATCH_COLS};
            }
            multiply_strip(p, form, stretch, j, b, lanes);
        }
    }
}

#endif
