/* The matrix product on the CPU. A lane holds one entry from each of several small products, or
 * else several entries from one row of a large one. Both add in the order of core/sum.h. */
#include "core/product.h"
#include "core/sum.h"
#include "cpu/kernels.h"
#include "cpu/kernels/pack.h"
#include "cpu/parallel.h"

/* A unit of a large product is a panel of c. A small product is no larger than SMALL_SIDE. */
enum { PANEL_ROWS = 64, PANEL_LANES = 2, PANEL_COLS = PANEL_LANES * LANE_WIDTH, SMALL_SIDE = 8 };

INLINE int clipped(int64_t count, int most) { return count < most ? (int)count : most; }

INLINE int chunk_length(const matmul_job *job, int64_t chunk) {
    return clipped(job->a.cols - chunk * CHUNK, CHUNK);
}

/* ---- Small products ---- */

/* The operand that starts `offset` elements further on. */
INLINE operand shifted(operand x, int64_t offset) {
    x.data = (real *)x.data + offset;
    return x;
}

static void multiply_group(const matmul_job *job, group g, lane *scratch) {
    const int rows = (int)job->c.rows, cols = (int)job->c.cols;
    const int inner = clipped(job->a.cols, CHUNK);
    tile a = take_tile(&scratch, rows, inner), b = take_tile(&scratch, inner, cols);
    const tile sums = take_tile(&scratch, rows, cols);
    sum_tree *trees = (sum_tree *)scratch;
    for (int e = 0; e < rows * cols; e++)
        tree_clear(&trees[e]);
    for (int64_t chunk = 0; chunk < divide_up(job->a.cols, CHUNK); chunk++) {
        const operand a_part = shifted(job->a, chunk * CHUNK * job->a.col_stride);
        const operand b_part = shifted(job->b, chunk * CHUNK * job->b.row_stride);
        a.cols = b.rows = chunk_length(job, chunk);
        pack(a, &job->batch, &a_part, g);
        pack(b, &job->batch, &b_part, g);
        product(team_of_one(), sums, PRODUCT_SET, a, b);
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

typedef struct panel_scratch {
    lane b[CHUNK][PANEL_LANES];
    sum_tree trees[PANEL_ROWS][PANEL_LANES];
} panel_scratch;

INLINE void pack_panel(panel_scratch *scratch, const real *b, const operand *layout, int length,
                       int cols) {
    for (int l = 0; l < length; l++) {
        const real *row = b + l * layout->row_stride;
        if (cols == PANEL_COLS && layout->col_stride == 1) {
            memcpy(scratch->b[l], row, sizeof scratch->b[l]);
            continue;
        }
        memset(scratch->b[l], 0, sizeof scratch->b[l]);
        for (int j = 0; j < cols; j++)
            *position(scratch->b[l], j) = row[j * layout->col_stride];
    }
}

/* Adds one chunk to BLOCK_ROWS rows of the panel, from `row` on. */
INLINE void multiply_rows(panel_scratch *scratch, const real *a, const operand *layout, int row,
                          int rows, int64_t chunk, int length) {
    lane sums[BLOCK_ROWS][PANEL_LANES] = {0};
    for (int l = 0; l < length; l++) {
        for (int i = 0; i < BLOCK_ROWS; i++) {
            const lane factor = lane_set(
                a[at_most(row + i, rows - 1) * layout->row_stride + l * layout->col_stride]);
            for (int j = 0; j < PANEL_LANES; j++)
                sums[i][j] = lane_fma(factor, scratch->b[l][j], sums[i][j]);
        }
    }
    for (int i = 0; i < BLOCK_ROWS; i++)
        for (int j = 0; j < PANEL_LANES && row + i < rows; j++)
            tree_add(&scratch->trees[row + i][j], sums[i][j], chunk);
}

static void multiply_panel(const matmul_job *job, int64_t matrix, int64_t top, int64_t left,
                           panel_scratch *scratch) {
    const operand *a = &job->a, *b = &job->b, *c = &job->c;
    const int rows = clipped(c->rows - top, PANEL_ROWS), cols = clipped(c->cols - left, PANEL_COLS);
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < PANEL_LANES; j++)
            tree_clear(&scratch->trees[i][j]);
    for (int64_t chunk = 0; chunk < divide_up(a->cols, CHUNK); chunk++) {
        const int length = chunk_length(job, chunk);
        const real *a_part =
            matrix_at(&job->batch, a, matrix) + top * a->row_stride + chunk * CHUNK * a->col_stride;
        const real *b_part = matrix_at(&job->batch, b, matrix) + left * b->col_stride +
                             chunk * CHUNK * b->row_stride;
        pack_panel(scratch, b_part, b, length, cols);
        for (int row = 0; row < rows; row += BLOCK_ROWS)
            multiply_rows(scratch, a_part, a, row, rows, chunk, length);
    }
    real *out = matrix_at(&job->batch, c, matrix) + top * c->row_stride + left * c->col_stride;
    for (int i = 0; i < rows; i++) {
        lane totals[PANEL_LANES];
        for (int j = 0; j < PANEL_LANES; j++)
            totals[j] = tree_total(&scratch->trees[i][j]);
        for (int j = 0; j < cols; j++)
            out[i * c->row_stride + j * c->col_stride] = *position(totals, j);
    }
}

static void run_large(const void *argument, int64_t first, int64_t end, void *scratch) {
    const matmul_job *job = argument;
    const int64_t down = divide_up(job->c.rows, PANEL_ROWS);
    const int64_t across = divide_up(job->c.cols, PANEL_COLS);
    for (int64_t unit = first; unit < end; unit++)
        multiply_panel(job, unit / across / down, unit / across % down * PANEL_ROWS,
                       unit % across * PANEL_COLS, scratch);
}

bsvd_code KERNEL(matmul)(const matmul_job *job, int threads) {
    /* Lanes run along the rows of c, so those had better be long. */
    const bool flip = job->c.cols < PANEL_COLS && job->c.rows > job->c.cols;
    const matmul_job turned = flip ? matmul_transposed(job) : *job;
    const int64_t rows = turned.c.rows, cols = turned.c.cols;
    const int64_t steps = clipped(turned.a.cols, 1 << 30) + 4;
    parallel_work work = {.job = &turned};
    if (rows <= SMALL_SIDE && cols <= SMALL_SIDE && 2 * job->batch.count >= LANE_WIDTH) {
        const int64_t lanes =
            (rows + cols) * clipped(turned.a.cols, CHUNK) + (1 + TREE_LEVELS) * rows * cols;
        work.run = run_small;
        work.units = divide_up(job->batch.count, LANE_WIDTH);
        work.unit_cost = steps * (2 * rows * cols + 3 * (rows + cols) * LANE_WIDTH);
        work.scratch_bytes = (size_t)lanes * sizeof(lane);
    } else {
        work.run = run_large;
        work.units = job->batch.count * divide_up(rows, PANEL_ROWS) * divide_up(cols, PANEL_COLS);
        work.unit_cost = steps * (4 * clipped(rows, PANEL_ROWS) + PANEL_COLS);
        work.scratch_bytes = sizeof(panel_scratch);
    }
    return bsvd_run_parallel(&work, threads);
}
