/* Up to WARP_SIDE columns, each of which stays with one member of a team: on a GPU, in its
 * registers.
 *
 * In this folder a lane holds one entry of several matrices, as in the one above. A member
 * publishes what the others need, and all read that. No sum crosses members, and zero padding
 * changes none. So the bits do not depend on the size of the team, or on how far the sizes are
 * rounded up. */
#ifndef BSVD_FACTOR_SMALL_SPACE_H
#define BSVD_FACTOR_SMALL_SPACE_H

#include "factor/large/row_major.h"
#include "factor/minors.h"
#include "factor/tile.h"
#include "lane/numbers.h"

/* The neighbouring columns that a member works on at once. Over scalar lanes, a CPU's compiler puts
 * them side by side. */
enum { MOST_HELD = MOST_TRIALS };

/* GCC does that only for a loop that it has not unrolled. */
#if defined(BSVD_LANE_IS_SCALAR) && !defined(__CUDACC__) && !defined(__clang__)
#define SIDE_BY_SIDE _Pragma("GCC ivdep") ROLLED
#else
#define SIDE_BY_SIDE UNROLL_FULLY
#endif

/* The vectors, of `cols` lanes each. */
enum {
    QR_TAU_VECTOR, /* the input may reach into this one */
    COLUMN_ORDER,  /* where each column of R was in A */
    ROW_SQUARES,   /* of R */
    REDUCTION_TAUS,
    T_DIAGONAL,
    T_BESIDE,
    SCRATCH_VECTOR,
    QR_HEADS,
    ROW_ORDER /* where each row was in A; it has `rows` lanes */
};

/* What a member keeps for each of its columns, below its entries. */
enum { NOTES = 4 };

typedef struct small_space {
    int m, n;
    int rows, cols; /* those, rounded up to whole runs and to `held`; a kernel's constants */
    int held;
    lane *tall;    /* rows x cols */
    lane *vectors; /* a GPU must know that the three are aligned for a run */
    lane *square;  /* cols x cols */
    lane *own;     /* the member's columns */
} small_space;

/* In lanes: what the team shares, and what a member needs for so many columns. */
CONSTEXPR int small_shared_size(int rows, int cols) {
    return (rows + ROW_ORDER + cols) * cols + rows;
}

CONSTEXPR int small_own_size(int rows, int columns) { return (rows + NOTES) * columns; }

INLINE small_space small_space_in(lane *shared, lane *own, int m, int n, int rows, int cols,
                                  int held) {
    lane *vectors = shared + (idx)rows * cols;
    const small_space s = {
        m, n, rows, cols, held, shared, vectors, vectors + (idx)ROW_ORDER * cols + rows, own};
    return s;
}

INLINE lane *small_vector(const small_space *s, int name) {
    return s->vectors + (idx)name * s->cols;
}

/* Row i of a matrix of `cols` columns. */
INLINE lane *small_row(const small_space *s, lane *matrix, int i) {
    return matrix + (idx)i * s->cols;
}

INLINE int held_count(const small_space *s) {
    return BY_PLATFORM(true, false) ? MOST_HELD : s->held;
}

/* The members that hold columns. A kernel knows how many they are as it compiles. */
INLINE team_t holders_in(team_t team, const small_space *s) {
    team.size = team.scope == TEAM_ALONE ? 1 : s->cols / s->held;
    team.rank = team.rank < team.size ? team.rank : TEAM_BYSTANDER;
    return team;
}

/* Row i of the member's columns from j on. Rows from s->rows on are the notes. */
INLINE lane *own_row(const small_space *s, int j, int i) {
    return s->own + (idx)j * (BY_PLATFORM(s->rows + NOTES, 0)) + (idx)i * held_count(s);
}

INLINE lane *own_note(const small_space *s, int j, int note) {
    return own_row(s, j, s->rows + note);
}

INLINE int first_own(team_t team, const small_space *s, int first) {
    return BY_PLATFORM(true, false) ? round_down(first, MOST_HELD) : team.rank * s->held;
}

/* The steps of a factorisation that share their code, and so the rows that they have to mask. A
 * large kernel gains more from short code than it loses to the masks. */
enum { LONGEST_EDGE = BY_PLATFORM(RUN, 2 * RUN) };

INLINE int edge_rows(const small_space *s) {
    return BY_PLATFORM(false, true) && s->cols > 20 ? LONGEST_EDGE : RUN;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): these declare their counters */
/* Loops over the first of each few columns that this member holds: on a GPU, at most once. Those
 * before column `first` may be left out. */
#define FOR_OWN_FROM(j, team, s, first)                                                            \
    for (int j = first_own(team, s, first), more = 1; more && (j) < (s)->cols;                     \
         (j) += MOST_HELD, more = BY_PLATFORM(1, 0))
#define FOR_OWN(j, team, s) FOR_OWN_FROM(j, team, s, 0)
#define FOR_HELD(h, s) SIDE_BY_SIDE for (int h = 0; (h) < held_count(s); (h)++)
#define FOR_EDGE(r, s) UNROLL_FULLY for (int r = 0; (r) < edge_rows(s); (r)++)
#define FOR_RUN(r) UNROLL_FULLY for (int r = 0; (r) < RUN; (r)++)

/* Loops over the steps k from `first` up to n, or back, where row k is among the edge_rows from
 * `edge` on. A GPU needs to know that as it compiles. Code for each k would overflow its
 * instruction cache. */
#define FOR_STEPS(k, edge, s, first)                                                               \
    UNROLL                                                                                         \
    for (int edge = 0; (edge) < (s)->cols; (edge) += edge_rows(s))                                 \
    ROLLED for (int k = greater(edge, first); (k) < lesser((edge) + edge_rows(s), (s)->n); (k)++)
#define FOR_STEPS_BACK(k, edge, s, first)                                                          \
    UNROLL                                                                                         \
    for (int edge = (s)->cols - edge_rows(s); (edge) >= 0; (edge) -= edge_rows(s))                 \
    ROLLED for (int k = lesser((edge) + edge_rows(s), (s)->n) - 1; (k) >= greater(edge, first);    \
                (k)--)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Publishes the entries of a vector that belong to the member's columns from j on. */
INLINE void write_held(const small_space *s, lane *vector, int j, const lane *from) {
    FOR_HELD(h, s) { vector[j + h] = from[h]; }
}

/* For a choice that is the same in all the matrices. */
INLINE lane lane_if(bool holds, lane x, lane otherwise) { return holds ? x : otherwise; }

/* The member's entries from j on, to the row of each matrix's own number. */
INLINE void put_held(const small_space *s, lane *matrix, lane numbers, int j, const lane *from) {
    FOR_HELD(h, s) { lane_put(matrix + j + h, s->cols, numbers, from[h]); }
}

/* A size that is not negative, with its last bits changed so that of equal ones the first is the
 * largest. */
INLINE lane sort_key(lane size, int place) {
    return lane_of((bits_of(size) | (real_bits)(WARP_SIDE - 1)) - (real_bits)place);
}

/* Finds the ROW_ORDER, from such a key for each row. */
INLINE void order_by_keys(team_t team, const small_space *s, const lane *keys) {
    ROLLED
    FOR_SHARE(i, team, s->rows) {
        lane_bits place = bits_of(lane_zero());
        UNROLL
        for (int other = 0; other < s->rows; other++) {
            const mask is_ahead = lane_less(keys[i], keys[other]);
            place = place + bits_of(lane_keep(is_ahead, lane_number(1)));
        }
        lane_put(small_vector(s, ROW_ORDER), 1, lane_of(place), lane_number((int)i));
    }
    team_sync(team);
}

/* The code is larger than a GPU's instruction cache, which serves a block's warps together if they
 * keep step. */
INLINE void keep_step(void) {
    const team_t block = {0, 1, TEAM_IN_BLOCK, 0};
    team_sync(block);
}

#endif
