/* The devices that a run uses, and the memory that it keeps on each. */
#ifndef BSVD_COMMON_MACHINE_H
#define BSVD_COMMON_MACHINE_H

#include "options.h"

enum { ALIGNMENT = 256 };

/* Device memory that grows as needed, and lasts until the program ends. */
typedef struct buffer {
    void *memory;
    char *start; /* at a multiple of ALIGNMENT */
    size_t bytes;
} buffer;

typedef struct device {
    bsvd_context context;
    char name[NAME_SIZE];  /* as --device spells it */
    char model[256];       /* the processor's */
    char description[256]; /* a GPU's model, or the CPU's instruction set and threads */
    int32_t threads;       /* how many a call may use; 0 on a GPU */
    bool runs_gpu_peers;   /* cuSOLVER and cuBLAS run on the first GPU alone */
    buffer data, workspace;

    /* bsvd-speed alone sets these. */
    size_t data_limit; /* the most bytes that a solver works on, unless --count asks for more */
    double copy_rate;  /* bytes read and written in a second; on the CPU, by one thread */
    buffer cache_filler;
} device;

typedef struct machine {
    device devices[MAX_ITEMS];
    int count;
    char no_gpu[MESSAGE_SIZE]; /* why a GPU that was looked for is absent; or empty */
} machine;

static inline bool is_gpu(const device *on) { return on->context.backend == BSVD_CUDA; }

/* Fills in a zeroed machine. If a device cannot be used, it says why and ends the program. */
void machine_open(const common_options *o, machine *m);

/* Ends the program with device_error's message. */
_Noreturn void cannot_run_on(const device *on);

/* Makes a buffer at least this large. Its contents may be lost. */
bool buffer_reserve(const device *on, buffer *b, size_t bytes);

#endif
