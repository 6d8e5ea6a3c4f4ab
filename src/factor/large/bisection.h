/* The eigenvectors of a tridiagonal matrix with positive eigenvalues, each by itself: bisection
 * and Newton's method for the value, and a twisted factorisation for the vector (Dhillon and
 * Parlett). Nothing makes the vectors orthogonal but their accuracy, so this gives up on a matrix
 * whose values are too close. */
#ifndef BSVD_FACTOR_LARGE_BISECTION_H
#define BSVD_FACTOR_LARGE_BISECTION_H

#include "factor/large/tridiagonal.h"
#include "factor/minors.h"

typedef struct bisection_work {
    tridiagonal t;
    real least;  /* no eigenvalue is expected below this */
    row_major z; /* the vectors, as columns, largest value first; the identity past t.n */
    int size;    /* of Z, which is at least t.n */

    /* Scratch. */
    row_major rows;
} bisection_work;

/* The rows of that scratch: the squares of e, one place on; what factor/minors.h needs of T; the
 * values above each point of a grid; and for each vector its value, its error, and what scales its
 * length to 1. */
enum { SQUARES_OF_E, INVERSES, COUPLINGS, GRID_COUNTS, VALUES, ERRORS, SCALES };

INLINE real *scratch_row(const bisection_work *w, int name) { return row_of(w->rows, name); }

/* Each step waits for the last, so the CPU takes several lanes side by side. */
enum { VALUES_AT_ONCE = BY_PLATFORM(4, 1) };

/* NOLINTNEXTLINE(bugprone-macro-parentheses): it declares c */
#define FOR_VALUES(c) UNROLL_FULLY for (int c = 0; (c) < VALUES_AT_ONCE; (c)++)

/* The next pivot of the LDL' factorisation of T - x I, given the inverse of the last. The nudge
 * vanishes in the rounding of any pivot but zero. */
INLINE lane next_pivot(real diagonal, real square, lane x, lane inverse) {
    const lane nudge = x * lane_set((real)0.7 * REAL_EPS * REAL_EPS);
    return lane_fma(-lane_set(square), inverse, lane_set(diagonal) - x) + nudge;
}

/* The minors at each x, with their slopes, or else with the number of values `above` it. */
INLINE void walk_minors(const bisection_work *w, minors *p, const lane *x, lane *above,
                        bool with_slope) {
    enum { ROWS = 8, IN_RANGE = BY_PRECISION(4, 8) };
    const lane unit = lane_set(1 / REAL_EPS); /* its last bit counts ones */
    lane_bits below[VALUES_AT_ONCE];
    FOR_VALUES(c) {
        start_minors(p, c);
        below[c] = bits_of(unit);
    }
    ROLLED
    for (int first = 0; first < w->t.n; first += ROWS) {
        lane inverses[ROWS], couplings[ROWS];
        spread_run(inverses, scratch_row(w, INVERSES) + first, ROWS);
        spread_run(couplings, scratch_row(w, COUPLINGS) + first, ROWS);
        UNROLL_FULLY
        for (int i = 0; i < ROWS; i++) {
            FOR_VALUES(c) {
                next_minor(p, c, x[c], inverses[i], couplings[i], true, with_slope);
                /* Or GCC would keep every minor in memory, and count them after the last row. */
                if (!with_slope)
                    below[c] =
                        BY_PLATFORM(bits_of(lane_held(lane_of(below[c] + sign_change(p, c)))),
                                    below[c] + sign_change(p, c));
                if (i % IN_RANGE == IN_RANGE - 1)
                    rescale_minors(p, c);
            }
        }
    }
    if (!with_slope)
        FOR_VALUES(c) { above[c] = lane_set((real)w->t.n) - (lane_of(below[c]) - unit); }
}

STAGE void count_above(const bisection_work *w, const lane *x, lane *above) {
    minors p;
    walk_minors(w, &p, x, above, false);
}

/* Bisection goes by the bits of a real, so it finds the exponent first. All its first steps try
 * points of this grid, which are so counted only once. */
typedef struct search_grid {
    real bottom;
    real_bits step;
    int points; /* a power of two */
} search_grid;

INLINE search_grid grid_for(const bisection_work *w) {
    search_grid grid = {EIGENVALUE_TOP / 2, (real_bits)1 << FRACTION_BITS, 1};
    real factor = (real)0.5;
    for (int binades = 1; grid.bottom > w->least && binades < BY_PRECISION(128, 1024);
         binades *= 2) {
        grid.bottom = grid.bottom * factor;
        factor = factor * factor;
        grid.step *= 2;
    }
    for (; 2 * grid.points <= padded(w->t.n); grid.points *= 2)
        grid.step /= 2;
    return grid;
}

INLINE real grid_point(search_grid grid, int i) {
    union {
        real value;
        real_bits bits;
    } point = {grid.bottom};
    point.bits += (real_bits)i * grid.step;
    return point.value;
}

INLINE void count_on_grid(const bisection_work *w, search_grid grid, const int *places) {
    lane trial[VALUES_AT_ONCE], above[VALUES_AT_ONCE];
    FOR_VALUES(c) {
        for (int p = 0; p < LANE_WIDTH; p++)
            ((real *)&trial[c])[p] = grid_point(grid, places[c] + p);
    }
    count_above(w, trial, above);
    FOR_VALUES(c) { lane_store(scratch_row(w, GRID_COUNTS) + places[c], above[c]); }
}

/* The point where bisection arrives for the value of that place. */
INLINE real search_on_grid(const bisection_work *w, search_grid grid, int place) {
    int low = 0;
    for (int step = grid.points / 2; step > 0; step /= 2)
        low += (real)place < scratch_row(w, GRID_COUNTS)[low + step] ? step : 0;
    return grid_point(grid, low);
}

/* Bisection stops once the values of a random matrix are well apart. */
INLINE void find_eigenvalues(const bisection_work *w, search_grid grid, lane *x,
                             const int *places) {
    int digits = 11;
    while (1 << (digits - 11) < w->t.n)
        digits++;
    FOR_VALUES(c) {
        for (int p = 0; p < LANE_WIDTH; p++)
            ((real *)&x[c])[p] = search_on_grid(w, grid, places[c] + p);
    }
    const real_bits last = (real_bits)1 << (FRACTION_BITS - digits);
    ROLLED
    for (real_bits step = grid.step / 2; step >= last; step /= 2) {
        lane trial[VALUES_AT_ONCE], above[VALUES_AT_ONCE];
        FOR_VALUES(c) { trial[c] = lane_of(bits_of(x[c]) + step); }
        count_above(w, trial, above);
        FOR_VALUES(c) {
            x[c] = lane_select(lane_less(lane_places(places[c]), above[c]), trial[c], x[c]);
        }
    }
    FOR_VALUES(c) { x[c] = lane_of(bits_of(x[c]) + last / 2); }
    ROLLED
    for (int round = 0; round < BY_PRECISION(1, 3); round++) {
        minors p;
        walk_minors(w, &p, x, NULL, true);
        FOR_VALUES(c) { x[c] = newton_step(&p, c, x[c], (real)4 / (real)(1 << digits)); }
    }
}

/* Two of a member's lanes may be the same, so a pass reads a whole row before it writes. */
INLINE void read_row(const bisection_work *w, int i, const int *places, lane *row) {
    FOR_VALUES(c) {
        row[c] = lane_load(row_of(w->z, lesser(greater(i, 0), w->t.n - 1)) + places[c]);
    }
}

/* Leaves the inverse pivots from the first row down in Z, and finds the row where that
 * factorisation best meets the one from the last row up. The vector is largest there. */
INLINE void find_twists(const bisection_work *w, const lane *x, const int *places, lane *twist,
                        lane *least) {
    lane inverse[VALUES_AT_ONCE], above[VALUES_AT_ONCE];
    FOR_VALUES(c) { inverse[c] = lane_zero(); }
    OVERLAPPED
    for (int i = 0; i < w->t.n; i++) {
        FOR_VALUES(c) {
            inverse[c] = reciprocal(
                next_pivot(w->t.d[i], scratch_row(w, SQUARES_OF_E)[i], x[c], inverse[c]));
            lane_store(row_of(w->z, i) + places[c], inverse[c]);
        }
    }
    FOR_VALUES(c) {
        inverse[c] = twist[c] = lane_zero();
        least[c] = lane_set(REAL_INF);
    }
    OVERLAPPED
    for (int i = w->t.n - 1; i >= 0; i--) {
        read_row(w, i - 1, places, above);
        FOR_VALUES(c) {
            const lane pivot = next_pivot(w->t.d[i], w->t.e[i] * w->t.e[i], x[c], inverse[c]);
            const lane residual =
                lane_abs(lane_fma(-lane_set(scratch_row(w, SQUARES_OF_E)[i]), above[c], pivot));
            const mask is_less = lane_less(residual, least[c]);
            inverse[c] = reciprocal(pivot);
            least[c] = lane_select(is_less, residual, least[c]);
            twist[c] = lane_select(is_less, lane_set((real)i), twist[c]);
        }
    }
}

/* A small entry beside a larger one may be only a node. */
INLINE lane unless_negligible(lane x, lane neighbour) {
    const lane size = lane_max(lane_abs(x), lane_abs(neighbour));
    return lane_keep(mask_not(lane_less(size, lane_set(LEAST_COMPONENT))), x);
}

/* A vector is 1 at its twist, and each other entry a multiple of its neighbour on that side. This
 * finds the entries above the twist, and the multiples below it. */
INLINE void spread_upwards(const bisection_work *w, const lane *x, const int *places,
                           const lane *twist) {
    lane inverse[VALUES_AT_ONCE], entry[VALUES_AT_ONCE], own[VALUES_AT_ONCE], next[VALUES_AT_ONCE];
    FOR_VALUES(c) { inverse[c] = entry[c] = lane_zero(); }
    read_row(w, w->t.n - 1, places, own);
    for (int i = w->t.n - 1; i >= 0; i--) {
        const lane row = lane_set((real)i), before = lane_set(w->t.e[greater(i - 1, 0)]);
        read_row(w, i - 1, places, next);
        FOR_VALUES(c) {
            inverse[c] = reciprocal(next_pivot(w->t.d[i], w->t.e[i] * w->t.e[i], x[c], inverse[c]));
            const lane above =
                unless_negligible(-lane_set(w->t.e[i]) * own[c] * entry[c], entry[c]);
            entry[c] = lane_select(lane_less(row, twist[c]), above, lane_one());
            lane_store(row_of(w->z, i) + places[c],
                       lane_select(lane_less(twist[c], row), -before * inverse[c], entry[c]));
            own[c] = next[c];
        }
    }
}

/* A vector's error times the gap to the next value is at most its residual and the rounding of
 * that. `errors` gets their sum. */
INLINE void spread_downwards(const bisection_work *w, const int *places, const lane *twist,
                             const lane *residual) {
    lane entry[VALUES_AT_ONCE], square[VALUES_AT_ONCE], reach[VALUES_AT_ONCE];
    FOR_VALUES(c) { entry[c] = square[c] = reach[c] = lane_zero(); }
    for (int first = 0; first < w->t.n; first += RUN) {
        lane rows[RUN][VALUES_AT_ONCE];
        UNROLL_FULLY
        for (int r = 0; r < RUN; r++)
            read_row(w, first + r, places, rows[r]);
        UNROLL_FULLY
        for (int r = 0, i = first; r < RUN; r++, i++) {
            if (i >= w->t.n)
                break;
            FOR_VALUES(c) {
                const lane neighbour =
                    lane_select(lane_less(twist[c], lane_set((real)i)), entry[c], lane_one());
                entry[c] = unless_negligible(rows[r][c] * neighbour, neighbour);
                lane_store(row_of(w->z, i) + places[c], entry[c]);
                square[c] = lane_fma(entry[c], entry[c], square[c]);
                reach[c] = lane_fma(lane_set(w->t.d[i]) * entry[c], entry[c], reach[c]);
            }
        }
    }
    FOR_VALUES(c) {
        const lane scale = lane_one() / lane_sqrt(square[c]);
        const lane rounding = lane_set(REAL_EPS) * lane_abs(reach[c]) * scale;
        lane_store(scratch_row(w, SCALES) + places[c], scale);
        lane_store(scratch_row(w, ERRORS) + places[c], (residual[c] + rounding) * scale);
    }
}

/* Whether value j is more than `least` from those that are `apart` places away. */
INLINE bool is_apart(const bisection_work *w, idx j, int apart, real least) {
    const real *values = scratch_row(w, VALUES);
    return (j < apart || values[j - apart] - values[j] > least) &&
           (j + apart >= w->t.n || values[j] - values[j + apart] > least);
}

/* The corrections can make up for rough vectors in a pair, but not in a chain of them. */
INLINE bool are_accurate(team_t team, const bisection_work *w) {
    bool is_poor = false;
    FOR_SHARE(j, team, w->t.n) {
        const real error = scratch_row(w, ERRORS)[j];
        is_poor = is_poor || !(scratch_row(w, SCALES)[j] > 0) || !is_apart(w, j, 1, 4 * error) ||
                  !is_apart(w, j, 2, 32 * error);
    }
    return !holds_anywhere(team, mask_of(is_poor));
}

INLINE lane inverse_entry(const bisection_work *w, int i) {
    const lane entry = lane_set(w->t.d[lesser(greater(i, 0), w->t.n - 1)]);
    return reciprocal(lane_max(entry, lane_set(w->least)));
}

/* Returns whether it has found them. */
STAGE bool vectors_by_bisection(team_t team, const bisection_work *w) {
    enum { SPAN = LANE_WIDTH * VALUES_AT_ONCE };
    team = afresh(team);
    const int n = w->t.n, width = padded(w->size);
    FOR_SHARE(i, team, padded(n)) {
        const real before = i > 0 && i < n ? w->t.e[i - 1] : 0;
        const lane inverse = inverse_entry(w, (int)i);
        scratch_row(w, SQUARES_OF_E)[i] = before * before;
        scratch_row(w, INVERSES)[i] = i < n ? lane_first(inverse) : 0;
        scratch_row(w, COUPLINGS)[i] =
            lane_first(coupling_of(lane_set(before), inverse, inverse_entry(w, (int)i - 1)));
    }
    team_sync(team);
    const search_grid grid = grid_for(w);
    int places[VALUES_AT_ONCE];
    ROLLED
    for (int j = team.rank * SPAN; j < grid.points; j += team.size * SPAN) {
        FOR_VALUES(c) { places[c] = lesser(j + c * LANE_WIDTH, grid.points - LANE_WIDTH); }
        count_on_grid(w, grid, places);
    }
    team_sync(team);
    ROLLED
    for (int j = team.rank * SPAN; j < n; j += team.size * SPAN) {
        lane x[VALUES_AT_ONCE], twist[VALUES_AT_ONCE], residual[VALUES_AT_ONCE];
        FOR_VALUES(c) { places[c] = lesser(j + c * LANE_WIDTH, round_down(n - 1, LANE_WIDTH)); }
        find_eigenvalues(w, grid, x, places);
        FOR_VALUES(c) { lane_store(scratch_row(w, VALUES) + places[c], x[c]); }
        find_twists(w, x, places, twist, residual);
        spread_upwards(w, x, places, twist);
        spread_downwards(w, places, twist, residual);
    }
    team_sync(team);
    if (!are_accurate(team, w))
        return false;
    FOR_GRID(i, j, team, width, width, 1, STEP) {
        lane entries[STEP_LANES], scales[STEP_LANES];
        load_run(entries, row_of(w->z, i) + j, STEP_LANES);
        load_run(scales, scratch_row(w, SCALES) + j, STEP_LANES);
        UNROLL_FULLY
        for (int c = 0; c < STEP_LANES; c++) {
            const lane one = lane_keep(is_at(j + c, i < w->size ? i : -1), lane_one());
            entries[c] = lane_select(is_before(j + c, i < n ? n : 0), entries[c] * scales[c], one);
        }
        store_run(row_of(w->z, i) + j, entries, STEP_LANES);
    }
    team_sync(team);
    return true;
}

#endif
