/* The CUDA back end's host side: launches on the context's GPU without disturbing the caller's
 * current device. */
#include "batch/error.h"
#include "cuda/runtime/driver.h"
#include "cuda/runtime/kernels.h"
#include "cuda/runtime/reach.h"

/* The caller's context is restored through the driver. Going back to its device through the runtime
 * would create a context there, hundreds of megabytes, if the caller had none. */
typedef struct visit {
    bool switched;
    CUcontext home;
} visit;

static bsvd_code enter_device(int device, visit *stay) {
    int current = -1;
    *stay = (visit){false, NULL};
    (void)bsvd_driver.get_context(&stay->home);
    if (stay->home && cudaGetDevice(&current) == cudaSuccess && current == device)
        return BSVD_OK;
    const cudaError_t error = cudaSetDevice(device);
    stay->switched = error == cudaSuccess;
    return stay->switched ? BSVD_OK : bsvd_cuda_failure(error, "selecting context.device");
}

static bsvd_code leave_device(visit stay, bsvd_code result) {
    if (stay.switched)
        (void)bsvd_driver.set_context(stay.home);
    return result;
}

static bsvd_code cuda_open(bsvd_context *context, const memory_span *spans, int count) {
    int32_t devices = 0;
    TRY(bsvd_cuda_count_devices(&devices));
    if (context->device < 0 || context->device >= devices)
        return bsvd_fail(BSVD_ERROR_NO_DEVICE,
                         "no such device: context.device is %d; expected 0 to %d",
                         (int)context->device, (int)devices - 1);
    visit stay;
    TRY(enter_device(context->device, &stay));
    return leave_device(stay, bsvd_cuda_check_spans(spans, count, context));
}

static const cuda_kernels *kernels_for(bsvd_dtype dtype) {
    return dtype == BSVD_FLOAT32 ? bsvd_cuda_kernels_f32() : bsvd_cuda_kernels_f64();
}

static bsvd_code launched(visit stay, cudaError_t error) {
    return leave_device(stay,
                        error == cudaSuccess ? BSVD_OK : bsvd_cuda_failure(error, "launching"));
}

static bsvd_code cuda_svd(const bsvd_context *context, const svd_job *job) {
    visit stay;
    TRY(enter_device(context->device, &stay));
    return launched(stay, kernels_for(job->dtype)->svd(job, context->workspace, context->stream));
}

static bsvd_code cuda_eigh(const bsvd_context *context, const svd_job *job) {
    visit stay;
    TRY(enter_device(context->device, &stay));
    return launched(stay, kernels_for(job->dtype)->eigh(job, context->workspace, context->stream));
}

static bsvd_code cuda_matmul(const bsvd_context *context, const matmul_job *job) {
    visit stay;
    TRY(enter_device(context->device, &stay));
    return launched(stay,
                    kernels_for(job->dtype)->matmul(job, context->workspace, context->stream));
}

static bsvd_code cuda_geometry(const bsvd_context *context, const geometry_job *job) {
    visit stay;
    TRY(enter_device(context->device, &stay));
    return launched(stay,
                    kernels_for(job->dtype)->geometry(job, context->workspace, context->stream));
}

static bsvd_code cuda_points(const bsvd_context *context, const points_job *job) {
    visit stay;
    TRY(enter_device(context->device, &stay));
    return launched(stay,
                    kernels_for(job->dtype)->points(job, context->workspace, context->stream));
}

static const workspace_rules *cuda_workspaces(bsvd_dtype dtype) {
    return &kernels_for(dtype)->workspaces;
}

const backend *bsvd_cuda_backend(void) {
    static const backend cuda = {cuda_open,     cuda_svd,    cuda_eigh,      cuda_matmul,
                                 cuda_geometry, cuda_points, cuda_workspaces};
    return &cuda;
}
