/* One Jacobi sweep of small angles, all at once, as matrix products (after Ogita and Aishima). It
 * makes the columns of U orthonormal and those of W orthogonal, and keeps U W' as it would be for
 * an orthonormal U.
 *
 * With S = W'W, N = I - U'U and l_j = S_jj / (U'U)_jj, both become X + X E. For l_i > l_j:
 *
 *     E_ij = (S_ij + l_j N_ij) / (l_j - l_i),   E_ji = N_ij - E_ij
 *
 * A pair whose angle is too large for that is only made orthogonal in U, and marked for a proper
 * rotation. A correction can be narrow: it then takes only the pairs that have one of the first few
 * columns, and E is zero for the others.
 *
 * In a large matrix, E_ji is mere rounding error for nearly all pairs that are far apart. Moving
 * l_j / l_i of it to E_ij makes W's columns orthogonal without the rest, which saves a third of
 * that product. That is done only where it moves no column of W by more than sqrt(n) eps. */
#ifndef BSVD_FACTOR_LARGE_CORRECTION_H
#define BSVD_FACTOR_LARGE_CORRECTION_H

#include "factor/large/column_sums.h"
#include "factor/large/product.h"
#include "factor/large/space.h"
#include "factor/rotation.h"
#include "factor/survey.h"

/* U and W, and the matrix that is free. Each has room for U. */
typedef struct factor_matrices {
    row_major u, w, free;
} factor_matrices;

/* The free matrix has become the new W, or the new U. */
INLINE void replace_factor(factor_matrices *f, bool is_u) {
    const factor_matrices of_w = {f->u, f->free, f->w}, of_u = {f->free, f->w, f->u};
    *f = is_u ? of_u : of_w;
}

typedef struct correction_work {
    int m, n;      /* U is m x n, and W is n x n */
    real *marks;   /* for each column, the largest cosine of its marked pairs, or 0 */
    real *squares; /* the l_j, or 0 up to RANGE_FLOOR */
    real *doubts;  /* 1 for a column that another correction must take, or else 0 */

    /* Scratch. */
    row_major e, partials;
    real *inverses, *lengths;
    stage_place stage;
} correction_work;

INLINE correction_work correction_in(const svd_space *s) {
    const correction_work w = {s->m,
                               s->n,
                               vector_in(s, DIAGONAL),
                               vector_in(s, SQUARES_OF_W),
                               vector_in(s, TAUS),
                               s->hot,
                               vectors_in(s, PARTIALS),
                               vector_in(s, OFF_DIAGONAL),
                               vector_in(s, SPARE_VECTOR),
                               s->stage};
    return w;
}

typedef struct correction_rule {
    bool rotates; /* if not, this only makes U orthonormal */
    real most_angle;
    real free_angle;   /* up to this, a pair is rotated even if its cosine is only rounding error */
    int narrow;        /* those first columns, in a multiple of BLOCK, or 0 for all pairs */
    bool is_one_sided; /* whether the far pairs may be */
    real tolerance;    /* above this cosine, a pair that is not rotated is marked */
} correction_rule;

typedef struct verdict {
    bool is_rough; /* the step has left errors of the second order above rounding */
    bool is_skew;  /* the pairs that it did not rotate add up to more than rounding */
    bool is_one_sided;
} verdict;

/* Column i and a lane of columns. */
typedef struct pair_state {
    lane shorter, longer; /* their l */
    lane n;               /* N_ij, or 0 on the diagonal */
    lane skew, cosine;    /* S_ij + l_j N_ij, and that over the lengths */
    mask turns;           /* whether the angle is small enough */
} pair_state;

INLINE pair_state pair_at(const correction_work *w, correction_rule rule, int i, int j, lane s,
                          lane dot) {
    const lane other = lane_set(w->squares[i]), own = lane_load(w->squares + j);
    const mask is_pair = mask_not(is_at(j, i));
    pair_state pair;
    pair.shorter = lane_min(own, other);
    pair.longer = lane_max(own, other);
    pair.n = lane_keep(is_pair, -dot);
    pair.skew = lane_keep(is_pair, lane_fma(pair.shorter, pair.n, s));
    pair.cosine = lane_abs(pair.skew) *
                  (lane_set(rule.rotates ? w->inverses[i] : 0) * lane_load(w->inverses + j));

    /* The next step misjudges a cosine by about the angle's fourth power, and among close values
     * the two could feed each other. So the angle stays below a quarter of the cosine's fourth
     * root, which comes from its bits. */
    const lane root =
        lane_of((bits_of(pair.cosine) >> 2) +
                ((bits_of(lane_one()) >> 2) + (bits_of(lane_set((real)0.0625)) >> 1)));
    const lane most =
        lane_select(lane_less(lane_set(2 * REAL_EPS), pair.cosine),
                    lane_min(root, lane_set(rule.most_angle)), lane_set(rule.free_angle));
    pair.turns = lane_less(lane_zero(), pair.cosine) &
                 lane_less(lane_abs(pair.skew), most * (pair.longer - pair.shorter));
    return pair;
}

/* A GPU reads a few rows before it writes any. */
enum { ROWS_AT_ONCE = BY_PLATFORM(1, 4) };

/* A member takes one of the PARTS of a lane of columns, and leaves its findings in `partials`. */
INLINE int first_row_of(const correction_work *w, int part) {
    return lesser(part * round_up((w->n + PARTS - 1) / PARTS, RUN), w->n);
}

/* Where that part ends for the lane at j. A narrow correction has no pairs further on. */
INLINE int end_row_of(const correction_work *w, correction_rule rule, int part, int j) {
    const int end = first_row_of(w, part + 1);
    return rule.narrow > 0 && j >= rule.narrow ? lesser(end, rule.narrow) : end;
}

INLINE real *finding(const correction_work *w, int which, int part) {
    return row_of(w->partials, which * PARTS + part);
}

/* Whether W can do without this entry, by which a column takes in a shorter one so many places on.
 */
INLINE mask is_dispensable(lane entry, lane places_on) {
    return lane_less(lane_set(64), places_on) & lane_less(lane_abs(entry), lane_set(4 * REAL_EPS));
}

/* Marks the columns of the pairs that do not turn. It also marks one with a large cosine to a
 * longer one: taking such columns out of each other, all at once, could make them nearly parallel.
 * Finds whether the cosines of the pairs that will not turn add up to more than rounding, and
 * whether the dispensable entries of a column do. */
INLINE verdict mark_columns(team_t team, const correction_work *w, row_major gram,
                            correction_rule rule) {
    FOR_GRID(part, j, team, PARTS, padded(w->n), 1, LANE_WIDTH) {
        const int end = end_row_of(w, rule, part, j);
        lane worst = lane_zero(), sum = lane_zero(), dispensed = lane_zero();
        OVERLAPPED
        for (int i = first_row_of(w, part); i < end; i++) {
            prefetch_beside(row_of(w->e, i) + j);
            prefetch_beside(row_of(gram, i) + j);
            const pair_state pair = pair_at(w, rule, i, j, lane_load(row_of(w->e, i) + j),
                                            lane_load(row_of(gram, i) + j));
            const lane left = lane_keep(mask_not(pair.turns), pair.cosine);
            const mask is_unclean = lane_less(lane_load(w->squares + j), pair.longer) &
                                    lane_less(lane_set((real)0.5 / (real)w->n), pair.cosine);
            worst = lane_max(worst, lane_select(is_unclean, pair.cosine, left));
            sum = lane_fma(left, left, sum);
            if (rule.is_one_sided && i < j) {
                const lane gap = pair.longer - pair.shorter;
                const lane entry = lane_fma(pair.skew, rough_reciprocal(bits_of(gap)), pair.n);
                const lane size = lane_keep(is_dispensable(entry, lane_places(j - i)), entry);
                dispensed = lane_fma(size, size, dispensed);
            }
        }
        if (rule.is_one_sided)
            lane_store(finding(w, 2, part) + j, dispensed);
        lane_store(finding(w, 0, part) + j, sum);
        lane_store(finding(w, 1, part) + j, worst);
    }
    team_sync(team);
    mask is_skew = mask_none(), is_much = mask_none();
    FOR_LANES(j, team, 0, padded(w->n)) {
        lane worst = lane_zero();
        for (int part = 0; part < PARTS; part++)
            worst = lane_max(worst, lane_load(finding(w, 1, part) + j));
        lane_store(w->marks + j, lane_keep(lane_less(lane_set(rule.tolerance), worst), worst));
        const mask doubt = lane_less(lane_set(9 * REAL_EPS * REAL_EPS), column_sum(w->partials, j));
        lane_store(w->doubts + j, lane_keep(doubt, lane_one()));
        is_skew = is_skew | doubt;
        if (rule.is_one_sided)
            is_much = is_much | lane_less(lane_set(REAL_EPS * REAL_EPS / 2 * (real)w->n),
                                          column_sum(rows_from(w->partials, 2 * PARTS), j));
    }
    const verdict found = {false, holds_anywhere(team, is_skew),
                           rule.is_one_sided && !holds_anywhere(team, is_much)};
    return found;
}

/* What is known of one column of E. The size of an entry counts the cosine too. */
typedef struct column_tally {
    lane second_order;  /* of the column's squared length */
    lane largest, rest; /* the largest size, and the sum of the other squares */
} column_tally;

INLINE void add_size(column_tally *tally, lane size) {
    const lane less = lane_min(size, tally->largest);
    tally->largest = lane_max(size, tally->largest);
    tally->rest = lane_fma(less, less, tally->rest);
}

/* The entries of E in row i and the lane at j. Two marked columns do not turn even by a small
 * angle. Among close values, its second-order error in U would undo what is done for them next. */
INLINE lane correction_entry(const correction_work *w, int i, int j, pair_state pair,
                             bool is_one_sided, column_tally *tally) {
    const mask turns =
        pair.turns &
        lane_equal(lane_min(lane_set(w->marks[i]), lane_load(w->marks + j)), lane_zero());
    const lane divisor = lane_select(turns, pair.shorter - pair.longer,
                                     lane_max(pair.longer + pair.shorter, lane_set(REAL_MIN)));
    lane into_shorter = lane_select(turns, pair.skew, pair.shorter * pair.n) * reciprocal(divisor);
    const lane own = lane_load(w->squares + j);
    const mask is_shorter =
        lane_less(own, pair.longer) | (lane_equal(own, pair.shorter) & mask_not(is_before(j, i)));
    if (is_one_sided) {
        const lane apart = lane_places(j - i), rest = pair.n - into_shorter;
        const lane inverse =
            lane_select(is_shorter, lane_set(w->inverses[i]), lane_load(w->inverses + j));
        const mask moves = is_dispensable(rest, lane_select(is_shorter, apart, -apart));
        into_shorter =
            lane_fma(lane_keep(moves, rest), pair.shorter * inverse * inverse, into_shorter);
    }
    const lane into_longer = pair.n - into_shorter;
    const lane entry = lane_select(is_shorter, into_shorter, into_longer);

    add_size(tally, lane_max(lane_max(lane_abs(into_shorter), lane_abs(into_longer)),
                             lane_keep(turns, pair.cosine)));
    tally->second_order =
        lane_fma(entry, lane_fma(entry, lane_set((real)0.5), -pair.n), tally->second_order);
    return entry;
}

/* Turns S into E, but for the diagonal. */
INLINE void find_entries(team_t team, const correction_work *w, row_major gram,
                         correction_rule rule) {
    FOR_GRID(part, j, team, PARTS, round_up(w->n, LANE_WIDTH), 1, LANE_WIDTH) {
        const int end = end_row_of(w, rule, part, j);
        column_tally tally = {lane_zero(), lane_zero(), lane_zero()};
        ROLLED
        for (int first = first_row_of(w, part); first < end; first += ROWS_AT_ONCE) {
            lane entries[ROWS_AT_ONCE];
            prefetch_beside(row_of(w->e, first) + j);
            prefetch_beside(row_of(gram, first) + j);
            prefetch(row_of(gram, lesser(first + 2 * ROWS_AT_ONCE + j % ROWS_AT_ONCE, w->n - 1)) +
                     j);
            prefetch(row_of(w->e, lesser(first + 2 * ROWS_AT_ONCE + j % ROWS_AT_ONCE, w->n - 1)) +
                     j);
            UNROLL_FULLY
            for (int r = 0, i = first; r < ROWS_AT_ONCE; r++, i++) {
                const pair_state pair = pair_at(w, rule, i, j, lane_load(row_of(w->e, i) + j),
                                                lane_load(row_of(gram, i) + j));
                entries[r] = correction_entry(w, i, j, pair, rule.is_one_sided, &tally);
            }
            UNROLL_FULLY
            for (int r = 0; r < ROWS_AT_ONCE; r++)
                lane_store(row_of(w->e, first + r) + j, entries[r]);
        }
        lane_store(finding(w, 0, part) + j, tally.second_order);
        lane_store(finding(w, 1, part) + j, tally.largest);
        lane_store(finding(w, 2, part) + j, tally.rest);
    }
    team_sync(team);
}

/* Finds that diagonal. What the step leaves is of the second order: products of two entries of a
 * column, and the cube of one. Returns whether that is above the rounding of a column's n
 * rotations. */
INLINE bool find_diagonal(team_t team, const correction_work *w) {
    mask is_rough = mask_none();
    FOR_LANES(j, team, 0, w->n) {
        column_tally tally = {column_sum(w->partials, j), lane_zero(),
                              column_sum(rows_from(w->partials, 2 * PARTS), j)};
        for (int part = 0; part < PARTS; part++)
            add_size(&tally, lane_load(finding(w, 1, part) + j));
        const lane shortfall =
            lane_keep(is_before(j, w->n), lane_one() - lane_load(w->lengths + j));
        lane_scatter(row_of(w->e, j) + j, w->e.pitch + 1,
                     lane_fma(shortfall, lane_set((real)0.5), -tally.second_order));
        const lane rest = lane_fma(shortfall, shortfall, tally.rest), largest = tally.largest;
        const lane error = lane_fma(largest, lane_fma(largest, largest, lane_sqrt(rest)), rest);
        const mask rough =
            mask_not(lane_less(error * error, lane_set(REAL_EPS * REAL_EPS / 8 * (real)w->n)));

        /* A rough column spoils the pair of columns that its two large entries lead to. */
        const mask has_moved = lane_less(lane_set(2 * REAL_EPS), lane_fma(largest, largest, rest));
        lane_store(w->doubts + j,
                   lane_select(rough | has_moved, lane_one(), lane_load(w->doubts + j)));
        is_rough = is_rough | rough;
    }
    return holds_anywhere(team, is_rough);
}

/* From S in `e`, U'U in `gram`, and its diagonal in `lengths`. */
STAGE verdict find_correction(team_t team, const correction_work *w, row_major gram,
                              correction_rule rule) {
    team = afresh(team);
    FOR_SHARE(j, team, padded(w->n)) {
        const real square = j < w->n ? row_of(w->e, (int)j)[j] / w->lengths[j] : 0;
        w->squares[j] = square > RANGE_FLOOR ? square : 0;
        w->inverses[j] = square > RANGE_FLOOR ? 1 / lane_first(lane_sqrt(lane_set(square))) : 0;
    }
    team_sync(team);
    verdict found = mark_columns(team, w, gram, rule);
    rule.is_one_sided = found.is_one_sided;
    find_entries(team, w, gram, rule);
    found.is_rough = find_diagonal(team, w);
    return found;
}

/* Among equal values no rotation gets the cosines much below an eps. This E removes them from W
 * alone, which moves U W' by as little. */
STAGE void find_reorthogonalisation(team_t team, const correction_work *w) {
    team = afresh(team);
    FOR_GRID(i, j, team, w->n, padded(w->n), 1, LANE_WIDTH) {
        const lane other = lane_set(w->squares[i]), own = lane_load(w->squares + j);
        const mask counts = mask_not(is_at(j, i)) & lane_less(lane_zero(), lane_min(own, other));
        real *entry = row_of(w->e, i) + j;
        lane_store(entry, lane_keep(counts, -lane_load(entry) * reciprocal(own + other)));
    }
    team_sync(team);
}

/* The first rows and columns of X'X, and zeros for the rest. */
STAGE void narrow_gram_matrix(team_t team, const correction_work *w, row_major c, row_major x,
                              int rows, int narrow) {
    const int width = padded(w->n), rest = width - narrow;
    multiply(team, staged(product_of(c, x, true, x, narrow, w->n, rows), w->stage), C_IS_AB);
    fill_matrix(team, part_of(c, narrow, narrow), rest, rest, 0);
    team_sync(team);
    transpose_matrix(team, part_of(c, narrow, 0), part_of(c, 0, narrow), rest, narrow);
}

/* The product X + X E, for a narrow E. */
STAGE void add_narrow_product(team_t team, const correction_work *w, product_job p, int narrow) {
    product_job of_first = p;
    of_first.width = p.depth = narrow;
    FOR_SHARE(j, team, p.width) { w->inverses[j] = row_of(w->e, (int)j)[j]; }
    multiply(team, p, C_IS_A_PLUS_AB);
    team_sync(team);
    FOR_GRID(i, j, team, p.rows, p.width, 1, STEP) {
        lane sums[STEP_LANES], entries[STEP_LANES], diagonal[STEP_LANES];
        load_run(sums, row_of(p.c, i) + j, STEP_LANES);
        load_run(entries, row_of(p.a, i) + j, STEP_LANES);
        load_run(diagonal, w->inverses + j, STEP_LANES);
        UNROLL_FULLY
        for (int c = 0; c < STEP_LANES; c++)
            sums[c] = lane_fma(entries[c], diagonal[c], sums[c]);
        store_run(row_of(p.c, i) + j, sums, STEP_LANES);
    }
    team_sync(team);
    multiply(team, of_first, C_IS_A_PLUS_AB);
}

/* Clears the entries of E that W can do without. Returns how far below the diagonal the others
 * reach. */
STAGE int clear_far_entries(team_t team, const correction_work *w) {
    team = afresh(team);
    lane band = lane_one();
    FOR_GRID(i, j, team, w->n, padded(w->n), 1, STEP) {
        if (j >= i)
            continue;
        lane entries[STEP_LANES], squares[STEP_LANES];
        load_run(entries, row_of(w->e, i) + j, STEP_LANES);
        load_run(squares, w->squares + j, STEP_LANES);
        UNROLL_FULLY
        for (int c = 0; c < STEP_LANES; c++) {
            const lane below = -lane_places(j + c - i);
            const mask stays = mask_not(is_dispensable(entries[c], below)) |
                               lane_less(squares[c], lane_set(w->squares[i]));
            entries[c] = lane_keep(stays, entries[c]);
            band = lane_max(band, lane_keep(stays, below));
        }
        store_run(row_of(w->e, i) + j, entries, STEP_LANES);
    }
    return (int)lane_largest(team_max(team, band));
}

/* One correction, or with no rule a reorthogonalisation. That takes the squares of the last
 * correction. */
STAGE verdict correct(team_t team, const correction_work *w, factor_matrices *f,
                      const correction_rule *rule) {
    team = afresh(team);
    const int width = padded(w->n), sides = rule ? 2 : 1, narrow = rule ? rule->narrow : 0;
    verdict found = ALL_ZERO;
    if (narrow > 0) {
        narrow_gram_matrix(team, w, w->e, f->w, w->n, narrow);
        narrow_gram_matrix(team, w, f->free, f->u, w->m, narrow);
        measure_matrix(team, w->squares, w->partials, f->w, SQUARES, 0, w->n, width);
        FOR_SHARE(j, team, w->n) { row_of(w->e, (int)j)[j] = w->squares[j]; }
    } else {
        gram_matrix(team, w->e, f->w, w->n, w->n, false, 1, w->stage);
        if (rule)
            gram_matrix(team, f->free, f->u, w->m, w->n, false, 1, w->stage);
    }
    if (rule) {
        measure_matrix(team, w->lengths, w->partials, f->u, PRECISE_SQUARES, 0, w->m, width);
        found = find_correction(team, w, f->free, *rule);
    } else {
        find_reorthogonalisation(team, w);
    }
    ROLLED
    for (int side = sides - 1; side >= 0; side--) {
        const row_major old = side ? f->u : f->w;
        product_job p =
            staged(product_of(f->free, old, false, w->e, side ? w->m : w->n, w->n, w->n), w->stage);
        if (side == 0 && found.is_one_sided)
            p.band = clear_far_entries(team, w);
        if (narrow > 0)
            add_narrow_product(team, w, p, narrow);
        else
            multiply(team, p, C_IS_A_PLUS_AB);
        team_sync(team);
        replace_factor(f, side);
    }
    return found;
}

#endif
