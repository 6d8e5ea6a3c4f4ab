/* The Jacobi sweeps of one matrix, with a different pair of columns in each position of a lane.
 *
 * The row of seats of factor/order.h is cut into LANE_WIDTH stretches of equal length, one for each
 * position, and a packed column holds the column in the same seat of every stretch. So most columns
 * change seats by an exchange of pointers, and only the packed column at the stretches' ends moves
 * between positions. Seats past the matrix's own hold zeros. */
#include "cpu/kernels/packed_columns.h"
#include "factor/jacobi.h"

enum { MOST_PACKED_COLUMNS = MAX_SHORT_SIDE / LANE_WIDTH };

/* V catches up with W after as many whole steps as have this many rotations of packed columns,
 * which is at least one. Each then has the first cache to itself for a while. */
enum { TURNS_KEPT = MOST_PACKED_COLUMNS / 2 > 32 ? MOST_PACKED_COLUMNS / 2 : 32 };

/* The columns of W, each with its squared length below it, or those of V. In an odd step the first
 * packed column, moved along by one position, comes last. */
typedef struct packed_matrix {
    idx rows, length;
    lane *packed[MOST_PACKED_COLUMNS + 1];
} packed_matrix;

typedef struct ring {
    lane floor, first_seats;
    progress sweep;
    idx seats, stretch;
    bool reversed; /* a sweep leaves the row so, and the next one reads it from the right */
    packed_matrix w, v;
} ring;

static void take_packed_matrix(packed_matrix *x, lane **scratch, idx stretch, idx rows,
                               idx length) {
    const tile packed = take_packed_columns(scratch, length, stretch * LANE_WIDTH);
    x->rows = rows;
    x->length = length;
    for (idx b = 0; b < stretch; b++)
        x->packed[b] = column_of(packed, b);
}

INLINE real *seated_column(const ring *r, const packed_matrix *x, idx j) {
    const idx seat = r->reversed ? r->seats - 1 - j : j;
    return position(x->packed[seat % r->stretch], seat / r->stretch);
}

INLINE void begin_step(packed_matrix *x, idx stretch, idx step) {
    if (step % 2 == 0)
        return;
    lane *ends = x->packed[stretch] = x->packed[0];
    for (idx i = 0, length = x->length; i < length; i++)
        ends[i] = lane_from_next(ends[i]);
}

INLINE void end_step(packed_matrix *x, idx stretch, idx step) {
    if (step % 2 == 0)
        return;
    lane *ends = x->packed[0] = x->packed[stretch];
    for (idx i = 0, length = x->length; i < length; i++)
        ends[i] = lane_from_previous(ends[i]);
}

/* Rotates packed columns b and b + 1, which then change seats. */
INLINE void turn_pair(const ring *r, packed_matrix *x, idx b, rotation turn) {
    lane *left = x->packed[b + r->reversed], *right = x->packed[b + !r->reversed];
    x->packed[b + r->reversed] = right;
    x->packed[b + !r->reversed] = left;
    rotate_columns(turn, true, left, right, x->rows);
}

/* The precedence differs between positions, so this plans for both: the compiler sees that they
 * share all but their ends. In an odd step, the seats at the ends of the matrix's row have no
 * partner. They do not rotate, and an exchange undoes their change of seats. */
INLINE rotation plan_pair(ring *r, idx b, idx step, lane dot, lane half_tan, lane *xx, lane *yy) {
    const lane place = r->first_seats + lane_set((real)b);
    const mask at_end = lane_equal(place, lane_set((real)(r->seats - 1))) |
                        lane_equal(place, lane_set((real)(r->stretch * LANE_WIDTH - 1)));
    mask is_left = lane_less(place, lane_set((real)step));
    if (r->reversed)
        is_left = lane_less(lane_set((real)(r->seats - 2 - step)), place);
    const lane floor = lane_select(at_end, lane_set(REAL_INF), r->floor);
    lane left[2] = {*xx, *yy}, right[2] = {*xx, *yy};
    progress unused = progress_start();
    const mask if_right =
        plan_from_tangent(dot, half_tan, right, right + 1, floor, LONGER_RIGHT, &unused).exchange;
    rotation turn = plan_from_tangent(dot, half_tan, left, left + 1, floor, LONGER_LEFT, &r->sweep);
    turn.exchange = (is_left & turn.exchange) | (mask_not(is_left) & if_right) | at_end;
    left[0] = lane_select(is_left, left[0], right[0]);
    left[1] = lane_select(is_left, left[1], right[1]);
    exchange_if(at_end, left, left + 1, 1);
    *xx = left[0];
    *yy = left[1];
    return turn;
}

/* In stages, as in factor/jacobi.h. The pairs start at packed column `first`. */
INLINE void rotate_w_pairs(ring *r, idx step, idx first, idx count, rotation *turns) {
    lane **lefts = r->w.packed + first + r->reversed, **rights = r->w.packed + first + !r->reversed;
    const idx rows = r->w.rows;
    lane dots[PAIRS_AT_ONCE], tangents[PAIRS_AT_ONCE];
    for (idx p = 0; p < count; p++)
        dots[p] = column_dot(lefts[2 * p], rights[2 * p], rows);
    for (idx p = 0; p < count; p++)
        tangents[p] = half_tangent(dots[p], rights[2 * p][rows] - lefts[2 * p][rows]);
    for (idx p = 0; p < count; p++)
        turns[p] = plan_pair(r, first + 2 * p, step, dots[p], tangents[p], &lefts[2 * p][rows],
                             &rights[2 * p][rows]);
    for (idx p = 0; p < count; p++)
        turn_pair(r, &r->w, first + 2 * p, turns[p]);
}

static void take_steps(ring *r, idx first, idx end) {
    const idx pairs = r->stretch / 2;
    rotation turns[TURNS_KEPT];
    for (idx step = first; step < end; step++) {
        begin_step(&r->w, r->stretch, step);
        for (idx p = 0; p < pairs; p += PAIRS_AT_ONCE)
            rotate_w_pairs(r, step, 2 * p + step % 2,
                           pairs - p < PAIRS_AT_ONCE ? pairs - p : PAIRS_AT_ONCE,
                           &turns[(step - first) * pairs + p]);
        end_step(&r->w, r->stretch, step);
    }
    for (idx step = first; r->v.rows > 0 && step < end; step++) {
        begin_step(&r->v, r->stretch, step);
        for (idx p = 0; p < pairs; p++)
            turn_pair(r, &r->v, 2 * p + step % 2, turns[(step - first) * pairs + p]);
        end_step(&r->v, r->stretch, step);
    }
}

static void measure_packed_columns(const ring *r) {
    for (idx b = 0; b < r->stretch; b++)
        r->w.packed[b][r->w.rows] = column_dot(r->w.packed[b], r->w.packed[b], r->w.rows);
}

/* Returns whether the matrix needs another. */
static bool take_sweep(ring *r) {
    /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): a stretch has two seats or more */
    const idx steps = TURNS_KEPT / (r->stretch / 2);
    measure_packed_columns(r);
    r->sweep = progress_start();
    for (idx step = 0; step < r->seats; step += steps)
        take_steps(r, step, step + steps < r->seats ? step + steps : r->seats);
    r->reversed = !r->reversed;
    progress sweep = r->sweep;
    for (int p = 1; p < LANE_WIDTH; p++) {
        sweep.cosine = lane_max(sweep.cosine, lane_from_next(sweep.cosine));
        sweep.sine = lane_max(sweep.sine, lane_from_next(sweep.sine));
    }
    return mask_any(unsettled(sweep));
}

/* Longest first. */
static void write_sorted(const ring *r, const across_state *st, real *squares) {
    const idx n = st->w.cols, rows = r->w.rows;
    measure_packed_columns(r);
    for (idx b = 0; b < r->stretch; b++)
        r->w.packed[b][rows] = above_floor(r->w.packed[b][rows], r->floor);
    for (idx j = 0; j < n; j++)
        squares[j] = seated_column(r, &r->w, j)[rows * LANE_WIDTH];
    for (idx j = 0; j < n; j++) {
        const idx place = place_among(squares, n, j);
        st->values[place] = squares[j];
        move_column(UNPACK, seated_column(r, &r->w, j), st->w.data + place * rows, rows);
        move_column(UNPACK, seated_column(r, &r->v, j), st->v.data + place * r->v.rows, r->v.rows);
    }
}

void KERNEL(orthogonalise_across)(across_state *st, int max_sweeps, void *scratch) {
    const dense_matrix w = st->w, v = st->v;
    lane *next = scratch;
    ring r;
    r.floor = lane_set(st->floor);
    r.seats = seats_for(w.cols);
    r.stretch = 2 * ((w.cols - 1) / (2 * LANE_WIDTH) + 1);
    r.first_seats = lane_counting(r.stretch);
    r.reversed = false;
    take_packed_matrix(&r.w, &next, r.stretch, w.rows, w.rows + 1);
    take_packed_matrix(&r.v, &next, r.stretch, v.rows, v.rows);
    for (idx j = 0; j < w.cols; j++) {
        move_column(PACK, seated_column(&r, &r.w, j), w.data + j * w.rows, w.rows);
        move_column(PACK, seated_column(&r, &r.v, j), v.data + j * v.rows, v.rows);
    }
    st->unsettled = true;
    for (st->sweeps = 0; st->unsettled && st->sweeps < max_sweeps; st->sweeps++)
        st->unsettled = take_sweep(&r);
    write_sorted(&r, st, position(next, 0));
}
