/* The long loops of one tall matrix's QR, with neighbouring rows in the positions of a lane, and
 * its left vectors. */
#include "cpu/kernels/across.h"
#include "cpu/kernels/copy.h"
#include "cpu/kernels/pack.h"
#include "factor/large/patch.h"
#include "factor/tall_qr.h"

INLINE real *tall_column(const tall_matrix *a, idx j) { return a->data + j * a->pitch; }

/* ---- A step of the QR ---- */

/* The sum of the chains in RUN lanes: of neighbours, of neighbouring sums of two, and so on. */
INLINE real add_chains(lane *sums) {
    real totals[RUN];
    UNROLL_FULLY
    for (int first = 0; first < RUN; first += PIECE) {
        lane *x = sums + first;
        transpose_pieces(x);
        union {
            lane whole;
            short_vector at[LANE_WIDTH / PIECE];
        } pieces = {BY_PRECISION((x[0] + x[1]) + (x[2] + x[3]), x[0] + x[1])};
        UNROLL_FULLY
        for (int left = LANE_WIDTH / PIECE / 2; left > 0; left /= 2)
            for (int p = 0; p < left; p++)
                pieces.at[p] = pieces.at[2 * p] + pieces.at[2 * p + 1];
        store_short(totals + first, pieces.at[0]);
    }
    return (totals[0] + totals[1]) + (totals[2] + totals[3]);
}

/* The column_dot of `below` and `column`, which may first lose `weight` times y. */
INLINE real reflected_dot(const real *below, real *column, bool reflects, const real *y,
                          real weight, idx rows, idx chains, int lanes, lookahead *ahead) {
    real pending[48]; /* the sums that wait for their right neighbour */
    int depth = 0;
    for (idx first = 0, done = 1; first < chains; first += lanes * LANE_WIDTH, done++) {
        lane sums[RUN] = {lane_zero(), lane_zero(), lane_zero(), lane_zero()};
        for (idx row = first; row < rows; row += chains) {
            FOR_SOME(c, lanes, RUN) {
                const idx i = row + c * LANE_WIDTH;
                lane entry = lane_load(column + i);
                if (reflects) {
                    entry = reflect_entry(entry, lane_load(y + i), lane_set(weight));
                    lane_store(column + i, entry);
                }
                sums[c] = lane_fma(lane_load(below + i), entry, sums[c]);
            }
        }
        lookahead_advance(ahead);
        real sum = add_chains(sums);
        for (idx carry = done; carry % 2 == 0 && depth > 0; carry /= 2)
            sum = pending[--depth] + sum;
        pending[depth++] = sum;
    }
    return depth > 0 ? pending[0] : 0;
}

INLINE void reflect_columns(const tall_matrix *a, idx k, real *weights, idx chains, int lanes,
                            lookahead *ahead) {
    const real *below = tall_column(a, k);
    for (idx j = 0; j < a->cols; j++) {
        real *column = tall_column(a, j);
        if (k > 0 && j > k)
            weights[j] = reflected_dot(below, column, true, tall_column(a, k - 1), weights[j],
                                       a->rows, chains, lanes, ahead);
        else
            weights[j] =
                reflected_dot(below, column, false, NULL, 0, a->rows, chains, lanes, ahead);
    }
}

void KERNEL(reflect_across)(const tall_matrix *a, idx k, real *weights, lookahead *ahead) {
    const idx chains = chains_for(a->rows);
    if (chains >= RUN * LANE_WIDTH)
        reflect_columns(a, k, weights, chains, RUN, ahead);
    else
        reflect_columns(a, k, weights, chains, 1, ahead);
}

/* ---- The left vectors, with neighbouring ones in the positions of a lane ---- */

enum { VECTOR_LANES = VECTORS_AT_ONCE / LANE_WIDTH };

typedef struct vector_row {
    lane at[VECTOR_LANES];
} vector_row;

/* NOLINTNEXTLINE(bugprone-macro-parentheses): it declares c */
#define FOR_VECTORS(c) UNROLL_FULLY for (int c = 0; (c) < VECTOR_LANES; (c)++)

INLINE vector_row add_rows(vector_row x, vector_row y) {
    FOR_VECTORS(c) { x.at[c] = x.at[c] + y.at[c]; }
    return x;
}

/* The triangle_sum of reals that are `step` apart, and rows. */
INLINE vector_row combine_rows(const real *factors, idx step, const vector_row *rows, idx first,
                               idx end) {
    vector_row total = {0};
    for (idx l = end - 1; l >= first;) {
        vector_row sum = {0};
        for (const idx chunk = l - l % TRIANGLE_CHUNK; l >= first && l >= chunk; l--) {
            const lane factor = lane_set(factors[l * step]);
            FOR_VECTORS(c) { sum.at[c] = lane_fma(factor, rows[l].at[c], sum.at[c]); }
        }
        total = add_rows(total, sum);
    }
    return total;
}

/* As expand_column. For a column j >= n, `top` comes in as row j of Y. */
static void expand_top(const tall_matrix *q, bool is_extra, vector_row *top, vector_row *h) {
    const idx n = q->cols;
    for (idx k = n - 1; k >= 0; k--) {
        const real *column = tall_column(q, k);
        const vector_row along =
            add_rows(top[k], combine_rows(column, 1, top, k + 1, is_extra ? 0 : n));
        const vector_row sum = add_rows(along, combine_rows(q->data + k, q->pitch, h, k + 1, n));
        FOR_VECTORS(c) { h[k].at[c] = -(lane_set(column[k]) * sum.at[c]); }
    }
    for (idx i = 0; i < n; i++) {
        const vector_row sum = add_rows(h[i], combine_rows(q->data + i, q->pitch, h, 0, i));
        top[i] = is_extra ? sum : add_rows(top[i], sum);
        FOR_VECTORS(c) { top[i].at[c] = lane_canonical(top[i].at[c]); }
    }
}

/* Y H, from about row n on. A row of a patch is part of a vector. */
static void expand_rest(const tall_matrix *q, const real *h, tall_matrix into) {
    const int n = (int)q->cols;
    lane sums[VECTORS_AT_ONCE][PATCH_LANES];
    patch_job job = {.c = (real *)sums,
                     .a = h,
                     .down = 1,
                     .along = VECTORS_AT_ONCE,
                     .b_pitch = q->pitch,
                     .c_pitch = PATCH_COLS,
                     .count = n,
                     .chain = CHUNK,
                     .factor = 1,
                     .more = ((int)into.cols - 1) / PATCH_ROWS,
                     .a_step = PATCH_ROWS,
                     .c_step = PATCH_ROWS * PATCH_COLS};
    for (idx i = round_down(n, LANE_WIDTH); i < q->rows; i += PATCH_COLS) {
        const int length = q->rows - i < PATCH_COLS ? (int)(q->rows - i) : PATCH_COLS;
        job.b = tall_column(q, 0) + i;
        compute_patch(&job, PATCH_LANES);
        for (int j = 0; j < into.cols; j++)
            store_canonical(into.data + i + j * into.pitch, sums[j], length);
    }
}

void KERNEL(expand_across)(const tall_matrix *q, const real *x, idx first, tall_matrix into,
                           void *scratch) {
    const idx n = q->cols;
    const bool is_extra = first >= n;
    vector_row *top = scratch, *h = top + n;
    const strided tops = {scratch, VECTORS_AT_ONCE, 1};
    memset(top, 0, (size_t)n * sizeof *top);
    copy_reals(tops,
               is_extra ? (strided){q->data + first, q->pitch, 1}
                        : (strided){(real *)x + first * n, 1, n},
               n, into.cols);
    expand_top(q, is_extra, top, h);
    expand_rest(q, (const real *)h, into);
    copy_reals((strided){into.data, 1, into.pitch}, tops, n, into.cols);
    for (idx j = 0; is_extra && j < into.cols; j++) {
        real *entry = into.data + first + j + j * into.pitch;
        *entry = lane_first(lane_canonical(lane_set(*entry + 1)));
    }
}
