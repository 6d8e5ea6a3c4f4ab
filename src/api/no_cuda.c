/* Stands in for cuda/ in a build without CUDA. */
#include "batch/backend.h"
#include "batch/error.h"

static bsvd_code refuse(const char *request) {
    return bsvd_fail(BSVD_ERROR_NO_CUDA,
                     "%s, but bsvd was built without CUDA; expected a build with nvcc and "
                     "BSVD_CUDA=ON",
                     request);
}

static bsvd_code open_nothing(bsvd_context *context, const memory_span *spans, int count) {
    (void)context, (void)spans, (void)count;
    return refuse("context.backend is BSVD_CUDA");
}

const backend *bsvd_cuda_backend(void) {
    static const backend absent = {.open = open_nothing};
    return &absent;
}

const char *bsvd_cuda_architectures(void) { return NULL; }

bsvd_code bsvd_cuda_count_devices(int32_t *count) {
    (void)count;
    return refuse("a GPU was asked for");
}

bsvd_code bsvd_cuda_refuse_device_memory(const memory_span *spans, int count) {
    (void)spans, (void)count;
    return BSVD_OK;
}
