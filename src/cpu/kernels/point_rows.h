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

/* ---- Rows ---- */

/* For each row of a span: its entry, and its row of the table, or NO_ROW if that is out of range.
 */
typedef struct span_picks {
    int64_t entries[SPAN_ROWS], picked[SPAN_ROWS];
    bool is_bad;
} span_picks;

INLINE void find_picks(const points_job *job, const span_task *task, cloud_place at,
                       span_picks *picks) {
    const integer_list indices = indices_of(job, at);
    const uint64_t table_rows = (uint64_t)job->points[OF_X].rows;
    const int count = task->count;
    if (job->samples || task->has_gaps) {
        for (int i = 0; i < count; i++)
            picks->entries[i] =
                job->samples
                    ? sampled_entry(job, indices, task, i)
                    : later_pick(job, indices, i > 0 ? picks->entries[i - 1] + 1 : task->first, 0);
    } else {
        for (int64_t i = 0, first = task->first; i < count; i++)
            picks->entries[i] = first + i;
    }
    bool is_bad = false;
    for (int i = 0; indices.data && i < count; i++) {
        const int64_t row = integer_at(indices, picks->entries[i]);
        is_bad |= (uint64_t)row >= table_rows;
        picks->picked[i] = (uint64_t)row < table_rows ? row : NO_ROW;
    }
    picks->is_bad = is_bad;
}

/* The rows of this part's operand. */
INLINE const int64_t *rows_of(const points_job *job, const span_picks *picks, int part) {
    return part != OF_WEIGHT && has_indices(job) ? picks->picked : picks->entries;
}

INLINE int64_t start_in(const points_job *job, const operand *x, cloud_place at, int part) {
    return part == OF_WEIGHT ? column_start(job, x, at) : matrix_offset(&job->batch, x, at.table);
}

INLINE void move_listed(direction way, tile t, int p, operand x, int64_t start, const int64_t *rows,
                        idx cols, bsvd_dtype type) {
    for (idx i = 0; i < t.rows; i++) {
        const int64_t row = rows[i];
        UNROLL_FULLY
        for (idx j = 0; j < cols; j++) {
            const int64_t offset = start + row * x.row_stride + j * x.col_stride;
            real *packed = position(&AT(t, i, j), p);
            if (way == PACK)
                *packed = row == NO_ROW ? 0 : load_element(x.data, type, offset);
            else if (row != NO_ROW)
                store_element(x.data, type, offset, *packed);
        }
    }
}

INLINE void move_part(direction way, tile t, int p, const operand *x, int64_t start,
                      const int64_t *rows) {
    if (is_half(x->dtype))
        move_listed(way, t, p, *x, start, rows, t.cols, x->dtype);
    else if (t.cols == 3)
        move_listed(way, t, p, *x, start, rows, 3, REAL_DTYPE);
    else
        move_listed(way, t, p, *x, start, rows, t.cols, REAL_DTYPE);
}

INLINE tile rows_of_part(const span *sp, const span_task *task, int part) {
    const tile columns = columns_of_part(sp, part);
    return tile_part(columns, 0, 0, task->count, columns.cols);
}

/* Past a span's end the weights are zero, and so the coordinates do not matter. An index that is
 * out of range makes a weight negative. */
INLINE void read_rows(const points_job *job, const span *sp, const span_group *g) {
    lane counts = lane_zero();
    for (int p = 0; p < g->count; p++)
        *position(&counts, p) = g->of[p].count;
    for (idx i = 0; i < sp->rows.rows; i++)
        AT(sp->rows, i, 0) = lane_keep(lane_less(lane_set((real)i), counts), lane_one());
    for (int p = 0; p < g->count; p++) {
        const cloud_place at = place_of(job, g->of[p].cloud);
        span_picks picks;
        find_picks(job, &g->of[p], at, &picks);
        for (int part = 0; part < spare_part(sp); part++) {
            const operand *x = &job->points[part];
            if (is_asked_for(x->dtype))
                move_part(PACK, rows_of_part(sp, &g->of[p], part), p, x, start_in(job, x, at, part),
                          rows_of(job, &picks, part));
        }
        for (int i = 0; picks.is_bad && i < g->of[p].count; i++)
            if (picks.picked[i] == NO_ROW)
                *position(&AT(sp->rows, i, 0), p) = -1;
    }
}

/* A part that has `sums` gives its gradients to those, in the pass that `adds` says. The others are
 * written in the first. */
INLINE void write_rows(const points_job *job, const span *sp, const span_group *g,
                       fixed_sum *const *sums, bool adds) {
    for (int p = 0; p < g->count; p++) {
        const cloud_place at = place_of(job, g->of[p].cloud);
        span_picks picks;
        find_picks(job, &g->of[p], at, &picks);
        for (int part = 0; part < spare_part(sp); part++) {
            const operand *x = &job->gradients[part];
            const tile t = rows_of_part(sp, &g->of[p], part);
            const int64_t *rows = rows_of(job, &picks, part);
            if (x->data && !sums[part] && !adds)
                move_part(UNPACK, t, p, x, start_in(job, x, at, part), rows);
            for (idx i = 0; sums[part] && i < t.rows; i++)
                for (idx j = 0; rows[i] != NO_ROW && j < t.cols; j++)
                    take_term(&sums[part][(at.table * x->rows + rows[i]) * t.cols + j],
                              *position(&AT(t, i, j), p), adds);
        }
    }
}

#endif
