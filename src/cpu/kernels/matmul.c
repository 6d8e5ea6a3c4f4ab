/* The matrix product on the CPU. A lane holds one entry from each of several small products, or
 * else several entries from one row of a large one. Both add in the order of core/sum.h. */
#include "core/product.h"
#include "core/sum.h"
#include "cpu/kernels.h"
#include "cpu/kernels/pack.h"
#include "cpu/kernels/scratch.h"
#include "cpu/parallel.h"

/* A unit of a large product is a panel of c. A small product is no larger than SMALL_SIDE. */
enum { PANEL_ROWS = 64, PANEL_LANES = 2, PANEL_COLS = PANEL_LANES * LANE_WIDTH, SMALL_SIDE = 8 };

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
    real a[PANEL_ROWS][CHUNK]; /* used only to widen 16-bit elements */
} panel_scratch;

/* A part of one matrix, as an operand of its own. */
INLINE operand part_of(const matmul_job *job, const operand *x, int64_t matrix, int64_t first_row,
                       int64_t first_col, int rows, int cols) {
    const int64_t offset = matrix_offset(&job->batch, x, matrix) + first_row * x->row_stride +
                           first_col * x->col_stride;
    operand part = *x;
    part.data = (char *)x->data + offset * element_size(x->dtype);
    part.rows = rows;
    part.cols = cols;
    return part;
}

INLINE void read_row(real *into, const operand *x, int64_t i) {
    if (!is_half(x->dtype) && x->col_stride == 1 && x->cols == PANEL_COLS)
        memcpy(into, (const real *)x->data + i * x->row_stride, PANEL_COLS * sizeof(real));
    else
        for (int64_t j = 0; j < x->cols; j++)
            into[j] = load_element(x->data, x->dtype, i * x->row_stride + j * x->col_stride);
}

static operand widened(panel_scratch *scratch, operand a) {
    for (int64_t i = 0; i < a.rows; i++)
        read_row(scratch->a[i], &a, i);
    return (operand){scratch->a, REAL_DTYPE, a.rows, a.cols, CHUNK, 1, {0}};
}

/* Adds one chunk to BLOCK_ROWS rows of the panel, from `row` on. */
INLINE void multiply_rows(panel_scratch *scratch, const operand *a, idx row, int64_t chunk) {
    lane sums[BLOCK_ROWS][PANEL_LANES] = {0};
    for (idx l = 0; l < a->cols; l++) {
        const real *column = (const real *)a->data + l * a->col_stride;
        for (int i = 0; i < BLOCK_ROWS; i++) {
            const lane factor = lane_set(column[at_most(row + i, a->rows - 1) * a->row_stride]);
            for (int j = 0; j < PANEL_LANES; j++)
                sums[i][j] = lane_fma(factor, scratch->b[l][j], sums[i][j]);
        }
    }
    for (int i = 0; i < BLOCK_ROWS; i++)
        for (int j = 0; j < PANEL_LANES && row + i < a->rows; j++)
            tree_add(&scratch->trees[row + i][j], sums[i][j], chunk);
}

static void multiply_panel(const matmul_job *job, int64_t matrix, int64_t top, int64_t left,
                           panel_scratch *scratch) {
    const int rows = clipped(job->c.rows - top, PANEL_ROWS);
    const int cols = clipped(job->c.cols - left, PANEL_COLS);
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < PANEL_LANES; j++)
            tree_clear(&scratch->trees[i][j]);
    if (cols < PANEL_COLS)
        memset(scratch->b, 0, (size_t)clipped(job->a.cols, CHUNK) * sizeof scratch->b[0]);
    for (int64_t chunk = 0; chunk < divide_up(job->a.cols, CHUNK); chunk++) {
        const int length = chunk_length(job, chunk);
        operand a = part_of(job, &job->a, matrix, top, chunk * CHUNK, rows, length);
        const operand b = part_of(job, &job->b, matrix, chunk * CHUNK, left, length, cols);
        if (is_half(a.dtype))
            a = widened(scratch, a);
        for (int l = 0; l < length; l++)
            read_row(position(scratch->b[l], 0), &b, l);
        for (idx row = 0; row < rows; row += BLOCK_ROWS)
            multiply_rows(scratch, &a, row, chunk);
    }
    const operand c = part_of(job, &job->c, matrix, top, left, rows, cols);
    for (int i = 0; i < rows; i++) {
        lane totals[PANEL_LANES] = {0};
        for (int j = 0; j < PANEL_LANES; j++)
            totals[j] = tree_total(&scratch->trees[i][j]);
        for (int j = 0; j < cols; j++)
            store_element(c.data, c.dtype, i * c.row_stride + j * c.col_stride,
                          *position(totals, j));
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
