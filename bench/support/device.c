#include "device.h"

#include "clock.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef BSVD_SUPPORT_CUDA
#include <cuda_runtime_api.h>
#endif

static _Thread_local char last_error[512];

const char *device_error(void) { return last_error; }

bool device_fail(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(last_error, sizeof last_error, format, arguments);
    va_end(arguments);
    return false;
}

/* What a back end provides. Copies tell host from device memory by the address. */
typedef struct backend {
    bool (*select)(const bsvd_context *);
    void *(*alloc)(size_t bytes);
    void (*release)(void *memory);
    bool (*copy)(const bsvd_context *, void *to, const void *from, size_t bytes);
    bool (*synchronize)(const bsvd_context *);
    bool (*time)(const bsvd_context *, bool (*work)(void *), void *argument, double *seconds);
    bool (*name)(const bsvd_context *, char *name, size_t size);
} backend;

static bool cpu_ready(const bsvd_context *context) {
    (void)context;
    return true;
}

static void *cpu_alloc(size_t bytes) {
    void *memory = malloc(bytes);
    if (!memory)
        device_fail("could not allocate %zu bytes", bytes);
    return memory;
}

static bool cpu_copy(const bsvd_context *context, void *to, const void *from, size_t bytes) {
    (void)context;
    memcpy(to, from, bytes);
    return true;
}

static bool cpu_time(const bsvd_context *context, bool (*work)(void *), void *argument,
                     double *seconds) {
    (void)context;
    const double start = clock_seconds();
    const bool ok = work(argument);
    *seconds = clock_seconds() - start;
    return ok;
}

static bool cpu_name(const bsvd_context *context, char *name, size_t size) {
    (void)context;
    snprintf(name, size, "CPU");
    return true;
}

static const backend CPU = {cpu_ready, cpu_alloc, free, cpu_copy, cpu_ready, cpu_time, cpu_name};

#ifdef BSVD_SUPPORT_CUDA

static bool cuda_ok(cudaError_t code, const char *what) {
    if (code == cudaSuccess)
        return true;
    (void)cudaGetLastError(); /* or the next kernel launch would report it as its own */
    return device_fail("%s: %s", what, cudaGetErrorString(code));
}

static bool cuda_select(const bsvd_context *context) {
    return cuda_ok(cudaSetDevice(context->device), "cudaSetDevice");
}

static void *cuda_alloc(size_t bytes) {
    void *memory = NULL;
    return cuda_ok(cudaMalloc(&memory, bytes), "cudaMalloc") ? memory : NULL;
}

static void cuda_release(void *memory) { cuda_ok(cudaFree(memory), "cudaFree"); }

static bool cuda_synchronize(const bsvd_context *context) {
    return cuda_ok(cudaStreamSynchronize(context->stream), "cudaStreamSynchronize");
}

static bool cuda_copy(const bsvd_context *context, void *to, const void *from, size_t bytes) {
    return cuda_ok(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, context->stream),
                   "cudaMemcpyAsync") &&
           cuda_synchronize(context);
}

static bool cuda_time(const bsvd_context *context, bool (*work)(void *), void *argument,
                      double *seconds) {
    cudaEvent_t start = NULL, stop = NULL;
    float milliseconds = 0;
    const bool ok =
        cuda_ok(cudaEventCreate(&start), "cudaEventCreate") &&
        cuda_ok(cudaEventCreate(&stop), "cudaEventCreate") &&
        cuda_ok(cudaEventRecord(start, context->stream), "cudaEventRecord") && work(argument) &&
        cuda_ok(cudaEventRecord(stop, context->stream), "cudaEventRecord") &&
        cuda_ok(cudaEventSynchronize(stop), "cudaEventSynchronize") &&
        cuda_ok(cudaEventElapsedTime(&milliseconds, start, stop), "cudaEventElapsedTime");
    const cudaError_t start_gone = start ? cudaEventDestroy(start) : cudaSuccess;
    const cudaError_t stop_gone = stop ? cudaEventDestroy(stop) : cudaSuccess;
    *seconds = 1e-3 * milliseconds;
    return ok && cuda_ok(start_gone, "cudaEventDestroy") && cuda_ok(stop_gone, "cudaEventDestroy");
}

static bool cuda_name(const bsvd_context *context, char *name, size_t size) {
    struct cudaDeviceProp properties;
    if (!cuda_ok(cudaGetDeviceProperties(&properties, context->device), "cudaGetDeviceProperties"))
        return false;
    snprintf(name, size, "%s", properties.name);
    return true;
}

static const backend CUDA = {cuda_select,      cuda_alloc, cuda_release, cuda_copy,
                             cuda_synchronize, cuda_time,  cuda_name};

#endif

/* The context's back end, made current; NULL on failure. */
static const backend *enter(const bsvd_context *context) {
    const backend *chosen = &CPU;
    if (context && context->backend == BSVD_CUDA) {
#ifdef BSVD_SUPPORT_CUDA
        chosen = &CUDA;
#else
        device_fail("built without CUDA");
        return NULL;
#endif
    }
    return chosen->select(context) ? chosen : NULL;
}

void *device_alloc(const bsvd_context *context, size_t bytes) {
    const backend *on = enter(context);
    return on ? on->alloc(bytes > 16 ? bytes : 16) : NULL;
}

void device_free(const bsvd_context *context, void *memory) {
    const backend *on = memory ? enter(context) : NULL;
    if (on)
        on->release(memory);
}

void *device_clone(const bsvd_context *context, const void *host, size_t bytes) {
    void *memory = device_alloc(context, bytes);
    if (!memory || device_upload(context, memory, host, bytes))
        return memory;
    device_free(context, memory);
    return NULL;
}

bool device_copy(const bsvd_context *context, void *to, const void *from, size_t bytes) {
    const backend *on = enter(context);
    return on && (bytes == 0 || on->copy(context, to, from, bytes));
}

bool device_upload(const bsvd_context *context, void *to, const void *host, size_t bytes) {
    return device_copy(context, to, host, bytes);
}

bool device_download(const bsvd_context *context, void *host, const void *from, size_t bytes) {
    return device_copy(context, host, from, bytes);
}

bool device_synchronize(const bsvd_context *context) {
    const backend *on = enter(context);
    return on && on->synchronize(context);
}

bool device_time(const bsvd_context *context, bool (*work)(void *), void *argument,
                 double *seconds) {
    const backend *on = enter(context);
    return on && on->time(context, work, argument, seconds);
}

bool device_name(const bsvd_context *context, char *name, size_t size) {
    const backend *on = enter(context);
    return on && on->name(context, name, size);
}
