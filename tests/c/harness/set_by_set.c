#include "set_by_set.h"

#include "sets.h"

#include <math.h>
#include <string.h>

/* A set's picks: the row of each, or -1 for an index out of range, and the place of its weight. */
typedef struct members {
    int64_t table, count, *rows, *slots;
    bool is_valid;
} members;

typedef struct range {
    int64_t first, end;
} range;

static int64_t slot_count(problem p) {
    return is_present(p.indices) ? p.indices.rows * p.indices.cols : problem_shape(p).rows;
}

/* Offsets that fall or are out of range give an empty one. */
static range slots_of(const problem *p, int64_t limit, int64_t table, int64_t b) {
    if (!is_present(p->offsets)) {
        const int64_t length = is_present(p->indices) ? p->indices.cols : limit;
        return (range){b * length, (b + 1) * length};
    }
    const range r = {get_integer(p->offsets, table, b), get_integer(p->offsets, table, b + 1)};
    return r.first < 0 || r.end < r.first || r.end > limit ? (range){0, 0} : r;
}

static members members_of(problem p, int64_t table, range slots) {
    const int64_t rows = problem_shape(p).rows, length = slots.end - slots.first;
    members m = {table, 0, keep(checked_alloc(length, sizeof *m.rows)),
                 keep(checked_alloc(length, sizeof *m.slots)), true};
    for (int64_t slot = slots.first; slot < slots.end; slot++) {
        const int64_t row = is_present(p.indices) ? get_integer(p.indices, table, slot) : slot;
        if (row == -1)
            continue;
        const bool is_in_range = row >= 0 && row < rows;
        m.is_valid &= is_in_range;
        m.rows[m.count] = is_in_range ? row : -1;
        m.slots[m.count++] = slot;
    }
    m.is_valid &= m.count > 0;
    return m;
}

/* Long sets that cover the rows over twice may all be refused. They then have no rows. */
static bool refuses_long_sets(problem p) {
    const int64_t limit = slot_count(p), tables = problem_count(p), sets = sets_per_table(p);
    int64_t covered = 0;
    for (int64_t number = 0; number < tables * sets; number++) {
        const range slots = slots_of(&p, limit, number / sets, number % sets);
        if (slots.end - slots.first <= SPAN_ROWS)
            continue;
        if (status_of(p, number) != BSVD_STATUS_INVALID)
            return false;
        covered += slots.end - slots.first;
    }
    return covered > 2 * tables * limit;
}

static bool is_of_weights(argument which) {
    return which == ARG_WEIGHTS || which == ARG_GRAD_WEIGHTS;
}

/* An argument of the tables, with a row for each that can be picked. */
static matrices as_rows(matrices m, argument which) {
    return is_of_weights(which) ? (matrices){m.data, m.dtype, m.count, m.rows * m.cols, 1} : m;
}

static const int64_t *picks_in(const members *m, argument which) {
    return is_of_weights(which) ? m->slots : m->rows;
}

/* Its outputs are NaN if it is not valid. */
static problem dense_set(problem p, int64_t number, const members *m) {
    problem dense = {.op =
                         is_procrustes(p.op) ? p.op - OP_PROCRUSTES_OF_SETS + OP_PROCRUSTES : p.op,
                     .options = p.options,
                     .status = {NULL, BSVD_FLOAT32, 1, 1, 1}};
    FOR_PARAMETERS(p.op, each) {
        const matrices all = as_rows(p.arg[each->which], each->which);
        if (!is_present(all))
            continue;
        const matrices own = kept_batch(
            matrices_new(all.dtype, 1, each->is_per_set ? all.rows : m->count, all.cols));
        const int64_t *picks = picks_in(m, each->which);
        for (int64_t i = 0; m->is_valid && each->role != OUTPUT && i < own.rows; i++)
            memcpy(entry_at(own, 0, i, 0),
                   each->is_per_set ? entry_at(all, number, i, 0)
                                    : entry_at(all, m->table % all.count, picks[i], 0),
                   (size_t)all.cols * dtype_size(all.dtype));
        dense.arg[each->which] = own;
    }
    return m->is_valid ? solve_with(dense, (setup){.context = on_gpu() ? &baseline : &tested})
                       : dense;
}

/* Of one entry of a gradient. */
typedef struct terms {
    long double sum;
    double largest;
    int64_t count;
} terms;

static void add_terms(terms *of_table, matrices gradient, const int64_t *picks) {
    FOR_ENTRIES(gradient, index, i, j) {
        if (picks[i] < 0)
            continue;
        terms *t = &of_table[picks[i] * gradient.cols + j];
        const double term = get(gradient, index, i, j);
        t->sum += term;
        t->largest = fabs(term) > t->largest ? fabs(term) : t->largest;
        t->count++;
    }
}

/* The dense calls have rounded each term of a 16-bit gradient, and the sum is of unrounded ones. */
static bool is_sum(double found, terms t, bsvd_dtype type) {
    if (isnan(t.sum) || found == t.sum)
        return isnan(t.sum) ? isnan(found) : true;
    if (t.count < 2)
        return false;
    if (t.largest > dtype_max(type) || fabsl(t.sum) > dtype_max(type))
        return !isfinite(found);
    const double roundings = dtype_size(type) == 2 ? (double)t.count : 1;
    return fabsl(found - t.sum) <=
           dtype_eps(type) * (roundings * fmax(t.largest, dtype_min(type)) + fabsl(t.sum));
}

static void expect_sums(argument which, matrices gradient, const terms *next) {
    FOR_ENTRIES(gradient, index, i, j) {
        const terms t = *next++;
        require(is_sum(get(gradient, index, i, j), t, gradient.dtype),
                "%s[%ld](%ld, %ld) is %.17g, and its %ld terms of up to %.3g add up to %.17Lg",
                argument_name(which), index, i, j, get(gradient, index, i, j), t.count, t.largest,
                t.sum);
    }
}

/* NOT_FINITE may take the place of INVALID where both are so. */
static int32_t status_of_invalid(problem p, int64_t number, const members *m) {
    FOR_PARAMETERS(p.op, each) {
        const matrices all = as_rows(p.arg[each->which], each->which);
        const int64_t *picks = picks_in(m, each->which);
        for (int64_t i = 0; each->role != OUTPUT && !each->is_per_set && i < m->count; i++)
            for (int64_t j = 0; is_present(all) && m->rows[i] >= 0 && j < all.cols; j++)
                if (!isfinite(get(all, m->table % all.count, picks[i], j)) &&
                    status_of(p, number) == BSVD_STATUS_NOT_FINITE)
                    return BSVD_STATUS_NOT_FINITE;
    }
    return BSVD_STATUS_INVALID;
}

static void check_set(problem p, int64_t number, const members *m, terms *const *sums) {
    const problem dense = dense_set(p, number, m);
    const int32_t status = m->is_valid ? status_of(dense, 0) : status_of_invalid(p, number, m);
    require(status_of(p, number) == status, "the status is %d, not %d", status_of(p, number),
            status);
    FOR_PARAMETERS(p.op, each) {
        const argument which = each->which;
        const matrices all = p.arg[which];
        if (each->role != OUTPUT || !is_present(all))
            continue;
        if (!each->is_per_set)
            add_terms(sums[which] + m->table * all.rows * all.cols, dense.arg[which],
                      picks_in(m, which));
        else if (m->is_valid)
            expect_same_bits(argument_name(which), matrices_view(&all, number, 1),
                             dense.arg[which]);
        else
            expect_all_nan(argument_name(which), matrices_view(&all, number, 1));
    }
}

void expect_set_by_set(problem solved) {
    const int64_t limit = slot_count(solved), sets = sets_per_table(solved);
    const char *name = operation_name(solved.op),
               *type = dtype_name(solved.arg[lead_of(solved.op)].dtype);
    const bool is_refused = refuses_long_sets(solved);
    terms *sums[ARG_COUNT] = {0};
    FOR_PARAMETERS(solved.op, each) {
        const matrices m = solved.arg[each->which];
        if (each->role == OUTPUT && !each->is_per_set)
            sums[each->which] = keep(checked_alloc(m.count * m.rows * m.cols, sizeof(terms)));
    }
    for (int64_t number = 0; number < solved.status.count; number++) {
        const range slots = slots_of(&solved, limit, number / sets, number % sets);
        const bool has_no_rows = is_refused && slots.end - slots.first > SPAN_ROWS;
        const members m = members_of(solved, number / sets, has_no_rows ? (range){0, 0} : slots);
        detail("%s in %s, set %ld of %ld rows", name, type, number, m.count);
        check_set(solved, number, &m, sums);
    }
    detail("%s in %s", name, type);
    for (argument which = 0; which < ARG_COUNT; which++)
        if (sums[which])
            expect_sums(which, solved.arg[which], sums[which]);
}

problem solve_and_check_sets(problem backward, setup how) {
    detail("forward");
    expect_set_by_set(solve_with(forward_for(backward), how));
    detail("backward");
    backward = solve_with(backward, how);
    expect_set_by_set(backward);
    return backward;
}
