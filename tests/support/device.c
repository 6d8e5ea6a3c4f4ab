#include "device.h"

#include "clock.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static _Thread_local char last_error[512];

const char *device_error(void) { return last_error; }

bool device_fail(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(last_error, sizeof last_error, format, arguments);
    va_end(arguments);
    return false;
}

#ifdef BSVD_SUPPORT_CUDA
#include <cuda_runtime_api.h>

static bool cuda_succeeded(cudaError_t code, const char *function) {
    if (code == cudaSuccess)
        return true;
    (void)cudaGetLastError(); /* or the next kernel launch would report it as its own */
    return device_fail("%s: %s", function, cudaGetErrorString(code));
}

#define CUDA(function, ...) cuda_succeeded(function(__VA_ARGS__), #function)

static bool time_on_gpu(const bsvd_context *context, bool (*work)(void *), void *argument,
                        int count, double *seconds) {
    cudaEvent_t events[DEVICE_MAX_TIMES + 1] = {NULL};
    bool ok = CUDA(cudaSetDevice, context->device);
    for (int i = 0; ok && i <= count; i++)
        ok = CUDA(cudaEventCreate, &events[i]);
    for (int i = 0; ok && i <= count; i++)
        ok = CUDA(cudaEventRecord, events[i], context->stream) && (i == count || work(argument));
    ok = ok && CUDA(cudaEventSynchronize, events[count]);
    for (int i = 0; ok && i < count; i++) {
        float milliseconds = 0;
        ok = CUDA(cudaEventElapsedTime, &milliseconds, events[i], events[i + 1]);
        seconds[i] = 1e-3 * milliseconds;
    }
    for (int i = 0; i <= count && events[i]; i++) {
        const cudaError_t code = cudaEventDestroy(events[i]);
        ok = ok && cuda_succeeded(code, "cudaEventDestroy");
    }
    return ok;
}
#else
#define CUDA(...) device_fail("built without CUDA")
#endif

/* Calls a function of the CUDA runtime with the context's GPU as the current one. */
#define ON_GPU(context, ...) (CUDA(cudaSetDevice, (context)->device) && CUDA(__VA_ARGS__))

static bool is_cuda(const bsvd_context *context) {
    return context && context->backend == BSVD_CUDA;
}

void *device_alloc(const bsvd_context *context, size_t bytes) {
    void *memory = NULL;
    bytes = bytes > 16 ? bytes : 16;
    if (is_cuda(context))
        return ON_GPU(context, cudaMalloc, &memory, bytes) ? memory : NULL;
    memory = malloc(bytes);
    if (!memory)
        device_fail("could not allocate %zu bytes", bytes);
    return memory;
}

void device_free(const bsvd_context *context, void *memory) {
    if (!is_cuda(context))
        free(memory);
    else if (memory)
        (void)ON_GPU(context, cudaFree, memory);
}

bool device_synchronize(const bsvd_context *context) {
    return !is_cuda(context) || ON_GPU(context, cudaStreamSynchronize, context->stream);
}

bool device_queue_copy(const bsvd_context *context, void *to, const void *from, size_t bytes) {
    if (is_cuda(context))
        return ON_GPU(context, cudaMemcpyAsync, to, from, bytes, cudaMemcpyDefault,
                      context->stream);
    memcpy(to, from, bytes);
    return true;
}

bool device_copy(const bsvd_context *context, void *to, const void *from, size_t bytes) {
    return bytes == 0 ||
           (device_queue_copy(context, to, from, bytes) && device_synchronize(context));
}

bool device_copy_rows(const bsvd_context *context, void *to, size_t to_pitch, const void *from,
                      size_t from_pitch, size_t bytes, size_t rows) {
    /* CUDA limits a pitch, and one long row could pass that limit. */
    if (rows == 1 || bytes == 0)
        return device_copy(context, to, from, bytes);
    if (is_cuda(context))
        return ON_GPU(context, cudaMemcpy2DAsync, to, to_pitch, from, from_pitch, bytes, rows,
                      cudaMemcpyDefault, context->stream) &&
               device_synchronize(context);
    for (size_t row = 0; row < rows; row++)
        memcpy((char *)to + row * to_pitch, (const char *)from + row * from_pitch, bytes);
    return true;
}

bool device_fill(const bsvd_context *context, void *memory, int byte, size_t bytes) {
    if (is_cuda(context))
        return ON_GPU(context, cudaMemsetAsync, memory, byte, bytes, context->stream) &&
               device_synchronize(context);
    memset(memory, byte, bytes);
    return true;
}

bool device_time(const bsvd_context *context, bool (*work)(void *), void *argument, int count,
                 double *seconds) {
    if (count < 1 || count > DEVICE_MAX_TIMES)
        return device_fail("cannot take %d times at once", count);
#ifdef BSVD_SUPPORT_CUDA
    if (is_cuda(context))
        return time_on_gpu(context, work, argument, count, seconds);
#endif
    bool ok = device_synchronize(context);
    for (int i = 0; ok && i < count; i++) {
        const double start = clock_seconds();
        ok = work(argument);
        seconds[i] = clock_seconds() - start;
    }
    return ok;
}

bool device_name(const bsvd_context *context, char *name, size_t size) {
#ifdef BSVD_SUPPORT_CUDA
    if (is_cuda(context)) {
        struct cudaDeviceProp properties;
        return ON_GPU(context, cudaGetDeviceProperties, &properties, context->device) &&
               snprintf(name, size, "%s", properties.name) >= 0;
    }
#endif
    char line[256], model[128] = "CPU";
    FILE *file = fopen("/proc/cpuinfo", "r");
    if (file) {
        while (fgets(line, sizeof line, file) && sscanf(line, "model name : %127[^\n]", model) != 1)
            continue;
        fclose(file);
    }
    snprintf(name, size, "%s", model);
    return !is_cuda(context) || device_fail("built without CUDA");
}
