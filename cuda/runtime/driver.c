#include "cuda/runtime/driver.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "batch/error.h"

#define DRIVER "libcuda.so.1"

enum { OLDEST_ARCHITECTURE = 75 };

driver_calls bsvd_driver;

/* A forked child inherits the driver, but cannot use it. */
static atomic_bool has_driver, is_forked;

static void notice_fork(void) { atomic_store(&is_forked, true); }

/* `call` is the address of a pointer to a function. */
static bool look_up(void *driver, const char *name, void *call) {
    void *found = dlsym(driver, name);
    memcpy(call, &found, sizeof found);
    return found != NULL;
}

static void find_driver_calls(void) {
    void *driver = dlopen(DRIVER, RTLD_LAZY);
    if (driver && look_up(driver, "cuCtxGetCurrent", &bsvd_driver.get_context) &&
        look_up(driver, "cuCtxSetCurrent", &bsvd_driver.set_context) &&
        look_up(driver, "cuPointerGetAttributes", &bsvd_driver.describe_pointer) &&
        pthread_atfork(NULL, NULL, notice_fork) == 0)
        atomic_store(&has_driver, true);
}

/* Returns whether it has the calls. */
static bool load_driver(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    (void)pthread_once(&once, find_driver_calls);
    return atomic_load(&has_driver);
}

static void notice_loaded_driver(void) {
    void *driver = dlopen(DRIVER, RTLD_LAZY | RTLD_NOLOAD);
    if (driver) {
        (void)load_driver();
        (void)dlclose(driver);
    }
}

bool bsvd_cuda_is_in_use(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    (void)pthread_once(&once, notice_loaded_driver);
    CUcontext context = NULL;
    return atomic_load(&has_driver) && !atomic_load(&is_forked) &&
           bsvd_driver.get_context(&context) == CUDA_SUCCESS && context;
}

const char *bsvd_cuda_architectures(void) { return BSVD_CUDA_ARCHITECTURES; }

static bsvd_code refuse_current_device(const char *reason) {
    int device = 0, major = 0, minor = 0;
    (void)cudaGetDevice(&device);
    (void)cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device);
    (void)cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, device);
    return bsvd_fail(BSVD_ERROR_UNSUPPORTED,
                     "GPU %d has compute capability %d.%d, and this build has code for %s; "
                     "expected %s (%s)",
                     device, major, minor, bsvd_cuda_architectures(),
                     10 * major + minor < OLDEST_ARCHITECTURE
                         ? "a GPU of capability 7.5 (Turing) or later"
                         : "a build with this GPU in CMAKE_CUDA_ARCHITECTURES",
                     reason);
}

bsvd_code bsvd_cuda_failure(cudaError_t error, const char *doing) {
    (void)cudaGetLastError();
    const char *reason = cudaGetErrorString(error);
    switch (error) {
    case cudaErrorInsufficientDriver:
    case cudaErrorStubLibrary:
    case cudaErrorSystemDriverMismatch:
        return bsvd_fail(BSVD_ERROR_NO_DRIVER,
                         "no usable CUDA driver; expected an NVIDIA driver for CUDA %d or later "
                         "(%s)",
                         CUDART_VERSION / 1000, reason);
    case cudaErrorNoDevice:
        return bsvd_fail(BSVD_ERROR_NO_DEVICE,
                         "no such device: the CUDA driver shows no GPU; expected one that "
                         "CUDA_VISIBLE_DEVICES lets through");
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorInvalidDeviceFunction:
    case cudaErrorUnsupportedPtxVersion:
    case cudaErrorJitCompilerNotFound:
    case cudaErrorJitCompilationDisabled:
        return refuse_current_device(reason);
    case cudaErrorInvalidResourceHandle:
        return bsvd_fail(BSVD_ERROR_ARGUMENT,
                         "context.stream is not usable; expected a stream of context.device (%s)",
                         reason);
    default:
        return bsvd_fail(BSVD_ERROR_CUDA, "CUDA failed while %s: %s (%s)%s", doing, reason,
                         cudaGetErrorName(error),
                         error == cudaErrorInitializationError ? "; it does not survive a fork"
                                                               : "");
    }
}

bsvd_code bsvd_cuda_count_devices(int32_t *count) {
    int found = 0;
    const cudaError_t error = cudaGetDeviceCount(&found);
    if (error != cudaSuccess || found == 0)
        return bsvd_cuda_failure(error != cudaSuccess ? error : cudaErrorNoDevice, "starting");
    if (!load_driver())
        return bsvd_cuda_failure(cudaErrorInsufficientDriver, "starting");
    *count = found;
    return BSVD_OK;
}
