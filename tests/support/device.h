/* Memory on the back end that a context names, so that one piece of code serves the CPU and GPUs.
 *
 * A NULL context is the CPU. For a CUDA context these make its GPU the current one, and copies are
 * queued on its stream and waited for. A failure gives NULL or false, and device_error says why. */
#ifndef BSVD_SUPPORT_DEVICE_H
#define BSVD_SUPPORT_DEVICE_H

#include <bsvd.h>
#include <stdbool.h>

/* Aligned to at least 16 bytes, and not NULL even for 0 bytes. */
void *device_alloc(const bsvd_context *context, size_t bytes);
void device_free(const bsvd_context *context, void *memory);

bool device_fill(const bsvd_context *context, void *memory, int byte, size_t bytes);

/* It copies in any direction. The other two names say which. */
bool device_copy(const bsvd_context *context, void *to, const void *from, size_t bytes);
#define device_upload device_copy
#define device_download device_copy

/* device_copy within the device, without the wait. */
bool device_queue_copy(const bsvd_context *context, void *to, const void *from, size_t bytes);

/* Copies `rows` runs of `bytes` each, whose starts are a pitch apart, in any direction. */
bool device_copy_rows(const bsvd_context *context, void *to, size_t to_pitch, const void *from,
                      size_t from_pitch, size_t bytes, size_t rows);

bool device_synchronize(const bsvd_context *context);

enum { DEVICE_MAX_TIMES = 100 };

/* Calls `work` `count` times, and gives the time of each call: between two events on a GPU, and by
 * the clock on the CPU. A GPU gets all the calls before it is waited for, so if it is slower than
 * the host, only the first time includes a launch. If `work` returns false, so does this. */
bool device_time(const bsvd_context *context, bool (*work)(void *), void *argument, int count,
                 double *seconds);

/* The processor's model, or "CPU" where the system does not tell. */
bool device_name(const bsvd_context *context, char *name, size_t size);

/* Why this thread's latest failed call failed. */
const char *device_error(void);

/* Records a failure for device_error, with printf's formats, and returns false. */
bool device_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Whether a call of the library worked. If not, its message becomes device_error's. */
static inline bool library_succeeded(bsvd_code code) {
    return code == BSVD_OK || device_fail("%s", bsvd_last_error());
}

#endif
