/* The SVD of a tall matrix on the CPU: QR, the SVD of R, and then the left vectors, one by one. */
#include "core/factors.h"
#include "core/jacobi.h"
#include "core/qr.h"
#include "cpu/kernels.h"
#include "cpu/kernels/large.h"
#include "cpu/kernels/pack.h"
#include "cpu/parallel.h"

typedef struct tall_state {
    svd_state small;
    lane largest;
    reflectors q;
    lane *column;  /* m lanes */
    lane *weights; /* n lanes */
} tall_state;

static void scale_input(tall_state *st) {
    const idx entries = st->q.pitch * st->q.count;
    survey seen = survey_start();
    survey_column(&seen, st->q.y, entries);
    st->largest = largest_or_infinity(seen);
    scale_column(qr_scaling(st->largest), st->q.y, entries);
}

static void factorise(const tall_state *st) {
    const reflectors q = st->q;
    const idx m = q.pitch;
    lane *__restrict below = st->column;
    for (int k = 0; k < q.count; k++) {
        memset(below, 0, (size_t)(k + 1) * sizeof(lane));
        memcpy(below + k + 1, &Y_AT(q, k + 1, k), (size_t)(m - k - 1) * sizeof(lane));
        for (int j = 0; j < q.count; j++)
            st->weights[j] = column_dot(below, &Y_AT(q, 0, j), m);
        make_reflector(team_of_one(), q, k, st->weights, st->small.w.data);
        for (int j = k; j < q.count; j++) {
            const lane weight = st->weights[j];
            lane *__restrict column = &Y_AT(q, 0, j);
            if (j == k)
                for (idx i = k + 1; i < m; i++)
                    column[i] = below[i] = below[i] * weight;
            else
                for (idx i = k + 1; i < m; i++)
                    column[i] = reflect_entry(column[i], below[i], weight);
        }
    }
}

static lane decompose_r(svd_state *st, const svd_task *task) {
    if (is_large(st->v.cols))
        return KERNEL(decompose_large)(st, task);
    jacobi(st, 1, task);
    return finish_factors(gangs_of_one(team_of_one()), st, task);
}

/* Also gives the matching column of V its sign, if the signs come from here. */
static void write_left_vector(const svd_job *job, const tall_state *st, idx j, group g) {
    const idx m = st->q.pitch, n = st->q.count;
    lane *column = st->column;
    if (j < n)
        memcpy(column, column_of(st->small.w, j), (size_t)n * sizeof(lane));
    expand_column(st->q, j, column, st->weights);
    for (idx i = n; i < m; i++)
        column[i] = expanded_entry(st->q, i, j, st->weights);
    const lane sign = job->task.wide ? leading_sign(column, m, job->task.input_type) : lane_one();
    for (idx i = 0; i < m; i++)
        column[i] = lane_canonical(column[i] * sign);
    for (idx i = 0; j < n && i < n; i++)
        AT(st->small.v, i, j) = lane_canonical(AT(st->small.v, i, j) * sign);
    const operand out = operand_part(job->w, 0, j, m, 1);
    unpack(tile_of(column, m, 1, m), &job->batch, &out, g);
}

static void run(const void *argument, int64_t first, int64_t end, void *scratch) {
    const svd_job *job = argument;
    const svd_task small_task = task_for_r(job->task);
    const idx m = job->a.rows, n = job->a.cols;
    lane *next = scratch;
    tall_state st;
    const tile a = take_tile(&next, m, n), values = take_tile(&next, n, 1);
    st.q = (reflectors){a.data, m, (int)n};
    st.column = take_tile(&next, m, 1).data;
    st.weights = take_tile(&next, n, 1).data;
    st.small.w = take_tile(&next, n, n);
    st.small.v = take_tile(&next, n, n);
    st.small.values = values.data;
    st.small.scratch = next;
    st.small.outer_largest = &st.largest;
    st.small.true_rows = n;
    for (int64_t index = first; index < end; index++) {
        const group g = group_at(&job->batch, index);
        pack(a, &job->batch, &job->a, g);
        scale_input(&st);
        factorise(&st);
        unpack_status(decompose_r(&st.small, &small_task), job->status, g);
        for (idx j = 0; job->task.needs_w && j < job->w.cols; j++)
            write_left_vector(job, &st, j, g);
        unpack(values, &job->batch, &job->s, g);
        unpack(st.small.v, &job->batch, &job->v, g);
    }
}

bsvd_code KERNEL(tall_svd)(const svd_job *job, int threads) {
    const int64_t m = job->a.rows, n = job->a.cols;
    const int64_t lanes = (m + 2 * n + 2) * n + m + svd_scratch_size(n, false);
    const int64_t cols = job->w.cols < 1024 ? job->w.cols : 1024;
    const parallel_work work = {.run = run,
                                .job = job,
                                .units = divide_up(job->batch.count, LANE_WIDTH),
                                .unit_cost = 40 * n * n * (n + 4) + (m < 1 << 20 ? m : 1 << 20) *
                                                                        cols *
                                                                        (8 * n + 6 * LANE_WIDTH),
                                .scratch_bytes = bytes_of_lanes(lanes)};
    return bsvd_run_parallel(&work, threads);
}
