/* The spans of a points_job: which entries of the selection, or which summaries, each one takes.
 *
 * Without a plan, all clouds have the same number of entries, and a span follows from its number.
 * With one, a cloud of up to SPAN_ROWS entries is a span by itself. Each longer one gets a run of
 * the plan's slots: one for each of its spans, level by level. The summaries then lie in one
 * array: those of the clouds, and then those of the slots. */
#ifndef BSVD_BATCH_SELECTION_H
#define BSVD_BATCH_SELECTION_H

#include "batch/job.h"

enum { NO_ROW = -1, NO_LEVEL = -1, CHAIN_CLASSES = 6 };

typedef struct span_task {
    int64_t cloud;
    int64_t first;      /* entry; or when merging, record */
    int64_t record;     /* for its summary */
    int32_t cloud_rows; /* in the first slot of a cloud, and else 0 */
    int16_t count;      /* of rows or summaries */
    int16_t level, chains;
    bool has_gaps; /* entries that pick no row may lie among the others */
} span_task;

/* The slots follow this. A GPU also lists the clouds by their chains, and the long ones. */
struct span_plan {
    unsigned long long slots_wanted;
    unsigned long long has_bad_offsets; /* so that clouds may overlap */
    unsigned long long listed[CHAIN_CLASSES + 1];
};

HOST_DEVICE bool needs_plan(const points_job *job) {
    return has_offsets(job) || job->most_slots > 0;
}

HOST_DEVICE span_task *slots_of(const points_job *job) { return (span_task *)(job->plan + 1); }

HOST_DEVICE int64_t *list_of(const points_job *job, int number) {
    return (int64_t *)(slots_of(job) + job->most_slots) + number * cloud_count(job);
}

/* Only clouds that overlap can want more than there are. Then no long one gets any. */
HOST_DEVICE bool lacks_slots(const points_job *job) {
    return job->plan->slots_wanted > (unsigned long long)job->most_slots;
}

HOST_DEVICE int64_t slots_in_use(const points_job *job) {
    return lacks_slots(job) ? 0 : (int64_t)job->plan->slots_wanted;
}

HOST_DEVICE int64_t slots_for(summary_kind kind, int64_t entries) {
    int64_t slots = 0;
    for (int level = 0; entries > (level ? 1 : (int)SPAN_ROWS); level++) {
        entries = spans_for(kind, level, entries);
        slots += entries;
    }
    return slots;
}

/* ---- The caller's integers ---- */

typedef struct integer_list {
    const char *data; /* NULL if there is none */
    int64_t step;     /* in bytes */
    bool is_wide;
} integer_list;

/* The column that starts at this element of the operand. */
HOST_DEVICE integer_list list_in(const operand *x, int64_t start) {
    const bool is_wide = x->dtype == BSVD_INT64;
    const int64_t size = is_wide ? 8 : 4;
    const integer_list list = {x->data ? (const char *)x->data + start * size : NULL,
                               x->row_stride * size, is_wide};
    return list;
}

HOST_DEVICE int64_t integer_at(integer_list list, int64_t i) {
    const char *at = list.data + i * list.step;
    return list.is_wide ? *(const int64_t *)at : *(const int32_t *)at;
}

typedef struct entry_range {
    int64_t first, length; /* a bad one has no entries */
    bool is_bad;
} entry_range;

HOST_DEVICE entry_range range_of_set(const points_job *job, integer_list offsets, int64_t set) {
    const int64_t first = offsets.data ? integer_at(offsets, set) : 0;
    const int64_t end = offsets.data ? integer_at(offsets, set + 1) : job->entries;
    const bool is_bad = first < 0 || end < first || end > job->entries;
    const entry_range range = {is_bad ? 0 : first, is_bad ? 0 : end - first, is_bad};
    return range;
}

/* The first entry from `entry` on that picks a row and has `skipped` such ones before it. The limit
 * matters only if the caller changes the indices during the call. */
HOST_DEVICE int64_t later_pick(const points_job *job, integer_list indices, int64_t entry,
                               int skipped) {
    for (; entry + 1 < job->entries; entry++)
        if (integer_at(indices, entry) != NO_ROW && skipped-- == 0)
            break;
    return entry < job->entries ? entry : job->entries - 1;
}

/* ---- Spans ---- */

/* Span `number` of the `length` rows or summaries from `first` on. */
HOST_DEVICE span_task span_within(summary_kind kind, int level, int64_t first, int64_t length,
                                  int64_t number) {
    const int64_t most = span_length(kind, level), left = length - number * most;
    span_task task = ALL_ZERO;
    task.first = first + number * most;
    task.count = (int16_t)(left < most ? left : most);
    task.level = (int16_t)level;
    task.chains = (int16_t)span_chains(kind, level, length);
    return task;
}

/* Without a plan. Each cloud has so many `spans`. */
HOST_DEVICE span_task even_span(const points_job *job, int64_t cloud, int64_t spans,
                                int64_t number) {
    span_task task =
        span_within(job->kind, job->level, job->level ? cloud * job->rows : 0, job->rows, number);
    task.cloud = cloud;
    task.record = cloud * spans + number;
    return task;
}

/* A long cloud has no such span, unless it gets no slots: then an empty one. */
HOST_DEVICE span_task whole_span(const points_job *job, int64_t cloud, entry_range range) {
    const bool is_long = range.length > SPAN_ROWS;
    span_task task = span_within(job->kind, 0, range.first, is_long ? 0 : range.length, 0);
    task.cloud = task.record = cloud;
    task.level = is_long && !lacks_slots(job) ? NO_LEVEL : 0;
    return task;
}

/* Such a span is first made as if all its entries picked rows. So many do, the last of them before
 * entry `extent`. */
HOST_DEVICE void leave_out_gaps(span_task *task, summary_kind kind, int rows, int extent) {
    task->count = (int16_t)rows;
    task->chains = (int16_t)span_chains(kind, 0, rows);
    task->has_gaps = rows != extent;
}

/* What a plan finds out about a long cloud. */
typedef struct long_cloud {
    int64_t cloud, first_slot, first_entry, rows;
    bool has_gaps; /* if so, the slot of each span of points has its first entry already */
} long_cloud;

/* Gaps can leave the last slots of a cloud unused. */
HOST_DEVICE void fill_slot(const points_job *job, long_cloud of, int64_t number) {
    span_task *slot = &slots_of(job)[of.first_slot + number];
    const int64_t records = cloud_count(job) + of.first_slot;
    int64_t first = of.first_entry, length = of.rows, before = 0;
    int64_t spans = spans_for(job->kind, 0, length);
    int level = 0;
    while (number >= before + spans && spans > 1) {
        first = records + before;
        before += spans;
        length = spans;
        spans = spans_for(job->kind, ++level, length);
    }
    const bool is_used = number < before + spans;
    span_task task = span_within(job->kind, level, first, length, is_used ? number - before : 0);
    task.cloud = of.cloud;
    task.record = spans == 1 ? of.cloud : records + number;
    task.cloud_rows = number == 0 ? (int32_t)of.rows : 0;
    task.level = (int16_t)(is_used ? level : NO_LEVEL);
    task.has_gaps = of.has_gaps && task.level == 0;
    if (task.has_gaps)
        task.first = slot->first;
    *slot = task;
}

/* What this job does for a slot, if anything. The sample of a cloud has that slot as its `first`.
 */
HOST_DEVICE span_task span_in_slot(const points_job *job, int64_t slot) {
    span_task task = slots_of(job)[slot];
    if (job->samples) {
        task.level = task.cloud_rows >= LONG_CLOUD ? 0 : NO_LEVEL;
        task.first = slot;
        task.record = task.cloud;
        task.count = SAMPLE_ROWS;
        task.chains = SAMPLE_ROWS / SPAN_CHAIN;
    }
    if (task.level != job->level)
        task.level = NO_LEVEL;
    return task;
}

/* The entry of the sample's row i. The rows are evenly spaced. */
HOST_DEVICE int64_t sampled_entry(const points_job *job, integer_list indices,
                                  const span_task *sample, int i) {
    const int row = i * (sample->cloud_rows / SAMPLE_ROWS);
    const int64_t first = slots_of(job)[sample->first + row / SPAN_ROWS].first;
    return sample->has_gaps ? later_pick(job, indices, first, row % SPAN_ROWS)
                            : first + row % SPAN_ROWS;
}

/* ---- Gradients ---- */

/* Whether several clouds can add to an entry of this part's gradient: for all that the host knows,
 * and in fact. */
HOST_DEVICE bool may_be_shared(const points_job *job, int part) {
    return is_asked_for(job->gradients[part].dtype) &&
           (has_offsets(job) || (has_indices(job) && part != OF_WEIGHT));
}

HOST_DEVICE bool is_shared(const points_job *job, int part) {
    return may_be_shared(job, part) &&
           ((has_indices(job) && part != OF_WEIGHT) || (job->plan && job->plan->has_bad_offsets));
}

/* Of all the tables. */
HOST_DEVICE int64_t gradient_entries(const points_job *job, int part) {
    return job->batch.count * job->gradients[part].rows * job->gradients[part].cols;
}

#endif
