/* The matrix product on the CPU. A lane holds one entry from each of several small products, or
 * else several entries from one row of a large one. Both add in the order of factor/sum.h. */
#include "cpu/kernels.h"
#include "cpu/kernels/copy.h"
#include "cpu/kernels/pack.h"
#include "cpu/kernels/scratch.h"
#include "cpu/parallel.h"
#include "factor/large/patch.h"
#include "factor/product.h"
#include "factor/sum.h"

/* A small product is no larger than this. */
enum { SMALL_SIDE = 8 };

INLINE int clipped(int64_t count, int most) { return count < most ? (int)count : most; }

INLINE int chunk_length(const matmul_job *job, int64_t chunk) {
    return clipped(job->a.cols - chunk * CHUNK, CHUNK);
}

/* ---- Small products ---- */

static void multiply_group(const matmul_job *job, group g, lane *scratch) {
    const int rows = (int)job->c.rows, cols = (int)job->c.cols;
    const int inner = clipped(job->a.cols, CHUNK);
    tile a = take_tile(&scratch, rows, inner), b = take_tile(&scratch, inner, cols);
    const tile sums = take_tile(&scratch, rows, cols);
    sum_tree *trees = (sum_tree *)scratch;
    for (int e = 0; e < rows * cols; e++)
        tree_clear(&trees[e]);
    for (int64_t chunk = 0; chunk < divide_up(job->a.cols, CHUNK); chunk++) {
        a.cols = b.rows = chunk_length(job, chunk);
        const operand a_part = operand_part(job->a, 0, chunk * CHUNK, rows, a.cols);
        const operand b_part = operand_part(job->b, chunk * CHUNK, 0, b.rows, cols);
        pack(a, &job->batch, &a_part, g);
        pack(b, &job->batch, &b_part, g);
        product(team_of_one(), sums, PRODUCT_SET, a, b, false);
        for (int e = 0; e < rows * cols; e++)
            tree_add(&trees[e], sums.data[e], chunk);
    }
    for (int e = 0; e < rows * cols; e++)
        sums.data[e] = tree_total(&trees[e]);
    unpack(sums, &job->batch, &job->c, g);
}

static void run_small(const void *argument, int64_t first, int64_t end, void *scratch) {
    const matmul_job *job = argument;
    for (int64_t index = first; index < end; index++)
        multiply_group(job, group_at(&job->batch, index), scratch);
}

/* ---- Large products ---- */

/* A unit is a panel of c, whose sums take a stretch of terms at a time. That much of a stays in the
 * second cache, and of a strip of b, which is a patch wide, in the first. */
enum { PANEL_ROWS = 256, PANEL_COLS = 8 * PATCH_COLS, STRETCH = 2 * CHUNK, FEW_ROWS = 16 };

typedef struct panel_plan {
    matmul_job job;
    int rows, cols; /* of a panel, in whole patches */
    int terms;      /* of a stretch */
    int64_t down, across;
} panel_plan;

/* In lanes: a strip of b, the sums of one strip or of all, their trees, and room to copy a. */
INLINE idx strip_size(const panel_plan *p) { return (idx)p->terms * PATCH_LANES; }

INLINE idx sums_size(const panel_plan *p) {
    return (idx)p->rows * (p->job.a.cols > STRETCH ? p->cols / LANE_WIDTH : PATCH_LANES);
}

INLINE idx trees_size(const panel_plan *p) {
    return p->job.a.cols > CHUNK * CHUNK ? sums_size(p) * TREE_LEVELS : 0;
}

/* Entries that are far apart in a row would evict each other before the next strip. */
INLINE bool copies_a(const panel_plan *p) {
    const operand *a = &p->job.a;
    return !a->data || is_half(a->dtype) || (a->col_stride != 1 && p->cols > 4 * PATCH_COLS);
}

INLINE idx copy_size(const panel_plan *p) {
    return copies_a(p) ? divide_up((idx)p->rows * p->terms, LANE_WIDTH) : 0;
}

/* A part of one matrix. */
typedef struct matrix_part {
    const operand *x;
    int64_t offset;
    int rows, cols;
} matrix_part;

INLINE matrix_part part_of(const operand *x, int64_t matrix_start, int64_t first_row,
                           int64_t first_col, int rows, int cols) {
    const int64_t offset = matrix_start + first_row * x->row_stride + first_col * x->col_stride;
    return (matrix_part){x, offset, rows, cols};
}

INLINE strided reals_of(matrix_part part) {
    return (strided){(real *)part.x->data + part.offset, part.x->row_stride, part.x->col_stride};
}

INLINE bool has_plain_rows(const operand *x) {
    return x->data && !is_half(x->dtype) && x->col_stride == 1;
}

/* Between a part, and rows that are `pitch` apart. */
static void move_part(direction way, real *rows, idx pitch, const matrix_part *part) {
    const operand *x = part->x;
    if (!x->data)
        return;
    if (!is_half(x->dtype)) {
        const strided own = {rows, pitch, 1}, given = reals_of(*part);
        copy_reals(way == PACK ? own : given, way == PACK ? given : own, part->rows, part->cols);
        return;
    }
    for (int i = 0; i < part->rows; i++) {
        for (int j = 0; j < part->cols; j++) {
            const int64_t offset = part->offset + i * x->row_stride + j * x->col_stride;
            if (way == PACK)
                rows[i * pitch + j] = load_element(x->data, x->dtype, offset);
            else
                store_element(x->data, x->dtype, offset, rows[i * pitch + j]);
        }
    }
}

/* Whether the rows of a part of b can be read in whole lanes, with so many more rows below it. A
 * lane may run on into those. */
INLINE bool has_whole_lanes(matrix_part b, int64_t rows_below) {
    const int beyond = -b.cols & (LANE_WIDTH - 1);
    return has_plain_rows(b.x) &&
           (beyond == 0 || (b.x->row_stride == b.cols && rows_below * b.cols >= beyond));
}

/* A part of b in whole lanes. A few rows of a would not repay a copy to `room`. */
INLINE strided take_strip(lane *room, matrix_part b, int64_t rows_below, int rows_of_a) {
    if (has_whole_lanes(b, rows_below)) {
        const strided given = reals_of(b);
        if (rows_of_a <= FEW_ROWS)
            return given;
        for (int l = 0; l < b.rows; l++) {
            UNROLL_FULLY
            for (int c = 0; c < PATCH_LANES; c++)
                if (c * LANE_WIDTH < b.cols)
                    room[l * PATCH_LANES + c] =
                        load_unaligned(given.data + l * given.row_step + c * LANE_WIDTH);
        }
    } else {
        for (int l = 0; b.cols % LANE_WIDTH != 0 && l < b.rows; l++)
            room[l * PATCH_LANES + b.cols / LANE_WIDTH] = lane_zero();
        move_part(PACK, (real *)room, PATCH_COLS, &b);
    }
    return (strided){(real *)room, PATCH_COLS, 1};
}

INLINE void unpack_strip(lane *sums, matrix_part c) {
    const bool is_plain = has_plain_rows(c.x);
    const strided into = is_plain ? reals_of(c) : (strided){(real *)sums, PATCH_COLS, 1};
    for (int i = 0; i < c.rows; i++)
        store_canonical(into.data + i * into.row_step, sums + i * PATCH_LANES, c.cols);
    if (!is_plain)
        move_part(UNPACK, into.data, PATCH_COLS, &c);
}

/* Adds the chunks of a stretch to the first level of a strip's sums. */
INLINE void multiply_strip(lane *sums, bool is_first, strided a, int rows, strided b, int terms,
                           int lanes) {
    patch_job job = {.b = b.data,
                     .down = a.row_step,
                     .along = a.col_step,
                     .b_pitch = b.row_step,
                     .c_pitch = PATCH_COLS,
                     .base_pitch = PATCH_COLS,
                     .count = terms,
                     .chain = CHUNK,
                     .factor = 1,
                     .a_step = PATCH_ROWS * a.row_step,
                     .c_step = PATCH_ROWS * PATCH_COLS};
    for (int i = 0; i < rows; i += rows - i >= PATCH_ROWS ? round_down(rows, PATCH_ROWS) : RUN) {
        job.c = (real *)(sums + i * PATCH_LANES);
        job.a = a.data + i * a.row_step;
        job.base = is_first ? NULL : job.c;
        job.more = greater((rows - i) / PATCH_ROWS - 1, 0);
        if (rows - i >= PATCH_ROWS)
            compute_patch(&job, lanes);
        else
            compute_short_patch(&job, rows - i, lanes);
    }
}

/* Hands the first level of a strip's sums on to their trees. After the last chunk, the sums become
 * the totals. */
static void carry_sums(lane *sums, sum_tree *trees, int rows, int lanes, int64_t terms_done,
                       bool is_last) {
    for (int e = 0; e < rows * PATCH_LANES; e++) {
        if (e % PATCH_LANES >= lanes)
            continue;
        if (terms_done == CHUNK * CHUNK)
            tree_clear(&trees[e]);
        if (terms_done % (CHUNK * CHUNK) == 0)
            tree_add_at(&trees[e], 1, sums[e], terms_done / (CHUNK * CHUNK) - 1);
        else
            trees[e].level[0] = sums[e];
        if (is_last)
            sums[e] = tree_total(&trees[e]);
    }
}

static void multiply_panel(const panel_plan *p, int64_t matrix, int64_t top, int64_t left,
                           lane *strip) {
    const matmul_job *job = &p->job;
    const int64_t depth = job->a.cols, a_start = matrix_offset(&job->batch, &job->a, matrix),
                  b_start = matrix_offset(&job->batch, &job->b, matrix),
                  c_start = matrix_offset(&job->batch, &job->c, matrix);
    const int rows = clipped(job->c.rows - top, p->rows),
              cols = clipped(job->c.cols - left, p->cols);
    lane *all_sums = strip + strip_size(p), *trees = all_sums + sums_size(p);
    real *copy = (real *)(trees + trees_size(p));
    for (int64_t done = 0; done == 0 || done < depth; done += STRETCH) {
        const int terms = clipped(depth - done, STRETCH);
        const bool is_last = done + terms == depth;
        const matrix_part given = part_of(&job->a, a_start, top, done, rows, terms);
        const strided a = copies_a(p) ? (strided){copy, terms, 1} : reals_of(given);
        if (copies_a(p))
            move_part(PACK, copy, terms, &given);
        for (int j = 0, width, place = 0; j < cols; j += width) {
            const int lanes = lanes_of_patch((cols - j + LANE_WIDTH - 1) / LANE_WIDTH);
            width = lesser(lanes * LANE_WIDTH, cols - j);
            lane *sums = all_sums + place;
            const strided b =
                take_strip(strip, part_of(&job->b, b_start, done, left + j, terms, width),
                           depth - done - terms, rows);
            multiply_strip(sums, done % (CHUNK * CHUNK) == 0, a, rows, b, terms, lanes);
            if (depth > CHUNK * CHUNK && (is_last || (done + terms) % (CHUNK * CHUNK) == 0))
                carry_sums(sums, (sum_tree *)trees + place, rows, lanes, done + terms, is_last);
            if (is_last)
                unpack_strip(sums, part_of(&job->c, c_start, top, left + j, rows, width));
            if (depth > STRETCH)
                place += p->rows * PATCH_LANES;
        }
    }
}

static void run_large(const void *argument, int64_t first, int64_t end, void *scratch) {
    const panel_plan *p = argument;
    for (int64_t unit = first; unit < end; unit++)
        multiply_panel(p, unit / p->across / p->down, unit / p->across % p->down * p->rows,
                       unit % p->across * p->cols, scratch);
}

/* The largest panels that leave each thread a few. */
static void choose_panels(panel_plan *p, int threads) {
    const operand *c = &p->job.c;
    p->terms = clipped(p->job.a.cols, STRETCH);
    int rows = PANEL_ROWS, cols = PANEL_COLS;
    for (;;) {
        p->down = divide_up(c->rows, rows);
        p->across = divide_up(c->cols, cols);
        if (threads == 1 || p->job.batch.count * p->down * p->across >= 4 * (int64_t)threads)
            break;
        if (cols > PATCH_COLS)
            cols /= 2;
        else if (rows > PANEL_ROWS / 4)
            rows /= 2;
        else
            break;
    }
    p->rows = round_up(clipped(c->rows, rows), PATCH_ROWS);
    p->cols = (int)divide_up(clipped(c->cols, cols), PATCH_COLS) * PATCH_COLS;
}

/* ---- Many short rows, such as points times a matrix: a lane holds a whole row of c ---- */

enum { NARROW_ROWS = 4096, NARROW_DEPTH = 16 };

INLINE bool is_narrow(const matmul_job *job) {
    return job->c.cols <= LANE_WIDTH && job->a.cols <= NARROW_DEPTH && has_plain_rows(&job->a) &&
           has_plain_rows(&job->c);
}

static void run_narrow(const void *argument, int64_t first, int64_t end, void *scratch) {
    (void)scratch;
    const matmul_job *job = argument;
    const int depth = (int)job->a.cols, cols = (int)job->c.cols;
    const int64_t down = divide_up(job->c.rows, NARROW_ROWS);
    lane b[NARROW_DEPTH] = {0};
    for (int64_t unit = first; unit < end; unit++) {
        const int64_t matrix = unit / down, top = unit % down * NARROW_ROWS;
        const int rows = clipped(job->c.rows - top, NARROW_ROWS);
        const matrix_part whole = {&job->b, matrix_offset(&job->batch, &job->b, matrix), depth,
                                   cols};
        move_part(PACK, (real *)b, LANE_WIDTH, &whole);
        const strided a = reals_of(
            part_of(&job->a, matrix_offset(&job->batch, &job->a, matrix), top, 0, rows, depth));
        const strided c = reals_of(
            part_of(&job->c, matrix_offset(&job->batch, &job->c, matrix), top, 0, rows, cols));
        for (int i = 0; i < rows; i += RUN) {
            idx own[RUN];
            UNROLL_FULLY
            for (int r = 0; r < RUN; r++)
                own[r] = lesser(i + r, rows - 1);
            lane sums[RUN] = {0};
            for (int l = 0; l < depth; l++) {
                UNROLL_FULLY
                for (int r = 0; r < RUN; r++)
                    sums[r] = lane_fma(lane_set(a.data[own[r] * a.row_step + l]), b[l], sums[r]);
            }
            UNROLL_FULLY
            for (int r = 0; r < RUN; r++)
                store_first(c.data + own[r] * c.row_step, lane_canonical(sums[r]), cols);
        }
    }
}

bsvd_code KERNEL(matmul)(const matmul_job *job, int threads) {
    /* Lanes run along the rows of c, so those had better be long, and without gaps. */
    const operand *c = &job->c;
    const bool flip =
        !is_narrow(job) &&
        (c->cols < LANE_WIDTH ? c->rows > c->cols : c->row_stride == 1 && c->rows >= LANE_WIDTH);
    panel_plan plan = {.job = flip ? matmul_transposed(job) : *job};
    const int64_t rows = plan.job.c.rows, cols = plan.job.c.cols, depth = job->a.cols;
    const int64_t steps = clipped(depth, 1 << 30) + 4;
    parallel_work work = {.job = &plan.job};
    if (rows <= SMALL_SIDE && cols <= SMALL_SIDE && 2 * job->batch.count >= LANE_WIDTH) {
        const int64_t lanes =
            (rows + cols) * clipped(depth, CHUNK) + (1 + TREE_LEVELS) * rows * cols;
        work.run = run_small;
        work.units = divide_up(job->batch.count, LANE_WIDTH);
        work.unit_cost = steps * (2 * rows * cols + 3 * (rows + cols) * LANE_WIDTH);
        work.scratch_bytes = (size_t)lanes * sizeof(lane);
    } else if (is_narrow(&plan.job)) {
        work.run = run_narrow;
        work.units = job->batch.count * divide_up(rows, NARROW_ROWS);
        work.unit_cost = 2 * steps * clipped(rows, NARROW_ROWS);
    } else {
        choose_panels(&plan, threads);
        work.run = run_large;
        work.job = &plan;
        work.units = job->batch.count * plan.down * plan.across;
        work.unit_cost = steps * (2 * plan.rows / LANE_WIDTH + 1) * plan.cols;
        work.scratch_bytes = bytes_of_lanes(strip_size(&plan) + sums_size(&plan) +
                                            trees_size(&plan) + copy_size(&plan));
    }
    return bsvd_run_parallel(&work, threads);
}
