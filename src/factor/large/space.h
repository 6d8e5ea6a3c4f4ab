/* The memory that factor/large/svd.h works in, and what it reports. */
#ifndef BSVD_FACTOR_LARGE_SPACE_H
#define BSVD_FACTOR_LARGE_SPACE_H

#include "factor/large/row_major.h"
#include "factor/survey.h"

/* How the factorisations apply their reflectors. The bits depend on it. */
typedef enum blocking {
    UNBLOCKED, /* each at once */
    BLOCKED,   /* a panel at a time: more steps, but far less traffic */
    STREAMED   /* and with the least traffic, for a matrix that no near memory holds */
} blocking;

/* A matrix is streamed if it and the vectors would not fit in the shared memory of an H100. */
CONSTEXPR blocking blocking_for(int m, int n) {
    const int reals = (round_up(m, 16) + 32) * (round_up(n, 16) + 20);
    return reals * sizeof(real) > 226 << 10 ? STREAMED : n > BLOCK_SIDE ? BLOCKED : UNBLOCKED;
}

enum { WIDE_BLOCK = 64 };

/* The reflectors that are applied together once all are made. */
CONSTEXPR int block_for(blocking how) { return how == STREAMED ? (int)WIDE_BLOCK : BLOCK; }

/* The SVD of m x n, with n <= m <= 2 n, takes four matrices of padded(m) rows and some vectors.
 * Most of the work is in `hot` and in the vectors, which should be the nearest memory. */
typedef struct svd_space {
    int m, n;
    blocking how; /* as blocking_for says; a kernel knows it as it compiles */
    row_major hot;
    row_major cold[3];
    row_major vectors;
    real *wide_weights; /* of wide_weights_size, beside the matrices */
    stage_place stage;  /* for a product_job */
} svd_space;

/* The rows of `vectors`. Those from PARTIALS on are scratch, and run on as far as any step needs.
 */
enum {
    ROW_PLACES, /* where each row of A is in U; it takes two */
    COLUMNS = 2,
    QR_TAUS,
    TAUS,
    SQUARES_OF_W,
    DIAGONAL,
    OFF_DIAGONAL,
    SPARE_VECTOR,
    PARTIALS,
    PANELS = PARTIALS + PARTS,
    DOTS = PANELS + 3 * PANEL
};

/* The rows of a panel start in different banks of a GPU, and in different sets of a cache. */
CONSTEXPR int panel_pitch(int m) { return BY_PLATFORM(padded(m) | PADDING, padded(m) + RUN); }

/* See factor/large/symmetric_product.h. */
enum { STRIP = 32 };

CONSTEXPR int strip_sums_size(int n) {
    return round_up(n, STRIP) * (round_up(n, STRIP) / STRIP + 1) / 2;
}

/* In reals, for rows of `pitch` reals, which is at least padded(n). The reduction needs the first
 * amount, and the QR or the reflectors the second. */
CONSTEXPR int vectors_size(int m, int pitch, blocking how) {
    return greater(DOTS * pitch + 2 * PANEL + (how == STREAMED ? strip_sums_size(pitch) : 0),
                   PARTIALS * pitch + BLOCK * (pitch + BLOCK + RUN + panel_pitch(m)));
}

CONSTEXPR int wide_weights_size(int pitch, blocking how) {
    return how == STREAMED ? WIDE_BLOCK * (pitch + WIDE_BLOCK) : 0;
}

INLINE row_major part_of(row_major a, int i, int j) {
    a.data = row_of(a, i) + j;
    return a;
}

INLINE real *vector_in(const svd_space *s, int name) { return row_of(s->vectors, name); }
INLINE row_major vectors_in(const svd_space *s, int name) { return rows_from(s->vectors, name); }

/* A matrix column by column, as a tile of factor/tile.h is over scalar lanes. */
typedef struct column_major {
    real *data;
    int pitch;
} column_major;

/* For factor/large/completion.h. */
typedef struct completion {
    column_major known, found;
    int rows, known_cols, found_cols; /* the columns add up to the rows */
} completion;

/* What a survey has found in the whole matrix. */
typedef struct whole_survey {
    real largest, least; /* magnitudes, zero included */
    bool not_finite;
} whole_survey;

INLINE input_traits traits_from(whole_survey whole) {
    return traits_for_guess(lane_set(whole.largest), mask_of(whole.not_finite));
}

typedef struct svd_outcome {
    whole_survey input;
    bool unsettled;
} svd_outcome;

#endif
