/* A published vector against a member's columns: dot products, updates and reflections. */
#ifndef BSVD_FACTOR_SMALL_SEGMENT_H
#define BSVD_FACTOR_SMALL_SEGMENT_H

#include "factor/small/space.h"

/* The runs of a vector from `first` up to `end`. It is zero outside them. */
typedef struct segment {
    const lane *data;
    int first, end;
    int edge, edge_end; /* the rows between these are not `data`'s */
    lane *at_edge;
} segment;

INLINE segment segment_of(const lane *data, int first, int end) {
    const segment x = {data, first, end, 0, 0, NULL};
    return x;
}

/* A column from row k on, or up to it. The rows at the edge are masked in `copy`. */
INLINE segment from_row(const small_space *s, const lane *column, int edge, int k, int end,
                        lane *copy) {
    const segment x = {column, edge, end, edge, edge + edge_rows(s), copy};
    FOR_EDGE(r, s) {
        copy[r] = lane_if(r == edge_rows(s) - 1 || edge + r >= k, column[edge + r], lane_zero());
    }
    return x;
}

INLINE segment up_to_row(const small_space *s, const lane *column, int edge, int k, lane *copy) {
    const segment x = {column, 0, edge + edge_rows(s), edge, edge + edge_rows(s), copy};
    FOR_EDGE(r, s) { copy[r] = lane_if(r == 0 || edge + r <= k, column[edge + r], lane_zero()); }
    return x;
}

INLINE void set_head(const small_space *s, segment x, int k, lane head) {
    FOR_EDGE(r, s) { x.at_edge[r] = lane_if(x.edge + r == k, head, x.at_edge[r]); }
}

INLINE lane entry_in(segment x, int i, int r) {
    return (i >= x.edge && i < x.edge_end ? x.at_edge + (i - x.edge) : x.data + i)[r];
}

/* A sum takes the even and the odd rows in a chain each. It starts with the last, because graded
 * factors and reflectors have their large entries first. */
INLINE lane segment_dot(segment x, segment y) {
    lane sums[2] = {lane_zero(), lane_zero()};
    UNROLL
    for (int i = x.end - RUN; i >= x.first; i -= RUN) {
        UNROLL_FULLY
        for (int r = RUN - 1; r >= 0; r--)
            sums[r % 2] = lane_fma(entry_in(x, i, r), entry_in(y, i, r), sums[r % 2]);
    }
    return sums[0] + sums[1];
}

/* The same with each of the member's columns from j on. */
INLINE void dot_with_own(const small_space *s, int j, segment x, lane *dots) {
    lane sums[2][MOST_HELD];
    FOR_HELD(h, s) { sums[0][h] = sums[1][h] = lane_zero(); }
    UNROLL
    for (int i = x.end - RUN; i >= x.first; i -= RUN) {
        UNROLL_FULLY
        for (int r = RUN - 1; r >= 0; r--) {
            const lane entry = entry_in(x, i, r), *own = own_row(s, j, i + r);
            FOR_HELD(h, s) { sums[r % 2][h] = lane_fma(entry, own[h], sums[r % 2][h]); }
        }
    }
    FOR_HELD(h, s) { dots[h] = sums[0][h] + sums[1][h]; }
}

/* Adds x times its weight to each of those columns. */
INLINE void add_to_own(const small_space *s, int j, segment x, const lane *weights) {
    UNROLL
    for (int i = x.first; i < x.end; i += RUN) {
        FOR_RUN(r) {
            const lane entry = entry_in(x, i, r);
            lane *own = own_row(s, j, i + r);
            FOR_HELD(h, s) { own[h] = lane_fma(entry, weights[h], own[h]); }
        }
    }
}

/* Multiplies them by I - tau y y'. */
INLINE void reflect_own(const small_space *s, int j, segment y, lane tau) {
    lane weights[MOST_HELD];
    dot_with_own(s, j, y, weights);
    FOR_HELD(h, s) { weights[h] = weights[h] * -tau; }
    add_to_own(s, j, y, weights);
}

/* Where `wanted` holds, copies the rows from `first` up to `end` of the member's column j + h. */
INLINE void publish_column(const small_space *s, int j, int h, lane *into, int first, int end,
                           mask wanted) {
    UNROLL
    for (int i = first; i < end; i += RUN)
        FOR_RUN(r) { into[i + r] = lane_select(wanted, own_row(s, j, i + r)[h], into[i + r]); }
}

typedef struct small_reflector {
    lane head, tau;
    lane diagonal; /* what row k of the column becomes */
} small_reflector;

/* The reflector that clears a column below row k, where that is `needed`. `square` is the column's
 * from row k on. y is the column itself, but for its head, which this sets. */
INLINE small_reflector clear_below(const small_space *s, segment y, int k, lane square,
                                   mask needed) {
    const lane corner = y.data[k], length = lane_sqrt(lane_select(needed, square, lane_one()));
    const lane diagonal = lane_select(lane_less(corner, lane_zero()), length, -length);
    const lane head = corner - diagonal;
    set_head(s, y, k, head);
    const small_reflector made = {head, lane_keep(needed, -lane_one() / (diagonal * head)),
                                  lane_select(needed, diagonal, corner)};
    return made;
}

#endif
