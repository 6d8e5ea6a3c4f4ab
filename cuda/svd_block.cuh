// The SVD of a matrix with more than WARP_SIDE columns, by one block: everything but the QR and
// the sweeps, which svd_block.cu does in registers and svd_general.cu in memory. See
// core/precondition.h.
#ifndef BSVD_CUDA_SVD_BLOCK_CUH
#define BSVD_CUDA_SVD_BLOCK_CUH

#include "core/factors.h"
#include "core/precondition.h"
#include "launchers.cuh"
#include "reduce.cuh"
#include "view.cuh"

namespace PRECISION {

struct block_params {
    int64_t first_block;
    svd_task task;
    view a, w, s, v;
    const real *outer_largest;
    int32_t *status;
    large_tiles tiles;
};

inline block_params block_params_of(const svd_job &job, const large_tiles &tiles) {
    return {0,
            job.task,
            view_of(job.a, job.batch),
            view_of(job.w, job.batch),
            view_of(job.s, job.batch),
            view_of(job.v, job.batch),
            (const real *)job.outer_largest,
            job.status,
            tiles};
}

// The shared memory that does not depend on where the tiles are.
template <int MOST_ROWS, int MOST_COLS>
struct block_vectors {
    real values[MOST_COLS], scratch[2 * MOST_ROWS];
    int order[MOST_COLS];
};

// Visits the entries of a tile in the order that they have in the operand.
template <typename Visit>
INLINE void for_entries(team crew, tile t, const operand &x, Visit visit) {
    const bool by_columns = rows_are_inner(x);
    const int inner = max(by_columns ? t.rows : t.cols, 1);
    const int more_lines = crew.size / inner, more_along = crew.size % inner;
    int line = crew.rank / inner, along = crew.rank % inner;
#pragma unroll 4
    FOR_SHARE(e, crew, t.rows * t.cols) {
        visit(by_columns ? along : line, by_columns ? line : along);
        along += more_along;
        line += more_lines + (along >= inner);
        along -= along >= inner ? inner : 0;
    }
}

OUTLINE void store_tile(team crew, tile from, const view &into, int64_t matrix, int first_row,
                        int first_col) {
    const int64_t start = into.start(matrix);
    if (into.x.data)
        for_entries(crew, from, into.x, [&](int i, int j) {
            into.set_from(start, first_row + i, first_col + j, AT(from, i, j));
        });
    team_sync(crew);
}

INLINE input_traits load_and_scale(team crew, tile into, const view &from, int64_t matrix) {
    const int64_t start = from.start(matrix);
    survey seen = survey_start();
    for_entries(crew, into, from.x, [&](int i, int j) {
        const real entry = from.get_from(start, i, j);
        survey_column(&seen, &entry, 1);
        AT(into, i, j) = entry;
    });
    const input_traits input = survey_result(team_survey(crew, seen), (int)from.x.cols);
    for_entries(crew, into, from.x,
                [&](int i, int j) { scale_column(input.scale, &AT(into, i, j), 1); });
    team_sync(crew);
    return input;
}

// There is no room for copies of the factors, so this finds the determinants after they are stored,
// and stores their last columns again.
INLINE void store_as_rotations(team crew, const svd_state &st, const block_params &p,
                               int64_t matrix) {
    const int n = st.v.cols;
    const tile last_w = tile_part(st.w, 0, n - 1, n, 1), last_v = tile_part(st.v, 0, n - 1, n, 1);
    const tile saved_w = tile_of(st.scratch, n, 1, n), saved_v = tile_of(st.scratch + n, n, 1, n);
    tile_copy(crew, saved_w, last_w);
    tile_copy(crew, saved_v, last_v);
    const real of_w = orientation(crew, st.w), of_v = orientation(crew, st.v);
    tile_copy(crew, last_w, saved_w);
    tile_copy(crew, last_v, saved_v);
    make_rotations(crew, &st, of_w, of_v);
    store_tile(crew, last_w, p.v, matrix, 0, n - 1);
    store_tile(crew, last_v, p.w, matrix, 0, n - 1);
    store_tile(crew, tile_of(st.values + n - 1, 1, 1, 1), p.s, matrix, n - 1, 0);
}

// `left` is m x n, and has room to grow to a full factor, if need be over `right`, which is n x n.
// `left` may be the very memory of `a` and `w`, and `right` may lie in it. `orthogonalise` takes
// the state and the task from the scaled A to sorted columns and a polished `v`.
template <typename Vectors, typename Steps>
INLINE void decompose_in_block(team crew, const block_params &p, int64_t matrix, tile left,
                               tile right, Vectors &vectors, Steps orthogonalise) {
    const int n = right.cols;
    svd_task mirrored = task_mirrored(p.task);
    mirrored.is_signed = false;
    svd_state st;
    st.w = right;
    st.v = left;
    st.values = vectors.values;
    st.scratch = vectors.scratch;
    st.outer_largest = p.outer_largest ? p.outer_largest + matrix : nullptr;
    st.true_rows = n;
    st.input = load_and_scale(crew, left, p.a, matrix);
    if (st.input.not_finite)
        tile_spoil(crew, right, true);
    team_sync(crew);
    orthogonalise(st, mirrored);
    const real status = finish_polished(crew, &st, &mirrored);
    if (p.status && crew.rank == 0)
        p.status[matrix] = (int32_t)status;

    store_tile(crew, right, p.v, matrix, 0, 0);
    store_tile(crew, tile_of(st.values, n, 1, n), p.s, matrix, 0, 0);
    left.cols = (int)p.w.x.cols;
    add_extra_columns(crew, left, n, &p.task, st.input.not_finite, st.scratch);
    store_tile(crew, left, p.w, matrix, 0, 0);
    if (p.task.is_signed && !st.input.not_finite)
        store_as_rotations(crew, st, p, matrix);
}

} // namespace PRECISION

#endif
