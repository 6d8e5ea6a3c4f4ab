// Chooses the kernels for a job. Where there is a choice, all give the same bits.
#include "cuda/runtime/kernels.h"
#include "cuda/runtime/launchers.cuh"

namespace PRECISION {
namespace {

int64_t backward_workspace(int64_t m, int64_t k, int64_t u_cols, int64_t count) {
    const bool fused = m <= WARP_SIDE || backward_patch_always_fits(m, k, u_cols);
    return fused ? 0 : backward_large_workspace(m, k, u_cols, count);
}

cudaError_t backward(const backward_job *job, void *memory, cudaStream_t stream) {
    if (backward_lines_fits(*job))
        return backward_lines(*job, stream);
    if (backward_patch_fits(*job))
        return backward_patch(*job, stream);
    return job->u.rows > WARP_SIDE ? backward_large(*job, memory, stream)
                                   : backward_team(*job, stream);
}

// The frames of a fit take four more tiles than shared memory holds at WARP_SIDE.
bool is_large(geometry_form form) {
    return form.m > (form.kind == KIND_FIT || form.kind == KIND_FRAMES ? 24 : WARP_SIDE);
}

int64_t geometry_workspace(geometry_form form, int64_t count) {
    return is_large(form) ? geometry_large_workspace(form, count) : 0;
}

cudaError_t geometry(const geometry_job *job, void *memory, cudaStream_t stream) {
    if (is_large(job->form))
        return geometry_large(*job, memory, stream);
    return geometry_thread_fits(job->form) ? geometry_thread(*job, stream)
                                           : geometry_team(*job, stream);
}

bool is_long(int64_t rows, int64_t inner, int64_t cols, int64_t count) {
    const bool few_outputs =
        rows <= 1 << 16 && cols <= 1 << 16 && count <= 1 << 16 && count * rows * cols <= 1 << 16;
    return inner >= 512 && (few_outputs || (rows <= 4 && cols <= 4));
}

} // namespace

int64_t svd_workspace(int64_t m, int64_t n, int64_t w_cols, int64_t count) {
    if (takes_qr(m, n))
        return svd_slim_fits(m, n, w_cols) ? 0 : svd_tall_workspace(m, n, count);
    return n <= WARP_SIDE ? 0 : svd_large_workspace(m, n, count, 2 * m * n);
}

cudaError_t svd(const svd_job *job, void *memory, cudaStream_t stream) {
    const int64_t m = job->a.rows, n = job->a.cols;
    if (svd_slim_fits(m, n, job->w.cols))
        return svd_slim(*job, stream);
    if (takes_qr(m, n))
        return svd_tall(*job, memory, stream);
    return n <= WARP_SIDE ? svd_small(*job, stream)
                          : svd_large(*job, (real *)memory, 2 * m * n, stream);
}

cudaError_t svd_small(const svd_job &job, cudaStream_t stream) {
    return svd_thread_fits(job) ? svd_thread(job, stream) : svd_team(job, stream);
}

int64_t matmul_workspace(int64_t rows, int64_t inner, int64_t cols, int64_t count) {
    return is_long(rows, inner, cols, count) ? matmul_long_workspace(rows, inner, cols) : 0;
}

cudaError_t matmul(const matmul_job *job, void *memory, cudaStream_t stream) {
    // Neighbouring threads take neighbouring columns of c, which had better be adjacent in memory.
    const bool by_columns = job->c.rows > 1 && job->c.cols > 1 && rows_are_inner(job->c);
    const matmul_job turned = by_columns ? matmul_transposed(job) : *job;
    const int64_t rows = turned.c.rows, cols = turned.c.cols, inner = turned.a.cols;
    if (is_long(rows, inner, cols, turned.batch.count))
        return matmul_long(turned, (real *)memory, stream);
    const bool is_wide = rows > 16 && cols > 16 && inner >= 8;
    const bool tiles_are_best = is_wide && fills_tiles(turned) && !batch_is_innermost(turned);
    if (!tiles_are_best && matmul_staged_fits(turned))
        return matmul_staged(turned, stream);
    return is_wide ? matmul_tiled(turned, stream) : matmul_direct(turned, stream);
}

} // namespace PRECISION

const cuda_kernels *BY_PRECISION(bsvd_cuda_kernels_f32, bsvd_cuda_kernels_f64)(void) {
    using namespace PRECISION;
    static const cuda_kernels kernels = {svd,
                                         backward,
                                         matmul,
                                         geometry,
                                         points,
                                         {svd_workspace, backward_workspace, matmul_workspace,
                                          geometry_workspace, points_workspace}};
    return &kernels;
}
