/* Questions about this build and this machine. */
#include "api/settings.h"
#include "batch/backend.h"
#include "batch/error.h"

#define TEXT(x) #x
#define VERSION_TEXT(major, minor, patch) TEXT(major) "." TEXT(minor) "." TEXT(patch)

const char *bsvd_version(void) {
    return VERSION_TEXT(BSVD_VERSION_MAJOR, BSVD_VERSION_MINOR, BSVD_VERSION_PATCH);
}

bsvd_code bsvd_cuda_device_count(int32_t *count) {
    if (!count)
        return bsvd_report(
            __func__, "",
            bsvd_fail(BSVD_ERROR_ARGUMENT, "count is NULL; expected a place for the answer"));
    *count = 0;
    return bsvd_report(__func__, "", bsvd_cuda_count_devices(count));
}

static bsvd_code cpu_info(const bsvd_context *given, bsvd_isa *isa, int32_t *threads) {
    bsvd_context context;
    TRY(bsvd_read_context(given, &context));
    TRY(bsvd_cpu_backend()->open(&context, NULL, 0));
    if (isa)
        *isa = context.isa;
    if (threads)
        *threads = context.threads;
    return BSVD_OK;
}

bsvd_code bsvd_cpu_info(const bsvd_context *context, bsvd_isa *isa, int32_t *threads) {
    return bsvd_report(__func__, "", cpu_info(context, isa, threads));
}
