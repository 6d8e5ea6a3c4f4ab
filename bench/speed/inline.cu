#include "inline.h"

template <bool IS_DOUBLE>
__global__ void kernel(inline_svds x) {
    const int64_t i = (int64_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (i < x.count)
        inline_svd(x, i, IS_DOUBLE);
}

bool launch_inline_svds(inline_svds x, bool is_double, void *stream) {
    const auto blocks = (unsigned)((x.count + 127) / 128);
    (is_double ? kernel<true> : kernel<false>)<<<blocks, 128, 0, (cudaStream_t)stream>>>(x);
    return cudaGetLastError() == cudaSuccess;
}
