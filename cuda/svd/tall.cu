// The SVD of a tall matrix: QR, the SVD of R by the kernel for its size, and the left vectors by
// factor/tall_qr.h. All rows of those but the first n are a plain matrix product.
#include "cuda/io/view.cuh"
#include "cuda/runtime/launchers.cuh"
#include "cuda/runtime/queue.cuh"
#include "cuda/runtime/workspace.cuh"
#include "cuda/svd/argmax.cuh"
#include "factor/tall_qr.h"

namespace PRECISION {
namespace {

struct tall_arrays {
    qr_arrays qr; // `r` goes on to hold the left vectors of R, and then the weights h
    real *rest;   // for the QR of a graded matrix, and then for the SVD of a large R
};

// Within what Y and R leave of twice the input.
int64_t spare_reals(int64_t m, int64_t n) { return (m - n) * n / 2; }

tall_arrays lay_out(workspace &space, int64_t m, int64_t n, int64_t count) {
    tall_arrays arrays;
    // Where Y will be copied to shared memory, it has the layout that it needs there.
    const bool in_warps = expand_takes_warp(m, n);
    arrays.qr.y_pitch = in_warps ? m | 1 : m;
    arrays.qr.y_stride = in_warps ? divide_up((m | 1) * n, VECTOR) * VECTOR : m * n;
    arrays.qr.y = space.take(arrays.qr.y_stride);
    arrays.qr.r = space.take(n * n);
    arrays.qr.largest = space.take(n > 0 ? 1 : 0);
    arrays.qr.sums = space.take(qr_sums_size(m, n));
    const int64_t for_r = n > WARP_SIDE ? svd_large_workspace(n, n, count, spare_reals(m, n)) : 0;
    arrays.rest = space.take(std::max(
        for_r, n > BLOCK_SIDE && qr_family_for(m, n, sizeof(real)) == QR_IN_MEMORY ? n * n : 0));
    return arrays;
}

constexpr int MOST_THREADS = MOST_ARGMAX_THREADS, TEAMS_TO_FILL_CARD = 1024;

struct expand_params {
    int64_t first_block, tasks;
    divisor cols; // of those from `first_col` on
    int64_t first_col;
    divisor segments; // above 1, this launch only finds the maxima of so many parts of each column
    int64_t known;    // above 0, so many such maxima have been found
    int64_t segment_rows;
    real *maxima;
    int team_shift;
    int pitch; // of a team's shared memory
    svd_task task;
    view w, v;
    qr_arrays qr;
};

// A team takes a column. It has one member, so that a warp writes along a row, unless it must scan
// the column for its sign. A column of the thin factor leaves its signed weights for the product.
__global__ void __launch_bounds__(MOST_THREADS, 4)
    expand_kernel(const __grid_constant__ expand_params p) {
    extern __shared__ int4 dynamic_shared[];
    const int size = 1 << p.team_shift, place = (int)threadIdx.x >> p.team_shift;
    const int n = (int)p.v.x.cols;
    const int64_t m = p.w.x.rows;
    const int64_t task = (p.first_block + blockIdx.x) * (blockDim.x >> p.team_shift) + place;
    const bool busy = task < p.tasks;
    const team_t team = {busy ? (int)threadIdx.x & (size - 1) : TEAM_BYSTANDER, size, TEAM_IN_BLOCK,
                         0};
    int64_t matrix = task;
    const int64_t segment = split_off(matrix, p.segments),
                  j = p.first_col + split_off(matrix, p.cols);
    const reflectors q = {p.qr.y + matrix * p.qr.y_stride, p.qr.y_pitch, n};
    real *top = (real *)dynamic_shared + place * p.pitch, *h = top + n;
    const int64_t full = full_column(&p.task, j, m, n);
    real *in_r = p.qr.r + (matrix * n + j) * n;

    FOR_SHARE(i, team, j < n ? n : 0) { top[i] = in_r[i]; }
    team_sync(team);
    if (team.rank == 0)
        expand_column(q, full, top, h);
    team_sync(team);
    real decisive = 1;
    if (p.known > 0) {
        decisive = find_largest(team, task * p.known, (task + 1) * p.known, p.task.input_type,
                                [&](int64_t i) { return p.maxima[i]; });
    } else if (p.task.wide) {
        const int64_t first = segment * p.segment_rows;
        decisive =
            find_largest(team, first, min(first + p.segment_rows, m), p.task.input_type,
                         [&](int64_t i) { return i < n ? top[i] : expanded_entry(q, i, full, h); });
    }
    if (p.segments.value > 1 && team.rank == 0)
        p.maxima[task] = decisive;
    if (p.segments.value > 1 || !busy)
        return;

    const real sign = sign_of(decisive);
    const int64_t start = p.w.start(matrix);
    FOR_SHARE(i, team, n) { p.w.set_from(start, i, j, lane_canonical(top[i] * sign)); }
    if (j >= n) {
        for (int64_t i = n + team.rank; i < m; i += size)
            p.w.set_from(start, i, j, lane_canonical(expanded_entry(q, i, full, h) * sign));
        return;
    }
    FOR_SHARE(i, team, n) {
        in_r[i] = h[i] * sign;
        if (sign < 0)
            p.v.set(matrix, i, j, lane_canonical(-p.v.get(matrix, i, j)));
    }
}

void expand(launch_queue &queue, const svd_job &job, const qr_arrays &arrays, int64_t first_col) {
    const int64_t m = job.a.rows, n = job.a.cols,
                  columns = job.batch.count * (job.w.cols - first_col);
    expand_params p = {};
    p.cols = divisor_of(job.w.cols - first_col);
    p.first_col = first_col;
    p.maxima = arrays.sums;
    p.pitch = (int)(2 * n + 1);
    p.task = job.task;
    p.w = view_of(job.w, job.batch);
    p.v = view_of(job.v, job.batch);
    p.qr = arrays;
    while (job.task.wide && 1 << p.team_shift < chains_for(m) && 1 << p.team_shift < MOST_THREADS)
        p.team_shift++;
    int teams = MOST_THREADS >> p.team_shift;
    while (teams * p.pitch * sizeof(real) > SHARED_LIMIT * 3 / 4)
        teams /= 2;
    const auto run = [&](int64_t segments) {
        p.segments = divisor_of(segments);
        p.segment_rows = divide_up(m, segments);
        p.tasks = columns * segments;
        queue.run(expand_kernel, p, divide_up(p.tasks, teams), teams << p.team_shift,
                  teams * p.pitch * sizeof(real));
    };

    // A few long columns are scanned in parts, as far as the room that the QR's sums had allows.
    const int64_t room = qr_sums_size(m, n) / job.w.cols, enough = TEAMS_TO_FILL_CARD / columns;
    const int64_t segments = room < enough ? room : enough;
    if (job.task.wide && segments > 1) {
        run(segments);
        p.known = segments;
    }
    run(1);
}

} // namespace

int64_t svd_tall_workspace(int64_t m, int64_t n, int64_t count) {
    workspace space;
    lay_out(space, m, n, count);
    return space.reals_per_matrix();
}

cudaError_t svd_tall(const svd_job &job, void *memory, cudaStream_t stream) {
    const int64_t m = job.a.rows, n = job.a.cols;
    workspace space(memory, job.batch.count);
    tall_arrays arrays = lay_out(space, m, n, job.batch.count);
    if (job.largest)
        arrays.qr.largest = (real *)job.largest;
    const operand r = dense_operand(arrays.qr.r, job.batch, n, n);
    launch_queue queue = {job.batch, stream};
    if (n > 0)
        queue.error = qr(job.a, job.batch, arrays.qr, job.task.needs_w, stream);
    if (n > 1 && qr_family_for(m, n, sizeof(real)) == QR_IN_MEMORY && queue.error == cudaSuccess)
        queue.error = qr_of_graded(job.a, job.batch, arrays.qr,
                                   n > BLOCK_SIDE ? arrays.rest : nullptr, stream);

    svd_job of_r = job;
    of_r.a = of_r.w = r;
    of_r.w.data = job.task.needs_w ? r.data : nullptr;
    of_r.outer_largest = arrays.qr.largest;
    of_r.task = task_for_r(job.task);
    if (queue.error == cudaSuccess)
        queue.error = n > WARP_SIDE ? svd_large(of_r, arrays.rest, spare_reals(m, n), stream)
                                    : svd(&of_r, nullptr, stream);
    if (!job.task.needs_w || job.w.cols == 0)
        return queue.error;

    if (queue.error == cudaSuccess && job.w.cols == n && expand_takes_warp(m, n))
        return expand_in_warps(job, arrays.qr, stream);
    const int64_t in_blocks = expand_takes_blocks(job) ? n : 0;
    if (queue.error == cudaSuccess && in_blocks > 0)
        queue.error = weights_in_blocks(job, arrays.qr, stream);
    if (job.w.cols > in_blocks)
        expand(queue, job, arrays.qr, in_blocks);
    const operand y = operand_over(arrays.qr.y, REAL_DTYPE, &job.batch, m, n, 1, arrays.qr.y_pitch,
                                   arrays.qr.y_stride);
    queue.multiply(operand_part(y, n, 0, m - n, n), r, operand_part(job.w, n, 0, m - n, n));
    if (queue.error == cudaSuccess && in_blocks > 0 && job.task.wide)
        return signs_from_long_vectors(job, stream);
    return queue.error;
}

} // namespace PRECISION
