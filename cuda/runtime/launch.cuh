// What all launchers share. Everything in cuda/ is in a namespace of its precision.
#ifndef BSVD_CUDA_RUNTIME_LAUNCH_CUH
#define BSVD_CUDA_RUNTIME_LAUNCH_CUH

#include <algorithm>
#include <cstdlib>

#include "batch/job.h"
#include "cuda/tuning.h"
#include "lane/half.h"
#include "team/team.h"

#define PRECISION BY_PRECISION(bsvd_f32, bsvd_f64)

// A lambda that is compiled apart does not see its kernel's constants. Its loops may then stay
// rolled, which puts their arrays in memory.
#define INLINE_LAMBDA __attribute__((always_inline))

namespace PRECISION {

// The reals in the widest access, of 16 bytes.
constexpr int VECTOR = sizeof(int4) / sizeof(real);

// What a block may use of shared memory, on every GPU, without a call that raises the limit.
constexpr size_t SHARED_LIMIT = 48 << 10;

// What a block may have on this GPU, if it asks. If the GPU cannot say, the launch will fail too.
// The tests lower it, to run the paths of smaller GPUs.
inline int most_shared_bytes() {
    static const char *const of_tests = getenv("BSVD_TEST_SHARED_KB");
    int device = 0, bytes = 0;
    if (cudaGetDevice(&device) == cudaSuccess)
        (void)cudaDeviceGetAttribute(&bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, device);
    if (of_tests)
        bytes = (int)std::min<long>(bytes >> 10, strtol(of_tests, nullptr, 10)) * 1024;
    return std::max(bytes, (int)SHARED_LIMIT);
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

HOST_DEVICE bool rows_are_inner(const operand &x) {
    return x.cols == 1 || (x.rows > 1 && llabs(x.row_stride) < llabs(x.col_stride));
}

inline bool batch_is_inner(const operand &x, const batch_shape &batch) {
    const int64_t between = llabs(x.batch_stride[batch.dims - 1]);
    return between > 0 && between < llabs(rows_are_inner(x) ? x.row_stride : x.col_stride);
}

// A class of cuda/tuning.h, as constants.
template <int INDEX>
struct class_entry {
    static constexpr int ROWS = KERNEL_CLASSES[INDEX].rows, COLS = KERNEL_CLASSES[INDEX].cols;
    static constexpr int KINDS = KERNEL_CLASSES[INDEX].kinds;
};

template <typename Params>
using kernel_with = void (*)(Params);

// Compiles instance(entry) for each class of a family. Returns the chosen one, or null if that is
// of another family.
template <typename Params, kernel_family FAMILY, int INDEX = 0, typename Instance>
kernel_with<Params> kernel_of(kernel_class chosen, Instance instance) {
    if constexpr (INDEX == CLASS_COUNT) {
        return nullptr;
    } else {
        using entry = class_entry<INDEX>;
        if constexpr (KERNEL_CLASSES[INDEX].family == FAMILY) {
            if (chosen.family == FAMILY && chosen.rows == entry::ROWS && chosen.cols == entry::COLS)
                return instance(entry());
        }
        return kernel_of<Params, FAMILY, INDEX + 1>(chosen, instance);
    }
}

} // namespace PRECISION

#endif
