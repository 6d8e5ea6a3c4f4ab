/* The SVD of a tall matrix on the CPU: QR, the SVD of R, and then the left vectors, one by one. */
#include <string.h>

#include "core/graded.h"
#include "core/product.h"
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

#ifdef BSVD_LANE_IS_SCALAR
/* Magnitudes order as their bits do, with NaN last. The compiler vectorises that. */
static lane largest_of(const lane *x, idx count) {
    typedef BY_PRECISION(int32_t, int64_t) word;
    word largest = 0;
    for (idx i = 0; i < count; i++) {
        const word size = (word)bits_of(lane_abs(x[i]));
        largest = size > largest ? size : largest;
    }
    return largest < (word)bits_of(REAL_INF) ? lane_of((real_bits)largest) : REAL_INF;
}
#else
static lane largest_of(const lane *x, idx count) {
    survey seen = survey_start();
    survey_column(&seen, x, count);
    return largest_or_infinity(seen);
}
#endif

static void scale_input(tall_state *st) {
    const idx entries = st->q.pitch * st->q.count;
    st->largest = largest_of(st->q.y, entries);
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

enum { ROWS_AT_ONCE = 128 / sizeof(real) };

/* As expanded_entry, for neighbouring rows, which the compiler can put side by side. */
static void expand_rows(reflectors q, idx first, idx j, const lane *h, lane *column) {
    lane totals[ROWS_AT_ONCE] = {0};
    for (idx chunk = 0; chunk < q.count; chunk += CHUNK) {
        lane sums[ROWS_AT_ONCE] = {0};
        for (idx l = chunk; l < chunk + CHUNK && l < q.count; l++) {
            const lane *y = &Y_AT(q, first, l);
            for (int r = 0; r < ROWS_AT_ONCE; r++)
                sums[r] = lane_fma(y[r], h[l], sums[r]);
        }
        for (int r = 0; r < ROWS_AT_ONCE; r++)
            totals[r] = totals[r] + sums[r];
    }
    memcpy(column + first, totals, sizeof totals);
    if (j >= first && j < first + ROWS_AT_ONCE)
        column[j] = column[j] + lane_one();
}

void KERNEL(left_vector)(const tall_state *st, const svd_task *task, idx j, lane *column) {
    const reflectors q = st->q;
    lane *weights = st->weights;
    const idx m = q.pitch, n = q.count, full = full_column(task, j, m, n);
    if (j < n)
        memcpy(column, column_of(st->small.w, j), (size_t)n * sizeof(lane));
    expand_column(q, full, column, weights);
    if (LANE_WIDTH == 1 && m - n >= ROWS_AT_ONCE)
        for (idx i = n; i < m; i += ROWS_AT_ONCE)
            expand_rows(q, at_most(i, m - ROWS_AT_ONCE), full, weights, column);
    else
        for (idx i = n; i < m; i++)
            column[i] = expanded_entry(q, i, full, weights);
    const lane sign = task->wide ? leading_sign(column, m, task->input_type) : lane_one();
    for (idx i = 0; i < m; i++)
        column[i] = lane_canonical(column[i] * sign);
    for (idx i = 0; j < n && i < n; i++)
        AT(st->small.v, i, j) = lane_canonical(AT(st->small.v, i, j) * sign);
}
