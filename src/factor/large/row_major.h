/* One large row-major matrix, shared out by its columns.
 *
 * In this folder a lane holds neighbouring entries of one row, and the members of a team take the
 * lanes in turns. A sum runs down a column, in an order that depends on the shape alone. So the
 * bits do not depend on the width of a lane or on the size of the team. */
#ifndef BSVD_FACTOR_LARGE_ROW_MAJOR_H
#define BSVD_FACTOR_LARGE_ROW_MAJOR_H

#include "factor/shapes.h"
#include "lane/prefetch.h"
#include "team/team.h"
#ifndef __CUDACC__
#include "lane/square.h"
#endif

/* A matrix, row by row. It and every vector have room up to a padded size, and are aligned for any
 * lane. Unless a function says otherwise, it expects zeros in the padding and leaves them there. */
typedef struct row_major {
    real *data;
    int pitch;
} row_major;

/* Where a product may keep copies of its operands, or 0 for nowhere. On a GPU it is a place in
 * shared memory. On the CPU it has room for CHUNK padded rows. */
typedef BY_PLATFORM(real *, int) stage_place;

enum {
    PADDING = BY_PLATFORM(16, 8),
    PARTS = 4, /* of a sum down a column */
    PANEL = 8, /* the reflectors that the tridiagonal reduction makes before it applies them */
    BLOCK = 16 /* those of the blocked QR, and those that are applied together afterwards */
};

/* `unit` is a power of two. */
CONSTEXPR int round_down(int count, int unit) { return count & -unit; }
CONSTEXPR int round_up(int count, int unit) { return (count + unit - 1) & -unit; }
CONSTEXPR int padded(int count) { return round_up(count, PADDING); }
CONSTEXPR int lesser(int a, int b) { return a < b ? a : b; }
CONSTEXPR int greater(int a, int b) { return a < b ? b : a; }

INLINE real *row_of(row_major a, int i) { return a.data + (idx)i * a.pitch; }

INLINE row_major rows_from(row_major a, int i) {
    a.data = row_of(a, i);
    return a;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): these declare their counters */
/* Loops over the first places of this member's lanes, of those that hold `first` up to `end`. */
#define FOR_LANES(j, team, first, end)                                                             \
    ROLLED for (int j = round_down(first, LANE_WIDTH) + (team).rank * LANE_WIDTH; (j) < (end);     \
                (j) += (team).size * LANE_WIDTH)

/* Loops over this member's share of the places (i, j) in `rows` x `cols`, with steps of `down` and
 * `across`, which divide them. */
#define FOR_GRID(i, j, team, rows, cols, down, across)                                             \
    for (grid_walk at = walk_start(team, (cols) / (across)); at.row * (down) < (rows);             \
         walk_on(&at, (cols) / (across)))                                                          \
        for (int i = at.row * (down), j = at.col * (across), once = 1; once; once = 0)
/* NOLINTEND(bugprone-macro-parentheses) */

/* The same team, as far as the compiler knows another. A stage starts with this, lest a GPU work
 * out all stages' addresses at once and run out of registers. */
INLINE team_t afresh(team_t team) {
#ifdef __CUDACC__
    asm volatile("" : "+r"(team.rank), "+r"(team.size));
    __builtin_assume(team.rank >= 0 && team.size > 0);
#endif
    return team;
}

typedef struct grid_walk {
    int row, col, more_rows, more_cols;
} grid_walk;

INLINE grid_walk walk_start(team_t team, int cols) {
    team = afresh(team);
    const int row = small_quotient(team.rank, cols), more_rows = small_quotient(team.size, cols);
    const grid_walk at = {row, team.rank - row * cols, more_rows, team.size - more_rows * cols};
    return at;
}

INLINE void walk_on(grid_walk *at, int cols) {
    at->row += at->more_rows;
    at->col += at->more_cols;
    if (at->col >= cols) {
        at->col -= cols;
        at->row++;
    }
}

/* The same team, for a second job that should go to the members that the first left idle. */
INLINE team_t last_first(team_t team) {
    team.rank = team.size - 1 - team.rank;
    return team;
}

INLINE lane lane_load(const real *at) { return *(const lane *)at; }
#ifdef BSVD_LANE_IS_SCALAR
INLINE void lane_store(real *at, lane x) { *(lane *)at = x; }
INLINE void store_unaligned(real *at, lane x) { lane_store(at, x); }
#else
/* An x86 lane may alias anything, so after storing one GCC would read every pitch and size again.
 */
INLINE void lane_store(real *at, lane x) {
    typedef real reals __attribute__((vector_size(sizeof(lane))));
    *(reals *)at = (reals)x;
}

INLINE void store_unaligned(real *at, lane x) {
    typedef real reals __attribute__((vector_size(sizeof(lane)), aligned(sizeof(real))));
    *(reals *)at = (reals)x;
}
#endif

/* Entries that are `step` apart. */
INLINE lane lane_gather(const real *at, int step) {
    lane x;
    for (int p = 0; p < LANE_WIDTH; p++)
        ((real *)&x)[p] = at[(idx)p * step];
    return x;
}

INLINE void lane_scatter(real *at, int step, lane x) {
    for (int p = 0; p < LANE_WIDTH; p++)
        at[(idx)p * step] = ((const real *)&x)[p];
}

/* The real in position p, and the one that a lane has in every position. */
INLINE real lane_at(lane x, int p) { return ((const real *)&x)[LANE_WIDTH > 1 ? p : 0]; }
INLINE real lane_first(lane x) { return lane_at(x, 0); }

INLINE real lane_largest(lane x) {
    real largest = lane_first(x);
    for (int p = 1; p < LANE_WIDTH; p++)
        largest = lane_at(x, p) > largest ? lane_at(x, p) : largest;
    return largest;
}

/* The numbers of the places in the lane that starts at j. */
INLINE lane lane_places(int j) {
    lane steps;
    for (int p = 0; p < LANE_WIDTH; p++)
        ((real *)&steps)[p] = (real)p;
    return steps + lane_set((real)j);
}

/* Which of those places come before `end`, and which one is `place`. */
INLINE mask is_before(int j, int end) {
    return BY_PLATFORM(lane_less(lane_places(j), lane_set((real)end)), j < end);
}

INLINE mask is_at(int j, int place) {
    return BY_PLATFORM(lane_equal(lane_places(j), lane_set((real)place)), j == place);
}

INLINE mask mask_of(bool truth) { return lane_less(lane_zero(), lane_set(truth ? 1 : 0)); }

/* Whether the mask holds anywhere in the team. This synchronises it. */
INLINE bool holds_anywhere(team_t team, mask m) { return mask_needs(team_any(team, m)); }

/* A run is a few neighbouring lanes, or reals that are each to fill a lane. It starts at a multiple
 * of RUN, so a GPU moves it in one piece. */
enum { RUN = 4 };

#ifdef __CUDACC__
enum { WIDEST_ACCESS = 16 / sizeof(real) };

struct __attribute__((aligned(16), may_alias)) widest_access {
    real at[WIDEST_ACCESS];
};

INLINE void load_run(lane *into, const real *from, int count) {
    UNROLL
    for (int first = 0; first < count; first += WIDEST_ACCESS) {
        const widest_access piece = *(const widest_access *)(from + first);
        UNROLL
        for (int c = 0; c < WIDEST_ACCESS; c++)
            into[first + c] = piece.at[c];
    }
}

INLINE void store_run(real *into, const lane *from, int count) {
    UNROLL
    for (int first = 0; first < count; first += WIDEST_ACCESS) {
        widest_access piece;
        UNROLL
        for (int c = 0; c < WIDEST_ACCESS; c++)
            piece.at[c] = from[first + c];
        *(widest_access *)(into + first) = piece;
    }
}

INLINE void spread_run(lane *into, const real *from, int count) { load_run(into, from, count); }
#else
INLINE void load_run(lane *into, const real *from, int count) {
    UNROLL_FULLY
    for (int c = 0; c < count; c++)
        into[c] = lane_load(from + (idx)c * LANE_WIDTH);
}

INLINE void store_run(real *into, const lane *from, int count) {
    UNROLL_FULLY
    for (int c = 0; c < count; c++)
        lane_store(into + (idx)c * LANE_WIDTH, from[c]);
}

INLINE void spread_run(lane *into, const real *from, int count) {
    UNROLL_FULLY
    for (int c = 0; c < count; c++)
        into[c] = lane_set(from[c]);
}
#endif

/* A GPU waits for a load unless a few more are on their way. */
#ifdef __CUDACC__
#define OVERLAPPED _Pragma("unroll 8")
#define IN_RUNS _Pragma("unroll 4")
#else
#define OVERLAPPED
#define IN_RUNS
#endif

/* A step of the whole. The CPU compiles each by itself. */
#define STAGE BY_PLATFORM(OUTLINE, INLINE)

/* The lanes in a member's step along a row. */
enum { STEP_LANES = BY_PLATFORM(1, RUN), STEP = STEP_LANES * LANE_WIDTH };

/* With zeros, but for so many ones on the diagonal. The caller synchronises. */
STAGE void fill_matrix(team_t team, row_major a, int rows, int width, int ones) {
    FOR_GRID(i, j, team, rows, width, 1, STEP) {
        lane entries[STEP_LANES];
        UNROLL_FULLY
        for (int c = 0; c < STEP_LANES; c++)
            entries[c] = lane_keep(is_at(j + c, i < ones ? i : -1), lane_one());
        store_run(row_of(a, i) + j, entries, STEP_LANES);
    }
}

/* Row i goes to row places[i], if there are places, and is multiplied by both factors. */
INLINE void move_rows(team_t team, row_major into, row_major from, int rows, int width,
                      const real *places, lane first_factor, lane second_factor) {
    FOR_GRID(i, j, team, rows, width, RUN, STEP) {
        lane entries[RUN][STEP_LANES];
        UNROLL_FULLY
        for (int r = 0; r < RUN; r++)
            load_run(entries[r], row_of(from, i + r) + j, STEP_LANES);
        UNROLL_FULLY
        for (int r = 0; r < RUN; r++) {
            UNROLL_FULLY
            for (int c = 0; c < STEP_LANES; c++)
                entries[r][c] = entries[r][c] * first_factor * second_factor;
            store_run(row_of(into, places ? (int)places[i + r] : i + r) + j, entries[r],
                      STEP_LANES);
        }
    }
    team_sync(team);
}

/* Column j goes to column places[j]. Neighbours that stay so move as a lane. */
INLINE void scatter_columns(team_t team, row_major into, row_major from, int rows, int width,
                            const real *places) {
    FOR_GRID(i, j, team, rows, width, PANEL, LANE_WIDTH) {
        lane entries[PANEL];
        UNROLL_FULLY
        for (int r = 0; r < PANEL; r++)
            entries[r] = lane_load(row_of(from, i + r) + j);
        const int place = (int)places[j];
        if (LANE_WIDTH == 1 ||
            !mask_needs(mask_not(lane_equal(lane_load(places + j), lane_places(place))))) {
            UNROLL_FULLY
            for (int r = 0; r < PANEL; r++)
                store_unaligned(row_of(into, i + r) + place, entries[r]);
        } else {
            for (int p = 0; p < LANE_WIDTH; p++) {
                UNROLL_FULLY
                for (int r = 0; r < PANEL; r++)
                    row_of(into, i + r)[(int)places[j + p]] = row_of(from, i + r)[j + p];
            }
        }
    }
    team_sync(team);
}

/* Entry (i, j) of `into` and the RUN x RUN after it, from the transposed place. */
INLINE void transpose_square(row_major into, row_major from, int i, int j) {
#ifdef __CUDACC__
    real rows[RUN][RUN];
    UNROLL_FULLY
    for (int r = 0; r < RUN; r++)
        load_run(rows[r], row_of(from, j + r) + i, RUN);
    UNROLL_FULLY
    for (int c = 0; c < RUN; c++) {
        const real column[] = {rows[0][c], rows[1][c], rows[2][c], rows[3][c]};
        store_run(row_of(into, i + c) + j, column, RUN);
    }
#else
    _Static_assert((int)RUN == SQUARE_SIDE, "a square has RUN rows");
    copy_square(row_of(into, i) + j, into.pitch, row_of(from, j) + i, from.pitch);
#endif
}

/* `into` gets `rows` rows of `width` entries. If it is `from` itself, this copies the upper
 * triangle to the lower, but for the squares on the diagonal. */
STAGE void transpose_matrix(team_t team, row_major into, row_major from, int rows, int width) {
    FOR_GRID(i, j, team, rows, width, RUN, RUN) {
        if (j < i || into.data != from.data)
            transpose_square(into, from, i, j);
    }
    team_sync(team);
}

#endif
