/* The innermost loop of the CPU's large products: a patch of sums in registers. */
#ifndef BSVD_FACTOR_LARGE_PATCH_H
#define BSVD_FACTOR_LARGE_PATCH_H

#include <string.h>

#include "factor/large/product_job.h"

enum { PATCH_COLS = PATCH_LANES * LANE_WIDTH };

/* A patch of C becomes base + factor s. Each s is a chain of `count` FMAs, whose term l for entry
 * (r, c) is a[r down + l along] times b[l b_pitch + c]. Nothing needs alignment. */
typedef struct patch_job {
    real *c;
    const real *a, *b;
    const real *start, *base; /* of the chains, with C's pitch, and of the result; NULL for +0 */
    idx down, along, b_pitch, c_pitch, base_pitch;
    int count;
    real factor;
} patch_job;

INLINE lane load_unaligned(const real *at) {
    lane x;
    memcpy(&x, at, sizeof x);
    return x;
}

INLINE void store_unaligned(real *at, lane x) { memcpy(at, &x, sizeof x); }

/* The first `count` reals of a lane, or all. */
INLINE void store_first(real *at, lane x, int count) {
    if (count >= LANE_WIDTH) {
        store_unaligned(at, x);
        return;
    }
    const real *from = (const real *)&x;
    UNROLL_FULLY
    for (int part = LANE_WIDTH / 2; part > 0; part /= 2) {
        if (count & part) {
            memcpy(at, from, part * sizeof(real));
            at += part;
            from += part;
        }
    }
}

/* The first `count` reals of a patch's row, as outputs. */
INLINE void store_canonical(real *at, const lane *from, int count) {
    UNROLL_FULLY
    for (int c = 0; c < PATCH_LANES; c++)
        if (c * LANE_WIDTH < count)
            store_first(at + c * LANE_WIDTH, lane_canonical(from[c]), count - c * LANE_WIDTH);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): these declare their counters */
/* Loops over `count` of at most `most`. Clang unrolls before it inlines, and keeps the sums in
 * registers only if it knows the bound by then. */
#define FOR_SOME(i, count, most)                                                                   \
    UNROLL_FULLY for (int i = 0; (i) < (most); (i)++) if ((i) < (count))
#define FOR_PATCH(r, c, rows, lanes) FOR_SOME(r, rows, PATCH_ROWS) FOR_SOME(c, lanes, PATCH_LANES)
/* NOLINTEND(bugprone-macro-parentheses) */

/* The rows of A after number `last` repeat that one. */
INLINE void fill_patch(const patch_job *p, int rows, int last, int lanes) {
    lane sums[PATCH_ROWS][PATCH_LANES] = {0}, right[PATCH_LANES];
    if (p->start)
        FOR_PATCH(r, c, rows, lanes) {
            sums[r][c] = load_unaligned(p->start + r * p->c_pitch + c * LANE_WIDTH);
        }
    const real *a = p->a, *b = p->b;
#pragma GCC unroll 2
    for (int left = p->count; left > 0; left--, a += p->along, b += p->b_pitch) {
        FOR_SOME(c, lanes, PATCH_LANES) { right[c] = load_unaligned(b + c * LANE_WIDTH); }
        FOR_PATCH(r, c, rows, lanes) {
            sums[r][c] = lane_fma(lane_set(a[lesser(r, last) * p->down]), right[c], sums[r][c]);
        }
    }
    static const lane zeros[PATCH_LANES];
    const lane factor = lane_set(p->factor);
    const real *base = p->base ? p->base : (const real *)zeros;
    const idx base_pitch = p->base ? p->base_pitch : 0, pitch = p->c_pitch;
    real *into = p->c;
    FOR_SOME(r, rows, PATCH_ROWS) {
        FOR_SOME(c, lanes, PATCH_LANES) {
            const lane sum = lane_fma(sums[r][c], factor, load_unaligned(base + c * LANE_WIDTH));
            store_unaligned(into + c * LANE_WIDTH, sum);
        }
        base += base_pitch;
        into += pitch;
    }
}

INLINE void fill_lanes(const patch_job *p, int rows, int last, int lanes) {
    if (lanes == PATCH_LANES)
        fill_patch(p, rows, last, PATCH_LANES);
    else if (lanes == 2)
        fill_patch(p, rows, last, 2);
    else
        fill_patch(p, rows, last, 1);
}

/* For a patch that is so many lanes wide. With AVX2 the loop needs every register, and inlined it
 * would lose some to its caller. */
OUTLINE void compute_patch(const patch_job *p, int lanes) {
    fill_lanes(p, PATCH_ROWS, PATCH_ROWS - 1, lanes);
}

/* RUN rows of C, from that many rows of A or fewer. */
OUTLINE void compute_short_patch(const patch_job *p, int rows, int lanes) {
    fill_lanes(p, RUN, rows - 1, lanes);
}

/* The lanes of the next patch, when so many are left in a row. One lane alone has too few sums to
 * keep a processor busy. */
INLINE int lanes_of_patch(int left) {
    return left == PATCH_LANES + 1 ? 2 : lesser(left, PATCH_LANES);
}

#endif
