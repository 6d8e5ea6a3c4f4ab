/* Products of matrices over SIMD lanes, in an order that suits a CPU's caches. */
#ifndef BSVD_FACTOR_LARGE_SIMD_PRODUCT_H
#define BSVD_FACTOR_LARGE_SIMD_PRODUCT_H

#include "factor/large/patch.h"

/* Neighbouring patches that are equally wide, and take the same terms of a stretch as far as B
 * tells. */
typedef struct patch_run {
    int start, end; /* columns */
    int lanes;
    term_range terms; /* these end past the stretch if they go on there */
} patch_run;

enum { MOST_RUNS = MAX_SHORT_SIDE / PATCH_COLS + 2 };

/* Whether a stretch has work for a patch with these terms. One without any is cleared in the
 * stretch where they end. */
INLINE bool takes_part(term_range terms, term_range stretch) {
    return terms.end > stretch.start && (terms.start < stretch.end || terms.end <= stretch.end);
}

/* Cuts a row of C into runs, and returns how many they are. */
INLINE int find_runs(patch_run *runs, const product_job *p, product_form form, term_range stretch) {
    int count = 0;
    term_range last = {-1, -1};
    for (int j = round_down(p->first, LANE_WIDTH), lanes; j < p->width; j += lanes * LANE_WIDTH) {
        lanes = lanes_of_patch((p->width - j) / LANE_WIDTH);
        term_range terms = terms_of(p, form, 0, j, p->depth, lanes * LANE_WIDTH);
        terms.start = lesser(greater(terms.start, stretch.start), stretch.end);
        terms.end = lesser(greater(terms.end, stretch.start), stretch.end + 1);
        if (count == 0 || lanes < PATCH_LANES || terms.start != last.start || terms.end != last.end)
            runs[count++] = (patch_run){.start = j, .lanes = lanes, .terms = terms};
        runs[count - 1].end = j + lanes * LANE_WIDTH;
        last = terms;
    }
    return count;
}

/* Copies a run's part of a stretch of B to the stage, in the order in which the patches read it. */
INLINE void pack_run(const product_job *p, patch_run run, term_range stretch) {
    const int length = stretch.end - stretch.start, width = run.lanes * LANE_WIDTH;
    for (int first = 0; first < length; first += RUN) {
        const row_major from = {row_of(p->b, stretch.end - 1 - first), -p->b.pitch};
        for (int j = run.start; j < run.end; j += width) {
            real *into = p->stage + j * length + first * width;
            UNROLL_FULLY
            for (int k = 0; k < RUN; k++)
                FOR_SOME(c, run.lanes, PATCH_LANES) {
                    lane_store(into + k * width + c * LANE_WIDTH,
                               lane_load(row_of(from, k) + j + c * LANE_WIDTH));
                }
        }
    }
}

/* Takes the `terms` that are in the stretch into the patches from (i, j) on. They run backwards,
 * and a single chain waits in C for the next stretch. */
INLINE void multiply_run(patch_job *job, const product_job *p, product_form form,
                         term_range stretch, term_range terms, int i, int j, int lanes,
                         bool is_packed) {
    const int end = lesser(terms.end, stretch.end), width = lanes * LANE_WIDTH;
    const int length = stretch.end - stretch.start;
    job->count = greater(end - terms.start, 0);
    job->c = row_of(p->c, i) + j;
    job->a = p->a.data + i * job->down - (end - 1) * job->along;
    job->b =
        is_packed ? p->stage + j * length + (stretch.end - end) * width : row_of(p->b, end - 1) + j;
    job->b_pitch = is_packed ? width : -p->b.pitch;
    job->b_step = is_packed ? width * length : width;
    job->c_step = width;
    const real *so_far = terms.end > stretch.end ? job->c : NULL;
    if (form == C_IS_AB) {
        job->missing = -end & (p->chunk - 1);
        job->base = so_far;
    } else {
        job->start = so_far;
        job->base = terms.start > 0 ? NULL : row_of(form == C_LESS_AB ? p->c : p->a, i) + j;
    }
    compute_patch(job, lanes);
}

INLINE void multiply_stretch(const product_job *p, product_form form, term_range stretch,
                             bool packs) {
    patch_run runs[MOST_RUNS];
    const int count = find_runs(runs, p, form, stretch);
    for (int r = 0; packs && r < count; r++)
        if (takes_part(runs[r].terms, stretch))
            pack_run(p, runs[r], stretch);
    patch_job job = {.down = p->transposed ? 1 : p->a.pitch,
                     .along = p->transposed ? -p->a.pitch : -1,
                     .c_pitch = p->c.pitch,
                     .base_pitch = form == C_IS_A_PLUS_AB ? p->a.pitch : p->c.pitch,
                     .chain = form == C_IS_AB ? p->chunk : CHUNK,
                     .factor = form == C_LESS_AB ? -1 : p->factor};
    for (int i = round_down(p->first, PATCH_ROWS); i < p->rows; i += PATCH_ROWS) {
        const term_range of_row = terms_of(p, form, i, 0, PATCH_ROWS, p->width);
        if (!takes_part(of_row, stretch))
            continue;
        const int from = !p->upper_only ? 0 : form == C_IS_AB ? i : round_down(i, 32);
        const int to = p->lower_only ? i + PATCH_ROWS : p->width;
        for (const patch_run *run = runs; run < runs + count && run->start < to; run++) {
            const term_range terms = {greater(of_row.start, run->terms.start),
                                      lesser(of_row.end, run->terms.end)};
            if (run->end <= from || !takes_part(terms, stretch))
                continue;
            const int j = run->start + greater(from - run->start, 0) / PATCH_COLS * PATCH_COLS;
            job.more = (lesser(run->end, to) - j - 1) / PATCH_COLS;
            multiply_run(&job, p, form, stretch, terms, i, j, run->lanes, packs);
        }
    }
}

/* A stretch of B's rows stays in the second cache, while the patches go along the rows of C.
 * C_LESS_AB must have only one stretch. */
OUTLINE void multiply_by_rows(const product_job *p, product_form form) {
    const bool packs = p->stage && p->rows > BLOCK && p->width > BLOCK_SIDE;
    /* A few rows of C stay in the cache, and B had better be read a few rows at a time. */
    const bool is_flat = form == C_IS_AB && p->rows <= BLOCK && p->width > BLOCK_SIDE;
    const int length = is_flat ? greater(2 * CHAIN_ROWS, p->chunk) : CHUNK;
    for (int end = p->depth, start; end > 0; end = start) {
        start = round_down(end - 1, length);
        multiply_stretch(p, form, (term_range){start, end}, packs);
    }
}

#endif
