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

/* What a back end provides. Copies and fills are only queued, and copies tell host from device
 * memory by the address. */
typedef struct backend {
    bool (*select)(const bsvd_context *);
    void *(*alloc)(size_t bytes);
    void (*release)(void *memory);
    bool (*copy)(const bsvd_context *, void *to, size_t to_pitch, const void *from,
                 size_t from_pitch, size_t bytes, size_t rows);
    bool (*fill)(const bsvd_context *, void *memory, int byte, size_t bytes);
    bool (*synchronize)(const bsvd_context *);
    bool (*time)(const bsvd_context *, bool (*work)(void *), void *argument, int count,
                 double *seconds);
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

static bool cpu_copy(const bsvd_context *context, void *to, size_t to_pitch, const void *from,
                     size_t from_pitch, size_t bytes, size_t rows) {
    (void)context;
    for (size_t row = 0; row < rows; row++)
        memcpy((char *)to + row * to_pitch, (const char *)from + row * from_pitch, bytes);
    return true;
}

static bool cpu_fill(const bsvd_context *context, void *memory, int byte, size_t bytes) {
    (void)context;
    memset(memory, byte, bytes);
    return true;
}

static bool cpu_time(const bsvd_context *context, bool (*work)(void *), void *argument, int count,
                     double *seconds) {
    (void)context;
    bool ok = true;
    for (int i = 0; ok && i < count; i++) {
        const double start = clock_seconds();
        ok = work(argument);
        seconds[i] = clock_seconds() - start;
    }
    return ok;
}

static bool cpu_name(const bsvd_context *context, char *name, size_t size) {
    (void)context;
    char line[256], model[128] = "CPU";
    FILE *file = fopen("/proc/cpuinfo", "r");
    if (file) {
        while (fgets(line, sizeof line, file) && sscanf(line, "model name : %127[^\n]", model) != 1)
            continue;
        fclose(file);
    }
    snprintf(name, size, "%s", model);
    return true;
}

static const backend CPU = {cpu_ready, cpu_alloc, free,     cpu_copy,
                            cpu_fill,  cpu_ready, cpu_time, cpu_name};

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

static bool cuda_copy(const bsvd_context *context, void *to, size_t to_pitch, const void *from,
                      size_t from_pitch, size_t bytes, size_t rows) {
    /* A pitch has a limit, which one long row would pass. */
    const cudaError_t code =
        rows == 1 ? cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, context->stream)
                  : cudaMemcpy2DAsync(to, to_pitch, from, from_pitch, bytes, rows,
                                      cudaMemcpyDefault, context->stream);
    return cuda_ok(code, "cudaMemcpyAsync");
}

static bool cuda_fill(const bsvd_context *context, void *memory, int byte, size_t bytes) {
    return cuda_ok(cudaMemsetAsync(memory, byte, bytes, context->stream), "cudaMemsetAsync");
}

static bool cuda_time(const bsvd_context *context, bool (*work)(void *), void *argument, int count,
                      double *seconds) {
    cudaEvent_t events[DEVICE_MAX_TIMES + 1] = {NULL};
    bool ok = true;
    for (int i = 0; ok && i <= count; i++)
        ok = cuda_ok(cudaEventCreate(&events[i]), "cudaEventCreate");
    for (int i = 0; ok && i <= count; i++)
        ok = cuda_ok(cudaEventRecord(events[i], context->stream), "cudaEventRecord") &&
             (i == count || work(argument));
    ok = ok && cuda_ok(cudaEventSynchronize(events[count]), "cudaEventSynchronize");
    for (int i = 0; ok && i < count; i++) {
        float milliseconds = 0;
        ok = cuda_ok(cudaEventElapsedTime(&milliseconds, events[i], events[i + 1]),
                     "cudaEventElapsedTime");
        seconds[i] = 1e-3 * milliseconds;
    }
    for (int i = 0; i <= count && events[i]; i++) {
        const cudaError_t code = cudaEventDestroy(events[i]);
        ok = ok && cuda_ok(code, "cudaEventDestroy");
    }
    return ok;
}

static bool cuda_name(const bsvd_context *context, char *name, size_t size) {
    struct cudaDeviceProp properties;
    if (!cuda_ok(cudaGetDeviceProperties(&properties, context->device), "cudaGetDeviceProperties"))
        return false;
    snprintf(name, size, "%s", properties.name);
    return true;
}

static const backend CUDA = {cuda_select, cuda_alloc,       cuda_release, cuda_copy,
                             cuda_fill,   cuda_synchronize, cuda_time,    cuda_name};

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

bool device_copy_rows(const bsvd_context *context, void *to, size_t to_pitch, const void *from,
                      size_t from_pitch, size_t bytes, size_t rows) {
    const backend *on = enter(context);
    return on && (bytes == 0 || (on->copy(context, to, to_pitch, from, from_pitch, bytes, rows) &&
                                 on->synchronize(context)));
}

bool device_copy(const bsvd_context *context, void *to, const void *from, size_t bytes) {
    return device_copy_rows(context, to, bytes, from, bytes, bytes, 1);
}

bool device_queue_copy(const bsvd_context *context, void *to, const void *from, size_t bytes) {
    const backend *on = enter(context);
    return on && on->copy(context, to, bytes, from, bytes, bytes, 1);
}

bool device_repeat(const bsvd_context *context, void *to, size_t bytes, const void *host,
                   size_t host_bytes, size_t rows) {
    size_t filled = host_bytes < bytes ? host_bytes : bytes;
    bool ok = device_copy_rows(context, to, bytes, host, host_bytes, filled, rows);
    for (; ok && filled < bytes; filled *= 2)
        ok = device_copy_rows(context, (char *)to + filled, bytes, to, bytes,
                              filled < bytes - filled ? filled : bytes - filled, rows);
    return ok;
}

bool device_fill(const bsvd_context *context, void *memory, int byte, size_t bytes) {
    const backend *on = enter(context);
    return on && on->fill(context, memory, byte, bytes) && on->synchronize(context);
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
    return device_times(context, work, argument, 1, seconds);
}

bool device_times(const bsvd_context *context, bool (*work)(void *), void *argument, int count,
                  double *seconds) {
    if (count < 1 || count > DEVICE_MAX_TIMES)
        return device_fail("cannot take %d times at once", count);
    const backend *on = enter(context);
    return on && on->time(context, work, argument, count, seconds);
}

bool device_name(const bsvd_context *context, char *name, size_t size) {
    const backend *on = enter(context);
    return on && on->name(context, name, size);
}
