// Chooses the kernels for a job. Where there is a choice, all give the same bits.
#include "cuda/runtime/kernels.h"
#include "cuda/runtime/launchers.cuh"
#include "ops/run.h"

namespace PRECISION {
namespace {

kernel_class class_for(geometry_form form) {
    return geometry_class(form, plan_for(form, IN_WARP, 0).size * (int64_t)sizeof(real));
}

int64_t geometry_workspace(geometry_form form, int64_t count) {
    const kernel_family family = class_for(form).family;
    if (family != OP_LARGE)
        return family == OP_STEPS ? geometry_steps_workspace(form, count) : 0;
    if (form.kind != KIND_SVD)
        return geometry_large_workspace(form, count);
    const int64_t m = form.m, k = form.n, cols = left_columns(form);
    return backward_patch_always_fits(m, k, cols) ? 0 : backward_large_workspace(m, k, cols, count);
}

cudaError_t backward(const geometry_job &given, void *memory, cudaStream_t stream) {
    const operand *in = given.inputs;
    /* clang-format off */
    const backward_job job = {given.batch, in[0], in[1], in[2], in[3], in[4], in[5],
                              given.outputs[0], given.status, given.task,
                              given.form.has_grad_u || given.form.has_grad_v};
    /* clang-format on */
    if (backward_lines_fits(job))
        return backward_lines(job, stream);
    if (backward_patch_fits(job))
        return backward_patch(job, stream);
    return class_for(given.form).family == OP_LARGE ? backward_large(job, memory, stream)
                                                    : geometry_steps(given, memory, stream);
}

cudaError_t geometry(const geometry_job *job, void *memory, cudaStream_t stream) {
    if (job->form.kind == KIND_SVD)
        return backward(*job, memory, stream);
    const kernel_class chosen = class_for(job->form);
    switch (chosen.family) {
    case OP_THREAD:
        return geometry_thread(*job, chosen, stream);
    case OP_STEPS:
        return geometry_steps(*job, memory, stream);
    case OP_LARGE:
        return geometry_large(*job, memory, stream);
    default:
        return geometry_team(*job, chosen, stream);
    }
}

cudaError_t eigh(const svd_job *job, void *memory, cudaStream_t stream) {
    const int64_t n = job->a.cols;
    const kernel_class chosen = eigh_class(n);
    if (chosen.family == SVD_BLOCK)
        return eigh_large(*job, (real *)memory, 2 * n * n, stream);
    return (chosen.family == EIGH_THREAD ? eigh_thread : eigh_team)(*job, chosen, stream);
}

bool is_dense_pair(const points_job *job) {
    return job->kind == COVARIANCE_SUMMARY && !has_selection(job);
}

int64_t points_bytes(const points_job *job) {
    return is_dense_pair(job) ? pairs_workspace_bytes(*job) : sets_workspace_bytes(*job);
}

cudaError_t points(const points_job *job, void *memory, cudaStream_t stream) {
    if (job->pass == PLAN_SPANS)
        return plan_spans(*job, stream);
    return (is_dense_pair(job) ? pairs : sets)(*job, memory, stream);
}

} // namespace

int64_t svd_workspace(int64_t m, int64_t n, int64_t w_cols, int64_t count) {
    const kernel_family family = svd_class(m, n, w_cols).family;
    if (family == SVD_TALL)
        return svd_tall_workspace(m, n, count);
    return family == SVD_BLOCK ? svd_large_workspace(m, n, count, 2 * m * n) : 0;
}

cudaError_t svd(const svd_job *job, void *memory, cudaStream_t stream) {
    const int64_t m = job->a.rows, n = job->a.cols;
    const kernel_class chosen = svd_class(m, n, job->w.cols);
    switch (chosen.family) {
    case SVD_THREAD:
    case SVD_FULL:
        return svd_thread(*job, chosen, stream);
    case SVD_SLIM:
        return svd_slim(*job, chosen, stream);
    case SVD_TALL:
        return svd_tall(*job, memory, stream);
    case SVD_BLOCK:
        return svd_large(*job, (real *)memory, 2 * m * n, stream);
    default:
        return svd_team(*job, chosen, stream);
    }
}

int64_t matmul_workspace(int64_t rows, int64_t inner, int64_t cols, int64_t count) {
    return is_long_product(rows, inner, cols, count) ? matmul_long_workspace(rows, inner, cols) : 0;
}

cudaError_t matmul(const matmul_job *job, void *memory, cudaStream_t stream) {
    // Neighbouring threads take neighbouring columns of c, which had better be adjacent in memory.
    const bool by_columns = job->c.rows > 1 && job->c.cols > 1 && rows_are_inner(job->c);
    const matmul_job turned = by_columns ? matmul_transposed(job) : *job;
    const int64_t rows = turned.c.rows, cols = turned.c.cols, inner = turned.a.cols;
    if (is_long_product(rows, inner, cols, turned.batch.count))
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
    static const cuda_kernels kernels = {
        svd,      eigh,   matmul,
        geometry, points, {svd_workspace, matmul_workspace, geometry_workspace, points_bytes}};
    return &kernels;
}
