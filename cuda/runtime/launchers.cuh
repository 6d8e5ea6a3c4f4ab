// The host functions that the .cu files define, and call in one another. One whose name ends in
// _workspace gives the reals that each matrix needs. Kernels that have only some shapes say whether
// they have this one.
#ifndef BSVD_CUDA_RUNTIME_LAUNCHERS_CUH
#define BSVD_CUDA_RUNTIME_LAUNCHERS_CUH

#include "cuda/runtime/launch.cuh"

namespace PRECISION {

cudaError_t svd_thread(const svd_job &job, kernel_class chosen, cudaStream_t stream);
cudaError_t svd_team(const svd_job &job, kernel_class chosen, cudaStream_t stream);
cudaError_t svd_slim(const svd_job &job, kernel_class chosen, cudaStream_t stream);
// It takes a fixed amount of workspace at most, and `spare` reals for each matrix.
int64_t svd_large_workspace(int64_t m, int64_t n, int64_t count, int64_t spare);
cudaError_t svd_large(const svd_job &job, real *memory, int64_t spare, cudaStream_t stream);
int64_t svd_tall_workspace(int64_t m, int64_t n, int64_t count);
cudaError_t svd_tall(const svd_job &job, void *memory, cudaStream_t stream);
int64_t svd_workspace(int64_t m, int64_t n, int64_t w_cols, int64_t count);
cudaError_t svd(const svd_job *job, void *memory, cudaStream_t stream);

cudaError_t eigh_thread(const svd_job &job, kernel_class chosen, cudaStream_t stream);
cudaError_t eigh_team(const svd_job &job, kernel_class chosen, cudaStream_t stream);
// With the workspace of svd_large.
cudaError_t eigh_large(const svd_job &job, real *memory, int64_t spare, cudaStream_t stream);

// For each matrix: the m x n array of factor/tall_qr.h, R, the largest entry, and qr_sums_size
// reals.
struct qr_arrays {
    real *y, *r, *largest, *sums;
    int64_t y_pitch, y_stride; // above m and m n only where expand_takes_warp
};

cudaError_t qr_in_warps(const operand &a, const batch_shape &batch, const qr_arrays &out,
                        bool keeps_q, cudaStream_t stream);
cudaError_t qr_in_panels(const operand &a, const batch_shape &batch, const qr_arrays &out,
                         bool keeps_q, cudaStream_t stream);
inline bool expand_takes_warp(int64_t m, int64_t n) {
    return expand_class(m, n, sizeof(real)).family != NO_FAMILY;
}
cudaError_t expand_in_warps(const svd_job &job, const qr_arrays &arrays, cudaStream_t stream);
bool expand_takes_blocks(const svd_job &job);
cudaError_t weights_in_blocks(const svd_job &job, const qr_arrays &arrays, cudaStream_t stream);
cudaError_t signs_from_long_vectors(const svd_job &job, cudaStream_t stream);
int64_t qr_sums_size(int64_t m, int64_t n);
cudaError_t qr(const operand &a, const batch_shape &batch, const qr_arrays &out, bool keeps_q,
               cudaStream_t stream);
// Redoes the plain QR of the graded ones among long matrices. Above BLOCK_SIDE columns it needs a
// `spare` of n x n for each matrix.
cudaError_t qr_of_graded(const operand &a, const batch_shape &batch, const qr_arrays &out,
                         real *spare, cudaStream_t stream);

// The geometry_job of the SVD's backward, by its operands' names.
struct backward_job {
    const batch_shape &batch;
    const operand &u, &s, &v, &grad_u, &grad_s, &grad_v, &grad_a;
    int32_t *status;
    const geometry_task &task;
    bool has_vectors; // whether u or v has a cotangent
};

bool backward_lines_fits(const backward_job &job);
cudaError_t backward_lines(const backward_job &job, cudaStream_t stream);
bool backward_patch_always_fits(int64_t m, int64_t k, int64_t cols); // on every GPU
bool backward_patch_fits(const backward_job &job);                   // on the current one
cudaError_t backward_patch(const backward_job &job, cudaStream_t stream);
int64_t backward_large_workspace(int64_t m, int64_t k, int64_t cols, int64_t count);
cudaError_t backward_large(const backward_job &job, void *memory, cudaStream_t stream);

cudaError_t matmul_direct(const matmul_job &job, cudaStream_t stream);
bool batch_is_innermost(const matmul_job &job);
bool matmul_staged_fits(const matmul_job &job);
cudaError_t matmul_staged(const matmul_job &job, cudaStream_t stream);
bool fills_tiles(const matmul_job &job);
cudaError_t matmul_tiled(const matmul_job &job, cudaStream_t stream);
int64_t matmul_long_workspace(int64_t rows, int64_t inner, int64_t cols);
cudaError_t matmul_long(const matmul_job &job, real *spans, cudaStream_t stream);
int64_t matmul_workspace(int64_t rows, int64_t inner, int64_t cols, int64_t count);
cudaError_t matmul(const matmul_job *job, void *memory, cudaStream_t stream);

cudaError_t geometry_thread(const geometry_job &job, kernel_class chosen, cudaStream_t stream);
cudaError_t geometry_team(const geometry_job &job, kernel_class chosen, cudaStream_t stream);
int64_t geometry_steps_workspace(geometry_form form, int64_t count);
cudaError_t geometry_steps(const geometry_job &job, void *memory, cudaStream_t stream);
int64_t geometry_large_workspace(geometry_form form, int64_t count);
cudaError_t geometry_large(const geometry_job &job, void *memory, cudaStream_t stream);

// The passes over points: of Procrustes without a selection, and of anything.
int64_t pairs_workspace_bytes(const points_job &job);
cudaError_t pairs(const points_job &job, void *memory, cudaStream_t stream);
int64_t sets_workspace_bytes(const points_job &job);
cudaError_t sets(const points_job &job, void *memory, cudaStream_t stream);
cudaError_t plan_spans(const points_job &job, cudaStream_t stream);

} // namespace PRECISION

#endif
