/* Moving the rows and the records of spans to and from tiles, one span to each position of a lane.
 */
#ifndef BSVD_CPU_KERNELS_POINT_ROWS_H
#define BSVD_CPU_KERNELS_POINT_ROWS_H

#include "batch/fixed_sum.h"
#include "batch/selection.h"
#include "cpu/kernels/pack.h"
#include "ops/points/span.h"

/* Spans that have the same chains. */
typedef struct span_group {
    span_task of[LANE_WIDTH];
    int count;
} span_group;

typedef struct cloud_place {
    int64_t table, set;
} cloud_place;

INLINE cloud_place place_of(const points_job *job, int64_t cloud) {
    if (job->batch.count == 1)
        return (cloud_place){0, cloud};
    return job->sets == 1 ? (cloud_place){cloud, 0}
                          : (cloud_place){cloud / job->sets, cloud % job->sets};
}

/* In an operand that goes with the entries. */
INLINE int64_t column_start(const points_job *job, const operand *x, cloud_place at) {
    return matrix_offset(&job->batch, x, at.table) + at.set * x->col_stride;
}

INLINE integer_list indices_of(const points_job *job, cloud_place at) {
    return list_in(&job->indices, column_start(job, &job->indices, at));
}

INLINE entry_range range_of(const points_job *job, cloud_place at) {
    const int64_t start = matrix_offset(&job->batch, &job->offsets, at.table);
    return range_of_set(job, list_in(&job->offsets, start), at.set);
}

/* ---- Records ---- */

INLINE void move_real(direction way, real *packed, real *stored) {
    if (way == PACK)
        *packed = *stored;
    else
        *stored = *packed;
}

/* The first fields of each span's own summary, or of its cloud's record, as a tile of one row.
 * Positions without a span repeat the first. */
INLINE void move_records(direction way, tile t, record_array from, const span_group *g,
                         bool of_cloud) {
    int64_t records[LANE_WIDTH];
    bool is_run = true;
    for (int p = 0; p < LANE_WIDTH; p++) {
        const span_task *task = &g->of[p < g->count ? p : 0];
        records[p] = of_cloud ? task->cloud : task->record;
        is_run &= records[p] == records[0] + p;
    }
    for (idx j = 0; j < t.cols; j++) {
        real *field = (real *)from.data + j * from.pitch, *packed = position(&AT(t, 0, j), 0);
        if (is_run)
            memcpy(way == PACK ? packed : field + records[0],
                   way == PACK ? field + records[0] : packed, sizeof(lane));
        for (int p = 0; !is_run && p < (way == PACK ? LANE_WIDTH : g->count); p++)
            move_real(way, packed + p, field + records[p]);
    }
}

/* The summaries to merge, as rows, and zeros below them. */
INLINE void read_known(tile t, record_array from, const span_group *g) {
    memset(t.data, 0, (size_t)(t.rows * t.cols) * sizeof(lane));
    for (int p = 0; p < g->count; p++)
        for (idx j = 0; j < t.cols; j++)
            for (idx i = 0; i < g->of[p].count; i++)
                *position(&AT(t, i, j), p) =
                    ((real *)from.data)[g->of[p].first + i + j * from.pitch];
}

/* ---- Rows ----
 *
 * They pass through a staging area, where each span's lie one after another as plain reals. From
 * there kernels/pack.c transposes them in registers. */

/* An entry of the selection for each row of a span. */
typedef struct span_entries {
    cloud_place at;
    integer_list indices;
    int64_t first;
    int count;
    const int64_t *listed; /* NULL if they follow each other */
} span_entries;

INLINE span_entries entries_of(const points_job *job, const span_task *task, int64_t *room) {
    const cloud_place at = place_of(job, task->cloud);
    const bool is_listed = job->samples || task->has_gaps;
    const span_entries all = {at, indices_of(job, at), task->first, task->count,
                              is_listed ? room : NULL};
    for (int i = 0; is_listed && i < all.count; i++)
        room[i] = job->samples ? sampled_entry(job, all.indices, task, i)
                               : later_pick(job, all.indices, i ? room[i - 1] + 1 : all.first, 0);
    return all;
}

/* The row of an operand that goes with these entries. */
INLINE int64_t row_at(span_entries all, int i) {
    const int64_t entry = all.listed ? all.listed[i] : all.first + i;
    return all.indices.data ? integer_at(all.indices, entry) : entry;
}

/* The weights go with the entries themselves. */
INLINE span_entries for_part(span_entries all, int part) {
    if (part == OF_WEIGHT)
        all.indices.data = NULL;
    return all;
}

INLINE int64_t start_in(const points_job *job, const operand *x, cloud_place at, int part) {
    return part == OF_WEIGHT ? column_start(job, x, at) : matrix_offset(&job->batch, x, at.table);
}

/* Skips the rows that are out of range, and returns whether there was one. */
INLINE bool move_staged(direction way, real *staged, operand x, int64_t start, span_entries all,
                        idx cols) {
    bool is_bad = false;
    for (int i = 0; i < all.count; i++, staged += cols) {
        const int64_t row = row_at(all, i);
        if (__builtin_expect((uint64_t)row >= (uint64_t)x.rows, false)) {
            memset(staged, 0, (size_t)cols * sizeof(real));
            is_bad = true;
            continue;
        }
        for (idx j = 0; j < cols; j++) {
            const int64_t offset = start + row * x.row_stride + j * x.col_stride;
            if (way == PACK)
                staged[j] = load_element(x.data, x.dtype, offset);
            else
                store_element(x.data, x.dtype, offset, staged[j]);
        }
    }
    return is_bad;
}

/* Contiguous rows are one copy, and three columns get a loop of constant length. */
INLINE bool move_span(direction way, real *staged, operand x, int64_t start, span_entries all,
                      idx cols) {
    if (is_half(x.dtype) || all.listed || all.count == 0)
        return move_staged(way, staged, x, start, all, cols);
    x.dtype = REAL_DTYPE;
    all.listed = NULL;
    if (!all.indices.data && x.row_stride == cols && (x.col_stride == 1 || cols == 1)) {
        real *given = (real *)x.data + start + all.first * cols;
        memcpy(way == PACK ? staged : given, way == PACK ? given : staged,
               (size_t)(all.count * cols) * sizeof(real));
        return false;
    }
    return cols == 3 ? move_staged(way, staged, x, start, all, 3)
                     : move_staged(way, staged, x, start, all, cols);
}

/* `staging` has as many lanes as the tile. */
INLINE void move_staging(direction way, tile t, real *staging) {
    const batch_shape positions = {LANE_WIDTH, 1, {LANE_WIDTH}};
    const operand x =
        operand_over(staging, REAL_DTYPE, &positions, t.rows, t.cols, t.cols, 1, t.rows * t.cols);
    (way == PACK ? pack : unpack)(t, &positions, &x, group_at(&positions, 0));
}

/* An index that is out of range makes its weight negative. */
OUTLINE void mark_bad_rows(const points_job *job, const span *sp, const span_group *g) {
    for (int p = 0; p < g->count; p++) {
        int64_t room[SPAN_ROWS];
        const span_entries all = entries_of(job, &g->of[p], room);
        for (int i = 0; i < all.count; i++)
            if ((uint64_t)row_at(all, i) >= (uint64_t)job->points[OF_X].rows)
                *position(&AT(sp->rows, i, 0), p) = -1;
    }
}

/* Past a span's end the weights are zero, and so the coordinates do not matter. */
INLINE void read_rows(const points_job *job, const span *sp, const span_group *g, real *staging) {
    lane counts = lane_zero();
    bool is_bad = false;
    for (int part = 0; part < spare_part(sp); part++) {
        const operand *x = &job->points[part];
        const tile t = columns_of_part(sp, part);
        for (int p = 0; is_asked_for(x->dtype) && p < g->count; p++) {
            int64_t room[SPAN_ROWS];
            const span_entries all = for_part(entries_of(job, &g->of[p], room), part);
            *position(&counts, p) = (real)all.count;
            is_bad |= move_span(PACK, staging + p * t.rows * t.cols, *x,
                                start_in(job, x, all.at, part), all, t.cols);
        }
        if (x->data)
            move_staging(PACK, t, staging);
        else if (part != OF_WEIGHT)
            memset(t.data, 0, (size_t)(t.rows * t.cols) * sizeof(lane));
    }
    const bool has_weights = job->points[OF_WEIGHT].data != NULL;
    for (idx i = 0; i < sp->rows.rows; i++)
        AT(sp->rows, i, 0) = lane_keep(lane_less(lane_set((real)i), counts),
                                       has_weights ? AT(sp->rows, i, 0) : lane_one());
    if (is_bad)
        mark_bad_rows(job, sp, g);
}

/* The state of the sums of shared gradients. */
typedef struct shared_sums {
    fixed_sum *of[ROW_PARTS]; /* NULL for a part that is written directly, in the first pass */
    bool adds;                /* it is the second */
    bool is_alone;            /* no other thread adds to them */
} shared_sums;

INLINE void write_rows(const points_job *job, const span *sp, const span_group *g, real *staging,
                       shared_sums sums) {
    for (int part = 0; part < spare_part(sp); part++) {
        const operand *x = &job->gradients[part];
        const tile t = columns_of_part(sp, part);
        if (!x->data || (sums.adds && !sums.of[part]))
            continue;
        move_staging(UNPACK, t, staging);
        for (int p = 0; p < g->count; p++) {
            int64_t room[SPAN_ROWS];
            const span_entries all = for_part(entries_of(job, &g->of[p], room), part);
            real *staged = staging + p * t.rows * t.cols;
            if (!sums.of[part])
                move_span(UNPACK, staged, *x, start_in(job, x, all.at, part), all, t.cols);
            for (int i = 0; sums.of[part] && i < all.count; i++) {
                const int64_t row = row_at(all, i);
                for (idx j = 0; (uint64_t)row < (uint64_t)x->rows && j < t.cols; j++)
                    take_term(&sums.of[part][(all.at.table * x->rows + row) * t.cols + j],
                              staged[i * t.cols + j], sums.adds, sums.is_alone);
            }
        }
    }
}

#endif
