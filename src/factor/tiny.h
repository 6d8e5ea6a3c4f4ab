/* The values that the sweeps gave up, where the entries may determine them all the same: the 1e-14
 * of diag(1e14, 1e-14) in float32, whose square is out of range, or the 1e-8 of [1 1e8; 0 1], which
 * is below the rounding error of every entry.
 *
 * Jacobi goes on with the short columns, each in a scale of its own. Few matrices come here, so the
 * code is small rather than fast, and leaves the registers to the kernel that calls it. */
#ifndef BSVD_FACTOR_TINY_H
#define BSVD_FACTOR_TINY_H

#include "factor/basis.h"
#include "factor/length.h"
#include "factor/rotation.h"
#include "factor/svd_state.h"

/* A scaled column with no larger entry is too near the subnormal numbers to keep its digits. It is
 * 2^-150 (float32) or 2^-1490 (float64) of the largest entry. */
#define LEAST_ENTRY BY_PRECISION(0x1p-110F, 0x1p-1010)

/* The scaled entry up to which a column is given up for good, or infinity if the sweeps' own floor
 * was low enough.
 *
 * With r the ratio of the smallest entry to the largest, a value that does not come from
 * cancellation is at least about r^(n - 1) times the smallest entry, as in a bidiagonal matrix. A
 * QR fills the R of a singular matrix with ever smaller rounding errors, which are not worth
 * resolving. So the R of a tall one gets nothing below RANGE_FLOOR, where its reflectors stopped,
 * unless it was graded (factor/graded.h). */
INLINE lane tiny_floor(const svd_state *st) {
    const real deepening = floor_ratio(st->v.cols) / (REAL_EPS / 4);
    const lane noise = lane_sqrt(st->input.floor) * lane_set(1 / deepening);
    const lane ratio = noise * lane_set(2 / REAL_EPS / SCALE_TOP);
    lane depth = lane_one();
    for (idx k = 1; k < st->v.cols; k++)
        depth = depth * ratio;
    mask deeper = lane_less(depth, lane_set(4 * REAL_EPS * deepening)) & mask_not(st->unsettled);
    if (st->outer_largest)
        deeper = deeper & (lane_less(lane_set(RANGE_FLOOR), st->input.floor) |
                           lane_less(*st->outer_largest, lane_zero()));
    return lane_select(deeper, lane_max(noise * depth, lane_set(LEAST_ENTRY)), lane_set(REAL_INF));
}

/* The thin part of a state whose columns are sorted. `v` has no rows if it is not needed. */
typedef struct tiny_work {
    lane floor;       /* from tiny_floor */
    lane long_square; /* no column that was given up can move one whose square is larger */
    tile w, v;
    lane *values, *scratch; /* the scratch has a lane for each row of `w` */
    team_t team;
    int max_sweeps;
} tiny_work;

INLINE mask stays_put(const tiny_work *t, idx j) { return lane_less(t->long_square, t->values[j]); }

/* largest_magnitude, in less code. */
INLINE lane largest_entry(const lane *x, idx rows) {
    lane largest = lane_zero();
    ROLLED
    for (idx i = 0; i < rows; i++)
        largest = lane_max(largest, lane_abs(x[i]));
    return largest;
}

/* Whether row i is `factor` times row l, for the matrices in `same`. */
INLINE mask rows_match(tile w, idx i, idx l, real factor, mask same) {
    for (idx j = 0; j < w.cols && mask_needs(same); j++)
        same = same & lane_equal(AT(w, i, j), AT(w, l, j) * lane_set(factor));
    return same;
}

/* Rotations keep a row zero, or equal to another but for its sign. If no more rows are left than
 * there are long columns, the other columns would only shrink for ever. */
INLINE mask has_spare_rows(const tiny_work *t, mask wanted) {
    ROLLED
    FOR_SHARE(i, t->team, t->w.rows) {
        mask counts = wanted & mask_not(rows_match(t->w, i, i, 0, wanted));
        for (idx l = 0; l < i && mask_needs(counts); l++)
            counts = counts & mask_not(rows_match(t->w, i, l, 1, counts) |
                                       rows_match(t->w, i, l, -1, counts));
        t->scratch[i] = lane_keep(counts, lane_one());
    }
    team_sync(t->team);
    lane spare = lane_zero();
    ROLLED
    for (idx i = 0; i < t->w.rows; i++)
        spare = spare + t->scratch[i];
    ROLLED
    for (idx j = 0; j < t->w.cols; j++)
        spare = spare - lane_keep(stays_put(t, j), lane_one());
    team_sync(t->team);
    return wanted & lane_less(lane_zero(), spare);
}

/* Rotates columns x and y where `wanted` holds, and returns the cosine that they had.
 *
 * Once one is below eps times the other, the angle is in proportion to their ratio, and may
 * underflow. So the rotation is planned as if the shorter were lifted to that size. What the
 * shorter loses is then right as it is, and the rest shrinks by the `slack` of the lift. */
INLINE lane rotate_in_scale(const tiny_work *t, idx x, idx y, mask wanted) {
    lane *wx = column_of(t->w, x), *wy = column_of(t->w, y);
    const lane x_size = largest_entry(wx, t->w.rows), y_size = largest_entry(wy, t->w.rows);
    wanted = wanted & lane_less(t->floor, x_size) & lane_less(t->floor, y_size);
    if (!mask_needs(wanted))
        return lane_zero();
    const lane x_unit = unit_for(x_size), y_unit = unit_for(y_size);
    lane xx = lane_zero(), yy = lane_zero(), dot = lane_zero();
    ROLLED
    for (idx i = 0; i < t->w.rows; i++) {
        const lane left = wx[i] * inverse_unit(x_unit), right = wy[i] * inverse_unit(y_unit);
        xx = lane_fma(left, left, xx);
        yy = lane_fma(right, right, yy);
        dot = lane_fma(left, right, dot);
    }
    const lane ratio = lane_min(lane_max(y_unit * inverse_unit(x_unit), lane_set(REAL_EPS)),
                                lane_set(1 / REAL_EPS));
    yy = yy * ratio * ratio;
    progress pair = progress_start();
    rotation turn =
        plan_rotation(dot * ratio, &xx, &yy, lane_select(wanted, lane_zero(), lane_set(REAL_INF)),
                      LONGER_ANYWHERE, &pair);

    const lane x_planned = y_unit * inverse_unit(ratio), y_planned = x_unit * ratio;
    const lane x_slack = lane_min(x_unit * inverse_unit(unit_for(x_planned)), lane_one());
    const lane y_slack = lane_min(y_unit * inverse_unit(unit_for(y_planned)), lane_one());
    const lane y_for_x = y_planned * y_slack * y_slack, x_for_y = x_planned * x_slack * x_slack;
    ROLLED
    for (idx i = 0; i < t->w.rows; i++) {
        lane left = wx[i], right = wy[i];
        lane left_for_y = left * inverse_unit(x_unit) * x_for_y;
        lane right_for_x = right * inverse_unit(y_unit) * y_for_x;
        rotate_entries(turn, &left, &right_for_x);
        rotate_entries(turn, &left_for_y, &right);
        wx[i] = left;
        wy[i] = right;
    }
    turn.sine = turn.sine * x_slack * y_slack;
    turn.half_tan = turn.half_tan * x_slack * y_slack;
    ROLLED
    for (idx i = 0; i < t->v.rows; i++)
        rotate_entries(turn, &AT(t->v, i, x), &AT(t->v, i, y));
    return pair.cosine;
}

/* Returns whether a pair was further from orthogonal than the rounding of its dot product. */
INLINE mask tiny_sweep(const tiny_work *t, mask open) {
    const idx cols = t->w.cols, seats = seats_for(cols), roundings = 2 + cols / 16;
    const lane tolerance = lane_set((real)roundings * REAL_EPS);
    mask skew = mask_none();
    ROLLED
    for (idx step = 0; step < seats; step++) {
        ROLLED
        FOR_SHARE(pair, t->team, seats / 2 - step % 2) {
            const idx seat = 2 * pair + step % 2;
            const idx x = column_at(seat, step, seats), y = column_at(seat + 1, step, seats);
            if (y >= cols)
                continue;
            const mask wanted = open & mask_not(stays_put(t, y));
            if (mask_needs(wanted))
                skew = skew | high_word_less(tolerance, rotate_in_scale(t, x, y, wanted));
        }
        team_sync(t->team);
    }
    return team_any(t->team, skew);
}

/* As normalise_columns. A short column is first brought to about unit length. Its sum is a
 * compensated one, which is accurate in a single chain and does not see padding. */
INLINE void normalise_in_scale(const tiny_work *t, mask wanted) {
    ROLLED
    FOR_SHARE(j, t->team, t->w.cols) {
        lane *x = column_of(t->w, j);
        const mask is_short = wanted & mask_not(stays_put(t, j));
        lane unit = lane_one(), value = t->values[j];
        if (mask_needs(is_short)) {
            const lane size = largest_entry(x, t->w.rows);
            lane square = lane_zero(), lost = lane_zero();
            unit = lane_select(is_short, unit_for(size), unit);
            ROLLED
            for (idx i = 0; i < t->w.rows; i++) {
                x[i] = x[i] * inverse_unit(unit);
                const lane term = lane_fma(x[i], x[i], lost), sum = square + term;
                lost = term - (sum - square);
                square = sum;
            }
            value =
                lane_select(is_short, lane_keep(lane_less(t->floor, size), square + lost), value);
        }
        normalise_columns(team_of_one(), tile_of(x, t->w.rows, 1, 0), &value, true);
        t->values[j] = value * unit;
    }
    team_sync(t->team);
}

/* Longest first, by odd-even transposition. Equal columns keep their order. */
INLINE void sort_again(const tiny_work *t) {
    ROLLED
    for (idx step = 0; step < t->w.cols; step++) {
        ROLLED
        FOR_SHARE(pair, t->team, (t->w.cols - step % 2) / 2) {
            const idx j = 2 * pair + step % 2;
            const mask swap = lane_less(t->values[j], t->values[j + 1]);
            if (!mask_needs(swap))
                continue;
            exchange_if(swap, &t->values[j], &t->values[j + 1], 1);
            ROLLED
            for (idx i = 0; i < t->w.rows; i++)
                exchange_if(swap, &AT(t->w, i, j), &AT(t->w, i, j + 1), 1);
            ROLLED
            for (idx i = 0; i < t->v.rows; i++)
                exchange_if(swap, &AT(t->v, i, j), &AT(t->v, i, j + 1), 1);
        }
        team_sync(t->team);
    }
}

/* A matrix with nothing to find gets the bits of normalise_columns, whatever its neighbours do.
 * Returns whether the sweeps ran out. */
OUTLINE_ON_CPU mask resolve_short_columns(const tiny_work *t, mask wanted) {
    wanted = has_spare_rows(t, wanted);
    mask open = wanted;
    for (int sweep = 0; sweep < t->max_sweeps && mask_any(open); sweep++)
        open = tiny_sweep(t, open);
    normalise_in_scale(t, wanted);
    if (mask_any(wanted))
        sort_again(t);
    return open;
}

INLINE mask resolve_in_place(team_t team, const svd_state *st, const svd_task *task, mask wanted) {
    tiny_work t;
    t.floor = tiny_floor(st);
    t.long_square = st->input.floor * lane_set(16 / REAL_EPS);
    t.w = tile_part(st->w, 0, 0, st->w.rows, st->v.cols);
    t.v = tile_part(st->v, 0, 0, task->needs_v ? st->v.rows : 0, st->v.cols);
    t.values = st->values;
    t.scratch = st->scratch;
    t.team = team;
    t.max_sweeps = task->max_sweeps;
    return resolve_short_columns(&t, wanted);
}

INLINE void copy_columns(const svd_state *into, const svd_state *from) {
    const idx n = from->v.cols;
    tile_copy(team_of_one(), tile_part(into->w, 0, 0, into->w.rows, n), from->w);
    tile_copy(team_of_one(), into->v, from->v);
    tile_copy(team_of_one(), tile_of(into->values, n, 1, n), tile_of(from->values, n, 1, n));
}

/* Tiles in registers have no address, so the work is done on copies. One index that the compiler
 * cannot fold here would put the tiles in memory for every matrix. */
INLINE mask resolve_in_copies(const svd_state *st, const svd_task *task, mask wanted) {
    enum { MOST_ROWS = BY_PLATFORM(4, CHAIN_ROWS), MOST_COLS = BY_PLATFORM(4, 6) };
    enum { ROOM = MOST_ROWS * BY_PLATFORM(4, 3) };
    lane w[ROOM], v[MOST_COLS * MOST_COLS], values[MOST_COLS], scratch[MOST_ROWS];
    svd_state copy = *st;
    copy.w = tile_of(w, st->w.rows, st->v.cols, st->w.rows);
    copy.v = tile_of(v, st->v.cols, st->v.cols, st->v.cols);
    copy.values = values;
    copy.scratch = scratch;
    copy_columns(&copy, st);
    const mask open = resolve_in_place(team_of_one(), &copy, task, wanted);
    copy_columns(st, &copy);
    return open;
}

/* Where a column that was given up is above tiny_floor. */
INLINE mask has_remainder(team_t team, const svd_state *st) {
    const lane floor = tiny_floor(st);
    mask found = mask_none();
    UNROLL
    FOR_SHARE(j, team, st->v.cols) {
        const mask given_up = lane_equal(st->values[j], lane_zero());
        if (j > 0 && mask_needs(given_up))
            found = found | (given_up &
                             lane_less(floor, largest_magnitude(column_of(st->w, j), st->w.rows)));
    }
    return team_any(team, found);
}

/* As resolve_short_columns, from the sorted columns of a state. */
INLINE mask find_tiny_values(team_t team, const svd_state *st, const svd_task *task, mask wanted) {
    if (keeps_tiles_in_registers(team))
        return resolve_in_copies(st, task, wanted);
    return resolve_in_place(team, st, task, wanted);
}

#endif
