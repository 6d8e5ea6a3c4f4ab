/* The innermost loop of the CPU's large products: a patch of sums in registers. */
#ifndef BSVD_FACTOR_LARGE_PATCH_H
#define BSVD_FACTOR_LARGE_PATCH_H

#include <string.h>

#include "factor/large/product_job.h"

enum { PATCH_COLS = PATCH_LANES * LANE_WIDTH };

/* A patch of C becomes base + factor s, and then takes in factor s for each further s. Each s is a
 * chain of FMAs, whose term l for entry (r, c) is a[r down + l along] times b[l b_pitch + c].
 * Nothing needs alignment. */
typedef struct patch_job {
    real *c;
    const real *a, *b;
    const real *start, *base; /* of a sole chain, with C's pitch, and of C; NULL for +0 */
    idx down, along, b_pitch, c_pitch, base_pitch;
    int count;          /* of the terms */
    int chain, missing; /* the terms in a chain, and how many of them the first lacks */
    real factor;
    int more;                   /* patches after the first */
    idx a_step, b_step, c_step; /* from one to the next; the last for `start` and `base` too */
} patch_job;

INLINE lane load_unaligned(const real *at) {
    lane x;
    memcpy(&x, at, sizeof x);
    return x;
}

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

/* The same x, as far as the compiler knows another. Or it would keep an address for each lane of a
 * patch, most of them on the stack. */
#define FORGET(x) __asm__("" : "+r"(x))

typedef lane patch[PATCH_ROWS][PATCH_LANES];

INLINE void load_patch(patch sums, const real *from, idx pitch, int rows, int lanes) {
    FOR_SOME(r, rows, PATCH_ROWS) {
        FORGET(from);
        FOR_SOME(c, lanes, PATCH_LANES) { sums[r][c] = load_unaligned(from + c * LANE_WIDTH); }
        from += pitch;
    }
}

/* `sign` is a constant: the job's factor if that is 1 or -1, and else 0. Some processors can add
 * while their FMA units are busy. */
INLINE void add_patch(const patch_job *p, real *into, const real *base, idx base_pitch, patch sums,
                      int rows, int lanes, int sign) {
    const idx pitch = p->c_pitch;
    const lane factor = lane_set(p->factor);
    FOR_SOME(r, rows, PATCH_ROWS) {
        FORGET(into);
        FORGET(base);
        FOR_SOME(c, lanes, PATCH_LANES) {
            lane total = load_unaligned(base + c * LANE_WIDTH);
            if (sign > 0)
                total = total + sums[r][c];
            else if (sign < 0)
                total = total - sums[r][c];
            else
                total = lane_fma(sums[r][c], factor, total);
            store_unaligned(into + c * LANE_WIDTH, total);
        }
        base += base_pitch;
        into += pitch;
    }
}

/* The rows of A after number `last` repeat that one. */
INLINE void fill_patches(const patch_job *p, int rows, int last, int lanes, int sign) {
    static const lane zeros[PATCH_LANES];
    const idx down = p->down, along = p->along, b_pitch = p->b_pitch;
    for (idx done = 0; done <= p->more; done++) {
        FORGET(done);
        const idx j = done * p->c_step;
        const real *a = p->a + done * p->a_step, *b = p->b + done * p->b_step;
        const real *base = p->base ? p->base + j : (const real *)zeros;
        idx base_pitch = p->base ? p->base_pitch : 0;
        int left = p->count, length = p->chain - p->missing;
        do {
            patch sums = {0};
            lane right[PATCH_LANES];
            if (p->start)
                load_patch(sums, p->start + j, p->c_pitch, rows, lanes);
            length = lesser(length, left);
            left -= length;
#pragma GCC unroll 2
            for (; length > 0; length--, a += along, b += b_pitch) {
                FOR_SOME(c, lanes, PATCH_LANES) { right[c] = load_unaligned(b + c * LANE_WIDTH); }
                FOR_PATCH(r, c, rows, lanes) {
                    sums[r][c] =
                        lane_fma(lane_set(a[lesser(r, last) * down]), right[c], sums[r][c]);
                }
                FORGET(a);
                FORGET(b);
            }
            add_patch(p, p->c + j, base, base_pitch, sums, rows, lanes, sign);
            base = p->c + j;
            base_pitch = p->c_pitch;
            length = p->chain;
        } while (left > 0);
    }
}

INLINE void fill_lanes(const patch_job *p, int rows, int last, int lanes, int sign) {
    if (lanes == PATCH_LANES)
        fill_patches(p, rows, last, PATCH_LANES, sign);
    else if (lanes == 2)
        fill_patches(p, rows, last, 2, sign);
    else
        fill_patches(p, rows, last, 1, sign);
}

/* For patches that are so many lanes wide. With AVX2 the loop needs every register, and inlined it
 * would lose some to its caller. */
OUTLINE void compute_patch(const patch_job *p, int lanes) {
    if (p->factor == 1)
        fill_lanes(p, PATCH_ROWS, PATCH_ROWS - 1, lanes, 1);
    else if (p->factor == -1)
        fill_lanes(p, PATCH_ROWS, PATCH_ROWS - 1, lanes, -1);
    else
        fill_lanes(p, PATCH_ROWS, PATCH_ROWS - 1, lanes, 0);
}

/* RUN rows of C, from that many rows of A or fewer. The factor must be 1. */
OUTLINE void compute_short_patch(const patch_job *p, int rows, int lanes) {
    fill_lanes(p, RUN, rows - 1, lanes, 1);
}

/* The lanes of the next patch, when so many are left in a row. One lane alone has too few sums to
 * keep a processor busy. */
INLINE int lanes_of_patch(int left) {
    return left == PATCH_LANES + 1 ? 2 : lesser(left, PATCH_LANES);
}

#endif
