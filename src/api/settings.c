#include "api/settings.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "batch/error.h"

/* A size outside these is a mistake: that of a pointer, or an uninitialised field. */
enum { SMALLEST_STRUCT = 16, LARGEST_STRUCT = 1024 };

/* A smaller struct comes from an older header: its missing fields are zero. A larger one comes from
 * a newer header, and is fine as long as it sets nothing that this release would ignore. */
static inline bsvd_code read_sized(const char *name, const void *given, void *copy, size_t known) {
    memset(copy, 0, known);
    if (!given)
        return BSVD_OK;
    size_t size;
    memcpy(&size, given, sizeof size);
    if (size < SMALLEST_STRUCT || size > LARGEST_STRUCT || size % sizeof size != 0)
        return bsvd_fail(BSVD_ERROR_ARGUMENT, "%s.size is %zu; expected sizeof(bsvd_%s)", name,
                         size, name);
    for (size_t i = known; i < size; i++)
        if (((const unsigned char *)given)[i] != 0)
            return bsvd_fail(BSVD_ERROR_ARGUMENT,
                             "%s sets a field at byte %zu that bsvd %s does not know; expected "
                             "zeros past byte %zu",
                             name, i, bsvd_version(), known);
    if (size < known)
        memcpy(copy, given, size);
    else
        memcpy(copy, given, known); /* a constant size spares a call */
    return BSVD_OK;
}

static bsvd_code refuse_negative(const char *name, int32_t value) {
    if (value < 0)
        return bsvd_fail(BSVD_ERROR_ARGUMENT, "%s is %" PRId32 "; expected 0 or more", name, value);
    return BSVD_OK;
}

/* Sets the flag of a tolerance that is not zero. It goes by the bits, because the caller's mode may
 * take a subnormal number for zero. */
static bsvd_code read_tolerance(const char *name, double value, uint32_t flag, uint32_t *flags) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    if (bits << 1 == 0)
        return BSVD_OK;
    if (!isfinite(value) || signbit(value))
        return bsvd_fail(BSVD_ERROR_ARGUMENT, "%s is %g; expected a finite number, 0 or more", name,
                         value);
    *flags |= flag;
    return BSVD_OK;
}

bsvd_code bsvd_read_context(const bsvd_context *given, bsvd_context *context) {
    TRY(read_sized("context", given, context, sizeof *context));
    if (context->backend != BSVD_CPU && context->backend != BSVD_CUDA)
        return bsvd_fail(BSVD_ERROR_ARGUMENT,
                         "context.backend is %" PRId32 "; expected BSVD_CPU or BSVD_CUDA",
                         context->backend);
    if (context->backend == BSVD_CPU && (context->stream || context->device != 0))
        return bsvd_fail(BSVD_ERROR_ARGUMENT,
                         "context.%s is set but context.backend is BSVD_CPU; expected BSVD_CUDA",
                         context->stream ? "stream" : "device");
    TRY(refuse_negative("context.threads", context->threads));
    if (!bsvd_isa_name(context->isa))
        return bsvd_fail(BSVD_ERROR_ARGUMENT, "context.isa is %" PRId32 "; expected a bsvd_isa",
                         context->isa);
    return BSVD_OK;
}

bsvd_code bsvd_read_options(const bsvd_options *given, bsvd_options *options) {
    TRY(read_sized("options", given, options, sizeof *options));
    const uint32_t unknown =
        options->flags &
        ~(uint32_t)(BSVD_SIGNED | BSVD_TIE_RTOL_SET | BSVD_NO_NOISE_RULE | BSVD_PINV_RTOL_SET |
                    BSVD_FIT_SCALE | BSVD_PROJECT | BSVD_NO_CENTER);
    if (unknown)
        return bsvd_fail(BSVD_ERROR_ARGUMENT,
                         "options.flags has the bits 0x%" PRIx32
                         "; expected only flags that bsvd %s knows",
                         unknown, bsvd_version());
    TRY(refuse_negative("options.max_sweeps", options->max_sweeps));
    TRY(read_tolerance("options.tie_rtol", options->tie_rtol, BSVD_TIE_RTOL_SET, &options->flags));
    return read_tolerance("options.pinv_rtol", options->pinv_rtol, BSVD_PINV_RTOL_SET,
                          &options->flags);
}
