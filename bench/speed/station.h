/* A device as the benchmark uses it: memory that is kept from case to case, and its copy rate.
 * device_error describes a failure. */
#ifndef BSVD_SPEED_STATION_H
#define BSVD_SPEED_STATION_H

#include "common/machine.h"

enum { ALIGNMENT = 256 };

typedef struct buffer {
    void *memory;
    char *start; /* at a multiple of ALIGNMENT */
    size_t bytes;
} buffer;

typedef struct station {
    const device *on;
    char model[128];
    size_t data_bytes; /* the most that a contender works on, unless a count asks for more */
    double copy_rate;  /* bytes read and written in a second; on the CPU, by one thread */
    buffer data, workspace, decoy;
} station;

static inline bool is_gpu(const station *s) { return s->on->context.backend == BSVD_CUDA; }

/* A `data_bytes` of 0 is the default. Close the station even after a failure. */
bool station_open(station *s, const device *on, size_t data_bytes);
void station_close(station *s);

/* Makes one of the station's buffers at least this large. Its contents may be lost. */
bool station_reserve(const station *s, buffer *b, size_t bytes);

/* Pushes whatever the cache holds out of it. */
bool station_evict(const station *s);

#endif
