// The backward of up to 9 x 9. There is little arithmetic for each byte, so each shape has its own
// kernel, in which every offset is a constant. It takes the steps of ops/svd_backward.h, to the
// same bits. One, two or four threads share a matrix. Each holds some columns of the cotangents,
// and then some rows of the gradient, and reads the other factor of each product from shared
// memory.
#include <type_traits>

#include "cuda/backward/lines_stage.cuh"
#include "cuda/backward/pairs.cuh"
#include "cuda/runtime/launchers.cuh"
#include "ops/gradient_terms.h"
#include "ops/headroom.h"

namespace PRECISION {
namespace {

constexpr int MOST_ROWS = BACKWARD_LINES_ROWS;

struct backward_params {
    int64_t first_block, count;
    geometry_task task;
    bool has_vectors;
    bool lacks_cotangent;
    lines_copy u, s, vh, grad_u, grad_s, grad_vh, grad_a;
    int32_t *status;
};

// As few as have the registers, since each repeats the others' loads.
CONSTEXPR int threads_for(int m, int k) {
    return m * k <= 12 ? 1 : m * k <= BY_PRECISION(36, 24) ? 2 : 4;
}

// The arrays in shared memory, in order. Those from GRAD_U on take no room if only the values have
// a cotangent. NOISE first holds the rounding of A's columns and rows.
enum array_name { U, VH, S, GRAD_S, GRAD_U, GRAD_VH, NOISE, TAUS, ARRAYS };

// The reals that each matrix has in the arrays before this one.
CONSTEXPR int reals_before(int name, int m, int k) {
    const int sizes[ARRAYS] = {m * k, k * k, k, k, m * k, k * k, k + m, k};
    int sum = 0;
    for (int earlier = U; earlier < name; earlier++)
        sum += dense_pitch(sizes[earlier]);
    return sum;
}

CONSTEXPR int matrix_bytes(int m, int k, bool has_vectors) {
    return reals_before(has_vectors ? ARRAYS : GRAD_U, m, k) * REAL_BYTES;
}

// The smallest matrices need several warps in a block to keep enough loads in flight, and a batch
// that is innermost is read in runs of a block's matrices.
CONSTEXPR int block_for(int m, int k) {
    int threads = 4 * WARP;
    while (threads > WARP && threads / threads_for(m, k) * matrix_bytes(m, k, true) > 24 << 10)
        threads /= 2;
    return threads;
}

// Gives an m x k matrix's cotangents their shift (ops/headroom.h), and returns it.
INLINE real shift_in_place(team_t team, const real *s, real *grad_s, real *grad_u, real *grad_v,
                           int m, int k, bool has_vectors) {
    real *const cotangents[] = {grad_s, grad_u, grad_v};
    const int sizes[] = {k, has_vectors ? m * k : 0, has_vectors ? k * k : 0};
    const real least = least_value(s, k);
    bool is_needed = false;
    UNROLL
    for (int c = 0; c < 3; c++) {
        ROLLED
        FOR_SHARE(e, team, sizes[c]) {
            is_needed |= c == 0 ? values_need_shift(cotangents[c][e], m)
                                : vectors_need_shift(cotangents[c][e], least, m);
        }
    }
    const real shift = team_any(team, is_needed) ? headroom_shift(m) : 1;
    warp_sync();
    UNROLL
    for (int c = 0; c < 3; c++) {
        ROLLED
        FOR_SHARE(e, team, sizes[c]) { cotangents[c][e] = shifted(shift, cotangents[c][e]); }
    }
    warp_sync();
    return shift;
}

template <int M, int K>
struct backward_steps {
    static constexpr int THREADS = threads_for(M, K), MATRICES = block_for(M, K) / THREADS;
    using tall_array = shared_matrices<M, K, MATRICES, THREADS>;
    using square_array = shared_matrices<K, K, MATRICES, THREADS>;
    using vector_array = shared_matrices<K, 1, MATRICES, THREADS>;
    using tall_rows = typename tall_array::rows;
    using square_rows = typename square_array::rows;
    using vector_rows = typename vector_array::rows;

    const backward_params &p;
    int64_t first;
    int count;
    tall_array u;
    square_array vh = {start_of<VH>()};
    vector_array s = {start_of<S>()}, grad_s = {start_of<GRAD_S>()};
    tall_array grad_u = {start_of<GRAD_U>()};
    square_array grad_vh = {start_of<GRAD_VH>()};
    shared_matrices<K + M, 1, MATRICES, THREADS> noise = {start_of<NOISE>()};
    vector_array taus = {start_of<TAUS>()};

    real probe = 0, shift = 1;
    bool lost = false;

    template <array_name NAME>
    __device__ real *start_of() const {
        constexpr int OFFSET = MATRICES * reals_before(NAME, M, K);
        return u.data + OFFSET;
    }

    // What is absent, or past the end of the batch, reads as zeros.
    __device__ __forceinline__ void load() const {
        if (p.lacks_cotangent || count < MATRICES) {
            const int4 *end = (int4 *)(p.has_vectors ? start_of<ARRAYS>() : start_of<GRAD_U>());
#pragma unroll 1
            for (int4 *next = (int4 *)u.data + threadIdx.x; next < end; next += MATRICES * THREADS)
                *next = {};
            block_sync();
        }
        u.template copy<LOAD>(p.u, first, count);
        vh.template copy<LOAD>(p.vh, first, count);
        grad_u.template copy<LOAD>(p.grad_u, first, count);
        grad_vh.template copy<LOAD>(p.grad_vh, first, count);
        s.template copy<LOAD>(p.s, first, count);
        grad_s.template copy<LOAD>(p.grad_s, first, count);
        wait_for_loads();
        block_sync();
        u.straighten(p.u, count);
        vh.straighten(p.vh, count);
    }

    INLINE team_t team() {
        const int rank = (int)(threadIdx.x % THREADS), matrix = (int)(threadIdx.x / THREADS);
        return {rank, THREADS, THREADS > 1 ? TEAM_IN_WARP : TEAM_ALONE,
                ((1U << THREADS) - 1) << (matrix * THREADS % WARP)};
    }

    __device__ __forceinline__ void judge_values() {
        const real *values = s.own().data;
        real *found = taus.own().data;
        const int rank = (int)(threadIdx.x % THREADS);
        bool may_tie = p.task.tie_rtol >= 0;
        UNROLL
        for (int first = 0; first < K; first += THREADS) {
            if (first + rank < K) {
                found[first + rank] = 0;
                may_tie |= is_narrow_below(values, first + rank, K);
            }
        }
        warp_sync();
        if (__builtin_expect(mask_any(may_tie), false)) {
            find_thresholds(team(), u.own(), tile_transposed(vh.own()), values, p.task.tie_rtol,
                            noise.own().data, found);
            lost = shows_lost_term(values, found, grad_s.own().data, K, M > K, &p.task);
        }
    }

    __device__ __forceinline__ value_traits traits_at(int j) const {
        return {s.own().data[j], taus.own().data[j], noise.own().data[j]};
    }

    // eps times the lengths of the cotangents' columns. It is finite just if they are.
    __device__ __forceinline__ vector_rows measure_noise() const {
        const square_rows of_v = grad_vh.read_rows(p.grad_vh, count);
        const auto of_u = grad_u.read_columns(p.grad_u, count);
        vector_rows levels;
        vector_rows::each([&](int own, int) {
            levels.at[own][0] = segment_length(of_v.at[own], K, REAL_EPS) +
                                segment_length(of_u.at[own], M, REAL_EPS);
        });
        return levels;
    }

    // Returns whether the cotangents of any matrix in the warp may have changed.
    __device__ __forceinline__ bool shift_cotangents(const vector_rows &levels) {
        const vector_rows values = vector_rows::of(s.own()), of_s = vector_rows::of(grad_s.own());
        bool is_unusual = false;
        vector_rows::each([&](int own, int) {
            is_unusual |= may_be_huge(levels.at[own][0]) | is_huge(of_s.at[own][0]) |
                          is_minute(values.at[own][0]);
        });
        if (__builtin_expect(!mask_any(is_unusual), true))
            return false;
        shift = shift_in_place(team(), s.own().data, grad_s.own().data, grad_u.own().data,
                               grad_vh.own().data, M, K, p.has_vectors);
        return true;
    }

    // Puts factor' cotangent in the place of the cotangent.
    template <int ROWS>
    INLINE void project(tile factor, const lines<K, ROWS, THREADS> &columns, tile place) {
        warp_sync();
        columns.template times<K>(factor).write(tile_transposed(place));
    }

    // Leaves the noise, U' gU and V' gV, with gs on the diagonal of the last.
    __device__ __forceinline__ void project_cotangents(tile grad_v, const vector_rows &levels) {
        project(tile_transposed(vh.own()), grad_vh.read_rows(p.grad_vh, count), grad_v);
        project(u.own(), grad_u.read_columns(p.grad_u, count), grad_u.own());
        probe = levels.probe(probe);
        levels.write(noise.own());
        vector_rows::of(grad_s.own()).write({grad_v.data, K, 1, K + 1, 1});
        warp_sync();
    }

    // Completes C.
    __device__ __forceinline__ void find_coefficients(tile c) {
        constexpr int PAIRS = K * (K - 1) / 2;
        const tile inside = grad_u.own();
        UNROLL
        for (int round = 0; round < PAIRS; round += THREADS) {
            const unsigned pair = round + threadIdx.x % THREADS;
            if ((int)pair >= PAIRS)
                break;
            const unsigned lap = round / K + (pair >= (round / K + 1) * K), i = pair - lap * K;
            const unsigned j = partner_of(i, lap, std::integral_constant<int, K>());
            const entry_pair found =
                pair_coefficients({AT(inside, i, j), AT(inside, j, i)}, {AT(c, i, j), AT(c, j, i)},
                                  traits_at(i), traits_at(j), &p.task, &lost);
            AT(c, i, j) = found.upper;
            AT(c, j, i) = found.lower;
        }
        warp_sync();
    }

    __device__ __forceinline__ tall_rows gradient_times_v() {
        const tile c = tile_transposed(grad_vh.own());
        vector_rows levels = measure_noise();
        if (shift_cotangents(levels))
            levels = measure_noise();
        judge_values();
        tall_rows outside = grad_u.read_rows(p.grad_u, count);
        project_cotangents(c, levels);
        if constexpr (M > K) {
            const tall_rows spanned = tall_rows::of(u.own()).template times<K>(grad_u.own());
            tall_rows::each([&](int own, int j) {
                real &entry = outside.at[own][j];
                const value_traits value = traits_at(j);
                entry = outside_term(entry - spanned.at[own][j], value.s, value.tau,
                                     alarm_ratio(p.task.cotangent_type) * value.noise, &lost);
            });
        }
        find_coefficients(c);
        const tall_rows factor = tall_rows::of(u.own());
        probe = factor.probe(probe);
        tall_rows sum = factor.template times<K>(c);
        if constexpr (M > K)
            tall_rows::each([&](int own, int j) { sum.at[own][j] += outside.at[own][j]; });
        return sum;
    }

    __device__ __forceinline__ tall_rows values_gradient_times_v() {
        shift_cotangents({});
        tall_rows factor = tall_rows::of(u.own());
        probe = factor.probe(probe);
        tall_rows::each([&](int own, int j) { factor.at[own][j] *= grad_s.own().data[j]; });
        return factor;
    }

    __device__ __forceinline__ void finish(const tall_rows &times_v) {
        const int rank = (int)(threadIdx.x % THREADS), matrix = (int)(threadIdx.x / THREADS);
        tall_rows grad_a = times_v.template times<K>(vh.own());
        if (__builtin_expect(mask_any(is_shifted(shift)), false))
            tall_rows::each(
                [&](int own, int j) { grad_a.at[own][j] = unshifted(shift, grad_a.at[own][j]); });
        probe = square_rows::of(vh.own()).probe(probe);
        probe = vector_rows::of(s.own()).probe(probe);
        probe = vector_rows::of(grad_s.own()).probe(probe);
        const bool bad = team_any(team(), probe_failed(probe));
        bool overflow = false;
        tall_rows::each([&](int own, int j) {
            real &entry = grad_a.at[own][j];
            overflow |= overflows(entry, REAL_DTYPE);
            entry = bad ? lane_nan() : lane_canonical(entry);
        });
        const real status =
            status_of(bad, status_flag(team_any(team(), overflow), BSVD_STATUS_OVERFLOW) +
                               status_flag(team_any(team(), lost), BSVD_STATUS_DROPPED_TERM));
        if (p.status && rank == 0 && matrix < count)
            p.status[first + matrix] = (int32_t)status;
        warp_sync();
        u.put(grad_a, p.grad_a, count);
        block_sync();
        u.template copy<STORE>(p.grad_a, first, count);
    }
};

template <int M, int K>
__global__ void __launch_bounds__(block_for(M, K), BY_PRECISION(16, 12) * WARP / block_for(M, K))
    backward_lines_kernel(const __grid_constant__ backward_params p) {
    constexpr int64_t MATRICES = backward_steps<M, K>::MATRICES;
    extern __shared__ int4 dynamic_shared[];
    __builtin_assume(threadIdx.x < block_for(M, K));
    const int64_t first = (p.first_block + blockIdx.x) * MATRICES;
    backward_steps<M, K> steps = {
        p, first, (int)min(p.count - first, MATRICES), {(real *)dynamic_shared}};
    steps.load();
    steps.finish(p.has_vectors ? steps.gradient_times_v() : steps.values_gradient_times_v());
}

using kernel_pointer = void (*)(backward_params);

// The kernel for m x k, where that is M x K or follows it in the order of the rows.
template <int M = 1, int K = 1>
kernel_pointer kernel_for(int m, int k) {
    if constexpr (K < MOST_ROWS) {
        if (m != M || k != K)
            return kernel_for<M + (K == M), K % M + 1>(m, k);
    }
    return backward_lines_kernel<M, K>;
}

} // namespace

bool backward_lines_fits(const backward_job &job) {
    for (const operand *x : {&job.u, &job.s, &job.v, &job.grad_u, &job.grad_s, &job.grad_v})
        if (x->data && x->dtype != REAL_DTYPE)
            return false;
    return job.task.output_types[0] == REAL_DTYPE && job.batch.dims == 1 &&
           job.u.rows <= MOST_ROWS && job.v.cols > 0 && job.u.cols == job.v.cols;
}

cudaError_t backward_lines(const backward_job &job, cudaStream_t stream) {
    const int m = (int)job.u.rows, k = (int)job.v.cols;
    const int threads = block_for(m, k), matrices = threads / threads_for(m, k);
    backward_params p = {0,
                         job.batch.count,
                         job.task,
                         job.has_vectors,
                         !job.grad_s.data || !job.grad_u.data != !job.grad_v.data,
                         plan_lines_copy(job.u),
                         plan_lines_copy(job.s),
                         plan_lines_copy(operand_transposed(job.v)),
                         plan_lines_copy(job.grad_u),
                         plan_lines_copy(job.grad_s),
                         plan_lines_copy(operand_transposed(job.grad_v)),
                         plan_lines_copy(job.grad_a),
                         job.status};
    return launch(kernel_for(m, k), p, divide_up(job.batch.count, matrices), threads,
                  matrices * matrix_bytes(m, k, job.has_vectors), stream);
}

} // namespace PRECISION
