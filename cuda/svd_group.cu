// The SVD of up to 32 x 32, for matrices too large for one thread. A team within a warp does the
// sweeps in registers. The sorted columns then go to shared memory, where the team finishes the
// factors with the code that the CPU uses.
#include "core/factors.h"
#include "per_group.cuh"
#include "ring.cuh"

namespace PRECISION {
namespace {

struct svd_params {
    int64_t first_block;
    svd_task task;
    const real *outer_largest;
    team_layout teams;
    slot_tile w, v, values, scratch;
    staged_batch<1, 3> io;
};

// Where the rows are split, it is between two neighbouring threads.
struct across_neighbours {
    __device__ real add(real chain) const { return add_neighbours(chain, 2, WHOLE_WARP); }
};

template <typename Column>
INLINE void start_column(Column &x, survey &seen, const svd_state &st, int j, int first_row) {
    read_part<Column::STEP>(x.w, st.w, j, st.v.cols, first_row);
    survey_column(&seen, x.w, Column::W_PART);
    UNROLL
    for (int i = 0; i < Column::V_PART; i++)
        x.v[i] = first_row + i * Column::STEP == j ? 1 : 0;
}

// On a multiprocessor, where each block is one warp.
#if defined(__CUDA_ARCH__) && (__CUDA_ARCH__ < 800 || (__CUDA_ARCH__ > 800 && __CUDA_ARCH__ < 890))
constexpr int MOST_BLOCKS = 16;
#else
constexpr int MOST_BLOCKS = 24;
#endif

// The warps that a multiprocessor must have room for. Left alone, the compiler spends registers
// freely on the largest classes, and too few warps remain to cover the latency of the angle.
constexpr int least_warps(int rows, int cols, int split) {
    const int registers = 2 * (rows + cols) / split * (int)sizeof(real) / 4 + BY_PRECISION(40, 56);
    const int warps = registers > 168   ? 8
                      : registers > 128 ? 12
                      : registers > 96  ? 16
                      : registers > 80  ? 20
                                        : 24;
    return warps < MOST_BLOCKS ? warps : MOST_BLOCKS;
}

template <int ROWS, int COLS, int SPLIT>
__global__ void __launch_bounds__(WARP, least_warps(ROWS, COLS, SPLIT))
    svd_group_kernel(const __grid_constant__ svd_params p) {
    static_assert(SPLIT == 1 || ROWS > CHAIN_ROWS, "each thread must hold a whole chain");
    const warp_share share = share_of(p.io, p.first_block);
    stage<LOAD>(p.io.inputs, p.io.batch, share);
    const membership me = join_team(p.teams, share);
    svd_state st;
    st.w = tile_in(me, p.w);
    st.v = tile_in(me, p.v);
    st.values = tile_in(me, p.values).data;
    st.scratch = tile_in(me, p.scratch).data;
    st.outer_largest = p.outer_largest ? p.outer_largest + share.first + me.matrix : nullptr;
    st.true_rows = st.w.rows;
    __builtin_assume(st.w.rows <= ROWS && st.v.rows <= COLS);

    const seating seats = take_seats(me.crew.rank / SPLIT, me.crew.rank % SPLIT, st.v.cols, SPLIT);
    column<ROWS, COLS, SPLIT> x, y;
    survey seen = survey_start();
    start_column(x, seen, st, seats.seat, seats.first_row);
    start_column(y, seen, st, seats.seat + 1, seats.first_row);
    st.input = survey_result(team_survey(me.crew, seen));
    scale_column(st.input.scale, x.w, x.W_PART);
    scale_column(st.input.scale, y.w, y.W_PART);
    across_neighbours split;
    run_sweeps<COLS>(me.crew, x, y, split, seats, st, p.task);
    write_sorted(me.crew, x, y, seats, st);
    write_team_status(p.io.status, share, me, finish_factors(gangs_of_one(me.crew), &st, &p.task));
    stage<STORE>(p.io.outputs, p.io.batch, share);
}

// Two columns of up to 80 words fit in a thread.
constexpr int split_for(int rows, int cols) {
    return (rows + cols) * sizeof(real) > 80 * sizeof(float) ? 2 : 1;
}

using kernel_class = size_class<void (*)(svd_params)>;

template <int ROWS, int COLS>
constexpr kernel_class sized = {ROWS, COLS, svd_group_kernel<ROWS, COLS, split_for(ROWS, COLS)>};

// A matrix of up to CHAIN_ROWS rows must find its class among those of up to that many.
constexpr kernel_class CLASSES[] = {sized<8, 8>,  sized<10, 10>, sized<12, 4>,  sized<12, 12>,
                                    sized<16, 4>, sized<16, 8>,  sized<16, 16>, sized<20, 20>,
                                    sized<24, 4>, sized<24, 12>, sized<24, 24>, sized<28, 28>,
                                    sized<32, 4>, sized<32, 8>,  sized<32, 16>, sized<32, 32>};

} // namespace

cudaError_t svd_group(const svd_job &job, cudaStream_t stream) {
    const int rows = (int)job.a.rows, cols = (int)job.a.cols;
    const kernel_class &chosen = *find_class(CLASSES, rows, cols, false);
    const int split = split_for(chosen.rows, chosen.cols), pairs = cols > 0 ? (cols + 1) / 2 : 1;
    svd_params p = {};
    p.task = job.task;
    p.outer_largest = (const real *)job.outer_largest;
    p.w = add_tile(p.teams, rows, job.w.cols);
    p.v = add_tile(p.teams, cols, cols);
    p.values = add_tile(p.teams, cols, 1);
    p.scratch = add_tile(p.teams, svd_scratch_size(rows, job.task.is_signed), 1);
    form_teams(p.io, p.teams, job.batch, job.status, pairs * split, split, p.w.pitch);
    p.io.inputs[0] = plan_in_slot(job.a, job.batch, p.w, p.teams, p.io.matrices);
    p.io.outputs[0] = plan_in_slot(job.w, job.batch, p.w, p.teams, p.io.matrices);
    p.io.outputs[1] = plan_in_slot(job.s, job.batch, p.values, p.teams, p.io.matrices);
    p.io.outputs[2] = plan_in_slot(job.v, job.batch, p.v, p.teams, p.io.matrices);
    return launch_warps(chosen.kernel, p, 1, stream);
}

} // namespace PRECISION
