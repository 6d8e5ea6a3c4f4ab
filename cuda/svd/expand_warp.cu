// The thin left factor of a tall matrix that fits in a warp's share of shared memory: the weights,
// the product and the signs of svd/tall.cu in one pass. A thread holds a few rows of Y in
// registers, so that each weight that it loads serves them all, and writes the result over them.
#include "cuda/io/per_team.cuh"
#include "cuda/io/piece.cuh"
#include "cuda/io/view.cuh"
#include "cuda/runtime/launchers.cuh"
#include "cuda/runtime/workspace.cuh"
#include "factor/sign.h"
#include "factor/tall_qr.h"

namespace PRECISION {
namespace {

struct expand_params {
    int64_t first_block;
    svd_task task;
    view v;
    team_layout teams;
    slot_tile y, top;
    int weights; // where they start in a slot; the padded top of Y follows
    staged_batch<2, 1> io;
};

// The top of Y is padded too, with reflectors that do nothing, so that all sizes are constants.
template <int COLS>
INLINE void find_weights(team_t team, tile y, tile of_r, real *padded, reals<COLS> *found) {
    const int n = y.cols;
    FOR_SHARE(j, team, COLS) {
        UNROLL
        for (int i = 0; i < COLS; i++)
            padded[i + j * COLS] = i < n && j < n ? AT(y, i, j) : 0;
    }
    team_sync(team);
    FOR_SHARE(j, team, n) {
        real top[COLS];
        reals<COLS> h;
        UNROLL
        for (int i = 0; i < COLS; i++)
            top[i] = i < n ? AT(of_r, i, j) : 0;
        expand_column({padded, COLS, COLS}, 0, top, h.at);
        found[j] = h;
        UNROLL
        for (int i = 0; i < COLS; i++)
            if (i < n)
                AT(y, i, j) = lane_canonical(top[i]);
    }
    team_sync(team);
}

template <int COLS, int ROWS>
INLINE void multiply_rows(team_t team, tile y, const reals<COLS> *all) {
    const int n = y.cols;
    for (int first = n + team.rank; first < y.rows; first += ROWS * team.size) {
        // A row past the end repeats the first. A column past the end has no weight.
        real held[ROWS][COLS], *rows[ROWS];
        UNROLL
        for (int r = 0; r < ROWS; r++) {
            rows[r] = &AT(y, first + r * team.size < y.rows ? first + r * team.size : first, 0);
            UNROLL
            for (int l = 0; l < COLS; l++)
                held[r][l] = rows[r][min(l, n - 1) * y.col_step];
        }
#pragma unroll 1
        for (int j = 0; j < n; j++) {
            const reals<COLS> h = all[j];
            UNROLL
            for (int r = 0; r < ROWS; r++)
                rows[r][j * y.col_step] = lane_canonical(chain_dot(held[r], h.at, 0, COLS, 1));
        }
    }
    team_sync(team);
}

template <int COLS, int ROWS>
__global__ void __launch_bounds__(WARP)
    expand_warp_kernel(const __grid_constant__ expand_params p) {
    const warp_share share = share_of(p.io, p.first_block);
    stage<LOAD>(p.io.inputs, p.io.batch, share);
    const membership me = join_team(p.teams, share);
    const tile y = tile_in(me, p.y);
    const int n = y.cols;
    auto *found = (reals<COLS> *)(me.slot + p.weights);
    find_weights(me.team, y, tile_in(me, p.top), (real *)(found + n), found);
    multiply_rows<COLS, ROWS>(me.team, y, found);
    FOR_SHARE(j, me.team, p.task.wide ? n : 0) {
        if (sign_of_largest(column_of(y, j), y.rows, p.task.input_type) > 0)
            continue;
        apply_sign(-1, column_of(y, j), y.rows);
        const int64_t v = p.v.start(share.first + me.matrix);
        for (int i = 0; i < n; i++)
            p.v.set_from(v, i, j, lane_canonical(-p.v.get_from(v, i, j)));
    }
    stage<STORE>(p.io.outputs, p.io.batch, share);
}

} // namespace

cudaError_t expand_in_warps(const svd_job &job, const qr_arrays &arrays, cudaStream_t stream) {
    const int m = (int)job.a.rows, n = (int)job.a.cols;
    expand_params p = {};
    p.task = job.task;
    p.v = view_of(job.v, job.batch);
    p.y = add_tile(p.teams, m, n);
    p.teams.slot_reals = (int)arrays.y_stride;
    const kernel_class chosen = expand_class(m, n, sizeof(real));
    p.weights = p.teams.slot_reals;
    p.teams.slot_reals +=
        (int)divide_up(chosen.cols, VECTOR) * VECTOR * n + chosen.cols * chosen.cols;
    p.top = add_tile(p.teams, n, n);
    form_teams(p.io, p.teams, job.batch, nullptr, n, 1, 1);
    p.teams.slot_reals = (int)divide_up(p.teams.slot_reals, VECTOR) * VECTOR;
    p.io.warp_reals = p.io.matrices * p.teams.slot_reals;
    const auto plan = [&](const operand &x, slot_tile where) {
        return plan_in_slot(x, job.batch, where, p.teams, p.io.matrices);
    };
    p.io.inputs[0] = plan(dense_operand(arrays.y, job.batch, arrays.y_stride, 1), p.y);
    p.io.inputs[1] = plan(dense_operand(arrays.r, job.batch, n, n), p.top);
    p.io.outputs[0] = plan(job.w, p.y);
    const auto kernel = kernel_of<expand_params, EXPAND_WARP>(
        chosen, [](auto c) { return expand_warp_kernel<c.COLS, c.ROWS>; });
    return launch_warps(kernel, p, 1, stream);
}

} // namespace PRECISION
