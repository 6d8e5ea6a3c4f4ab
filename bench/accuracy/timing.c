#include "timing.h"

#include "support/clock.h"
#include "support/device.h"

#include <math.h>

bool best_seconds(bool (*sample)(void *job, double *seconds), void *job, double *seconds) {
    double latest;
    if (!sample(job, &latest))
        return false;
    *seconds = INFINITY;
    const double start = clock_seconds();
    for (int taken = 1;; taken++) {
        if (!sample(job, &latest))
            return false;
        *seconds = fmin(*seconds, latest);
        if (clock_seconds() - start > (taken < 3 ? 1.0 : 0.05))
            return true;
    }
}

void *device_tiled(const bsvd_context *context, const matrices *a, int64_t count) {
    const matrices all = matrices_view(a, 0, count);
    const size_t bytes = matrices_bytes(&all);
    void *memory = device_alloc(context, bytes);
    if (memory && device_repeat(context, memory, bytes, a->data, matrices_bytes(a), 1))
        return memory;
    device_free(context, memory);
    return NULL;
}
