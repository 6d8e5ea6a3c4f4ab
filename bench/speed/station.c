#include "station.h"

#include "spread.h"
#include "support/device.h"

enum { GPU_DATA_BYTES = 1024 << 20, CPU_DATA_BYTES = 512 << 20, CACHE_LINE = 64 };

bool station_reserve(const station *s, buffer *b, size_t bytes) {
    if (b->memory && bytes <= b->bytes)
        return true;
    device_free(&s->on->context, b->memory);
    *b = (buffer){device_alloc(&s->on->context, bytes + ALIGNMENT), NULL, bytes};
    if (!b->memory)
        return false;
    b->start = (char *)b->memory + -(uintptr_t)b->memory % ALIGNMENT;
    /* The host maps a page when it is first written, which must not be timed. */
    return device_fill(&s->on->context, b->start, 0x5a, bytes);
}

static bool copy_decoy(void *argument) {
    const station *s = argument;
    return device_queue_copy(&s->on->context, s->data.start, s->decoy.start, s->decoy.bytes);
}

bool station_open(station *s, const device *on, size_t data_bytes) {
    *s = (station){.on = on};
    s->data_bytes = data_bytes ? data_bytes : is_gpu(s) ? GPU_DATA_BYTES : CPU_DATA_BYTES;
    /* A GPU's first copies run while its clocks still rise. */
    const int copies = is_gpu(s) ? DEVICE_MAX_TIMES : 5;
    double seconds[DEVICE_MAX_TIMES];
    if (!device_name(&on->context, s->model, sizeof s->model) ||
        !station_reserve(s, &s->data, s->data_bytes + s->data_bytes / 8) ||
        !station_reserve(s, &s->decoy, s->data_bytes / 2) ||
        !device_times(&on->context, copy_decoy, s, copies, seconds))
        return false;
    s->copy_rate = 2 * (double)s->decoy.bytes / spread_of(seconds, copies).median;
    return true;
}

void station_close(station *s) {
    device_free(&s->on->context, s->data.memory);
    device_free(&s->on->context, s->workspace.memory);
    device_free(&s->on->context, s->decoy.memory);
}

bool station_evict(const station *s) {
    if (is_gpu(s))
        return device_fill(&s->on->context, s->decoy.start, 0x5a, s->decoy.bytes);
    /* A large memset would go around the cache. */
    const volatile char *decoy = s->decoy.start;
    for (size_t at = 0; at < s->decoy.bytes; at += CACHE_LINE)
        (void)decoy[at];
    return true;
}
