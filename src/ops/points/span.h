/* One span of a cloud's rows (ops/points/records.h). On the CPU a lane holds it whole. On the GPU
 * each of `chains` neighbouring threads holds one chain of it, and the whole warp must keep step. A
 * row of zeros changes nothing, so a span may be padded. */
#ifndef BSVD_OPS_POINTS_SPAN_H
#define BSVD_OPS_POINTS_SPAN_H

#include "factor/scale.h"
#include "factor/sum.h"
#include "factor/tile.h"
#include "ops/points/records.h"

typedef struct span {
    tile rows;  /* span_columns wide; it is overwritten */
    tile frame; /* the cloud's record as one row; without columns if there is none */
    summary_kind kind;
    idx dims;
    int chains;
    bool even; /* it is known to have SPAN_ROWS rows of weight one, which only saves work */
} span;

INLINE idx start_of(const span *sp, int part) { return (idx)part_start(part, sp->dims); }
INLINE int spare_part(const span *sp) { return parts_of(sp->kind); }
INLINE idx first_spare(const span *sp) { return start_of(sp, spare_part(sp)); }
INLINE idx width_of(const span *sp) { return first_spare(sp) - 1; }

INLINE tile columns_of_part(const span *sp, int part) {
    return tile_part(sp->rows, 0, start_of(sp, part), sp->rows.rows,
                     (idx)part_width(part, sp->dims));
}

INLINE tile column_in(tile t, idx j) { return tile_part(t, 0, j, t.rows, 1); }

/* span_dot is the dot product of two columns, span_max the largest of the holders' values, and
 * row_number the place of a holder's row i in the span. The shuffles are taken whatever the chains,
 * since without branches those of several sums overlap. */
#ifdef __CUDACC__
INLINE lane span_dot(const span *sp, tile a, tile b) {
    lane sum = chunk_sum(a.data, a.row_step, b.data, b.row_step, sp->rows.rows);
    UNROLL
    for (int gap = 1; gap < 32; gap *= 2) {
        const lane other = shuffle_xor(sum, gap);
        sum = gap < sp->chains ? sum + other : sum;
    }
    return sum;
}

INLINE lane span_max(const span *sp, lane value) {
    UNROLL
    for (int gap = 1; gap < 32; gap *= 2)
        value = lane_max(value, shuffle_xor(value, gap & (sp->chains - 1)));
    return value;
}

INLINE lane row_number(const span *sp, idx i) {
    return (real)((int)i * sp->chains + ((int)threadIdx.x & (sp->chains - 1)));
}
#else
OUTLINE lane span_dot(const span *sp, tile a, tile b) {
    enum { MOST = MOST_CHAINS / 2 };
    _Static_assert((int)MOST <= MOST_CHAINS_AT_ONCE, "a whole span is added in two halves");
    const lane *x = a.data, *y = b.data;
    const idx rows = sp->rows.rows;
    UNROLL_FULLY
    for (int chains = 1; chains <= MOST; chains *= 2) /* as constants, to stay in registers */
        if (sp->chains == chains)
            return chains_dot(x, y, rows, chains, 0, chains);
    return chains_dot(x, y, rows, 2 * MOST, 0, MOST) + chains_dot(x, y, rows, 2 * MOST, MOST, MOST);
}

INLINE lane span_max(const span *sp, lane value) {
    (void)sp;
    return value;
}

INLINE lane row_number(const span *sp, idx i) {
    (void)sp;
    return lane_set((real)i);
}
#endif

#endif
