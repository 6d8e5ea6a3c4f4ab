// The thin SVD of a tall matrix of a few columns, fused, so that each byte moves once. A thread
// holds the rows of one chain in registers, from the QR to the left vectors. R is so small that all
// threads of a team simply repeat its SVD.
#include "cuda/io/per_thread.cuh"
#include "cuda/runtime/launchers.cuh"
#include "cuda/svd/argmax.cuh"
#include "factor/factors.h"
#include "factor/graded.h"
#include "factor/jacobi.h"
#include "factor/tall_qr.h"

namespace PRECISION {
namespace {

// A block copies its matrices together, to move whole sectors also where the batch is innermost.
constexpr int MOST_COLS = 4, THREADS = BY_PRECISION(4, 2) * WARP;

struct slim_params {
    int64_t first_block;
    int rows, chain_shift;
    bool wide;
    svd_task task; // for R
    real *largest;
    staged_batch<1, 3> io;
};

// Row r of `own` is row rank + r size of the matrix. `q` gets the first rows of factor/tall_qr.h's
// array.
INLINE void factorise_in_registers(team_t team, tile own, reflectors q, real *r) {
    UNROLL
    for (int k = 0; k < q.count; k++) {
        real dots[MOST_COLS];
        UNROLL
        for (int j = 0; j < q.count; j++)
            Y_AT(q, k, j) = shuffle(AT(own, 0, j), k, team.size);
        AT(own, 0, k) = team.rank > k ? AT(own, 0, k) : 0;
        UNROLL
        for (int j = 0; j < q.count; j++)
            dots[j] =
                add_neighbours(chain_dot(column_of(own, k), column_of(own, j), 0, CHAIN_ROWS, 1),
                               team.size, WHOLE_WARP);
        make_reflector(team_of_one(), q, k, dots, r);
        UNROLL
        for (int i = 0; i < CHAIN_ROWS; i++) {
            AT(own, i, k) = AT(own, i, k) * dots[k];
            UNROLL
            for (int j = k + 1; j < q.count; j++)
                AT(own, i, j) = reflect_entry(AT(own, i, j), AT(own, i, k), dots[j]);
        }
    }
}

// Turns the reflectors in `own` into the left vectors, given those of R, which it destroys.
INLINE void expand_in_registers(team_t team, tile own, reflectors q, tile of_r) {
    real h[MOST_COLS][MOST_COLS];
    UNROLL
    for (int j = 0; j < q.count; j++)
        expand_column(q, j, column_of(of_r, j), h[j]);
    UNROLL
    for (int i = 0; i < CHAIN_ROWS; i++) {
        real row[MOST_COLS];
        UNROLL
        for (int j = 0; j < q.count; j++)
            row[j] = inner_sum(&AT(own, i, 0), own.col_step, h[j], 1, q.count);
        UNROLL
        for (int j = 0; j < q.count; j++) {
            UNROLL
            for (int top = 0; i == 0 && top < q.count; top++)
                row[j] = team.rank == top ? AT(of_r, top, j) : row[j];
            AT(own, i, j) = row[j];
        }
    }
}

INLINE real sign_of_column(team_t team, const real *part, bsvd_dtype type) {
    indexed_entry best = {first_largest(part, CHAIN_ROWS, type), 0};
    int place = 0;
    UNROLL
    for (int i = CHAIN_ROWS - 1; i >= 0; i--)
        place = part[i] == best.entry ? i : place;
    best.row = team.rank + place * team.size;
    return sign_of(largest_entry_in_warp(best, team.size, type).entry);
}

// visit(own entry, shared entry) for the rows that there are. Half of a chain's always are.
template <typename Visit>
INLINE void for_own_rows(team_t team, tile own, tile shared, int rows, Visit visit) {
    UNROLL
    for (int i = 0; i < CHAIN_ROWS; i++) {
        const int row = team.rank + i * team.size;
        UNROLL
        for (int j = 0; j < own.cols; j++)
            if (i < CHAIN_ROWS / 2 || row < rows)
                visit(AT(own, i, j), AT(shared, row, j));
    }
}

// It cannot be if no chain has a faint column, and the first two rows of the chains have enough
// heavy ones for each column. `own` is scaled, and `sizes` are its columns' largest magnitudes
// before that.
INLINE bool may_be_graded(team_t team, tile own, const real *sizes, real largest) {
    const scaling by = scaling_for(largest);
    real heaviest[2] = {0, 0};
    UNROLL
    for (int e = 0; e < 2 * own.cols; e++)
        heaviest[e % 2] = lane_max(heaviest[e % 2], lane_abs(AT(own, e % 2, e / 2)));
    bool faint = false, too_few = false;
    UNROLL
    for (int j = 0; j < own.cols; j++) {
        const auto count = [&](int i) {
            return __popc(warp_ballot(heaviest[i] > HEAVY_ENTRY && AT(own, i, j) != 0) &
                          team.members);
        };
        faint |= sizes[j] > 0 && scaled(by, sizes[j]) <= FAINT_ENTRY;
        const int rows = count(0) + count(1);
        too_few |= sizes[j] > 0 && rows < own.cols;
    }
    return team_any(team, faint || too_few) && can_be_graded(largest);
}

// The team takes factor/graded.h's steps in the matrix's place in shared memory. `u` has room for
// three more columns.
INLINE bool eliminate_in_place(team_t team, tile own, tile shared, tile u, bool suspect) {
    for_own_rows(team, own, shared, shared.rows, [](real entry, real &place) { place = entry; });
    UNROLL
    for (int e = 0; e < CHAIN_ROWS * own.cols; e++)
        own.data[e] = 0; // which frees their registers
    team_sync(team);
    const bool graded = eliminate_if_graded(team, shared, u, column_of(u, u.cols),
                                            column_of(u, u.cols + 1), suspect);
    for_own_rows(team, own, shared, shared.rows, [](real &entry, real place) { entry = place; });
    return graded;
}

// `r` must stay in registers, so the team works on a copy.
INLINE void restore_scales_in_copy(team_t team, tile r, tile copy, tile u, bool graded) {
    UNROLL
    for (int e = 0; e < r.cols * r.cols; e++)
        if (team.rank == 0)
            AT(copy, e % r.cols, e / r.cols) = r.data[e];
    team_sync(team);
    restore_scales(team, copy, u, graded);
    tile_copy(team_of_one(), r, copy);
}

// On a multiprocessor. Left alone, the compiler gives the rare paths all the registers they want.
constexpr int least_blocks(int cols) {
    return cols == 1 ? 0 : cols == 2 ? BY_PRECISION(7, 8) : cols == 3 ? 5 : 4;
}

template <int COLS>
__global__ void __launch_bounds__(THREADS, least_blocks(COLS))
    svd_slim_kernel(const __grid_constant__ slim_params p) {
    const warp_share share = share_of<THREADS>(p.io, p.first_block);
    stage<LOAD, THREADS>(p.io.inputs, p.io.batch, share);
    // A team past the end of the batch repeats the last matrix, to keep step with its warp.
    const int thread = (int)threadIdx.x, matrix = thread >> p.chain_shift;
    const int chains = 1 << p.chain_shift;
    __builtin_assume(chains >= MOST_COLS);
    const team_t team = part_of_warp(chains);

    real entries[CHAIN_ROWS * COLS] = {}, y[COLS * COLS];
    const tile own = tile_of(entries, CHAIN_ROWS, COLS, CHAIN_ROWS);
    for_own_rows(team, own, shared_tile(p.io.inputs[0], share, min(matrix, share.count - 1)),
                 p.rows, [](real &entry, real shared) { entry = shared; });
    real sizes[COLS];
    UNROLL
    for (int j = 0; j < COLS; j++)
        sizes[j] = largest_magnitude(column_of(own, j), CHAIN_ROWS);
    survey seen = survey_start();
    survey_column(&seen, entries, CHAIN_ROWS * COLS);
    seen.largest = largest_magnitude(sizes, COLS);
    real largest = team_max(team, largest_or_infinity(seen));
    scale_column(qr_scaling(largest), entries, CHAIN_ROWS * COLS);

    __shared__ real pivot_rows[THREADS / MOST_COLS][COLS * (COLS + 3)];
    const auto u = [&] { return tile_of(pivot_rows[matrix], COLS, COLS, COLS); };
    const auto place = [&](int rows) {
        return tile_part(shared_tile(p.io.inputs[0], share, matrix), 0, 0, rows, COLS);
    };
    const bool suspect = COLS > 1 && may_be_graded(team, own, sizes, largest);
    if (share.count < p.io.matrices)
        block_sync(); // other teams have read the last matrix too
    if (__builtin_expect(COLS > 1 && mask_any(suspect), false))
        largest =
            marked_if_graded(largest, eliminate_in_place(team, own, place(p.rows), u(), suspect));

    real w[COLS * COLS], v[COLS * COLS], values[COLS], scratch[2 * COLS];
    const reflectors q = {y, COLS, COLS};
    factorise_in_registers(team, own, q, w);
    if (__builtin_expect(COLS > 1 && mask_any(largest < 0), false))
        restore_scales_in_copy(team, tile_of(w, COLS, COLS, COLS), place(COLS), u(), largest < 0);
    svd_task task = p.task;
    task.wide = task.is_signed = false;
    svd_state st;
    st.w = tile_of(w, COLS, COLS, COLS);
    st.v = tile_of(v, COLS, COLS, COLS);
    st.values = values;
    st.scratch = scratch;
    st.outer_largest = &largest;
    st.true_rows = COLS;
    jacobi(&st, &task);
    const real status = finish_factors(team_of_one(), &st, &task);
    if (p.io.status && team.rank == 0 && matrix < share.count)
        p.io.status[share.first + matrix] = (int32_t)status;
    if (p.largest && team.rank == 0 && matrix < share.count)
        p.largest[share.first + matrix] = largest;

    block_sync();
    if (task.needs_w) {
        expand_in_registers(team, own, q, st.w);
        UNROLL
        for (int j = 0; j < COLS; j++) {
            const real sign = p.wide ? sign_of_column(team, column_of(own, j), task.input_type) : 1;
            apply_sign(sign, column_of(own, j), CHAIN_ROWS);
            apply_sign(sign, column_of(st.v, j), COLS);
        }
        if (mask_any(st.input.not_finite)) {
            tile_spoil(team_of_one(), own, st.input.not_finite);
            tile_spoil(team_of_one(), st.v, st.input.not_finite);
        }
        if (p.io.outputs[0].data)
            for_own_rows(team, own, shared_tile(p.io.outputs[0], share, matrix), p.rows,
                         [](real entry, real &shared) { shared = entry; });
    }
    if (team.rank == 0) {
        write_tile(tile_of(values, COLS, 1, COLS), p.io.outputs[1], share, COLS, 0, matrix);
        write_tile(st.v, p.io.outputs[2], share, COLS, 0, matrix);
    }
    stage<STORE, THREADS>(p.io.outputs, p.io.batch, share);
}

} // namespace

cudaError_t svd_slim(const svd_job &job, kernel_class chosen, cudaStream_t stream) {
    const auto kernel = kernel_of<slim_params, SVD_SLIM>(chosen, [](auto c) {
        static_assert(c.COLS <= MOST_COLS && c.ROWS <= WARP * CHAIN_ROWS);
        return svd_slim_kernel<c.COLS>;
    });
    slim_params params;
    params.rows = (int)job.a.rows;
    params.chain_shift = __builtin_ctzll(chains_for(job.a.rows));
    params.largest = (real *)job.largest;
    params.wide = job.task.wide;
    params.task = task_for_r(job.task);
    plan_per_thread(params.io, {&job.a}, {&job.w, &job.s, &job.v}, job.batch, job.status,
                    THREADS >> params.chain_shift, THREADS);
    return launch(kernel, params, divide_up(job.batch.count, params.io.matrices), THREADS,
                  params.io.warp_reals * sizeof(real), stream);
}

} // namespace PRECISION
