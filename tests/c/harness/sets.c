#include "sets.h"

#include "inputs.h"
#include "support/random.h"

#include <math.h>

/* So many rows or indices come before the first set, and after the last. */
enum { MARGIN = 2 };

matrices integers(bsvd_dtype dtype, int64_t count, int64_t rows, int64_t cols) {
    return kept_batch(matrices_new(dtype, count, rows, cols));
}

int64_t get_integer(matrices m, int64_t index, int64_t at) {
    const void *entry = entry_at(m, index % m.count, 0, at);
    return m.dtype == BSVD_INT32 ? *(const int32_t *)entry : *(const int64_t *)entry;
}

void set_integer(matrices m, int64_t index, int64_t at, int64_t value) {
    void *entry = entry_at(m, index % m.count, 0, at);
    if (m.dtype == BSVD_INT32)
        *(int32_t *)entry = (int32_t)larger(INT32_MIN, smaller(value, INT32_MAX));
    else
        *(int64_t *)entry = value;
}

set_sizes boundary_sizes(int longest) {
    static const int all[] = {9,  1, 257, 16, 3,   64, 513, 8,  129, 2,  33,
                              17, 4, 256, 7,  128, 32, 512, 65, 30,  255};
    int *of = keep(checked_alloc(LENGTH(all), sizeof *of)), count = 0;
    for (int i = 0; i < LENGTH(all); i++)
        if (all[i] <= longest)
            of[count++] = all[i];
    return (set_sizes){of, count};
}

set_sizes cycled_sizes(set_sizes some, int count) {
    int *of = keep(checked_alloc(count, sizeof *of));
    for (int i = 0; i < count; i++)
        of[i] = some.of[i % some.count];
    return (set_sizes){of, count};
}

problem with_selection(problem p, matrices offsets, matrices indices) {
    const matrices like = is_present(indices) ? indices : offsets;
    p.offsets = offsets;
    p.indices = indices;
    p.weights = is_present(indices) ? uneven_weights(like.count, like.rows, like.cols)
                                    : uneven_weights(like.count, problem_shape(p).rows, 1);
    return backward_for(p);
}

static int64_t *shuffled_rows(int64_t rows, rng *r) {
    int64_t *order = keep(checked_alloc(rows, sizeof *order));
    for (int64_t i = 0; i < rows; i++) {
        const int64_t other = rng_below(r, i + 1);
        order[i] = order[other];
        order[other] = i;
    }
    return order;
}

static int64_t slots_for(grouping g, int64_t length) {
    return g.by != BY_OFFSETS && g.style & HOLES ? length + length / 4 + length % 3 : length;
}

/* Each table starts at another of the lengths. */
static void select_sets(grouping g, set_sizes sizes, problem p, int64_t table) {
    rng r = rng_new(7301, (uint64_t)table);
    const int64_t *unused = shuffled_rows(problem_shape(p).rows, &r);
    int64_t at = g.by == BY_INDICES ? 0 : MARGIN;
    for (int b = 0; b < sizes.count; b++) {
        int64_t missing = sizes.of[(b + table) % sizes.count];
        const int64_t end = at + (g.by == BY_INDICES ? p.indices.cols : slots_for(g, missing));
        if (g.by != BY_INDICES) {
            set_integer(p.offsets, table, b, at);
            set_integer(p.offsets, table, b + 1, end);
        }
        for (; g.by != BY_OFFSETS && missing > 0; at++) {
            if (g.style & HOLES && rng_below(&r, end - at) >= missing)
                continue;
            set_integer(p.indices, table, at,
                        g.shared_rows ? rng_below(&r, g.shared_rows) : *unused++);
            missing--;
        }
        at = end;
    }
}

static void spoil_what_is_not_picked(problem p, int64_t table) {
    const matrices lead = p.arg[lead_of(p.op)];
    bool *is_picked = keep(checked_alloc(lead.rows, sizeof *is_picked));
    for (int64_t at = 0; at < p.weights.rows * p.weights.cols; at++) {
        const int64_t row = is_present(p.indices) ? get_integer(p.indices, table, at)
                            : at >= MARGIN && at < lead.rows - MARGIN ? at
                                                                      : -1;
        if (row < 0)
            set(p.weights, table, 0, at, NAN);
        else
            is_picked[row] = true;
    }
    for (int64_t row = 0; row < lead.rows; row++)
        if (!is_picked[row])
            set(lead, table, row, 0, NAN);
}

problem sets_of(grouping g, set_sizes sizes) {
    static const char *const names[SELECTORS] = {"indices", "offsets", "offsets and indices"};
    int64_t rows = 2 * MARGIN, slots = 2 * MARGIN, longest = 0;
    for (int b = 0; b < sizes.count; b++) {
        rows += sizes.of[b];
        slots += slots_for(g, sizes.of[b]);
        longest = larger(longest, sizes.of[b]);
    }
    describe("%s, flags %u, %d sets of up to %ldx%d by %s, style %d", operation_name(g.op), g.flags,
             sizes.count, longest, g.dims, names[g.by], g.style);
    const shape size = {g.by != BY_OFFSETS && g.shared_rows ? g.shared_rows : (int)rows, g.dims};
    const int64_t tables = larger(g.tables, 1), selections = g.style & ONE_SELECTION ? 1 : tables;
    const bsvd_dtype type = g.style & WIDE_INTEGERS ? BSVD_INT64 : BSVD_INT32;
    const matrices a = g.style & ASSORTED ? assorted(tables, size, 7302)
                                          : gaussian(tables, size.rows, size.cols, 7302);
    problem p = with_selection(
        geometry_of(g.op, a, g.flags),
        g.by == BY_INDICES ? ABSENT : integers(type, selections, sizes.count + 1, 1),
        g.by == BY_INDICES ? integers(type, selections, sizes.count, slots_for(g, longest))
        : g.by == BY_BOTH  ? integers(type, selections, slots, 1)
                           : ABSENT);
    for (int64_t table = 0; table < selections; table++) {
        if (g.by != BY_INDICES)
            set_integer(p.offsets, table, 0, MARGIN);
        select_sets(g, sizes, p, table);
        if (!g.shared_rows && !(g.style & (ONE_SELECTION | ASSORTED)))
            spoil_what_is_not_picked(p, table);
    }
    if (is_present(p.y))
        p.y.count = selections;
    if (g.style & UNWEIGHTED)
        p.weights = ABSENT;
    return p;
}
