/* The SVD of a tall matrix on the CPU: QR, the SVD of R, and then the left vectors, one by one. */
#include <string.h>

#include "core/graded.h"
#include "core/sign.h"
#include "cpu/kernels/decompose.h"
#include "cpu/kernels/scratch.h"

void KERNEL(start_tall)(tall_state *st, lane *scratch, idx m, tile v, lane *values) {
    const idx n = v.cols;
    st->a = take_tile(&scratch, m, n);
    st->q = (reflectors){st->a.data, m, (int)n};
    st->column = take_tile(&scratch, m, 1).data;
    st->weights = take_tile(&scratch, n, 1).data;
    st->pivot_rows = take_tile(&scratch, n, n);
    st->small.w = take_tile(&scratch, n, n);
    st->small.v = v;
    st->small.values = values;
    st->small.scratch = scratch;
    st->small.outer_largest = &st->largest;
}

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

lane KERNEL(decompose_tall)(tall_state *st, const svd_task *task, assistance help) {
    const svd_task small_task = task_for_r(*task);
    lane status;
    scale_input(st);
    const mask graded =
        can_be_graded(st->largest) & is_graded(team_of_one(), st->a, st->a.rows, st->a.cols);
    if (mask_any(graded))
        eliminate(team_of_one(), st->a, st->pivot_rows, st->small.scratch, graded);
    factorise(st);
    if (mask_any(graded))
        restore_scales(team_of_one(), st->small.w, st->pivot_rows, graded);
    st->largest = marked_if_graded(st->largest, graded);
    KERNEL(decompose)(&st->small, 1, &small_task, help, &status);
    return status;
}

void KERNEL(left_vector)(const tall_state *st, const svd_task *task, idx j, lane *column) {
    const reflectors q = st->q;
    lane *weights = st->weights;
    const idx m = q.pitch, n = q.count, full = full_column(task, j, m, n);
    if (j < n)
        memcpy(column, column_of(st->small.w, j), (size_t)n * sizeof(lane));
    expand_column(q, full, column, weights);
    for (idx i = n; i < m; i++)
        column[i] = expanded_entry(q, i, full, weights);
    const lane sign = task->wide ? leading_sign(column, m, task->input_type) : lane_one();
    for (idx i = 0; i < m; i++)
        column[i] = lane_canonical(column[i] * sign);
    for (idx i = 0; j < n && i < n; i++)
        AT(st->small.v, i, j) = lane_canonical(AT(st->small.v, i, j) * sign);
}
