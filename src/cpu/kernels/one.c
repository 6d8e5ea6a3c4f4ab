/* A batch of one 3x3 matrix, with a copy in every position of a lane. Its time is the latency of
 * its rotations, so it stays in registers and takes none of a batch's machinery. */
#include "cpu/float_mode.h"
#include "cpu/kernels/decompose.h"
#include "cpu/kernels/pack.h"
#include "factor/factors.h"
#include "factor/jacobi.h"

enum { SIDE = 3 };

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
    task.needs_v = true;
    task.input_type = task.values_type = REAL_DTYPE;

    spread_matrix(st.w, &job->a, 0, REAL_DTYPE);
    jacobi(&st, &task);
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
