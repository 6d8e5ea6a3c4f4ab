/* The memory that factor/svd.h works in, and what it reports. */
#ifndef BSVD_FACTOR_SPACE_H
#define BSVD_FACTOR_SPACE_H

#include "core/survey.h"
#include "factor/sheet.h"

/* Whether a factorisation lets its reflectors wait until a panel is full. That takes more steps,
 * but a third of the traffic, which pays in a larger matrix. */
CONSTANT_RULE bool is_blocked(int n) { return n > BLOCK_SIDE; }

/* An m x n matrix, with n <= m <= 2 n, takes four sheets of padded(m) rows and some vectors. Most
 * of the work is in `hot` and in the vectors, which should be the nearest memory. */
typedef struct svd_space {
    int m, n;
    bool is_blocked; /* as the function of that name says; a kernel knows it as it compiles */
    sheet hot;
    sheet cold[3];
    sheet vectors;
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

/* In reals, for rows of `pitch` reals, which is at least padded(n). */
CONSTANT_RULE int vectors_size(int m, int pitch) {
    return greater(DOTS * pitch + 2 * PANEL,
                   PARTIALS * pitch + BLOCK * (pitch + BLOCK + padded(m)));
}

INLINE real *vector_in(const svd_space *s, int name) { return row_of(s->vectors, name); }
INLINE sheet vectors_in(const svd_space *s, int name) { return rows_from(s->vectors, name); }

/* A matrix column by column, as a tile of core/tile.h is over scalar lanes. */
typedef struct column_major {
    real *data;
    int pitch;
} column_major;

/* For factor/completion.h. */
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
