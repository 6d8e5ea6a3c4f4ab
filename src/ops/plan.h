/* The tiles of a geometry operation: where they lie in the slot of memory that a matrix gets, and
 * which of them are the job's inputs and outputs. The smaller the slot, the more warps a GPU has
 * room for. So a tile may overlay another whose contents are no longer needed. */
#ifndef BSVD_OPS_PLAN_H
#define BSVD_OPS_PLAN_H

#include "ops/form.h"

/* An operation numbers its own tiles from OWN_TILES on, with names that no other one has. */
enum {
    TILE_LEFT, /* the left factor with its extra columns */
    TILE_U,    /* its first n columns, which start as A */
    TILE_S,
    TILE_V,
    TILE_RIGHT, /* the caller's right vectors: V, or U if the matrix is wide */
    TILE_SPARE, /* a factor of a product, on its way there */
    TILE_X,     /* m x n: the main result; in a backward its cotangent, and then gA */
    TILE_OUTER, /* X V, and then gA V */
    TILE_INNER, /* U' X V, and then the coefficients */
    TILE_LINES, /* the rounding of A's columns, and then of its rows */
    TILE_TAUS,  /* the tie thresholds */
    OWN_TILES,
    MAX_TILES = OWN_TILES + 12
};

typedef enum slot_style {
    BY_COLUMNS,
    BY_ROWS, /* only with a launch for each step, for operands that lie so */
    IN_WARP  /* by columns, with odd pitches for the banks; and products work in place */
} slot_style;

/* A tile that the operation does not use is empty. */
typedef struct tile_place {
    int64_t offset, rows, cols, pitch;
} tile_place;

/* The least numbers that an operation divides by. */
typedef enum divisors {
    NO_DIVISORS,
    EVERY_GAP,
    LAST_VALUE,
    LAST_SUM, /* of the last two signed values */
    LAST_GAP  /* between the values of the caller's last two right vectors */
} divisors;

/* A cotangent is divided by values or their gaps on its way to the gradient, or gets there
 * directly. */
typedef enum input_role {
    DIVIDED,
    DIRECT,
    NO_COTANGENT,
    COTANGENT_ROLES = NO_COTANGENT
} input_role;

typedef struct geometry_plan {
    geometry_form form;
    slot_style style;
    divisors smallest;
    bool judges_input_rounding; /* see may_be_input_rounding */
    bool is_intermediate;       /* the outputs are in units of their own, for a later job */
    int64_t svd_scratch;        /* where that starts */
    int64_t svd_end; /* the other inputs arrive once the SVD has used the slot up to here */
    int64_t size;    /* of the slot */
    int input_count, output_count;
    uint8_t inputs[MAX_INPUTS], outputs[MAX_OUTPUTS]; /* the tile of each operand */
    uint8_t roles[MAX_INPUTS];
    tile_place at[MAX_TILES];
} geometry_plan;

/* The operands are added in the order of the public function's parameters. */
CONSTEXPR void add_input_as(geometry_plan *plan, int name, input_role role) {
    plan->roles[plan->input_count] = (uint8_t)role;
    plan->inputs[plan->input_count++] = (uint8_t)name;
}

CONSTEXPR void add_input(geometry_plan *plan, int name) { add_input_as(plan, name, NO_COTANGENT); }
CONSTEXPR void add_cotangent(geometry_plan *plan, int name) { add_input_as(plan, name, DIVIDED); }

CONSTEXPR void add_output(geometry_plan *plan, int name) {
    plan->outputs[plan->output_count++] = (uint8_t)name;
}

CONSTEXPR void place_tile(geometry_plan *plan, int name, int64_t rows, int64_t cols) {
    const int64_t pitch = plan->style == BY_ROWS ? cols : rows | (plan->style == IN_WARP);
    const tile_place place = {plan->size, rows, cols, pitch};
    plan->at[name] = place;
    plan->size += pitch * (plan->style == BY_ROWS ? rows : cols);
}

CONSTEXPR void overlay_tile(geometry_plan *plan, int name, int under, int64_t rows, int64_t cols) {
    const tile_place place = {plan->at[under].offset, rows, cols, plan->at[under].pitch};
    plan->at[name] = place;
}

/* For the result of a step that is the last to read `source`: an entrywise one, or a product of
 * `source` and a factor with n columns on its right, or a square one on its left. Only
 * a GPU overlays the two, so no test on a CPU notices a later step that reads `source`. */
CONSTEXPR void place_result(geometry_plan *plan, int name, int source, int64_t rows, int64_t cols) {
    if (plan->style == IN_WARP)
        overlay_tile(plan, name, source, rows, cols);
    else
        place_tile(plan, name, rows, cols);
}

/* Over that tile's columns from `first` on. */
CONSTEXPR void overlay_columns(geometry_plan *plan, int name, int under, int64_t first,
                               int64_t cols) {
    overlay_tile(plan, name, under, plan->at[under].rows, cols);
    plan->at[name].offset += plan->style == BY_ROWS ? first : first * plan->at[name].pitch;
}

/* Has the tie thresholds (ops/thresholds.h) found before the operation's own steps. Only one that
 * divides by a value or a gap needs them. */
CONSTEXPR void add_thresholds(geometry_plan *plan, divisors smallest) {
    const geometry_form form = plan->form;
    plan->smallest = smallest;
    place_tile(plan, TILE_TAUS, form.n, 1);
    place_tile(plan, TILE_LINES,
               form.n + (plan->judges_input_rounding && form.n > 0 ? form.m : stored_rows(form.m)),
               1);
}

/* Every plan starts with this. A warp finds determinants in its registers, without scratch. */
CONSTEXPR void place_factors(geometry_plan *plan) {
    const geometry_form form = plan->form;
    place_tile(plan, TILE_LEFT, form.m, left_columns(form));
    place_tile(plan, TILE_S, form.n, 1);
    place_tile(plan, TILE_V, form.n, form.n);
    overlay_tile(plan, TILE_U, TILE_LEFT, form.m, form.n);
    overlay_tile(plan, TILE_RIGHT, form.wide ? TILE_U : TILE_V, right_length(form), form.n);
    add_input(plan, TILE_U);
    plan->svd_scratch = plan->size;
    const int64_t end = plan->size + svd_scratch_size(form.m, form.start == FROM_SIGNED_SVD &&
                                                                  plan->style != IN_WARP);
    if (takes_svd(form) && !takes_qr(form.m, form.n) && end > plan->svd_end)
        plan->svd_end = end;
}

#endif
