/* What the CUDA back end's host side asks of the driver itself, and the errors of the runtime. */
#ifndef BSVD_CUDA_RUNTIME_DRIVER_H
#define BSVD_CUDA_RUNTIME_DRIVER_H

#include <cuda.h>
#include <cuda_runtime_api.h>

#include "batch/backend.h"

/* They are looked up at run time, so that the library loads without a driver. */
typedef struct driver_calls {
    CUresult (*get_context)(CUcontext *context);
    CUresult (*set_context)(CUcontext context);
    CUresult (*describe_pointer)(unsigned count, CUpointer_attribute *attributes, void **answers,
                                 CUdeviceptr pointer);
} driver_calls;

/* Valid once bsvd_cuda_count_devices has succeeded, or bsvd_cuda_is_in_use has been true. */
extern driver_calls bsvd_driver;

/* Whether this thread has a CUDA context. It does not load the driver or start CUDA. */
bool bsvd_cuda_is_in_use(void);

/* Records and clears the runtime's error. `doing` ends the sentence "CUDA failed while ...". */
bsvd_code bsvd_cuda_failure(cudaError_t error, const char *doing);

#endif
