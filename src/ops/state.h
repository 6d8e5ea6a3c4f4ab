/* One matrix of a geometry operation, once it has its factors, and the two kinds of step that an
 * operation is made of: `multiply`, and a loop over a tile's entries.
 *
 *     if (begin_step(st, x))
 *         FOR_OWN_ENTRIES(i, j, st, x) { AT(x, i, j) = ...; }
 *
 * The entries of a step may go in any order, and at the same time. For a large matrix a GPU
 * launches a kernel for each step. So read tiles only within a step, pass results on only in tiles,
 * and let the sequence of steps depend on the form alone.
 *
 * After an SVD, S is divided by matrix_unit, which is near A's largest entry. So the scale of A
 * does no harm, even where S itself would overflow. The other inputs and all outputs are in the
 * caller's unit, and the operation converts them itself, with matrix_unit, per_unit or
 * scale_cotangent. */
#ifndef BSVD_OPS_STATE_H
#define BSVD_OPS_STATE_H

#include "factor/product.h"
#include "ops/gradient_terms.h"
#include "ops/headroom.h"
#include "ops/plan.h"

/* What is found out on the way, for the status. */
typedef struct findings {
    mask not_finite, invalid, not_unique, dropped, overflow;
} findings;

/* The entries of a step that one thread takes. */
typedef struct entry_share {
    idx first_row, row_step, first_col, col_step;
} entry_share;

/* A step as the host of a GPU sees it. An entrywise one has only `out`. */
typedef struct listed_tile {
    int64_t offset, rows, cols, row_step, col_step;
} listed_tile;

typedef struct listed_step {
    bool is_product;
    product_mode mode;
    listed_tile out, a, b;
} listed_step;

typedef struct step_listener {
    void (*on_step)(void *context, const listed_step *step);
    void *context;
} step_listener;

typedef enum run_mode {
    ALL_STEPS, /* by a team */
    ONE_STEP,  /* the entrywise one after `steps_to_skip` others, with `own` given */
    LIST_STEPS /* each goes to the listener, and none is taken */
} run_mode;

typedef struct geometry_state {
    scaling scale;                 /* that the SVD gave A */
    lane largest[COTANGENT_ROLES]; /* magnitude among the cotangents of each role */
    lane shift;                    /* that the cotangents were given */
    findings found;
    const geometry_plan *plan;
    const geometry_task *task;
    lane *slot;
    idx true_rows; /* the rows from here on are zero padding */
    team_t team;
    entry_share own;
    run_mode mode;
    int steps_to_skip;
    step_listener listener;
} geometry_state;

INLINE geometry_state geometry_state_of(team_t team, const geometry_plan *plan,
                                        const geometry_task *task, lane *slot, idx true_rows) {
    const geometry_state st = {{lane_one(), lane_one()},
                               {lane_zero(), lane_zero()},
                               lane_one(),
                               {mask_none(), mask_none(), mask_none(), mask_none(), mask_none()},
                               plan,
                               task,
                               slot,
                               true_rows,
                               team,
                               {0, 1, 0, 1},
                               ALL_STEPS,
                               0,
                               {NULL, NULL}};
    return st;
}

INLINE tile tile_named(const geometry_state *st, int name) {
    const tile_place *place = &st->plan->at[name];
    tile t = tile_of(st->slot + (idx)place->offset, (idx)place->rows, (idx)place->cols,
                     (idx)place->pitch);
    if (st->mode != ALL_STEPS && st->plan->style == BY_ROWS) {
        t.row_step = t.col_step;
        t.col_step = 1;
    }
    return t;
}

INLINE tile transpose_of(const geometry_state *st, int name) {
    return tile_transposed(tile_named(st, name));
}

/* Entry i of a vector. */
INLINE lane *entry_of(const geometry_state *st, int name, idx i) {
    return &AT(tile_named(st, name), i, 0);
}

/* ---- Steps ---- */

INLINE listed_tile listed(const geometry_state *st, tile t) {
    const listed_tile place = {t.data - st->slot, t.rows, t.cols, t.row_step, t.col_step};
    return place;
}

/* By columns, unless those are too few. */
INLINE void share_entries(geometry_state *st, tile t) {
    const team_t down = t.cols <= st->team.size ? st->team : team_of_one();
    const team_t across = t.cols <= st->team.size ? team_of_one() : st->team;
    const entry_share own = {down.rank, down.size, across.rank, across.size};
    st->own = own;
}

/* Starts a step over the entries of `out`, and says whether to take it now. */
INLINE bool begin_step(geometry_state *st, tile out) {
    if (BY_PLATFORM(st->mode == LIST_STEPS, false)) {
        const listed_step step = {false, PRODUCT_SET, listed(st, out), ALL_ZERO, ALL_ZERO};
        st->listener.on_step(st->listener.context, &step);
    }
    if (st->mode != ALL_STEPS)
        return st->mode == ONE_STEP && st->steps_to_skip-- == 0;
    team_sync(st->team);
    share_entries(st, out);
    return true;
}

/* The threads of a step in one line, in which a GPU's neighbours are neighbours. */
INLINE idx own_rank(const geometry_state *st) {
    if (st->mode != ALL_STEPS && st->plan->style == BY_ROWS)
        return st->own.first_col + st->own.first_row * st->own.col_step;
    return st->own.first_row + st->own.first_col * st->own.row_step;
}

INLINE idx own_stride(const geometry_state *st) { return st->own.row_step * st->own.col_step; }

/* Numbers the entries above the diagonal, so that every thread gets as many. Columns c and
 * side - 1 - c have side - 1 of them together. Neighbours run down a column, and so through the
 * banks of an odd pitch. Returns whether there is one of that number. */
INLINE bool find_pair(idx number, idx side, idx *i, idx *j) {
    const idx last = side - 1;
    if (number >= side * last / 2)
        return false;
    const idx c = HAS_FIXED_SIZES ? number / last : small_quotient((int)number, (int)last);
    const idx place = number - c * last;
    *i = place < last - c ? place : place - (last - c);
    *j = place < last - c ? last - c : c;
    return true;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares i and j */
#define FOR_OWN_ENTRIES(i, j, st, t)                                                               \
    UNROLL_IF_FIXED                                                                                \
    for (idx j = (st)->own.first_col; j < (t).cols; j += (st)->own.col_step)                       \
        UNROLL_IF_FIXED                                                                            \
    for (idx i = (st)->own.first_row; i < (t).rows; i += (st)->own.row_step)

/* A step over a square tile of that side can take its diagonal, and each pair i < j, instead. */
#define FOR_OWN_DIAGONAL(j, st, side)                                                              \
    UNROLL_IF_FIXED                                                                                \
    for (idx j = own_rank(st); j < (side); j += own_stride(st))

#define FOR_OWN_PAIRS(i, j, st, side)                                                              \
    UNROLL_IF_FIXED                                                                                \
    for (idx number = own_rank(st), i = 0, j = 0; find_pair(number, side, &i, &j);                 \
         number += own_stride(st))
/* NOLINTEND(bugprone-macro-parentheses) */

/* Starts a step that one thread takes for the whole matrix, and says whether it is this one. */
INLINE bool begin_single_step(geometry_state *st) {
    return begin_step(st, tile_of(st->slot, 1, 1, 1)) && st->own.first_row == 0;
}

/* One copy serves all operations: inlined, it would double a GPU kernel's size. */
OUTLINE void multiply_in_memory(team_t team, tile out, product_mode mode, tile a, tile b) {
#ifdef __CUDACC__
    __builtin_assume(__isShared(out.data));
    team.scope = TEAM_IN_WARP;
    if (out.data == b.data) {
        const tile left = tile_transposed(b);
        b = tile_transposed(a);
        a = left;
        out = tile_transposed(out);
    }
    /* Only so does the compiler see that these are in shared memory too. */
    a.data = out.data + (idx)(a.data - out.data);
    b.data = out.data + (idx)(b.data - out.data);
    team_sync(team);
    if (a.row_step == 1) {
        product(team, out, mode, a, b, true);
    } else {
        a.col_step = 1;
        product(team, out, mode, a, b, false);
    }
#else
    (void)team;
    out.row_step = 1;
    product(team_of_one(), out, mode, a, b, false);
#endif
}

/* out = a b, out += a b or out -= a b. `out` is not a transpose, and overlaps a or b only as
 * place_result arranges. */
INLINE void multiply(const geometry_state *st, tile out, product_mode mode, tile a, tile b) {
    if (BY_PLATFORM(st->mode == LIST_STEPS, false)) {
        const listed_step step = {true, mode, listed(st, out), listed(st, a), listed(st, b)};
        st->listener.on_step(st->listener.context, &step);
    }
    if (st->mode != ALL_STEPS)
        return;
    if (keeps_tiles_in_registers(st->team))
        product(st->team, out, mode, a, b, false);
    else
        multiply_in_memory(st->team, out, mode, a, b);
}

INLINE void copy_tile(geometry_state *st, tile into, tile from) {
    if (begin_step(st, into))
        FOR_OWN_ENTRIES(i, j, st, into) {
            AT(into, i, j) = AT(from, i, j);
        }
}

/* ---- Values and units ---- */

INLINE idx value_count(const geometry_state *st) { return (idx)st->plan->form.n; }

/* S, padded with zeros. */
INLINE lane value_at(const geometry_state *st, idx i) {
    if (i >= value_count(st))
        return lane_zero();
    return *entry_of(st, TILE_S, i);
}

INLINE lane matrix_power(const geometry_state *st) {
    return unscaled(st->scale, lane_set(SCALE_TOP));
}

INLINE lane matrix_unit(const geometry_state *st) { return unit_for(matrix_power(st)); }

/* x over A's unit. */
INLINE lane per_unit(const geometry_state *st, lane x) { return x * inverse_unit(matrix_unit(st)); }

/* From the SVD's scale to that unit. */
INLINE lane values_factor(const geometry_state *st) {
    return per_unit(st, matrix_power(st)) * lane_set(1 / SCALE_TOP);
}

INLINE void scale_values(geometry_state *st) {
    const tile s = tile_named(st, TILE_S);
    if (!begin_step(st, s))
        return;
    const lane factor = values_factor(st);
    FOR_OWN_ENTRIES(i, j, st, s) {
        AT(s, i, j) = AT(s, i, j) * factor;
    }
}

INLINE void scale_cotangent(geometry_state *st, tile x) {
    if (begin_step(st, x))
        FOR_OWN_ENTRIES(i, j, st, x) {
            AT(x, i, j) = per_unit(st, AT(x, i, j));
        }
}

#endif
