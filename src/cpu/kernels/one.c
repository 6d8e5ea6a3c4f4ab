/* A batch of one 3x3 matrix, with a copy in every position of a lane. Its time is the latency of
 * its rotations, so it stays in registers and takes none of a batch's machinery. */
#define BSVD_FIXED_SIZES
#include "cpu/float_mode.h"
#include "cpu/kernels/decompose.h"
#include "cpu/kernels/pack.h"
#include "factor/factors.h"
#include "factor/jacobi.h"

enum { SIDE = 3, SEATS = 4 };

/* Unlike a group, one matrix often has a pair that it can skip. */
INLINE void rotate_if_skew(const svd_state *st, idx x, idx y, lane floor, progress *sweep) {
    lane *wx = column_of(st->w, x), *wy = column_of(st->w, y);
    const lane dot = column_dot(wx, wy, SIDE);
    if (!mask_any(is_skew(rough_cosine(dot, st->values[x], st->values[y]))))
        return;
    const rotation turn =
        plan_rotation(dot, &st->values[x], &st->values[y], floor, LONGER_ANYWHERE, sweep);
    rotate_columns(turn, false, wx, wy, SIDE);
    rotate_columns(turn, false, column_of(st->v, x), column_of(st->v, y), SIDE);
}

INLINE void sweep_one(svd_state *st) {
    measure_columns(st);
    const lane floor = open_sweep(st);
    progress sweep = progress_start();
    UNROLL
    for (idx step = 0; step < SEATS; step++) {
        UNROLL
        for (idx seat = step % 2; seat + 1 < SEATS; seat += 2) {
            const idx y = column_at(seat + 1, step, SEATS);
            if (y < SIDE)
                rotate_if_skew(st, column_at(seat, step, SEATS), y, floor, &sweep);
        }
    }
    st->unsettled = unsettled(sweep);
}

INLINE void write_first(tile from, operand x) {
    if (!x.data)
        return;
    UNROLL
    for (idx j = 0; j < from.cols; j++) {
        UNROLL
        for (idx i = 0; i < from.rows; i++)
            ((real *)x.data)[i * x.row_stride + j * x.col_stride] = AT(from, i, j)[0];
    }
}

/* Out of line, so that no arithmetic can move past a change of mode. */
OUTLINE void decompose_one(const svd_job *job) {
    lane w[SIDE * SIDE], v[SIDE * SIDE], values[SIDE], scratch[SIDE * SIDE];
    svd_state st;
    st.w = tile_of(w, SIDE, SIDE, SIDE);
    st.v = tile_of(v, SIDE, SIDE, SIDE);
    st.values = values;
    st.scratch = scratch;
    st.outer_largest = NULL;
    st.true_rows = SIDE;
    svd_task task = job->task;
    task.wide = false; /* for the compiler to see */
    task.input_type = task.values_type = REAL_DTYPE;

    spread_matrix(st.w, &job->a, 0, REAL_DTYPE);
    survey_and_scale(&st, st.w);
    set_identity(st.v);
    for (int sweep = 0; mask_any(st.unsettled) && sweep < task.max_sweeps; sweep++)
        sweep_one(&st);
    sort_columns(&st, &task);
    const lane status = finish_factors(team_of_one(), &st, &task);
    write_first(st.w, job->w);
    write_first(tile_of(values, SIDE, 1, SIDE), job->s);
    write_first(st.v, job->v);
    if (job->status)
        *job->status = (int32_t)status[0];
}

void KERNEL(svd_of_one)(const svd_job *job) {
    const float_mode saved = float_mode_enter();
    decompose_one(job);
    float_mode_leave(saved);
}
