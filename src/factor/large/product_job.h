/* A product of matrices, and the order of its sums. */
#ifndef BSVD_FACTOR_LARGE_PRODUCT_JOB_H
#define BSVD_FACTOR_LARGE_PRODUCT_JOB_H

#include "factor/large/row_major.h"
#include "factor/sum.h"

/* A member holds a patch of the result in registers. */
enum {
    PATCH_ROWS = BY_PLATFORM(sizeof(lane) == 64 ? 8 : 4, BY_PRECISION(8, 4)),
    PATCH_LANES = BY_PLATFORM(sizeof(lane) == 64 ? 2 : 3, RUN)
};

/* A sum runs from the last term to the first, because graded factors and reflectors have their
 * large entries first. C = A B adds a chain for each chunk of terms. The other two are single
 * chains: one is short, and the other a small correction. */
typedef enum product_form { C_IS_AB, C_LESS_AB, C_IS_A_PLUS_AB } product_form;

typedef struct product_job {
    row_major c, a, b;
    int rows, width, depth; /* rounded up to what a patch takes */
    bool transposed;        /* whether `a` holds A' */
    int first;              /* C is wanted from here on, in both directions */
    bool upper_only; /* whether its upper triangle will do, with the diagonal's squares of 32 */
    bool lower_only; /* the same for the lower one, which only SIMD lanes make use of */
    bool a_is_lower; /* whether `a` is lower triangular */
    bool b_is_lower; /* and `b`, which counts only if `a` is too, and is transposed */
    int dense;       /* B is diagonal from here on */
    int band;        /* above 0, B is zero further than this below its diagonal */
    real factor;     /* of C = A B: a power of two */
    int chunk;       /* the terms in each of its chains: a power of two */
    int patch_rows;
    stage_place stage;
} product_job;

INLINE product_job product_of(row_major c, row_major a, bool transposed, row_major b, int rows,
                              int width, int depth) {
    product_job p = ALL_ZERO;
    p.c = c;
    p.a = a;
    p.b = b;
    p.rows = round_up(rows, BY_PLATFORM(PATCH_ROWS, PADDING));
    p.width = round_up(width, BY_PLATFORM(greater(LANE_WIDTH, RUN), PADDING));
    p.depth = round_up(depth, RUN);
    p.transposed = transposed;
    p.dense = 2 * MAX_SHORT_SIDE;
    p.factor = 1;
    p.chunk = CHUNK;
    p.patch_rows = PATCH_ROWS;
    return p;
}

/* For operands that all lie in the four matrices of an svd_space. */
INLINE product_job staged(product_job p, stage_place stage) {
    p.stage = stage;
    return p;
}

/* The rows of C that are wanted in the columns before `end`. */
INLINE int rows_wanted(const product_job *p, int end) {
    return p->upper_only ? lesser(p->rows, round_up(end, 32)) : p->rows;
}

typedef struct term_range {
    int start, end;
} term_range;

/* Where the terms of a patch at (i, j) are not known to be zero. */
INLINE term_range terms_of(const product_job *p, product_form form, int i, int j, int rows,
                           int width) {
    term_range terms = {0, p->depth};
    if (p->band > 0) {
        terms.end = lesser(p->depth, round_up(j + width + p->band, RUN));
        return terms;
    }
    if (BY_PLATFORM(false, true) && form != C_IS_AB)
        return terms;
    terms.start = j < p->dense ? 0 : round_down(j, RUN);
    terms.end = lesser(p->depth, round_up(greater(p->dense, j + width), RUN));
    if (p->a_is_lower && p->transposed)
        terms.start = round_down(p->b_is_lower ? greater(i, j) : i, RUN);
    else if (p->a_is_lower)
        terms.end = lesser(i + rows, terms.end);
    return terms;
}

/* Where the chain starts that ends before term `last`. */
INLINE int chain_start(const product_job *p, product_form form, term_range terms, int last) {
    return form == C_IS_AB ? greater(round_down(last - 1, p->chunk), terms.start) : 0;
}

/* How many rows ahead a GPU asks for the operands. */
enum { AHEAD = 16 };

#endif
