/* The SVD of a tall matrix on the CPU: QR, the SVD of R, and then the left vectors. */
#include <string.h>

#include "cpu/kernels/decompose.h"
#include "cpu/kernels/scratch.h"
#include "factor/graded.h"
#include "factor/product.h"
#include "factor/sign.h"

void KERNEL(start_tall)(tall_state *st, lane *scratch, idx m, tile v, lane *values,
                        const across_kernels *across) {
    const idx n = v.cols;
    st->across = LANE_WIDTH == 1 && n > 0 ? across : NULL;
    if (st->across)
        scratch += -(uintptr_t)scratch / sizeof(lane) % MOST_POSITIONS;
    st->a = take_tile(&scratch, st->across ? tall_pitch(m) : m, n);
    st->q = (reflectors){st->a.data, st->a.rows, (int)n};
    st->a.rows = m;
    st->weights = take_tile(&scratch, n, st->across ? 2 * VECTORS_AT_ONCE : 1).data;
    st->pivot_rows = take_tile(&scratch, n, n);
    st->small.w = take_tile(&scratch, n, n);
    st->small.v = v;
    st->small.values = values;
    st->small.scratch = scratch;
    st->small.outer_largest = &st->largest;
}

INLINE bool goes_across(const tall_state *st) { return LANE_WIDTH == 1 && st->across; }

INLINE tall_matrix matrix_of(const tall_state *st) {
    return (tall_matrix){(real *)st->q.y, st->a.rows, st->q.count, st->q.pitch};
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
    const reflectors q = st->q;
    for (int j = 0; goes_across(st) && j < q.count; j++)
        memset(&Y_AT(q, st->a.rows, j), 0, (size_t)(q.pitch - st->a.rows) * sizeof(lane));
    st->largest = largest_of(q.y, q.pitch * q.count);
    for (int j = 0; j < q.count; j++)
        scale_column(qr_scaling(st->largest), &Y_AT(q, 0, j), st->a.rows);
}

/* Applies reflector k - 1, if there is one, to a column from k on. */
INLINE void reflect_column(const tall_state *st, int k, int j) {
    if (k == 0)
        return;
    const lane *__restrict y = &Y_AT(st->q, 0, k - 1), weight = st->weights[j];
    lane *__restrict column = &Y_AT(st->q, 0, j);
    for (idx i = k, m = st->a.rows; i < m; i++)
        column[i] = reflect_entry(column[i], y[i], weight);
}

/* Each column takes a reflector in the pass that finds its dot product for the next. Above row k,
 * the columns from k on hold nothing that is needed. */
static void factorise(const tall_state *st, lookahead *ahead) {
    const reflectors q = st->q;
    const tall_matrix a = matrix_of(st);
    const bool is_long = goes_across(st) && chains_for(a.rows) >= MOST_POSITIONS;
    for (int k = 0; k < q.count; k++) {
        lane *below = &Y_AT(q, 0, k);
        reflect_column(st, k, k);
        const lane corner = below[k];
        memset(below, 0, (size_t)(k + 1) * sizeof(lane));
        if (is_long)
            st->across->reflect(&a, k, (real *)st->weights, ahead);
        for (int j = 0; !is_long && j < q.count; j++) {
            if (j > k)
                reflect_column(st, k, j);
            st->weights[j] = column_dot(below, &Y_AT(q, 0, j), a.rows);
        }
        below[k] = corner;
        make_reflector(team_of_one(), q, k, st->weights, st->small.w.data);
        const lane inverse = st->weights[k];
        for (idx i = k + 1; i < a.rows; i++)
            below[i] = below[i] * inverse;
    }
}

lane KERNEL(decompose_tall)(tall_state *st, const svd_task *task, thread_resources resources) {
    const svd_task small_task = task_for_r(*task);
    lane status;
    scale_input(st);
    const mask graded = eliminate_if_graded(team_of_one(), st->a, st->pivot_rows, st->weights,
                                            st->small.scratch, can_be_graded(st->largest));
    factorise(st, resources.ahead);
    if (mask_any(graded))
        restore_scales(team_of_one(), st->small.w, st->pivot_rows, graded);
    st->largest = marked_if_graded(st->largest, graded);
    KERNEL(decompose)(&st->small, 1, &small_task, resources, &status);
    return status;
}

/* Column j of the left factor, but for its sign. */
static void expand_alone(const tall_state *st, idx j, idx full, lane *column) {
    const reflectors q = st->q;
    const idx m = st->a.rows, n = q.count;
    if (j < n)
        memcpy(column, column_of(st->small.w, j), (size_t)n * sizeof(lane));
    expand_column(q, full, column, st->weights);
    for (idx i = 0; i < n; i++)
        column[i] = lane_canonical(column[i]);
    for (idx i = n; i < m; i++)
        column[i] = lane_canonical(expanded_entry(q, i, full, st->weights));
}

static void give_sign(const tall_state *st, const svd_task *task, idx j, lane *column) {
    const idx m = st->a.rows, n = st->q.count;
    const lane sign = task->wide ? sign_of_largest(column, m, task->input_type) : lane_one();
    for (idx i = 0; task->wide && i < m; i++)
        column[i] = lane_canonical(column[i] * sign);
    for (idx i = 0; j < n && i < n; i++)
        AT(st->small.v, i, j) = lane_canonical(AT(st->small.v, i, j) * sign);
}

void KERNEL(left_vectors)(const tall_state *st, const svd_task *task, idx first, tile into) {
    const tall_matrix q = matrix_of(st);
    const idx m = q.rows, n = q.cols, end = first + into.cols;
    for (idx j = first, count = 1; j < end; j += count) {
        const idx full = full_column(task, j, m, n);
        lane *column = column_of(into, j - first);
        if (goes_across(st)) {
            count = at_most(VECTORS_AT_ONCE, (j < n ? at_most(n, end) : end) - j);
            st->across->expand(&q, (const real *)st->small.w.data, full,
                               (tall_matrix){(real *)column, m, count, into.col_step}, st->weights);
        } else {
            expand_alone(st, j, full, column);
        }
        for (idx c = 0; c < count; c++)
            give_sign(st, task, j + c, column_of(into, j + c - first));
    }
}
