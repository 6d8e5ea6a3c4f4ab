#include "cuda/runtime/reach.h"

#include "batch/error.h"
#include "cuda/runtime/driver.h"

static bsvd_code check_reach(const char *name, const char *address, bool is_end,
                             const bsvd_context *context) {
    const int device = context->device;
    struct cudaPointerAttributes found;
    const cudaError_t error = cudaPointerGetAttributes(&found, address);
    if (error != cudaSuccess)
        return bsvd_cuda_failure(error, "examining a pointer");
    if (found.type == cudaMemoryTypeDevice && found.device != device)
        return bsvd_fail(BSVD_ERROR_POINTER, "%s is on GPU %d; expected GPU %d, the context.device",
                         name, found.device, device);
    if (found.type != cudaMemoryTypeUnregistered && found.devicePointer == address)
        return BSVD_OK;
    /* Memory that a graph allocates exists only once the graph runs. */
    enum cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
    if (context->stream && cudaStreamIsCapturing(context->stream, &capture) == cudaSuccess &&
        capture == cudaStreamCaptureStatusActive)
        return BSVD_OK;
    if (is_end)
        return bsvd_fail(BSVD_ERROR_POINTER,
                         "%s extends past GPU memory, to %p; expected sizes and strides (in "
                         "elements) that stay within its allocation",
                         name, (const void *)address);
    return bsvd_fail(BSVD_ERROR_POINTER,
                     "%s at %p is not GPU memory; expected device, managed or pinned memory", name,
                     (const void *)address);
}

/* GPU memory is mapped in pieces of this size, so an allocation no larger is all of one kind. */
enum { GRANULE = 2 << 20 };

/* The allocation around an address if it is within a granule, and else an empty span. */
static memory_span small_allocation(const char *address) {
    CUpointer_attribute asked[] = {CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                                   CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    const char *start = NULL;
    size_t size = 0;
    void *answers[] = {&start, &size};
    if (bsvd_driver.describe_pointer(2, asked, answers, (uintptr_t)address) != CUDA_SUCCESS ||
        !start || size > GRANULE)
        return (memory_span){"", NULL, NULL};
    return (memory_span){"", start, start + size};
}

/* Each question to CUDA shows in a small call. A framework's small arrays mostly come from one
 * allocation, and then one answer serves for all. */
bsvd_code bsvd_cuda_check_spans(const memory_span *spans, int count, const bsvd_context *context) {
    if (count == 0)
        return BSVD_OK;
    TRY(check_reach(spans[0].name, spans[0].low, false, context));
    const memory_span known = small_allocation(spans[0].low);
    for (int i = 0; i < count; i++) {
        if ((uintptr_t)spans[i].low >= (uintptr_t)known.low &&
            (uintptr_t)spans[i].high <= (uintptr_t)known.high)
            continue;
        if (i > 0)
            TRY(check_reach(spans[i].name, spans[i].low, false, context));
        TRY(check_reach(spans[i].name, spans[i].high - 1, true, context));
    }
    return BSVD_OK;
}

bsvd_code bsvd_cuda_refuse_device_memory(const memory_span *spans, int count) {
    /* Without a context on this thread, the question could create one. */
    if (!bsvd_cuda_is_in_use())
        return BSVD_OK;
    for (int i = 0; i < count; i++) {
        CUpointer_attribute asked[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                       CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                       CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
        unsigned type = 0, is_managed = 0;
        int device = 0;
        void *answers[] = {&type, &is_managed, &device};
        (void)bsvd_driver.describe_pointer(3, asked, answers, (uintptr_t)spans[i].low);
        if (type == CU_MEMORYTYPE_DEVICE && !is_managed)
            return bsvd_fail(BSVD_ERROR_POINTER,
                             "%s is on GPU %d; expected host memory, or a context with BSVD_CUDA",
                             spans[i].name, device);
    }
    return BSVD_OK;
}
