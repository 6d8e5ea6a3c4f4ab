#include "api/point_shapes.h"

#include <inttypes.h>

#include "api/shapes.h"
#include "batch/error.h"
#include "batch/selection.h"

/* The parameters are x, in a pair y, the weights, perhaps the selection, and the results. In a
 * backward the gradients follow, in the order of the first ones. */
static int place_of(const call *c, int part) {
    return (part == OF_WEIGHT ? parts_of(summary_kind_of(c)) : part) - 1;
}

enum { OFFSETS = 1, INDICES };

/* For a call with a selection. */
static int selector(const call *c, int which) { return place_of(c, OF_WEIGHT) + which; }

/* If so, the indices are a matrix, and so is all that goes with them. */
static bool has_equal_sets(const call *c) {
    return c->has_selection && !c->arguments[selector(c, OFFSETS)].batch;
}

/* With the entries as rows. */
static operand by_entries(const call *c, operand x) {
    return has_equal_sets(c) ? operand_transposed(x) : operand_column(x);
}

static bsvd_code expect_vector(const argument *x, int least, const char *expected) {
    const bsvd_batch *given = x->batch;
    if (!given || (given->cols == 1 && given->rows >= least) ||
        (given->rows == 1 && given->cols >= least))
        return BSVD_OK;
    return bsvd_fail(BSVD_ERROR_SHAPE, "%s is %" PRId64 " x %" PRId64 "; expected %s", x->name,
                     given->rows, given->cols, expected);
}

static int64_t sets_in_table(const call *c) {
    if (!c->has_selection)
        return 1;
    return has_equal_sets(c) ? c->operands[selector(c, INDICES)].rows
                             : operand_column(c->operands[selector(c, OFFSETS)]).rows - 1;
}

/* Of a table; or with equal sets, of each. */
static int64_t entry_count(const call *c) {
    if (c->has_selection && c->arguments[selector(c, INDICES)].batch)
        return by_entries(c, c->operands[selector(c, INDICES)]).rows;
    return c->operands[0].rows;
}

static bsvd_code expect_selection(call *c) {
    if (!has_equal_sets(c)) {
        TRY(expect_vector(&c->arguments[selector(c, OFFSETS)], 1,
                          "a vector, with one more entry than there are sets"));
        TRY(expect_vector(&c->arguments[selector(c, INDICES)], 0, "a vector, for offsets to cut"));
    }
    const int64_t entries = entry_count(c), columns = has_equal_sets(c) ? sets_in_table(c) : 1;
    if (c->tables > 0 && entries > INT32_MAX / (columns > 0 ? columns : 1))
        return bsvd_fail(BSVD_ERROR_UNSUPPORTED,
                         "the selection cuts %" PRId64 " x %" PRId64
                         " indices or rows into sets; expected fewer than 2^31",
                         columns, entries);
    return bsvd_expect_sets(c, sets_in_table(c));
}

static bsvd_code expect_sides(const call *c, const argument *x) {
    const bsvd_batch *table = c->arguments[0].batch;
    const bool is_weights = x->sides[0] == 'm' && x->sides[1] == '1';
    if (x->role & BSVD_SELECTS)
        return BSVD_OK;
    if (is_weights && has_equal_sets(c))
        return bsvd_expect_shape(x, sets_in_table(c), entry_count(c), "to go with indices");
    if (is_weights && c->has_selection && c->arguments[selector(c, INDICES)].batch)
        return bsvd_expect_sides(x, &(call_sides){entry_count(c), 1, "indices"});
    const char *source = c->op->kind == KIND_FIT   ? "x, whose rows are the points"
                         : c->op->kind == KIND_PCA ? "the points, which are rows"
                                                   : "a";
    return bsvd_expect_sides(x, &(call_sides){table->rows, table->cols, source});
}

bsvd_code bsvd_expect_points(call *c) {
    const argument *x = c->arguments;
    if (c->has_selection)
        TRY(expect_selection(c));
    for (int i = 0; i < c->count; i++)
        TRY(expect_sides(c, &c->arguments[i]));
    if (summary_kind_of(c) == QR_SUMMARY && x->batch->cols == 0)
        return bsvd_fail(BSVD_ERROR_SHAPE, "%s is %" PRId64 " x 0; expected at least one column",
                         x->name, x->batch->rows);
    if (c->tables > 0 && (x->batch->cols > MAX_SHORT_SIDE || x->batch->rows > MAX_LONG_SIDE))
        return bsvd_fail(BSVD_ERROR_UNSUPPORTED,
                         "%s is %" PRId64 " x %" PRId64
                         "; expected at most 2^44 points, as rows, of at most %d coordinates",
                         x->name, x->batch->rows, x->batch->cols, MAX_SHORT_SIDE);
    return BSVD_OK;
}

/* A cloud of 257 entries takes the most slots for its length, 3. There is room for twice that. */
static int64_t most_slots(const points_job *job) {
    const int64_t each = slots_for(job->kind, job->entries);
    if (each == 0)
        return 0;
    const int64_t by_entries = divide_up(2 * 3 * job->entries, SPAN_ROWS);
    const bool is_fewer = has_offsets(job) && job->sets > by_entries / each;
    int64_t slots; /* a call in which this overflows is refused as too large */
    (void)__builtin_mul_overflow(job->batch.count, is_fewer ? by_entries : job->sets * each,
                                 &slots);
    return slots;
}

points_job bsvd_points_job(const call *c, bool is_open) {
    const operand *x = c->operands;
    const bool is_null_vector = c->op->kind == KIND_LAST_AXIS;
    points_job job = {.dtype = c->dtype,
                      .batch = {.count = c->tables},
                      .pass = SUM_POINTS,
                      .kind = summary_kind_of(c),
                      .centres = !is_null_vector && !(c->options.flags & BSVD_NO_CENTER),
                      .pivots = is_null_vector,
                      .sets = sets_in_table(c),
                      .entries = entry_count(c),
                      .dims = x->cols,
                      .rows = entry_count(c),
                      .status = c->status};
    if (is_open)
        job.batch = c->has_selection ? c->table_batch : c->batch;
    const operand *gradients = &x[first_result(c) + result_count(c)];
    for (int part = 0; part < parts_of(job.kind); part++) {
        const int i = place_of(c, part);
        job.points[part] = part == OF_WEIGHT ? by_entries(c, x[i]) : x[i];
        if (c->op->backward)
            job.gradients[part] = part == OF_WEIGHT ? by_entries(c, gradients[i]) : gradients[i];
    }
    if (c->has_selection) {
        job.offsets = operand_column(x[selector(c, OFFSETS)]);
        job.indices = by_entries(c, x[selector(c, INDICES)]);
        job.most_slots = most_slots(&job);
    }
    return job;
}
