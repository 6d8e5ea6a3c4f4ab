// What all launchers share. Everything in cuda/ is in a namespace of its precision.
#ifndef BSVD_CUDA_LAUNCH_CUH
#define BSVD_CUDA_LAUNCH_CUH

#include "core/half.h"
#include "geometry/job.h"
#include "geometry/points.h"

#define PRECISION BY_PRECISION(bsvd_f32, bsvd_f64)

namespace PRECISION {

constexpr int WARP = 32;
constexpr unsigned WHOLE_WARP = ~0U;

// The reals in the widest access, of 16 bytes.
constexpr int VECTOR = sizeof(int4) / sizeof(real);

// What a block may use of shared memory, on every GPU, without a call that raises the limit.
constexpr size_t SHARED_LIMIT = 48 << 10;

// What a block may have on this GPU, if it asks. If the GPU cannot say, the launch will fail too.
inline int most_shared_bytes() {
    int device = 0, bytes = 0;
    if (cudaGetDevice(&device) == cudaSuccess)
        (void)cudaDeviceGetAttribute(&bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, device);
    return bytes > (int)SHARED_LIMIT ? bytes : (int)SHARED_LIMIT;
}

// Asks for all of that, and says how much the kernel's static arrays leave.
template <typename Kernel>
cudaError_t claim_shared_memory(Kernel kernel, int *bytes) {
    cudaFuncAttributes has = {};
    const cudaError_t error = cudaFuncGetAttributes(&has, kernel);
    *bytes = most_shared_bytes() - (int)has.sharedSizeBytes;
    if (error != cudaSuccess)
        return error;
    return cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, *bytes);
}

// Each kernel takes one struct, whose `first_block` lets a grid be longer than CUDA allows.
template <typename Params>
cudaError_t launch(void (*kernel)(Params), Params &params, int64_t blocks, int threads,
                   size_t shared_bytes, cudaStream_t stream) {
    void *arguments[] = {&params};
    for (params.first_block = 0; params.first_block < blocks; params.first_block += INT32_MAX) {
        const int64_t left = blocks - params.first_block;
        const dim3 grid(left < INT32_MAX ? (unsigned)left : INT32_MAX);
        const cudaError_t error =
            cudaLaunchKernel((const void *)kernel, grid, threads, arguments, shared_bytes, stream);
        if (error != cudaSuccess)
            return error;
    }
    return cudaSuccess;
}

SHARED_RULE bool rows_are_inner(const operand &x) {
    return x.cols == 1 || (x.rows > 1 && llabs(x.row_stride) < llabs(x.col_stride));
}

inline bool batch_is_inner(const operand &x, const batch_shape &batch) {
    const int64_t between = llabs(x.batch_stride[batch.dims - 1]);
    return between > 0 && between < llabs(rows_are_inner(x) ? x.row_stride : x.col_stride);
}

// A function whose name ends in _workspace gives the reals that each matrix needs. The thread
// kernels have only some shapes, and say whether they have this one.

// The tiles of a matrix of more than WARP_SIDE columns, where they are not in shared memory.
struct large_tiles {
    real *left, *right;
    int64_t stride; // from one matrix to the next
};

bool svd_thread_fits(const svd_job &job);
cudaError_t svd_thread(const svd_job &job, cudaStream_t stream);
cudaError_t svd_group(const svd_job &job, cudaStream_t stream);
bool svd_slim_fits(int64_t m, int64_t n, int64_t w_cols);
cudaError_t svd_slim(const svd_job &job, cudaStream_t stream);
int64_t svd_block_workspace(int64_t m, int64_t n);
cudaError_t svd_block(const svd_job &job, const large_tiles &tiles, cudaStream_t stream);
cudaError_t svd_general(const svd_job &job, const large_tiles &tiles, cudaStream_t stream);
cudaError_t svd_direct(const svd_job &job, const large_tiles &tiles, cudaStream_t stream);
int64_t svd_tall_workspace(int64_t m, int64_t n);
cudaError_t svd_tall(const svd_job &job, void *memory, cudaStream_t stream);
int64_t svd_workspace(int64_t m, int64_t n, int64_t w_cols);
cudaError_t svd(const svd_job *job, void *memory, cudaStream_t stream);

// For each matrix: the m x n array of core/qr.h, R, the largest entry, and qr_sums_size reals.
struct qr_arrays {
    real *y, *r, *largest, *sums;
    int64_t y_pitch, y_stride; // above m and m n only where expand_takes_warp
};

bool qr_takes_warp(int64_t m, int64_t n);
cudaError_t qr_in_warps(const operand &a, const batch_shape &batch, const qr_arrays &out,
                        bool keeps_q, cudaStream_t stream);
bool expand_takes_warp(int64_t m, int64_t n);
cudaError_t expand_in_warps(const svd_job &job, const qr_arrays &arrays, cudaStream_t stream);
int64_t qr_sums_size(int64_t m, int64_t n);
cudaError_t qr(const operand &a, const batch_shape &batch, const qr_arrays &out, bool keeps_q,
               cudaStream_t stream);

bool backward_lines_fits(const backward_job &job);
cudaError_t backward_lines(const backward_job &job, cudaStream_t stream);
bool backward_patch_always_fits(int64_t m, int64_t k, int64_t cols); // on every GPU
bool backward_patch_fits(const backward_job &job);                   // on the current one
cudaError_t backward_patch(const backward_job &job, cudaStream_t stream);
cudaError_t backward_group(const backward_job &job, cudaStream_t stream);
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

bool geometry_thread_fits(geometry_form form);
cudaError_t geometry_thread(const geometry_job &job, cudaStream_t stream);
cudaError_t geometry_group(const geometry_job &job, cudaStream_t stream);
int64_t geometry_large_workspace(geometry_form form, int64_t count);
cudaError_t geometry_large(const geometry_job &job, void *memory, cudaStream_t stream);

int64_t points_workspace(int64_t rows, int64_t dims, bool has_halves);
cudaError_t points(const points_job *job, void *memory, cudaStream_t stream);

// A kernel compiled for up to `rows` x `cols`.
template <typename Kernel>
struct size_class {
    int rows, cols;
    Kernel kernel;
};

// The first class that holds the shape, with exactly its columns if `exact_cols`.
template <typename Kernel, size_t COUNT>
const size_class<Kernel> *find_class(const size_class<Kernel> (&classes)[COUNT], int64_t rows,
                                     int64_t cols, bool exact_cols) {
    for (const auto &candidate : classes)
        if (rows <= candidate.rows &&
            (exact_cols ? cols == candidate.cols : cols <= candidate.cols))
            return &candidate;
    return nullptr;
}

} // namespace PRECISION

#endif
