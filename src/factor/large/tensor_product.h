/* Products of float64 matrices by Hopper's matrix instruction. It gives the bits of a chain of
 * FMAs, which the tests show by comparing with the CPU. A thread then loads a third of the
 * operands. No other GPU takes this path, since none has been tested. */
#ifndef BSVD_FACTOR_LARGE_TENSOR_PRODUCT_H
#define BSVD_FACTOR_LARGE_TENSOR_PRODUCT_H

#include "factor/large/product_job.h"

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ == 900 && BSVD_REAL_BITS == 64
#define HAS_TENSOR_PRODUCT

/* A warp's patch is a row of tiles of 16 x 8. Of each, a thread holds two neighbouring entries in
 * its own row, and the two that lie eight rows below. */
enum { TILE_ROWS = 16, TILE_COLS = 8, TILES = 4 };

typedef real warp_patch[TILES][4];

/* The instruction takes four terms, one from each thread of a row. */
INLINE void add_tile_products(warp_patch sums, const product_job *p, int i, int j, int first,
                              int end) {
    const int own = (int)threadIdx.x % 32 / 4, term = end - 1 - (int)threadIdx.x % 4;
    const int down = p->transposed ? 1 : p->a.pitch, along = p->transposed ? p->a.pitch : 1;
    const real *a = p->a.data + (i + own) * down + term * along, *b = row_of(p->b, term) + j + own;

    /* Past an edge, a tile repeats the last. */
    const int below = i + TILE_ROWS / 2 < p->rows ? TILE_ROWS / 2 * down : 0;
    const int last_col = p->width - TILE_COLS - j;
#pragma unroll 2
    for (int k = end; k > first; k -= RUN, a -= RUN * along, b -= RUN * p->b.pitch) {
        if (k >= 2 * AHEAD + RUN) {
            prefetch(a - 2 * AHEAD * along + (threadIdx.x & (p->transposed ? 4 : 1) ? below : 0));
            prefetch(b - 2 * AHEAD * p->b.pitch + lesser(own % TILES * TILE_COLS, last_col));
        }
        const real upper = a[0], lower = a[below];
        real right[TILES];
        UNROLL
        for (int t = 0; t < TILES; t++)
            right[t] = b[lesser(t * TILE_COLS, last_col)];
        UNROLL
        for (int t = 0; t < TILES; t++)
            asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, "
                "{%6}, "
                "{%0, %1, %2, %3};"
                : "+d"(sums[t][0]), "+d"(sums[t][1]), "+d"(sums[t][2]), "+d"(sums[t][3])
                : "d"(upper), "d"(lower), "d"(right[t]));
    }
}

/* visit(entries, place) for each two that this thread holds of the patch at (i, j) of x. */
template <typename Visit>
INLINE void for_own_entries(warp_patch held, const product_job *p, row_major x, int i, int j,
                            Visit visit) {
    real *corner = row_of(x, i + (int)threadIdx.x % 32 / 4) + j + threadIdx.x % 4 * 2;
    UNROLL
    for (int e = 0; e < 2 * TILES; e++) {
        const int row = e % 2 * TILE_ROWS / 2, col = e / 2 * TILE_COLS;
        if (i + row < p->rows && j + col < p->width)
            visit(&held[e / 2][e % 2 * 2], *(double2 *)(corner + row * x.pitch + col));
    }
}

INLINE void multiply_tiles(const product_job *p, product_form form, int i, int j) {
    const term_range terms = terms_of(p, form, i, j, TILE_ROWS, TILES * TILE_COLS);
    warp_patch totals = {};
    if (form != C_IS_AB)
        for_own_entries(totals, p, form == C_LESS_AB ? p->c : p->a, i, j,
                        [](real *held, double2 place) {
                            held[0] = place.x;
                            held[1] = place.y;
                        });
    ROLLED
    for (int last = terms.end; last > terms.start;) {
        const int first = chain_start(p, form, terms, last);
        warp_patch sums = {};
        add_tile_products(sums, p, i, j, first, last);
        UNROLL
        for (int e = 0; e < 4 * TILES; e++)
            totals[e / 4][e % 4] = lane_fma(sums[e / 4][e % 4], form == C_LESS_AB ? -1 : p->factor,
                                            totals[e / 4][e % 4]);
        last = first;
    }
    for_own_entries(totals, p, p->c, i, j, [](const real *held, double2 &place) {
        place = {held[0], held[1]};
    });
}

/* The warps take a few neighbouring patches of a row, and go down before they go across. */
INLINE void multiply_by_warps(team_t team, product_job p, product_form form) {
    enum { WIDTH = TILES * TILE_COLS };
    const int first = round_down(p.first, TILE_COLS);
    const int across = (p.width - first + WIDTH - 1) / WIDTH,
              down = (p.rows - first + TILE_ROWS - 1) / TILE_ROWS;
    if (across <= 0 || down <= 0)
        return;
    const int strips = form == C_LESS_AB ? 1 : (across + 3) / 4,
              strip = small_quotient(across + strips - 1, strips);
    const team_t warps = {shuffle(team.rank / 32, 0), team.size / 32, team.scope, 0};
    FOR_GRID(line, right, warps, down * strips, strip, 1, 1) {
        const int strips_done = small_quotient(line, down);
        const int i = first + (line - strips_done * down) * TILE_ROWS,
                  j = first + (strips_done * strip + right) * WIDTH;
        if (j < p.width && i < rows_wanted(&p, j + WIDTH))
            multiply_tiles(&p, form, i, j);
    }
}

#endif
#endif
